"""Iterative LQR with bounded controls, warm-started from step to step."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from srfgp.agents.planners.base import Plan, Planner, PlanningError
from srfgp.agents.planners.problem import Problem
from srfgp.agents.planners.riccati import backward
from srfgp.agents.planners.stages import Course, total_costs
from srfgp.agents.planners.strict import StrictSolver
from srfgp.agents.planners.work import Work, copy_course, expand, follow, make_course, write_guess
from srfgp.support.arrays import copy
from srfgp.support.checks import whole_number
from srfgp.support.jit import hot, kernel

FRACTIONS = (1.0, 0.4, 0.1)  # of the Newton step, tried in turn
LEAST_DAMPING, MOST_DAMPING = 1e-3, 1e6  # cost of moving a control across its whole range
WARM, REGUIDED, COLD = range(3)  # starts: the last plan, that under the guess's feedback, and the guess


@dataclass(frozen=True)
class ILQR(Planner):
    """Gauss-Newton steps on the whole trajectory, by a Riccati recursion and a line search.

    iterations: the most per step. The plan goes on improving over the following steps.
    tolerance: stop once an iteration lowers the cost by less than this share of it.
    restart: when the cost has risen by this share since the last step, also solve from the task's cautious
        guess and keep the better plan.
    rescue: times `iterations`, the most for such a solve or a first one. It sets the slowest step's time.

    Where the equations are `strict`, as a `ControlTask`'s are, its steps keep the constraints. With no
    feasible plan it reports a failure, and offers the one that passes them least.
    """

    derivatives = strict = True
    iterations: int = 3
    tolerance: float = 0.02
    restart: float = 0.3
    rescue: int = 3

    def __post_init__(self) -> None:
        super().__post_init__()
        whole_number("iterations", self.iterations)
        whole_number("rescue", self.rescue)
        if not (self.tolerance >= 0 and self.restart >= 0):
            raise ValueError("tolerance and restart must be at least 0")

    @property
    def kernel(self) -> "Solver":
        return Solver(int(self.iterations), float(self.tolerance), float(self.restart), int(self.rescue))

    @property
    def strict_kernel(self) -> StrictSolver:
        return StrictSolver(*self.kernel)

    def plan(self, problem: Problem, previous: Plan | None) -> Plan:
        found = make_course(problem.horizon, problem.nx, problem.nu)
        last = previous or Plan(found.X, found.U, found.gains, np.nan)
        warm = last.course, last.cost, last.memory.get("damping", 0.0)
        parts = problem.equations, problem.snapshot, problem.risk.shaper(problem), problem.work
        solver = self.strict_kernel if problem.strict else self.kernel
        cost, damping, failed = solver.improve(*parts, problem.start, *warm, found)
        if math.isnan(cost):
            raise PlanningError("the model's predictions are not finite")
        plan = Plan(*found, cost, memory={"damping": damping})
        if failed:
            raise PlanningError("no plan meets the constraints", plan)
        return plan


@kernel
class Solver(NamedTuple):
    iterations: int
    tolerance: float
    restart: float
    rescue: int

    def improve(
        self,
        equations: Any,
        model: Any,
        risk: Any,
        work: Work,
        start: np.ndarray,
        previous: Course,
        cost: float,
        damping: float,
        found: Course,
    ) -> tuple[float, float, bool]:
        """Write a plan into `found`. Return its cost, the next damping, and whether the solve failed.

        A cost of NaN, given or returned, stands for no plan.
        """
        best, alarm, kept = np.inf, cost + self.restart * abs(cost), damping
        for origin in range(COLD if math.isnan(cost) else WARM, COLD + 1):
            course, effort = previous, 1
            if origin != WARM:
                write_guess(equations, start, work.guess)
                course = work.guess if origin == COLD else Course(previous.X, previous.U, work.guess.gains)
                effort, damping = self.rescue, 0.0
            cost, damping = _solve(self, equations, model, risk, work, start, course, effort, damping)
            if cost < best:
                best, kept = cost, damping
                copy_course(found, Course(work.path.X, work.path.U[:-1], work.gains))
            if best <= alarm and best < np.inf:
                break
        return best if best < np.inf else np.nan, kept, best == np.inf


@hot
def _solve(
    solver: Solver,
    equations: Any,
    model: Any,
    risk: Any,
    work: Work,
    start: np.ndarray,
    course: Course,
    effort: int,
    damping: float,
) -> tuple[float, float]:
    """Leave the improved `course` in `work.path` and `work.gains`. Return its cost and the next damping."""
    sizes, path, trial, shaping = work.sizes, work.path, work.trial, work.shaping
    follow(sizes, equations, model, start, course, work.change, 0.0, work.bounds, path)
    risk.shape(model, path, shaping)
    cost, damping = total_costs(path, shaping, work.costs), max(damping, LEAST_DAMPING)
    if not math.isfinite(cost):
        return np.inf, damping
    reference = Course(path.X, path.U[:-1], work.gains)
    for _ in range(effort * solver.iterations):
        expand(sizes, equations, model, path, shaping, work.expansion)
        quadratic = work.expansion.slopes, work.expansion.gradients, work.expansion.hessians
        backward(sizes, reference, work.bounds, damping, work.stiffness, quadratic, work.riccati, work.change)
        factor, before = 10.0, cost
        for fraction in FRACTIONS:
            follow(sizes, equations, model, start, reference, work.change, fraction, work.bounds, trial)
            fall = before - total_costs(trial, shaping, work.costs)
            if fall > 0:
                cost, factor = before - fall, 0.3 if fraction == 1.0 else 3.0
                for part in range(len(path)):
                    copy(path[part], trial[part])
                break
        if cost < before and effort > 1:  # the path may have moved far from where the risk was measured
            risk.shape(model, path, shaping)
            cost = total_costs(path, shaping, work.costs)
        damping = min(max(damping * factor, LEAST_DAMPING), MOST_DAMPING)
        if abs(fall) < solver.tolerance / effort**2 * abs(cost):
            break
    return cost, damping
