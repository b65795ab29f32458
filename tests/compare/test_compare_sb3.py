import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest

pytest.importorskip("sb3_contrib")

from gymnasium.envs.classic_control import PendulumEnv
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv

import srfgp.envs  # noqa: F401
from srfgp.agents.tasks.view import CAR_INPUTS, PREVIEW_TIMES, DriverView
from srfgp.baselines import SB3Agent, compare, load_agent
from srfgp.baselines.comparison import figures
from srfgp.baselines.comparison.scoring import score_in_turn, score_together
from srfgp.baselines.sb3_envs import SB3VecEnv, copies
from srfgp.baselines.sb3_settings import default_settings
from srfgp.baselines.sb3_view import AIM_SCALE, AIM_TIMES, RacingView, View
from srfgp.envs import Track

SHORT = {
    "ppo": {"n_envs": 4, "n_steps": 16, "batch_size": 32},
    "trpo": {"n_envs": 4, "n_steps": 16, "batch_size": 32},
    "sac": {"n_envs": 4, "learning_starts": 64, "batch_size": 16, "buffer_size": 1000},
}


def short_agent(env, algorithm):
    return SB3Agent(env, algorithm, settings=default_settings(algorithm, env) | SHORT[algorithm])


@pytest.mark.parametrize("name", ["RandomTrack-v0", "CartPole-v1"])
def test_the_adapter_equals_sb3s_own_loop_over_single_envs(name):
    def make():
        return gym.make(name, max_episode_steps=30)

    ours, theirs = SB3VecEnv(make(), 4, View(make())), DummyVecEnv([lambda: Monitor(make())] * 4)
    for envs in (ours, theirs):
        envs.seed(3)
    np.testing.assert_array_equal(ours.reset(), theirs.reset())
    rng, endings = np.random.default_rng(0), set()
    for _ in range(200):
        if name == "RandomTrack-v0":
            actions = np.float32([[1, 1], [0, -1], [-1, 0.5], rng.uniform(-1, 1, 2)])
        else:
            actions = rng.integers(2, size=4)
        *mine, my_infos = ours.step(actions)
        *expected, infos = theirs.step(actions)
        for a, b in zip(mine, expected, strict=True):
            np.testing.assert_array_equal(a, b)
        for key in infos[0].keys() - {"TimeLimit.truncated", "terminal_observation", "episode"}:
            np.testing.assert_array_equal(*([info[key] for info in each] for each in (my_infos, infos)))
        for i in np.flatnonzero(expected[2]):
            assert all(
                my_infos[i]["episode"][k] == pytest.approx(infos[i]["episode"][k], abs=1e-5) for k in "rl"
            )
            endings.add(infos[i]["TimeLimit.truncated"])
            for key in ("TimeLimit.truncated", "terminal_observation"):
                np.testing.assert_array_equal(my_infos[i][key], infos[i][key])
    assert endings == {True, False}


def test_copies_are_native_unless_that_would_drop_a_wrapper():
    env = gym.make("RandomTrack-v0")
    assert not isinstance(copies(env, 2), gym.vector.SyncVectorEnv)
    wrapped = copies(gym.wrappers.TransformReward(env, lambda reward: 7.0), 2)
    wrapped.reset(seed=0)
    assert list(wrapped.step(np.zeros((2, 2), np.float32))[1]) == [7.0, 7.0]


def longer_pole():
    env = gym.make("CartPole-v1")
    env.unwrapped.length = 2.0
    return env


@pytest.mark.parametrize("count", [1, 2])
@pytest.mark.parametrize(
    "make",
    [
        longer_pole,
        lambda: gym.make("RandomTrack-v0", max_episode_steps=-1),
        lambda: gym.wrappers.TimeLimit(gym.make("RandomTrack-v0", max_episode_steps=7), 50),
    ],
)
def test_copies_behave_as_the_env_does_and_not_as_its_spec_says(make, count):
    env, envs = make(), copies(make(), count)
    env.reset(seed=0)
    envs.reset(seed=0)
    action = np.float32([0, -1]) if env.action_space.shape else 1
    for _ in range(1001):
        expected, batch = env.step(action)[:4], envs.step(np.array([action] * count))[:4]
        for one, rows in zip(expected, batch, strict=True):
            np.testing.assert_array_equal(one, rows[0])
        if any(expected[2:]):
            break


