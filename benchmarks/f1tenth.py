"""`Driver` in f1tenth_gym, with that simulator's own car, walls and collision test: three laps from rest.

    python -m benchmarks.f1tenth DATA/maps/aut.yaml DATA/maps/esp.yaml MORE.yaml ... --seeds 25

Each map's origin must lie on its track, as in f1tenth_racetracks. The seed picks the start along the centre
line. One more run on each map starts at the origin, as the published laps do.
"""

import argparse
import functools
import math
import time
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
from f110_gym.envs import F110Env

from benchmarks.common import FIRST_SEED, heading, row
from benchmarks.driver import GRACE, LAPS, Drive, failures, step_times
from srfgp import agents
from srfgp.envs import Track
from srfgp.envs.simulation.walls import body_clearance
from srfgp.envs.tracks.geometry import project
from srfgp.support.jit import compiled

PUBLISHED = {"aut": 16.788, "esp": 35.92}  # s: the best standing laps at 8 m/s, from f1tenth_benchmarks
CAPS = {"capped": 8.0, "uncapped": None}  # m/s
CRAWL = 0.7  # m/s: a run whose mean speed falls below this has stalled
# m. Only the collision test reads the lidar, and no return beyond 0.33 m can trip it. So this changes no
# result, and saves tracing each beam for 30 m.
LIDAR_RANGE = 0.5
# The pose is the centre of mass, on which the simulator also centres the body. The speed is along the path.
POSE = "poses_x", "poses_y", "poses_theta", "linear_vels_x", "ang_vels_z"

locate = compiled()(project)


@functools.cache
def load_track(path: Path) -> Track:
    return Track.load(path, start=(0.0, 0.0, 0.0))


@functools.lru_cache(maxsize=1)  # all of its envs share one map
def load_env(path: Path) -> F110Env:
    with warnings.catch_warnings(action="ignore"):  # it announces its default integrator
        env = F110Env(map=str(path.with_suffix("")), num_agents=1)
    env.sim.agents[0].scan_simulator.max_range = LIDAR_RANGE
    return env


def new_driver(path: Path, seed: int = 0, max_speed: float | None = 8.0, dt: float = 0.02, **keywords):
    car = load_env(path).params
    sizes = {"wheelbase": car["lf"] + car["lr"], "length": car["length"], "width": car["width"]}
    given = {"max_steering": car["s_max"], "dt": dt, "control": "speed", "max_speed": max_speed, "seed": seed}
    return agents.Driver(load_track(path), **sizes | given | keywords)


def drive(path: Path, driver, seed: int | None, laps: int = LAPS, dt: float = 0.02, watch=None) -> Drive:
    """No seed starts at the map's origin. `watch(t, pose, command)` sees each of the driver's steps.

    Laps are timed along the track, since the simulator's own counter can trip on a neighbouring straight.
    """
    env, track = load_env(path), load_track(path)
    start = 0.0 if seed is None else np.random.default_rng(seed).uniform(0, track.length)
    pose = [*((0.0, 0.0) if seed is None else track.points(start)), track.heading(start)]
    seen, *_ = env.reset(np.array([pose]))
    start = distance = locate(track.table, pose[0], pose[1], start)[0]
    crossings, seconds, statuses, clearance, ending = [env.current_time], [], Counter(), math.inf, ""
    while not ending:
        t, pose = env.current_time, [float(seen[name][0]) for name in POSE]
        before, distance = distance, locate(track.table, pose[0], pose[1], distance)[0]
        room = body_clearance(track.table, *pose[:3], distance, env.params["length"], env.params["width"])
        clearance = min(clearance, room)
        if (past := distance - start - len(crossings) * track.length) >= 0:
            crossings.append(t - dt * past / (distance - before))
        if len(crossings) > laps or distance - start < CRAWL * (t - GRACE):
            ending = "finished" if len(crossings) > laps else "stalled"
            break
        began = time.thread_time()
        command = driver.step(t, *pose)
        seconds.append(time.thread_time() - began)
        statuses[driver.status] += 1
        if watch:
            watch(t, pose, command)
        for _ in range(round(dt / env.timestep)):
            seen, *_ = env.step(np.array([command]))
            ending = "contact" if seen["collisions"][0] else ending
    return Drive(np.diff(crossings).tolist(), ending, clearance, np.array(seconds), statuses)


def lap_times(drives, number: int) -> str:
    times = [drive.lap(number) for drive in drives if len(drive.laps) >= number]
    return f"{np.median(times):.2f}, {max(times):.2f}" if times else "–"


def report(path: Path, seeds, max_speed: float | None, dt: float) -> None:
    drives = {seed: drive(path, new_driver(path, seed, max_speed, dt), seed, dt=dt) for seed in seeds}
    origin = drive(path, new_driver(path, seeds[0], max_speed, dt), None, dt=dt)
    runs, published = list(drives.values()), PUBLISHED.get(path.stem)
    laps = f"{origin.lap(1):.2f}, {origin.lap(LAPS):.2f}" + f" ({origin.ending})" * origin.failed
    ratios = f"{origin.lap(1) / published:.3f}, {origin.lap(LAPS) / published:.3f}" if published else ""
    least = min((run.clearance for run in runs if not run.failed), default=np.nan)
    cells = lap_times(runs, 1), lap_times(runs, LAPS), laps, ratios, f"{least:.2f}", step_times(runs)
    row(path.stem, failures(drives), *cells)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("maps", type=Path, nargs="+", help="YAML files, each beside its PNG")
    parser.add_argument("--only", nargs="+", choices=CAPS, default=list(CAPS))
    parser.add_argument("--seeds", type=int, default=2, help="on each map")
    parser.add_argument("--first-seed", type=int, default=FIRST_SEED)
    parser.add_argument(
        "--dt", type=float, choices=[0.01, 0.02, 0.05, 0.1], default=0.02, help="the driver's"
    )
    options = parser.parse_args()
    for cap in options.only:
        heading(
            f"Map, {cap}",
            "Failed",
            "Standing lap, s: median and worst",
            "Lap 3, s",
            "Laps 1 and 3 from the origin, s",
            "Those / published",
            "Least clearance, m",
            "Step, ms of CPU",
        )
        for index, path in enumerate(options.maps):
            first = options.first_seed + index * options.seeds
            report(path, range(first, first + options.seeds), CAPS[cap], options.dt)
