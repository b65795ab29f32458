"""Racing while the car and the road change, beside the plain update and a frozen model."""

import resource
import time
from functools import partial

import gymnasium as gym
import numpy as np

from benchmarks.common import arguments, exits, heading, race, row, spread
from srfgp.agents import SRFGPAgent
from srfgp.agents.models import SRFGP
from srfgp.agents.tasks import Transition
from srfgp.baselines import ClassicalAgent, OracleAgent


def plain(env, seed):
    settings = SRFGPAgent(env, seed=seed).model.settings()
    return SRFGPAgent(env, seed=seed, model=SRFGP(**settings | {"adapt": False}))


def first_lap_from(env, moment):
    """The index of the first lap that starts at or after `moment`, or None if it has not been finished."""
    starts = np.cumsum([0.0, *env.unwrapped.lap_times])[:-1]
    return int(later[0]) if len(later := np.flatnonzero(starts >= moment - 1e-9)) else None


def changing(name, seed, scenario, watch=None):
    """Drive until the laps that are scored are over. The frozen model stops learning as the change starts."""

    def go_on(step):
        core = step.agent.env.unwrapped
        step.agent.keep_learning = name != "Frozen model" or not step.info["laps"]
        if watch:
            watch(step)
        if step.number % 50:
            return True
        dries = scenario == "rain" and name != "Oracle"
        index = first_lap_from(core, core.change.clears if dries else core.change.peaks)
        return index is None or len(core.lap_times) <= index + dries

    make = {"Oracle": OracleAgent, "Plain update": plain}.get(name, SRFGPAgent)
    return race(make, seed, watch=go_on, scenario=scenario)


def lap_after(run):
    index = first_lap_from(run.env, run.env.unwrapped.change.peaks)
    return np.nan if index is None else run.laps[index]


def dry_again(run):
    """The better of its first two laps in the dry, against its best before those."""
    index = first_lap_from(run.env, run.env.unwrapped.change.clears)
    return np.nan if index is None else min(run.laps[index : index + 2]) / min(run.laps[:index])


def scenarios(seeds):
    heading("Scenario", "Agent", "Left the track", "First lap after / oracle's", "Inside the 95% interval")
    for scenario in ("rain", "wear", "fault", "payload"):
        oracle = [changing("Oracle", seed, scenario) for seed in seeds]
        row(scenario, "Oracle", exits(oracle), "", "")
        for name in ("Default", "Plain update", "Frozen model"):
            inside = []
            runs = [changing(name, seed, scenario, partial(note_inside, inside)) for seed in seeds]
            ratios = spread(lap_after(a) / lap_after(b) for a, b in zip(runs, oracle, strict=True))
            row("", name, exits(runs), ratios, f"{np.mean(inside):.1%}" if inside else "")
            if scenario == "rain" and name == "Default":
                recovered = spread(map(dry_again, runs))
    print(f"\nBack in the dry, against its earlier best lap: {recovered}")


def note_inside(inside, step):
    if step.surprise and step.info["laps"]:
        inside.append(np.abs(step.surprise.error) < 1.96 * step.surprise.deviation)


def sensing(seeds):
    heading("Sensing", "Left the track", "Lap 3 / the clean run's", "Inside the 95% interval")
    clean = None
    for options in ({}, {"sensor_noise": 1}, {"action_delay": 2}):
        inside = []
        runs = [race(SRFGPAgent, seed, 3, watch=partial(note_inside, inside), **options) for seed in seeds]
        clean = clean or runs
        name = ", ".join(f"`{key}={value}`" for key, value in options.items()) or "clean"
        ratios = spread(a.lap(3) / b.lap(3) for a, b in zip(runs, clean, strict=True))
        row(name, exits(runs), ratios, f"{np.mean(inside):.1%}")


def transition(step):
    return Transition(step.observation, step.action, step.reward, step.next_observation, step.terminated)


def retention(seeds):
    """The fast corners are those of a lap that the agent is never shown."""
    ratios = []
    for seed in seeds:
        agent, fast = race(SRFGPAgent, seed, 2).agent, []
        twin = agent.clone(gym.make("RandomTrack-v0"))
        twin.learn(700, lambda step, fast=fast: fast.append(transition(step)), seed=seed)
        corners = [each for each in fast if abs(each.observation[0] * each.observation[2]) > 8]
        X, Y = map(np.array, zip(*map(agent.task.sample, corners), strict=True))
        before = np.linalg.norm(agent.model.mean(X) - Y)
        slow = ClassicalAgent(gym.make("RandomTrack-v0", max_episode_steps=-1), trajectory=False, mpc=False)
        slow.task.envelope.top_speed = 5.0  # its speed profile is capped at twice this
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
    chosen = arguments(__doc__, 30, parts=("scenarios", "sensing", "retention", "endurance"))
    for part in chosen.only:
        globals()[part](chosen.seeds)
