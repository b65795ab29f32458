"""`ControlTask` on the reactor. Its tasks all have one shape, since each shape is compiled."""

import shutil
import subprocess

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize

from benchmarks.exported import loaded
from examples.reactor import LIMIT, PROBLEM, START, physics, plant
from srfgp.agents import SRFGPAgent
from srfgp.agents.export.controller import export_controller, read_state
from srfgp.agents.models import ExactGP
from srfgp.agents.planners import CEM, ILQR
from srfgp.agents.risk import Caution
from srfgp.agents.tasks import ControlTask

HOT, TRUSTING = np.array([0.4, 355.0]), Caution(0.5)


def exact(x, u):
    return physics(x, u, 1.0, 1.0)


def limits(x, u, gap=105.0):
    """The wall between the reactor and its coolant stands only so much."""
    return x[1] - u[0] - gap, x[1] - LIMIT


def make_task(**changes):
    return ControlTask.from_bounds(2, [250], [350], **PROBLEM | {"constraints": limits} | changes)


def make_agent(parts=None, **changes):
    task = make_task(**changes)
    return SRFGPAgent(task.env, task=task, **parts or {})


def run(agent, steps, seed=0, x=START):
    rng, rows = np.random.default_rng(seed), []
    for _ in range(steps):
        u = agent.predict(x)[0]
        agent.observe(x, u, 0.0, after := plant(x, u, rng))
        rows.append([*x, *u])
        x = after
    return np.array(rows), x


def cost(rows):
    terms = [PROBLEM["residuals"](row, row[2:], PROBLEM["reference"](k)) for k, row in enumerate(rows)]
    return np.sum(np.square(terms)) / 2


@pytest.mark.parametrize("seed", range(3))
def test_from_no_data_it_keeps_the_limit_at_little_more_than_the_true_physics_costs(seed):
    frozen = {"keep_learning": False, "risk": TRUSTING}
    ours, best = (
        run(make_agent({"seed": seed}), 400, seed)[0],
        run(make_agent(frozen, physics=exact), 400, seed)[0],
    )
    assert ours[:, 1].max() < LIMIT + 0.5 and cost(ours) < 1.25 * cost(best)
    assert ours[380:, 1].mean() > LIMIT - 0.7  # the back-off has shrunk to what the noise calls for


def test_without_caution_the_same_start_passes_the_limit():
    hot = {"reference": lambda k: (0.3,)}
    assert (
        run(make_agent({"risk": TRUSTING}, **hot), 6)[0][:, 1].max()
        > run(make_agent(**hot), 6)[0][:, 1].max() + 3
    )


def test_a_plan_that_jumps_away_from_the_data_backs_off_at_once():
    def gap(risk):
        """From the limit, when the set point falls after a long rest."""
        goal = [0.877]
        agent = make_agent(
            {"risk": risk}, reference=lambda k: goal, constraints=lambda x, u: (u[0] - 400, x[1] - 328)
        )
        x = START
        for k in range(101):
            goal[0] = 0.877 if k < 100 else 0.3
            u = agent.predict(x)[0]
            agent.observe(x, u, 0.0, x := np.array(exact(x, u)))
        return 328 - agent.plans[0].X[1, 1]

    assert gap(Caution()) > 0.3 > abs(gap(TRUSTING))


def test_it_learns_what_the_physics_gets_wrong():
    agent = make_agent()
    points = run(agent, 400)[0][100::20]
    errors = [
        [agent.task.next_state(p[:2], p[2:]), physics(p[:2], p[2:])] - np.array(exact(p[:2], p[2:]))
        for p in points
    ]
    learned, rough = np.abs(errors).mean(axis=0)
    assert np.all(learned < 0.1 * rough) and np.all(agent.task.trust > 0.9)


def solved(**changes):
    parts = {"risk": TRUSTING, "planner": ILQR(horizon=10, iterations=20, tolerance=1e-8)}
    agent = make_agent(parts, **{"physics": exact, "reference": lambda k: (0.2,)} | changes)
    agent.predict(HOT)
    return agent.plans[0]


def test_a_plan_matches_slsqp_with_a_limit_on_the_state_and_one_on_the_control():
    def states(U):
        X = [HOT]
        for u in U:
            X.append(np.array(exact(X[-1], [u])))
        return np.array(X)

    def total(U):
        return np.sum((10 * (states(U)[:, 0] - 0.2)) ** 2) / 2 + np.sum((0.01 * (U - 300)) ** 2) / 2

    def room(U):
        return np.r_[LIMIT - states(U)[1:, 1], 62 - states(U)[:-1, 1] + U]

    rules = {"constraints": {"type": "ineq", "fun": room}, "bounds": [(250, 350)] * 10, "tol": 1e-12}
    best = minimize(total, np.full(10, 297.0), method="SLSQP", options={"maxiter": 500}, **rules)
    plan = solved(constraints=lambda x, u: limits(x, u, 62))
    assert room(best.x)[:10].min() < 1e-6 and room(best.x)[10:].min() < 1e-6  # both bind
    assert room(plan.U[:, 0]).min() > -0.01 and plan.cost == pytest.approx(best.fun, rel=1e-3)
    np.testing.assert_allclose(plan.U[:5, 0], best.x[:5], atol=0.1)


