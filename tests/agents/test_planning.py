"""Planners and risk measures, on small problems whose answers are known."""

from statistics import NormalDist

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.linalg import solve_discrete_are
from scipy.optimize import minimize

from srfgp.agents import MPCAgent
from srfgp.agents.loop import Row
from srfgp.agents.models import Model
from srfgp.agents.planners import CEM, ILQR, LBFGS, MPPI, Collocation
from srfgp.agents.planners.quadratic import Subproblem, solve_quadratic
from srfgp.agents.risk import ChanceConstraint, Mean, MonteCarlo, VariancePenalty
from srfgp.agents.tasks import Equations, Task
from srfgp.agents.tasks.wrappers import BareEnv

DT = 0.2
A, B = np.array([[1, DT], [0, 1]]), np.array([[0], [DT]])


class Push(Model):
    """The acceleration is the control, give or take."""

    def __init__(self, deviation=0.0, noise=0.0, growth=0.0):
        super().__init__(1, 1)
        self.deviation, self.noise, self.growth = deviation, noise, growth

    def update(self, X, Y):
        pass

    def predict(self, X):
        return np.array(X), self.deviation**2 + (self.growth * np.array(X)) ** 2

    @property
    def noise_variance(self):
        return np.array([self.noise**2])


class Cart(Equations, Task):
    """Bring a cart to `goal`, perhaps short of a wall or a cliff at 1."""

    input_dim = output_dim = 1

    def __init__(self, goal=0.0, most=50.0, wall=False, cliff=0.0, horizon=20, continuous=False):
        self.goal, self.wall, self.cliff = goal, wall, cliff
        self.horizon, self.continuous = horizon, continuous
        self.low, self.high = np.array([-most]), np.array([most])

    def pose(self, observation, model, horizon, exploring):
        return self, observation

    def target(self, transition):
        return (transition.next_observation - transition.observation)[1:] / DT

    def inputs(self, x, u):
        return (u[0],)

    def advance(self, x, u, y):
        return x[0] + DT * x[1], x[1] + DT * y[0]

    def cost(self, x, u, y, after):
        return self.cliff * (after[0] > 1)

    def residuals(self, x, u, t):
        return x[0] - self.goal, x[1], 0.3 * u[0]

    def constraints(self, x, t):
        return (x[0] - 1,) if self.wall else ()


def solve(planner, start=(1.0, 0.0), model=None, risk=None, repeats=1, cart=Cart, **task):
    env = BareEnv(2, [-50], [50])
    agent = MPCAgent(env, task=cart(**task), model=model or Push(), planner=planner, risk=risk or Mean())
    agent.predict(start)
    for _ in range(repeats - 1):
        agent.rows = [Row(planner.plan(agent.problem, agent.plans[0]))]
    return agent.plans[0], agent


def lqr(A, B):
    P = solve_discrete_are(A, B, np.eye(2), 0.09)
    return -np.linalg.solve(0.09 + B.T @ P @ B, B.T @ P @ A), P


@pytest.mark.parametrize("planner", [ILQR(), Collocation(), LBFGS(iterations=8)])
def test_planners_with_derivatives_match_lqr(planner):
    (gain, P), (plan, _) = lqr(A, B), solve(planner, horizon=40)
    np.testing.assert_allclose(plan.U[:15], plan.X[:15] @ gain.T, atol=2e-3)
    assert plan.cost == pytest.approx(P[0, 0] / 2, rel=1e-3)
    if isinstance(planner, ILQR):
        np.testing.assert_allclose(plan.gains[0], gain, rtol=1e-3)


def test_collocation_of_time_derivatives_matches_lqr_of_the_exact_discretisation():
    plan, _ = solve(Collocation(), continuous=True, repeats=3)
    exact = np.array([[DT**2 / 2], [DT]])  # the midpoint rule is exact for a double integrator
    np.testing.assert_allclose(plan.X[1:], plan.X[:-1] @ A.T + plan.U @ exact.T, atol=1e-4)
    assert plan.U[0] == pytest.approx(lqr(A, exact)[0][:, 0], rel=0.01)


@pytest.mark.parametrize("planner", [CEM(), MPPI()])
def test_sampling_planners_come_close_to_lqr(planner):
    plan, agent = solve(planner, most=3.0, repeats=15)
    cost = agent.problem.cost(agent.problem.rollout(plan), agent.problem.unshaped)
    assert cost == pytest.approx(lqr(A, B)[1][0, 0] / 2, rel=0.1)


