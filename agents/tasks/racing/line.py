"""The line of least curvature within the road ahead, and the speed at which each part of it can be taken.

A plan sees a few seconds. It ends on this line and below these speeds, so later corners stay in reach.
The line is a box-constrained least-squares problem in its offsets, solved by a primal-dual interior-point
method. A fixed barrier schedule makes the line a smooth function of the road.
"""

from typing import NamedTuple

import numpy as np

from srfgp.agents.tasks.racing.road import (
    BEARING,
    GRIP,
    LEFT,
    LINE_COURSE,
    LINE_CURVATURE,
    LINE_OFFSET,
    RIGHT,
    SPACING,
    SPEED,
)
from srfgp.support.arrays import clamp
from srfgp.support.jit import formula, hot

NODES = 72  # two rows apart near the car, and further apart where the preview is coarse
BARRIERS = 1e-4 * 0.3 ** np.arange(9)  # per metre, against an objective of ∫ curvature² ds
LEAST_ROOM = 0.05  # m to each side of the middle of a gap that the margins would close
TO_BOUNDARY = 0.95  # of the way that a Newton step may go

# Rows of the scratch, (ROWS, nodes). A span runs from its node to the next.
(
    OFFSET,
    LOW,
    HIGH,
    LOW_FORCE,
    HIGH_FORCE,
    SPAN_HEADING,  # of the centre line
    SPAN_CURVATURE,
    SPAN_LENGTH,  # of the line
    SPAN_COURSE,
    DIAGONAL,  # the Newton system's three bands, and its right-hand side
    FIRST_BAND,
    SECOND_BAND,
    STEP,
    BEND,
    SQUARED_SPEED,
    ROWS,
) = range(16)


class Limits(NamedTuple):
    cornering: float  # m/s²
    braking: float  # m/s²
    cap: float  # m/s
    proven: float  # m/s, the fastest at which the car has cornered hard,
    unproven: float  # and the share of the grip that faster corners get
    unseen: float  # m/s at the end of the road
    margin: float  # m from the edges


def node_rows(rows: int) -> np.ndarray:
    """The rows of a road table at which the line has its nodes."""
    share = np.linspace(0, 1, NODES)
    even = min(2 * (NODES - 1), rows - 1)
    return np.unique(np.round(even * share + (rows - 1 - even) * share**3).astype(np.int64))


@hot
def write_line(road: np.ndarray, nodes: np.ndarray, limits: Limits, work: np.ndarray) -> None:
    """Fill in the speed and line columns of `road` from its shape."""
    _read_road(road, nodes, limits.margin, work)
    for barrier in BARRIERS:
        _measure_spans(nodes, work)
        _newton_step(nodes, barrier, work)
    _measure_spans(nodes, work)
    _find_speeds(road, nodes, limits, work)
    last = len(nodes) - 1
    for i in range(last):
        first_course = 0.5 * (work[SPAN_COURSE, max(i - 1, 0)] + work[SPAN_COURSE, i])
        last_course = 0.5 * (work[SPAN_COURSE, i] + work[SPAN_COURSE, min(i + 1, last - 1)])
        for row in range(nodes[i], nodes[i + 1] + 1):
            share = (row - nodes[i]) / (nodes[i + 1] - nodes[i])
            road[row, SPEED] = np.sqrt(_between(work[SQUARED_SPEED], i, share))
            road[row, LINE_OFFSET] = _between(work[OFFSET], i, share)
            road[row, LINE_CURVATURE] = _between(work[BEND], i, share)
            road[row, LINE_COURSE] = first_course + share * (last_course - first_course)


@formula
def _between(values: np.ndarray, i: int, share: float) -> float:
    return values[i] + share * (values[i + 1] - values[i])


@formula
def _read_road(road: np.ndarray, nodes: np.ndarray, margin: float, work: np.ndarray) -> None:
    last = len(nodes) - 1
    for i in range(last):
        turn, rows = road[nodes[i + 1], BEARING] - road[nodes[i], BEARING], nodes[i + 1] - nodes[i]
        total = 0.5 * turn
        for row in range(nodes[i], nodes[i + 1]):
            total += road[row, BEARING]
        work[SPAN_HEADING, i], work[SPAN_CURVATURE, i] = total / rows, turn / (SPACING * rows)
    for i in range(last + 1):
        left, right = road[nodes[i], LEFT], road[nodes[i], RIGHT]
        room = max(0.5 * (left + right) - margin, LEAST_ROOM)
        work[OFFSET, i] = middle = 0.5 * (left - right)
        work[LOW, i], work[HIGH, i] = middle - room, middle + room
        work[LOW_FORCE, i] = work[HIGH_FORCE, i] = BARRIERS[0] * 2 * SPACING / room


