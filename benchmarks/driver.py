"""`Driver` from rest and no data, for three laps, without vy: on random cars, CommonRoad, ice and bad frames.

    python -m benchmarks.driver [DATA] --only cars ice --seeds 100

DATA holds circuits/. Seeds below 1,000 are for tuning, and reports start at 10,000.
"""

import argparse
import functools
import math
import time
from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.common import FIRST_SEED, heading, row, spread
from benchmarks.point_mass import point_mass_lap
from srfgp import agents
from srfgp.envs import Car, RandomTrackEnv, Track
from srfgp.envs.simulation.walls import body_clearance

LAPS = 3
DT = 0.02  # s
MAX_LATENCY = 0.08  # s
CRAWL = 3.0  # m/s for "gt": a run whose mean speed falls below this has stalled
GRACE = 20.0  # s, to get going

Pose = tuple[float, ...]  # t, x, y, yaw, speed, yaw rate
Feed = Callable[[Pose], Pose | None]  # what reaches the driver in place of each pose


@dataclass
class Drive:
    laps: list[float]  # s
    ending: str  # "finished", "contact", "stalled", or "spun" where the plant cannot go on
    clearance: float  # m: the least from the body to an edge
    seconds: np.ndarray  # CPU time of each of the driver's steps
    statuses: Counter  # how many steps ended in each `driver.status`

    @property
    def contact(self) -> bool:
        return self.ending == "contact"

    @property
    def failed(self) -> bool:
        return self.ending != "finished"

    def lap(self, number: int) -> float:
        return self.laps[number - 1] if len(self.laps) >= number else np.nan


def started(seed: int, **options) -> RandomTrackEnv:
    """An env with its car at rest, which does not measure vy unless told to."""
    env = RandomTrackEnv(**{"measure_vy": False} | options)
    env.reset(seed=seed, options={"speed": 0.0})
    return env


def random_car(seed: int, track: Track | None = None, **changes) -> RandomTrackEnv:
    """The seed draws the car, its latency, the start and, unless one is given, the track."""
    rng = np.random.default_rng([seed, 1])  # apart from the env's own draws
    options = {"car": Car.random(rng), "latency": rng.uniform(0, MAX_LATENCY), "sensor_noise": 1.0}
    return started(seed, track=track, **options | {"dt": DT, "walls": True} | changes)


def random_car_on_circuit(seed: int, data: Path, **changes) -> RandomTrackEnv:
    paths = sorted(Path(data).glob("circuits/*.csv"))
    if not paths:
        raise ValueError(f"{data} holds no circuits/*.csv")
    return random_car(seed, _loaded(paths[seed % len(paths)]), **changes)


_loaded = functools.cache(Track.load)


def multi_body(seed: int, **changes) -> RandomTrackEnv:
    from benchmarks.multi_body import MultiBodyPlant
    from examples.commonroad_plant import CAR

    return started(seed, **{"car": CAR, "plant": MultiBodyPlant(), "dt": DT, "walls": True} | changes)


# The default car at 20 Hz, with the default rule that its centre stays on the road, as the oracle needs.
dry = started
ice = functools.partial(started, grip=0.3)
fault = functools.partial(started, scenario="fault")


def new_driver(env: RandomTrackEnv, seed: int = 0, **keywords):
    """A driver that is told the track and what a tape measure shows."""
    car = env.car
    sizes = {"wheelbase": car.front_axle + car.rear_axle, "length": car.length, "width": car.width}
    given = sizes | {"max_steering": car.max_steering, "dt": env.datasheet.dt, "seed": seed}
    return agents.Driver(env.track, **given | keywords)


def repeated(seed: int, share: float = 0.02, restamped: bool = False) -> Feed:
    """The last frame comes again in place of a new one. `restamped` gives it the new one's time."""
    rng, last = np.random.default_rng(seed), None

    def feed(pose):
        nonlocal last
        if last is None or rng.random() >= share:
            last = pose
        return (pose[0], *last[1:]) if restamped else last

    return feed


