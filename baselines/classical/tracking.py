"""The tracking layer: a short MPC that holds the car to a trajectory, within the same constraints."""

from typing import Any, NamedTuple

import numpy as np

from srfgp.agents.planners import ILQR, Plan, Problem
from srfgp.agents.risk import Mean
from srfgp.agents.tasks.racing.equations import (
    HEADING,
    OFFSET,
    PEDAL,
    STEERING_CHANGE,
    VX,
    VY,
    YAW_RATE,
    RacingEquations,
)
from srfgp.support.jit import kernel

HORIZON = 20  # steps


@kernel
class TrackingEquations(NamedTuple):
    racing: RacingEquations
    X: np.ndarray
    U: np.ndarray

    def inputs(self, x: Any, u: Any) -> tuple[Any, ...]:
        return self.racing.inputs(x, u)

    def advance(self, x: Any, u: Any, y: Any) -> tuple[Any, ...]:
        return self.racing.advance(x, u, y)

    def cost(self, x: Any, u: Any, y: Any, after: Any) -> Any:
        return 0.0

    def residuals(self, x: Any, u: Any, t: int) -> tuple[Any, ...]:
        goal, acting = self.X[t], 1.0 if t < HORIZON else 0.0
        return (  # each error over the size that costs one half
            (x[OFFSET] - goal[OFFSET]) / 0.1,
            (goal[VX] * (x[HEADING] - goal[HEADING]) + x[VY] - goal[VY]) / 0.3,
            (x[VX] - goal[VX]) / 0.3,
            (x[YAW_RATE] - goal[YAW_RATE]) / 0.1,
            acting * (u[STEERING_CHANGE] - self.U[t, STEERING_CHANGE]) / 0.01,
            acting * (u[PEDAL] - self.U[t, PEDAL]) / 0.2,
        )

    def constraints(self, x: Any, t: int) -> tuple[Any, ...]:
        return self.racing.constraints(x, t)


class Tracker:
    """Follows plans of a racing `Problem`, with that problem's model."""

    def __init__(self, problem: Problem) -> None:
        self.low, self.high = problem.bounds
        self._own = Problem(self, problem.model, Mean(), HORIZON)

    def follow(self, problem: Problem, reference: Plan) -> Plan:
        """From the problem's start: `reference`, with its first stages replaced by the way back to it."""
        self._posed = TrackingEquations(problem.equations, reference.X, reference.U), problem.start
        self._head = Plan(reference.X[: HORIZON + 1], reference.U[:HORIZON], reference.gains[:HORIZON])
        self._own.pose(problem.observation)
        head = ILQR(iterations=2).plan(self._own, self._head)
        parts = (head.X, reference.X), (head.U, reference.U), (head.gains, reference.gains)
        X, U, gains = (np.concatenate((new, old[len(new) :])) for new, old in parts)
        return Plan(X, U, gains)

    def pose(self, *_: Any) -> tuple[TrackingEquations, np.ndarray]:
        """With `guess`, the part of a task that its own problem uses."""
        return self._posed

    def guess(self, *_: Any) -> Plan:
        return self._head
