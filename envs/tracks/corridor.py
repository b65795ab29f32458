"""The closed corridor in an occupancy map. Points here are in pixels, as column + i row."""

import cmath
from collections.abc import Sequence
from typing import NamedTuple

import contourpy
import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from srfgp.envs.tracks import curves
from srfgp.envs.tracks.gates import find_gates
from srfgp.envs.tracks.road import Road, road_through
from srfgp.envs.tracks.source import Grid

NARROWEST = 3.0  # pixels; a free ring that is thinner on average is a gap in a ragged wall
SPECK = 2.0  # pixels across; an island no larger is the scanner's noise
STRIDE = 3  # pixels between the points of a wall that are triangulated
RECESS = 2.0  # a recess this many times as deep as its opening is wide is a side passage or a leak
ROOMIER = 0.8  # the way inside an island is taken if the way outside is narrower than this share of it
MAX_WALL = 1_000_000  # pixels of wall round one free area

HINT = "Choose one with --start X,Y, with start=(x, y), or with the line `start: [x, y]` in this file"


class Area(NamedTuple):
    """Connected free pixels. The free side of each wall is its left."""

    label: int
    outer: np.ndarray
    infields: list[np.ndarray]  # islands that a lap could go round, the largest first
    obstacles: list[np.ndarray]


def find_road(grid: Grid, start: Sequence[float] | None) -> Road:
    """The map's loop, or the one through `start`, which is (x, y) or (x, y, yaw) in the map's frame."""
    labels = ndimage.label(grid.free)[0]
    if start is None:
        area, point = _only_loop(grid, labels), None
    else:
        point = grid.to_pixel(complex(*start[:2]))
        if not (label := _label_at(labels, point)):
            raise ValueError(f"the start {curves.spell(complex(*start[:2]))} is not on a free pixel")
        area = _area(labels, label, ndimage.find_objects(labels, label)[-1])
        if not area.infields:
            raise ValueError(f"no closed loop passes through the start {curves.spell(complex(*start[:2]))}")
    left, right, gates = _walls(area, point)
    left, right = grid.to_world(left), grid.to_world(right)

    # Mapping begins at the origin, facing along x, so that is the start if it is on the track.
    if start is None and _label_at(labels, grid.to_pixel(0j)) == area.label:
        start = (0.0, 0.0, 0.0)
    middles = (left[gates[:, 0]] + right[gates[:, 1]]) / 2
    first = int(np.abs(middles - complex(*(start or (0, 0))[:2])).argmin())
    gates = np.roll(gates, -first, axis=0)
    forward = 1j * (right[gates[0, 1]] - left[gates[0, 0]])
    if start is not None and len(start) == 3 and (forward / cmath.rect(1, start[2])).real < 0:
        left, right, gates = right[::-1], left[::-1], ([len(left) - 1, len(right) - 1] - gates)[::-1, ::-1]
    return road_through(left, right, gates)


def _label_at(labels: np.ndarray, point: complex) -> int:
    row, column = round(point.imag), round(point.real)
    return int(labels[row, column]) if 0 <= row < len(labels) and 0 <= column < labels.shape[1] else 0


def _only_loop(grid: Grid, labels: np.ndarray) -> Area:
    border = np.concatenate([labels[0], labels[-1], labels[:, 0], labels[:, -1]])
    outside = np.flatnonzero(np.bincount(border) > len(border) / 2)  # on a map with its walls drawn as lines
    large = np.flatnonzero(np.bincount(labels.ravel())[1:] > 8 * NARROWEST**2) + 1
    boxes = ndimage.find_objects(labels)
    areas = [_area(labels, label, boxes[label - 1]) for label in np.setdiff1d(large, outside)]
    loops = [area for area in areas if area.infields]
    if not loops:
        raise ValueError(
            "the map has no closed loop: no free area runs right round an island, between walls. "
            "Look for a gap in a wall or a blockage, and check negate and free_thresh"
        )
    if (count := sum(len(area.infields) for area in loops)) > 1:
        places = [curves.spell(complex(grid.to_world(_point_on(area)))) for area in loops[:5]]
        routes = (
            f"through {' and '.join(places)}" if len(loops) > 1 else f"which share the area round {places[0]}"
        )
        raise ValueError(f"the map has {count} loops, {routes}. {HINT}")
    return loops[0]


