"""The options that make the env as hard as the world."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.integrate import solve_ivp
from scipy.optimize import brentq

from srfgp.envs import Car, Conditions, RandomTrackEnv, Scenario, Track
from srfgp.envs.simulation.car import accelerations, advance

ANGLES = np.linspace(0, 2 * np.pi, 200, endpoint=False)
RING = np.column_stack([np.cos(ANGLES), np.sin(ANGLES)])
CIRCLE, TIGHT = Track(50 * RING, 10), Track(12 * RING, 14)
ON_LINE = {"distance": 0.0, "offset": 0.0, "heading": 0.0, "speed": 15.0}
HARD = {
    "car": Car.random(1),
    "dt": 0.07,
    "latency": 0.083,
    "measure_vy": False,
    "wet_patches": 9,
    "walls": True,
    "sensor_noise": 1,
    "action_delay": 1,
    "obstacles": 2,
    "grip": lambda time: 1 - time / 20,
}
seeds = st.integers(0, 10**6)


def started(start=ON_LINE, seed=0, **options):
    env = RandomTrackEnv(**{"track": CIRCLE} | options)
    env.reset(seed=seed, options=start)
    return env


def weave(time):
    """Commands that change every 0.2 s."""
    phase = np.floor(time / 0.2 + 1e-6)
    return [0.1 + 0.25 * np.sin(1.3 * phase), 0.6 * np.cos(0.9 * phase)]


def after_weaving(dt, **options):
    env = started(dt=dt, **options)
    for step in range(round(2 / dt)):
        observation = env.step(weave(step * dt))[0]
    return np.array([*env.pose[1:4], *observation[:4]])


@pytest.mark.parametrize("latency", [0.0, 0.013, 0.06, 0.31])
def test_every_rate_follows_the_continuous_car_with_its_latency_and_lags(latency):
    car = Car(height=0.5, steering_lag=0.06, pedal_lag=0.12, max_steering_rate=0.8)

    def rates(time, x):
        _, _, yaw, vx, vy, yaw_rate, steering, pedal = x
        steer, push = weave(time - latency) if time >= latency else (0.0, 0.0)
        forward, left, turning = accelerations(car, vx, vy, yaw_rate, steering, pedal)
        velocity = complex(vx, vy) * np.exp(1j * yaw)
        actuators = np.clip((0.45 * steer - steering) / 0.06, -0.8, 0.8), (push - pedal) / 0.12
        body = forward + vy * yaw_rate, left - vx * yaw_rate, turning
        return velocity.real, velocity.imag, yaw_rate, *body, *actuators

    exact = solve_ivp(rates, (0, 2), [*started().pose[1:4], 15, 0, 0, 0, 0], rtol=1e-6, atol=1e-7).y[:7, -1]
    for dt in (0.005, 0.02, 0.05, 0.2):
        np.testing.assert_allclose(after_weaving(dt, car=car, latency=latency), exact, atol=5e-3)


def test_long_steps_repeat_the_default_one_and_whole_latency_is_a_hidden_delay():
    changing = {"scenario": Scenario(Conditions(grip=0.5), onset=2.0, after_laps=0)}
    np.testing.assert_allclose(after_weaving(0.2, **changing), after_weaving(0.05, **changing), atol=1e-6)
    np.testing.assert_array_equal(after_weaving(0.02, latency=0.06), after_weaving(0.02, action_delay=3))
    assert started(latency=0.06).datasheet == started().datasheet


@pytest.mark.parametrize("dt", [0.01, 0.2])
def test_clocks_follow_dt(dt):
    env = started(dt=dt, grip=lambda time: 1 + time / 1000)
    observation = env.step([0, 0])[0]
    while len(env.lap_times) < 2:
        steering = 2.7 / 50 - 0.02 * observation[4] - 0.3 * observation[5]
        observation, _, terminated, _, info = env.step([steering / 0.45, 0.3 * (15 - observation[0])])
        assert not terminated
    scene = env.scene
    assert env.lap_times[1] == pytest.approx(2 * np.pi * np.hypot(*info["position"]) / info["speed"], 1e-3)
    assert 0 <= env.pose[0] - sum(env.lap_times) <= dt and scene.time == env.pose[0]
    assert env.conditions.grip == pytest.approx(1 + scene.time / 1000)
    assert env.datasheet.dt == dt and env.metadata["render_fps"] == round(1 / dt)
    assert len(scene.trail) == pytest.approx(scene.time / 0.05, abs=2)


@pytest.mark.parametrize("pedal", [1.0, -1.0])
def test_load_transfer_balances_the_pitching_moment(pedal):
    """Only the rear axle pushes, so that its load sets the force."""
    car = Car(height=0.55, drive_front=0.0, brake_front=0.0, max_drive=9e3, drag=1e-9)

    def surplus(force):
        limit = 0.95 * 1.1 * (1200 * 9.81 * 1.3 + force * 0.55) / 2.7
        return limit * np.tanh((9e3 if pedal > 0 else -10e3) / limit) - force

    force = 1200 * accelerations(car, 15.0, 0.0, 0.0, 0.0, pedal)[0]
    assert force == pytest.approx(brentq(surplus, -1e4, 1e4), rel=3e-3)


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_casadi_traces_load_transfer():
    import casadi

    car, x, point = Car.random(0), casadi.SX.sym("x", 5), [20.0, 0.3, 0.2, 0.05, -0.7]
    traced = casadi.Function("f", [x], [casadi.vertcat(*accelerations(car, *casadi.vertsplit(x)))])
    np.testing.assert_allclose(traced(point).full()[:, 0], accelerations(car, *point))


@settings(max_examples=60)
@given(seeds)
def test_random_cars_are_in_range_and_stable_up_to_top_speed(seed):
    car = Car.random(seed)
    assert car == Car.random(seed) and 0.6 <= car.friction <= 1.5 and 700 <= car.mass <= 2000
    assert 0.02 <= car.steering_lag <= 0.1 and 0.03 <= car.pedal_lag <= 0.15 and car.height > 0
    for speed, pedal in ((10.0, 0.0), (car.top_speed, 0.0), (car.top_speed, 1.0), (20.0, -0.3)):
        slopes = np.array([accelerations(car, speed, *nudge, 0.0, pedal)[1:] for nudge in 1e-6 * np.eye(2)])
        assert np.linalg.eigvals(slopes.T / 1e-6 - [[0, speed], [0, 0]]).real.max() < 0
    state = (0.0, 0.0, 0.0, 10.0, 0.0, 0.1)
    for _ in range(60):
        state = advance(car, state, 0.0, -1.0, 0.05)
    assert np.abs(state[3:]).max() < 0.01


@settings(max_examples=30)
@given(seeds, st.sampled_from([0.005, 0.03, 0.2]))
def test_random_cars_stay_bounded_under_any_actions(seed, dt):
    env = started(car=Car.random(seed), dt=dt, latency=0.04)
    for action in np.repeat(np.random.default_rng(seed).choice([-1.0, 0, 1], (20, 2)), 15, axis=0):
        observation = env.step(action)[0]
        assert np.hypot(*observation[:2]) < 1.1 * env.car.top_speed and abs(observation[2]) < 30


@given(st.floats(-6.9, 6.9), st.floats(-3.1, 3.1))
def test_walls_end_the_episode_when_any_part_of_the_body_is_past_an_edge(offset, heading):
    env = started({"offset": offset, "heading": heading, "speed": 0.0}, track=TIGHT, walls=True)
    _, _, terminated, _, info = env.step([0, 0])
    _, x, y, yaw, _, _ = env.pose
    middle = -complex(x, y) * np.exp(-1j * yaw)  # of the ring, seen from the car
    place, half = np.abs([middle.real, middle.imag]), np.array([2.25, 0.95])
    nearest, farthest = np.hypot(*np.maximum(place - half, 0)), np.hypot(*place + half)
    assert info["clearance"] == pytest.approx(min(nearest - 5, 19 - farthest), abs=0.01)
    assert terminated == info["off_track"] == (info["clearance"] < 0)


def test_walls_are_in_the_datasheet_and_starts_fit_between_them():
    sheet, plain = started(walls=True, measure_vy=False).datasheet, started().datasheet
    assert (sheet.length, sheet.width, sheet.measures_vy) == (4.5, 1.9, False)
    assert (plain.length, plain.width, plain.measures_vy) == (0, 0, True)
    env = RandomTrackEnv(track=Track(50 * RING, left=0.5, right=1.8), walls=True)
    assert min(env.reset(seed=seed)[1]["clearance"] for seed in range(30)) > 0.05
    with pytest.raises(ValueError, match="wider than the car"):
        RandomTrackEnv(track=Track(50 * RING, 1.8), walls=True)


def test_an_unmeasured_vy_reads_zero_and_changes_nothing_else():
    blind, seeing = (after_weaving(0.05, measure_vy=flag, sensor_noise=1) for flag in (False, True))
    assert blind[4] == 0 != seeing[4]
    np.testing.assert_array_equal(np.delete(blind, 4), np.delete(seeing, 4))


def test_a_wet_patch_is_less_grip_there_alone_even_across_the_line():
    rows = [(CIRCLE.length - 5, 60.0, 0.4), (100.0, 10.0, 0.2)]
    np.testing.assert_array_equal(after_weaving(0.05, wet_patches=rows), after_weaving(0.05, grip=0.4))
    np.testing.assert_array_equal(after_weaving(0.05, wet_patches=rows[1:]), after_weaving(0.05))
    env = started(wet_patches=rows)
    assert env.true_car.friction == pytest.approx(0.44) and env.worst_car().friction == pytest.approx(0.22)


def test_the_seed_places_wet_patches_and_nothing_else_moves():
    first, again, other = (started(seed=seed, wet_patches=3, obstacles=2) for seed in (1, 1, 2))
    assert first.wet_patches.shape == (3, 3) and (first.wet_patches != other.wet_patches).all()
    np.testing.assert_array_equal(first.wet_patches, again.wet_patches)
    np.testing.assert_array_equal(first.obstacles, started(seed=1, obstacles=2).obstacles)


def test_the_pose_carries_the_observations_noise_and_reading_it_changes_nothing():
    noisy, unread, exact, errors = started(sensor_noise=1), started(sensor_noise=1), started(), []
    for _ in range(600):
        seen, same, _ = (env.step([0.14, 0.02])[0] for env in (noisy, unread, exact))
        t, x, y, yaw, speed, yaw_rate = noisy.pose
        assert (seen == same).all() and noisy.pose[1] == x and abs(yaw) <= np.pi
        np.testing.assert_allclose([speed, yaw_rate, 50 - np.hypot(x, y)], seen[[0, 2, 4]], atol=2e-3)
        errors.append(np.subtract(noisy.pose, exact.pose))
    assert t == pytest.approx(30)
    np.testing.assert_allclose(np.std(errors, axis=0), [0, 0.02, 0.02, 0.003, 0.03, 0.005], rtol=0.15)


def test_a_plant_gets_the_latency_and_the_lags():
    class Copy:
        def reset(self, *pose):
            self.state = (*pose, 0.0, 0.0)

        def step(self, steering, pedal, dt):
            self.state = advance(HARD["car"], self.state, steering, pedal, dt)
            return self.state

    options = {"car": HARD["car"], "latency": 0.03, "walls": True}
    np.testing.assert_allclose(
        after_weaving(0.1, plant=Copy(), **options), after_weaving(0.1, **options), 1e-6
    )
    with pytest.raises(ValueError, match="wet_patches"):
        started(plant=Copy(), wet_patches=1)


def test_with_every_option_the_checker_passes_and_the_vector_env_equals_single_envs():
    check_env(gym.make("RandomTrack-v0", **HARD).unwrapped, skip_render_check=True)
    native, looped = (
        gym.make_vec("RandomTrack-v0", 11, mode, max_episode_steps=60, **HARD)
        for mode in ("vector_entry_point", "sync")
    )
    np.testing.assert_array_equal(native.reset(seed=3)[0], looped.reset(seed=3)[0])
    endings = 0
    for actions in np.random.default_rng(0).uniform([-1, 0], 1, (100, 11, 2)):
        ours, theirs = native.step(actions), looped.step(actions)
        for one, other in zip(ours[:4], theirs[:4], strict=True):
            np.testing.assert_array_equal(one, other)
        np.testing.assert_array_equal(ours[4]["clearance"], theirs[4]["clearance"])
        endings += ours[2].sum()
    assert endings > 3


def test_a_wet_patch_is_drawn_where_it_lies():
    dry, wet, unseen = (
        started(render_mode="rgb_array", wet_patches=rows).render()
        for rows in (0, [(5, 10, 0.6)], [(150, 10, 0.6)])
    )
    assert 0.005 < (dry != wet).any(axis=2).mean() < 0.1 and (dry == unseen).all()


@pytest.mark.parametrize(
    "options",
    [
        {"dt": 0.3},
        {"dt": "fast"},
        {"latency": -0.01},
        {"latency": np.nan},
        {"walls": "no"},
        {"measure_vy": None},
        {"wet_patches": -1},
        {"wet_patches": 1.5},
        {"wet_patches": [(0, 10)]},
        {"wet_patches": [(0, 10, 0)]},
        {"car": Car(pedal_lag=-1)},
    ],
)
def test_a_bad_option_is_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        RandomTrackEnv(**options)
