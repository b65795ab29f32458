import itertools
from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete

from srfgp.agents import MPCAgent, PETSAgent, SRFGPAgent
from srfgp.agents.models import Ensemble, ExactGP
from srfgp.agents.models.learning.perceptron import GRADIENT, matrix
from srfgp.agents.planners import CEM, ILQR, LBFGS, MPPI, Collocation, Guided
from srfgp.agents.risk import ChanceConstraint, Mean, MonteCarlo, VariancePenalty
from srfgp.agents.tasks import GenericTask, ViewTask
from srfgp.agents.tasks.generic import experience
from srfgp.agents.tasks.generic.training import STARTS
from srfgp.agents.tasks.generic.world import HIGH, LOW
from srfgp.baselines.comparison.scoring import score_in_turn
from tests.majority import on_two_seeds_of_three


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


@on_two_seeds_of_three(0, 1, 2)
def test_pendulum_is_swung_up_by_plans_and_by_the_policy_alone(seed):
    agent, env = SRFGPAgent(gym.make("Pendulum-v1"), seed=seed).learn(300), gym.make("Pendulum-v1")
    alone = SimpleNamespace(predict=lambda seen, deterministic: (agent.policy(seen), None))
    assert score_in_turn(agent, env, [0, 1])["return"] > -200  # doing nothing scores -830
    assert score_in_turn(alone, env, [0, 1])["return"] > -400


@on_two_seeds_of_three(0, 1, 2)
def test_cartpole_is_balanced_from_its_endings_alone(seed):
    agent = SRFGPAgent(gym.make("CartPole-v1"), seed=seed).learn(400)
    assert score_in_turn(agent, gym.make("CartPole-v1", max_episode_steps=100), [0])["return"] == 100


@on_two_seeds_of_three(0, 1, 2)
def test_curiosity_finds_the_flag_with_actions_that_are_held(seed):
    agent, steps = SRFGPAgent(gym.make("MountainCarContinuous-v0"), seed=seed), []
    agent.learn(900, [steps.append, lambda step: not step.terminated])
    assert agent.num_timesteps < 900
    assert np.count_nonzero(np.diff([step.action[0] for step in steps[-40:]])) <= 10


def corridor(pay, ending_pay, steps=250):
    """A task that has seen random steps to the left and right on a line, where episodes end past 0.5."""
    agent, rng = SRFGPAgent(Dials(Box(-1, 1, (1,)), Box(-1, 1, (1,)))), np.random.default_rng(0)
    before, actions = rng.uniform(-0.8, 0.5, (steps, 1)), rng.uniform(-1, 1, (steps, 1))
    after = before + 0.2 * actions
    return agent.warm(before, actions, np.where(after[:, 0] > 0.5, ending_pay, pay), after, after[:, 0] > 0.5)


def test_the_value_of_an_ending_further_off_than_a_plan_is_its_discounted_reward():
    agent = corridor(0.0, 1.0)
    equations, _ = agent.task.pose(np.zeros(1), agent.model, 1, False)
    values = -equations.terminal_cost(np.array([[-0.6, 0.4]]))
    np.testing.assert_allclose(values, [0.98**6, 1.0], atol=0.1)
    assert values[0] < values[1] and agent.policy([-0.6])[0] > 0.5


def test_an_agent_that_no_longer_learns_does_not_explore():
    agent = corridor(0.0, 1.0, 30)
    agent.keep_learning = False
    assert agent.clone(agent.env).predict([0.0])[0] == agent.predict([0.0], deterministic=True)[0]


def test_an_ending_that_forfeits_rewards_is_avoided():
    assert corridor(1.0, 1.0).predict([0.48], deterministic=True)[0][0] < 0


def test_the_policy_climbs_the_derivative_of_the_imagined_return():
    imagination = SRFGPAgent(gym.make("Pendulum-v1"), random_steps=60).learn(60).task.imagination
    world, rollouts = imagination.world, imagination.trainer.rollouts
    for name in ("policy_rate", "value_rate", "shocks", "distrust", "restraint", "carried"):
        world.tuning[name] = 0.0
    world.tuning.trace, world.now.novelty, world.now.pull = 1.0, 0.0, 1e3  # no pull is then clipped
    world.worths[:, 2:] = world.payoffs[:, 2:] = -np.inf, np.inf
    world.scales[LOW], world.scales[HIGH] = -np.inf, np.inf  # a state that is held at one passes no slope
    saved, bias = imagination.state(), matrix(world.policy, -1)[-1]

    def first_return(shift):
        imagination.restore(saved)
        bias[:] = shift
        matrix(world.policy, -1)[:-1], world.tuning.practice_noise = 0.0, 0.0
        imagination.trainer.counts[1:3] = 0, 1
        imagination._calls[0].call(0)
        return rollouts.returns[:STARTS, 0].sum()

    slope = (first_return(0.31) - first_return(0.29)) / 0.02
    first_return(0.3)
    found = -matrix(world.policy, -1, GRADIENT)[-1, 0] * 1e3 * saved["worths"][0, 1]
    assert found == pytest.approx(slope, rel=0.05)