def late(seed: int, share: float = 0.05, most: int = 4) -> Feed:
    """A frame from up to `most` steps ago comes, with its own time, in place of the new one."""
    rng, recent = np.random.default_rng(seed), deque(maxlen=most + 1)

    def feed(pose):
        recent.append(pose)
        return recent[rng.integers(max(len(recent) - 1, 1))] if rng.random() < share else pose

    return feed


def missing(seed: int, share: float = 0.02, longest: int = 5) -> Feed:
    """Gaps of up to `longest` frames, in which the driver is not called and its last command holds."""
    return _in_bursts(seed, share, longest, lambda pose, draws: None)


def jumps(seed: int, share: float = 0.004, longest: int = 5, metres: float = 2.0, turn: float = 0.1) -> Feed:
    """For up to `longest` frames, localisation is out by up to `metres` each way and `turn` rad."""

    def shifted(pose, draws):
        t, x, y, yaw, *rest = pose
        return t, x + metres * draws[0], y + metres * draws[1], yaw + turn * draws[2], *rest

    return _in_bursts(seed, share, longest, shifted)


def corrections(seed: int, share: float = 0.01, metres: float = 0.15) -> Feed:
    """Localisation jumps to a new error of up to `metres` each way, and keeps it."""
    rng, error = np.random.default_rng(seed), [0.0, 0.0]

    def feed(pose):
        if rng.random() < share:
            error[:] = rng.uniform(-metres, metres, 2).tolist()
        return pose[0], pose[1] + error[0], pose[2] + error[1], *pose[3:]

    return feed


def _in_bursts(seed: int, share: float, longest: int, spoil: Callable) -> Feed:
    rng, left, draws = np.random.default_rng(seed), 0, []

    def feed(pose):
        nonlocal left, draws
        if not left and rng.random() < share:
            left, draws = int(rng.integers(longest)) + 1, rng.uniform(-1, 1, 3).tolist()
        if not left:
            return pose
        left -= 1
        return spoil(pose, draws)

    return feed


FEEDS = {
    "Clean": lambda seed: None,
    "Repeated": repeated,
    "Repeated under a new time": functools.partial(repeated, restamped=True),
    "Late": late,
    "Missing": missing,
    "Brief jumps": jumps,
    "Lasting jumps": corrections,
}


def drive(env: RandomTrackEnv, driver, laps: int = LAPS, feed: Feed | None = None, watch=None) -> Drive:
    """Drive an env that has been reset. `watch(env, driver, action, info)` sees each step."""
    action, seconds, statuses = (0.0, 0.0), [], Counter()

    def act(_):
        nonlocal action
        pose = feed(env.pose) if feed else env.pose
        if pose is not None:
            start = time.thread_time()
            steering, pedal = driver.step(*pose)
            seconds.append(time.thread_time() - start)
            action = steering / env.car.max_steering, pedal
            statuses[driver.status] += 1
        return action

    ending, clearance = _run(env, act, None, laps, watch and functools.partial(watch, env, driver))
    return Drive(list(env.lap_times), ending, clearance, np.array(seconds), statuses)


def drive_oracle(build: Callable[..., RandomTrackEnv], seed: int, laps: int = LAPS) -> Drive:
    """The same track and start for the agent that knows the car and is given vy."""
    from srfgp.baselines import OracleAgent

    env = build(seed, measure_vy=True)
    agent, first = OracleAgent(env, seed=seed), env.reset(seed=seed, options={"speed": 0.0})[0]
    ending, clearance = _run(env, lambda seen: agent.predict(seen, deterministic=True)[0], first, laps, None)
    return Drive(list(env.lap_times), ending, clearance, np.array([]), Counter())