@settings(max_examples=8)
@given(*[st.floats(-7, 7).map(lambda power: 10**power)] * 3)
def test_the_units_of_constraints_and_of_the_cost_change_no_plan(first, second, third):
    plan = solved(
        constraints=lambda x, u: np.array(limits(x, u, 62)) * [first, second],
        residuals=lambda x, u, r: third * np.array(PROBLEM["residuals"](x, u, r)),
    )
    np.testing.assert_allclose(plan.U, solved(constraints=lambda x, u: limits(x, u, 62)).U, atol=0.05)


def test_the_units_of_the_state_change_nothing_that_it_learns():
    units, usual, rng = np.array([1e-7, 1e5]), make_agent(), np.random.default_rng(0)
    other = make_agent(
        physics=lambda x, u: units * physics(x / units, u),
        residuals=lambda x, u, r: PROBLEM["residuals"](x / units, u, r),
        constraints=lambda x, u: limits(x / units, u),
    )
    x = START
    for _ in range(30):
        u = usual.predict(x)[0]
        assert other.predict(units * x)[0] == pytest.approx(u, abs=0.5)
        after = plant(x, u, rng)
        usual.observe(x, u, 0.0, after), other.observe(units * x, u, 0.0, units * after)
        x = after


@pytest.mark.parametrize("x", [(0.45, 368.0), (0.9, 380.0), (0.9, 381.0)])
def test_an_infeasible_step_cools_as_hard_as_it_may_and_says_so(x):
    agent = make_agent(constraints=lambda x, u: limits(x, u, 1e4))
    assert agent.predict(x)[0] == pytest.approx(250, abs=0.5)
    assert agent.task.status == "infeasible" and agent.failures == 1
    agent.reset(), agent.predict(START)
    assert agent.task.status == "ok"
    assert 1 / agent.task._record.scales[1, 1] < 200  # K: a first state that runs away spoils no scale


def test_where_the_physics_is_not_finite_it_rests_and_learns_nothing():
    agent = make_agent(rest=[260])
    run(agent, 3)
    agent.reset()
    assert agent.predict([0.5, -1e-3])[0] == [260] and agent.task.status == "failed"
    agent.observe([0.5, -1e-3], [260], 0.0, START)
    assert np.isfinite(agent.task.next_state(START, [300])).all()


def test_the_reference_is_previewed_counted_from_reset_and_may_be_changed_or_end():
    table = [0.8] * 40 + [0.7] * 20
    agent = make_agent({"random_steps": 2}, reference=lambda k: table[k])
    rows, x = run(agent, 70)
    assert rows[25, 0] == pytest.approx(0.8, abs=0.02) and rows[41, 0] < 0.77  # it set off early
    assert agent.problem.equations.preview[:, 0].tolist() == [0.7] * 31
    agent.reset()
    for _ in range(12):  # with no outcome observed
        agent.predict(x)
    assert agent.problem.equations.preview[:, 0].tolist() == table[11:42]
    table[:] = [0.6] * 60
    agent.predict(x)
    assert agent.problem.equations.preview[:, 0].tolist() == [0.6] * 31


def test_agents_that_share_a_task_or_a_file_are_independent(tmp_path):
    first = make_agent()
    rows, x = run(first, 30)
    first.save(tmp_path / "agent.npz")
    env, task = first.env, first.task
    loaded, clone = SRFGPAgent.load(tmp_path / "agent.npz", env, task=task), first.clone(env)
    np.testing.assert_array_equal(run(SRFGPAgent(env, task=task), 30)[0], rows)
    expected = run(first, 20, 1, x)[0]
    for agent in (loaded, clone):
        np.testing.assert_array_equal(run(agent, 20, 1, x)[0], expected)
    with pytest.raises(ValueError, match="pass task="):
        SRFGPAgent.load(tmp_path / "agent.npz", env)


