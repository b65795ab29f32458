"""`Driver` in closed loop, on cars that it is told nothing about."""

import functools
import math
from collections import deque

import numpy as np
import pytest

from benchmarks import driver as rig
from benchmarks.point_mass import point_mass_lap
from srfgp.agents import Driver
from srfgp.envs import Car, Track
from tests.majority import on_two_seeds_of_three

SEED = 3  # a short track


def steps(env, driver, count, pose=lambda pose: pose):
    """The speed after each step."""
    speeds = []
    for _ in range(count):
        steering, pedal = driver.step(*pose(env.pose))
        _, _, crashed, _, info = env.step((steering / env.car.max_steering, pedal))
        speeds.append(info["speed"])
        assert not crashed
    return np.array(speeds)


@functools.cache
def trained():
    env = rig.random_car(SEED)
    driver = rig.new_driver(env, SEED)
    return driver, rig.drive(env, driver)


def racing(**changes):
    """A copy of the trained driver, at speed."""
    env = rig.random_car(SEED, **changes)
    driver = Driver._from_content(trained()[0]._content(), env.track, dt=env.datasheet.dt)
    steps(env, driver, round(8 / env.datasheet.dt))
    return env, driver


def test_from_rest_it_finds_random_cars_lags_and_grip_and_keeps_their_bodies_inside():
    """Any one run is chaotic, so the typical car is judged."""
    errors = []
    for seed in (4, 5, 6, 14, 15, 16, 24):
        env = rig.random_car(seed)
        run = rig.drive(env, driver := rig.new_driver(env, seed))
        found, car = driver.identified, env.car
        if not run.failed and run.clearance > 0:
            lags = env.latency, car.steering_lag, car.pedal_lag
            misses = np.subtract([found[name] for name in ("latency", "steering_lag", "pedal_lag")], lags)
            shares = run.lap(3) / point_mass_lap(env.track, car), found["cornering"] / (9.81 * car.friction)
            errors.append(np.abs([*misses, *np.subtract(shares, 1)]))
    assert len(errors) >= 5
    assert np.all(np.median(errors, axis=0) < [0.015, 0.03, 0.04, 0.2, 0.25])


def test_it_estimates_the_sideways_speed_from_noisy_poses():
    (env, driver), errors, truths = racing(), [], []
    for _ in range(800):
        truths.append(env._fleet.rows[0, 4])
        steps(env, driver, 1)
        errors.append(driver.task.pilot.runs[0].velocity[1] / driver.task.chassis.second - truths[-1])
    assert np.std(errors) < 0.1 < 0.25 * np.std(truths)  # differenced poses would give 1.4 m/s


@on_two_seeds_of_three(3, 4, 5)
def test_it_finds_a_slow_servo_and_remembers_it(seed):
    env, rates = rig.dry(seed, car=Car(max_steering_rate=0.4), dt=0.02), []
    run = rig.drive(env, rig.new_driver(env), 1, watch=lambda _, driver, *__: rates.append(agility(driver)))
    assert not run.failed and rates[-1] * 1.35 == pytest.approx(0.4, abs=0.05)
    assert np.diff(rates[400:]).max() <= 0


def agility(driver):
    return float(driver.task.racer.lags.found.agility)


def test_it_finds_that_the_pedal_answers_sooner_than_the_steering():
    env, late = rig.dry(SEED, dt=0.02), deque([0.0] * 4, maxlen=4)
    driver = rig.new_driver(env)
    for _ in range(300):
        steering, pedal = driver.step(*env.pose)
        late.append(steering)
        env.step((late[0] / env.car.max_steering, pedal))
    found = driver.task.racer.lags.found
    assert found.latency == pytest.approx(0.06, abs=0.015) and abs(found.latency - found.lead) < 0.01


@on_two_seeds_of_three(7, 13, 14)  # each starts with a long straight
def test_it_drives_on_ice(seed):
    env = rig.ice(seed)
    run = rig.drive(env, rig.new_driver(env, seed), 2)
    assert not run.failed and run.lap(2) < 1.15 * point_mass_lap(env.track, env.true_car)


@pytest.mark.parametrize("gains", [(1.5, 1.5), (5.0, 15.0)])
@on_two_seeds_of_three(3, 4, 5)
def test_it_races_through_a_speed_loop_and_keeps_its_cap(gains, seed):
    env, target, speeds = rig.dry(seed, dt=0.02), 0.0, []
    driver = rig.new_driver(env, control="speed", max_speed=25.0)
    while len(env.lap_times) < 2:
        steering, target = driver.step(*env.pose)
        error = target - env.pose[4]
        _, _, crashed, _, info = env.step(
            (steering / 0.45, error * gains[error < 0] / (5 if error > 0 else 8))
        )
        speeds.append(info["speed"])
        assert not crashed and 0 <= target <= 25 and env.time < 100
    assert 23 < max(speeds) < 25.2 and env.lap_times[1] < 1.2 * point_mass_lap(env.track, env.car)


