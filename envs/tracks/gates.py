"""The way round between two sets of unordered points, from their Delaunay triangulation."""

import numpy as np
from scipy.spatial import Delaunay, QhullError

from srfgp.envs.tracks import curves


def find_gates(points: np.ndarray, is_left: np.ndarray) -> np.ndarray:
    """The longest closed run of triangle sides that join a left point to a right one, in driving order.

    Rows are the indices of the left and the right point. There are none if no run closes.
    """
    longest: list[tuple[int, int]] = []
    try:
        mesh = Delaunay(curves.as_rows(points - points.mean()))
    except QhullError:  # the points lie on a line
        return np.empty((0, 2), int)
    # Corners go anticlockwise, so the way out of a triangle is the side from a right corner to a left one.
    rights, lefts = np.roll(mesh.simplices, -1, axis=1), np.roll(mesh.simplices, -2, axis=1)
    mixed = np.nonzero(~is_left[rights] & is_left[lefts])
    columns = (values[mixed].tolist() for values in (lefts, rights, mesh.neighbors))
    ways = dict(zip(mixed[0].tolist(), zip(*columns, strict=True), strict=True))
    while ways:
        first = triangle = next(iter(ways))
        run = []
        while triangle in ways:
            left, right, triangle = ways.pop(triangle)
            run.append((left, right))
        if triangle == first and len(run) > len(longest):
            longest = run
    return np.array(longest, int).reshape(-1, 2)
