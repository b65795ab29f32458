"""The seam between models and planners.

A snapshot is a function with an uncertainty, as a model believes it just now. Its methods write into arrays
that the caller owns, for rows of inputs Z (n, in):

    mean(Z, Y)                          Y (n, out)
    linearize(Z, Y, J)                  also the Jacobian J (n, out, in)
    variance(Z, V)                      the epistemic variance V (n, out)
    uncertainty(Z, values, gradients)   that as one deviation (n,), relative to the prior's, with its
                                        gradient (n, in) unless `gradients` is empty

Only `mean` is required: call the others through the functions here, which supply defaults. A `@kernel`
snapshot is compiled into the planner, and any other object runs as plain Python. Results need only be as
accurate as float32.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from srfgp.support.arrays import each, fill
from srfgp.support.jit import composed, hot, kernel, optional, when_compiled

STEP = 1e-5  # of central differences, relative to an input's size where that exceeds 1
SUM_ROWS = 64  # that a sum handles at a time
NO_GRADIENTS = np.empty((0, 0))


class Snapshot(Protocol):
    def mean(self, Z: np.ndarray, Y: np.ndarray) -> None: ...


@optional
def linearize(snapshot: Snapshot, Z: np.ndarray, Y: np.ndarray, J: np.ndarray) -> None:
    differentiate(snapshot, Z, Y, J)


@optional
def variance(snapshot: Snapshot, Z: np.ndarray, V: np.ndarray) -> None:
    fill(V, 0.0)


@optional
def uncertainty(snapshot: Snapshot, Z: np.ndarray, values: np.ndarray, gradients: np.ndarray) -> None:
    fill(values, 0.0)
    fill(gradients, 0.0)


@hot
def differentiate(snapshot: Snapshot, Z: np.ndarray, Y: np.ndarray, J: np.ndarray) -> None:
    """`linearize` by central differences. It nudges Z, and puts it back to within rounding."""
    for i in range(Z.shape[1]):
        step = STEP
        for row in range(len(Z)):
            step = max(step, STEP * abs(Z[row, i]))
        for side in (1.0, -1.0):
            for k in each(0, len(Z)):
                Z[k, i] += side * step
            snapshot.mean(Z, Y)
            for k in each(0, len(Z)):
                Z[k, i] -= side * step
                for o in range(Y.shape[1]):
                    J[k, o, i] = Y[k, o] if side > 0 else (J[k, o, i] - Y[k, o]) / (2 * step)
    snapshot.mean(Z, Y)


def pointwise(snapshot: Snapshot) -> Snapshot:
    """The quickest form of the mean for one point at a time. A plain snapshot may offer a `kernel`."""
    return getattr(snapshot, "kernel", snapshot)


@when_compiled(pointwise)
def _pointwise(snapshot: Any) -> Any:
    return lambda snapshot: snapshot


class Function:
    """A NumPy function of rows, as a snapshot that is certain."""

    def __init__(self, function: Callable[[np.ndarray], np.ndarray]) -> None:
        self.function = function

    def mean(self, Z: np.ndarray, Y: np.ndarray) -> None:
        Y[:] = self.function(Z)


def mean_of(snapshot: Snapshot, X: np.ndarray, outputs: int) -> np.ndarray:
    Y = np.empty((len(X), outputs))
    snapshot.mean(np.ascontiguousarray(X, np.float64), Y)
    return Y


def linearized(snapshot: Snapshot, X: np.ndarray, outputs: int) -> tuple[np.ndarray, np.ndarray]:
    Y, J = np.empty((len(X), outputs)), np.empty((len(X), outputs, X.shape[1]))
    linearize(snapshot, np.array(X, np.float64, order="C"), Y, J)
    return Y, J


class Draws:
    """Fixed functions drawn from a posterior, each a snapshot. Draw `i` is applied to the rows `X[i]`."""

    def __init__(self, snapshots: Sequence[Snapshot], outputs: int) -> None:
        self.snapshots, self.outputs = snapshots, outputs

    def mean(self, X: np.ndarray) -> np.ndarray:
        """(count, n, in) to (count, n, out)."""
        return np.array([mean_of(*pair, self.outputs) for pair in zip(self.snapshots, X, strict=True)])

    def linearize(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(count, n, in) to (count, n, out) and (count, n, out, in)."""
        results = [linearized(*pair, self.outputs) for pair in zip(self.snapshots, X, strict=True)]
        return np.array([mean for mean, _ in results]), np.array([jacobian for _, jacobian in results])


@kernel
class Sum(NamedTuple):
    """Two independent functions added. The uncertainty to plan by is that of the first."""

    first: Any
    second: Any
    Y: np.ndarray  # (SUM_ROWS, out) scratch
    J: np.ndarray  # (SUM_ROWS, out, in) scratch

    def mean(self, Z: np.ndarray, Y: np.ndarray) -> None:
        self.first.mean(Z, Y)
        _add_means(self.second, Z, Y, self.Y)

    def linearize(self, Z: np.ndarray, Y: np.ndarray, J: np.ndarray) -> None:
        linearize(self.first, Z, Y, J)
        _add_slopes(self.second, Z, Y, J, self.Y, self.J)

    def variance(self, Z: np.ndarray, V: np.ndarray) -> None:
        variance(self.first, Z, V)
        for at in range(0, len(Z), SUM_ROWS):
            rows = Z[at : at + SUM_ROWS]
            variance(self.second, rows, self.Y[: len(rows)])
            _add(V[at : at + SUM_ROWS], self.Y[: len(rows)])

    def uncertainty(self, Z: np.ndarray, values: np.ndarray, gradients: np.ndarray) -> None:
        uncertainty(self.first, Z, values, gradients)


def add(first: Snapshot, second: Snapshot, inputs: int, outputs: int) -> Snapshot:
    return composed(Sum(first, second, np.zeros((SUM_ROWS, outputs)), np.zeros((SUM_ROWS, outputs, inputs))))


@hot
def _add_means(snapshot: Snapshot, Z: np.ndarray, Y: np.ndarray, scratch: np.ndarray) -> None:
    for at in range(0, len(Z), SUM_ROWS):
        rows = Z[at : at + SUM_ROWS]
        snapshot.mean(rows, scratch[: len(rows)])
        for row in range(len(rows)):
            for o in range(Y.shape[1]):
                Y[at + row, o] += scratch[row, o]


@hot
def _add_slopes(
    snapshot: Snapshot, Z: np.ndarray, Y: np.ndarray, J: np.ndarray, means: np.ndarray, slopes: np.ndarray
) -> None:
    for at in range(0, len(Z), SUM_ROWS):
        rows = Z[at : at + SUM_ROWS]
        linearize(snapshot, rows, means[: len(rows)], slopes[: len(rows)])
        _add(Y[at : at + SUM_ROWS], means[: len(rows)])
        _add(J[at : at + SUM_ROWS], slopes[: len(rows)])


@hot
def _add(target: np.ndarray, values: np.ndarray) -> None:
    to, more = target.flat, values.flat
    for i in range(target.size):
        to[i] += more[i]