class Forgetful(PendulumEnv, gym.utils.EzPickle):
    def __init__(self):
        super().__init__()
        gym.utils.EzPickle.__init__(self)


def test_a_change_that_a_copy_would_lose_is_kept_or_refused():
    env = Forgetful()
    assert copies(env, 2).num_envs == 2
    env.m = 3.0
    assert copies(env, 1).envs[0].unwrapped.m == 3.0
    with pytest.raises(ValueError, match="n_envs=1"):
        copies(env, 2)


def test_sb3_logs_the_envs_own_returns(capsys):
    settings = {"n_steps": 32, "batch_size": 32, "n_epochs": 1, "crash_penalty": 5.0, "verbose": 1}
    episodes = SB3Agent(longer_pole(), settings=settings).learn(128).model.ep_info_buffer
    assert episodes and all(episode["r"] == episode["l"] for episode in episodes)  # a step pays 1
    assert "ep_rew_mean" in capsys.readouterr().out


def test_a_saved_agent_is_refused_on_another_car_but_not_in_other_weather(tmp_path):
    short_agent(gym.make("RandomTrack-v0"), "ppo").save(path := tmp_path / "ppo.npz")
    assert load_agent(path, gym.make("RandomTrack-v0", grip=0.7)).algorithm == "ppo"
    with pytest.raises(ValueError, match="another car, which differs in front_axle"):
        load_agent(path, gym.make("RandomTrack-v0", car="f1tenth"))


def test_thinned_turns_integrate_the_preview():
    env = gym.make("RandomTrack-v0")
    sheet, (observation, _) = env.get_wrapper_attr("datasheet"), env.reset(seed=0)
    observation[0] = 30.0
    heading = np.r_[0, np.cumsum(observation[sheet.curvature] * np.diff(sheet.preview_edges))]
    expected = np.diff(np.interp(30 * PREVIEW_TIMES, sheet.preview_edges, heading))
    turns = DriverView(env).inputs(observation[None])[0, CAR_INPUTS:][: len(expected)]
    np.testing.assert_allclose(turns, expected, atol=1e-5)


def test_the_view_of_a_circle_has_its_closed_form():
    env, speed, radius, width = gym.make("RandomTrack-v0"), 20.0, 50.0, 5.0
    sheet = env.get_wrapper_attr("datasheet")
    observation = np.zeros(sheet.observation_size)
    observation[0], observation[sheet.curvature] = speed, 1 / radius
    observation[sheet.left_width] = observation[sheet.right_width] = width
    rest, aims = np.split(RacingView(env).inputs(observation[None])[0], [-3 * len(AIM_TIMES)])
    grip, (left, right, centre) = rest[-3], AIM_SCALE * np.arctanh(aims.reshape(3, -1))
    assert grip**2 == pytest.approx(speed**2 / radius, rel=1e-5)
    np.testing.assert_allclose(centre, speed**2 / radius, rtol=1e-3)
    assert (right < centre).all() and (centre < left).all() and (np.diff(left) <= 0).all()


def test_a_mirrored_track_looks_the_same_and_gets_mirrored_steering():
    track = Track.random(4)
    line = np.linspace(0, track.length, 600, endpoint=False)
    points, (left, right) = track.points(line), track.widths(line)
    seen, actions = [], []
    for side, widths in ((1, {"left": left, "right": right}), (-1, {"left": right, "right": left})):
        env = gym.make("RandomTrack-v0", track=Track(points * [1, side], **widths), action_delay=2)
        view, start = (
            RacingView(env),
            {"distance": 100.0, "offset": side, "heading": 0.05 * side, "speed": 20},
        )
        env.reset(seed=0, options=start)
        for _ in range(5):
            observations = env.step([0.1 * side, 0.5])[0][None]
        seen.append(view.inputs(observations))
        actions.append(view.actions(observations, np.array([[0.3, -0.2]])) * [side, 1])
    np.testing.assert_allclose(*seen, atol=1e-3)
    np.testing.assert_allclose(*actions, atol=1e-5)


