"""What a planner is given, and what it returns."""

import dataclasses
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from srfgp.agents.planners.stages import Course
from srfgp.support.checks import whole_number
from srfgp.support.jit import formula, hot

if TYPE_CHECKING:
    from srfgp.agents.planners.problem import Problem

MAX_HORIZON = 10_000


class PlanningError(RuntimeError):
    """No proper plan was found. The agent counts that, and acts on `fallback` or the task's guess."""

    def __init__(self, reason: str, fallback: "Plan | None" = None) -> None:
        super().__init__(reason)
        self.fallback = fallback


@dataclass(slots=True)
class Plan:
    """A trajectory, and the feedback u = U[t] + gains[t] (x − X[t]) that holds the system to it."""

    X: np.ndarray  # (T + 1, nx)
    U: np.ndarray  # (T, nu)
    gains: np.ndarray  # (T, nu, nx)
    cost: float = np.inf
    age: int = 0  # steps since the cold start that this plan descends from
    memory: dict[str, Any] = field(default_factory=dict)  # the planner's own arrays and numbers

    @classmethod
    def open_loop(cls, X: np.ndarray, U: np.ndarray, cost: float = np.inf, **memory: Any) -> "Plan":
        return cls(X, U, np.zeros((*U.shape, X.shape[1])), cost, memory=memory)

    @property
    def course(self) -> Course:
        return Course(*(np.ascontiguousarray(rows, np.float64) for rows in (self.X, self.U, self.gains)))


@hot
def shift(course: Course, stages: float) -> None:
    """Move a plan on in place by some stages, or a fraction of one. Its last stage is repeated."""
    whole, part = int(stages + 1e-6), max(stages - int(stages + 1e-6), 0.0)
    _shift_rows(course.X, whole, part)
    _shift_rows(course.U, whole, part)
    _shift_rows(course.gains, whole, part)


@formula
def _shift_rows(rows: np.ndarray, whole: int, part: float) -> None:
    values, last, width = rows.flat, len(rows) - 1, rows.size // len(rows)
    for t in range(last):
        here, near, far = t * width, min(t + whole, last) * width, min(t + whole + 1, last) * width
        for i in range(width):
            values[here + i] = values[near + i] + part * (values[far + i] - values[near + i])


@dataclass(frozen=True)
class Planner(ABC):
    """Settings and an algorithm. What carries over between steps is in the `Plan`, which the agent keeps."""

    derivatives: ClassVar[bool] = False  # whether it follows derivatives, and so needs smooth equations
    averages: ClassVar[bool] = False  # whether it can then lower the mean cost of a risk's `scenarios`
    strict: ClassVar[bool] = False  # whether it keeps the constraints of `strict` equations
    horizon: int | None = None  # steps; None takes the task's

    def __post_init__(self) -> None:
        if self.horizon is not None:
            whole_number("horizon", self.horizon, 1, MAX_HORIZON)

    @abstractmethod
    def plan(self, problem: "Problem", previous: Plan | None) -> Plan:
        """Solve a `Problem`, from the last plan (already shifted) if any, or raise `PlanningError`."""

    def check(self) -> None:  # noqa: B027
        """Raise an error, with the reason, if this planner cannot run here."""

    def settings(self) -> dict[str, Any]:
        return dataclasses.asdict(self)
