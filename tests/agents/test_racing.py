import functools
import json
import signal
import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest
from click.testing import CliRunner
from scipy.optimize import lsq_linear

from benchmarks.tune_racing import oval
from srfgp.agents import SRFGPAgent
from srfgp.agents.diagnostics import Diagnostics
from srfgp.agents.planners import CEM, Collocation
from srfgp.agents.risk import ChanceConstraint, Mean
from srfgp.agents.tasks import RacingTask
from srfgp.agents.tasks.racing import Tuning, line, road
from srfgp.baselines import OracleAgent, optimal_lap
from srfgp.baselines.registry import load_agent, make_agent
from srfgp.cli import main
from srfgp.envs import Car, Conditions, Scenario, Track
from tests.majority import on_two_seeds_of_three

SEED = 3  # a short track


def make(**options):
    return gym.make("RandomTrack-v0", max_episode_steps=-1, **options)


def laps(agent, count, callback=None, seed=SEED):
    def go_on(step):
        return step.info["laps"] < count and not step.terminated

    agent.learn(1500 * count, [go_on, *filter(None, [callback])], seed=seed)
    assert len(agent.env.unwrapped.lap_times) == count
    return agent.env.unwrapped.lap_times


@functools.cache
def trained():
    agent = SRFGPAgent(make())
    return agent, laps(agent, 2)


@pytest.mark.parametrize("seed", range(3, 7))
def test_from_no_data_lap_two_is_near_the_oracles(seed):
    first, second = laps(SRFGPAgent(make(), seed=seed), 2, seed=seed)
    oracle = laps(OracleAgent(make()), 2, seed=seed)[1]
    assert first < 1.3 * oracle and second < 1.025 * oracle


def test_the_oracle_is_near_the_minimum_time_lap():
    oracle = OracleAgent(make())
    lap = laps(oracle, 2)[1]
    assert 1 < lap / optimal_lap(oracle.env.unwrapped.track).time < 1.05


def play(agent, seed, observing, steps=700, **options):
    """A copy of the agent, on a new episode. Return the most slip at the rear, and the progress."""
    env, slips = make(**options), []
    (observation, _), player = env.reset(seed=seed), agent.clone(env)
    player.reset()
    for _ in range(steps):
        action, _ = player.predict(observation)
        following, reward, crashed, _, info = env.step(action)
        if observing:
            player.observe(observation, action, reward, following, crashed)
        observation = following
        slips.append(abs(1.4 * observation[2] - observation[1]) / observation[0])
        if crashed:
            return np.inf, 0.0
    return max(slips), info["progress"]


def test_when_nobody_calls_observe_it_keeps_slip_in_reserve_at_much_the_same_pace():
    (careful_slip, careful), (slip, bold) = (play(trained()[0], SEED, mode) for mode in (False, True))
    assert careful_slip < 0.9 * slip and careful > 0.97 * bold


@pytest.mark.parametrize(("observing", "options"), [(False, {}), (True, {"grip": 0.7})])
def test_a_trained_agent_survives_new_tracks_unobserved_or_on_less_grip(observing, options):
    assert sum(play(trained()[0], seed, observing, 500, **options)[1] < 300 for seed in range(500, 512)) <= 1


@pytest.mark.parametrize("group", range(4))
@on_two_seeds_of_three(0, 10, 20)
def test_its_first_hard_braking_can_come_at_a_speed_that_it_has_never_seen(group, seed):
    steps, seed = [], seed + group
    SRFGPAgent(make(track=oval(seed)), seed=seed).learn(2000, steps.append)
    speeds = np.array([step.info["speed"] for step in steps])
    assert (
        not any(step.terminated for step in steps)
        and speeds[np.argmax(speeds > 55) :].min() < 35 < 55 < speeds.max()
    )


def test_its_first_seconds_survive_sensor_noise():
    for seed in range(30):
        agent = SRFGPAgent(make(sensor_noise=1), seed=seed).learn(250, lambda step: not step.terminated)
        assert agent.num_timesteps == 250


