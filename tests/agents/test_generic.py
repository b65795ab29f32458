import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete

from srfgp.agents import MPCAgent, PETSAgent, SRFGPAgent
from srfgp.agents.models import Ensemble, ExactGP
from srfgp.agents.planners import CEM, ILQR, LBFGS, MPPI, Collocation
from srfgp.agents.risk import ChanceConstraint, Mean, MonteCarlo, VariancePenalty
from srfgp.agents.tasks import GenericTask, ViewTask
from srfgp.agents.tasks.generic.endings import Endings
from srfgp.baselines.comparison.scoring import score_in_turn


class Dials(gym.Env):
    """Pays for the action [2.2, -4.5], and never changes."""

    def __init__(self, observations=None, actions=None):
        self.observation_space = observations or Box(-1, 1, (2,))
        self.action_space = actions or Box(np.float32([2, -5]), np.float32([3, -1]))

    def reset(self, *, seed=None, options=None):
        return np.zeros(2, np.float32), {}

    def step(self, action):
        assert action in self.action_space
        return (
            np.zeros(2, np.float32),
            float(dials_reward(None, np.array([action]), None)[0]),
            False,
            False,
            {},
        )


def dials_reward(obs, action, next_obs):
    if action.ndim == 1:
        return 1.0 * (action == 7)
    assert (action >= [2 - 1e-5, -5 - 1e-5]).all() and (action <= [3 + 1e-5, -1 + 1e-5]).all()
    return -np.sum((action - [2.2, -4.5]) ** 2, axis=1)


def test_pendulum_is_swung_up_after_200_steps():
    agent = SRFGPAgent(gym.make("Pendulum-v1")).learn(200)
    assert score_in_turn(agent, gym.make("Pendulum-v1"), [0, 1])["return"] > -150  # doing nothing scores -830


def test_cartpole_is_balanced_from_its_endings_alone():
    agent = SRFGPAgent(gym.make("CartPole-v1")).learn(150)
    assert score_in_turn(agent, gym.make("CartPole-v1", max_episode_steps=150), [0])["return"] == 150


def test_curiosity_finds_the_flag():
    agent = SRFGPAgent(gym.make("MountainCarContinuous-v0")).learn(900, lambda step: not step.terminated)
    assert agent.num_timesteps < 900 and agent.problem.horizon == 100


def test_endings_are_put_down_to_the_fewest_sides():
    endings = Endings(2)
    for state in np.random.default_rng(0).uniform(-1, 1, (200, 2)):
        endings.observe(state * [1, 0.7], state[0] > 0.8)
    endings.observe(np.array([-0.5, 0.0]), True)
    assert endings.walls == [(1, 0)]
    np.testing.assert_allclose(
        endings.hazard(np.array([[0.0, 1.5, -0.5], [3.0, 0, 0]])), [0, 1, 1], atol=0.01
    )


PARTS = [
    *({"planner": planner(horizon=3)} for planner in (CEM, MPPI, ILQR, LBFGS, Collocation)),
    *({"model": model, "planner": CEM(horizon=3)} for model in (ExactGP, Ensemble)),
    *(
        {"risk": risk, "planner": CEM(horizon=3)}
        for risk in (Mean(), VariancePenalty(), MonteCarlo(3, True, True))
    ),
    {"risk": MonteCarlo(2), "planner": LBFGS(horizon=3)},
]


@pytest.mark.parametrize("parts", PARTS, ids=str)
def test_every_part_keeps_the_bounds_survives_constant_data_and_reloads_exactly(parts, tmp_path):
    agent = MPCAgent(Dials(), reward=dials_reward, **parts)
    agent.warm(*([value] * 30 for value in (np.zeros(2), [2.5, -2], -1.0, np.zeros(2), False))).learn(6)
    agent.save(tmp_path / "agent.npz")
    twin = MPCAgent.load(tmp_path / "agent.npz", Dials(), reward=dials_reward)
    for _ in range(3):
        action = agent.predict(np.zeros(2), deterministic=True)[0]
        np.testing.assert_array_equal(action, twin.predict(np.zeros(2), deterministic=True)[0])
    assert action in agent.env.action_space and not agent.failures
    if not isinstance(parts.get("risk"), VariancePenalty):
        np.testing.assert_allclose(action, [2.2, -4.5], atol=0.5)


