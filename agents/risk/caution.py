"""A back-off from every limit, which shrinks as the model earns it."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from srfgp.agents.planners.base import Planner
from srfgp.agents.planners.problem import Problem
from srfgp.agents.planners.stages import Paths, Shaping, Sizes
from srfgp.agents.planners.strict import find_feedback, gather
from srfgp.agents.planners.work import Work
from srfgp.agents.risk.base import Risk, quantile
from srfgp.support.arrays import fill
from srfgp.support.jit import hot, kernel
from srfgp.support.simd import element, load, store

if TYPE_CHECKING:
    from srfgp.agents.tasks import AnyTask

MOST_RESERVE = 0.3  # of a control's range, at each end


@dataclass(frozen=True)
class Caution(Risk):
    """For a `ControlTask`: tighten its constraints by how far the plant may stray from the plan.

    probability: that each constraint holds at each stage, for the dynamics linearised along the plan.

    Errors spread under the feedback that the cost calls for. Feedback needs room to act, so later controls
    also keep clear of their bounds. The present control never does.
    """

    probability: float = 0.99

    def __post_init__(self) -> None:
        quantile(self.probability)

    def check(self, task: "AnyTask", planner: Planner) -> None:
        if not task.doubts:
            raise ValueError(f"Caution is for a ControlTask: give {type(task).__name__} a ChanceConstraint")

    def shaper(self, problem: Problem) -> "_Margins":
        nx, nw, stages = problem.nx, problem.nx + problem.nu, problem.horizon
        deviations = quantile(self.probability) * bool(problem.n_constraints)
        scratch = map(np.zeros, [(2, stages, nx), (3, nx, nx), (nx, nx), (nw,)])
        return _Margins(deviations, *scratch)

    def shape(self, problem: Problem, path: Paths) -> Shaping:
        shaping, shaper = Shaping(*map(np.zeros_like, problem.unshaped)), self.shaper(problem)
        work = problem.work._replace(path=path)
        costed = shaping._replace(margins=work.limits.switched_off)
        if shaper.deviations and np.isfinite(cost := problem.cost(path, costed)):
            gather(work.limits, path, problem.expand(path, costed)[0], work.bounds)
            find_feedback(work, cost)
            work.limits.margins[:] = 0.0
            shaper.tighten(problem.equations, problem.snapshot, work)
            shaping.margins[:] = work.limits.margins[:, : problem.n_constraints]
        return shaping


@kernel
class _Margins(NamedTuple):
    deviations: float
    errors: np.ndarray  # (2, T, nx), the deviations of each step's fresh and lasting errors
    spreads: np.ndarray  # (3, nx, nx) scratch, like the next two
    closed: np.ndarray
    row: np.ndarray

    def shape(self, model: Any, path: Paths, shaping: Shaping) -> None:
        """It adds nothing to the cost."""

    def tighten(self, equations: Any, model: Any, work: Work) -> None:
        if self.deviations:
            equations.doubt(model, work.path.Z, self.errors[0], self.errors[1])
            _spread(
                self,
                work.sizes,
                work.expansion.slopes,
                work.limits.feedback,
                work.bounds,
                work.limits.margins,
            )


@hot
def _spread(
    own: _Margins,
    sizes: Sizes,
    slopes: np.ndarray,
    gains: np.ndarray,
    bounds: np.ndarray,
    margins: np.ndarray,
) -> None:
    """Fresh errors add up as a covariance. Each state's lasting error is one draw, and adds up as a drift."""
    nx, nu, states = len(sizes.states), len(sizes.controls), sizes.states
    covariance, drifts, product = own.spreads[0], own.spreads[1], own.spreads[2]
    closed, row, count = own.closed, own.row, margins.shape[1] - 2 * nu
    fill(own.spreads, 0.0)
    for t in range(len(slopes)):
        K = gains[min(t, len(gains) - 1)]
        for k in range(count + nu):
            if k < count:
                _close(sizes, slopes[t, slopes.shape[1] - count + k], K, row)
            else:
                store(row, 0, load(K, (k - count) * nx, states))
            variance = 0.0
            for i in range(nx):
                drift, shared = 0.0, 0.0
                for j in range(nx):
                    drift, shared = drift + row[j] * drifts[j, i], shared + row[j] * covariance[j, i]
                variance += drift * drift + shared * row[i]
            if 0 < variance < np.inf:
                margins[t, k] = max(margins[t, k], own.deviations * np.sqrt(variance))
        for j in range(nu):
            reserve = min(margins[t, count + j], MOST_RESERVE * (bounds[1, j] - bounds[0, j]))
            margins[t, count + j] = margins[t, count + nu + j] = reserve
        if t < len(gains):
            for i in range(nx):
                _close(sizes, slopes[t, i], K, closed[i])
            _multiply_transposed(sizes, closed, covariance, product)
            _multiply_transposed(sizes, closed, product, covariance)
            _multiply_transposed(sizes, closed, drifts, product)
            for i in range(nx):
                for j in range(nx):
                    drifts[i, j] = product[j, i]
                covariance[i, i] += own.errors[0, t, i] ** 2
                drifts[i, i] += own.errors[1, t, i]


@hot
def _close(sizes: Sizes, slope: np.ndarray, gains: np.ndarray, closed: np.ndarray) -> None:
    """A slope along the state and the control, as one along the state under feedback."""
    nx, total = len(sizes.states), load(slope, 0, sizes.states)
    for j in range(len(sizes.controls)):
        total = total + load(gains, j * nx, sizes.states) * element(slope, nx + j)
    store(closed, 0, total)


@hot
def _multiply_transposed(sizes: Sizes, left: np.ndarray, right: np.ndarray, out: np.ndarray) -> None:
    """out = (left right)ᵀ."""
    nx = len(sizes.states)
    for i in range(nx):
        for j in range(nx):
            total = 0.0
            for k in range(nx):
                total += element(left, i * nx + k) * element(right, k * nx + j)
            out[j, i] = total
