"""Fields of a ROS 1 or ROS 2 bag, or of an MCAP file, as rows: one for each message, ending in its time."""

import contextlib
import itertools
import math
import operator
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from srfgp.support.files import PathLike
from srfgp.support.imports import require

NAMES = r"^metadata\.yaml$|\.(bag|mcap|db3)(\.active|\.zstd)?$"
CLOCKS = "stamp", "recorded"
MAX_MESSAGES = 20_000_000  # on the topics in use
MAX_ROS1_BYTES = 50 * 10**9  # a ROS 1 bag's whole index is read on opening, and stays in memory
MAX_LATENCY = 1.0  # s. A stamp further than this from the time of recording is on another clock.
BLOCK_MESSAGES = 1 << 13
LISTED = 40  # topics or fields in a message, at most


def is_bag(path: PathLike) -> bool:
    return Path(path).is_dir() or re.search(NAMES, Path(path).name) is not None


def bag_files(path: PathLike) -> list[str]:
    """The files that make up a ROS 2 bag, given its folder or its metadata. Empty for any other log."""
    folder = Path(path).parent if Path(path).name == "metadata.yaml" else Path(path)
    return [str(file) for file in folder.glob("*") if re.search(NAMES, file.name)]


def read_bag(path: PathLike, names: Sequence[str], clock: str | None) -> Iterator[np.ndarray]:
    """Blocks of (messages, names + 1), with NaN under other topics' fields, and seconds from the start.

    A name is a topic and then a field, such as `/odom.twist.twist.linear.x` or `/joints.position[0]`.
    """
    if clock not in (None, *CLOCKS):
        raise ValueError(
            f"a bag has its own times: leave the time out, or give {' or '.join(map(repr, CLOCKS))}"
        )
    with _open(Path(path)) as bag:
        fields: dict[str, list[tuple[int, str]]] = {}
        for column, name in enumerate(names):
            topic, field = _split(path, name, list(bag.topics))
            fields.setdefault(topic, []).append((column, field))
        connections = [each for each in bag.connections if each.topic in fields]
        if (count := sum(each.msgcount for each in connections)) > MAX_MESSAGES:
            raise ValueError(f"{path} has {count:,} messages on these topics; the limit is {MAX_MESSAGES:,}")
        getters, lags = {}, {}
        for topic, wanted in fields.items():
            first = next(_messages(path, bag, [each for each in connections if each.topic == topic]), None)
            if first is None:
                raise ValueError(f"{path} has no messages on {topic}")
            getters[topic] = [(column, _getter(path, topic, field, first[2])) for column, field in wanted]
            lags[topic] = first[1] - stamp if (stamp := _stamp(first[2])) else math.inf
        stamped, offset = _choose_clock(path, lags, clock)
        messages, start, seen = _messages(path, bag, connections), bag.start_time, 0
        while True:
            block, size = np.full((BLOCK_MESSAGES, len(names) + 1), np.nan), 0
            for row, (topic, recorded, message) in zip(block, messages, strict=False):
                stamp = _stamp(message) if topic in stamped else 0
                row[-1], size = ((stamp + offset if stamp else recorded) - start) / 1e9, size + 1
                for column, get in getters[topic]:
                    try:  # noqa: SIM105
                        row[column] = get(message)
                    except IndexError:  # this message's array is shorter
                        pass
            if not size:
                break
            seen += size
            yield block[:size]
        if seen < count:
            raise ValueError(f"{path} is truncated or damaged: it holds {seen:,} of {count:,} messages")


@contextlib.contextmanager
def _open(path: Path) -> Iterator[Any]:
    highlevel, types = require("rosbags.highlevel", "bags"), require("rosbags.typesys", "bags")
    size, path = path.stat().st_size, path.parent if path.name == "metadata.yaml" else path
    if path.is_dir() and not (path / "metadata.yaml").exists():
        raise ValueError(f"{path} is a folder with no metadata.yaml, so not a ROS 2 bag; name a file in it")
    if path.suffix == ".active":
        raise ValueError(f"{path} was never closed; run `rosbag reindex` on it, and rename it to end in .bag")
    if path.suffix == ".zstd":
        raise ValueError(f"{path} is a compressed part of a ROS 2 bag; name the bag's folder")
    if path.suffix == ".bag" and size > MAX_ROS1_BYTES:
        raise ValueError(
            f"{path} is over the limit of {MAX_ROS1_BYTES // 10**9} GB; `rosbag filter` cuts it down"
        )
    with _reading(path):  # bags from before ROS 2 Iron hold no definitions of their messages
        bag = highlevel.AnyReader([path], default_typestore=types.get_typestore(types.Stores.ROS2_HUMBLE))
        bag.open()
    with contextlib.closing(bag):
        yield bag


@contextlib.contextmanager
def _reading(path: PathLike) -> Iterator[None]:
    try:
        yield
    except (PermissionError, MemoryError):
        raise
    except Exception as error:  # rosbags lets through those of SQLite, struct and each decompressor
        cause = str(error).partition("\n")[0][:200] or type(error).__name__
        if Path(path).name != "metadata.yaml" and (Path(path).parent / "metadata.yaml").exists():
            cause += " If its bag is compressed, name the bag's folder"
        raise ValueError(f"{path} is truncated, damaged or not a ROS bag: {cause}") from None


