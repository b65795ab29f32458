"""Checks that a list of points is one whole lap. Lengths are in track widths."""

from collections.abc import Callable

import numpy as np

from srfgp.envs.tracks import curves
from srfgp.envs.tracks.road import MAX_CELLS, MAX_POINTS, SHORTEST_LAP

RowName = Callable[[int], str]  # names a point in an error

OPEN_GAP = 3.0  # times the longest step between other points
STEP = 0.25  # between the samples in which a second lap is looked for
ALONGSIDE = 2.5  # a second lap keeps this near the first, as does a road's other edge
SEAM = 0.05  # a lap that ends this near its start, sideways, is closed


def as_points(xy: np.ndarray, fewest: int, row: RowName) -> np.ndarray:
    """Rows of x and y as complex points."""
    if not fewest <= len(xy) <= MAX_POINTS:
        raise ValueError(f"a track needs from {fewest} to {MAX_POINTS:,} points, not {len(xy):,}")
    check_numbers({"x": xy[:, 0], "y": xy[:, 1]}, row)
    return xy[:, 0] + 1j * xy[:, 1]


def check_numbers(columns: dict[str, np.ndarray], row: RowName, limit: float = 1e12) -> None:
    for name, values in columns.items():
        if (bad := np.flatnonzero(~(np.abs(values) <= limit))).size:
            raise ValueError(f"{row(bad[0])}: the {name} is missing or out of range ({values[bad[0]]:g})")


def check_closed(points: np.ndarray, gap: float, width: float) -> None:
    """Refuse distinct `points` if the `gap` between the source's last and first is no step like theirs."""
    steps, turns = np.abs(curves.chords(points))[:-1], np.abs(curves.turns(points))
    allowed = OPEN_GAP * steps.max()
    if max(turns[0], turns[-1]) > np.pi / 4:  # the closing chord does not continue the road
        allowed = max(OPEN_GAP * np.median(steps), allowed / 2)
    if gap > max(width, allowed):
        raise ValueError(
            f"the road is open: a gap of {gap:.1f} m lies between its last and first points. "
            "If that is a straight, repeat the first point at the end"
        )


def first_lap(points: np.ndarray, width: float, row: RowName) -> np.ndarray:
    """The indices of `points` that make one lap. The rest go over the same road again."""
    marks = np.empty(len(points), bool)
    curves.find_clusters(points, STEP * width, marks)  # noise would add to the distance
    marks[-1] = True
    kept = np.flatnonzero(marks)
    reached = np.concatenate([[0.0], np.cumsum(np.abs(np.diff(points[kept])))])
    distances = np.arange(0.0, reached[-1], max(STEP * width, reached[-1] / MAX_CELLS))
    path, shortest = np.interp(distances, reached, points[kept]), int(SHORTEST_LAP / STEP)
    if len(path) < 2 * shortest:
        return np.arange(len(points))
    ahead = np.exp(1j * np.angle(np.gradient(path)))
    for start in (0, len(path) // 8, len(path) // 3):  # a log may begin in the pits
        offsets = (path - path[start]) / ahead[start]
        passes = np.flatnonzero((offsets.real[:-1] < 0) & (offsets.real[1:] >= 0)) + 1
        for back in passes[(passes > start + shortest) & (np.abs(offsets[passes]) < ALONGSIDE * width)][:8]:
            joined = start == 0 and abs(offsets[back].imag) < SEAM * width
            if not joined and len(path) - back < (back - start) / 10:
                continue
            again = np.linspace(back, min(len(path) - 1, 2 * back - start), 24).astype(int)
            near = [start + np.abs(path[start:back] - path[index]).argmin() for index in again]
            apart, aligned = np.abs(path[again] - path[near]), (ahead[again] / ahead[near]).real > 0.5
            if apart.max() < ALONGSIDE * width and aligned.mean() > 0.8:
                count = np.searchsorted(reached, distances[back] - offsets[back].real - SEAM * width)
                if joined:
                    return np.append(np.arange(kept[count]), 0)
                raise ValueError(
                    f"the points go round {len(path) / (back - start):.1f} times, on different lines: "
                    f"{row(kept[count])} is back beside "
                    f"{row(kept[np.searchsorted(reached, distances[start])])}. Give one lap"
                )
    return np.arange(len(points))
