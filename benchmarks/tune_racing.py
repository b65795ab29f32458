"""Score changes to the racing constants, on the tuning set: seeds below 1,000 and made-up tracks.

    python -m benchmarks.tune_racing dry cars --seeds 40 --try slide_rate=0.3 "front_slip=0.14,rear_slip=0.09"

Each line gives the seeds that failed, and the mean of each lap over a point mass's.
"""

import argparse
import ast
import functools

import gymnasium as gym
import numpy as np

from benchmarks import driver
from benchmarks.common import race
from benchmarks.point_mass import point_mass_lap
from srfgp.agents import SRFGPAgent
from srfgp.agents.tasks import RacingTask
from srfgp.envs import Track


def oval(seed):
    """Straights of 1 to 3 km, so that the first hard braking comes at a speed never seen before."""
    straight, radius = np.random.default_rng(seed).uniform([1000, 20], [3000, 80])
    turn = radius * np.exp(1j * np.linspace(-np.pi / 2, np.pi / 2, 30)) + straight / 2
    half = np.append(np.arange(-straight / 2 + 5, straight / 2 - 2.5, 5) - 1j * radius, turn)
    points = np.append(half, -half)[:: 1 if seed % 2 else -1]
    return Track(np.column_stack([points.real, points.imag]), 10.0)


def agent_run(seed, tuning, laps=3, steps=30_000, make_track=None, **options):
    def make(env, seed):
        return SRFGPAgent(env, seed=seed, task=RacingTask(env, tuning=tuning))

    run = race(make, seed, laps, steps, track=make_track and make_track(seed), **options)
    return run.laps, run.crashed, run.env.unwrapped


def handed_over(seed, tuning, observing, **options):
    """Trained for two laps of one track, and then put on another."""
    agent = race(
        lambda env, seed: SRFGPAgent(env, seed=seed, task=RacingTask(env, tuning=tuning)), seed, 2
    ).agent
    env = gym.make("RandomTrack-v0", max_episode_steps=-1, **options)
    agent, (observation, info), crashed = agent.clone(env), env.reset(seed=seed + 500), False
    agent.reset()
    for _ in range(3000):
        action = agent.predict(observation)[0]
        following, reward, crashed, _, info = env.step(action)
        if observing:
            agent.observe(observation, action, reward, following, crashed)
        if crashed or info["laps"] == 2:
            break
        observation = following
    return env.unwrapped.lap_times, crashed, env.unwrapped


def driver_run(seed, tuning, build, laps=3, feed="Clean", **options):
    env = build(seed, **options)
    run = driver.drive(env, driver.new_driver(env, seed, tuning=tuning), laps, driver.FEEDS[feed](seed))
    return run.laps, run.failed, env


SCENES = {
    "dry": agent_run,
    "noise": functools.partial(agent_run, sensor_noise=1),
    "delay": functools.partial(agent_run, action_delay=2),
    "parked": functools.partial(agent_run, obstacles=5),
    "small": functools.partial(agent_run, car="f1tenth"),
    "rain": functools.partial(agent_run, laps=5, scenario="rain"),
    "wear": functools.partial(agent_run, laps=6, scenario="wear"),
    "fault": functools.partial(agent_run, scenario="fault"),
    "ovals": functools.partial(agent_run, steps=1800, make_track=oval),
    "frozen": functools.partial(handed_over, observing=False),
    "wetter": functools.partial(handed_over, observing=True, grip=0.7),
    "rest": functools.partial(driver_run, build=driver.dry),
    "cars": functools.partial(driver_run, build=driver.random_car),
    "cars-ovals": lambda seed, tuning: driver_run(seed, tuning, driver.random_car, 1, track=oval(seed)),
    "ice": functools.partial(driver_run, build=driver.ice),
    "driver-fault": functools.partial(driver_run, build=driver.fault),
    "patches": functools.partial(driver_run, build=driver.dry, laps=4, wet_patches=2),
    "multi-body": functools.partial(driver_run, build=driver.multi_body),
}
LIMITS = {}


def score(scene, seeds, tuning):
    ratios, failed = np.full((len(seeds), 6), np.nan), []
    for row, seed in zip(ratios, seeds, strict=True):
        laps, crashed, env = SCENES[scene](seed, tuning)
        failed += [f"{seed}@{env.time:.0f}s"] * bool(crashed)
        key = env.track.length, env.worst_car(1.0) if scene in ("rain", "wear") else env.true_car
        if laps and key not in LIMITS:
            LIMITS[key] = point_mass_lap(env.track, key[1])
        row[: len(laps)] = np.array(laps) / LIMITS.get(key, np.nan)
    means = " ".join(f"{np.nanmean(lap):.3f}" for lap in ratios.T if np.isfinite(lap).any())
    print(
        f"  {scene:12} {len(failed):2} of {len(seeds)} failed | {means} | {' '.join(failed[:12])}",
        flush=True,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("scenes", nargs="+", choices=SCENES)
    parser.add_argument("--seeds", type=int, default=40)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--try", dest="trials", nargs="+", default=[""], help="each is name=value,name=value")
    options = parser.parse_args()
    for trial in options.trials:
        print(trial or "defaults")
        changes = {
            word.arg: ast.literal_eval(word.value) for word in ast.parse(f"f({trial})").body[0].value.keywords
        }
        for scene in options.scenes:
            score(scene, range(options.first_seed, options.first_seed + options.seeds), changes)
