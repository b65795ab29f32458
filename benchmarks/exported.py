"""The exported C library beside Python's `Driver`: agreement, closed loop, time and sizes.

    python -m benchmarks.exported --only loop sizes --seeds 30 --arm-seeds 3
    python -m benchmarks.exported --only time acados --steps 1000000

It needs a C compiler, and valgrind for "sizes". aarch64 needs aarch64-linux-gnu-gcc and qemu-aarch64.
Each seed has its own track and so its own export, which takes some seconds. Three emulated laps take minutes.
"""

import argparse
import copy
import ctypes
import math
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.common import FIRST_SEED, heading, row
from benchmarks.driver import corrections, drive, dry, new_driver, random_car
from srfgp.support.simd import aligned_zeros

COMPILERS = {"x86-64": "cc", "aarch64": "aarch64-linux-gnu-gcc"}
EMULATOR = "qemu-aarch64"


def loaded(folder: Path, kind: str) -> tuple[ctypes.CDLL, np.ndarray]:
    """The export of a "driver" or a "controller" as a shared library, and a state that it has reset."""
    shared, archive = folder / f"{kind}.so", folder / f"libsrfgp_{kind}.a"
    if not shared.exists():
        whole = ["-Wl,--whole-archive", archive, "-Wl,--no-whole-archive"]
        subprocess.run(["cc", "-shared", "-Wl,-z,defs,-z,text", *whole, "-lm", "-o", shared], check=True)
    library = ctypes.CDLL(str(shared))
    size = library[f"srfgp_{kind}_size"]
    size.restype = ctypes.c_size_t
    state = aligned_zeros((size(),), np.uint8)
    library[f"srfgp_{kind}_reset"](state.ctypes)
    return library, state


class Library:
    """An export, through ctypes, with `Driver`'s `step`. Its status is the C code."""

    def __init__(self, folder: Path) -> None:
        self.c, self.state = loaded(folder, "driver")
        self.status = 0
        self._address = ctypes.c_void_p(self.state.ctypes.data)
        self._in, self._out = (ctypes.c_double * 7)(), (ctypes.c_double * 2)()

    def call(self, name: str, *arguments) -> int:
        return getattr(self.c, f"srfgp_driver_{name}")(self._address, *arguments)

    def step(self, t, x, y, yaw, speed, yaw_rate, vy=math.nan, steering=None) -> tuple[float, float]:
        self._in[:] = t, x, y, yaw, speed, yaw_rate, vy
        if steering is None:
            self.status = self.c.srfgp_driver_step(self._address, self._in, self._out)
        else:
            self.status = self.call("step_with_steering", self._in, ctypes.c_double(steering), self._out)
        return self._out[0], self._out[1]


class Piped:
    """An export in a process of its own, which is emulated for aarch64, with `Driver`'s `step`."""

    def __init__(self, folder: Path, target: str = "x86-64", valgrind: bool = False) -> None:
        program, self.written, self.status = folder / "pipe", folder / "state.bin", 0
        sources = Path(__file__).with_name("exported_pipe.c"), folder / "libsrfgp_driver.a"
        flags = ["-O1", "-pthread", f"-I{folder}", *["-static"] * (target == "aarch64")]
        subprocess.run([COMPILERS[target], *flags, *sources, "-lm", "-o", program], check=True)
        command = [*[EMULATOR] * (target == "aarch64"), program, self.written]
        if valgrind:
            command = ["valgrind", "-q", "--error-exitcode=1", "--leak-check=full", *command, "checked"]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        self.process = subprocess.Popen(command, bufsize=0, **pipes)

    def step(self, *pose: float) -> tuple[float, float]:
        self.process.stdin.write(np.array([*pose, math.nan]).tobytes())
        steering, pedal, self.status = np.frombuffer(self.process.stdout.read(24)).tolist()
        return steering, pedal

    def close(self) -> str:
        """What it printed: valgrind's findings, or else the bytes of stack that it used."""
        printed = self.process.communicate()[1].decode()
        if self.process.returncode:
            raise RuntimeError(printed)
        return printed


def exported(driver, options, target: str = "x86-64") -> Path:
    folder = Path(tempfile.mkdtemp(dir=options.scratch))
    driver.export(folder, target)
    return folder