@formula
def _measure_spans(nodes: np.ndarray, work: np.ndarray) -> None:
    """The length and direction of each span of the present line, and its curvature at each node."""
    last = len(nodes) - 1
    for i in range(last):
        shrink = max(1 - 0.5 * work[SPAN_CURVATURE, i] * (work[OFFSET, i] + work[OFFSET, i + 1]), 0.15)
        along, across = SPACING * (nodes[i + 1] - nodes[i]) * shrink, work[OFFSET, i + 1] - work[OFFSET, i]
        work[SPAN_LENGTH, i] = np.sqrt(along * along + across * across)
        sine = across / work[SPAN_LENGTH, i]
        work[SPAN_COURSE, i] = sine + sine * sine * sine * (1 / 6)
    for i in range(1, last):
        turn = (
            work[SPAN_HEADING, i]
            + work[SPAN_COURSE, i]
            - work[SPAN_HEADING, i - 1]
            - work[SPAN_COURSE, i - 1]
        )
        work[BEND, i] = 2 * turn / (work[SPAN_LENGTH, i - 1] + work[SPAN_LENGTH, i])
    work[BEND, 0], work[BEND, last] = work[BEND, 1], work[BEND, last - 1]


@formula
def _newton_step(nodes: np.ndarray, barrier: float, work: np.ndarray) -> None:
    """Improve the offsets, with the spans' lengths held as they are."""
    count, barrier = len(nodes), barrier * 2 * SPACING
    for i in range(count):
        below, above = 1 / (work[OFFSET, i] - work[LOW, i]), 1 / (work[HIGH, i] - work[OFFSET, i])
        work[DIAGONAL, i] = work[LOW_FORCE, i] * below + work[HIGH_FORCE, i] * above
        work[STEP, i], work[FIRST_BAND, i], work[SECOND_BAND, i] = barrier * (below - above), 0.0, 0.0
    for i in range(1, count - 1):  # a node's turn depends on three offsets
        before, after = 1 / work[SPAN_LENGTH, i - 1], 1 / work[SPAN_LENGTH, i]
        own, weight = -before - after, 2 / (work[SPAN_LENGTH, i - 1] + work[SPAN_LENGTH, i])
        work[STEP, i - 1] -= before * work[BEND, i]
        work[STEP, i] -= own * work[BEND, i]
        work[STEP, i + 1] -= after * work[BEND, i]
        work[DIAGONAL, i - 1] += weight * before * before
        work[DIAGONAL, i] += weight * own * own
        work[DIAGONAL, i + 1] += weight * after * after
        work[FIRST_BAND, i - 1] += weight * before * own
        work[FIRST_BAND, i] += weight * own * after
        work[SECOND_BAND, i - 1] += weight * before * after
    solve_banded(work[DIAGONAL], work[FIRST_BAND], work[SECOND_BAND], work[STEP])
    overshoot = TO_BOUNDARY
    for i in range(count):
        room = work[HIGH, i] - work[OFFSET, i] if work[STEP, i] > 0 else work[OFFSET, i] - work[LOW, i]
        overshoot = max(overshoot, abs(work[STEP, i]) / room)
    for i in range(count):
        step, low, high = work[STEP, i] * (TO_BOUNDARY / overshoot), work[LOW_FORCE, i], work[HIGH_FORCE, i]
        below, above = work[OFFSET, i] - work[LOW, i], work[HIGH, i] - work[OFFSET, i]
        work[LOW_FORCE, i] = max((barrier - low * work[STEP, i]) / below, (1 - TO_BOUNDARY) * low)
        work[HIGH_FORCE, i] = max((barrier + high * work[STEP, i]) / above, (1 - TO_BOUNDARY) * high)
        work[OFFSET, i] += step


@formula
def solve_banded(diagonal: np.ndarray, first: np.ndarray, second: np.ndarray, side: np.ndarray) -> None:
    """Solve a positive definite system of five bands in place. SciPy's solver cannot be called compiled."""
    count = len(side)
    for i in range(count):
        inverse = 1 / diagonal[i]
        one, two = first[i] * inverse, second[i] * inverse
        if i + 1 < count:
            diagonal[i + 1] -= one * first[i]
            first[i + 1] -= one * second[i]
            side[i + 1] -= one * side[i]
        if i + 2 < count:
            diagonal[i + 2] -= two * second[i]
            side[i + 2] -= two * side[i]
        first[i], second[i], side[i] = one, two, side[i] * inverse
    following = beyond = 0.0
    for i in range(count - 1, -1, -1):
        side[i] -= first[i] * following + second[i] * beyond
        following, beyond = side[i], following


@formula
def _find_speeds(road: np.ndarray, nodes: np.ndarray, limits: Limits, work: np.ndarray) -> None:
    """Brake back from each corner, with the grip that turning leaves."""
    last = work.shape[1] - 1
    squared = limits.unseen**2
    for i in range(last, -1, -1):
        grip = road[nodes[i], GRIP]
        bend = abs(work[BEND, i]) / grip + 1e-9
        if i < last:
            used = min(squared * bend / limits.cornering, 1.0)
            squared += 2 * work[SPAN_LENGTH, i] * grip * limits.braking * (1 - used * used)
        corner = clamp(limits.proven**2, limits.unproven * limits.cornering / bend, limits.cornering / bend)
        work[SQUARED_SPEED, i] = squared = min(squared, limits.cap**2, corner)
