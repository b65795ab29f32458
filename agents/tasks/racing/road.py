"""The road ahead as an evenly spaced table, with the speed at which each part of it can be taken."""

from typing import NamedTuple

import numpy as np

from srfgp.support.jit import FAST, compiled, formula

CURVATURE, LEFT, RIGHT, SPEED = range(4)  # columns
SPACING = 1.5  # m between rows
CHORDS = (4, 6, 9, 13, 19, 28, 42, 64)  # rows to each side, over which a corner is measured


class Limits(NamedTuple):
    cornering: float  # m/s²
    braking: float  # m/s²
    cap: float  # m/s
    width_share: float


@formula
def look_up(road: np.ndarray, distance: float, column: int) -> float:
    """Interpolate a column at `distance`, holding the end values beyond the table."""
    place = np.fmin(np.fmax(distance * (1 / SPACING), 0.0), len(road) - 1.001)  # these also absorb NaN
    row = np.uint32(place)
    low = road[row, column]
    return low + (place - row) * (road[row + np.uint32(1), column] - low)


@compiled(fastmath=FAST)
def build_road(preview: np.ndarray, places: np.ndarray, length_unit: float, limits: Limits) -> np.ndarray:
    """Resample `preview`, (3, segments) of curvature and widths, at the fractional segments `places`."""
    road = np.empty((len(places), 4))
    for row in range(len(places)):
        segment = int(places[row])
        share = places[row] - segment
        for column in range(3):
            value = (1 - share) * preview[column, segment] + share * preview[column, segment + 1]
            road[row, column] = value * length_unit if column == CURVATURE else value / length_unit
    bend = _line_curvature(road, limits.width_share)
    squared = limits.cap**2
    for row in range(len(road) - 1, -1, -1):  # brake back from each corner, with the grip that turning leaves
        used = min(squared * bend[row] / limits.cornering, 1.0)
        squared += 2 * SPACING * limits.braking * (1 - used * used)
        squared = min(squared, limits.cap**2, limits.cornering / (bend[row] + 1e-9))
        road[row, SPEED] = np.sqrt(squared)
    return road


@formula
def _line_curvature(road: np.ndarray, width_share: float) -> np.ndarray:
    """The curvature that no line can avoid at each row.

    Over ±L the centre line bends sideways by a second difference D. Going outside, inside, outside takes
    twice the width off that, which leaves a curvature of (|D| − 2 width) / L². The worst L counts.
    """
    rows, reach = len(road), CHORDS[-1]
    sideways, slack, bend = np.zeros(rows + 2 * reach), np.empty(rows), np.zeros(rows)
    heading = 0.0
    for row in range(rows + reach - 1):
        if row < rows:
            heading += road[row, CURVATURE] * SPACING
            slack[row] = 2 * width_share * (road[row, LEFT] + road[row, RIGHT])
        sideways[reach + row + 1] = sideways[reach + row] + heading * SPACING
    for chord in CHORDS:
        behind, here, ahead = sideways[reach - chord :], sideways[reach:], sideways[reach + chord :]
        for row in range(rows):
            excess = abs(behind[row] - 2 * here[row] + ahead[row]) - slack[row]
            bend[row] = max(bend[row], excess * (1 / (chord * SPACING) ** 2))
    return bend
