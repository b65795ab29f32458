"""Agents that version 0.1.0 saved in mid-episode. The predictions below are what that version printed."""

from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

import srfgp.envs  # noqa: F401
from srfgp.agents import MPCAgent
from srfgp.baselines.comparison.scoring import score_in_turn

FOLDER = Path(__file__).parent / "format_1"


def load(name, env, steps, mean, **parts):
    agent = MPCAgent.load(FOLDER / f"{name}.npz", gym.make(env), **parts)
    assert agent.num_timesteps == steps and agent.plans[0] is not None
    np.testing.assert_allclose(agent.model.mean(np.full(agent.model.input_dim, 0.1))[0], mean, atol=2e-6)
    return agent


def test_a_racing_agent_keeps_its_tuning_and_its_pace(tmp_path):
    agent = load("racing", "RandomTrack-v0", 700, [3.889791, 8.817515, 3.856596])
    assert (agent.task.racer.equations.weights.near_margin, agent.task.worst_cost) == (0.6, 1400)
    agent.save(tmp_path / "new.npz")
    fresh = MPCAgent(gym.make("RandomTrack-v0"))
    distances = []
    for driver in (agent, MPCAgent.load(tmp_path / "new.npz", gym.make("RandomTrack-v0")), fresh):
        steps = []
        driver.learn(400, steps.append, seed=5)
        assert not any(step.terminated for step in steps)
        distances.append(sum(step.reward for step in steps))
    assert distances[0] == pytest.approx(distances[1]) and distances[0] > distances[2]


def test_a_generic_agent_still_swings_up():
    agent = load("generic", "Pendulum-v1", 250, [0.005072, 0.036629, 0.090025])
    assert score_in_turn(agent, gym.make("Pendulum-v1"), [0])["return"] > -150


def test_a_pets_agent_still_balances():
    agent = load(
        "pets",
        "CartPole-v1",
        150,
        [0.004017, -0.162016, 0.00322, 0.252433],
        reward=lambda obs, *_: np.ones(len(obs)),
    )
    assert score_in_turn(agent, gym.make("CartPole-v1", max_episode_steps=50), [0])["return"] == 50
