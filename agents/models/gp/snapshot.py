"""What planners ask of an SRFGP, in float32.

One point at a time, vectors run along the features. In batches they run along the points, WIDE at a time,
and every quantity is a matrix product with the same block of features.
"""

from typing import Any, NamedTuple

import numpy as np

from srfgp.agents.models.gp.features import Basis, write_slope_weights
from srfgp.agents.models.gp.posterior import OFFSET, SIGNAL, Posterior, look, variance_seen
from srfgp.agents.models.gp.tiles import AREA, TILE, tile_index
from srfgp.support.arrays import copy
from srfgp.support.jit import formula, hot, kernel
from srfgp.support.lanes import TURN
from srfgp.support.simd import WIDE, aligned_zeros, element, load, nearest_integer, store, total, zeros

FEW = 6  # points, up to which one at a time beats a block
ROWS = 4  # matrix rows that a product advances together
VARIANCE_FLOOR = 2e-8  # of the signal's variance: what rounding the covariance to float32 can cost


def _series(function: Any, degree: int) -> tuple[float, ...]:
    """Coefficients in r², lowest first, of a fit to `function(r)` for |r| up to half a turn."""
    fit = np.polynomial.Chebyshev.interpolate(lambda square: function(np.sqrt(square)), degree, (0, 0.25))
    return tuple(map(float, fit.convert(kind=np.polynomial.Polynomial).coef))


C0, C1, C2, C3, C4, C5, C6 = _series(lambda r: np.cos(TURN * r), 6)
S0, S1, S2, S3, S4, S5 = _series(lambda r: np.sin(TURN * r) / r, 5)


@kernel
class FourierFunction(NamedTuple):
    """One weighting of the features, such as the posterior mean or a draw."""

    centre: np.ndarray  # (in,) float64
    inverse_length: np.ndarray  # (in,) float64
    offset: np.ndarray  # (out,) float64
    turns: np.ndarray  # (in, pairs), frequencies in turns per length scale
    weights: np.ndarray  # (out, features)
    block: np.ndarray  # (features + in, WIDE) scratch: features, then scaled inputs
    matrix: np.ndarray  # (out * (1 + in) + ROWS, features) scratch
    product: np.ndarray  # (the rows of that or features + ROWS, WIDE) scratch

    def mean(self, Z: np.ndarray, Y: np.ndarray) -> None:
        _write_mean(self, Z, Y)

    def linearize(self, Z: np.ndarray, Y: np.ndarray, J: np.ndarray) -> None:
        _write_blocks(self, Z, Y, J)

    def _with(self, weights: np.ndarray) -> "FourierFunction":
        return self._replace(weights=_rounded(weights))


@kernel
class FourierSnapshot(NamedTuple):
    """A float32 copy of the posterior. Call `refresh` after changing that."""

    function: FourierFunction
    basis: Basis
    posterior: Posterior
    covariance: np.ndarray  # the groups' tiles, averaged
    shares: np.ndarray  # (groups,) of the outputs
    stale: np.ndarray  # (1,), whether `covariance` has yet to catch up
    deviations: np.ndarray  # (WIDE,) scratch

    def mean(self, Z: np.ndarray, Y: np.ndarray) -> None:
        _write_mean(self.function, Z, Y)

    def linearize(self, Z: np.ndarray, Y: np.ndarray, J: np.ndarray) -> None:
        _write_blocks(self.function, Z, Y, J)

    def variance(self, Z: np.ndarray, V: np.ndarray) -> None:
        _write_variance(self, Z, V)

    def uncertainty(self, Z: np.ndarray, values: np.ndarray, gradients: np.ndarray) -> None:
        if self.stale[0]:
            _round_covariance(self.posterior.covariances, self.shares, self.covariance)
            self.stale[0] = False
        _write_uncertainty(self.function, self.covariance, Z, values, gradients)

    def refresh(self) -> None:
        copy(self.function.weights, self.posterior.weights)
        self.stale[0] = True


def make_snapshot(basis: Basis, posterior: Posterior) -> FourierSnapshot:
    (outputs, features), inputs = posterior.weights.shape, len(basis.centre)
    rows = outputs * (1 + inputs) + ROWS
    function = FourierFunction(
        basis.centre.copy(),
        basis.inverse_length.copy(),
        posterior.outputs[OFFSET].copy(),
        _rounded(basis.frequencies / TURN),
        _rounded(posterior.weights),
        aligned_zeros((features + inputs, WIDE), np.float32),
        aligned_zeros((rows, features), np.float32),
        aligned_zeros((max(rows, features + ROWS), WIDE), np.float32),
    )
    covariance = aligned_zeros(posterior.covariances.shape[1:], np.float32)
    shares = np.bincount(posterior.group) / outputs
    return FourierSnapshot(
        function, basis, posterior, covariance, shares, np.ones(1, np.uint8), np.zeros(WIDE)
    )


