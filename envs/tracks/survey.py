"""The road that a surveyed centre line and its widths describe. Lengths are in typical track widths."""

import numpy as np
from numpy.typing import ArrayLike

from srfgp.envs.tracks import curves, laps
from srfgp.envs.tracks.fitting import MARGIN, TOLERANCE
from srfgp.envs.tracks.laps import RowName
from srfgp.envs.tracks.road import SHORTEST_LAP, Edge, Road, detail, line_places

WIDTH_ADVICE = "For a centre line alone, give the track's width: --width, or Track.load(path, width=...)"

MIN_POINTS = 5
CLUSTERS = (0.07, 0.2, 0.4)  # points this close are averaged; the larger radii are for noisier surveys
FINEST = 0.005  # in their place, for an exact line whose widths have corners
EXACT = 0.2  # rad, the most that such a line turns at a point
REVERSAL = 0.75 * np.pi  # rad at one point
FAN = 0.15  # rad between the normals that draw the outside of a corner
BEND = 0.3  # rad in one width, past which normals can miss the wall that a width was measured to
CENTRED = 0.1  # the most that left and right differ, on a line that runs midway between two walls


def surveyed_road(
    xy: ArrayLike, width: ArrayLike | None, left: ArrayLike | None, right: ArrayLike | None, row: RowName
) -> Road:
    """The road along `xy` (n, 2), with its whole `width`, or the `left` and `right` parts of it."""
    xy = np.asarray(xy, dtype=float)
    if xy.ndim != 2 or xy.shape[1] != 2:
        raise ValueError(f"points must be rows of (x, y), not an array of shape {xy.shape}")
    points = laps.as_points(xy, MIN_POINTS, row)
    sides = _sides(len(points), width, left, right, row)
    typical = float(np.median(sides.sum(axis=0)))
    lap = laps.first_lap(points, typical, row)
    return _sweep(*_thin(points[lap], sides[:, lap], typical, row), typical)


def _sides(
    count: int, width: ArrayLike | None, left: ArrayLike | None, right: ArrayLike | None, row: RowName
) -> np.ndarray:
    """The left and right widths, (2, count)."""
    if not (left is None) == (right is None) == (width is not None):
        raise ValueError("give either width, or both left and right")
    if width is not None:
        left = right = np.asarray(width, dtype=float) / 2
        if left.ndim == 0 and not 0 < left < np.inf:
            raise ValueError(f"width must be a positive number of metres, not {width}")
    if any(np.shape(side) not in ((), (count,)) for side in (np.asarray(left), np.asarray(right))):
        raise ValueError(f"widths must be one number, or {count} of them: one for each point")
    sides = np.array([np.broadcast_to(np.asarray(side, dtype=float), count) for side in (left, right)])
    for name, values in zip(("left width", "right width"), sides, strict=True):
        laps.check_numbers({name: values}, row)
        if (bad := np.flatnonzero(values < 0)).size:
            raise ValueError(f"{row(bad[0])}: the {name} is negative ({values[bad[0]]:g})")
    if (bad := np.flatnonzero(sides.sum(axis=0) == 0)).size:
        raise ValueError(f"{row(bad[0])}: the track has no width")
    return sides


def _thin(points: np.ndarray, sides: np.ndarray, width: float, row: RowName) -> tuple[np.ndarray, np.ndarray]:
    """Average repeated and crowded points, whose directions are noise, and check that they form a loop."""
    for radius in CLUSTERS:
        starts, means, mean_sides = curves.average_clusters(points, sides, radius * width)
        steps = np.abs(curves.chords(means))
        if len(steps) < MIN_POINTS or steps.sum() < SHORTEST_LAP * width:
            raise ValueError(
                f"{len(steps)} distinct points over {steps.sum():.3g} m are too few for a track "
                f"{width:.3g} m wide; x and y must be in metres, and degrees need the header lat,lon"
            )
        laps.check_closed(means, abs(points[-1] - points[0]), width)
        turns = np.abs(curves.turns(means))
        if turns.max() < REVERSAL and steps.min() > 0:
            break
    else:
        worst = starts[np.argmax((turns >= REVERSAL) | (steps == 0))]
        raise ValueError(f"{row(worst)}: the road turns back on itself; give one lap, in driving order")
    spread = np.maximum.reduceat(sides, starts, axis=1) - np.minimum.reduceat(sides, starts, axis=1)
    if spread.max() > TOLERANCE * width:
        _, fine, fine_sides = curves.average_clusters(points, sides, FINEST * width)
        if np.abs(curves.turns(fine)).max() < EXACT:
            return fine, fine_sides
    return means, mean_sides


def _sweep(points: np.ndarray, sides: np.ndarray, width: float) -> Road:
    """Lay the widths off along the line's normals."""
    centre, places = curves.trace(points, width, detail(points, width))
    tangents = curves.tangents(centre)
    swings = np.angle(np.roll(tangents, -1) / tangents)
    fanned = curves.subdivide(np.abs(swings) / FAN)
    index = fanned.astype(int)
    normals = 1j * tangents[index] * np.exp(1j * swings[index] * (fanned - index))
    left, right = (curves.between(curves.between(side, places), fanned) for side in sides)
    centre = curves.between(centre, fanned)

    margin = MARGIN * (left + right)
    inward = np.clip(0.0, margin - right, left - margin)
    along = line_places(centre, width)
    beside = along.astype(int)
    edges = [Edge(centre + left * normals, beside), Edge(centre - right * normals, beside)]
    if _are_clearances(points, sides, width) and (bends := _in_bends(centre, normals, width)).any():
        edges = [
            edge._replace(centres=centre, radii=side * bends)
            for edge, side in zip(edges, (left, right), strict=True)
        ]
    room = np.minimum(left - inward, right + inward)[beside]
    return Road(curves.between(centre + inward * normals, along), room, edges[0], edges[1], width, True)


def _are_clearances(points: np.ndarray, sides: np.ndarray, width: float) -> bool:
    """Whether the widths could be distances to the nearest wall, as tools that read maps write them.

    All within such a distance is road. At an inner corner, the nearest wall is not along the normal.
    """
    changes = np.abs(sides - np.roll(sides, -1, axis=1))
    gradual = changes <= np.abs(curves.chords(points)) + TOLERANCE * width
    return bool(gradual.all() and np.abs(sides[0] - sides[1]).max() <= CENTRED * width)


def _in_bends(centre: np.ndarray, normals: np.ndarray, width: float) -> np.ndarray:
    reached = np.cumsum(np.abs(centre - np.roll(centre, 1)))
    behind, ahead = (
        normals[np.searchsorted(reached, (reached + shift * width) % reached[-1])] for shift in (-0.5, 0.5)
    )
    return np.abs(np.angle(ahead / behind)) > BEND
