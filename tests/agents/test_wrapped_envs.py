"""Legal envs and usual wrappers score as the bare env does, or are refused with the reason and the fix."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import wrappers
from gymnasium.spaces import Box, Discrete

import srfgp.envs  # noqa: F401
from srfgp.agents import SRFGPAgent
from srfgp.agents.models import SRFGP, Columns, Model
from srfgp.baselines import SafetyFilter
from tests.majority import on_two_seeds_of_three


class Slider(gym.Env):
    """Pays for being at `goal`, and moves by 0.2 of the action less `middle`."""

    def __init__(self, actions=None, middle=0, goal=1.0, bound=9.0, reuse=False):
        self.observation_space, self.action_space = Box(-bound, bound, (1,)), actions or Box(-1, 1, (1,))
        self.middle, self.goal, self.reuse, self.place = middle, goal, reuse, np.zeros(1, np.float32)

    def reset(self, *, seed=None, options=None):
        self.place[:] = 0
        return self.place if self.reuse else self.place.copy(), {}

    def step(self, action):
        assert action in self.action_space
        self.place += 0.2 * (np.ravel(action) - self.middle)
        reward = -float((self.place[0] - self.goal) ** 2)
        return self.place if self.reuse else self.place.copy(), reward, False, False, {}


def rewards(env, steps, seed=0):
    seen = []
    SRFGPAgent(env, seed=seed).learn(steps, seen.append)
    return np.array([step.reward for step in seen])


def test_a_reused_observation_array_changes_nothing():
    np.testing.assert_array_equal(rewards(Slider(reuse=True), 30), rewards(Slider(), 30))


def test_clip_action_changes_nothing():
    np.testing.assert_array_equal(rewards(wrappers.ClipAction(Slider()), 30), rewards(Slider(), 30))


@pytest.mark.parametrize(
    "env",
    [
        Slider(bound=0.1),
        Slider(Box(-1, 1, (1,), np.int64)),
        Slider(Box(0, 2, (1,), np.int64), middle=1),  # truncation would never reach 2
        Slider(Discrete(3), middle=1),
        wrappers.RescaleAction(Slider(), np.float32(10), np.float32(30)),
        wrappers.RescaleObservation(Slider(), np.float32(100), np.float32(200)),
    ],
    ids=["outside the box", "integers", "counts", "discrete", "rescaled action", "rescaled observation"],
)
@on_two_seeds_of_three(0, 1, 2)
def test_the_goal_is_held(env, seed):
    agent = SRFGPAgent(env, seed=seed).learn(100)
    seen = env.reset()[0]
    for _ in range(15):
        seen, reward, *_ = env.step(agent.predict(seen, deterministic=True)[0])
    assert reward > -0.2  # it starts at -1


@on_two_seeds_of_three(0, 1, 2)
def test_an_angle_that_wraps_at_the_goal_is_swung_up(seed):
    def angle_from_the_bottom(seen):
        return np.float32([np.arctan2(-seen[1], -seen[0]), seen[2]])

    space = Box(np.float32([-np.pi, -8]), np.float32([np.pi, 8]))
    env = wrappers.TransformObservation(gym.make("Pendulum-v1"), angle_from_the_bottom, space)
    assert rewards(env, 400, seed)[-60:].mean() > -0.2


@pytest.mark.parametrize("name", ["Pendulum-v1", "RandomTrack-v0"])
def test_running_normalisation_of_observations_is_refused(name):
    with pytest.raises(ValueError, match=r"NormalizeObservation .* remove it"):
        SRFGPAgent(wrappers.NormalizeObservation(gym.make(name)))


def test_running_normalisation_of_a_learned_reward_is_refused():
    with pytest.raises(ValueError, match=r"NormalizeReward .* remove it"):
        SRFGPAgent(wrappers.NormalizeReward(gym.make("Pendulum-v1")))


@pytest.mark.parametrize(
    ("wrap", "cause"),
    [
        (lambda env: wrappers.RescaleObservation(env, np.float32(0), np.float32(1)), "RescaleObservation"),
        (lambda env: wrappers.RescaleAction(env, np.float32(0), np.float32(1)), "RescaleAction"),
        (
            lambda env: wrappers.RescaleAction(SafetyFilter(env), np.float32(0), np.float32(1)),
            "RescaleAction",
        ),
        (lambda env: wrappers.MaxAndSkipObservation(env, 2), "frame skip"),
    ],
)
def test_racing_refuses_wrappers_that_break_the_datasheet(wrap, cause):
    with pytest.raises(ValueError, match=cause):
        SRFGPAgent(wrap(gym.make("RandomTrack-v0"))).learn(5)


def test_racing_takes_wrappers_that_keep_the_meanings():
    def place(env):
        SRFGPAgent(env).learn(100)
        return env.unwrapped.scene.pose

    wrapped = wrappers.NormalizeReward(wrappers.ClipAction(gym.make("RandomTrack-v0")))
    np.testing.assert_array_equal(place(wrapped), place(gym.make("RandomTrack-v0")))


def test_racing_refuses_a_model_fitted_to_a_log():
    model = SRFGP(5, 3)
    model.columns = Columns(("vx", "vy", "r", "steering", "pedal"), ("vx", "vy", "r"))
    with pytest.raises(ValueError, match="fitted to a log"):
        SRFGPAgent(gym.make("RandomTrack-v0"), model=model)


def test_a_loop_of_your_own_behind_the_filter_learns_from_the_applied_action():
    env = SafetyFilter(gym.make("RandomTrack-v0"))
    plain, told, interventions = SRFGPAgent(env), SRFGPAgent(gym.make("RandomTrack-v0")), 0
    observation, action = env.reset(seed=0)[0], np.float32([0.3, 1.0])
    for _ in range(60):
        following, reward, terminated, _, info = env.step(action)
        plain.observe(observation, action, reward, following, terminated)
        told.observe(observation, info["applied_action"], reward, following, terminated)
        observation, interventions = following, interventions + info["intervened"]
    assert interventions > 10
    np.testing.assert_array_equal(plain.model.mean(np.full(5, 0.1)), told.model.mean(np.full(5, 0.1)))


def test_a_users_model_makes_racing_cautious_when_its_errors_do_not_average_out():
    steps = []
    trained = SRFGPAgent(gym.make("RandomTrack-v0")).learn(500, steps.append).model

    class Biased(Model):
        def __init__(self, bias):
            super().__init__(5, 3)
            self.bias = bias

        def update(self, X, Y):
            pass

        def predict(self, X):
            mean, variance = trained.predict(X)
            return mean + self.bias, variance

    def caution(bias):
        agent = SRFGPAgent(gym.make("RandomTrack-v0"), model=Biased(bias))
        for step in steps[-200:]:
            agent.observe(step.observation, step.action, step.reward, step.next_observation)
        return agent.task.state()["run"]["caution"]

    assert caution(0.0) < 0.4 and caution(2.0) > 0.9
