"""Random circuits: a short tour through random points, with each corner rounded to a random radius.

Lengths here are metres for the `"gt"` car.
"""

import math

import numpy as np

from srfgp.envs.tracks.geometry import (
    COLUMNS,
    COS,
    CURVATURE,
    DISTANCE,
    HEADING,
    LEFT,
    RIGHT,
    SIN,
    X,
    Y,
    fill_areas,
)
from srfgp.support.jit import compiled, formula

CELLS = 1200  # so nodes are at most 1 m apart
SHORTEST, LONGEST = 600.0, 1200.0
NARROWEST, WIDEST = 8.0, 12.0
TIGHTEST = (10.0, 15.0)  # the range of the sharpest corner's radius
RADII = (14.0, 150.0)  # of the other corners, log-uniform, then shrunk to fit
CORNERS = (8, 15)  # on the shortest and the longest tracks
STRAIGHT = 70.0  # every track has one this long
S_BEND = (0.4, 40.0)  # and two opposite corners of this many radians, with at most this between them
TRANSITION = 4.0  # curvature ramps over this much either side of a corner's ends
CLEARANCE = 18.0  # between centre lines of parts that are not neighbours
WIDTH_KNOTS = 10

# Columns of a corner. The straight follows it.
PLACE_X, PLACE_Y, RADIUS, WIDTH, SIDE, BEARING, TURN, TANGENT, GAP = range(9)


def random_table(rng: np.random.Generator, scale: float) -> np.ndarray:
    """Draw a track's table, `scale` times the size that suits the `"gt"` car."""
    table = np.empty((CELLS + 1, COLUMNS))
    size, aspect, direction = rng.random(3)
    count = round(CORNERS[0] + size * (CORNERS[1] - CORNERS[0]))
    length = SHORTEST + size * (LONGEST - SHORTEST)
    while not _try_track(
        rng.random((max(count, WIDTH_KNOTS), GAP + 1)), count, length, aspect, direction, scale, table
    ):
        pass
    fill_areas(table)
    return table


@compiled(_nrt=False)
def _try_track(
    draws: np.ndarray,
    count: int,
    length: float,
    aspect: float,
    direction: float,
    scale: float,
    table: np.ndarray,
) -> bool:
    """Fill `table` from uniform `draws`, which become the corners. False if the track breaks a rule."""
    corners = draws[:count]
    for corner in corners:
        corner[PLACE_X] *= 1.0 + aspect
    _untangle(corners)
    if not _round_corners(corners, length, direction < 0.5):
        return False
    _lay_headings(corners, length, table)
    _close(table, length * scale)
    for node in range(CELLS + 1):
        place = node * WIDTH_KNOTS / CELLS
        knot = int(place)
        blend = (place - knot) ** 2 * (3.0 - 2.0 * (place - knot))
        share = (1.0 - blend) * draws[knot % WIDTH_KNOTS, WIDTH] + blend * draws[
            (knot + 1) % WIDTH_KNOTS, WIDTH
        ]
        table[node, LEFT] = table[node, RIGHT] = 0.5 * scale * (NARROWEST + share * (WIDEST - NARROWEST))
    return _is_drivable(table, scale)


@formula
def _apart(corners: np.ndarray, first: int, second: int) -> float:
    dx, dy = (
        corners[first, PLACE_X] - corners[second, PLACE_X],
        corners[first, PLACE_Y] - corners[second, PLACE_Y],
    )
    return math.sqrt(dx * dx + dy * dy)


