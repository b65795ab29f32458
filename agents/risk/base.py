"""The risk measures that need only the mean trajectory."""

import dataclasses
from dataclasses import dataclass
from typing import Any

import numpy as np

from srfgp.agents.planners.problem import Problem
from srfgp.agents.planners.stages import Shaping, Trajectory
from srfgp.support.jit import hot


@dataclass(frozen=True)
class Risk:
    def shape(self, problem: Problem, path: Trajectory) -> Shaping:
        """This measure near `path`, in the form that planners with derivatives use."""
        return problem.unshaped

    def scenarios(self, problem: Problem) -> list[Problem]:
        """Problems that differ only in their model. A plan's price is the mean of its prices in them."""
        return [problem]

    def check(self, planner: Any) -> None:
        """Raise a ValueError, with the reason, if this measure cannot work with `planner`."""

    def settings(self) -> dict[str, Any]:
        return dataclasses.asdict(self)


@dataclass(frozen=True)
class Mean(Risk):
    """Plan as if the model's mean were the truth."""


@dataclass(frozen=True)
class VariancePenalty(Risk):
    """Add `weight` times the model's predictive deviation, as a share of its prior's, to each stage's cost.

    A weight of None takes the task's, which suits the scale of its cost.
    """

    weight: float | None = None

    def __post_init__(self) -> None:
        if self.weight is not None and not 0 <= self.weight < np.inf:
            raise ValueError(f"weight must be a number of at least 0, not {self.weight!r}")

    def shape(self, problem: Problem, path: Trajectory) -> Shaping:
        deviation, gradient = problem.model.uncertainty_gradient(path.Z)
        weight = problem.task.risk_weight if self.weight is None else float(self.weight)
        _as_residual(weight, path.Z, deviation, gradient)
        return Shaping(deviation, gradient, problem.unshaped.margins)


@hot
def _as_residual(weight: float, Z: np.ndarray, deviation: np.ndarray, gradient: np.ndarray) -> None:
    """Rewrite, in place, as the residual r whose ½r² has the penalty's gradient and cannot fall for ever."""
    for t in range(len(Z)):
        scale = np.sqrt(weight / (deviation[t] + 1e-12))
        deviation[t] *= scale
        for i in range(Z.shape[1]):
            gradient[t, i] *= scale
            deviation[t] -= gradient[t, i] * Z[t, i]
