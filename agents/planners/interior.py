"""The step of `ILQR` that keeps limits: a linear-quadratic problem, solved by an interior-point method.

A stage's limits are its constraints, and then each control's upper and lower bounds. Each has two rows: the
limit itself, and the limit less its margin. Rows are elastic, so a step always exists. Passing one costs half
its `weight` times the excess squared, which is far more for a limit than for a margin.
"""

from typing import NamedTuple

import numpy as np

from srfgp.agents.planners.riccati import Workspace, backward
from srfgp.agents.planners.stages import SLACK, Course, Sizes
from srfgp.support.arrays import copy, fill
from srfgp.support.jit import formula, hot
from srfgp.support.simd import element, load, store

MOST_ITERATIONS = 30
# The mean product of a row's slack and its multiplier, as a share of the cost for each stage.
FIRST_GAP, LAST_GAP = 1e-2, 1e-5
LEAST_SLACK = 0.03  # of the first guess, as a share of the limit's scale
BOUNDARY = 0.995  # share of the way to a zero slack or multiplier that a step may go
ABSENT = -np.inf  # the value of a limit that does not apply
ROOM, MULTIPLIER, NEW_ROOM, NEW_MULTIPLIER = range(4)  # of a row; its room is its slack variable


class Limits(NamedTuple):
    """Arrays for a solve with strict constraints. A stage has L = constraints + 2 nu limits."""

    values: np.ndarray  # (T + 1, L), at the path, and at most 0 where kept
    margins: np.ndarray  # (T + 1, L)
    slopes: np.ndarray  # (T + 1, L, nw)
    moved: np.ndarray  # (T + 1, L), the change of each value over `step`
    scales: np.ndarray  # (L,), a change that matters, in each limit's own units
    weights: np.ndarray  # (2, L)
    rows: np.ndarray  # (T + 1, L, 2, 4), the method's variables
    step: np.ndarray  # (T + 1, nw), of the states and controls
    newton: np.ndarray  # (T + 1, nw), a change to that
    gradients: np.ndarray  # (T + 1, nw), of the cost and the rows together
    hessians: np.ndarray  # (T + 1, nw, nw)
    unbounded: np.ndarray  # (2, nu)
    feedback: np.ndarray  # (T, nu, nx), gains that hold the system to the path, with unbounded controls
    switched_off: np.ndarray  # (T + 1, constraints), margins that take the constraints out of a path's cost
    passed: np.ndarray  # (constraints,), the most that the best plan so far passes each
    of_state: int  # how many constraints come before those that involve the control

    @classmethod
    def of(cls, sizes: Sizes, horizon: int, constraints: int, of_state: int) -> "Limits":
        nx, nu, nw = map(len, sizes[:3])
        stages, count = horizon + 1, constraints + 2 * nu
        each, row = (stages, count), (stages, nw)
        shapes = each, each, (*each, nw), each, (count,), (2, count), (*each, 2, 4), row, row, row, (*row, nw)
        unbounded, off = np.outer([-np.inf, np.inf], np.ones(nu)), np.full((stages, constraints), SLACK)
        rest = unbounded, np.zeros((horizon, nu, nx)), off, np.zeros(constraints), of_state
        limits = cls._make([*map(np.zeros, shapes), *rest])
        limits.slopes[:, constraints:, nx:] = np.vstack([np.eye(nu), -np.eye(nu)])
        return limits


@formula
def _dot(width: tuple[int, ...], left: np.ndarray, at: int, right: np.ndarray, other: int) -> float:
    total = 0.0
    for i in range(len(width)):
        total += element(left, at + i) * element(right, other + i)
    return total


@hot
def forward(
    sizes: Sizes, slopes: np.ndarray, gains: np.ndarray, change: np.ndarray, step: np.ndarray
) -> None:
    """Roll the linear dynamics out under feedback. Each state in `step` is added to what leads to it."""
    nx, nu, nw = len(sizes.states), len(sizes.controls), len(sizes.both)
    for t in range(len(gains)):
        for j in range(nu):
            step[t, nx + j] = change[t, j] + _dot(sizes.states, gains, (t * nu + j) * nx, step, t * nw)
        for i in range(nx):
            step[t + 1, i] += _dot(sizes.both, slopes[t], i * nw, step, t * nw)


@hot
def move(sizes: Sizes, limits: Limits, step: np.ndarray) -> None:
    """Write how far `step` moves each limit's value."""
    nw, count = len(sizes.both), len(limits.scales)
    for t in range(len(step)):
        for k in range(count):
            limits.moved[t, k] = _dot(sizes.both, limits.slopes, (t * count + k) * nw, step, t * nw)


@formula
def _applies(limits: Limits, t: int, k: int, tier: int) -> bool:
    return limits.values[t, k] > ABSENT and (tier == 0 or limits.margins[t, k] > 0)


