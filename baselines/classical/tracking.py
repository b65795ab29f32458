"""The tracking layer: a short MPC that holds the car to a trajectory, within the same constraints."""

from typing import Any, NamedTuple

import numpy as np

from srfgp.agents.planners import ILQR, Plan, Problem
from srfgp.agents.risk import Mean
from srfgp.agents.tasks.racing.chassis import (
    HEADING,
    OFFSET,
    PEDAL,
    STEERING_CHANGE,
    VX,
    VY,
    YAW_RATE,
)
from srfgp.agents.tasks.racing.equations import RacingEquations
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

    def guess(self, start: np.ndarray, X: np.ndarray, U: np.ndarray, gains: np.ndarray) -> None:
        self.racing.guess(start, X, U, gains)


class Tracker:
    """Follows plans of a racing `Problem`, with that problem's model."""

    def __init__(self, problem: Problem) -> None:
        equations = TrackingEquations(problem.equations, *problem.guess().course[:2])
        self._own = Problem(problem.task, problem.model, Mean(), HORIZON, equations, problem.start)

    def follow(self, problem: Problem, reference: Plan) -> Plan:
        """From the problem's start: `reference`, with its first stages replaced by the way back to it."""
        own = self._own
        own.equations, own.start = (
            TrackingEquations(problem.equations, reference.X, reference.U),
            problem.start,
        )
        own.snapshot = problem.snapshot
        head = Plan(reference.X[: HORIZON + 1], reference.U[:HORIZON], reference.gains[:HORIZON])
        head = ILQR(iterations=2).plan(own, head)
        parts = zip(head.course, reference.course, strict=True)
        return Plan(*(np.concatenate((new, old[len(new) :])) for new, old in parts))
