"""What the driving benchmarks share: one run, and tables in Markdown."""

import argparse
import time
from dataclasses import dataclass
from pathlib import Path

import gymnasium as gym
import numpy as np

from srfgp.envs import Track

FIRST_SEED = 10_000  # agents were tuned on seeds below 1,000


@dataclass
class Run:
    laps: list[float]  # s
    crashed: bool
    seconds: np.ndarray  # CPU time of each step, the env's included
    env: gym.Env
    agent: object

    def lap(self, number: int) -> float:
        return self.laps[number - 1] if len(self.laps) >= number else np.nan


def race(make_agent, seed, laps=None, steps=30_000, watch=None, wrap=None, **options) -> Run:
    """One unbroken episode from no data. It ends at a crash, after `laps` or `steps`, or at `watch`."""
    env = gym.make("RandomTrack-v0", max_episode_steps=-1, **options)
    env = wrap(env) if wrap else env
    agent, clock, crashed = make_agent(env, seed=seed), [time.process_time()], False

    def go_on(step):
        nonlocal crashed
        clock.append(time.process_time())
        crashed = step.terminated
        return not (crashed or step.info["laps"] == laps)

    agent.learn(steps, [go_on, *([watch] if watch else [])], seed=seed)
    return Run(list(env.unwrapped.lap_times), crashed, np.diff(clock), env, agent)


def tenfold(track: Track) -> Track:
    """The same shape, ten times as long, and 12 m wide."""
    return Track(10 * track.centre_line[:-1], 12.0)


def arguments(description: str, seeds: int, data: bool = False, parts: tuple[str, ...] = ()):
    parser = argparse.ArgumentParser(description=description)
    if data:
        parser.add_argument("data", type=Path, help="a folder with circuits/ and f1tenth/")
    parser.add_argument("--seeds", type=int, default=seeds)
    parser.add_argument("--first-seed", type=int, default=FIRST_SEED)
    if parts:
        parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    options = parser.parse_args()
    options.seeds = range(options.first_seed, options.first_seed + options.seeds)
    return options


def heading(*columns: str) -> None:
    print()
    row(*columns)
    print("|---" * len(columns) + "|")


def row(*cells) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def exits(runs) -> str:
    return f"{sum(run.crashed for run in runs)} of {len(runs)}"


def spread(ratios) -> str:
    """The median and the worst of those that exist."""
    ratios = np.array(list(ratios), float)
    ratios = ratios[np.isfinite(ratios)]
    return f"{np.median(ratios):.3f}, {ratios.max():.3f}" if len(ratios) else "–"