def test_pets_learns_a_reward_over_discrete_actions_that_start_anywhere():
    agent = PETSAgent(Dials(actions=Discrete(3, start=5)), planner=CEM(horizon=2), random_steps=20).learn(25)
    assert agent.predict(np.zeros(2), deterministic=True)[0] == 7


def test_the_textbook_steps_fit_once_and_play_open_loop():
    agent = SRFGPAgent(gym.make("Pendulum-v1"), random_steps=30, keep_learning=False, replan_every=20).learn(
        30
    )
    before, plans, actions = agent.model.mean(np.ones(4)), [], []
    agent.learn(20, lambda step: (plans.append(step.plan), actions.append(step.action)))
    np.testing.assert_allclose(actions, plans[0].U, atol=1e-6)
    np.testing.assert_array_equal(agent.model.mean(np.ones(4)), before)


def test_a_given_termination_is_avoided():
    def high(obs, action, next_obs):
        return action[:, 0] > 2.5

    agent = SRFGPAgent(Dials(), reward=lambda o, a, n: a[:, 0], terminated=high, planner=CEM(horizon=2))
    agent.warm(*([value] * 12 for value in (np.zeros(2), [2.5, -2], 2.5, np.zeros(2), False)))
    assert 2.4 < agent.predict(np.zeros(2), deterministic=True)[0][0] <= 2.5


@pytest.mark.parametrize(
    ("env", "options", "cause"),
    [
        (Dials(Box(0, 255, (8, 8, 3), np.uint8)), {}, "turn images into"),
        (Dials(Dict(a=Discrete(2))), {}, "FlattenObservation"),
        (Dials(actions=Box(-np.inf, np.inf, (2,))), {}, "unbounded"),
        (Dials(), {"reward": lambda o, a, n: o[:, 0] * np.nan}, "reward function returned NaN"),
        (Dials(), {"reward": lambda o, a, n: o[:, :1]}, "one number per row"),
        (Dials(), {"terminated": lambda o, a, n: False}, "terminated function must return"),
        (Dials(actions=Discrete(2)), {"planner": ILQR()}, "Discrete"),
        (Dials(), {"planner": ILQR(), "risk": MonteCarlo()}, "improves only one"),
        (Dials(), {"risk": ChanceConstraint()}, "has none"),
        (Dials(), {"task": "racing"}, "datasheet"),
        (Dials(), {"planner": "cem"}, "instance of Planner"),
    ],
)
def test_what_cannot_work_is_refused_with_the_reason(env, options, cause):
    with pytest.raises(ValueError, match=cause):
        SRFGPAgent(env, **options).learn(1)


def test_the_view_task_learns_through_steering_that_the_env_clips():
    env = gym.make("srfgp.envs:RandomTrack-v0")
    task = ViewTask(env)
    agent, skidding = SRFGPAgent(env, task=task), env.reset(seed=0)[0]
    skidding[1] = skidding[0]
    action = agent.predict(skidding)[0]
    agent.observe(skidding, action, 0.0, skidding)
    assert action[0] == 1 and agent.num_timesteps == 1


@pytest.mark.parametrize("actions", [Box(-3, 3, (2,)), Box(-3, 3, (2,), np.int64), Discrete(4, start=2)])
def test_the_compiled_step_agrees_with_the_plain_equations(actions):
    task, rng = GenericTask(Dials(Box(-np.pi, np.pi, (2,)), actions)), np.random.default_rng(0)
    task.averages.wraps = np.array([True, False])
    equations, _ = task.pose(np.zeros(2), None, 5, False)
    for x, y in rng.normal(0, 3, (20, 2, 2)):
        u = rng.uniform(task.low, task.high)
        np.testing.assert_array_equal(equations.step_kernel.inputs(x, u), equations.inputs(x, u))
        np.testing.assert_allclose(equations.step_kernel.advance(x, u, y), equations.advance(x, u, y))
