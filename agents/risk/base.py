"""The risk measures that need only the mean trajectory."""

import dataclasses
import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from srfgp.agents.planners.base import Plan
from srfgp.agents.planners.problem import Problem
from srfgp.agents.planners.rollouts import Rollouts, simulate, uncertainties
from srfgp.agents.planners.stages import Shaping, Trajectory
from srfgp.support.jit import hot

Judge = Callable[[np.ndarray], Rollouts]  # of candidate controls (n, T, nu)


@dataclass(frozen=True)
class Risk:
    def shape(self, problem: Problem, path: Trajectory) -> Shaping:
        """This measure near `path`, in the form that planners with derivatives use."""
        return problem.unshaped

    def judge(self, problem: Problem, reference: Plan) -> Judge:
        """This measure for sampling planners. By default it is `shape`, taken along `reference`."""
        offset, slope, margins = self.shape(problem, problem.rollout(reference))

        def shaped(candidates: np.ndarray) -> Rollouts:
            rollouts = simulate(problem, reference, candidates, margins=margins)
            residuals = offset[:, None] + np.einsum("ti,itn->tn", slope, rollouts.Z)
            return rollouts._replace(prices=rollouts.prices + 0.5 * np.nansum(residuals**2, axis=0))

        return shaped

    def scenarios(self, problem: Problem) -> list[Problem]:
        """Problems that differ only in their model. A plan's price is the mean of its prices in them."""
        return [problem]

    def check(self, task: Any, planner: Any) -> None:
        """Raise a ValueError, with the reason, if this measure cannot work with those parts."""

    def settings(self) -> dict[str, Any]:
        return dataclasses.asdict(self)


@dataclass(frozen=True)
class Mean(Risk):
    """Plan as if the model's mean were the truth."""

    def judge(self, problem: Problem, reference: Plan) -> Judge:
        return functools.partial(simulate, problem, reference)


@dataclass(frozen=True)
class VariancePenalty(Risk):
    """Add `weight` times the model's predictive deviation, as a share of its prior's, to each stage's cost.

    A weight of None takes the task's, which suits the scale of its cost.
    """

    weight: float | None = None

    def __post_init__(self) -> None:
        if self.weight is not None and not 0 <= self.weight < np.inf:
            raise ValueError(f"weight must be a number of at least 0, not {self.weight!r}")

    def _weight(self, problem: Problem) -> float:
        if self.weight is not None:
            return float(self.weight)
        return problem.task.risk_weight * (1.0 if problem.exploring else problem.task.careful_risk)

    def shape(self, problem: Problem, path: Trajectory) -> Shaping:
        stride, (stages, inputs) = problem.task.risk_stride, path.Z.shape
        points = path.Z[::stride].copy()
        deviation, gradient = problem.model.uncertainty_gradient(points)
        weight = self._weight(problem)
        offset, slope = np.empty(stages), np.empty((stages, inputs))
        _write_residual(weight, points, deviation, gradient, stride, offset, slope)
        return Shaping(offset, slope, problem.unshaped.margins)

    def judge(self, problem: Problem, reference: Plan) -> Judge:
        weight = self._weight(problem)

        def penalised(candidates: np.ndarray) -> Rollouts:
            rollouts = simulate(problem, reference, candidates)
            deviations, stages = uncertainties(problem.model, rollouts.Z)
            return rollouts._replace(prices=rollouts.prices + weight * stages * deviations.sum(axis=0))

        return penalised


@hot
def _write_residual(
    weight: float,
    points: np.ndarray,
    deviation: np.ndarray,
    gradient: np.ndarray,
    stride: int,
    offset: np.ndarray,
    slope: np.ndarray,
) -> None:
    """Write each stage's residual r, whose ½r² has the penalty's gradient and cannot fall for ever."""
    for t in range(len(offset)):
        row = t // stride
        scale = np.sqrt(weight / (deviation[row] + 1e-12))
        offset[t] = scale * deviation[row]
        for i in range(points.shape[1]):
            slope[t, i] = scale * gradient[row, i]
            offset[t] -= slope[t, i] * points[row, i]
