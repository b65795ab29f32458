"""Score changes to the racing constants, on the tuning set: seeds below 1,000 and made-up tracks.

    python -m benchmarks.tune_racing dry cars --try slide_rate=0.3 "front_slip=0.14,rear_slip=0.09"
    python -m benchmarks.tune_racing dry rain --seeds 300 --scatter front_slip=0.1 risk_weight=0.3

`--try` gives each trial's failures, and the mean of each lap over a point mass's. `--scatter` gives every run
its own constants, spread by those deviations of their logarithms, and fits how each outcome depends on each.
Exits are rare, so it also counts upsets: jumps in the plan's cost, which come before most exits.
"""

import argparse
import ast
import functools

import numpy as np

from benchmarks import driver
from benchmarks.point_mass import point_mass_lap
from srfgp.agents import SRFGPAgent
from srfgp.agents.tasks import RacingTask
from srfgp.agents.tasks.racing import Tuning, Weights
from srfgp.envs import RandomTrackEnv, Track

UPSET = 10.0  # m of cost


def oval(seed):
    """Straights of 1 to 3 km, so that the first hard braking comes at a speed never seen before."""
    straight, radius = np.random.default_rng(seed).uniform([1000, 20], [3000, 80])
    turn = radius * np.exp(1j * np.linspace(-np.pi / 2, np.pi / 2, 30)) + straight / 2
    half = np.append(np.arange(-straight / 2 + 5, straight / 2 - 2.5, 5) - 1j * radius, turn)
    points = np.append(half, -half)[:: 1 if seed % 2 else -1]
    return Track(np.column_stack([points.real, points.imag]), 10.0)


def new_agent(env, seed, tuning):
    return SRFGPAgent(env, seed=seed, task=RacingTask(env, tuning=tuning))


def play(agent, seed, laps, steps=30_000, observing=True):
    env, costs = agent.env, []
    observation = env.reset(seed=seed)[0]
    agent.reset()
    for _ in range(steps):
        action = agent.predict(observation)[0]
        costs.append(agent._loop.status.cost)
        following, reward, crashed, _, info = env.step(action)
        if observing:
            agent.observe(observation, action, reward, following, crashed)
        if crashed or info["laps"] == laps:
            break
        observation = following
    jumps = np.flatnonzero(np.diff(costs) > UPSET)
    return env.lap_times, crashed, env, np.sum(np.diff(jumps, prepend=-99) > 20)


def agent_run(seed, tuning, laps=3, steps=30_000, make_track=None, **options):
    env = RandomTrackEnv(track=make_track and make_track(seed), **options)
    return play(new_agent(env, seed, tuning), seed, laps, steps)


def handed_over(seed, tuning, observing, **options):
    """Trained for two laps of one track, and then put on another."""
    agent = new_agent(RandomTrackEnv(), seed, tuning)
    play(agent, seed, 2)
    return play(agent.clone(RandomTrackEnv(**options)), seed + 500, 2, observing=observing)


def driver_run(seed, tuning, build, laps=3, feed="Clean", **options):
    env = build(seed, **options)
    run = driver.drive(env, driver.new_driver(env, seed, tuning=tuning), laps, driver.FEEDS[feed](seed))
    return run.laps, run.failed, env, run.clearance < 0.3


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


def outcomes(scene, seed, tuning):
    """Whether it failed, its upsets, the time at its end, and each lap over a point mass's."""
    laps, crashed, env, upsets = SCENES[scene](seed, tuning)
    key = env.track.length, env.car._replace(friction=env.car.friction * env._fleet.grip)
    if laps and key not in LIMITS:
        LIMITS[key] = point_mass_lap(env.track, key[1])
    return [crashed, upsets, env.time, *np.append(np.array(laps) / LIMITS.get(key, np.nan), [np.nan] * 6)[:6]]


def score(scene, seeds, tuning):
    rows = np.array([outcomes(scene, seed, tuning) for seed in seeds])
    failed = [f"{seed}@{row[2]:.0f}s" for seed, row in zip(seeds, rows, strict=True) if row[0]]
    laps = " ".join(f"{np.nanmean(lap):.3f}" for lap in rows.T[3:] if np.isfinite(lap).any())
    counts = f"{len(failed):2} of {len(seeds)} failed, {rows[:, 1].mean():.2f} upsets"
    print(f"  {scene:12} {counts} | {laps} | {' '.join(failed[:12])}", flush=True)


def scatter(scene, seeds, tuning, spreads):
    """The change of each outcome for one deviation of each constant, with its standard error."""
    centre = Tuning._field_defaults | Weights._field_defaults | tuning
    centre |= {f"length_{i}": value for i, value in enumerate(centre.pop("length_scale"))}
    moves, rows = np.random.default_rng(seeds[0]).choice([-1.0, 1.0], (len(seeds), len(spreads))), []
    for seed, move in zip(seeds, moves, strict=True):
        own = centre | {
            name: centre[name] * np.exp(spreads[name] * move[i]) for i, name in enumerate(spreads)
        }
        lengths = [own.pop(f"length_{i}") for i in range(5)]
        rows.append(outcomes(scene, seed, own | {"length_scale": lengths}))
    table, inputs = [], np.column_stack([np.ones(len(seeds)), moves])
    for values in 100 * np.array(rows, float)[:, [0, 1, 3, 4, 5]].T:
        known = np.isfinite(values)
        slopes = np.linalg.lstsq(inputs[known], values[known])[0]
        table.append([*slopes, np.std(values[known] - inputs[known] @ slopes) / np.sqrt(known.sum() + 1e-9)])
    print(f"  {scene:20} failed upsets  lap 1  lap 2  lap 3, in %")
    for name, row in zip(["mean", *spreads, "standard error"], np.transpose(table), strict=True):
        print(f"  {name:20}" + "".join(f"{value:7.2f}" for value in row), flush=True)


def keywords(text):
    return {word.arg: ast.literal_eval(word.value) for word in ast.parse(f"f({text})").body[0].value.keywords}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("scenes", nargs="+", choices=SCENES)
    parser.add_argument("--seeds", type=int, default=40)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--try", dest="trials", nargs="+", default=[""], help="each is name=value,name=value")
    parser.add_argument("--scatter", nargs="+", help="name=deviation; length_0 to length_4 are the model's")
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    for trial in options.trials:
        print(trial or "defaults")
        for scene in options.scenes:
            if options.scatter:
                scatter(scene, seeds, keywords(trial), keywords(",".join(options.scatter)))
            else:
                score(scene, seeds, keywords(trial))
