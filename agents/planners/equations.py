"""One stage of a plan, as a task describes it."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from srfgp.support.arrays import put
from srfgp.support.jit import optional


class Equations(ABC):
    """x is the state, u the control, y the model's output and t the stage.

    Index the arguments (`x[0]`), use NumPy ufuncs and return tuples. The same source then serves one point
    and, with arguments of shape (size, n), many at once. A `@kernel` named tuple with `inputs`, `advance` and
    any of the other methods is compiled instead, and only ever sees one point.
    """

    continuous = False  # True if the model gives derivatives in time, and `advance` is one Euler step of them
    linear_cost = False  # True saves planners from measuring the curvature of `cost` and `terminal_cost`

    @abstractmethod
    def inputs(self, x: Any, u: Any) -> tuple[Any, ...]:
        """The model's input."""

    @abstractmethod
    def advance(self, x: Any, u: Any, y: Any) -> tuple[Any, ...]:
        """The next state."""

    def cost(self, x: Any, u: Any, y: Any, after: Any) -> Any:
        """A cost of any form for the step to `after`, such as minus a reward."""
        return 0.0

    def terminal_cost(self, x: Any) -> Any:
        """A cost of any form for the plan's last state."""
        return 0.0

    def residuals(self, x: Any, u: Any, t: int) -> tuple[Any, ...]:
        """Each costs half its square. At t = horizon, u is zero."""
        return ()

    def constraints(self, x: Any, t: int) -> tuple[Any, ...]:
        """Each should be at most 0. Planners without hard constraints charge half the excess squared."""
        return ()

    def control_constraints(self, x: Any, u: Any, t: int) -> tuple[Any, ...]:
        """Constraints that involve the control. They hold at every stage that has one."""
        return ()

    def bonus(self, Z: np.ndarray) -> Any:
        """What sampling planners take off each candidate's cost, (n,), for its model inputs (nz, T, n)."""
        return 0.0

    def guess(self, start: np.ndarray, X: np.ndarray, U: np.ndarray, gains: np.ndarray) -> None:
        """Fill in a safe plan that needs no model, from zeros. It starts a cold solve, or replaces a bad one."""
        for t in range(len(X)):
            put(X[t], 0, start)

    def elapsed(self) -> float:
        """Stages since the last plan, which may be a fraction. Infinity drops that plan."""
        return 1.0

    def carry(self, X: np.ndarray, start: np.ndarray) -> None:  # noqa: B027
        """Move the states of a shifted plan, in place, into this step's coordinates."""


# Planners call the optional methods through these, since a kernel inherits nothing.
cost = optional(Equations.cost)
terminal_cost = optional(Equations.terminal_cost)
residuals = optional(Equations.residuals)
constraints = optional(Equations.constraints)
control_constraints = optional(Equations.control_constraints)
bonus = optional(Equations.bonus)
guess = optional(Equations.guess)
elapsed = optional(Equations.elapsed)
carry = optional(Equations.carry)


def has_curved_cost(equations: Any) -> bool:
    defaults = Equations.cost, Equations.terminal_cost
    written = any(getattr(type(equations), each.__name__, each) is not each for each in defaults)
    return written and not getattr(equations, "linear_cost", False)
