"""From surveyed points and widths to a track's table.

The survey fixes the edges. The centre line is only a reference: it is smoothed, and eased at hairpins until
its normals no longer cross on the track. The widths are then measured from it to the surveyed edges.
Lengths below are in typical track widths, so a scaled survey gives the same track, scaled.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from srfgp.envs.tracks import curves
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

MIN_POINTS, MAX_POINTS = 5, 1_000_000
MIN_CELLS, MAX_CELLS = 400, 400_000
SHORTEST_LAP = 5.0
SPACING = 0.08  # of the nodes
CLUSTERS = (0.07, 0.2, 0.4)  # points this close are averaged; the larger radii are for noisier surveys
SMOOTHING = 3.0  # nodes
MARGIN = 0.15  # the share of the local width that the centre line keeps from each edge
EDGE_SEARCH = 3.0  # along the track, each way
REVERSAL = 0.75 * np.pi  # rad at one point
OPEN_GAP = 3.0  # times the longest step between other points

# Tightness is curvature times the inner width. Track coordinates are singular at 1.
TIGHTNESS_GOAL, TIGHTNESS_ENOUGH, TIGHTNESS_LIMIT = 0.6, 0.7, 0.85
EASING_ROUNDS = 60
EASING_STIFFNESS = 5.0  # nodes over which a round's shift is spread
EASING_STEP = 0.05  # the largest shift in a round


class Edges(NamedTuple):
    left: np.ndarray
    right: np.ndarray
    window: int  # points

    def widths(self, line: np.ndarray, sources: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Along the normals of `line`, whose points came from the fractions `sources` of the survey's lap."""
        normals, nearest = 1j * curves.tangents(line), (sources * len(self.left)).astype(int)
        left, right = np.empty((2, len(line)))
        curves.cast_rays(line, normals, nearest, self.left, self.window, left)
        curves.cast_rays(line.conj(), -normals.conj(), nearest, self.right.conj(), self.window, right)
        nearest %= len(self.left)
        return (  # a ray can run between the legs of a hairpin and meet no edge
            np.where(left < np.inf, left, np.abs(self.left[nearest] - line)),
            np.where(right < np.inf, right, np.abs(self.right[nearest] - line)),
        )


