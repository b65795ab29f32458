"""What every source of a track comes down to: two edges, and a rough line between them."""

import math
from typing import NamedTuple

import numpy as np

from srfgp.envs.tracks import curves
from srfgp.support.jit import compiled, formula

MAX_POINTS = 1_000_000
MIN_CELLS, MAX_CELLS = 400, 400_000
SPACING = 0.08  # widths between the points of the line
SEARCH = 3.0  # widths along the track, each way, in which a point's edge is looked for
SHORTEST_LAP = 5.0  # widths
WIDEST = 20.0  # times the typical width, at any place


class Edge(NamedTuple):
    """One side of the road, in driving order."""

    points: np.ndarray
    beside: np.ndarray  # for each point of the road's line, the index of the edge's point beside it
    # The road also covers a disc for each point of the edge, unless these are empty.
    centres: np.ndarray = np.empty(0, complex)
    radii: np.ndarray = np.empty(0)

    def reach(
        self, line: np.ndarray, rays: np.ndarray, at: np.ndarray, window: np.ndarray, side: int
    ) -> np.ndarray:
        """How far the unit `rays` go from `line`, whose points are level with those `at` of the road's."""
        first, last = (self.beside[(at + shift) % len(self.beside)] for shift in (-window, window))
        found, counts = np.empty(len(line)), (last - first) % len(self.points) + 2
        _cast_rays(line, rays, side, self.points, self.centres, self.radii, first - 1, counts, found)
        # A ray can run between the legs of a hairpin and meet no edge.
        return np.where(found < np.inf, found, np.abs(self.points[self.beside[at]] - line))


class Road(NamedTuple):
    line: np.ndarray  # evenly spaced points in driving order, well inside the edges
    room: np.ndarray  # m from each to the nearer edge, roughly
    left: Edge
    right: Edge
    width: float  # m, typical
    surveyed: bool  # the line is the user's own, and the edges were drawn from it

    def scales(self) -> np.ndarray:
        """How many times the typical width the road is at each point of its line, and at least 1."""
        return np.clip(2 * self.room / self.width, 1.0, WIDEST)

    def widths(self, line: np.ndarray, sources: np.ndarray) -> np.ndarray:
        """Left and right, along the normals of `line`, whose points are the fractions `sources` of a lap."""
        count, normals = len(self.line), 1j * curves.tangents(line)
        at, spacing = (sources * count).astype(int) % count, np.abs(np.diff(self.line)).mean()
        window = np.clip(SEARCH * self.width / spacing * self.scales()[at], 4, count // 4).astype(int)
        return np.array(
            [self.left.reach(line, normals, at, window, 1), self.right.reach(line, -normals, at, window, -1)]
        )


def line_places(points: np.ndarray, width: float) -> np.ndarray:
    """The fractional indices among `points` at which a road's line has its own."""
    lengths = np.abs(curves.chords(points))
    cells = np.clip(round(lengths.sum() / (SPACING * width)), MIN_CELLS, MAX_CELLS)
    return curves.even_places(lengths, int(cells))


def detail(points: np.ndarray, width: float) -> float:
    """The spacing, m, at which a loop through `points` is traced."""
    return 0.5 * max(SPACING * width, np.abs(curves.chords(points)).sum() / MAX_CELLS)


def road_through(left: np.ndarray, right: np.ndarray, gates: np.ndarray) -> Road:
    """The road between two edges. `gates` (n, 2) pairs their indices across it, in driving order."""
    ends = left[gates[:, 0]], right[gates[:, 1]]
    middles, spans = (ends[0] + ends[1]) / 2, np.abs(ends[0] - ends[1])
    width = float(np.median(spans))
    places = line_places(middles, width)
    beside = gates[places.astype(int)]
    edges = Edge(left, beside[:, 0]), Edge(right, beside[:, 1])
    return Road(curves.between(middles, places), curves.between(spans, places) / 2, *edges, width, False)


@compiled(_nrt=False)
def _cast_rays(
    origins: np.ndarray,
    rays: np.ndarray,
    side: int,
    edge: np.ndarray,
    centres: np.ndarray,
    radii: np.ndarray,
    firsts: np.ndarray,
    counts: np.ndarray,
    found: np.ndarray,
) -> None:
    """Fill `found` with how far each unit ray goes until it leaves the road by the left (1) or right `side`.

    Only `counts` points of the edge from `firsts` count, so another part of the track is never hit.
    At a hairpin an edge loops back over the track, and crossings of that loop cancel.
    """
    for node in range(len(origins)):
        origin, turned, first = origins[node], np.conj(rays[node]), firsts[node] % len(edge)
        reach, depth, fallback = 0.0, 1, np.inf
        while depth > 0 and reach < np.inf:
            reach, leftward = _next_crossing(origin, turned, reach, edge, first, counts[node])
            outward = leftward == (side > 0)
            depth += -1 if outward else 1
            if outward:
                fallback = min(fallback, reach)
        reach = reach if reach < np.inf else fallback
        before = 0.0
        while len(radii) and before < reach < np.inf:
            before, reach = reach, _past_discs(origin, turned, reach, centres, radii, first, counts[node])
        found[node] = reach


@formula
def _next_crossing(
    origin: complex, turned: complex, beyond: float, edge: np.ndarray, index: int, count: int
) -> tuple[float, bool]:
    nearest, leftward = np.inf, False
    before = (edge[index] - origin) * turned  # the ray is now the real axis
    for _ in range(count):
        index = index + 1 if index + 1 < len(edge) else 0
        after = (edge[index] - origin) * turned
        if (before.imag > 0.0) != (after.imag > 0.0):
            reach = before.real + (after.real - before.real) * before.imag / (before.imag - after.imag)
            if beyond < reach < nearest:
                nearest, leftward = reach, before.imag > 0.0
        before = after
    return nearest, leftward


@formula
def _past_discs(
    origin: complex,
    turned: complex,
    reach: float,
    centres: np.ndarray,
    radii: np.ndarray,
    index: int,
    count: int,
) -> float:
    """Where a ray leaves the discs that it is in at `reach`. Those ahead are a hairpin's other leg."""
    furthest = reach
    for _ in range(count):
        index = index + 1 if index + 1 < len(radii) else 0
        if radii[index] > 0.0:
            centre = (centres[index] - origin) * turned
            if centre.real < reach and abs(centre.imag) < radii[index]:
                furthest = max(furthest, centre.real + math.sqrt(radii[index] ** 2 - centre.imag**2))
    return furthest