def test_the_variance_penalty_keeps_it_nearer_its_data():
    def doubt(**parts):
        steps = []
        for seed in range(4):
            SRFGPAgent(make(), seed=seed, **parts).learn(300, steps.append)
        return np.mean(
            [step.surprise.deviation[1] ** 2 - Tuning().noise_std ** 2 for step in steps if step.number > 12]
        )

    assert doubt() < 0.9 * doubt(risk=Mean())


@on_two_seeds_of_three(0, 1, 2)
def test_it_finds_and_drives_through_lags_that_it_is_not_told_of(seed):
    car = Car(steering_lag=0.06, pedal_lag=0.12)
    agent = SRFGPAgent(make(car=car, latency=0.05, measure_vy=False, walls=True), seed=seed)
    assert laps(agent, 2)[1] < 1.15 * trained()[1][1]
    found = agent.task.racer.lags.found
    np.testing.assert_allclose([found.latency, found.steering, found.pedal], [0.05, 0.06, 0.12], atol=0.025)


def test_the_generic_task_learns_through_the_baselines_view_and_saves(tmp_path):
    agent = make_agent("srfgp-generic", make()).learn(30)
    agent.env.reset(seed=1)
    view, observation = agent.task.view, agent.env.step([0.3, 1.0])[0]
    action = agent.predict(observation)[0]
    assert agent.model.output_dim == view.inputs(observation[None]).size < 30
    np.testing.assert_allclose(
        view.outputs(observation[None], action[None])[0], agent.plans[0].U[0], atol=1e-5
    )
    agent.save(tmp_path / "agent.npz")
    twin = load_agent(tmp_path / "agent.npz", make())
    np.testing.assert_array_equal(twin.predict(observation)[0], agent.predict(observation)[0])


@pytest.mark.parametrize(
    "options", [{"sensor_noise": 1}, {"action_delay": 2}, {"obstacles": 5}, {"scenario": "fault"}]
)
@on_two_seeds_of_three(0, 1, 2)
def test_it_races_through_trouble(options, seed):
    assert laps(SRFGPAgent(make(**options), seed=seed), 3)[2] < 1.1 * trained()[1][1]


@on_two_seeds_of_three(0, 1, 2)
def test_it_slows_in_the_wet_and_finds_the_grip_again(seed):
    diagnostics, shower = Diagnostics(), Scenario(Conditions(grip=0.7), 40, 30, 10, after_laps=2)
    times = laps(SRFGPAgent(make(scenario=shower), seed=seed), 7, diagnostics)
    assert max(times[2:]) > 1.1 * times[1] and times[-1] < 1.02 * times[1]
    series = diagnostics.series
    assert np.nanmax(series["cost: edges"]) > 0 and {len(values) for values in series.values()} == {
        diagnostics.steps
    }


def test_the_same_defaults_drive_a_model_car():
    def lap(kind, **parts):
        return np.mean([laps(kind(make(car="f1tenth"), **parts), 3, seed=seed)[2] for seed in range(3, 7)])

    rigid = RacingTask(make(car="f1tenth"), tuning={"slip_gain": 0.5})  # holds its slip limits down
    assert lap(SRFGPAgent) < min(1.07 * lap(OracleAgent), 0.99 * lap(SRFGPAgent, task=rigid))


@on_two_seeds_of_three(0, 1, 2)
def test_it_learns_a_vehicle_model_from_elsewhere(seed):
    from examples.commonroad_plant import make_env

    first, second = laps(SRFGPAgent(make_env(), seed=seed), 2)
    assert second < 0.95 * first


@pytest.mark.parametrize(
    "parts", [{"planner": CEM(samples=32)}, {"planner": Collocation(30), "risk": ChanceConstraint()}]
)
def test_other_parts_drive_too(parts, tmp_path):
    trained()[0].save(tmp_path / "agent.npz")
    agent, steps = SRFGPAgent.load(tmp_path / "agent.npz", make(), **parts), []
    agent.learn(60, steps.append, seed=SEED)
    assert (
        not any(step.terminated for step in steps) and steps[-1].info["progress"] > 25 and agent.failures < 6
    )


