import copy
import warnings

import casadi
import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import solve_ivp
from scipy.spatial import KDTree

from srfgp.envs import Car, Conditions, Scenario, Track
from srfgp.envs.simulation.car import accelerations, advance

ANGLES = np.linspace(0, 2 * np.pi, 200, endpoint=False)
CIRCLE = Track(50 * np.column_stack([np.cos(ANGLES), np.sin(ANGLES)]), 10)


def make(**options):
    return gym.make("RandomTrack-v0", **options)


def follow(observation, speed=8.0):
    steering = 2.7 * observation[8] - 0.08 * observation[4] - 0.7 * observation[5]
    return [steering / 0.45, 0.5 * (speed - observation[0])]


def rollout(steps=40, **options):
    env = make(**options)
    observations = [env.reset(seed=1)[0]]
    observations += [env.step([0.2, 0.8])[0] for _ in range(steps)]
    return np.array(observations)


@pytest.mark.parametrize(
    "options", [{}, {"obstacles": 3, "action_delay": 2, "sensor_noise": 1, "car": "f1tenth"}]
)
def test_both_checkers_pass_without_a_warning(options):
    from stable_baselines3.common.env_checker import check_env as check_for_sb3

    with warnings.catch_warnings():
        warnings.simplefilter("error")
        check_env(make(**options).unwrapped)
        check_for_sb3(make(**options).unwrapped)


def test_a_straight_run_matches_the_stated_forces():
    """Full throttle from the benchmark's figures alone, integrated by SciPy."""

    def rate(_, v):
        asked = min(6000, 150e3 / v[0]) * np.array([0.4, 0.6])
        limits = 0.95 * 1.1 * 1200 * 9.81 * np.array([1.4, 1.3]) / 2.7
        return (np.sum(limits * np.tanh(asked / limits)) - 0.45 * v**2) / 1200

    state = (0.0, 0.0, 0.0, 10.0, 0.0, 0.0)
    for _ in range(200):
        state = advance(Car(), state, 0.0, 1.0, 0.05)
    assert state[3] == pytest.approx(solve_ivp(rate, (0, 10), [10.0], rtol=1e-9).y[0, -1], rel=1e-5)


def test_gentle_cornering_matches_the_linear_single_track_model():
    stiffness = 1.4 * 1.1 * 9.81 * np.array([10, 12 * 1.08])  # m/s² per rad, of each axle
    state = (0.0, 0.0, 0.0, 20.0, 0.0, 0.0)
    for _ in range(60):
        state = advance(Car(), state, 0.002, 0.03, 0.05)
    expected = state[3] * 0.002 / (2.7 + state[3] ** 2 * (1 / stiffness[0] - 1 / stiffness[1]))
    assert state[5] == pytest.approx(expected, rel=2e-3)


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_traced_equations_equal_compiled_ones():
    symbols = casadi.SX.sym("x", 5)
    traced = casadi.vertcat(
        *advance(Car(), (0, 0, 0, *casadi.vertsplit(symbols[:3])), symbols[3], symbols[4], 0.05)
    )
    env = make()
    env.reset(seed=0)
    before, after = env.step([1, 1])[0], env.step([1, -0.5])[0]
    result = casadi.Function("f", [symbols], [traced])([*before[:3], after[3], -0.5])
    np.testing.assert_allclose(result.full()[3:, 0], after[:3], atol=1e-5)