@pytest.mark.parametrize("cap", [2.0, 12.0])
def test_with_a_pedal_it_keeps_its_cap(cap):
    env = rig.random_car(SEED)
    assert 0.8 * cap < steps(env, rig.new_driver(env, max_speed=cap), 1200).max() <= cap


def test_it_stops_along_the_road_stays_stopped_and_resumes():
    env, driver = racing()
    assert steps(env, driver, 1)[0] > 12
    driver.stop()
    speeds = steps(env, driver, 800)
    assert driver.status == "stopped" and speeds[-200:].max() < 0.01
    driver.resume()
    assert steps(env, driver, 400).max() > 10 and driver.status == "driving"


@pytest.mark.parametrize(
    ("status", "spoil"),
    [
        ("not finite", lambda pose, first: (pose[0], math.nan, *pose[2:])),
        ("not finite", lambda pose, first: (*pose[:4], "fast", pose[5])),
        ("off track", lambda pose, first: (pose[0], 1e4, *pose[2:])),
        ("stale", lambda pose, first: first),
        ("stale", lambda pose, first: (pose[0], *first[1:])),
    ],
)
def test_a_bad_pose_gives_a_status_and_the_brake_and_it_goes_on_afterwards(status, spoil):
    env, driver = racing()
    steps(env, driver, 22 if status == "stale" else 2, functools.partial(spoil, first=env.pose))
    assert driver.status == status and driver._outputs[1] < 0
    assert steps(env, driver, 300).max() > 10 and driver.status == "driving"


@functools.cache
def second_lap(feed):
    """Of three cars. One that leaves the track counts as infinitely slow."""
    envs = {seed: rig.random_car(seed) for seed in (3, 6, 11)}
    runs = [rig.drive(env, rig.new_driver(env, seed), 2, rig.FEEDS[feed](seed)) for seed, env in envs.items()]
    return np.nan_to_num([run.lap(2) for run in runs], nan=1e9)


@pytest.mark.parametrize("feed", [name for name in rig.FEEDS if name != "Clean"])
def test_bad_frames_do_little_harm(feed):
    best, middle, _ = np.sort(second_lap(feed) / second_lap("Clean"))  # chance alone moves one by a tenth
    assert best < (1.25 if feed == "Lasting jumps" else 1.1) and middle < 1.4


@pytest.mark.parametrize("dt", [0.01, 0.1])
@on_two_seeds_of_three(20, 21, 22)
def test_what_it_learned_carries_to_another_track_and_rate(dt, seed):
    env, fresh = (rig.random_car(SEED, Track.random(seed), dt=dt) for _ in range(2))
    run = rig.drive(env, Driver._from_content(trained()[0]._content(), env.track, dt=dt), 1)
    assert not run.failed and run.lap(1) < 0.95 * rig.drive(fresh, rig.new_driver(fresh), 1).lap(1)


def test_it_goes_round_the_way_that_the_car_points():
    env = rig.dry(SEED)
    env.reset(seed=SEED, options={"speed": 0.0, "heading": math.pi})
    steps(env, rig.new_driver(env), 900)
    assert env.scene.progress < -env.track.length


@on_two_seeds_of_three(3, 4, 5)
def test_it_remembers_where_the_road_was_wet(seed):
    track = Track.random(seed)
    corner = track.distances[np.abs(track.curvature(track.distances)).argmax()]
    env = rig.dry(SEED, track=track, wet_patches=[((corner - 20) % track.length, 40.0, 0.8)])
    driver = rig.new_driver(env)
    assert not rig.drive(env, driver, 4).failed
    grips = driver.task.pilot.grips
    apart = (np.arange(len(grips)) / len(grips) * track.length - corner + 60) % track.length
    assert grips[apart < 100].min() < 0.95 and np.median(grips[apart > 100]) > 1


def test_a_model_car_keeps_more_than_its_share_of_the_margin():
    env = rig.dry(SEED, car="f1tenth", dt=0.02, walls=True)
    run = rig.drive(env, rig.new_driver(env, max_speed=3.0), 1)
    assert not run.failed and run.clearance > 0.1