def test_a_deterministic_policy_is_shown_a_narrower_track():
    env = gym.make("RandomTrack-v0")
    settings = default_settings("ppo", env) | SHORT["ppo"]
    careful, bold = (SB3Agent(env, settings=settings | {"edge_reserve": share}) for share in (0.5, 0.0))
    sheet, (observation, _) = env.get_wrapper_attr("datasheet"), env.reset(seed=0)
    narrow = observation.copy()
    narrow[np.r_[sheet.left_width, sheet.right_width]] -= 0.5 * 2.7
    np.testing.assert_allclose(careful.predict(observation)[0], bold.predict(narrow)[0], atol=1e-7)
    assert not np.allclose(careful.predict(observation)[0], bold.predict(observation)[0], atol=1e-7)


def test_the_crash_penalty_is_added_to_terminations_alone():
    env = gym.make("RandomTrack-v0", max_episode_steps=40)
    plain, strict = (SB3VecEnv(env, 2, View(env), penalty) for penalty in (0.0, 100.0))
    extra, crashed = [], []
    for envs in (plain, strict):
        envs.seed(0)
        envs.reset()
    for _ in range(100):
        (_, usual, done, infos), (_, rewards, _, _) = (
            envs.step(np.float32([[1, 1], [0, -1]])) for envs in (plain, strict)
        )
        extra.append(usual - rewards)
        crashed.append(
            [over and not info["TimeLimit.truncated"] for over, info in zip(done, infos, strict=True)]
        )
    assert np.any(crashed)
    np.testing.assert_allclose(extra, 100.0 * np.array(crashed), atol=1e-4)


def test_saved_baselines_act_alike_in_a_new_process(tmp_path):
    env = gym.make("RandomTrack-v0")
    observations = np.array([env.reset(seed=seed)[0] for seed in range(5)])
    np.save(tmp_path / "observations.npy", observations)
    expected = []
    for algorithm in SHORT:
        agent = short_agent(env, algorithm).learn(128)
        agent.save(tmp_path / algorithm)
        expected.append(agent.predict(observations)[0])
        assert load_agent(tmp_path / algorithm, env).learn(64).model.num_timesteps == 192
    code = f"""
import sys, gymnasium, numpy, srfgp.envs
from srfgp.baselines.registry import load_agent
assert "torch" not in sys.modules
agents = [load_agent(name, gymnasium.make("RandomTrack-v0")) for name in {list(SHORT)}]
numpy.save("actions.npy", [agent.predict(numpy.load("observations.npy"))[0] for agent in agents])
"""
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    np.testing.assert_array_equal(np.load(tmp_path / "actions.npy"), expected)
    with pytest.raises(ValueError, match="was trained with"):
        load_agent(tmp_path / "ppo", gym.make("Pendulum-v1"))


def test_bad_observations_are_refused():
    agent = short_agent(gym.make("Pendulum-v1"), "ppo")
    with pytest.raises(ValueError, match="shape"):
        agent.predict(np.zeros(4))
    with pytest.raises(ValueError, match="NaN"):
        agent.predict(np.full(3, np.nan))


def test_scoring_side_by_side_equals_scoring_in_turn():
    envs = [gym.make("RandomTrack-v0", max_episode_steps=100) for _ in range(3)]
    agent = short_agent(envs[0], "ppo").learn(64)
    together, in_turn = score_together(agent, envs, range(3)), score_in_turn(agent, envs[0], range(3))
    assert together["return"] == pytest.approx(in_turn["return"], abs=0.01)
    assert together["evaluation_crashes"] == in_turn["evaluation_crashes"]


def test_budgets_hold_and_scoring_does_not_change_training(tmp_path, monkeypatch):
    monkeypatch.setattr(figures.Panels, "write", lambda self, folder: [])
    agents = {"ppo": "ppo", "mine": lambda env, seed: short_agent(env, "ppo")}
    options = {"seeds": 1, "steps": 202, "episodes": 2, "progress_bar": False}
    often, once = (
        compare("Pendulum-v1", agents, out=tmp_path / str(n), checkpoints=n, **options) for n in (3, 1)
    )
    assert [row["steps"] for row in often.rows] == [32, 80, 200] * 2  # four envs step at once
    assert often.rows[3]["return"] != often.rows[5]["return"] == once.rows[1]["return"]
