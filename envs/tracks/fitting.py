"""From a road to a track's table.

The road fixes the edges. The centre line is only a reference: it is smoothed, and eased at hairpins until
its normals no longer cross on the track. The widths are then measured from it to the edges.
Lengths below are in typical track widths, so a scaled road gives the same track, scaled.
"""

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
from srfgp.envs.tracks.road import MAX_CELLS, Road

# A smoother line cuts close to inner corners, which become sharp dips in the width that a preview blurs.
SMOOTHING = 3.0  # nodes
STRAY = 0.5  # the share of its room that smoothing may move a point
MARGIN = 0.15  # the share of the local width that the centre line keeps from each edge

# Tightness is curvature times the inner width. Track coordinates are singular at 1.
TIGHTNESS_GOAL, TIGHTNESS_ENOUGH, TIGHTNESS_LIMIT = 0.6, 0.7, 0.85
EASING_ROUNDS = 60
EASING_STIFFNESS = 6.0  # nodes over which a round's shift is spread
EASING_STEP = 0.05  # the largest shift in a round

TOLERANCE = 0.01  # how far the edge between two nodes may be from the road's
TAPER = 0.25  # m of width in a metre of track
PROBES = 16  # rays for each cell, where edges may have corners


def fit_table(road: Road) -> np.ndarray:
    line, sources = _ease(_smooth(road), road)
    most = int(np.clip(2 ** np.floor(np.log2(2 * MAX_CELLS / len(line))), 2, PROBES))
    for probes in sorted({2 if road.surveyed else most, most}):
        fine, fine_sources, length = _respace(line, sources, probes * len(line))
        widths, normals = _regular(fine, road.widths(fine, fine_sources)), 1j * curves.tangents(fine)
        edges = fine + widths * normals * [[1], [-1]]
        stride = probes  # corners in the edges need closer nodes
        while stride > 1 and np.abs(_bulges(edges, stride)).max() > TOLERANCE * road.width:
            stride //= 2
        if stride == probes:
            break
    stride = max(stride, 2)
    inside = _bulges(edges, stride) * [[[-1]], [[1]]] > TOLERANCE / 2 * road.width
    return _table(fine[::stride], length, *_clear_of(widths, inside))


def _smooth(road: Road) -> np.ndarray:
    stiffness = (SMOOTHING * road.scales()) ** 2
    target, weights = road.line - road.line[0], np.ones(len(road.line))
    for _ in range(8):
        rows = [(0.0, weights, weights * target), (stiffness, -2 * stiffness, 0.0)]
        line = curves.solve_stencils(rows, len(target), int(50 * np.sqrt(stiffness.max())))
        if not (strays := np.abs(line - target) > STRAY * road.room).any():
            break
        weights[strays] *= 2
    return line + road.line[0]


def _respace(line: np.ndarray, sources: np.ndarray, cells: int) -> tuple[np.ndarray, np.ndarray, float]:
    spaced, places, length = curves.resample(line, cells)
    return spaced, np.interp(places, np.arange(len(line) + 1), np.append(sources, 1.0)), length