def _rounded(values: np.ndarray) -> np.ndarray:
    rounded = aligned_zeros(values.shape, np.float32)
    rounded[:] = values
    return rounded


@hot
def _write_mean(model: FourierFunction, Z: np.ndarray, Y: np.ndarray) -> None:
    if len(Z) > FEW:
        _write_blocks(model, Z, Y, None)
    else:
        for row in range(len(Z)):
            _evaluate(model, Z[row], Y[row])


@hot
def _write_variance(snapshot: FourierSnapshot, Z: np.ndarray, V: np.ndarray) -> None:
    posterior = snapshot.posterior
    if len(snapshot.shares) > 1:
        for row in range(len(Z)):
            look(snapshot.basis, posterior, Z[row])
            for o in range(V.shape[1]):
                V[row, o] = variance_seen(posterior, o)
        return
    for first in range(0, len(Z), WIDE):  # all outputs share the float32 covariance
        rows = Z[first : first + WIDE]
        snapshot.uncertainty(rows, snapshot.deviations, posterior.work[:0])
        for row in range(len(rows)):
            for o in range(V.shape[1]):
                V[first + row, o] = (snapshot.deviations[row] * posterior.outputs[SIGNAL, o]) ** 2


@formula
def _store_pair(block: np.ndarray, cosine_at: int, sine_at: int, turns: Any) -> None:
    r = turns - nearest_integer(turns)
    s = r * r
    store(block, cosine_at, C0 + s * (C1 + s * (C2 + s * (C3 + s * (C4 + s * (C5 + s * C6))))))
    store(block, sine_at, r * (S0 + s * (S1 + s * (S2 + s * (S3 + s * (S4 + s * S5))))))


@formula
def _evaluate(model: FourierFunction, z: np.ndarray, y: np.ndarray) -> None:
    inputs, pairs = model.turns.shape
    outputs, features = model.weights.shape
    scaled = model.block[features]  # runs on into the rows below when there are more than WIDE inputs
    for i in range(inputs):
        scaled[i] = (z[i] - model.centre[i]) * model.inverse_length[i]
    for k in range(0, pairs, WIDE):
        turns = zeros(model.turns, WIDE)
        for i in range(inputs):
            turns = turns + load(model.turns, i * pairs + k, WIDE) * element(scaled, i)
        _store_pair(model.block, k, pairs + k, turns)
    for o in range(outputs):
        value, at = model.offset[o], o * features
        if features > 2 * pairs:
            value += element(model.weights, at + 2 * pairs + inputs)
            for i in range(inputs):
                value += element(model.weights, at + 2 * pairs + i) * element(scaled, i)
        cosines = sines = zeros(model.weights, WIDE)  # two sums, since each step waits for the last
        for k in range(0, pairs, WIDE):
            cosines = cosines + load(model.weights, at + k, WIDE) * load(model.block, k, WIDE)
            sines = sines + load(model.weights, at + pairs + k, WIDE) * load(model.block, pairs + k, WIDE)
        y[o] = value + total(cosines + sines)


@hot
def _fill_block(model: FourierFunction, X: np.ndarray, first: int) -> int:
    """Write the features of up to WIDE rows of X, from `first` on. Return how many."""
    inputs, pairs = model.turns.shape
    features, block = model.weights.shape[1], model.block
    count = min(WIDE, len(X) - first)
    for i in range(inputs):
        for lane in range(count):
            block[features + i, lane] = (X[first + lane, i] - model.centre[i]) * model.inverse_length[i]
    for k in range(0, pairs, ROWS):
        empty = zeros(block, WIDE)
        sums = _accumulate((empty, empty, empty, empty), model.turns, k, 1, pairs, block, features, inputs)
        _store_rows(block, k, sums)
    for k in range(pairs):
        _store_pair(block, k * WIDE, (pairs + k) * WIDE, load(block, k * WIDE, WIDE))
    for i in range(features - 2 * pairs):
        value = load(block, (features + i) * WIDE, WIDE) if i < inputs else zeros(block, WIDE) + 1.0
        store(block, (2 * pairs + i) * WIDE, value)
    return count


@formula
def _accumulate(
    sums: Any, matrix: np.ndarray, at: int, down: int, across: int, block: np.ndarray, first: int, count: int
) -> Any:
    """Add ROWS rows of a matrix, from `at` on with the given strides, times `count` rows of `block`."""
    a, b, c, d = sums
    for j in range(count):
        lanes = load(block, (first + j) * WIDE, WIDE)
        a = a + lanes * element(matrix, at)
        b = b + lanes * element(matrix, at + down)
        c = c + lanes * element(matrix, at + 2 * down)
        d = d + lanes * element(matrix, at + 3 * down)
        at += across
    return a, b, c, d