def _messages(path: PathLike, bag: Any, connections: list[Any]) -> Iterator[tuple[str, int, Any]]:
    """The topic, the time of recording in ns, and the message."""
    for each in connections:
        if each.msgtype not in bag.typestore.fielddefs:
            raise ValueError(
                f"{path} does not define {each.msgtype}, the type of {each.topic}; "
                "convert it to MCAP with `ros2 bag convert` where that type is installed"
            )
    with _reading(path):
        for connection, recorded, data in bag.messages(connections):
            yield connection.topic, recorded, bag.deserialize(data, connection.msgtype)


def _split(path: PathLike, name: str, topics: Sequence[str]) -> tuple[str, str]:
    """The longest topic that starts `name`, and the rest. A dot, slash or colon may part them."""
    for topic in sorted(topics, key=len, reverse=True):
        if found := re.fullmatch(rf"/?{re.escape(topic.lstrip('/'))}(?:[./:](.*))?", name):
            return topic, found[1] or ""
    raise ValueError(
        f"{path} has no topic for {name!r}; write TOPIC.FIELD. Its topics are {_listing(topics)}"
    )


def _getter(path: PathLike, topic: str, field: str, sample: Any) -> Callable[[Any], float]:
    parts = re.findall(r"\w+", field) or ["data"]  # a std_msgs topic needs no field
    steps: list[Callable[[Any], Any]] = []
    value = sample
    try:
        for is_name, group in itertools.groupby(parts, str.isidentifier):
            for part in [".".join(group)] if is_name else group:
                steps += _steps(part, value) if is_name else [operator.itemgetter(int(part))]
            value = _follow(steps, sample)
        if isinstance(value, int | float | np.number | np.bool_):
            return steps[0] if len(steps) == 1 else lambda message: _follow(steps, message)
    except (AttributeError, IndexError, TypeError):
        pass
    raise ValueError(
        f"{path}: {topic} has no number {field!r}; its numbers are {_listing(list(_fields(sample)))}"
    )


def _follow(steps: Sequence[Callable[[Any], Any]], value: Any) -> Any:
    for step in steps:
        value = step(value)
    return value


def _steps(dotted: str, value: Any) -> list[Callable[[Any], Any]]:
    owner, _, last = dotted.rpartition(".")
    steps: list[Callable[[Any], Any]] = [operator.attrgetter(owner)] if owner else []
    if last in _ANGLES and _is_quaternion(_follow(steps, value)):
        return [*steps, _ANGLES[last]]
    return [operator.attrgetter(dotted)]


_ANGLES: dict[str, Callable[[Any], float]] = {  # about fixed axes, as in tf
    "roll": lambda q: math.atan2(2 * (q.w * q.x + q.y * q.z), q.w**2 - q.x**2 - q.y**2 + q.z**2),
    "pitch": lambda q: math.asin(max(-1.0, min(1.0, 2 * (q.w * q.y - q.x * q.z)))),
    "yaw": lambda q: math.atan2(2 * (q.w * q.z + q.x * q.y), q.w**2 + q.x**2 - q.y**2 - q.z**2),
}


def _is_quaternion(value: Any) -> bool:
    return getattr(value, "__msgtype__", "") == "geometry_msgs/msg/Quaternion"


def _fields(value: Any, name: str = "") -> Iterator[str]:
    """The names of a message's numbers. Each array shows its first."""
    if isinstance(value, list | np.ndarray):
        yield from _fields(value[0], f"{name}[0]") if len(value) else ()
    elif hasattr(value, "__msgtype__"):
        for field in value.__dataclass_fields__:
            if field != "header" and not field.isupper():
                yield from _fields(getattr(value, field), f"{name}.{field}".lstrip("."))
        yield from (f"{name}.{angle}".lstrip(".") for angle in _ANGLES if _is_quaternion(value))
    elif not isinstance(value, str):
        yield name


def _listing(names: Sequence[str]) -> str:
    more = f" and {len(names) - LISTED} more" if len(names) > LISTED else ""
    return (", ".join(names[:LISTED]) or "none") + more


def _stamp(message: Any) -> int:
    """In ns; 0 if there is none."""
    try:
        stamp = message.header.stamp
        return stamp.sec * 10**9 + stamp.nanosec
    except AttributeError:
        return 0


def _choose_clock(path: PathLike, lags: dict[str, float], clock: str | None) -> tuple[set[str], int]:
    """The topics that are timed by their stamps, and what to add to those in ns.

    Stamps say when a value was true, so they win where they can be compared with the other topics' times.
    lags: from each topic's first stamp to its recording, in ns; infinite with no stamp.
    """
    if clock == "recorded":
        return set(), 0
    least, most = min(lags.values()), max(lags.values())
    if most < math.inf and (clock == "stamp" or most - least < MAX_LATENCY * 1e9):
        return set(lags), int(least)
    if clock == "stamp":
        raise ValueError(f"{path}: {max(lags, key=lags.__getitem__)} has no stamps; leave the time out")
    return {topic for topic, lag in lags.items() if abs(lag) < MAX_LATENCY * 1e9}, 0
