"""The minimum-time lap and the classical stack."""

import gymnasium as gym
import numpy as np
import pytest

from srfgp.agents.models.snapshots import linearized, mean_of
from srfgp.agents.tasks import RacingTask
from srfgp.agents.tasks.racing import corridor, road
from srfgp.agents.tasks.racing.chassis import OFFSET, VX
from srfgp.baselines import ClassicalAgent, optimal_lap
from srfgp.baselines.classical import PID
from srfgp.baselines.true_car import TrueCar
from srfgp.envs import Car, Track


def make(**options):
    return gym.make("RandomTrack-v0", max_episode_steps=-1, **options)


def first_lap(agent):
    agent.learn(2000, lambda step: not (step.info["laps"] or step.terminated), seed=3)
    return next(iter(agent.env.unwrapped.lap_times), None)


def test_the_fastest_lap_of_a_circle_hugs_the_inside_at_the_front_tyres_limit():
    angles = np.linspace(0, 2 * np.pi, 100, endpoint=False)
    track = Track(105 * np.column_stack([np.cos(angles), np.sin(angles)]), 10)
    lap = optimal_lap(track, Car(drag=0.01, front_stiffness=40, rear_stiffness=48, rear_grip=1.0))
    assert lap.time == pytest.approx(2 * np.pi * np.sqrt(100 / (1.1 * 9.81)), rel=0.005)
    np.testing.assert_allclose(np.linalg.norm(lap.line, axis=1), 100, atol=0.05)


def test_open_loop_play_drifts_off_pid_alone_is_slow_and_mpc_recovers():
    full = first_lap(ClassicalAgent(make(obstacles=4)))
    assert first_lap(ClassicalAgent(make(), mpc=False, pid=False)) is None
    assert first_lap(ClassicalAgent(make(), trajectory=False, mpc=False)) > 1.3 * full
    assert full < 30


@pytest.mark.parametrize(
    ("parked", "offset", "sides"),
    [
        ([[60, 2.8], [120, -2.8]], 4.0, [-1, 1]),  # only one side has room
        ([[25, 0.0]], 2.0, [1]),  # either has, so it keeps to its own
        ([[25, 0.0]], -2.0, [-1]),
        ([[80, 0.0], [100, 2.0]], 0.5, [-1, -1]),  # the second car decides the first
    ],
)
def test_the_lattice_picks_the_side_that_a_driver_would(parked, offset, sides):
    table, reach, parked = np.zeros((200, road.COLUMNS)), np.array([4.5, 1.9]), np.array(parked, float)
    table[:, [road.LEFT, road.RIGHT]] = 5.0
    lattice, state = corridor.make_lattice(len(table), len(parked)), np.zeros(8)
    lattice.parked[:], state[[OFFSET, VX]] = parked, (offset, 20.0)
    corridor.choose_sides(table, len(parked), reach, state, lattice)
    assert lattice.sides.tolist() == sides
    corridor.narrow(table, len(parked), reach, lattice)
    beside = table[round(parked[0, 0] / road.SPACING)]
    assert beside[road.LEFT] + beside[road.RIGHT] == pytest.approx(5 - sides[0] * parked[0, 1] - 1.9)


def test_pid_removes_a_steady_load():
    loop, speed = PID(2.0, 2.0, 0.01, limit=5.0), 0.0
    for _ in range(400):
        force, loop = loop.step(1 - speed, 0.05)
        speed += 0.05 * (force - 3)
    assert speed == pytest.approx(1, abs=1e-4) and loop.total == pytest.approx(3, abs=1e-3)


@pytest.mark.parametrize("car", [Car(), Car(height=0.5)])
def test_the_true_cars_slopes_match_central_differences(car):
    env = make(car=car)
    env.reset(seed=0)
    true = TrueCar(env, RacingTask(env)).snapshot
    Z = np.random.default_rng(0).uniform([5, -0.1, -0.1, -0.2, -1], [15, 0.1, 0.1, 0.2, 1], (9, 5))
    means, slopes = linearized(true, Z, 3)
    wide = [mean_of(true, Z + step, 3) - mean_of(true, Z - step, 3) for step in 1e-5 * np.eye(5)]
    np.testing.assert_allclose(means, mean_of(true, Z, 3), atol=1e-9)
    np.testing.assert_allclose(slopes, np.stack(wide, axis=2) / 2e-5, rtol=1e-3, atol=1e-2)
