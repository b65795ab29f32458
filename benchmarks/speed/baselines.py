"""The other planners, the safety filter, the minimum-time lap and the comparison harness."""

import os
import tempfile
from functools import partial

import gymnasium as gym
import numpy as np
import pytorch_mppi
import torch

from benchmarks.common import FIRST_SEED, race
from benchmarks.speed.timing import Row, side_by_side, timed
from srfgp.agents import PETSAgent, SRFGPAgent
from srfgp.agents.models import SRFGP
from srfgp.agents.planners import MPPI, Collocation
from srfgp.baselines import ClassicalAgent, SafetyFilter, SB3Agent, compare, optimal_lap
from srfgp.envs import Track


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


def pendulum_cost(x, u, library):
    return library.arctan2(x[:, 1], x[:, 0]) ** 2 + 0.1 * x[:, 2] ** 2 + 0.001 * u[:, 0] ** 2


def beside_mppi(samples, horizon, features=128):
    """One MPPI iteration each, with no learning: the same cost, and float32 models of one form and size."""
    env = gym.make("Pendulum-v1")
    agent = SRFGPAgent(
        env,
        model=SRFGP(4, 3, features, linear=True),
        planner=MPPI(horizon=horizon, samples=samples, iterations=1),
        reward=lambda x, u, after: -pendulum_cost(x, u, np),
    ).learn(30)
    W, b = torch.randn(4, features), torch.rand(features)
    weights, slopes = 0.01 * torch.randn(features, 3), 0.01 * torch.randn(4, 3)

    def dynamics(x, u):
        inputs = torch.cat([x, u], 1)
        return torch.addmm(x, inputs, slopes).addmm_(torch.addmm(b, inputs, W).cos_(), weights)

    cost, limit = partial(pendulum_cost, library=torch), torch.tensor([2.0])
    peer = pytorch_mppi.MPPI(dynamics, cost, 3, torch.eye(1), samples, horizon, u_min=-limit, u_max=limit)
    observation, _ = env.reset(seed=FIRST_SEED)
    with torch.inference_mode():
        ours, theirs = side_by_side(
            lambda: agent.predict(observation, deterministic=True),
            lambda: peer.command(torch.from_numpy(observation)),
        )
    return Row(f"`MPPI` on Pendulum, {samples:,} samples of {horizon} steps", ours, "pytorch-mppi", theirs)


def measure():
    torch.set_num_threads(1)
    yield beside_mppi(96, 20)
    yield beside_mppi(1000, 30)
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
