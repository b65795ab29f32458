"""Racing while the car and the road change, beside the plain update and a frozen model."""

import resource
import time
from functools import partial

import gymnasium as gym
import numpy as np

from benchmarks.common import arguments, exits, heading, race, row, spread
from srfgp.agents import SRFGPAgent, models
from srfgp.agents.models import SRFGP
from srfgp.agents.tasks import RacingTask, Transition
from srfgp.baselines import OracleAgent


def plain(env, seed):
    settings = SRFGPAgent(env, seed=seed).model.settings()
    return SRFGPAgent(env, seed=seed, model=SRFGP(**settings | {"adapt": False}))


def first_lap_from(env, moment):
    """The index of the first lap that starts at or after `moment`, or None if it has not been finished."""
    starts = np.cumsum([0.0, *env.unwrapped.lap_times])[:-1]
    return int(later[0]) if len(later := np.flatnonzero(starts >= moment - 1e-9)) else None


def changing(name, seed, scenario, watch=None, dries=True):
    """Drive until the laps that are scored are over. The frozen model stops learning as the change starts."""

    dries = dries and scenario == "rain" and name != "Oracle"

    def go_on(step):
        if watch:
            watch(step)
        core = step.agent.env.unwrapped
        step.agent.keep_learning = name != "Frozen model" or not step.info["laps"]
        if step.number % 50:
            return True
        index = first_lap_from(core, core.change.clears if dries else core.change.peaks)
        return index is None or len(core.lap_times) <= index + dries

    make = {"Oracle": OracleAgent, "Plain update": plain}.get(name, SRFGPAgent)
    if name in ("ExactGP", "Ensemble"):
        make = partial(SRFGPAgent, model=getattr(models, name))
    return race(make, seed, watch=go_on, scenario=scenario)


def lap_after(run):
    index = first_lap_from(run.env, run.env.unwrapped.change.peaks)
    return np.nan if index is None else run.laps[index]


def dry_again(run):
    """The better of its first two laps in the dry, against its best before those."""
    index = first_lap_from(run.env, run.env.unwrapped.change.clears)
    return np.nan if index is None else min(run.laps[index : index + 2]) / min(run.laps[:index])


def scenarios(seeds):
    heading("Scenario", "Agent", "Left the track", "First lap after / oracle's")
    for scenario in ("rain", "wear", "fault", "payload"):
        oracle = [changing("Oracle", seed, scenario) for seed in seeds]
        row(scenario, "Oracle", exits(oracle), "")
        for name in ("Default", "Plain update", "Frozen model"):
            runs = [changing(name, seed, scenario) for seed in seeds]
            ratios = spread(lap_after(a) / lap_after(b) for a, b in zip(runs, oracle, strict=True))
            row("", name, exits(runs), ratios)
            if scenario == "rain" and name == "Default":
                recovered = spread(map(dry_again, runs))
    print(f"\nBack in the dry, against its earlier best lap: {recovered}")


def other_models(seeds):
    heading("In rain, with", "Left the track", "First lap after / oracle's")
    oracle = [changing("Oracle", seed, "rain") for seed in seeds]
    for name in ("Default", "ExactGP", "Ensemble"):
        runs = [changing(name, seed, "rain", dries=False) for seed in seeds]
        row(name, exits(runs), spread(lap_after(a) / lap_after(b) for a, b in zip(runs, oracle, strict=True)))


def sensing(seeds):
    heading("Sensing", "Left the track", "Lap 3 / the clean run's")
    clean = None
    for options in ({}, {"sensor_noise": 1}, {"action_delay": 2}):
        runs = [race(SRFGPAgent, seed, 3, **options) for seed in seeds]
        clean = clean or runs
        name = ", ".join(f"`{key}={value}`" for key, value in options.items()) or "clean"
        ratios = spread(a.lap(3) / b.lap(3) for a, b in zip(runs, clean, strict=True))
        row(name, exits(runs), ratios)


def transition(step):
    return Transition(step.observation, step.action, step.reward, step.next_observation, step.terminated)


def sample(step):
    return step.agent._loop.learning.z.copy(), step.agent._loop.learning.y.copy()


def retention(seeds):
    """The fast corners are those of a lap that the agent is never shown."""
    ratios = []
    for seed in seeds:
        agent, fast = race(SRFGPAgent, seed, 2).agent, []
        twin = agent.clone(gym.make("RandomTrack-v0"))
        twin.learn(700, lambda step, fast=fast: fast.append(sample(step)), seed=seed)
        X, Y = map(np.array, zip(*(each for each in fast if abs(each[1][1]) > 8), strict=True))
        before = np.linalg.norm(agent.model.mean(X) - Y)
        env = gym.make("RandomTrack-v0", max_episode_steps=-1)
        slow = SRFGPAgent(env, task=RacingTask(env, tuning={"cap_rise": 0.0}))  # stays near 10 m/s
        slow.learn(5000, lambda step, agent=agent: agent.observe(*transition(step)), seed=seed)
        ratios.append(np.linalg.norm(agent.model.mean(X) - Y) / before)
    print(f"\nError on fast corners after 5,000 slow steps, against before: {spread(ratios)}")


def endurance(seeds):
    """Grip swings between 0.7 and 1 every 500 s, so each tenth of the run sees the same conditions."""
    env = gym.make(
        "RandomTrack-v0", max_episode_steps=-1, grip=lambda t: 0.85 + 0.15 * np.cos(np.pi * t / 250)
    )
    env.reset(seed=seeds[0])
    env = gym.make(env.spec, track=env.unwrapped.track)
    agent = SRFGPAgent(env, seed=seeds[0])
    heading("Steps", "Mean speed along the track, m/s", "Exits", "CPU ms a step", "Peak memory, MB")
    for tenth in range(1, 11):
        totals, began = np.zeros(2), time.process_time()

        def count(step, totals=totals):
            totals += step.reward + 50 * step.terminated, step.terminated

        agent.learn(100_000, count, reset_num_timesteps=False)
        memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        seconds = time.process_time() - began
        row(
            f"{tenth * 100_000:,}",
            f"{totals[0] / 5000:.2f}",
            int(totals[1]),
            f"{seconds / 100:.2f}",
            round(memory),
        )


if __name__ == "__main__":
    chosen = arguments(__doc__, 30, parts=("scenarios", "sensing", "other_models", "retention", "endurance"))
    for part in chosen.only:
        globals()[part](chosen.seeds)