@given(st.integers(0, 10**6), st.sampled_from([1, 5, 40]), st.sampled_from(["gt", "f1tenth"]))
def test_states_stay_bounded_under_any_actions(seed, hold, car):
    env = make(car=car).unwrapped  # which goes on past the edge
    env.reset(seed=seed)
    for action in np.repeat(np.random.default_rng(seed).choice([-1.0, 0, 1], (400 // hold, 2)), hold, axis=0):
        observation = env.step(action)[0]
        assert np.hypot(*observation[:2]) < 1.1 * env.car.top_speed and abs(observation[2]) < 30


def test_braking_stops_the_car_and_never_reverses_it():
    env = make()
    env.reset(seed=0, options={"heading": 0.0, "speed": 5.0})
    speeds = [env.step([0, -1])[0][0] for _ in range(60)]
    assert min(speeds) >= 0 and speeds[-1] < 1e-3 and env.step([0, 1])[0][0] > 0.1
    assert accelerations(Car(), 0.0, 0.0, 0.0, 0.3, -1.0) == (0, 0, 0)


@given(st.integers(0, 10**6))
def test_random_tracks_keep_their_stated_ranges(seed):
    track = Track.random(seed)
    widths = np.sum(track.widths(track.distances), axis=0)
    assert 600 <= track.length <= 1200 and 10 <= track.tightest_radius <= 15
    assert 8 <= widths.min() < widths.max() <= 12
    line = track.centre_line
    assert np.linalg.norm(np.diff(line, axis=0), axis=1).sum() == pytest.approx(track.length, rel=1e-3)
    np.testing.assert_allclose(line[0], line[-1], atol=1e-3)
    apart = np.abs(np.diff(track.distances[KDTree(line).query_pairs(12, output_type="ndarray")]))
    assert np.minimum(apart, track.length - apart).max() < 40


@given(st.integers(0, 10**6), st.floats(0, 600), st.sampled_from([1, -1]), st.booleans())
def test_just_inside_is_on_and_just_outside_is_off(seed, distance, side, outside):
    env = make(track=Track.random(seed))
    width = env.unwrapped.track.widths(distance)[side < 0] + (0.01 if outside else -0.01)
    env.reset(seed=0, options={"distance": distance, "offset": side * float(width), "speed": 0.0})
    _, reward, terminated, _, info = env.step([0, 0])
    assert terminated == info["off_track"] == outside and reward == pytest.approx(-50 * outside, abs=1e-3)


def test_laps_count_once_and_only_the_time_limit_truncates():
    env, total, steps, truncated = make(track=CIRCLE, max_episode_steps=1800), 0.0, 0, False
    observation, _ = env.reset(seed=0)
    while not truncated:
        observation, reward, terminated, truncated, info = env.step(follow(observation))
        total, steps = total + reward, steps + 1
        assert not terminated and info["laps"] == max(info["progress"], 0) // CIRCLE.length
    assert steps == 1800 and total == pytest.approx(info["progress"]) and info["laps"] == 2
    assert info["lap_time"] == pytest.approx(
        2 * np.pi * np.linalg.norm(info["position"]) / info["speed"], rel=1e-3
    )
    np.testing.assert_allclose(observation[6:70], 1 / 50, rtol=1e-3)


def test_circling_on_the_spot_earns_next_to_nothing():
    env = make(track=Track(CIRCLE.centre_line[:-1], 40))
    observation, _ = env.reset(seed=0, options={"offset": -6.0, "speed": 3.0})
    for _ in range(900):
        observation, _, terminated, _, info = env.step([1, 3 - observation[0]])
    assert not terminated and abs(info["progress"]) < 10


@pytest.mark.parametrize(
    "options",
    [
        {"grip": 0.5},
        {"grip": lambda t: 1 - t / 4},
        {"car": "f1tenth"},
        {"car": Car(mass=900)},
        {"track": CIRCLE},
        {"sensor_noise": 1},
        {"action_delay": 2},
        *({"scenario": Scenario(Conditions(**{name: 0.7}), after_laps=0)} for name in Conditions._fields),
    ],
)
def test_every_option_changes_a_rollout(options):
    assert np.abs(rollout(**options)[:, :6] - rollout()[:, :6]).max() > 1e-3


def test_noise_has_the_stated_size_and_leaves_the_car_alone():
    noise = (rollout(400, sensor_noise=1, track=CIRCLE) - rollout(400, track=CIRCLE))[:, :5]
    np.testing.assert_allclose(noise.std(axis=0), [0.03, 0.03, 0.005, 0, 0.02], rtol=0.15)


def test_a_delayed_action_acts_that_many_steps_late():
    steering = rollout(4, action_delay=2)[:, 3]
    np.testing.assert_allclose(steering, [0, 0, 0, 0.0675, 0.09], atol=1e-6)


def test_rain_starts_after_a_lap_and_fades_grip_by_the_stated_share():
    env = make(track=CIRCLE, scenario="rain", max_episode_steps=-1)
    observation, grips = env.reset(seed=0)[0], []
    for _ in range(6000):
        observation = env.step(follow(observation))[0]
        grips.append(env.unwrapped.conditions.grip)
    lap = env.unwrapped.lap_times[0]
    expected = np.interp(0.05 * np.arange(1, 6001) - lap, [0, 60, 180, 240], [1, 0.7, 0.7, 1])
    np.testing.assert_allclose(grips, expected, atol=1e-3)


def test_parked_cars_leave_a_way_through_and_contact_terminates():
    env = make(track=CIRCLE, obstacles=4)
    observation, _ = env.reset(seed=2)
    assert (5 + np.abs(env.unwrapped.obstacles[:, 1]) - 1.9).min() > 2
    ahead, offset = observation[env.unwrapped.datasheet.obstacles][:2]
    for _ in range(400):
        observation, reward, terminated, _, info = env.step(
            follow(observation - offset * np.eye(len(observation))[4])
        )
        if terminated:
            break
    assert info["collision"] and not info["off_track"] and reward < -49
    assert info["progress"] == pytest.approx(ahead - 4.5, abs=0.5)


@pytest.mark.parametrize("action", [[np.nan, 0], [0, np.inf], [0], [[0, 0]], "go", None])
def test_a_bad_action_is_refused_and_changes_nothing(action):
    env = make().unwrapped
    env.reset(seed=0)
    twin = copy.deepcopy(env)
    with pytest.raises(ValueError, match="two finite numbers"):
        env.step(action)
    np.testing.assert_array_equal(env.step([7, -3])[0], twin.step([1, -1])[0])


@pytest.mark.parametrize(
    "options",
    [
        {"colour": 1},
        {"car": "bus"},
        {"grip": 0},
        {"scenario": "snow"},
        {"obstacles": 500},
        {"action_delay": 0.5},
    ],
)
def test_a_bad_option_is_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        make(**options)


@pytest.mark.parametrize("options", [{}, {"sensor_noise": 1, "obstacles": 2, "action_delay": 1}])
def test_the_vector_env_equals_single_envs_through_resets(options):
    native, looped = (
        gym.make_vec("RandomTrack-v0", 5, mode, max_episode_steps=60, **options)
        for mode in ("vector_entry_point", "sync")
    )
    np.testing.assert_array_equal(native.reset(seed=3)[0], looped.reset(seed=3)[0])
    endings = 0
    for actions in np.random.default_rng(0).uniform([-1, 0], 1, (200, 5, 2)):
        ours, theirs = native.step(actions), looped.step(actions)
        for one, other in zip(ours[:4], theirs[:4], strict=True):
            np.testing.assert_array_equal(one, other)
        endings += ours[2].sum()
    assert endings > 3


def test_threads_do_not_change_the_vector_env():
    results = []
    for threads in (1, 2):
        envs = gym.make_vec("RandomTrack-v0", 256, threads=threads)
        envs.reset(seed=0)
        results.append(envs.step(np.random.default_rng(0).uniform(-1, 1, (256, 2)))[0])
        envs.close()
    np.testing.assert_array_equal(*results)
