"""The generic task, with its defaults, on unmodified Gymnasium envs."""

import time

import gymnasium as gym
import numpy as np

from benchmarks.common import arguments, heading, row
from srfgp.agents import PETSAgent, SRFGPAgent
from srfgp.baselines.comparison.scoring import score_in_turn


def pendulum_reward(obs, action, next_obs):
    return -(np.arctan2(obs[:, 1], obs[:, 0]) ** 2 + 0.1 * obs[:, 2] ** 2 + 0.001 * action[:, 0] ** 2)


def score(agent, name, episodes, mass=None):
    """On reset seeds from 1000, which no agent trains on."""
    env = gym.make(name)
    if mass:
        env.unwrapped.m = mass
    return score_in_turn(agent, env, range(1000, 1000 + episodes))["return"]


def learned(seeds, name, steps, episodes, make=SRFGPAgent, **options):
    returns, began = [], time.process_time()
    for seed in seeds:
        agent = make(gym.make(name), seed=seed, **options).learn(steps)
        paused = time.process_time()
        returns.append(score(agent, name, episodes))
        began += time.process_time() - paused
    label = name + ", reward given" * bool(options) + ", `PETSAgent`" * (make is PETSAgent)
    milliseconds = 1e3 * (time.process_time() - began) / steps / len(seeds)
    row(label, f"{steps:,}", f"{np.median(returns):.1f}", f"{min(returns):.1f}", f"{milliseconds:.1f}")


def gym_envs(seeds):
    learned(seeds, "Pendulum-v1", 200, 20)
    learned(seeds, "Pendulum-v1", 600, 20)
    learned(seeds, "Pendulum-v1", 100, 20, reward=pendulum_reward)
    learned(seeds, "CartPole-v1", 1000, 2)


def mujoco(seeds):
    learned(seeds, "InvertedPendulum-v5", 1000, 1)
    learned(seeds, "Reacher-v5", 2000, 20)


def pets(seeds):
    learned(seeds, "Pendulum-v1", 1000, 20, PETSAgent)


def mountain_car(seeds):
    agents = [SRFGPAgent(gym.make("MountainCarContinuous-v0"), seed=seed) for seed in seeds]
    steps = [agent.learn(2000, lambda step: not step.terminated).num_timesteps for agent in agents]
    print(f"\nSteps to MountainCarContinuous-v0's flag: {np.median(steps):.0f}, at worst {max(steps)}")


def heavier_pendulum(seeds):
    """400 steps, then 200 at one and a half times the mass, against 600 at that mass."""
    ratios = []
    for seed in seeds:
        returns = []
        for light_steps in (400, 0):
            agent = SRFGPAgent(gym.make("Pendulum-v1"), seed=seed).learn(light_steps)
            agent.env.unwrapped.m = 1.5
            returns.append(score(agent.learn(600 - light_steps), "Pendulum-v1", 5, mass=1.5))
        ratios.append(returns[0] / returns[1])
    print(f"\nCost against one trained on the new mass: {np.median(ratios):.2f}, {max(ratios):.2f}")


chosen = arguments(__doc__, 10, parts=("gym_envs", "mujoco", "pets", "mountain_car", "heavier_pendulum"))
heading("Env", "Training steps", "Median return", "Worst seed", "Mean ms a step")
for part in chosen.only:
    globals()[part](chosen.seeds)