@pytest.mark.parametrize(("planner", "wall"), [(ILQR(tolerance=0), False), (Collocation(), True)])
def test_bounds_and_hard_constraints_match_slsqp(planner, wall):
    def states(U):
        speeds = np.append(0, DT * np.cumsum(U))
        return np.append(0, DT * np.cumsum(speeds[:-1])), speeds

    def cost(U):
        return 0.5 * (np.sum((states(U)[0] - 2) ** 2 + states(U)[1] ** 2) + 0.09 * U @ U)

    limits = [{"type": "ineq", "fun": lambda U: 1 - states(U)[0]}] * wall
    best = minimize(cost, np.zeros(20), method="SLSQP", bounds=[(-1, 1)] * 20, constraints=limits, tol=1e-10)
    plan, _ = solve(planner, (0.0, 0.0), goal=2.0, most=1.0, wall=wall, repeats=10)
    assert cost(plan.U[:, 0]) == pytest.approx(best.fun, rel=2e-3)
    assert np.abs(plan.U).max() <= 1 + 1e-6 and (not wall or plan.X[:, 0].max() <= 1.001)


def test_an_infeasible_problem_is_counted_and_brakes():
    plan, agent = solve(Collocation(), (0.9, 3.0), most=1.0, wall=True)
    assert agent.failures == 1 and plan.U[0, 0] == pytest.approx(-1)


@pytest.mark.parametrize("source", ["noise", "deviation"])
def test_a_95_percent_chance_constraint_is_broken_5_percent_of_the_time(source):
    options = {"goal": 3.0, "wall": True, "repeats": 6, "horizon": 10}
    plan, _ = solve(Collocation(), (0.5, 0.0), Push(**{source: 0.2}), ChanceConstraint(0.95), **options)
    shape = (200_000, 10 if source == "noise" else 1)  # an epistemic error lasts
    pushes = plan.U[:, 0] + 0.2 * np.random.default_rng(0).standard_normal(shape)
    positions = 0.5 + DT * np.cumsum(DT * np.cumsum(pushes, axis=1), axis=1)[:, :-1]
    assert np.mean(positions > 1, axis=0).max() == pytest.approx(0.05, abs=0.002)
    assert NormalDist().inv_cdf(0.95) * positions[:, -1].std() == pytest.approx(1 - plan.X[-1, 0], rel=0.02)


def test_beside_a_cliff_monte_carlo_keeps_its_distance_and_mean_does_not():
    def nearest(risk, deviation):
        options = {"goal": 2.0, "cliff": 30.0, "most": 2.0, "horizon": 10, "repeats": 3}
        return 1 - solve(CEM(), (0.7, 0.0), Push(deviation), risk, **options)[0].X[-1, 0]

    gaps = [nearest(MonteCarlo(draws=30), deviation) for deviation in (0.01, 0.1, 0.3)]
    assert gaps[0] + 0.1 < gaps[1] < gaps[2] - 0.1
    assert nearest(Mean(), 0.01) == nearest(Mean(), 0.3) < 0.05


@pytest.mark.parametrize("planner", [ILQR(), CEM()])
def test_the_variance_penalty_avoids_controls_that_the_model_is_unsure_of(planner):
    plans = [
        solve(planner, model=Push(0.01, growth=1.0), risk=risk, most=3.0, repeats=3)[0]
        for risk in (Mean(), VariancePenalty(3))
    ]
    assert np.abs(plans[1].U[4::5]).sum() < 0.7 * np.abs(plans[0].U[4::5]).sum()


@pytest.mark.parametrize("planner", [ILQR(), CEM(), MPPI(), LBFGS(), Collocation()])
def test_a_model_that_predicts_nan_gives_a_counted_safe_action(planner):
    model = Push()
    model.predict = lambda X: (np.full(np.shape(X), np.nan), np.zeros(np.shape(X)))
    model.linearize = lambda X: (np.full((len(X), 1), np.nan), np.full((len(X), 1, 1), np.nan))
    _, agent = solve(planner, model=model)
    assert agent.predict([1.0, 0.0])[0] == [0] and agent.failures == 2


class Curved(Cart):
    """The same costs as `cost` and `terminal_cost`, with the infinite horizon's at the end."""

    def residuals(self, x, u, t):
        return ()

    def cost(self, x, u, y, after):
        return 0.5 * (x[0] ** 2 + x[1] ** 2 + 0.09 * u[0] ** 2)

    def terminal_cost(self, x):
        return 0.5 * np.sum(x * (lqr(A, B)[1] @ x), axis=0)


@pytest.mark.parametrize(
    ("planner", "error"),
    [(ILQR(), 1e-3), (Collocation(), 0.01), (LBFGS(), 1e-3), (CEM(), 0.1), (MPPI(), 0.1)],
)
def test_the_riccati_terminal_cost_makes_two_steps_as_good_as_for_ever(planner, error):
    (gain, P), (plan, _) = lqr(A, B), solve(planner, cart=Curved, horizon=2, most=5.0, repeats=2)
    assert plan.U[0] == pytest.approx(gain[:, 0], rel=error)
    assert plan.cost == pytest.approx(P[0, 0] / 2, rel=error / 10)


def test_the_curvature_of_a_cost_gives_lqr_its_gains():
    plan, _ = solve(ILQR(iterations=1), cart=Curved, horizon=5)
    np.testing.assert_allclose(plan.gains[:, 0], np.tile(lqr(A, B)[0], (5, 1)), rtol=1e-3)