def test_it_learns_in_an_env():
    class Reactor(gym.Env):
        observation_space, action_space = gym.spaces.Box(0, 500, (2,)), gym.spaces.Box(250, 350, (1,))

        def reset(self, seed=None):
            super().reset(seed=seed)
            self.x = START
            return self.x.astype(np.float32), {}

        def step(self, action):
            self.x = plant(self.x, action.astype(float), self.np_random)
            return self.x.astype(np.float32), 0.0, False, False, {}

    env, terms = Reactor(), []
    task = ControlTask(env, **PROBLEM | {"constraints": limits})
    SRFGPAgent(env, task=task).learn(130, lambda step: terms.append(step.number == 130 and step.cost_terms()))
    assert (
        env.x[0] == pytest.approx(0.5, abs=0.02) and terms[-1]["residual 0"] > terms[-1]["constraints"] == 0
    )
    with pytest.raises(ValueError, match="predict and observe"):
        make_agent().learn(1)


def spoiled(x, u):
    level = np.sqrt(-1 - x[0] ** 2)
    return x[0] + level, x[1]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        (
            {"physics": lambda x, u: (x[0],)},
            r"physics must return 2 numbers.*not 1\n.*line \d+: .*\(x\[0\],\)",
        ),
        ({"physics": spoiled}, r"physics returns NaN.*\n.*line \d+: level = "),
        ({"physics": lambda x, u: (x[0], np.nan)}, r"physics returns NaN.*\n.*np\.nan"),
        ({"physics": lambda x, u: x + np.random.normal()}, "physics gives different results"),
        ({"residuals": lambda x, u: x}, "residuals cannot be compiled.*2 positional"),
        ({"residuals": lambda x, u, r: x - r[1]}, r"residuals cannot be compiled: index 1.*\n.*r\[1\]"),
        ({"residuals": lambda x, u, r: ()}, "at least one"),
        ({"constraints": 358}, "constraints must be a function"),
        ({"constraints": lambda x, u: x[1] <= 358}, "at most 0.*not a comparison"),
        ({"reference": lambda k: np.nan}, r"reference\(0\) must return finite"),
        ({"reference": lambda k: 1 / k}, r"reference\(0\) fails: division by zero\n.*1 / k"),
        ({"rest": [0]}, "rest must be"),
    ],
)
def test_a_faulty_function_gets_one_short_error_when_the_task_is_built(changes, cause):
    with pytest.raises(ValueError, match=cause) as error:
        make_task(**changes)
    assert str(error.value).count("\n") <= 1


def test_what_cannot_work_is_refused():
    with pytest.raises(ValueError, match=r"physics returns NaN or infinity at the observation.*\n.*np\.log"):
        make_agent(physics=lambda x, u: np.log(-x)).predict(START)
    with pytest.raises(ValueError, match="plan with ILQR or Collocation"):
        make_agent({"planner": CEM()})
    with pytest.raises(ValueError, match="Box with finite bounds"):
        ControlTask(gym.make("CartPole-v1"), **PROBLEM)
    with pytest.raises(ValueError, match="Caution is for a ControlTask"):
        SRFGPAgent(gym.make("Pendulum-v1"), risk=Caution())


def test_an_agent_that_cannot_leave_python_is_refused(tmp_path):
    with pytest.raises(ValueError, match="its model, ExactGP, would have to run there"):
        export_controller(make_agent({"model": ExactGP}), tmp_path)
    with pytest.raises(ValueError, match="pass observation="):
        export_controller(make_agent(), tmp_path)
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_the_c_library_acts_and_learns_as_python_does(tmp_path):
    agent = make_agent()
    export_controller(agent, tmp_path, observation=START)
    options = ["-Wall", "-Wextra", "-Werror", "example.c", "libsrfgp_controller.a"]
    subprocess.run(["cc", *options, "-lm"], cwd=tmp_path, check=True)
    checker = ["valgrind", "-q", "--error-exitcode=1"] if shutil.which("valgrind") else []
    assert subprocess.check_output([*checker, tmp_path / "a.out"], text=True).count("ok: ") == 10
    (library, state), u = loaded(tmp_path, "controller"), np.zeros(1)

    def step(k, x, applied=None):
        preview = np.array([PROBLEM["reference"](k + t) for t in range(31)])
        return library.srfgp_controller_step(state.ctypes, x.ctypes, applied, preview.ctypes, u.ctypes)

    x, rng, applied = START, np.random.default_rng(0), None
    for k in range(100):
        assert step(k, x, applied) == 0 and u == pytest.approx(agent.predict(x)[0], abs=1e-4)
        sent = u.copy() if k % 2 else u.round()
        agent.observe(x, sent, 0.0, after := plant(x, sent, rng))
        x, applied = after, None if k % 2 else sent.ctypes
    assert step(100, x) == 0 and step(101, np.array([0.5, np.nan])) == 3 and u == [300]
    state.tofile(tmp_path / "state.bin")
    read_state(fresh := make_agent(), tmp_path / "state.bin")
    assert fresh.task.next_state(HOT, [300]) == pytest.approx(agent.task.next_state(HOT, [300]))
    with pytest.raises(ValueError, match="another task"):
        read_state(make_agent(physics=exact), tmp_path / "state.bin")
