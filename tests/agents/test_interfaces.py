"""Dict observations, MultiDiscrete actions, vector envs, Minari, SB3's logger and hooks, and ablations."""

import csv
from functools import partial
from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete, flatten
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from stable_baselines3.common.callbacks import BaseCallback, StopTrainingOnMaxEpisodes
from stable_baselines3.common.logger import configure
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

import srfgp.envs  # noqa: F401
from srfgp.agents import SRFGPAgent
from srfgp.agents.planners import MPPI, Guided
from srfgp.agents.risk import VariancePenalty
from srfgp.agents.tasks.generic.training import DEPTH, ENDED, PAID
from srfgp.baselines.comparison.plan import contenders
from srfgp.baselines.registry import make_agent


class Counter(gym.Env):
    """Counts its steps in arrays that it reuses, pays for the action [3, -1], and ends after `length`."""

    action_space = MultiDiscrete([3, 2], start=[1, -1])
    observation_space = Dict(count=Box(0, 99, (1,)), more=Dict(odd=Discrete(2), own=Box(0, 9, ())))

    def __init__(self, length=3):
        self.length, self.count = length, np.zeros(1, np.float32)

    def seen(self):
        return {"count": self.count, "more": {"odd": int(self.count[0] % 2), "own": np.float32(self.length)}}

    def reset(self, *, seed=None, options=None):
        self.count[:] = 0
        return self.seen(), {}

    def step(self, action):
        assert action in self.action_space
        self.count += 1
        return self.seen(), float(np.sum(action == [3, -1])), bool(self.count[0] == self.length), False, {}


def flat_counter(length):
    return gym.wrappers.FlattenObservation(Counter(length))


def remembered(agent):
    experience = agent.task.imagination.experience
    return experience.rows, experience.rows[:, experience.before], experience.rows[:, experience.after]


def test_a_dict_is_learned_as_its_flat_form_is_and_each_choice_is_found(tmp_path):
    agent, plain = SRFGPAgent(Counter(), random_steps=40), SRFGPAgent(flat_counter(3), random_steps=40)
    np.testing.assert_array_equal(remembered(agent.learn(70))[0], remembered(plain.learn(70))[0])
    agent.save(tmp_path / "agent.npz")
    twin, seen = SRFGPAgent.load(tmp_path / "agent.npz", Counter()), Counter().seen()
    batch = {"more": {"own": [3, 3], "odd": [0, 1]}, "count": [[0], [1]]}
    assert twin.predict(batch, deterministic=True)[0].tolist() == [[3, -1]] * 2
    np.testing.assert_array_equal(twin.policy(seen), agent.policy(flatten(Counter.observation_space, seen)))
    for wrong, cause in [
        ({"count": [0]}, "keys"),
        (seen | {"count": [0, 0]}, r"\['count'\] must have shape"),
    ]:
        with pytest.raises(ValueError, match=cause):
            twin.predict(wrong)
    with pytest.raises(ValueError, match="is not in MultiDiscrete"):
        twin.observe(seen, [0, 0], 0.0, seen)


@pytest.mark.parametrize("mode", [*AutoresetMode, "sb3"])
def test_a_vector_env_gives_only_real_transitions_in_their_own_episodes(mode):
    if mode == "sb3":
        envs = DummyVecEnv([partial(flat_counter, 2), partial(flat_counter, 3)])
    else:  # Gymnasium itself keeps no copy of a final observation
        makers = [partial(copying, length) for length in (2, 3)]
        envs = SyncVectorEnv(makers, autoreset_mode=mode)
    steps = []
    agent = SRFGPAgent(envs).learn(14, steps.append)
    rows, before, after = remembered(agent)
    assert len(rows) == len(steps) == agent.num_timesteps in (14, 15)
    np.testing.assert_array_equal(after[:, 0], before[:, 0] + 1)
    np.testing.assert_array_equal(rows[:, DEPTH], after[:, 0])
    np.testing.assert_array_equal(rows[:, ENDED], after[:, 0] == after[:, -1])
    assert SRFGPAgent(envs).learn(99, StopTrainingOnMaxEpisodes(1)).num_timesteps <= 6


def copying(length):
    return gym.wrappers.TransformObservation(
        Counter(length), lambda seen: seen | {"count": +seen["count"]}, None
    )


