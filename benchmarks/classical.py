"""The classical stack, parked cars and the safety filter."""

import gymnasium as gym
import numpy as np

from benchmarks.common import arguments, exits, heading, race, row, spread
from srfgp.agents import SRFGPAgent
from srfgp.baselines import ClassicalAgent, SafetyFilter, SB3Agent, optimal_lap

HAMMER_STEPS = 100_000
LAYERS = {
    "All": {},
    "No MPC": {"mpc": False},
    "Trajectory alone, open-loop": {"mpc": False, "pid": False},
    "PID alone": {"trajectory": False, "mpc": False},
}


def classical(**layers):
    return lambda env, seed: ClassicalAgent(env, **layers)


def stack(seeds):
    heading("Layers", "Left the track in two laps", "Lap 2 / `optimal_lap`")
    limits = []
    for name, layers in LAYERS.items():
        runs = [race(classical(**layers), seed, 2) for seed in seeds]
        limits = limits or [optimal_lap(run.env.unwrapped.track).time for run in runs]
        row(name, exits(runs), spread(run.lap(2) / limit for run, limit in zip(runs, limits, strict=True)))


def obstacles(seeds):
    heading("Five parked cars, two laps", "Clean runs")
    for name, make in {"`ClassicalAgent`": classical(), "`SRFGPAgent`, from no data": SRFGPAgent}.items():
        row(name, f"{sum(len(race(make, seed, 2, obstacles=5).laps) == 2 for seed in seeds)} of {len(seeds)}")


class Tally(gym.Wrapper):
    totals = np.zeros(4)  # steps, exits, speed, interventions; shared by the copies that PPO trains on

    def step(self, action):
        outcome = self.env.step(action)
        Tally.totals += 1, outcome[2], outcome[4]["speed"], outcome[4]["intervened"]
        return outcome


def safety(seeds):
    rng = np.random.default_rng(seeds[0])
    random = rng.uniform(-1, 1, (HAMMER_STEPS, 2))
    drivers = {
        "Random": random,
        "Full throttle": np.tile([0.0, 1.0], (HAMMER_STEPS, 1)),
        "Full throttle, random steering": np.maximum(random, [-1, 1]),
        "PPO in training": None,
    }
    heading("Actions behind the filter", "Steps", "Exits", "Mean speed, m/s", "Steps changed")
    for name, actions in drivers.items():
        env, Tally.totals[:] = Tally(SafetyFilter(gym.make("RandomTrack-v0"))), 0
        if actions is None:
            SB3Agent(env, "ppo", seed=seeds[0]).learn(HAMMER_STEPS)
        else:
            env.reset(seed=seeds[0])
            for action in actions:
                if any(env.step(action)[2:4]):
                    env.reset()
        steps, left, speed, changed = Tally.totals
        row(name, f"{steps:,.0f}", int(left), f"{speed / steps:.1f}", f"{changed / steps:.0%}")
    free, guarded, changed = [], [], []
    for seed in seeds:
        trained = race(SRFGPAgent, seed, 2).agent
        for runs, wrap in ((free, None), (guarded, SafetyFilter)):
            runs.append(race(lambda env, seed, agent=trained: agent.clone(env), seed, 2, wrap=wrap))
        changed.append(guarded[-1].env.interventions / len(guarded[-1].seconds))
    cost = spread(a.lap(2) / b.lap(2) for a, b in zip(guarded, free, strict=True))
    heading("A trained `SRFGPAgent`", "Left the track", "Lap / unfiltered lap", "Steps changed")
    row("Behind the filter", exits(guarded), cost, f"{np.mean(changed):.1%}")


chosen = arguments(__doc__, 30, parts=("stack", "obstacles", "safety"))
for part in chosen.only:
    globals()[part](chosen.seeds)
