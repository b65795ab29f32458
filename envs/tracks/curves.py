"""Closed plane curves as arrays of complex points x + iy. The last point is not the first again."""

import numpy as np
from scipy.linalg import solveh_banded

from srfgp.support.jit import compiled, formula

UNEVEN = 3.0  # a chord this many times its neighbour is more likely a straight than an arc


def chords(points: np.ndarray) -> np.ndarray:
    """From each point to the next."""
    return np.roll(points, -1) - points


def turns(points: np.ndarray) -> np.ndarray:
    """The change of direction at each point, rad to the left."""
    ahead = chords(points)
    return np.angle(ahead * np.roll(ahead, 1).conj())


def curvatures(points: np.ndarray) -> np.ndarray:
    lengths = np.abs(chords(points))
    return 2 * turns(points) / (lengths + np.roll(lengths, 1))


def tangents(points: np.ndarray) -> np.ndarray:
    """Unit tangents of the circle through each point and its neighbours, but long straights stay straight."""
    ahead, turn, curvature = chords(points), turns(points), curvatures(points)
    after, before = np.abs(ahead), np.roll(np.abs(ahead), 1)
    share = 0.5 * curvature * after  # of the turn that the chord ahead takes

    def left_over(short: np.ndarray, its_curvature: np.ndarray, most: np.ndarray) -> np.ndarray:
        return np.clip(turn - 0.5 * short * its_curvature, np.minimum(most, 0), np.maximum(most, 0))

    share = np.where(after > UNEVEN * before, left_over(before, np.roll(curvature, 1), share), share)
    behind = left_over(after, np.roll(curvature, -1), turn - share)
    share = np.where(before > UNEVEN * after, turn - behind, share)
    return ahead / after * np.exp(-1j * share)


def resample(points: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray, float]:
    """`count` evenly spaced points on a cubic through `points`, their places among those, and its length."""
    ahead, start = chords(points), tangents(points)
    end = np.roll(start, -1)
    first, last = np.angle(start / ahead), np.angle(end / ahead)
    arcs = np.abs(ahead) * (1 + (2 * first**2 - first * last + 2 * last**2) / 30)
    reached = np.concatenate([[0.0], np.cumsum(arcs)])
    places = np.interp(np.arange(count) * (reached[-1] / count), reached, np.arange(len(reached)))
    index = places.astype(int)
    t, chord, start, end = places - index, ahead[index], (start * arcs)[index], (end * arcs)[index]
    curve = points[index] + t * (start + t * (3 * chord - 2 * start - end + t * (start + end - 2 * chord)))
    return curve, places, float(reached[-1])


def between(values: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Interpolate values of a closed curve's points at fractional indices."""
    return np.interp(places, np.arange(len(values) + 1), np.append(values, values[0]))


def solve_stencils(rows: list[tuple[np.ndarray | float, ...]], count: int, reach: int) -> np.ndarray:
    """The periodic x that best meets each (side, middle, goal): side (x[i-1] + x[i+1]) + middle x[i] = goal.

    The loop is unrolled by `reach` points each way, past which a point must have no influence.
    """
    index = np.arange(-reach, count + reach) % count
    bands, pulls = np.zeros((3, len(index) + 2)), np.zeros(len(index) + 2, complex)
    bands[0, [0, -1]] = 1e-9  # the two extra end points have no row of their own
    for row in rows:
        side, middle, goal = (np.broadcast_to(part, count)[index] for part in row)
        weights = (side, middle, side)
        for one in range(3):
            pulls[one : one + len(index)] += weights[one] * goal
            for other in range(one, 3):
                bands[other - one, one : one + len(index)] += weights[one] * weights[other]
    parts = solveh_banded(bands, pulls.view(float).reshape(-1, 2), lower=True)[reach + 1 : reach + 1 + count]
    return parts[:, 0] + 1j * parts[:, 1]


@compiled(_nrt=False)
def find_clusters(points: np.ndarray, radius: float, starts: np.ndarray) -> None:
    """Mark in `starts` each point that is over `radius` from the last one marked."""
    marked = points[0]
    for index in range(len(points)):
        starts[index] = index == 0 or abs(points[index] - marked) > radius
        if starts[index]:
            marked = points[index]


@compiled(_nrt=False)
def cast_rays(
    origins: np.ndarray,
    rays: np.ndarray,
    nearest: np.ndarray,
    edge: np.ndarray,
    window: int,
    found: np.ndarray,
) -> None:
    """Fill `found` with how far each unit ray goes until it leaves the area to the right of `edge`.

    Only the `window` points either side of `nearest` count, so another part of the track is never hit.
    At a hairpin an edge loops back over the track, and crossings of that loop cancel.
    """
    for node in range(len(origins)):
        first = (nearest[node] - window) % len(edge)
        reach, depth, fallback = 0.0, 1, np.inf
        while depth > 0 and reach < np.inf:
            reach, outward = _next_crossing(origins[node], rays[node], reach, edge, first, 2 * window)
            depth += -1 if outward else 1
            if outward:
                fallback = min(fallback, reach)
        found[node] = reach if reach < np.inf else fallback


@formula
def _next_crossing(
    origin: complex, ray: complex, beyond: float, edge: np.ndarray, index: int, count: int
) -> tuple[float, bool]:
    nearest, outward, turned = np.inf, False, np.conj(ray)
    before = (edge[index] - origin) * turned  # the ray is now the real axis
    for _ in range(count):
        index = index + 1 if index + 1 < len(edge) else 0
        after = (edge[index] - origin) * turned
        if (before.imag > 0.0) != (after.imag > 0.0):
            reach = before.real + (after.real - before.real) * before.imag / (before.imag - after.imag)
            if beyond < reach < nearest:
                nearest, outward = reach, before.imag > 0.0
        before = after
    return nearest, outward