@formula
def _store_rows(target: np.ndarray, row: int, sums: Any) -> None:
    store(target, row * WIDE, sums[0])
    store(target, (row + 1) * WIDE, sums[1])
    store(target, (row + 2) * WIDE, sums[2])
    store(target, (row + 3) * WIDE, sums[3])


@hot
def _write_blocks(
    model: FourierFunction, X: np.ndarray, mean: np.ndarray, jacobian: np.ndarray | None
) -> None:
    (outputs, features), matrix, product = model.weights.shape, model.matrix, model.product
    inputs = 0 if jacobian is None else len(model.centre)
    for o in range(outputs):
        for k in range(0, features, TILE):
            store(matrix, o * features + k, load(model.weights, o * features + k, TILE))
        for i in range(inputs):
            write_slope_weights(model.turns, model.weights[o], i, matrix[outputs + o * inputs + i])
            if features > 2 * model.turns.shape[1]:  # the frequencies are in turns, so this must be too
                matrix[outputs + o * inputs + i, 2 * model.turns.shape[1] + inputs] /= TURN
    for first in range(0, len(X), WIDE):
        count = _fill_block(model, X, first)
        for row in range(0, outputs * (1 + inputs), ROWS):
            empty = zeros(matrix, WIDE)
            sums = (empty, empty, empty, empty)
            sums = _accumulate(sums, matrix, row * features, features, 1, model.block, 0, features)
            _store_rows(product, row, sums)
        for o in range(outputs):
            for lane in range(count):
                mean[first + lane, o] = model.offset[o] + product[o, lane]
            if jacobian is not None:
                for i in range(inputs):
                    row, factor = outputs + o * inputs + i, TURN * model.inverse_length[i]
                    for lane in range(count):
                        jacobian[first + lane, o, i] = factor * product[row, lane]


@hot
def _round_covariance(covariances: np.ndarray, shares: np.ndarray, rounded: np.ndarray) -> None:
    """Write the groups' covariances, averaged with weights `shares`, into the float32 tiles `rounded`."""
    for at in range(0, rounded.size, TILE):
        sums = load(covariances, at, TILE) * shares[0]
        for group in range(1, len(shares)):
            sums = sums + load(covariances, group * rounded.size + at, TILE) * shares[group]
        store(rounded, at, sums)


@hot
def _write_uncertainty(
    model: FourierFunction,
    tiles: np.ndarray,
    X: np.ndarray,
    value: np.ndarray,
    gradient: np.ndarray,
) -> None:
    """Fill `value` (n,) with √(φᵀPφ), and `gradient` (n, in) unless it is empty.

    The value alone needs only the lower triangle.
    """
    inputs, pairs = model.turns.shape
    features, block, product = model.weights.shape[1], model.block, model.product
    empty = zeros(block, WIDE)
    for first in range(0, len(X), WIDE):
        count = _fill_block(model, X, first)
        variance = empty
        for row in range(0, features, ROWS):
            own, within = divmod(row, TILE)
            sums = (empty, empty, empty, empty)
            for other in range(own + 1):
                if other == own and not len(gradient):
                    sums = (sums[0] * 2.0, sums[1] * 2.0, sums[2] * 2.0, sums[3] * 2.0)
                at = tile_index(own, other) * AREA + within * TILE
                sums = _accumulate(sums, tiles, at, TILE, 1, block, other * TILE, TILE)
            for other in range(own + 1, features // TILE if len(gradient) else 0):
                at = tile_index(other, own) * AREA + within
                sums = _accumulate(sums, tiles, at, 1, TILE, block, other * TILE, TILE)
            _store_rows(product, row, sums)
        for k in range(features):
            variance = variance + load(product, k * WIDE, WIDE) * load(block, k * WIDE, WIDE)
        store(product, features * WIDE, variance)
        for lane in range(count):
            value[first + lane] = np.sqrt(max(product[features, lane], 0.0) + VARIANCE_FLOOR)
        if not len(gradient):
            continue
        for k in range(pairs):  # half the variance's derivative along each pair's angle
            cosine, sine = k * WIDE, (pairs + k) * WIDE
            rising = load(block, cosine, WIDE) * load(product, sine, WIDE)
            store(product, cosine, rising - load(block, sine, WIDE) * load(product, cosine, WIDE))
        for i in range(inputs):
            slope = load(product, (2 * pairs + i) * WIDE, WIDE) if features > 2 * pairs else empty
            along = empty
            for k in range(pairs):
                along = along + load(product, k * WIDE, WIDE) * element(model.turns, i * pairs + k)
            store(product, features * WIDE, slope + along * TURN)
            for lane in range(count):
                gradient[first + lane, i] = (
                    product[features, lane] * model.inverse_length[i] / value[first + lane]
                )
