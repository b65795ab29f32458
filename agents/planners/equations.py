"""One stage of a plan, as a task describes it."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from srfgp.support.arrays import put
from srfgp.support.jit import optional

Value = float | np.ndarray  # of one point, or of many
Values = tuple[Value, ...]


class Equations(ABC):
    """x is the state, u the control, y the model's output and t the stage.

    Index the arguments (`x[0]`), use NumPy ufuncs and return tuples. The same source then serves one point
    and, with arguments of shape (size, n), many at once. A `@kernel` named tuple with `inputs`, `advance` and
    any of the other methods is compiled instead, and only ever sees one point.
    """

    continuous = False  # True if the model gives derivatives in time, and `advance` is one Euler step of them
    linear_cost = False  # True saves planners from measuring the curvature of `cost` and `terminal_cost`
    strict = False  # True has `ILQR` keep the constraints, in any units, and not merely charge for them
    lanewise = False  # True, in a kernel that can take SIMD vectors, differentiates a stage in one pass

    @abstractmethod
    def inputs(self, x: np.ndarray, u: np.ndarray) -> Values:
        """The model's input."""

    @abstractmethod
    def advance(self, x: np.ndarray, u: np.ndarray, y: np.ndarray) -> Values:
        """The next state."""

    def advance_at(self, x: np.ndarray, u: np.ndarray, y: np.ndarray, t: int) -> Values:
        """`advance` in rollouts, which may add something that depends on the stage alone."""
        return self.advance(x, u, y)

    def cost(self, x: np.ndarray, u: np.ndarray, y: np.ndarray, after: np.ndarray) -> Value:
        """A cost of any form for the step to `after`, such as minus a reward."""
        return 0.0

    def terminal_cost(self, x: np.ndarray) -> Value:
        """A cost of any form for the plan's last state."""
        return 0.0

    def residuals(self, x: np.ndarray, u: np.ndarray, t: int) -> Values:
        """Each costs half its square. At t = horizon, u is zero."""
        return ()

    def constraints(self, x: np.ndarray, t: int) -> Values:
        """Each should be at most 0. Planners without hard constraints charge half the excess squared."""
        return ()

    def control_constraints(self, x: np.ndarray, u: np.ndarray, t: int) -> Values:
        """Constraints that involve the control. They hold at every stage that has one."""
        return ()

    def bonus(self, Z: np.ndarray) -> Value:
        """What sampling planners take off each candidate's cost, (n,), for its model inputs (nz, T, n)."""
        return 0.0

    def guess(self, start: np.ndarray, X: np.ndarray, U: np.ndarray, gains: np.ndarray) -> None:
        """Fill in, from zeros, a safe plan that needs no model: for cold solves, and for failed ones."""
        for t in range(len(X)):
            put(X[t], 0, start)

    def elapsed(self) -> float:
        """Stages since the last plan, which may be a fraction. Infinity drops that plan."""
        return 1.0

    def carry(self, X: np.ndarray, start: np.ndarray) -> None:  # noqa: B027
        """Move the states of a shifted plan, in place, into this step's coordinates."""

    def anchor(self, model: Any, start: np.ndarray, X: np.ndarray, U: np.ndarray, warm: bool) -> None:  # noqa: B027
        """Look along the shifted plan before a solve. Unless `warm`, there is none."""

    def planned(self, usable: bool, failed: bool) -> None:  # noqa: B027
        """Take note of a solve. One that failed and gave a usable plan could not keep the constraints."""


# Planners call the optional methods through these, since a kernel inherits nothing.
advance_at = optional(Equations.advance_at)
cost = optional(Equations.cost)
terminal_cost = optional(Equations.terminal_cost)
residuals = optional(Equations.residuals)
constraints = optional(Equations.constraints)
control_constraints = optional(Equations.control_constraints)
bonus = optional(Equations.bonus)
guess = optional(Equations.guess)
elapsed = optional(Equations.elapsed)
carry = optional(Equations.carry)
anchor = optional(Equations.anchor)
planned = optional(Equations.planned)


def has_curved_cost(equations: Any) -> bool:
    defaults = Equations.cost, Equations.terminal_cost
    written = any(getattr(type(equations), each.__name__, each) is not each for each in defaults)
    return written and not getattr(equations, "linear_cost", False)