def test_a_plan_that_is_costly_for_its_tightened_constraints_is_still_driven():
    def failures(risk):
        env = make()
        task = RacingTask(env, tuning={"worst_cost": -1e6})
        return SRFGPAgent(env, task=task, risk=risk, seed=SEED).learn(25, seed=SEED).failures

    assert failures(ChanceConstraint()) == 0 < failures(Mean())


def test_a_stopped_car_facing_the_edge_gets_going():
    env = make()
    agent, (observation, _) = (
        trained()[0].clone(env),
        env.reset(seed=SEED, options={"speed": 0.0, "heading": 0.7, "offset": 1.0}),
    )
    agent.reset()
    for _ in range(120):
        observation, _, terminated, _, info = env.step(agent.predict(observation)[0])
        assert not terminated
    assert info["speed"] > 10


def test_the_racing_line_matches_bounded_least_squares():
    """On a road that bends gently, the line's curvature is the road's plus the offset's second derivative."""
    table, nodes = np.zeros((143, road.COLUMNS)), np.arange(0, 143, 2)
    curvature = 0.006 * np.sin(np.arange(143) / 14)
    preview, chassis = np.append(curvature, np.full(286, 2.0)), trained()[0].task.chassis
    road.write_shape(preview, 143, np.arange(143) * 0.999999, 1.0, chassis, table)
    line.write_line(
        table, nodes, line.Limits(10.0, 7.0, 100.0, 100.0, 1.0, 100.0, 0.5), np.zeros((line.ROWS, 72))
    )
    second = np.diff(np.eye(72), 2, axis=0) / 9
    best = lsq_linear(1e3 * second, -1e3 * curvature[nodes[1:-1]], (-1.5, 1.5), method="bvls")
    np.testing.assert_allclose(table[nodes[1:-1], road.LINE_CURVATURE], best.fun / 1e3, atol=2e-4)
    assert np.max(table[:, road.SPEED] ** 2 * np.abs(table[:, road.LINE_CURVATURE])) == pytest.approx(
        10, rel=0.01
    )


def test_learn_is_predict_then_observe_and_sees_nothing_but_the_datasheet():
    class Blind(gym.Env):
        def __init__(self, env):
            self.observation_space, self.action_space = env.observation_space, env.action_space
            self.datasheet = env.unwrapped.datasheet

    env, steps = make(), []
    assert SRFGPAgent(make(), seed=4).learn(80, steps.append).num_timesteps == len(steps) == 80
    agent, (observation, _) = SRFGPAgent(Blind(env), seed=4), env.reset(seed=4)
    for step in steps:
        action, _ = agent.predict(observation)
        np.testing.assert_array_equal(action, step.action)
        following, reward, terminated, _, _ = env.step(action)
        agent.observe(observation, action, reward, following, terminated)
        observation = following


def test_after_a_reset_the_plan_owes_nothing_to_the_last_episode():
    agents, start = [trained()[0].clone(make()) for _ in range(2)], make().reset(seed=8)[0]
    for seed in range(5):
        agents[0].predict(make().reset(seed=seed)[0])
    for agent in agents:
        agent.reset()
    np.testing.assert_array_equal(*(agent.predict(start)[0] for agent in agents))


def test_it_works_in_evaluate_policy_and_with_sb3s_callbacks():
    from stable_baselines3.common.callbacks import StopTrainingOnMaxEpisodes
    from stable_baselines3.common.evaluation import evaluate_policy
    from stable_baselines3.common.vec_env import DummyVecEnv

    envs = DummyVecEnv([lambda: gym.make("RandomTrack-v0", max_episode_steps=150)] * 2)
    envs.seed(0)
    returns, lengths = evaluate_policy(
        trained()[0].clone(make()), envs, 4, return_episode_rewards=True, warn=False
    )
    assert lengths == [150] * 4 and min(returns) > 90
    short = gym.make("RandomTrack-v0", max_episode_steps=20)
    assert SRFGPAgent(short).learn(100, StopTrainingOnMaxEpisodes(2)).num_timesteps == 40


