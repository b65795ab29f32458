"""Sequential quadratic programming on states and controls together, with hard constraints."""

from dataclasses import dataclass

import numpy as np

from srfgp.agents.planners.base import Plan, Planner, PlanningError
from srfgp.agents.planners.ilqr import ILQR
from srfgp.agents.planners.problem import Problem
from srfgp.agents.planners.quadratic import Subproblem, solve_quadratic
from srfgp.agents.planners.stages import SLACK, Paths, Shaping
from srfgp.support.checks import whole_number

DAMPING = 10.0  # cost of moving a control across its whole range, in the first iteration
DAMPING_GROWTH = 20.0  # per iteration: the first improves the plan, and later ones mostly make it feasible


@dataclass(frozen=True)
class Collocation(Planner):
    """Each iteration solves the stages' affine models exactly, until the true ones hold too.

    iterations: the most per step.
    tolerance: of the constraints, in their own units, and of the dynamics, relative to 1 + |state|.

    States are joined by multiple shooting, or by collocation at each step's midpoint if the equations are
    `continuous`. With no feasible plan it reports a failure, and offers `ILQR`'s, which passes the
    constraints by as little as it can.
    """

    derivatives = strict = True
    iterations: int = 4
    tolerance: float = 1e-3

    def __post_init__(self) -> None:
        super().__post_init__()
        whole_number("iterations", self.iterations)
        if not self.tolerance > 0:
            raise ValueError(f"tolerance must be above 0, not {self.tolerance!r}")

    def plan(self, problem: Problem, previous: Plan | None) -> Plan:
        soft = None if previous is not None else _least_violating(problem, None)
        start = soft or previous
        assert start is not None
        path = problem.rollout(start)
        if found := self._solve(problem, path, start.gains):
            return found
        raise PlanningError("no plan meets the constraints", soft or _least_violating(problem, previous))

    def _solve(self, problem: Problem, path: Paths, gains: np.ndarray) -> Plan | None:
        shaping = problem.risk.shape(problem, path)
        unconstrained = shaping._replace(margins=np.full_like(shaping.margins, SLACK))
        for iteration in range(self.iterations + 1):
            cost = problem.cost(path, unconstrained)
            if not np.isfinite(cost):
                return None
            step = _subproblem(problem, path, shaping, unconstrained, DAMPING * DAMPING_GROWTH**iteration)
            gap = np.abs(step.defects / (1 + np.abs(path.X[1:]))).max()
            if iteration and max(gap, step.constraints.max(initial=0.0)) <= self.tolerance:
                return Plan(path.X, path.U[:-1], gains, cost)
            if iteration == self.iterations or (change := solve_quadratic(step)) is None:
                break
            X, U = path.X + change[:, : problem.nx], path.U[:-1] + change[:-1, problem.nx :]
            X[0] = problem.start
            path = problem.evaluate(X, U)
        return None


def _least_violating(problem: Problem, previous: Plan | None) -> Plan:
    try:
        return ILQR().plan(problem, previous)
    except PlanningError as error:
        if error.fallback is None:
            raise
        return error.fallback


def _subproblem(
    problem: Problem, path: Paths, shaping: Shaping, unconstrained: Shaping, damping: float
) -> Subproblem:
    nx, first = problem.nx, path.outputs.shape[1] - problem.n_constraints
    slopes, gradients, hessians = (array.copy() for array in problem.expand(path, unconstrained))
    hessians[:, nx:, nx:] += np.diag(damping * problem.work.stiffness)
    dynamics, defects = slopes[:-1, :nx], path.outputs[:-1, :nx] - path.X[1:]
    if getattr(problem.equations, "continuous", False):
        dynamics, defects = _collocate(problem, path)
    constraints = path.outputs[:, first:] + shaping.margins
    constraints[0, ~slopes[0, first:, nx:].any(axis=1)] = -1.0  # no control can change the present state
    room = problem.bounds[:, None] - path.U[:-1]
    return Subproblem(dynamics, defects, gradients, hessians, slopes[:, first:], constraints, room)


def _collocate(problem: Problem, path: Paths) -> tuple[np.ndarray, np.ndarray]:
    """Linearise x' = x + dt f((x + x') / 2, u), and solve it for the change of x'. `advance` is x + dt f."""
    nx, X = problem.nx, path.X
    middle = problem.evaluate(np.vstack([(X[:-1] + X[1:]) / 2, X[-1:]]), path.U[:-1])
    slopes = problem.linearize(middle, problem.unshaped)[:-1, :nx].copy()
    half = (slopes[:, :, :nx] - np.eye(nx)) / 2
    slopes[:, :, :nx] = np.eye(nx) + half
    defects = X[:-1] + middle.outputs[:-1, :nx] - middle.X[:-1] - X[1:]
    solved = np.linalg.solve(np.eye(nx) - half, np.dstack([slopes, defects]))
    return solved[:, :, :-1], solved[:, :, -1]