def _point_on(area: Area) -> np.ndarray:
    """Midway across the road, between the outer wall and an infield."""
    inner = np.concatenate(area.infields)
    gaps, nearest = KDTree(curves.as_rows(inner)).query(curves.as_rows(area.outer[::16]))
    plain = np.argsort(gaps)[len(gaps) // 4]
    return (area.outer[::16][plain] + inner[nearest[plain]]) / 2


def _area(labels: np.ndarray, label: int, box: tuple[slice, slice]) -> Area:
    mask = np.pad(labels[box] == label, 1)
    if np.count_nonzero(mask[1:] != mask[:-1]) + np.count_nonzero(mask[:, 1:] != mask[:, :-1]) > MAX_WALL:
        raise ValueError(f"the map has over {MAX_WALL:,} pixels of wall round one area, which is the limit")
    corner = complex(box[1].start - 1, box[0].start - 1)
    # Just above a half, so that wall pixels which touch by a corner are one wall.
    lines = contourpy.contour_generator(z=mask, line_type="Separate").lines(0.5001)
    walls = sorted((np.asarray(line)[:-1] @ [1, 1j] + corner for line in lines), key=_span, reverse=True)
    width = 2 * np.count_nonzero(mask) / sum(np.abs(curves.chords(wall)).sum() for wall in walls[:2])
    islands = [wall for wall in walls[1:] if _span(wall) > SPECK * np.sqrt(2)]
    count = sum(_span(wall) > width for wall in islands) if width >= NARROWEST else 0
    return Area(label, walls[0], islands[:count], islands[count:])


def _span(wall: np.ndarray) -> float:
    return float(np.hypot(np.ptp(wall.real), np.ptp(wall.imag)))


def _walls(area: Area, start: complex | None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The left and right edges of an anticlockwise lap, and the gates between them."""
    walls = [area.outer, *area.infields, *area.obstacles]
    inner = _are_inner(walls, 1 + len(area.infields), start)
    owners = np.concatenate([np.full(len(wall[::STRIDE]), index) for index, wall in enumerate(walls)])
    places = np.concatenate([np.arange(0, len(wall), STRIDE) for wall in walls])
    gates = find_gates(np.concatenate([wall[::STRIDE] for wall in walls]), inner[owners])
    if not len(gates):
        raise ValueError("the map has no closed loop that is clear of obstacles")
    left, left_at = _follow(walls, owners[gates[:, 0]], places[gates[:, 0]], -1)
    right, right_at = _follow(walls, owners[gates[:, 1]], places[gates[:, 1]], 1)
    return left, right, np.column_stack([left_at, right_at])


def _are_inner(walls: list[np.ndarray], large: int, start: complex | None) -> np.ndarray:
    """Which `walls` the lap goes round. The first is the outer one, and the first `large` could bound it."""
    inner, settled = np.arange(len(walls)) == 1, np.arange(len(walls)) < 2
    if start is not None:  # the lap passes between the two walls nearest to it, and round the larger island
        first, second = np.sort(np.argsort([np.abs(wall - start).min() for wall in walls[:large]])[:2])
        inner[1] = first == 0
        inner[first or second] = settled[first] = settled[second] = True
    if not settled.all():  # any other island is passed on its roomier side
        outside, inside = (
            KDTree(curves.as_rows(np.concatenate([walls[i] for i in np.flatnonzero(settled & side)])))
            for side in (~inner, inner)
        )
        for index in np.flatnonzero(~settled):
            points = curves.as_rows(walls[index])
            inner[index] = outside.query(points)[0].min() > ROOMIER * inside.query(points)[0].min()
    return inner


def _follow(
    walls: list[np.ndarray], owners: np.ndarray, places: np.ndarray, way: int
) -> tuple[np.ndarray, np.ndarray]:
    """The edge through the gates' ends on one side, and the index in it of each.

    It keeps to the walls, which it runs with (`way` 1) or against, but spans recesses and gaps to obstacles.
    """
    pieces = []
    for owner, place, next_owner, next_place in zip(
        owners, places, np.roll(owners, -1), np.roll(places, -1), strict=True
    ):
        wall, opening = walls[owner], abs(walls[next_owner][next_place] - walls[owner][place])
        count = (next_place - place) * way % len(wall) if owner == next_owner else 1
        piece = wall[(place + way * np.arange(count)) % len(wall)]
        is_recess = count > 2 * STRIDE and np.abs(piece - piece[0]).max() > RECESS * opening
        pieces.append(piece[:1] if is_recess else piece)
    counts = np.array(list(map(len, pieces)))
    return np.concatenate(pieces), (np.cumsum(counts) - counts) % counts.sum()