def recorded(env, driver, steps: int) -> tuple[list, np.ndarray]:
    """The poses and commands of a closed loop."""
    poses, commands = [], []
    for _ in range(steps):
        poses.append(env.pose)
        commands.append(driver.step(*env.pose))
        env.step((commands[-1][0] / env.car.max_steering, commands[-1][1]))
    return poses, np.array(commands)


def loop(options) -> None:
    build = random_car if options.random_cars else dry
    heading(
        "Seed",
        "Target",
        "Largest gap in 200 replayed commands",
        "Ending: Python, C",
        "Largest gap in a lap time",
    )
    for seed in options.seeds:
        fresh = new_driver(build(seed), seed)
        poses, commands = recorded(build(seed), copy.copy(fresh), 200)
        python = drive(build(seed), copy.copy(fresh))
        for target in list(COMPILERS)[: 1 + (seed in options.seeds[: options.arm_seeds])]:
            folder = exported(fresh, options, target)
            replay = Piped(folder, target)
            gap = np.abs([replay.step(*pose) for pose in poses] - commands).max()
            replay.close()
            c = drive(build(seed), car := Piped(folder, target))
            car.close()
            laps = max((abs(a / b - 1) for a, b in zip(c.laps, python.laps, strict=False)), default=math.nan)
            row(seed, target, f"{gap:.1e}", f"{python.ending}, {c.ending}", f"{laps:.2%}")


def step_seconds(options) -> np.ndarray:
    """Of the default car at 20 Hz, through ctypes, for three laps at a time from no data.

    Each run is driven twice, alike, which gives two rows. A pause in only one of them is the machine's.
    """
    seed, runs = options.seeds[0], []
    library = Library(exported(new_driver(dry(seed), seed), options))

    def run() -> np.ndarray:
        library.call("reset")
        return drive(dry(seed), library, feed=corrections(len(runs), metres=0.02)).seconds  # runs differ

    while sum(pair.shape[1] for pair in runs) < options.steps:
        runs.append(np.array([run(), run()]))
    return np.hstack(runs)


def times(options) -> None:
    heading("ms of CPU", "Steps", "Median", "99th percentile", "99.99th", "Worst")
    pairs = step_seconds(options)
    found = {"C step, learning included": pairs[0], "The faster of each step's two runs": pairs.min(axis=0)}
    if "acados" in options.only:
        from benchmarks.acados_peer import race

        found["acados's solve, with the car known"] = race(options.seeds[0])[1][:, 0]
    for name, seconds in found.items():
        row(name, len(seconds), *(f"{1e3 * t:.3f}" for t in np.percentile(seconds, [50, 99, 99.99, 100])))


def sizes(options) -> None:
    heading("After a lap, for", "Track, m", "State, kB", "Library, kB", "Stack, kB", "valgrind")
    seed = options.seeds[0]
    driver = new_driver(env := dry(seed), seed)
    drive(env, driver, 1)
    for target in list(COMPILERS)[: 1 + bool(options.arm_seeds)]:
        folder, checked = exported(driver, options, target), "not run"
        recorded(dry(seed), car := Piped(folder, target), 300)
        stack = int(car.close())
        if target == "x86-64":
            recorded(dry(seed), car := Piped(folder, valgrind=True), 300)
            checked = car.close() or "clean"
        found = car.written.stat().st_size, (folder / "libsrfgp_driver.a").stat().st_size, stack
        row(target, f"{env.track.length:.0f}", *(f"{size / 1e3:.0f}" for size in found), checked)


PARTS = {"loop": loop, "time": times, "sizes": sizes}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", nargs="+", choices=[*PARTS, "acados"], default=list(PARTS))
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--first-seed", type=int, default=FIRST_SEED)
    parser.add_argument("--arm-seeds", type=int, default=0, help="how many of the seeds also run on aarch64")
    parser.add_argument("--random-cars", action="store_true", help="at 50 Hz, in place of the default car")
    parser.add_argument("--steps", type=int, default=20_000, help="to time")
    chosen = parser.parse_args()
    chosen.seeds = range(chosen.first_seed, chosen.first_seed + chosen.seeds)
    with tempfile.TemporaryDirectory() as chosen.scratch:
        for name, part in PARTS.items():
            if name in chosen.only or (name == "time" and "acados" in chosen.only):
                part(chosen)
