"""The risk measures that need only the mean trajectory."""

import dataclasses
import functools
from collections.abc import Callable
from dataclasses import dataclass
from statistics import NormalDist
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from srfgp.agents.models.snapshots import uncertainty
from srfgp.agents.planners.base import Plan, Planner
from srfgp.agents.planners.problem import Problem, Rollouts, uncertainties
from srfgp.agents.planners.stages import Paths, Shaping
from srfgp.support.arrays import put
from srfgp.support.jit import hot, kernel

if TYPE_CHECKING:
    from srfgp.agents.tasks import AnyTask

Judge = Callable[[np.ndarray], Rollouts]  # of candidate controls (n, T, nu)


@dataclass(frozen=True)
class Risk:
    # Whether it narrows the constraints. The best plan can then cost any amount, and has not failed for that.
    tightens: ClassVar[bool] = False

    def shape(self, problem: Problem, path: Paths) -> Shaping:
        """This measure near `path`, in the form that planners with derivatives use."""
        return problem.unshaped

    def shaper(self, problem: Problem) -> Any:
        """`shape` as an object that writes in place, which is compiled if it is a kernel."""
        return _Asked(problem)

    def judge(self, problem: Problem, reference: Plan) -> Judge:
        """This measure for sampling planners. By default it is `shape`, taken along `reference`."""
        shaping = self.shape(problem, problem.rollout(reference))
        return functools.partial(problem.simulate, reference, shaping=shaping)

    def scenarios(self, problem: Problem) -> list[Problem]:
        """Problems that differ only in their model. A plan's cost is the mean of its costs in them."""
        return [problem]

    def check(self, task: "AnyTask", planner: Planner) -> None:
        """Raise a ValueError, with the reason, if this measure cannot work with those parts."""

    def settings(self) -> dict[str, Any]:
        return dataclasses.asdict(self)


@dataclass(frozen=True)
class Mean(Risk):
    """Plan as if the model's mean were the truth."""

    def shaper(self, problem: Problem) -> Any:
        return VariancePenalty(0.0).shaper(problem)

    def judge(self, problem: Problem, reference: Plan) -> Judge:
        return functools.partial(problem.simulate, reference)


@dataclass(frozen=True)
class VariancePenalty(Risk):
    """Add `weight` times the model's predictive deviation, as a share of its prior's, to each stage's cost.

    A weight of None takes the task's, which suits the scale of its cost.
    """

    weight: float | None = None

    def __post_init__(self) -> None:
        if self.weight is not None and not 0 <= self.weight < np.inf:
            raise ValueError(f"weight must be a number of at least 0, not {self.weight!r}")

    def shaper(self, problem: Problem) -> "_Penalty":
        stride, inputs = problem.task.risk_stride, problem.model.input_dim
        looks = -(-problem.horizon // stride)
        scratch = np.zeros((looks, inputs)), np.zeros(looks), np.zeros((looks, inputs))
        return _Penalty(-1.0 if self.weight is None else float(self.weight), problem.step, stride, *scratch)

    def shape(self, problem: Problem, path: Paths) -> Shaping:
        shaping = Shaping(*map(np.zeros_like, problem.unshaped))
        self.shaper(problem).shape(problem.snapshot, path, shaping)
        return shaping

    def judge(self, problem: Problem, reference: Plan) -> Judge:
        weight = problem.step.risk_weight if self.weight is None else self.weight

        def penalised(candidates: np.ndarray) -> Rollouts:
            rollouts = problem.simulate(reference, candidates)
            deviations, stages = uncertainties(problem.snapshot, rollouts.Z, problem.task.risk_stride)
            return rollouts._replace(costs=rollouts.costs + weight * stages * deviations.sum(axis=0))

        return penalised


class _Asked:
    def __init__(self, problem: Problem) -> None:
        self.problem = problem

    def shape(self, model: Any, path: Paths, shaping: Shaping) -> None:
        for target, values in zip(shaping, self.problem.risk.shape(self.problem, path), strict=True):
            target[:] = values


@kernel
class _Penalty(NamedTuple):
    weight: float  # negative for the task's, which is in `step`
    step: Any
    stride: int
    points: np.ndarray  # (looks, nz) scratch, like the next two
    deviations: np.ndarray
    gradients: np.ndarray

    def shape(self, model: Any, path: Paths, shaping: Shaping) -> None:
        if self.weight:
            _pick_points(self, path.Z)
            uncertainty(model, self.points, self.deviations, self.gradients)
            _write_residuals(self, shaping)


@hot
def _pick_points(penalty: _Penalty, Z: np.ndarray) -> None:
    for row in range(len(penalty.points)):
        put(penalty.points[row], 0, Z[row * penalty.stride])


@hot
def _write_residuals(penalty: _Penalty, shaping: Shaping) -> None:
    """Write each stage's residual r, whose ½r² has the penalty's gradient and cannot fall for ever."""
    weight = penalty.step.risk_weight if penalty.weight < 0 else penalty.weight
    for t in range(len(shaping.offset)):
        row = t // penalty.stride
        scale = np.sqrt(weight / (penalty.deviations[row] + 1e-12))
        shaping.offset[t] = scale * penalty.deviations[row]
        for i in range(penalty.points.shape[1]):
            shaping.slope[t, i] = scale * penalty.gradients[row, i]
            shaping.offset[t] -= shaping.slope[t, i] * penalty.points[row, i]


def quantile(probability: float) -> float:
    """The deviations below which a normal variable stays with that probability."""
    if not 0.5 <= probability < 1:
        raise ValueError(f"probability must be at least 0.5 and below 1, not {probability!r}")
    return NormalDist().inv_cdf(probability)
