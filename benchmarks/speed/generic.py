"""The generic agent on a small env and on one with tenfold numbers, beside SB3's SAC with its defaults."""

import tempfile
from pathlib import Path

import gymnasium as gym
import stable_baselines3
import torch

from benchmarks.common import FIRST_SEED
from benchmarks.speed.timing import Row, side_by_side
from srfgp.agents import SRFGPAgent

SETTLED = 2000  # steps, by which the extra training of the first ones is over


def on(name):
    agent = SRFGPAgent(gym.make(name), seed=FIRST_SEED).learn(SETTLED)
    peer = stable_baselines3.SAC("MlpPolicy", gym.make(name), seed=FIRST_SEED).learn(101)
    ours, theirs = side_by_side(
        *(lambda each=each: each.learn(50, reset_num_timesteps=False) for each in (agent, peer)), seconds=3
    )
    yield Row(f"A step of `learn` on {name}", ours / 50, "SAC's", theirs / 50)
    observation, _ = gym.make(name).reset(seed=0)
    planned, ours, theirs = side_by_side(
        lambda: agent.predict(observation, episode_start=True, deterministic=True),
        lambda: agent.policy(observation),
        lambda: peer.predict(observation, deterministic=True),
    )
    yield Row("`predict`, with a new plan", planned)
    yield Row("`policy`", ours, "SAC's `predict`", theirs)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "agent.npz")
        yield Row(
            "`save` and `load`", *side_by_side(lambda: (agent.save(path), SRFGPAgent.load(path, agent.env)))
        )


def measure():
    torch.set_num_threads(1)
    yield from on("Pendulum-v1")
    yield from on("Ant-v5")
