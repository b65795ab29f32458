"""Reading logs, beside the library that parses them: `python -m benchmarks.speed.logs [ROWS]` for memory."""

import gzip
import subprocess
import sys
import tempfile
import time
from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
from rosbags.highlevel import AnyReader
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore

from benchmarks.speed.timing import Row
from srfgp.agents.logs.reader import LogReader

ROWS, MESSAGES = 1_000_000, 30_000
PEAK = """
import sys
from srfgp.agents.logs.reader import LogReader
for _ in LogReader(sys.argv[1], ["a", "b", "c"], ["u", "v"], time="t"):
    pass
print(next(line for line in open("/proc/self/status") if "VmHWM" in line).split()[1])
"""


def make_log(rows: int, uneven: bool = False) -> pa.Table:
    rng = np.random.default_rng(0)
    times = np.cumsum(rng.uniform(0.002, 0.018, rows)) if uneven else np.arange(rows) / 100
    columns = {name: np.sin(times * (k + 1)).round(6) for k, name in enumerate("abcuv")}
    return pa.table({"t": times.round(6)} | columns)


def write_bag(path: Path) -> None:
    """Velocities at 100 Hz and commands at 50 Hz."""
    types = get_typestore(Stores.ROS2_HUMBLE)
    twist, vector = (types.types[f"geometry_msgs/msg/{name}"] for name in ("Twist", "Vector3"))
    with Writer(path, version=9, storage_plugin=StoragePlugin.MCAP) as bag:
        state, command = (bag.add_connection(n, twist.__msgtype__, typestore=types) for n in ("/x", "/u"))
        for k in range(MESSAGES * 2 // 3):
            data = types.serialize_cdr(twist(*[vector(np.sin(k / 50), 1.0, 2.0)] * 2), twist.__msgtype__)
            for connection in (state, command)[: 1 + k % 2]:
                bag.write(connection, 10**18 + k * 10**7, data)


def cpu_seconds(*calls: Callable[[], object]) -> list[float]:
    """The least CPU time of each, over three turns."""

    def once(call: Callable[[], object]) -> float:
        start = time.process_time()
        call()
        return time.process_time() - start

    return np.min([[once(call) for call in calls] for _ in range(3)], axis=0).tolist()


def compare(what: str, path: Path, peer: str, theirs: Callable[[Path], object]) -> Row:
    ours, other = cpu_seconds(
        lambda: deque(LogReader(path, ["a", "b", "c"], ["u", "v"], time="t"), 0), lambda: theirs(path)
    )
    return Row(f"A million rows of six columns, {what}", ours, peer, other)


def measure() -> Iterator[Row]:
    """We find the header and the timing, mark gaps and cut chunks. Each peer only parses, on one thread."""

    def read_csv(path: Path, separator: str = ",", point: str = ".") -> pa.Table:
        return pyarrow.csv.read_csv(
            path,
            pyarrow.csv.ReadOptions(use_threads=False),
            pyarrow.csv.ParseOptions(delimiter=separator),
            pyarrow.csv.ConvertOptions(decimal_point=point),
        )

    def read_bag() -> None:
        with AnyReader([bag]) as reader:
            for connection, _, data in reader.messages():
                reader.deserialize(data, connection.msgtype)

    with tempfile.TemporaryDirectory() as folder:
        log, path, peer = make_log(ROWS), Path(folder, "log.csv"), "pyarrow's `read_csv`"
        pyarrow.csv.write_csv(log, path)
        yield compare("CSV", path, peer, read_csv)
        (packed := Path(folder, "log.csv.gz")).write_bytes(gzip.compress(path.read_bytes(), 1))
        yield compare("gzipped", packed, peer, read_csv)
        path.write_bytes(path.read_bytes().translate(bytes.maketrans(b",.", b";,")))
        yield compare("decimal commas", path, peer, lambda path: read_csv(path, ";", ","))
        dates = pa.array(np.datetime64("2024-01-01", "ms") + 10 * np.arange(ROWS))
        pyarrow.csv.write_csv(log.set_column(0, "t", dates), path)
        yield compare("ISO dates", path, peer, read_csv)
        pyarrow.csv.write_csv(make_log(ROWS, uneven=True), path)
        yield compare("uneven and resampled", path, peer, read_csv)
        pyarrow.parquet.write_table(log, path := Path(folder, "log.parquet"))
        yield compare(
            "Parquet",
            path,
            "pyarrow's `read_table`",
            lambda path: pa.parquet.read_table(path, use_threads=False),
        )
        write_bag(bag := Path(folder, "bag"))
        state = ["/x.linear.x", "/x.linear.y", "/x.angular.z"]
        ours, theirs = cpu_seconds(lambda: deque(LogReader(bag, state, ["/u.linear.x"]), 0), read_bag)
        yield Row(f"{MESSAGES:,} messages of MCAP, on one clock", ours, "rosbags, decoding them", theirs)


def print_memory(most: int) -> None:
    """Peak resident memory of a new process, on Linux."""
    with tempfile.TemporaryDirectory() as folder:
        for rows in (most // 10, most):
            log = make_log(rows, uneven=True)
            for name, write in {"csv": pyarrow.csv.write_csv, "parquet": pyarrow.parquet.write_table}.items():
                write(log, path := f"{folder}/log.{name}")
                peak = int(subprocess.check_output([sys.executable, "-c", PEAK, path]))
                print(f"{rows:,} uneven rows of {name}: {peak / 1024:.0f} MB", flush=True)


if __name__ == "__main__":
    print_memory(int(sys.argv[1]) if sys.argv[1:] else 10 * ROWS)