@hot
def solve(
    sizes: Sizes,
    course: Course,
    damping: float,
    stiffness: np.ndarray,
    model: tuple[np.ndarray, np.ndarray, np.ndarray],
    work: Workspace,
    change: np.ndarray,
    limits: Limits,
    unit: float,
) -> None:
    """As `backward`, within the limits. It starts from `limits.step`, and `unit` is a stage's usual cost."""
    step, newton, rows = limits.step, limits.newton, limits.rows
    nx, nu, nw = len(sizes.states), len(sizes.controls), len(sizes.both)
    gap, error, length = FIRST_GAP * unit, 1.0, 1.0
    move(sizes, limits, step)
    for t in range(len(step)):
        for k in range(len(limits.scales)):
            for tier in range(2):
                value = limits.values[t, k] + limits.moved[t, k] + tier * limits.margins[t, k]
                rows[t, k, tier, ROOM] = max(abs(value), LEAST_SLACK * limits.scales[k])
                rows[t, k, tier, MULTIPLIER] = gap / rows[t, k, tier, ROOM]
    for _ in range(MOST_ITERATIONS):
        aim = max(gap * max((1 - length) ** 2, 0.03), 0.3 * LAST_GAP * unit)  # short steps call for centring
        _add_rows(sizes, limits, model[1], model[2], aim)
        quadratic = model[0], limits.gradients, limits.hessians
        backward(sizes, course, limits.unbounded, damping, stiffness, quadratic, work, change)
        fill(newton, 0.0)
        forward(sizes, model[0], course.gains, change, newton)
        move(sizes, limits, newton)
        length, gap = _advance_rows(limits, aim)
        for t in range(len(step)):
            store(step, t * nw, load(step, t * nw, sizes.both) + load(newton, t * nw, sizes.both) * length)
        error *= 1 - length
        if not (gap > LAST_GAP * unit or error > 1e-4):
            break
    copy(course.gains, limits.feedback)  # its own vanish on a bound, and would let an unstable system go
    for t in range(len(change)):
        for j in range(nu):
            change[t, j] = step[t, nx + j] - _dot(sizes.states, course.gains, (t * nu + j) * nx, step, t * nw)


@hot
def _add_rows(sizes: Sizes, limits: Limits, gradients: np.ndarray, hessians: np.ndarray, aim: float) -> None:
    """The cost at `step`, with what the rows add once their slacks and multipliers are eliminated.

    A row's new multiplier is affine in its value's change. The offset and the slope wait in its NEW entries.
    """
    nw, count, both = len(sizes.both), len(limits.scales), sizes.both
    copy(limits.hessians, hessians)
    move(sizes, limits, limits.step)
    for t in range(len(gradients)):
        gradient = load(gradients, t * nw, both)
        for i in range(nw):
            gradient = gradient + load(hessians, (t * nw + i) * nw, both) * limits.step[t, i]
        store(limits.gradients, t * nw, gradient)
        for k in range(count):
            pull, curvature, at = 0.0, 0.0, (t * count + k) * nw
            for tier in range(2):
                if _applies(limits, t, k, tier):
                    row = limits.rows[t, k, tier]
                    value = limits.values[t, k] + limits.moved[t, k] + tier * limits.margins[t, k]
                    row[NEW_ROOM] = 1 / (row[ROOM] / row[MULTIPLIER] + 1 / limits.weights[tier, k])
                    row[NEW_MULTIPLIER] = row[NEW_ROOM] * (value + aim / row[MULTIPLIER] + row[ROOM])
                    pull, curvature = pull + row[NEW_MULTIPLIER], curvature + row[NEW_ROOM]
            gradient = load(limits.gradients, t * nw, both) + load(limits.slopes, at, both) * pull
            store(limits.gradients, t * nw, gradient)
            add_curvature(both, limits.slopes[t, k], curvature, limits.hessians[t])


@hot
def add_curvature(width: tuple[int, ...], slope: np.ndarray, curvature: float, hessian: np.ndarray) -> None:
    for i in range(len(width)):
        if slope[i]:
            row = load(hessian, i * len(width), width) + load(slope, 0, width) * (curvature * slope[i])
            store(hessian, i * len(width), row)


@hot
def _advance_rows(limits: Limits, aim: float) -> tuple[float, float]:
    """Go as far along the Newton step as stays inside. Return that share of it, and the new gap."""
    primal, dual, gap, count = 1.0, 1.0, 0.0, 0
    for sweep in range(2):
        for t in range(len(limits.values)):
            for k in range(len(limits.scales)):
                for tier in range(2):
                    if not _applies(limits, t, k, tier):
                        continue
                    row = limits.rows[t, k, tier]
                    slack, multiplier = row[ROOM], row[MULTIPLIER]
                    if sweep:
                        row[ROOM] += primal * (row[NEW_ROOM] - slack)
                        row[MULTIPLIER] += dual * (row[NEW_MULTIPLIER] - multiplier)
                        gap, count = gap + row[ROOM] * row[MULTIPLIER], count + 1
                        continue
                    row[NEW_MULTIPLIER] += row[NEW_ROOM] * limits.moved[t, k]
                    row[NEW_ROOM] = slack + (aim - slack * row[NEW_MULTIPLIER]) / multiplier
                    if primal * (slack - row[NEW_ROOM]) > BOUNDARY * slack:
                        primal = BOUNDARY * slack / (slack - row[NEW_ROOM])
                    if dual * (multiplier - row[NEW_MULTIPLIER]) > BOUNDARY * multiplier:
                        dual = BOUNDARY * multiplier / (multiplier - row[NEW_MULTIPLIER])
    return primal, gap / count