class Limited(Cart):
    """The faster it goes, the less it can push."""

    def control_constraints(self, x, u, t):
        return (100 * (u[0] + x[1] - 1),)


@pytest.mark.parametrize(("planner", "error"), [(Collocation(), 1e-4), (ILQR(tolerance=0), 0.02)])
def test_an_active_control_constraint_sets_the_control(planner, error):
    plan, _ = solve(planner, (0.0, 0.0), cart=Limited, goal=8.0, repeats=5)
    np.testing.assert_allclose(plan.U[:8, 0], (1 - DT) ** np.arange(8), atol=error)


@pytest.mark.parametrize("planner", [ILQR(), CEM(), MPPI(), LBFGS(), Collocation()])
@settings(max_examples=5)
@given(st.tuples(st.floats(-9, 9), st.floats(-9, 9)), st.floats(-3, 3), st.floats(0, 2))
def test_any_plan_keeps_its_bounds_and_follows_the_dynamics(planner, start, low, span):
    def cart():
        task = Cart(horizon=5)
        task.low, task.high = np.array([low]), np.array([low + span])
        return task

    plan, agent = solve(planner, start, cart=cart)
    assert not agent.failures and low - 1e-6 <= plan.U.min() <= plan.U.max() <= low + span + 1e-6
    np.testing.assert_allclose(plan.X, [start, *plan.X[:-1] @ A.T + plan.U @ B.T], atol=1e-4)


@given(st.integers(0, 2**32))
def test_the_interior_point_method_matches_slsqp(seed):
    normal, (T, nx, nw, nc) = np.random.default_rng(seed).normal, (3, 2, 4, 2)
    F, d, g = normal(size=(T, nx, nw)), 0.1 * normal(size=(T, nx)), 3 * normal(size=(T + 1, nw))
    roots, C = normal(size=(T + 1, nw, nw)), normal(size=(T + 1, nc, nw))
    H, room = roots @ roots.mT + 0.1 * np.eye(nw), np.multiply.outer([-1.0, 0.5], np.ones((T, 2)))

    def changes(U):
        W = np.zeros((T + 1, nw))
        W[:-1, nx:] = U.reshape(T, -1)
        for t in range(T):
            W[t + 1, :nx] = F[t] @ W[t] + d[t]
        return W

    def cost(U):
        return np.sum(changes(U) * (g + 0.5 * np.matvec(H, changes(U))))

    c = -np.matvec(C, changes(np.zeros(2 * T))) - 0.3
    limits = {"type": "ineq", "fun": lambda U: -(np.matvec(C, changes(U)) + c).ravel()}
    best = minimize(
        cost, np.zeros(2 * T), method="SLSQP", bounds=[(-1, 0.5)] * 6, constraints=limits, tol=1e-9
    )
    np.testing.assert_allclose(
        solve_quadratic(Subproblem(F, d, g, H, C, c, room)), changes(best.x), atol=0.01
    )
    assert solve_quadratic(Subproblem(F, d, g, H, C, c + 100, room)) is None


@pytest.mark.parametrize(
    ("name", "method", "cause"),
    [
        ("inputs", lambda self, x, u: (x[0], u[0]), "inputs must return 1 numbers"),
        ("advance", lambda self, x, u, y: (x[0],), "advance must return 2 numbers"),
        ("advance", lambda self, x, u, y: (x[0], y[1]), "advance does not fit 2 states"),
        ("cost", lambda self, x, u, y, after: x, "cost must return one number"),
        ("terminal_cost", lambda self, x: x, "terminal_cost must return one number"),
        ("residuals", lambda self, x, u, t: x[0], "residuals must return a tuple"),
        ("control_constraints", lambda self, x, u, t: u[0], "control_constraints must return a tuple"),
    ],
)
def test_wrong_shapes_are_refused_when_the_agent_is_built(name, method, cause):
    with pytest.raises(ValueError, match=cause):
        MPCAgent(BareEnv(2, [-1], [1]), task=type("Wrong", (Cart,), {name: method})(), model=Push())


def test_a_sample_that_disagrees_with_the_inputs_is_refused():
    class Wrong(Cart):
        def sample(self, transition):
            return transition.observation[:1], [0.0]

    agent = MPCAgent(BareEnv(2, [-50], [50]), task=Wrong(), model=Push())
    with pytest.raises(ValueError, match="write target in place of sample"):
        agent.observe([1, 0], agent.predict([1, 0])[0], 0.0, [1, -1])


def test_a_target_is_learned_at_the_equations_inputs():
    model, samples = Push(), []
    model.update = lambda *sample: samples.append(sample)
    MPCAgent(BareEnv(2, [-50], [50]), task=Cart(), model=model).observe([1, 0], [3], 0.0, [1, 1])
    np.testing.assert_allclose(samples, [[[3], [1 / DT]]])
