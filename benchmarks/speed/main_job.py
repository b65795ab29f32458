"""Plan plus learn, beside the torch L-BFGS peer."""

import tempfile
import time
from pathlib import Path

import gymnasium as gym
import numpy as np
import torch

from benchmarks.common import FIRST_SEED
from benchmarks.speed.timing import Row, command_seconds, python_seconds, side_by_side
from benchmarks.torch_lbfgs import TorchLBFGS
from srfgp.agents import SRFGPAgent
from srfgp.agents.planners import ILQR
from srfgp.agents.tasks import RacingTask

PEER = "torch L-BFGS"
FIRST_PLAN = """
import gymnasium as gym, srfgp.envs
from srfgp.agents import SRFGPAgent
SRFGPAgent(gym.make("RandomTrack-v0")).learn(13)
"""


def beside_peer(steps=3000, seeds=3, horizon=None, **tuning):
    """Seconds of each step and of the peer's solves. They take turns, in bursts, on the same observations."""
    ours, theirs = [], []
    for seed in range(FIRST_SEED, FIRST_SEED + seeds):
        env, log = gym.make("RandomTrack-v0", max_episode_steps=-1), []
        agent = SRFGPAgent(env, seed=seed, planner=ILQR(horizon), task=RacingTask(env, tuning=tuning))
        for _ in range(3):
            agent.learn(steps // 3, log.append, reset_num_timesteps=False)
            inputs = [[*step.observation[:4], step.action[1]] for step in log[:1000]]
            rates = [20 * (step.next_observation - step.observation)[:3] for step in log[:1000]]
            peer = TorchLBFGS(np.array(inputs), np.array(rates))
            for step in log[-8:]:
                began = time.perf_counter()
                peer.solve(step.observation)
                theirs.append(time.perf_counter() - began)
        ours += [step.seconds for step in log]
    return np.array(ours), np.median(theirs)


def measure():
    torch.set_num_threads(1)
    ours, theirs = beside_peer()
    yield Row("`predict` plus `observe`, median", np.median(ours), PEER, theirs)
    for what, options in {
        "At the peer's horizon of 50 and its 256 features": {"horizon": 50, "n_features": 256},
        "Horizon 640": {"horizon": 640, "steps": 150},
        "2,560 features": {"n_features": 2560, "steps": 150},
    }.items():
        ours, theirs = beside_peer(seeds=1, **options)
        yield Row(what, np.median(ours), *((PEER, theirs) if "peer" in what else ()))
    agent = SRFGPAgent(gym.make("RandomTrack-v0")).learn(500)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "agent.npz")
        save, load = side_by_side(
            lambda: agent.save(path), lambda: SRFGPAgent.load(path, agent.env), seconds=0.3
        )
        yield Row("`save`", save)
        yield Row("`load`", load)
        cold = f"import os; os.environ['NUMBA_CACHE_DIR'] = {folder!r}\n{FIRST_PLAN}"
        yield Row("From starting Python to the first plan, compiling", python_seconds(cold, repeats=1))
    yield Row("The same, later", python_seconds(FIRST_PLAN))
    yield Row("`srfgp drive --steps 3000`", command_seconds("drive", "--steps", "3000", repeats=1))
    yield Row("`srfgp --help`", command_seconds("--help"))
    yield Row(
        "`import srfgp.envs`",
        python_seconds("import srfgp.envs"),
        "`import gymnasium`",
        python_seconds("import gymnasium"),
    )