def fit_table(xy: np.ndarray, left: np.ndarray, right: np.ndarray, row: Callable[[int], str]) -> np.ndarray:
    """The table of the closed track through `xy` (n, 2). `row` names a point in an error."""
    _check_values(xy, left, right, row)
    width, origin = float(np.median(left + right)), complex(*xy[0])
    points, left, right = _thin(xy[:, 0] + 1j * xy[:, 1] - origin, left, right, width, row)
    length = np.abs(curves.chords(points)).sum()
    cells = int(np.clip(round(length / (SPACING * width)), MIN_CELLS, MAX_CELLS))

    centre, places, _ = curves.resample(points, 2 * cells)
    left, right = curves.between(left, places), curves.between(right, places)
    normals = 1j * curves.tangents(centre)
    window = int(np.clip(EDGE_SEARCH * width / length * len(centre), 8, len(centre) // 4))
    edges = Edges(centre + left * normals, centre - right * normals, window)
    margin = MARGIN * (left + right)
    target = (centre + np.clip(0.0, margin - right, left - margin) * normals)[::2]
    smooth = curves.solve_stencils([(0.0, 1.0, target), (SMOOTHING**2, -2 * SMOOTHING**2, 0.0)], cells, 150)
    line, length, left, right = _ease(smooth, edges, width)
    return _table(line + origin, length, left, right)


def _check_values(xy: np.ndarray, left: np.ndarray, right: np.ndarray, row: Callable[[int], str]) -> None:
    if not MIN_POINTS <= len(xy) <= MAX_POINTS:
        raise ValueError(f"a track needs from {MIN_POINTS} to {MAX_POINTS:,} points, not {len(xy):,}")
    for name, values in {"x": xy[:, 0], "y": xy[:, 1], "left width": left, "right width": right}.items():
        if (bad := np.flatnonzero(~(np.abs(values) < 1e12))).size:
            raise ValueError(f"{row(bad[0])}: the {name} is missing or out of range ({values[bad[0]]:g})")
        if "width" in name and (bad := np.flatnonzero(values < 0)).size:
            raise ValueError(f"{row(bad[0])}: the {name} is negative ({values[bad[0]]:g})")
    if (bad := np.flatnonzero(left + right == 0)).size:
        raise ValueError(f"{row(bad[0])}: the track has no width")


def _thin(
    points: np.ndarray, left: np.ndarray, right: np.ndarray, width: float, row: Callable[[int], str]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Average repeated and crowded points, whose directions are noise, and check that they form a loop."""
    marks = np.empty(len(points), bool)
    for radius in CLUSTERS:
        curves.find_clusters(points, radius * width, marks)
        starts = np.flatnonzero(marks)
        sizes = np.diff(starts, append=len(points))
        means = [np.add.reduceat(values, starts) / sizes for values in (points, left, right)]
        if abs(means[0][-1] - means[0][0]) < 0.5 * radius * width:
            means = [values[:-1] for values in means]
        steps = np.abs(curves.chords(means[0]))
        if len(steps) < MIN_POINTS or steps.sum() < SHORTEST_LAP * width:
            raise ValueError(
                f"{len(steps)} distinct points over {steps.sum():.3g} m are too few for a track "
                f"{width:.3g} m wide; x and y must be in metres"
            )
        turns = np.abs(curves.turns(means[0]))
        askew = max(turns[0], turns[-1]) > np.pi / 4  # the closing chord does not continue the road
        if steps[-1] > max(width, OPEN_GAP * (np.median(steps) if askew else steps[:-1].max())):
            gap = abs(points[-1] - points[0])
            raise ValueError(f"the road is open: a gap of {gap:.1f} m lies between its last and first points")
        if turns.max() < REVERSAL and steps.min() > 0:
            return means[0], means[1], means[2]
    worst = starts[np.argmax((turns >= REVERSAL) | (steps == 0))]
    raise ValueError(f"{row(worst)}: the road turns back on itself; give one lap, in driving order")


def _ease(line: np.ndarray, edges: Edges, width: float) -> tuple[np.ndarray, float, np.ndarray, np.ndarray]:
    """Shift the line sideways where it is too tight. Return it evenly spaced, its length and its widths."""
    cells = len(line)
    sources, best, least = np.arange(cells) / cells, None, np.inf
    for _ in range(EASING_ROUNDS):
        line, places, length = curves.resample(line, cells)
        sources = np.interp(places, np.arange(cells + 1), np.append(sources, 1.0))
        left, right = edges.widths(line, sources)
        curvature = curves.curvatures(line)
        inner = np.minimum(np.where(curvature > 0, left, right), 1.2 / (np.abs(curvature) + 1e-12))
        tightness = np.abs(curvature) * inner
        badness = np.maximum(tightness - TIGHTNESS_ENOUGH, 0.0).sum()
        if best is None or badness < least:
            best, least = (line, length, left, right), badness
        if not badness:
            break
        # A shift n to the left adds n'' + curvature² n to the curvature, and takes n off the left width.
        spacing, stiffness = length / cells, EASING_STIFFNESS**2
        tight = np.where(tightness > TIGHTNESS_GOAL, 4 * width, 0.0)
        side = tight * inner * np.sign(curvature) / spacing**2
        middle = tight * curvature * (tightness - 1) - 2 * side
        margin = MARGIN * (left + right)
        inward = np.clip(0.0, margin - right, left - margin)
        rows: list[tuple[np.ndarray | float, ...]] = [
            (0.0, 1.0, 0.0),
            (stiffness, -2 * stiffness, 0.0),
            (side, middle, tight * (TIGHTNESS_GOAL - tightness)),
            (0.0, 10.0 * (inward != 0), 10.0 * inward),
        ]
        shift = curves.solve_stencils(rows, cells, 400).real
        line = line + 1j * curves.tangents(line) * shift * min(1.0, EASING_STEP * width / np.abs(shift).max())
    assert best is not None
    return best


def _table(line: np.ndarray, length: float, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    tangent, curvature = curves.tangents(line), curves.curvatures(line)
    # Where a hairpin's legs overlap there is no inner edge, so one is drawn short of the singular point.
    room = TIGHTNESS_LIMIT / (np.abs(curvature) + 1e-12)
    table = np.zeros((len(line) + 1, COLUMNS))
    for column, values in {
        X: line.real,
        Y: line.imag,
        COS: tangent.real,
        SIN: tangent.imag,
        CURVATURE: curvature,
        LEFT: np.where(curvature > 0, np.minimum(left, room), left),
        RIGHT: np.where(curvature < 0, np.minimum(right, room), right),
    }.items():
        table[:, column] = np.append(values, values[0])
    table[:, HEADING] = np.unwrap(np.arctan2(table[:, SIN], table[:, COS]))
    table[:, DISTANCE] = np.linspace(0.0, length, len(table))
    fill_areas(table)
    return table
