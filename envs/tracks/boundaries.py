"""The road between two boundaries, whose points need not match in number, start or direction."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from srfgp.envs.tracks import curves, laps
from srfgp.envs.tracks.laps import RowName
from srfgp.envs.tracks.road import WIDEST, Road, detail, road_through
from srfgp.envs.tracks.source import Points, Source, blaming
from srfgp.support.jit import compiled

GATE_SPACING = 0.2  # widths between the points that are paired across the road
MAX_GATES = 8000  # pairing takes their square in time and bytes
CLUSTERS = (0.005, 0.07, 0.2)  # widths within which points are averaged; the larger are for noisy edges
REVERSAL, NOISY = 2.0, 0.02  # an edge is noisy if it turns by so many rad at this share of its points


def edges_source(name: str, edges: Sequence[Points], sided: bool = True) -> Source:
    """`road_between` for edges as files give them."""
    points = [laps.as_points(xy, 3, row) for xy, row in edges]
    road = road_between(points, [edge.row for edge in edges], sided)
    return Source(name, road, {"boundary points": np.vstack([edge.xy for edge in edges])})


def road_between(
    edges: Sequence[np.ndarray], rows: Sequence[RowName], sided: bool = True, start: complex | None = None
) -> Road:
    """The road that has the first of `edges` on its left or, if not `sided`, runs as the first one does.

    It begins beside `start`, or else beside the first edge's first point.
    """
    start = edges[0][0] if start is None else start
    samples = [curves.between(edge, _even(edge, MAX_GATES)) for edge in edges]
    width = float(np.median(KDTree(curves.as_rows(samples[1])).query(curves.as_rows(samples[0]))[0]))
    if not width > np.abs(curves.chords(samples[1])).mean() / 2:
        raise ValueError("the two edges lie on top of each other")
    left, right = (_one_loop(edge, width, row) for edge, row in zip(edges, rows, strict=True))
    gates, opposed = _pair(left, right, width)
    right = right[::-1] if opposed else right

    across = left[gates[:, 0]] - right[gates[:, 1]]
    middles = left[gates[:, 0]] - across / 2
    leftward = (across * (np.roll(middles, -3) - np.roll(middles, 3)).conj()).imag
    if np.median(leftward) < 0:
        leftward = -leftward
        if sided:
            left, right = left[::-1], right[::-1]
            gates = [len(left) - 1, len(right) - 1] - gates[::-1]
            across, middles, leftward = across[::-1], middles[::-1], leftward[::-1]
        else:
            left, right, gates = right, left, gates[:, ::-1]
    if (leftward <= 0).any():
        raise ValueError(f"the two edges cross near {curves.spell(middles[leftward.argmin()])}")
    if (spans := np.abs(across)).max() > WIDEST * width:
        raise ValueError(
            f"the edges are {spans.max():.3g} m apart near {curves.spell(middles[spans.argmax()])} and "
            f"{width:.3g} m elsewhere, so they are not the two sides of one road"
        )
    return road_through(left, right, np.roll(gates, -np.abs(middles - start).argmin(), axis=0))


def _even(edge: np.ndarray, count: int) -> np.ndarray:
    return curves.even_places(np.abs(curves.chords(edge)), count)


def _one_loop(edge: np.ndarray, width: float, row: RowName) -> np.ndarray:
    """The closely spaced line that an edge's points stand for."""
    edge = edge[laps.first_lap(edge, width, row)]
    for radius in CLUSTERS:
        points = curves.average_clusters(edge, np.empty((0, len(edge))), radius * width)[1]
        if (np.abs(curves.turns(points)) > REVERSAL).sum() <= 2 + NOISY * len(points):
            break
    if len(points) < 3:
        raise ValueError(f"{row(0)}: an edge needs at least 3 distinct points")
    with blaming(row(len(edge) - 1)):
        laps.check_closed(points, abs(edge[-1] - edge[0]), width)
    return curves.trace(points, width, detail(points, width))[0]


def _pair(left: np.ndarray, right: np.ndarray, width: float) -> tuple[np.ndarray, bool]:
    """Gates (n, 2) of indices into the edges, and whether `right` must first be reversed.

    The gates are the shortest that keep to the order of both, so a crossing cannot mislead them.
    """
    count = int(np.clip(np.abs(curves.chords(left)).sum() / (GATE_SPACING * width), 100, MAX_GATES))
    picks = [_even(edge, count).astype(int) for edge in (left, right)]
    one, other = left[picks[0]], right[picks[1]]
    gaps, nearest = KDTree(curves.as_rows(other)).query(curves.as_rows(one))
    ahead = [np.exp(1j * np.angle(np.roll(points, -3) - np.roll(points, 3))) for points in (one, other)]
    agreement = (ahead[0] / ahead[1][nearest]).real
    if opposed := bool(agreement.mean() < 0):
        picks[1], nearest, agreement = len(right) - 1 - picks[1][::-1], count - 1 - nearest, -agreement
        right = right[::-1]
    first = np.argmin(np.abs(gaps / width - 1) - agreement)  # where the road is at its plainest
    picks = [np.roll(picks[0], -first), np.roll(picks[1], -nearest[first])]
    path = np.empty((2 * count, 2), np.int64)
    steps = _warp(left[picks[0]], right[picks[1]], np.empty((count, count), np.int8), np.empty(count), path)
    return np.column_stack([picks[side][path[:steps, side][::-1]] for side in (0, 1)]), opposed


@compiled(_nrt=False)
def _warp(one: np.ndarray, other: np.ndarray, moves: np.ndarray, costs: np.ndarray, path: np.ndarray) -> int:
    """Dynamic time warping. Fill `path` with pairs of indices from last to first, and return their number."""
    for j in range(len(other)):
        costs[j] = np.inf
    for i in range(len(one)):
        diagonal, before = 0.0 if i == 0 else np.inf, np.inf
        for j in range(len(other)):
            gap = one[i] - other[j]
            span = np.sqrt(gap.real**2 + gap.imag**2)
            best, move = diagonal + span, 3  # the bits say which edges advanced
            if costs[j] < best:
                best, move = costs[j], 1
            if before < best:
                best, move = before, 2
            diagonal, before = costs[j], best + span
            costs[j], moves[i, j] = before, move
    i, j, steps = len(one) - 1, len(other) - 1, 0
    while i >= 0 and j >= 0:
        path[steps, 0], path[steps, 1] = i, j
        i, j, steps = i - (moves[i, j] & 1), j - (moves[i, j] >> 1), steps + 1
    return steps
