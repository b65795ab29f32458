"""The road ahead as an evenly spaced table: its shape, a racing line on it, and that line's speeds."""

import numpy as np

from srfgp.support.jit import formula, hot

# Columns. Bearing is the integral of curvature. The line's offset and course are against the centre line.
CURVATURE, LEFT, RIGHT, BEARING, SPEED, LINE_OFFSET, LINE_COURSE, LINE_CURVATURE, COLUMNS = range(9)
SPACING = 1.5  # m between rows
# Where curvature times the inner width passes HAIRPIN, the edge comes to a point that mean widths round off.
HAIRPIN, HAIRPIN_MARGIN = 0.45, 1.5  # m of margin for each 1 beyond that


@formula
def clamp(value: float, low: float, high: float) -> float:
    """In two machine instructions. NaN becomes `low`, so a diverged plan cannot index out of the table."""
    value = value if value > low else low
    return value if value < high else high


@formula
def look_up(road: np.ndarray, distance: float, column: int) -> float:
    """Interpolate a column at `distance`, holding the end values beyond the table."""
    place = clamp(distance * (1 / SPACING), 0.0, len(road) - 1.001)
    row = np.uint32(place)
    low = road[row, column]
    return low + (place - row) * (road[row + np.uint32(1), column] - low)


@hot
def write_shape(preview: np.ndarray, places: np.ndarray, length_unit: float, road: np.ndarray) -> None:
    """Resample `preview`, (3, segments) of curvature and widths, at the fractional segments `places`."""
    for row in range(len(places)):
        segment = int(places[row])
        share = places[row] - segment
        for column in range(3):
            value = (1 - share) * preview[column, segment] + share * preview[column, segment + 1]
            road[row, column] = value * length_unit if column == CURVATURE else value / length_unit
        inner = LEFT if road[row, CURVATURE] > 0 else RIGHT
        road[row, inner] -= HAIRPIN_MARGIN * max(abs(road[row, CURVATURE]) * road[row, inner] - HAIRPIN, 0.0)
    road[0, BEARING] = 0.0
    for row in range(1, len(places)):
        turn = 0.5 * SPACING * (road[row - 1, CURVATURE] + road[row, CURVATURE])
        road[row, BEARING] = road[row - 1, BEARING] + turn
