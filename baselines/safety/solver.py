"""A Hamilton-Jacobi avoid problem on a grid, for any small system, by semi-Lagrangian value iteration."""

import itertools
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

SUBSTEPS = 3  # the margin is checked this often along each step, so that a step cannot hop over a peak


def solve_avoid(
    axes: Sequence[np.ndarray],
    margin: Callable[[np.ndarray], np.ndarray],
    dynamics: Callable[[np.ndarray, np.ndarray, np.ndarray], ArrayLike],
    controls: ArrayLike,
    disturbances: ArrayLike,
    dt: float,
    steps: int,
) -> np.ndarray:
    """Return V(x) = max over u, min over d, min over t ≤ steps·dt of margin(x(t)), at every grid node.

    `axes` are increasing and need not be even. `margin(x)` and `dynamics(x, u, d)`, which gives dx/dt, take
    x of shape (dimensions, nodes). The disturbance sees the control. A state that leaves the grid takes the
    value of the nearest border, so the grid should reach well into the unsafe set. Long steps blur V less.
    """
    nodes = np.stack([axis.ravel() for axis in np.meshgrid(*axes, indexing="ij")])
    moves = []  # per control and disturbance: the least margin on the way, and where each node lands
    for control in np.asarray(controls):
        replies = []
        for disturbance in np.asarray(disturbances):
            x, least = nodes, margin(nodes)
            for _ in range(SUBSTEPS):
                halfway = x + dt / SUBSTEPS / 2 * np.asarray(dynamics(x, control, disturbance))
                x = x + dt / SUBSTEPS * np.asarray(dynamics(halfway, control, disturbance))
                least = np.minimum(least, margin(x))
            replies.append((least, _interpolation(axes, x)))
        moves.append(replies)
    value = margin(nodes)
    for _ in range(steps):
        outcomes = [[np.minimum(least, landing @ value) for least, landing in replies] for replies in moves]
        value = np.min(outcomes, axis=1).max(axis=0)
    return value.reshape([len(axis) for axis in axes])


def _interpolation(axes: Sequence[np.ndarray], points: np.ndarray) -> sparse.csr_array:
    """The matrix that takes values at the nodes to multilinear values at `points`."""
    shape = [len(axis) for axis in axes]
    place = np.array([np.interp(x, axis, np.arange(len(axis))) for x, axis in zip(points, axes, strict=True)])
    cell = np.minimum(place.astype(int), np.array(shape)[:, None] - 2)
    share = np.stack((1 - (place - cell), place - cell))
    corners = list(itertools.product((0, 1), repeat=len(axes)))
    weights = np.stack([share[corner, range(len(axes))].prod(axis=0) for corner in corners], axis=1)
    columns = np.ravel_multi_index(tuple(cell), shape)[:, None] + np.ravel_multi_index(
        tuple(np.transpose(corners)), shape
    )
    rows = np.arange(0, weights.size + 1, len(corners))
    return sparse.csr_array((weights.ravel(), columns.ravel(), rows), (points.shape[1], np.prod(shape)))
