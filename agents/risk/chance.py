"""Constraints tightened by the covariance that the model's errors build up along a plan."""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np

from srfgp.agents.models import snapshots
from srfgp.agents.planners.base import Planner
from srfgp.agents.planners.problem import Problem
from srfgp.agents.planners.stages import Paths, Shaping
from srfgp.agents.risk.base import Risk
from srfgp.support.jit import compiled


@dataclass(frozen=True)
class ChanceConstraint(Risk):
    """Each constraint of each stage holds with `probability`, for the dynamics linearised along the plan.

    Noise is new at every step. The epistemic error is one draw that lasts the whole plan, so it adds up
    faster. Both spread under the feedback of the task's guess, if it has any. Only `Collocation` makes
    constraints hard; other planners charge for passing the tightened ones.
    """

    probability: float = 0.95

    def __post_init__(self) -> None:
        if not 0.5 <= self.probability < 1:
            raise ValueError(f"probability must be at least 0.5 and below 1, not {self.probability!r}")

    def check(self, task: Any, planner: Planner) -> None:
        if not task.constrained:
            raise ValueError(
                f"ChanceConstraint tightens constraints, and {type(task).__name__} has none: "
                "use VariancePenalty or MonteCarlo, or write a task with constraints"
            )

    def shape(self, problem: Problem, path: Paths) -> Shaping:
        if not np.isfinite(path.outputs).all():
            return problem.unshaped
        slopes, nx = problem.linearize(path, problem.unshaped), problem.nx
        closed, epistemic = slopes[:, :, :nx].copy(), np.empty_like(path.Y)
        closed[:-1] += slopes[:-1, :, nx:] @ problem.guess().gains
        snapshots.variance(problem.snapshot, path.Z, epistemic)
        variances = _constraint_variances(
            closed[:-1, :nx].copy(),
            problem.disturbances(path),
            np.sqrt(epistemic),
            problem.model.aleatoric(path.Z),
            closed[:, slopes.shape[1] - problem.n_constraints :].copy(),
        )
        return problem.unshaped._replace(margins=NormalDist().inv_cdf(self.probability) * np.sqrt(variances))


@compiled()
def _constraint_variances(
    A: np.ndarray, G: np.ndarray, epistemic: np.ndarray, noise: np.ndarray, C: np.ndarray
) -> np.ndarray:
    """For x' = A x + G e and constraints C x, where e has lasting deviations and fresh variances, (T, ny)."""
    covariance, drift = np.zeros(A[0].shape), np.zeros(G[0].shape)
    variances = np.zeros(C.shape[:2])
    for t in range(len(A)):
        covariance = A[t] @ covariance @ A[t].T + (G[t] * noise[t]) @ G[t].T
        drift = A[t] @ drift + G[t] * epistemic[t]
        variances[t + 1] = np.sum((C[t + 1] @ (covariance + drift @ drift.T)) * C[t + 1], axis=1)
    return np.maximum(variances, 0.0)