@formula
def _untangle(corners: np.ndarray) -> None:
    """Reverse stretches of the tour while that shortens it (2-opt). No sides cross after that."""
    count, improved = len(corners), True
    while improved:
        improved = False
        for first in range(1, count - 1):
            for last in range(first + 1, count):
                after = (last + 1) % count
                now = _apart(corners, first - 1, first) + _apart(corners, last, after)
                if _apart(corners, first - 1, last) + _apart(corners, first, after) < now - 1e-9:
                    improved = True
                    for step in range((last - first + 1) // 2):
                        for column in (PLACE_X, PLACE_Y):
                            one, other = corners[first + step], corners[last - step]
                            one[column], other[column] = other[column], one[column]


@formula
def _round_corners(corners: np.ndarray, length: float, clockwise: bool) -> bool:
    """Give each corner its turn, radius and following straight, for a lap of `length`."""
    count, perimeter, winding, sharpest = len(corners), 0.0, 0.0, 0
    for index in range(count):
        corner, following = corners[index], corners[(index + 1) % count]
        corner[SIDE] = _apart(corners, index, (index + 1) % count)
        corner[BEARING] = math.atan2(
            following[PLACE_Y] - corner[PLACE_Y], following[PLACE_X] - corner[PLACE_X]
        )
        perimeter += corner[SIDE]
    for index in range(count):
        turn = corners[index, BEARING] - corners[index - 1, BEARING]
        corners[index, TURN] = turn - 2.0 * np.pi * np.rint(turn / (2.0 * np.pi))
        winding += corners[index, TURN]
        if abs(corners[index, TURN]) > abs(corners[sharpest, TURN]):
            sharpest = index
    for index in range(count):
        corner = corners[index]
        corner[SIDE] *= 1.1 * length / perimeter  # rounding takes about a tenth off
        if clockwise == (winding > 0.0):
            corner[TURN] = -corner[TURN]
        low, high = TIGHTEST if index == sharpest else RADII
        corner[TANGENT] = low * (high / low) ** corner[RADIUS] * math.tan(0.5 * abs(corner[TURN]))
    for index in range(count):
        corner, following = corners[index], corners[(index + 1) % count]
        room = corner[SIDE] / (corner[TANGENT] + following[TANGENT])
        if room < 1.0:
            corner[TANGENT] *= room
            following[TANGENT] *= room
    total = 0.0
    for index in range(count):
        corner = corners[index]
        corner[RADIUS] = corner[TANGENT] / math.tan(0.5 * abs(corner[TURN]))
        corner[GAP] = corner[SIDE] - corner[TANGENT] - corners[(index + 1) % count, TANGENT]
        total += corner[GAP] + corner[RADIUS] * abs(corner[TURN])
    has_straight = has_s_bend = False
    for index in range(count):
        corner, next_turn = corners[index], corners[(index + 1) % count, TURN]
        corner[RADIUS] *= length / total
        corner[GAP] *= length / total
        if not corner[RADIUS] >= TIGHTEST[0]:
            return False
        has_straight |= corner[GAP] >= STRAIGHT + 2.0 * TRANSITION
        if corner[TURN] * next_turn < 0.0 and min(abs(corner[TURN]), abs(next_turn)) > S_BEND[0]:
            has_s_bend |= corner[GAP] <= S_BEND[1]
    return has_straight and has_s_bend


@formula
def _lay_headings(corners: np.ndarray, length: float, table: np.ndarray) -> None:
    """Sum each corner's turn into the headings, ramping its curvature in and out."""
    # The lap starts halfway down the longest straight, so that no ramp reaches over the line.
    count, longest = len(corners), 0
    for index in range(count):
        if corners[index, GAP] > corners[longest, GAP]:
            longest = index
    for node in range(CELLS + 1):
        table[node, HEADING] = corners[longest, BEARING]
    start = 0.5 * corners[longest, GAP]
    for index in range(count):
        corner = corners[(longest + 1 + index) % count]
        arc = corner[RADIUS] * abs(corner[TURN])
        for node in range(int((start - TRANSITION) * CELLS / length), CELLS + 1):
            into = node * (length / CELLS) - start
            table[node, HEADING] += corner[TURN] / arc * (_soft_ramp(into) - _soft_ramp(into - arc))
        start += arc + corner[GAP]


@formula
def _soft_ramp(distance: float) -> float:
    """max(distance, 0), averaged over `TRANSITION` either side."""
    if distance >= TRANSITION:
        return distance
    return max(distance + TRANSITION, 0.0) ** 2 / (4.0 * TRANSITION)


@formula
def _close(table: np.ndarray, length: float) -> None:
    """Bend the headings by the least that makes the ends meet, and integrate them into positions."""
    spacing, winding = length / CELLS, table[CELLS, HEADING] - table[0, HEADING]
    by_cos = by_sin = 0.0
    for _ in range(4):  # Newton's method on the sum of the tangents
        gap_x = gap_y = cos_cos = cos_sin = 0.0
        for row in table[:CELLS]:
            if by_cos != 0.0:
                row[HEADING] += by_cos * row[COS] + by_sin * row[SIN]
            cos, sin = math.cos(row[HEADING]), math.sin(row[HEADING])
            row[COS], row[SIN] = cos, sin
            gap_x, gap_y, cos_cos, cos_sin = (
                gap_x + cos,
                gap_y + sin,
                cos_cos + cos * cos,
                cos_sin + cos * sin,
            )
        if abs(gap_x) + abs(gap_y) < 1e-6:
            break
        determinant = cos_cos * (CELLS - cos_cos) - cos_sin * cos_sin
        by_cos = -(cos_sin * gap_x + (CELLS - cos_cos) * gap_y) / determinant
        by_sin = (cos_cos * gap_x + cos_sin * gap_y) / determinant
    first, last = table[0], table[CELLS]
    last[HEADING], last[COS], last[SIN] = first[HEADING] + winding, first[COS], first[SIN]
    first[DISTANCE] = first[X] = first[Y] = first[CURVATURE] = 0.0
    for node in range(1, CELLS + 1):
        before, row = table[node - 1], table[node]
        row[DISTANCE] = node * spacing
        row[CURVATURE] = (
            (table[node + 1, HEADING] - before[HEADING]) / (2.0 * spacing) if node < CELLS else 0.0
        )
        # The trapezoid rule with its end correction, which is fourth order.
        bend_x = row[CURVATURE] * row[SIN] - before[CURVATURE] * before[SIN]
        bend_y = before[CURVATURE] * before[COS] - row[CURVATURE] * row[COS]
        row[X] = before[X] + 0.5 * spacing * (before[COS] + row[COS] + spacing / 6.0 * bend_x)
        row[Y] = before[Y] + 0.5 * spacing * (before[SIN] + row[SIN] + spacing / 6.0 * bend_y)


@formula
def _is_drivable(table: np.ndarray, scale: float) -> bool:
    """Whether the tightest corner is in range and no two parts of the track come close."""
    peak = 0.0
    for row in table:
        peak = max(peak, abs(row[CURVATURE]))
    stride = 6  # nodes; sampling costs under 0.3 m of the clearance
    neighbours = int(2.0 * CLEARANCE * scale / table[1, DISTANCE])
    for one in range(0, CELLS, stride):
        for other in range(one + neighbours, min(CELLS, CELLS + one - neighbours), stride):
            dx, dy = table[one, X] - table[other, X], table[one, Y] - table[other, Y]
            if dx * dx + dy * dy < (CLEARANCE * scale) ** 2:
                return False
    return TIGHTEST[0] <= 1.0 / (peak * scale) <= TIGHTEST[1]