def _ease(line: np.ndarray, road: Road) -> tuple[np.ndarray, np.ndarray]:
    """Shift the line sideways where it is too tight. Return it and its points' fractions of `road`'s lap."""
    cells, width = len(line), road.width
    sources, best, least = np.arange(cells) / cells, None, np.inf
    for _ in range(EASING_ROUNDS):
        line, sources, length = _respace(line, sources, cells)
        left, right = road.widths(line, sources)
        curvature = curves.curvatures(line)
        inner = np.minimum(np.where(curvature > 0, left, right), 1.2 / (np.abs(curvature) + 1e-12))
        tightness = np.abs(curvature) * inner
        badness = np.maximum(tightness - TIGHTNESS_ENOUGH, 0.0).sum()
        if best is None or badness < least:
            best, least = (line, sources), badness
        if not badness:
            break
        # A shift n to the left adds n'' + curvature² n to the curvature, and takes n off the left width.
        spacing, scales = length / cells, curves.between(road.scales(), sources * cells)
        stiffness = (EASING_STIFFNESS * scales) ** 2
        tight = np.where(tightness > TIGHTNESS_GOAL, 4 * width * scales, 0.0)
        side = tight * inner * np.sign(curvature) / spacing**2
        middle = tight * curvature * (tightness - 1) - 2 * side
        margin = MARGIN * (left + right)
        inward = np.clip(0.0, margin - right, left - margin)
        rows = [
            (0.0, 1.0, 0.0),
            (stiffness, -2 * stiffness, 0.0),
            (side, middle, tight * (TIGHTNESS_GOAL - tightness)),
            (0.0, 10.0 * (inward != 0), 10.0 * inward),
        ]
        shift = curves.solve_stencils(rows, cells, int(400 * scales.max())).real
        step = EASING_STEP * width / np.abs(shift / scales).max()
        line = line + 1j * curves.tangents(line) * shift * min(1.0, step)
    assert best is not None
    return best


def _regular(line: np.ndarray, widths: np.ndarray) -> np.ndarray:
    """Where a hairpin's legs overlap there is no inner edge, so one is drawn short of the singular point."""
    inward = curves.curvatures(line) * [[1], [-1]]
    return np.minimum(widths, TIGHTNESS_LIMIT / np.maximum(inward, 1e-12))


def _bulges(edges: np.ndarray, stride: int) -> np.ndarray:
    """How far `edges` (2, n) lie to the left of their chords over `stride` points: (2, cells, stride)."""
    cells = edges.reshape(2, -1, stride)
    starts = cells[..., :1]
    ahead = np.roll(starts, -1, axis=1) - starts
    return ((cells - starts) * ahead.conj()).imag / (np.abs(ahead) + 1e-12)


def _clear_of(widths: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """The widths at the nodes, narrowed so that no cell takes in the edge's points that are `inside` it."""
    cells = widths.reshape(inside.shape)
    starts = cells[..., 0]
    rises = np.roll(starts, -1, axis=1) - starts
    straight = starts[..., None] + rises[..., None] * np.linspace(0, 1, inside.shape[-1], False)
    excess, least = np.where(inside, straight - cells, 0.0).max(axis=2), cells.min(axis=2)
    as_end = np.maximum(starts - np.roll(excess, 1, axis=1), np.roll(least, 1, axis=1))
    return np.minimum(starts, np.minimum(np.maximum(starts - excess, least), as_end))


def _table(line: np.ndarray, length: float, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    tangent, curvature = curves.tangents(line), curves.curvatures(line)
    table = np.zeros((len(line) + 1, COLUMNS))
    for column, values in {
        X: line.real,
        Y: line.imag,
        COS: tangent.real,
        SIN: tangent.imag,
        CURVATURE: curvature,
        LEFT: _tapered(left, length),
        RIGHT: _tapered(right, length),
    }.items():
        table[:, column] = np.append(values, values[0])
    table[:, HEADING] = np.unwrap(np.arctan2(table[:, SIN], table[:, COS]))
    table[:, DISTANCE] = np.linspace(0.0, length, len(table))
    fill_areas(table)
    table[:, LEFT], table[:, RIGHT] = np.append(left, left[0]), np.append(right, right[0])
    return table


def _tapered(widths: np.ndarray, length: float) -> np.ndarray:
    """The widths that the preview averages: the largest that fit and change no faster than `TAPER`.

    A mean of the true ones would blend the corner of a wall with the room behind it.
    """
    twice, ramp = np.tile(widths, 2), TAPER * length / len(widths) * np.arange(2 * len(widths))
    behind = np.minimum.accumulate(twice - ramp) + ramp
    ahead = np.minimum.accumulate((twice + ramp)[::-1])[::-1] - ramp
    return np.minimum(behind[len(widths) :], ahead[: len(widths)])
