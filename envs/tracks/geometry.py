"""A track as a table of evenly spaced nodes, and the look-ups that compiled code makes in it.

The last node repeats the first, one lap on. Between nodes, position and heading are cubic Hermite curves.
"""

import math
from typing import Any

import numpy as np

from srfgp.support.jit import formula

# Columns. Heading is unwrapped, so it is the integral of curvature, as the areas are of the widths.
HEADING, LEFT_AREA, RIGHT_AREA, DISTANCE, X, Y, COS, SIN, CURVATURE, LEFT, RIGHT = range(11)
COLUMNS = 11
PREVIEW_COLUMNS = 4  # the first ones, which are all that `preview` reads

PROJECTION_TOLERANCE = 1e-4  # of the node spacing; Newton's next step would be about its square
PROJECTION_STEPS = 12


@formula
def cell_at(table: np.ndarray, distance: Any) -> tuple[Any, Any]:
    """The node before `distance`, on any lap, and the fraction of the way to the next."""
    cells = len(table) - 1
    laps = distance / table[cells, DISTANCE]
    place = (laps - np.floor(laps)) * cells
    node = np.maximum(0, np.minimum(np.int64(place), cells - 1))
    return node, place - node


@formula
def linear(table: np.ndarray, node: Any, fraction: Any, column: int) -> Any:
    return table[node, column] + fraction * (table[node + 1, column] - table[node, column])


@formula
def hermite(table: np.ndarray, node: Any, fraction: Any, column: int, slope: int) -> tuple[Any, Any]:
    """The value of `column`, whose derivative by distance is the column `slope`, and that derivative."""
    spacing = table[1, DISTANCE]
    mean = (table[node + 1, column] - table[node, column]) / spacing
    start, end = table[node, slope], table[node + 1, slope]
    square, cube = 3.0 * mean - 2.0 * start - end, start + end - 2.0 * mean
    value = table[node, column] + spacing * fraction * (start + fraction * (square + fraction * cube))
    return value, start + fraction * (2.0 * square + 3.0 * fraction * cube)


@formula
def project(table: np.ndarray, x: float, y: float, distance: float) -> tuple[float, float]:
    """Distance and offset of (x, y). The search is local to `distance`, so a crossing cannot capture it."""
    offset = 0.0
    for _ in range(PROJECTION_STEPS):
        node, fraction = cell_at(table, distance)
        centre_x, cos = hermite(table, node, fraction, X, COS)
        centre_y, sin = hermite(table, node, fraction, Y, SIN)
        norm = math.sqrt(cos * cos + sin * sin)
        along = ((x - centre_x) * cos + (y - centre_y) * sin) / norm
        offset = ((y - centre_y) * cos - (x - centre_x) * sin) / norm
        step = along / max(1.0 - offset * linear(table, node, fraction, CURVATURE), 0.2)
        distance += step
        if abs(step) < PROJECTION_TOLERANCE * table[1, DISTANCE]:
            break
    return distance, offset


@formula
def preview(table: np.ndarray, distance: float, edges: np.ndarray, means: np.ndarray) -> None:
    """Fill `means` with the mean curvature, then left width, then right width, between `edges` ahead."""
    cells, segments = len(table) - 1, len(edges) - 1
    per_metre = cells / table[cells, DISTANCE]
    node, fraction = cell_at(table, distance)
    here = node + fraction
    heading = linear(table, node, fraction, HEADING)
    left = linear(table, node, fraction, LEFT_AREA)
    right = linear(table, node, fraction, RIGHT_AREA)
    for segment in range(segments):
        place = here + edges[segment + 1] * per_metre
        while place >= cells:  # over the line, where the integrals start again
            place -= cells
            here -= cells
            heading -= table[cells, HEADING] - table[0, HEADING]
            left -= table[cells, LEFT_AREA]
            right -= table[cells, RIGHT_AREA]
        node = max(int(place), 0)
        next_heading = linear(table, node, place - node, HEADING)
        next_left = linear(table, node, place - node, LEFT_AREA)
        next_right = linear(table, node, place - node, RIGHT_AREA)
        weight = 1.0 / (edges[segment + 1] - edges[segment])
        means[segment] = (next_heading - heading) * weight
        means[segments + segment] = (next_left - left) * weight
        means[2 * segments + segment] = (next_right - right) * weight
        heading, left, right = next_heading, next_left, next_right


def fill_areas(table: np.ndarray) -> None:
    """Integrate the widths along the track."""
    widths = table[:, LEFT : RIGHT + 1]
    areas = np.cumsum(widths, axis=0) - 0.5 * (widths + widths[0])
    table[:, LEFT_AREA : RIGHT_AREA + 1] = areas * table[1, DISTANCE]