def test_vector_envs_that_cannot_work_are_refused():
    pendulums = partial(gym.make_vec, "Pendulum-v1", 2)
    for envs, cause in [
        (gym.wrappers.vector.NormalizeObservation(pendulums()), "NormalizeObservation"),
        (pendulums(wrappers=[gym.wrappers.NormalizeReward]), "NormalizeReward"),
        (VecNormalize(DummyVecEnv([partial(gym.make, "Pendulum-v1")])), "VecNormalize"),
        (gym.make_vec("RandomTrack-v0", 2), "one env"),
        (DummyVecEnv([partial(gym.make, "RandomTrack-v0")]), "one env"),
    ]:
        with pytest.raises(ValueError, match=cause):
            SRFGPAgent(envs)


def test_a_minari_data_set_is_read_episode_by_episode():
    seen = {"count": np.arange(4.0)[:, None], "more": {"odd": np.arange(4) % 2, "own": np.full(4, 3.0)}}
    episode = SimpleNamespace(
        observations=seen, actions=np.ones((3, 2), int) * [3, 0], rewards=[4, 5, 6], terminations=[0, 0, 1]
    )
    agent = SRFGPAgent(Counter()).warm(SimpleNamespace(iterate_episodes=lambda: [episode] * 2))
    rows, before, after = remembered(agent)
    assert rows[:, [DEPTH, PAID, ENDED]].tolist() == [[1, 4, 0], [2, 5, 0], [3, 6, 1]] * 2
    assert (after - before)[:, 0].tolist() == [1] * 6
    with pytest.raises(ValueError, match="five arguments"):
        agent.warm([seen], [[3, 0]])


def test_sb3s_logger_and_rollout_hooks(tmp_path, capsys):
    class Hooks(BaseCallback):
        order = ""

        def _on_rollout_start(self):
            self.order += "("

        def _on_step(self):
            self.order += "."
            self.logger.record("mine", self.num_timesteps)
            return True

        def _on_rollout_end(self):
            self.order += ")"

    agent, hooks, steps = SRFGPAgent(flat_counter(3)), Hooks(), []
    agent.set_logger(configure(str(tmp_path), ["csv"]))
    agent.learn(7, [hooks, steps.append], log_interval=2).clone(flat_counter(3)).learn(3, log_interval=1)
    (line,) = csv.DictReader((tmp_path / "progress.csv").read_text().splitlines())
    assert hooks.order == "(.)" * 7 and line["time/total_timesteps"] == "6" and "mine" in line
    assert float(line["rollout/ep_rew_mean"]) == sum(step.reward for step in steps[:6]) / 2
    SRFGPAgent(Counter(), verbose=1).learn(3, log_interval=1)
    assert "ep_len_mean" in capsys.readouterr().out


def test_changes_after_a_colon_reach_the_agent():
    env = gym.make("Pendulum-v1")
    agent = make_agent(
        "srfgp:planner=mppi:samples=20:risk=variance:effort=2:discount=0.9:random_steps=5", env
    )
    assert (agent.planner, agent.risk, agent.random_steps) == (MPPI(samples=20), VariancePenalty(), 5)
    assert (agent.task.imagination.effort, agent.task.imagination.tuning.discount) == (2, 0.9)
    assert make_agent("srfgp:iterations=0", env).planner == Guided(iterations=0)
    for name, cause in [
        ("srfgp:mppi", "KEY=VALUE"),
        ("srfgp:planner=best", "choose from CEM"),
        ("srfgp:speed=2", "not a setting"),
        ("srfgp:discount=2", "discount must"),
        ("srfgp:effort=much", "must be a number"),
        ("sac:effort=2", "only srfgp"),
    ]:
        with pytest.raises(ValueError, match=cause):
            contenders(f"srfgp,{name}", env, None, None)


def test_plain_arrays_and_lists_are_checked_and_learned_alike():
    """Float vectors take a quicker way in than anything else does."""
    actions = []
    for given in (np.copy, np.ndarray.tolist):
        env = gym.make("RandomTrack-v0")
        agent, observation = SRFGPAgent(env), env.reset(seed=0)[0]
        for step in range(40):
            action = agent.predict(given(observation))[0]
            following = env.step(action)[0]
            spoiled = np.where(np.arange(len(following)) == step, np.float32(np.nan), following)
            with pytest.raises(ValueError, match="next_observation holds NaN"):
                agent.observe(given(observation), given(action), 0.0, given(spoiled))
            with pytest.raises(ValueError, match="observation holds NaN"):
                agent.predict(given(spoiled))
            beyond = np.where(np.abs(action) == 1, 2 * action, action)
            agent.observe(given(observation), given(beyond), 0.0, given(following))
            observation = following
        actions.append(action)
        assert agent.num_timesteps == 40 and action.dtype == np.float32
    np.testing.assert_array_equal(*actions)
