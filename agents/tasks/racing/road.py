"""The road ahead as an evenly spaced table: its shape, a racing line on it, and that line's speeds."""

from typing import Any

import numpy as np

from srfgp.agents.tasks.racing.chassis import Chassis
from srfgp.support.jit import formula, hot
from srfgp.support.nudged import clamp, leading

# Columns. Bearing is the integral of curvature. The line's offset and course are against the centre line.
# The widths are those open to the centre of the car, and grip is a share of the usual.
CURVATURE, LEFT, RIGHT, BEARING, GRIP, SPEED, LINE_OFFSET, LINE_COURSE, LINE_CURVATURE, COLUMNS = range(10)
SPACING = 1.5  # m between rows
# Where curvature times the inner width passes HAIRPIN, the edge comes to a point that mean widths round off.
HAIRPIN, HAIRPIN_MARGIN = 0.45, 1.5  # m of margin for each 1 beyond that


@formula
def look_up(road: np.ndarray, distance: float, column: int) -> float:
    """Interpolate a column at `distance`, holding the end values beyond the table."""
    place = clamp(distance * (1 / SPACING), 0.0, len(road) - 1.001)
    row = np.uint32(leading(place))  # the lanes of a vector lie within a nudge of each other
    low = road[row, column]
    return low + (place - row) * (road[row + np.uint32(1), column] - low)


@formula
def _cos_sin(angle: Any) -> tuple[Any, Any]:
    """Taylor series, good to 1e-3 up to a right angle, and several times faster than the library's."""
    angle = clamp(angle, -2.0, 2.0)
    square = angle * angle
    cos = 1 + square * (-1 / 2 + square * (1 / 24 - square * (1 / 720)))
    return cos, angle * (1 + square * (-1 / 6 + square * (1 / 120 - square * (1 / 5040))))


@formula
def travel(
    road: np.ndarray, dt: float, vx: Any, vy: Any, yaw_rate: Any, offset: Any, heading: Any, distance: Any
) -> tuple[Any, Any, Any]:
    """The offset, heading and distance after `dt` at these velocities."""
    bearing, curvature = look_up(road, distance, BEARING), look_up(road, distance + 0.5 * dt * vx, CURVATURE)
    beside = offset + 0.5 * dt * (vx * heading + vy)
    stretch = 1 / clamp(1 - curvature * beside, 0.15, 10.0)  # centre line gained per metre driven beside it
    halfway = look_up(road, distance + 0.5 * dt * stretch * vx, BEARING)
    cos, sin = _cos_sin(heading + 0.5 * dt * yaw_rate + bearing - halfway)
    distance = distance + dt * stretch * (vx * cos - vy * sin)
    heading = heading + dt * yaw_rate + bearing - look_up(road, distance, BEARING)
    return offset + dt * (vx * sin + vy * cos), heading, distance


@formula
def fit_body(row: np.ndarray, chassis: Chassis) -> None:
    """Narrow a row's widths to those open to the car's centre. On a bend, its ends overhang the outside."""
    bend = abs(row[CURVATURE])
    inner, outer = (LEFT, RIGHT) if row[CURVATURE] > 0 else (RIGHT, LEFT)
    row[inner] -= chassis.half_width + HAIRPIN_MARGIN * max(bend * row[inner] - HAIRPIN, 0.0)
    row[outer] -= chassis.half_width + 0.5 * chassis.half_length**2 * bend / (1 + bend * row[outer])


@formula
def _notch(widths: np.ndarray, at: np.uintp) -> float:
    """The most by which a mean width can hide a corner of the edge that juts into the road."""
    return max(0.5 * (widths[at - np.uintp(1)] + widths[at + np.uintp(1)]) - widths[at], 0.0)


@hot
def write_shape(
    preview: np.ndarray,
    segments: int,
    places: np.ndarray,
    length_unit: float,
    chassis: Chassis,
    road: np.ndarray,
) -> None:
    """Resample `preview`, the segments' curvatures and then widths, at the fractional segments `places`."""
    for row in range(len(places)):
        segment = int(places[row])
        share = places[row] - segment
        for column in range(3):
            at = np.uintp(column * segments + segment)
            value = preview[at] + share * (preview[at + np.uintp(1)] - preview[at])
            if column != CURVATURE and 0 < segment < segments - 2:
                value -= (1 - share) * _notch(preview, at) + share * _notch(preview, at + np.uintp(1))
            road[row, column] = value * (length_unit if column == CURVATURE else 1 / length_unit)
        fit_body(road[row], chassis)
        road[row, GRIP] = 1.0
    road[0, BEARING] = 0.0
    for row in range(1, len(places)):
        turn = 0.5 * SPACING * (road[row - 1, CURVATURE] + road[row, CURVATURE])
        road[row, BEARING] = road[row - 1, BEARING] + turn