def test_memory_is_a_ring_whose_windows_stay_in_their_episodes(monkeypatch):
    monkeypatch.setattr(experience, "MAX_TRANSITIONS", 50)
    memory = experience.Experience(np.array([[-np.inf], [np.inf]]), 1)
    for step in range(130):
        place = np.array([step % 7 + 100.0 * (step // 7)])
        memory.add(place, np.zeros(1), float(step), place + 1, step % 7 == 6)
    seen, changes = memory.survey(4)
    assert len(seen) == 50 and seen.min() > 1100 and (changes == 1).all()
    going_on = [step for step in range(130) if step % 7 < 6]
    np.testing.assert_allclose(
        memory.rewards[0], [len(going_on), np.mean(going_on), np.var(going_on), 0, 129]
    )


def test_a_saved_or_cloned_agent_goes_on_learning_exactly(tmp_path):
    agent = SRFGPAgent(gym.make("Pendulum-v1"), seed=3).learn(35)
    agent.save(tmp_path / "agent.npz")
    twins = (
        SRFGPAgent.load(tmp_path / "agent.npz", gym.make("Pendulum-v1")),
        agent.clone(gym.make("Pendulum-v1")),
    )
    steps = []
    agent.learn(25, steps.append, reset_num_timesteps=False)
    for twin, step in itertools.product(twins, steps):
        np.testing.assert_array_equal(twin.predict(step.observation)[0], step.action)
        twin.observe(step.observation, step.action, step.reward, step.next_observation)


PARTS = [
    *({"planner": planner(horizon=3)} for planner in (Guided, CEM, MPPI, ILQR, LBFGS, Collocation)),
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


@pytest.mark.parametrize("planner", [CEM(horizon=2), Guided(samples=200)], ids=str)
def test_a_given_termination_is_avoided(planner):
    def high(obs, action, next_obs):
        return action[:, 0] > 2.5

    agent = SRFGPAgent(Dials(), reward=lambda o, a, n: a[:, 0], terminated=high, planner=planner)
    agent.warm(*([value] * 12 for value in (np.zeros(2), [2.5, -2], 2.5, np.zeros(2), False)))
    assert 2.2 < agent.predict(np.zeros(2), deterministic=True)[0][0] <= 2.5


@pytest.mark.parametrize(
    ("env", "options", "cause"),
    [
        (Dials(Box(0, 255, (8, 8, 3), np.uint8)), {}, "turn images into"),
        (Dials(Dict(a=Box(0, 255, (8, 8), np.uint8))), {}, "turn images into"),
        (Dials(Discrete(2)), {}, "FlattenObservation"),
        (Dials(), {"planner": Guided(), "model": ExactGP}, "task's own model"),
        (Dials(), {"planner": Guided(), "risk": VariancePenalty()}, "takes no risk"),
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


@pytest.mark.parametrize(
    "actions", [Box(-3, 3, (2,)), Box(-3, 3, (2,), np.int64), Discrete(4, start=2), MultiDiscrete([2, 1, 3])]
)
def test_the_compiled_step_agrees_with_the_plain_equations(actions):
    task, rng = GenericTask(Dials(Box(-np.pi, np.pi, (2,)), actions)), np.random.default_rng(0)
    task.imagination.experience.wraps = np.array([True, False])
    equations, _ = task.pose(np.zeros(2), None, 5, False)
    for x, y in rng.normal(0, 3, (20, 2, 2)):
        u = rng.uniform(task.low, task.high)
        np.testing.assert_array_equal(equations.step_kernel.inputs(x, u), equations.inputs(x, u))
        action = task.controls.actions(u)
        assert action.astype(actions.dtype) in actions
        np.testing.assert_allclose(
            task.controls.actions(task.controls.from_levers(task.controls.levers(u))), action
        )
        np.testing.assert_allclose(equations.step_kernel.advance(x, u, y), equations.advance(x, u, y))
