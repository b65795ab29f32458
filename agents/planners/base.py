"""What a planner is given, and what it returns."""

import dataclasses
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from srfgp.support.checks import whole_number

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

    def shifted(self) -> "Plan":
        """The plan one step later, with its last stage repeated."""
        X, U, gains = (np.concatenate((rows[1:], rows[-1:])) for rows in (self.X, self.U, self.gains))
        return Plan(X, U, gains, self.cost, self.age + 1, self.memory)


@dataclass(frozen=True)
class Planner(ABC):
    """Settings and an algorithm. What carries over between steps is in the `Plan`, which the agent keeps."""

    derivatives: ClassVar[bool] = False  # whether it follows derivatives, and so needs smooth equations
    averages: ClassVar[bool] = False  # whether it can then lower the mean price of a risk's `scenarios`
    horizon: int | None = None  # steps; None takes the task's

    def __post_init__(self) -> None:
        if self.horizon is not None:
            whole_number("horizon", self.horizon, 1, MAX_HORIZON)

    @abstractmethod
    def plan(self, problem: Any, previous: Plan | None) -> Plan:
        """Solve a `Problem`, from the last plan (already shifted) if any, or raise `PlanningError`."""

    def check(self, task: Any, model: Any, risk: Any) -> None:  # noqa: B027
        """Raise a ValueError, with the reason, if this planner cannot work with those parts."""

    def settings(self) -> dict[str, Any]:
        return dataclasses.asdict(self)
