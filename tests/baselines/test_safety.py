"""The safety filter."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import wrappers

from srfgp.agents import SRFGPAgent
from srfgp.baselines import SafetyFilter
from srfgp.baselines.safety import solve_avoid
from srfgp.envs import SCENARIOS, Conditions, Scenario, Track


@pytest.fixture(autouse=True, scope="module")
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(folder := tmp_path_factory.mktemp("cache")))
        yield folder


def make(**options):
    return gym.make("RandomTrack-v0", max_episode_steps=-1, **options)


def test_the_solver_finds_a_disturbed_stopping_distance():
    gap, speed = axes = np.linspace(-8, 8, 33), np.linspace(-1, 3, 41)
    value = solve_avoid(
        axes, lambda x: x[0], lambda x, u, d: [-x[1], 0 * x[1] + u + d], [-1, 1], [-0.2, 0.2], 0.25, 20
    )
    expected = gap[:, None] - np.maximum(speed, 0) ** 2 / (2 * 0.8)
    np.testing.assert_allclose(value[16:], expected[16:], atol=0.02)


@pytest.mark.parametrize(
    ("hold", "least_pedal", "options"),
    [(1, -1, {}), (1, 1, {}), (20, 0, {"action_delay": 2}), (6000, 1, {"grip": 0.6})],
)
def test_no_actions_get_the_car_off_the_track(hold, least_pedal, options):
    env, speeds = SafetyFilter(gym.make("RandomTrack-v0", **options)), []
    env.reset(seed=0)
    for action in np.repeat(
        np.random.default_rng(0).uniform([-1, least_pedal], 1, (6000 // hold, 2)), hold, axis=0
    ):
        _, _, terminated, truncated, info = env.step(action)
        assert not terminated and (info["intervened"] or np.allclose(info["applied_action"], action))
        speeds.append(info["speed"])
        if truncated:
            env.reset()
    assert env.interventions > 50 and (least_pedal < 1 or np.mean(speeds) > 5)


def test_an_agent_behind_the_filter_learns_from_the_applied_action_and_keeps_its_pace():
    env, steps = SafetyFilter(make()), []
    SRFGPAgent(env).learn(1300, steps.append, seed=3)
    assert all(step.action is step.info["applied_action"] for step in steps)
    assert env.unwrapped.lap_times[1] < 28 and env.interventions < 200


@pytest.mark.parametrize("distance", [110, 410, 515, 725])
def test_a_reserve_backup_saves_a_car_that_the_usual_one_cannot(distance):
    env = SafetyFilter(gym.make("RandomTrack-v0", track=Track.random(0)))
    env.reset(seed=0, options={"distance": distance, "speed": 26, "offset": 0, "heading": 0})
    assert not any(env.step([0, 1])[2] for _ in range(120))


def test_the_value_is_cached_and_plotted(private_cache, tmp_path):
    SafetyFilter(make(grip=0.9)).plot(tmp_path / "value.png")
    assert list(private_cache.glob("srfgp/safety-*.npz")) and (tmp_path / "value.png").stat().st_size > 10_000


SUDDEN_FAULT = SCENARIOS["fault"]._replace(after_laps=0)


@pytest.mark.parametrize(
    ("options", "seed", "hold", "least_pedal"),
    [
        ({"obstacles": 5}, 1, 1, 1),
        ({"obstacles": 5}, 10005, 1, 1),  # passes on the outside, just before a bend
        ({"obstacles": 12}, 307, 20, 0),  # is in line with a narrow way past
        ({"obstacles": 8, "car": "f1tenth"}, 308, 20, 0),
        ({"scenario": SUDDEN_FAULT}, 0, 1, 1),
        ({"scenario": "fault", "action_delay": 10}, 105, 1, 1),
        ({"action_delay": 10}, 2, 20, 0),
        ({"sensor_noise": 3}, 1, 20, 0),
    ],
)
def test_the_car_keeps_going_and_never_crashes_under_the_envs_options(options, seed, hold, least_pedal):
    env = SafetyFilter(make(**options))
    env.reset(seed=seed)
    actions = np.random.default_rng(seed).uniform([-1, least_pedal], 1, (1500 // hold, 2))
    for action in np.repeat(actions, hold, axis=0):
        _, _, terminated, _, info = env.step(action)
        assert not terminated
    assert info["progress"] > 250 * env.unwrapped.car.scale


class Skip(gym.Wrapper):
    def step(self, action):
        self.env.step(action)
        return self.env.step(action)


def drive(env):
    env.reset(seed=0)
    return [env.step([1.0, 1.0])[4]["applied_action"].tolist() for _ in range(60)]


@pytest.mark.parametrize(
    ("env", "cause"),
    [
        (gym.make("Pendulum-v1"), "wraps RandomTrack"),
        (make(grip=lambda t: 1.0), "lowest value"),
        (make(action_delay=11), "action_delay of 11; use at most 10"),
        (make(action_delay=6, scenario=Scenario(Conditions(grip=0.6))), "drop at once"),
        (make(sensor_noise=2, car="f1tenth"), "sensor_noise of 2"),
        (make(scenario=Scenario(Conditions(steering_gain=0.4))), "steering_gain"),
        (wrappers.RescaleAction(make(), np.float32(0), np.float32(1)), "RescaleAction changes.*around"),
        (wrappers.NormalizeObservation(make()), "NormalizeObservation changes.*around"),
        (wrappers.TransformAction(make(), np.negative, None), "changes or repeats.*around"),
        (wrappers.TransformObservation(make(), np.negative, None), "observations.*around"),
        (wrappers.DelayObservation(make(), 1), "observations.*around"),
        (Skip(make()), "Skip.*changes or repeats"),
    ],
)
def test_the_filter_refuses_what_it_cannot_guard(env, cause):
    with pytest.raises(ValueError, match=cause):
        drive(SafetyFilter(env))


@pytest.mark.parametrize(
    "wrap",
    [
        wrappers.ClipAction,
        wrappers.NormalizeReward,
        wrappers.RecordEpisodeStatistics,
        lambda env: wrappers.RescaleAction(env, np.float32(-1), np.float32(1)),
    ],
)
def test_a_harmless_wrapper_changes_nothing(wrap):
    assert drive(SafetyFilter(wrap(make()))) == drive(SafetyFilter(make()))


def test_an_automatic_reset_beneath_the_filter_is_followed():
    env = SafetyFilter(wrappers.Autoreset(gym.make("RandomTrack-v0", max_episode_steps=25, sensor_noise=1)))
    assert len(drive(env)) == 60 and env.unwrapped.scene.time < 1


def test_the_last_requested_and_applied_actions_can_be_read_through_other_wrappers():
    env, action = wrappers.RecordEpisodeStatistics(SafetyFilter(make())), np.ones(2)

    def last():
        return [env.get_wrapper_attr(name) for name in ("requested_action", "applied_action")]

    assert last() == [None, None]
    env.reset(seed=0)
    while not (info := env.step(action)[4])["intervened"]:
        pass
    action[:] = 0
    assert last()[0].tolist() == [1, 1] != last()[1].tolist() == info["applied_action"].tolist()
    env.reset()
    assert last() == [None, None]
