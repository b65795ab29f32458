"""Single shooting with torch's L-BFGS. Gradients come from the adjoint recursion, not from autograd."""

import math
from dataclasses import dataclass

import numpy as np

from srfgp.agents.planners.base import Plan, Planner, PlanningError
from srfgp.agents.planners.problem import Problem
from srfgp.agents.planners.stages import Paths, Shaping
from srfgp.support.checks import whole_number
from srfgp.support.imports import require
from srfgp.support.jit import hot

COLD_ITERATIONS = 10  # times `iterations`, when there is no plan to start from
MOST_COST = 1e30  # torch squares what it is given
EVALUATIONS = 4  # per iteration at most; torch's own 1.25 would end the first line search early


@dataclass(frozen=True)
class LBFGS(Planner):
    """Quasi-Newton steps on the controls alone, from the last plan.

    iterations: the most per step. The plan goes on improving over the following steps.
    restart: when the cost has risen by this share since the last step, also solve from the task's cautious
        guess and keep the better plan.

    The variables are changes to the controls, applied under the feedback of the task's guess. Without it an
    early control swings all later states, and two iterations achieve next to nothing.
    """

    derivatives = averages = True
    iterations: int = 2
    restart: float = 0.3

    def __post_init__(self) -> None:
        super().__post_init__()
        whole_number("iterations", self.iterations)
        if not self.restart >= 0:
            raise ValueError("restart must be at least 0")

    def check(self) -> None:
        require("torch", "torch")

    def plan(self, problem: Problem, previous: Plan | None) -> Plan:
        guess, scenarios = problem.guess(), problem.risk.scenarios(problem)
        if previous is None:
            best = _Shooting(scenarios, guess).solve(COLD_ITERATIONS * self.iterations)
        else:
            best = _Shooting(scenarios, Plan(previous.X, previous.U, guess.gains)).solve(self.iterations)
            if best.cost > previous.cost + self.restart * abs(previous.cost):
                fresh = _Shooting(scenarios, guess).solve(self.iterations)
                best = fresh if fresh.cost < best.cost else best
        if best.cost == math.inf:
            raise PlanningError("the model's predictions are not finite")
        return best


class _Shooting:
    """The mean cost of a plan over some problems, as a function of changes to its controls."""

    def __init__(self, scenarios: list[Problem], plan: Plan) -> None:
        self.scenarios, self.problem = scenarios, scenarios[0]
        self.path = self.problem.rollout(plan)
        self.reference = Plan(self.path.X, self.path.U[:-1], plan.gains)
        self.shaping: Shaping = self.problem.risk.shape(self.problem, self.path)
        self.cost = math.inf

    def solve(self, iterations: int) -> Plan:
        torch = require("torch", "torch")
        span = self.problem.bounds[1] - self.problem.bounds[0]
        variables = torch.zeros(self.reference.U.shape, dtype=torch.float64)
        variables.grad = torch.zeros_like(variables)
        values, gradient = variables.numpy(), variables.grad.numpy()

        def evaluate() -> float:
            paths = [scenario.rollout(self.reference, values * span) for scenario in self.scenarios]
            cost = sum(self.problem.cost(path, self.shaping) for path in paths) / len(paths)
            gradient[:] = 0.0
            if not abs(cost) < MOST_COST:  # the line search backs away from a high value, but not from NaN
                return min(self.cost + abs(self.cost) + 1.0, MOST_COST)
            if cost < self.cost:
                self.path, self.cost = paths[0], cost
            for scenario, path in zip(self.scenarios, paths, strict=True):
                gradient[:] += self.gradient(scenario, path) * (span / len(paths))
            return cost

        optimiser = torch.optim.LBFGS(
            [variables], max_iter=iterations, max_eval=EVALUATIONS * iterations, line_search_fn="strong_wolfe"
        )
        optimiser.step(evaluate)
        return Plan(self.path.X, self.path.U[:-1], self.reference.gains, self.cost)

    def gradient(self, problem: Problem, path: Paths) -> np.ndarray:
        """d(cost)/d(change), (T, nu)."""
        slopes, gradients, _ = problem.expand(path, self.shaping)
        _adjoint(path.U, problem.bounds, self.reference.gains, slopes, gradients)
        return gradients[:-1, problem.nx :]


@hot
def _adjoint(
    U: np.ndarray, bounds: np.ndarray, gains: np.ndarray, slopes: np.ndarray, gradients: np.ndarray
) -> None:
    """Turn each stage's own gradient into that of the cost from there on, in place."""
    horizon, nu, nx = gains.shape
    for t in range(horizon - 1, -1, -1):
        for i in range(nx + nu):
            for k in range(nx):
                gradients[t, i] += slopes[t, k, i] * gradients[t + 1, k]
        for j in range(nu):
            push = gradients[t, nx + j]
            if (U[t, j] <= bounds[0, j] and push > 0) or (U[t, j] >= bounds[1, j] and push < 0):
                gradients[t, nx + j] = 0.0
            for i in range(nx):
                gradients[t, i] += gains[t, j, i] * gradients[t, nx + j]
