"""Iterative LQR with bounded controls, warm-started from step to step."""

import math
from dataclasses import dataclass

import numpy as np

from srfgp.agents.planners.base import Plan, Planner, PlanningError
from srfgp.agents.planners.problem import Problem
from srfgp.agents.planners.riccati import backward
from srfgp.agents.planners.stages import price
from srfgp.support.checks import whole_number

FRACTIONS = (1.0, 0.4, 0.1)  # of the Newton step, tried in turn
LEAST_DAMPING, MOST_DAMPING = 1e-3, 1e6  # price of moving a control across its whole range
RESCUE = 3  # times the usual effort, when there is no plan to start from or the last one has gone bad


@dataclass(frozen=True)
class ILQR(Planner):
    """Gauss-Newton steps on the whole trajectory, by a Riccati recursion and a line search.

    iterations: the most per step. The plan goes on improving over the following steps.
    tolerance: stop once an iteration lowers the price by less than this share of it.
    restart: when the price has risen by this share since the last step, also solve from the task's cautious
        guess and keep the better plan.
    """

    derivatives = True
    iterations: int = 3
    tolerance: float = 0.02
    restart: float = 0.3

    def __post_init__(self) -> None:
        super().__post_init__()
        whole_number("iterations", self.iterations)
        if not (self.tolerance >= 0 and self.restart >= 0):
            raise ValueError("tolerance and restart must be at least 0")

    def plan(self, problem: Problem, previous: Plan | None) -> Plan:
        if previous is None:
            best = self._solve(problem, problem.guess(), RESCUE)
        else:
            best = self._solve(problem, previous)
            alarm = previous.cost + self.restart * abs(previous.cost)
            if best.cost > alarm:
                guess = problem.guess()
                for start in (Plan(previous.X, previous.U, guess.gains), guess):
                    if best.cost > alarm:
                        fresh = self._solve(problem, start, RESCUE)
                        best = fresh if fresh.cost < best.cost else best
        if best.cost == math.inf:
            raise PlanningError("the model's predictions are not finite")
        return best

    def _solve(self, problem: Problem, plan: Plan, effort: int = 1) -> Plan:
        iterations, tolerance = effort * self.iterations, self.tolerance / effort**2
        path = problem.rollout(plan)
        shaping = problem.risk.shape(problem, path)
        cost, damping = price(path, shaping), plan.memory.get("damping", LEAST_DAMPING)
        if not math.isfinite(cost):
            return Plan(path.X, path.U, plan.gains)
        gains, change = np.empty_like(plan.gains), np.empty_like(plan.U)
        for _ in range(iterations):
            expansion, dampings = problem.expand(path, shaping), damping * problem.stiffness
            backward(
                problem.sizes, path.U, problem.bounds, dampings, expansion, problem.workspace, change, gains
            )
            reference, fall = Plan(path.X, path.U, gains), 0.0
            for fraction in FRACTIONS:
                trial = problem.rollout(reference, change, fraction)
                trial_cost = price(trial, shaping)
                if trial_cost < cost:
                    path, cost, fall = trial, trial_cost, cost - trial_cost
                    break
            if fall and effort > 1:  # the path may have moved far from where the risk was measured
                shaping = problem.risk.shape(problem, path)
                cost = price(path, shaping)
            factor = 10.0 if not fall else 0.3 if fraction == 1.0 else 3.0
            damping = min(max(damping * factor, LEAST_DAMPING), MOST_DAMPING)
            if (fall or trial_cost - cost) < tolerance * abs(cost):
                break
        return Plan(path.X, path.U, gains, cost, memory={"damping": damping})
