"""Planners and risk measures, on small problems whose answers are known."""

from statistics import NormalDist

import gymnasium as gym
import numpy as np
import pytest
from scipy.linalg import solve_discrete_are
from scipy.optimize import minimize

from srfgp.agents import MPCAgent
from srfgp.agents.loop import Row
from srfgp.agents.models import Model
from srfgp.agents.planners import CEM, ILQR, LBFGS, MPPI, Collocation
from srfgp.agents.risk import ChanceConstraint, Mean, MonteCarlo, VariancePenalty
from srfgp.agents.tasks import Equations, Task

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
        self.goal, self.wall, self.cliff, self.horizon, self.continuous = (
            goal,
            wall,
            cliff,
            horizon,
            continuous,
        )
        self.low, self.high = np.array([-most]), np.array([most])

    def pose(self, observation, model, horizon, exploring):
        return self, observation

    def sample(self, transition):
        return None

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


def solve(planner, start=(1.0, 0.0), model=None, risk=None, repeats=1, **task):
    env = gym.Env()
    env.observation_space, env.action_space = gym.spaces.Box(-9, 9, (2,)), gym.spaces.Box(-50, 50, (1,))
    agent = MPCAgent(env, task=Cart(**task), model=model or Push(), planner=planner, risk=risk or Mean())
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
    assert sum(cost_terms(agent.problem, plan).values()) == pytest.approx(lqr(A, B)[1][0, 0] / 2, rel=0.1)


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
