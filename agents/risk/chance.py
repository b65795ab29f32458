"""Constraints tightened by the covariance that the model's errors build up along a plan."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from srfgp.agents.models import snapshots
from srfgp.agents.planners.base import Planner
from srfgp.agents.planners.problem import Problem
from srfgp.agents.planners.stages import Paths, Shaping
from srfgp.agents.risk.base import Risk, quantile
from srfgp.support.arrays import fill
from srfgp.support.jit import hot

if TYPE_CHECKING:
    from srfgp.agents.tasks import AnyTask


@dataclass(frozen=True)
class ChanceConstraint(Risk):
    """Each constraint of each stage holds with `probability`, for the dynamics linearised along the plan.

    Noise is new at every step. The epistemic error is one draw that lasts the whole plan, so it adds up
    faster. Both spread under the feedback of the task's guess, if it has any. Only `Collocation` makes
    constraints hard; other planners charge for passing the tightened ones.
    """

    probability: float = 0.95
    tightens = True

    def __post_init__(self) -> None:
        quantile(self.probability)

    def check(self, task: "AnyTask", planner: Planner) -> None:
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
        G, limits = problem.disturbances(path), closed[1:, slopes.shape[1] - problem.n_constraints :]
        fresh, lasting = (
            (G * problem.model.aleatoric(path.Z)[:, None]) @ G.mT,
            G * np.sqrt(epistemic)[:, None],
        )
        _accumulate(closed[:-1, :nx].copy(), fresh, lasting, np.empty((nx, nx)))
        variances = np.sum(limits @ (fresh + lasting @ lasting.mT) * limits, axis=2)
        deviations = np.sqrt(np.vstack([np.zeros(problem.n_constraints), variances.clip(0.0)]))
        return problem.unshaped._replace(margins=quantile(self.probability) * deviations)


@hot
def _accumulate(A: np.ndarray, covariances: np.ndarray, drifts: np.ndarray, scratch: np.ndarray) -> None:
    """For x' = A x + e, turn each stage's own covariance and drift of e into those of x', in place."""
    for t in range(1, len(A)):
        fill(scratch, 0.0)
        _add_product(scratch, A[t], covariances[t - 1])
        _add_product(covariances[t], A[t], scratch.T)
        _add_product(drifts[t], A[t], drifts[t - 1])


@hot
def _add_product(target: np.ndarray, left: np.ndarray, right: np.ndarray) -> None:
    for i in range(len(left)):
        for k in range(len(right)):
            for j in range(right.shape[1]):
                target[i, j] += left[i, k] * right[k, j]
