"""Closed plane curves as arrays of complex points x + iy. The last point is not the first again."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import solveh_banded

from srfgp.support.jit import compiled

UNEVEN = 3.0  # a chord this many times its neighbour is more likely a straight than an arc

# What tells a drawn outline from samples of a curve.
LOPSIDED = 3.0  # the most that an arc's angle at one end may be, against that at the other
EVEN = 1.6  # the most that a sampled curve's spacing changes from chord to chord
CORNER = 1.1  # rad, the most that a sampled curve turns at one point
LONG = 2.0  # widths; a shorter chord may be an arc though it is unevenly spaced
LONE = 8.0  # but not if it is this many times its neighbour
BOW = 0.015  # widths that any chord may bow
OUTLINE = 0.2  # once this share of a lap is plainly drawn in straights, all of it is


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
    first, last = _end_angles(points)
    arcs = _arcs(points, first, last)
    places = even_places(arcs, count)
    return _cubic(points, first, last, places), places, float(arcs.sum())


def trace(points: np.ndarray, width: float, spacing: float) -> tuple[np.ndarray, np.ndarray]:
    """The line that a survey's `points` stand for, at most `spacing` apart, and its places among them.

    Samples of a curve are joined by arcs. Straights and corners stay as they are drawn.
    """
    first, last = _end_angles(points)
    # Beside a corner, the far end of a chord shows how little it bends.
    most = LOPSIDED * np.minimum(np.abs(first), np.abs(last))
    first, last = np.clip(first, -most, most), np.clip(last, -most, most)
    lengths, turn = np.abs(chords(points)), np.abs(turns(points))
    jumps = np.abs(np.log(lengths / np.roll(lengths, 1))) > np.log(EVEN)
    drawn = np.any([np.roll(jumps, shift) for shift in (1, 0, -1, -2)], axis=0) & (lengths > LONG * width)
    drawn |= lengths > LONE * np.minimum(np.roll(lengths, 1), np.roll(lengths, -1))
    cornered = np.maximum(turn, np.roll(turn, -1)) > CORNER
    bowed = lengths * (np.abs(first) + np.abs(last)) / 8 > BOW * width
    straight = (drawn | cornered) & bowed
    if lengths[straight].sum() > OUTLINE * lengths.sum():
        straight = bowed
    first[straight] = last[straight] = 0.0
    places = subdivide(_arcs(points, first, last) / spacing)
    return _cubic(points, first, last, places), places


def even_places(lengths: np.ndarray, count: int) -> np.ndarray:
    """`count` fractional indices that lie evenly along a loop of pieces of these `lengths`."""
    reached = np.concatenate([[0.0], np.cumsum(lengths)])
    return np.interp(np.arange(count) * (reached[-1] / count), reached, np.arange(len(reached)))


def subdivide(parts: np.ndarray) -> np.ndarray:
    """Fractional indices that keep every point, and cut each chord in at least so many `parts`."""
    counts = np.maximum(np.ceil(parts), 1)
    return even_places(counts, int(counts.sum()))


def _end_angles(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of the curve against each chord, at its start and its end."""
    ahead, start = chords(points), tangents(points)
    return np.angle(start / ahead), np.angle(np.roll(start, -1) / ahead)


def _arcs(points: np.ndarray, first: np.ndarray, last: np.ndarray) -> np.ndarray:
    return np.abs(chords(points)) * (1 + (2 * first**2 - first * last + 2 * last**2) / 30)


def _cubic(points: np.ndarray, first: np.ndarray, last: np.ndarray, places: np.ndarray) -> np.ndarray:
    ahead, index = chords(points), places.astype(int)
    stretched = ahead / np.abs(ahead) * _arcs(points, first, last)
    start, end = (stretched * np.exp(1j * first))[index], (stretched * np.exp(1j * last))[index]
    t, chord = places - index, ahead[index]
    return points[index] + t * (start + t * (3 * chord - 2 * start - end + t * (start + end - 2 * chord)))


def as_rows(points: np.ndarray) -> np.ndarray:
    return np.column_stack([points.real, points.imag])


def spell(point: complex) -> str:
    """A point as messages give it."""
    return f"({point.real:.2f}, {point.imag:.2f})"


def between(values: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Interpolate values of a closed curve's points at fractional indices."""
    return np.interp(places, np.arange(len(values) + 1), np.append(values, values[0]))


def solve_stencils(rows: Sequence[tuple[np.ndarray | float, ...]], count: int, reach: int) -> np.ndarray:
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


def average_clusters(points: np.ndarray, sides: np.ndarray, radius: float) -> tuple[np.ndarray, ...]:
    """The first index, mean point and mean widths of each run of points within `radius` of its first."""
    marks = np.empty(len(points), bool)
    find_clusters(points, radius, marks)
    starts = np.flatnonzero(marks)
    sizes = np.diff(starts, append=len(points))
    means, mean_sides = (np.add.reduceat(values, starts, axis=-1) / sizes for values in (points, sides))
    count = len(means) - (len(means) > 1 and abs(means[-1] - means[0]) < 0.5 * radius)
    return starts, means[:count], mean_sides[:, :count]


@compiled(_nrt=False)
def find_clusters(points: np.ndarray, radius: float, starts: np.ndarray) -> None:
    """Mark in `starts` each point that is over `radius` from the last one marked."""
    marked = points[0]
    for index in range(len(points)):
        starts[index] = index == 0 or abs(points[index] - marked) > radius
        if starts[index]:
            marked = points[index]
