"""The generic task, the safety filter, the minimum-time lap and the comparison harness."""

import os
import tempfile
import time

import gymnasium as gym
import numpy as np
import torch
from pytorch_mppi import MPPI

from benchmarks.common import FIRST_SEED, race
from benchmarks.speed.timing import Row, side_by_side
from srfgp.agents import PETSAgent, SRFGPAgent
from srfgp.agents.planners import Collocation
from srfgp.baselines import ClassicalAgent, SafetyFilter, SB3Agent, compare, optimal_lap
from srfgp.envs import Track


def timed(call):
    began = time.perf_counter()
    call()
    return time.perf_counter() - began


def steps(agent, count):
    seconds = []
    agent.learn(count, lambda step: seconds.append(step.seconds))
    return np.percentile(seconds[20:], [50, 99])


def replay(env, actions):
    """Seconds a step, resets aside."""
    env.reset(seed=FIRST_SEED)
    return timed(lambda: [env.step(action) for action in actions]) / len(actions)


def harness(folder):
    """The same PPO with and without the harness, in turns."""
    options = {"seeds": 1, "steps": 200_000, "episodes": 1, "target": 0, "progress_bar": False}
    SB3Agent(gym.make("RandomTrack-v0")).learn(5000)
    times = []
    for turn in range(3):
        agent = SB3Agent(gym.make("RandomTrack-v0"))
        plain = timed(lambda agent=agent: agent.model.learn(options["steps"]))
        times.append([compare(agents="ppo", out=f"{folder}/{turn}", **options).rows[-1]["seconds"], plain])
    ours, plain = np.median(times, axis=0)
    yield Row("PPO, 200,000 steps in `compare`", ours, "SB3's `learn`", plain)
    yield Row("Writing the report", timed(lambda: compare(agents="ppo", out=f"{folder}/0", **options)))


def measure():
    torch.set_num_threads(1)
    linear, relu = torch.nn.Linear, torch.nn.ReLU
    network = torch.nn.Sequential(
        linear(4, 200), relu(), linear(200, 200), relu(), linear(200, 3)
    ).requires_grad_(False)
    peer = MPPI(
        lambda x, u: x + network(torch.cat([x, u], 1)), lambda x, u: (x**2).sum(1), 3, torch.eye(1), 1000, 30
    )
    median, worst = steps(SRFGPAgent(gym.make("Pendulum-v1"), seed=FIRST_SEED), 1000)
    yield Row(
        "Generic `SRFGPAgent` step on Pendulum, median",
        median,
        "pytorch-mppi",
        *side_by_side(lambda: peer.command(torch.zeros(3))),
    )
    yield Row("The same, 99th percentile", worst)
    for what, agent, count in (
        ("`PETSAgent` step on Pendulum", PETSAgent(gym.make("Pendulum-v1")), 150),
        (
            "`Collocation` step on RandomTrack-v0",
            SRFGPAgent(gym.make("RandomTrack-v0"), planner=Collocation()),
            400,
        ),
        ("`ClassicalAgent` step", ClassicalAgent(gym.make("RandomTrack-v0")), 600),
    ):
        median, worst = steps(agent, count)
        yield Row(f"{what}, median", median)
        yield Row("The same, 99th percentile", worst)
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_CACHE_HOME"] = folder
        yield Row("`SafetyFilter`, first solve", timed(lambda: SafetyFilter(gym.make("RandomTrack-v0"))))
        guarded, bare, racing = SafetyFilter(gym.make("RandomTrack-v0")), gym.make("RandomTrack-v0"), []
        race(
            SRFGPAgent,
            FIRST_SEED,
            steps=1000,
            watch=lambda step: racing.append(step.action),
            wrap=SafetyFilter,
        )
        random = np.random.default_rng(0).uniform(-1, 1, (1000, 2))
        for what, actions in {
            "random actions": random,
            "racing": racing,
            "full throttle": np.tile([0.0, 1], (1000, 1)),
        }.items():
            times = np.median([[replay(env, actions) for env in (guarded, bare)] for _ in range(7)], axis=0)
            yield Row(
                f"`SafetyFilter`'s own time a step, {what}", times[0] - times[1], "a bare step", times[1]
            )
        track = Track.random(FIRST_SEED)
        yield Row(f"`optimal_lap`, {track.length:.0f} m", timed(lambda: optimal_lap(track)))
        yield from harness(folder)
