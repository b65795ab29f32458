"""The minimum-time lap, the classical stack and the safety filter."""

import gymnasium as gym
import numpy as np
import pytest

from srfgp.agents import SRFGPAgent
from srfgp.agents.tasks.racing import corridor, road
from srfgp.baselines import ClassicalAgent, SafetyFilter, optimal_lap
from srfgp.baselines.classical import PID
from srfgp.baselines.safety import solve_avoid
from srfgp.envs import Car, Track


@pytest.fixture(autouse=True, scope="module")
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(folder := tmp_path_factory.mktemp("cache")))
        yield folder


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
    chosen = corridor.choose_sides(table, parked, reach, (offset, 20.0, 0.0))
    assert chosen.tolist() == sides
    corridor.narrow(table, parked, reach, chosen)
    beside = table[round(parked[0, 0] / road.SPACING)]
    assert beside[road.LEFT] + beside[road.RIGHT] == pytest.approx(5 - sides[0] * parked[0, 1] - 1.9)


def test_pid_removes_a_steady_load():
    loop, speed = PID(2.0, 2.0, 0.01, limit=5.0), 0.0
    for _ in range(400):
        force, loop = loop.step(1 - speed, 0.05)
        speed += 0.05 * (force - 3)
    assert speed == pytest.approx(1, abs=1e-4) and loop.total == pytest.approx(3, abs=1e-3)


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


@pytest.mark.parametrize(
    ("env", "cause"),
    [(gym.make("Pendulum-v1"), "wraps RandomTrack"), (make(grip=lambda t: 1.0), "lowest value")],
)
def test_the_filter_refuses_what_it_cannot_guard(env, cause):
    with pytest.raises(ValueError, match=cause):
        SafetyFilter(env)