def _run(env: RandomTrackEnv, act: Callable, observation, laps: int, watch) -> tuple[str, float]:
    car, table, clearance = env.car, env.track.table, math.inf
    start, crawl, steps = env.scene.distance, CRAWL * math.sqrt(car.scale), 0
    while True:
        action, steps = act(observation), steps + 1
        try:
            observation, _, terminated, _, info = env.step(action)
        except ZeroDivisionError:
            return "spun", clearance
        room = info.get("clearance")
        if room is None:
            room = body_clearance(table, *env.pose[1:4], start + info["progress"], car.length, car.width)
        clearance = min(clearance, room)
        if watch:
            watch(action, info)
        if terminated or info["laps"] >= laps:
            return "contact" if terminated else "finished", clearance
        if info["progress"] < crawl * (steps * env.datasheet.dt - GRACE):
            return "stalled", clearance


def failures(drives: dict[int, Drive]) -> str:
    failed = [f"{seed} {drive.ending}" for seed, drive in drives.items() if drive.failed]
    return f"{len(failed)} of {len(drives)}" + f" ({', '.join(failed)})" * (0 < len(failed) <= 8)


def step_times(drives) -> str:
    seconds = np.concatenate([drive.seconds for drive in drives])
    return f"{1e3 * np.median(seconds):.3f}, {1e3 * seconds.max():.2f}"


def report(name: str, build: Callable, seeds, yardstick: Callable | None, make_feed=FEEDS["Clean"]) -> None:
    """One row. `yardstick(env, seed)` gives the lap time that lap 3 is divided by."""
    drives, ratios = {}, []
    for seed in seeds:
        env = build(seed)
        drives[seed] = drive(env, new_driver(env, seed), feed=make_feed(seed))
        if yardstick and not drives[seed].failed:
            ratios.append(drives[seed].lap(LAPS) / yardstick(env, seed))
    least = min((drive.clearance for drive in drives.values() if not drive.failed), default=np.nan)
    row(name, failures(drives), spread(ratios), f"{least:.2f}", step_times(drives.values()))


def table(first: str, yardstick: str) -> None:
    """Pairs are the median and the worst. Clearance is that of the runs that finished."""
    heading(first, "Failed", f"Lap 3 / {yardstick}", "Least clearance, m", "Step, ms of CPU")


def point_mass(env: RandomTrackEnv, seed: int) -> float:
    return point_mass_lap(env.track, env.car)


def cars(options) -> None:
    table("Random cars on", "point mass")
    report("Random tracks", random_car, options.seeds, point_mass)


def circuits(options) -> None:
    table("Random cars on", "point mass")
    report("Circuits", functools.partial(random_car_on_circuit, data=options.data), options.seeds, point_mass)


def commonroad(options) -> None:
    table("CommonRoad", "its lap 1")
    report("Multi-body", multi_body, options.seeds, lambda env, seed: env.lap_times[0])


def beside_oracle(name: str, build: Callable, options) -> None:
    table(name, "oracle's")
    oracle = {seed: drive_oracle(build, seed) for seed in options.seeds}
    report("`Driver`", build, options.seeds, lambda env, seed: oracle[seed].lap(LAPS))
    row("Oracle, given vy", failures(oracle), "", "", "")


def frames(options) -> None:
    table("Random cars, with frames", "point mass")
    for name, make_feed in FEEDS.items():
        report(name, random_car, options.seeds, point_mass, make_feed)


PARTS = {
    "cars": cars,
    "circuits": circuits,
    "commonroad": commonroad,
    "dry": functools.partial(beside_oracle, "The default car", dry),
    "ice": functools.partial(beside_oracle, "Ice", ice),
    "fault": functools.partial(beside_oracle, "The steering fault", fault),
    "frames": frames,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, nargs="?", help="a folder with circuits/")
    parser.add_argument("--only", nargs="+", choices=PARTS)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=FIRST_SEED)
    chosen = parser.parse_args()
    chosen.seeds = range(chosen.first_seed, chosen.first_seed + chosen.seeds)
    if "circuits" in (chosen.only or ()) and not chosen.data:
        parser.error("circuits needs the data folder")
    for part in chosen.only or [part for part in PARTS if chosen.data or part != "circuits"]:
        PARTS[part](chosen)