def test_loaded_in_a_new_process_without_torch_it_goes_on_exactly(tmp_path):
    agent = SRFGPAgent(make(sensor_noise=1)).learn(150)
    agent.save(tmp_path / "agent.npz")
    steps = []
    agent.learn(40, steps.append, reset_num_timesteps=False)
    np.save(tmp_path / "seen.npy", [steps[0].observation] + [step.next_observation for step in steps])
    code = """
import itertools, sys, gymnasium as gym, numpy as np, srfgp.envs
from srfgp.agents import SRFGPAgent
agent = SRFGPAgent.load("agent.npz", gym.make("RandomTrack-v0"))
for before, after in itertools.pairwise(np.load("seen.npy")):
    action = agent.predict(before)[0]
    agent.observe(before, action, 0.0, after)
    print(action.tolist())
assert not {"torch", "casadi", "pygame", "matplotlib"} & set(sys.modules)
"""
    printed = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, text=True, capture_output=True, check=True
    )
    assert list(map(json.loads, printed.stdout.splitlines())) == [step.action.tolist() for step in steps]
    assert "compiling" not in printed.stderr


def test_bad_input_is_refused_and_changes_nothing(tmp_path):
    agent, good = trained()[0].clone(make()), make().reset(seed=0)[0]
    before, path = agent.model.mean(np.ones(5)), tmp_path / "agent.npz"
    for call, cause in [
        (lambda: agent.predict(good * np.nan), "observation holds NaN"),
        (lambda: agent.predict(good[:9]), "must have shape"),
        (lambda: agent.observe(good, [0, 0, 0], 0.0, good), "action must have shape"),
        (lambda: agent.observe(good, [0, 0], np.nan, good), "reward"),
        (lambda: agent.warm([good] * 2, [[0, 0]] * 2, [0, 0], [good, good * np.nan], [0, 0]), "row 1"),
    ]:
        with pytest.raises(ValueError, match=cause):
            call()
    np.testing.assert_array_equal(agent.model.mean(np.ones(5)), before)
    agent.save(path)
    for env, cause in [(make(car="f1tenth"), "another time step"), (gym.make("Pendulum-v1"), "datasheet")]:
        with pytest.raises(ValueError, match=cause):
            SRFGPAgent.load(path, env)
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(ValueError, match="truncated"):
        SRFGPAgent.load(path, make())


def drive(arguments):
    result = CliRunner().invoke(main, ["drive", "--json", *arguments.split()])
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def test_the_command_drives_a_file_saves_loads_and_draws(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savetxt("line.csv", Track.random(SEED).centre_line[::5], delimiter=",", header="x_m,y_m")
    first = drive("--track line.csv --width 10 --laps 2 --save a.npz --plot d.png")
    assert first["off_track"] == 0 and first["steps"] == pytest.approx(20 * sum(first["lap_times"]), abs=1)
    assert 0 < first["step_ms"]["median"] <= first["step_ms"]["p99"]
    again = drive("--track line.csv --width 10 --laps 1 --load a.npz --video v.gif --video-speed 100")
    assert again["lap_times"][0] < 0.92 * first["lap_times"][0]
    assert min((tmp_path / name).stat().st_size for name in ("d.png", "v.gif")) > 10_000


def test_ctrl_c_still_saves(tmp_path):
    trained()  # so that the command has nothing to compile
    # A shell's background jobs ignore Ctrl-C, and their children inherit that.
    code = "from signal import *; signal(SIGINT, default_int_handler); from srfgp.cli import main; main()"
    command = [sys.executable, "-c", code, "drive", "--laps", "9999", "--save", "a.npz", "--json"]
    with subprocess.Popen(
        command, cwd=tmp_path, text=True, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        assert any(text.startswith("Lap 1") for text in process.stderr)
        process.send_signal(signal.SIGINT)
        summary = json.loads(process.communicate()[0])
    assert (
        process.returncode == 130
        and SRFGPAgent.load(tmp_path / "a.npz", make()).num_timesteps == summary["steps"]
    )
