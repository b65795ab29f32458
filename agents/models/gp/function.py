"""One weighting of the features in float32, such as the posterior mean, a draw or a network in training.

One point at a time, vectors run along the features. In blocks they run along the points, WIDE at a time, and
every quantity is a matrix product. Matrices are padded so that a product can always take ROWS rows.
"""

from typing import Any, NamedTuple

import numpy as np

from srfgp.agents.models.gp.features import BEND, Basis, scaled
from srfgp.support.arrays import copy
from srfgp.support.jit import formula, hot, kernel
from srfgp.support.lanes import TURN, short_cos_sin
from srfgp.support.simd import WIDE, aligned_zeros, element, load, store, total, zeros

FEW = 6  # points, up to which one at a time beats a block
ROWS = 4  # matrix rows that a product advances together


@kernel
class FourierFunction(NamedTuple):
    centre: np.ndarray  # (in,) float64
    inverse_length: np.ndarray  # (in,) float64
    reach: np.ndarray  # (in,) float64
    offset: np.ndarray  # (out,) float64
    layer: np.ndarray  # (1 + in, units)
    width: np.ndarray  # (1,), how many units are in use
    turns: np.ndarray  # (in + units, pairs), frequencies in turns per length scale
    weights: np.ndarray  # (out, features)
    # Scratch, a row for each quantity and a column for each point.
    block: np.ndarray  # the features
    lifted: np.ndarray  # 1, the scaled inputs and the units
    bends: np.ndarray  # each unit's slope
    product: np.ndarray  # the outputs, or a quantity's derivatives along the features
    back: np.ndarray  # its derivatives along the scaled inputs and the units

    def mean(self, Z: np.ndarray, Y: np.ndarray) -> None:
        write_mean(self, Z, Y)

    def linearize(self, Z: np.ndarray, Y: np.ndarray, J: np.ndarray) -> None:
        write_blocks(self, Z, Y, J)

    def _with(self, weights: np.ndarray) -> "FourierFunction":
        own = _padded(*weights.shape)
        own[: len(weights)] = weights
        return self._replace(weights=own)


def _padded(rows: int, columns: int) -> np.ndarray:
    return aligned_zeros((rows + ROWS, columns), np.float32)


def make_function(basis: Basis, outputs: int) -> FourierFunction:
    """The function that is zero everywhere."""
    inputs, features, units = len(basis.centre), len(basis.prior), basis.layer.shape[1]
    scratch = features, 1 + inputs + units, units, max(features, outputs), inputs + units
    function = FourierFunction(
        np.zeros(inputs),
        np.ones(inputs),
        np.ones(inputs),
        np.zeros(outputs),
        _padded(*basis.layer.shape),
        np.zeros(1, np.int64),
        _padded(*basis.frequencies.shape),
        _padded(outputs, features),
        *(_padded(rows, WIDE) for rows in scratch),
    )
    take_basis(function, basis)
    return function


@hot
def take_basis(function: FourierFunction, basis: Basis) -> None:
    copy(function.centre, basis.centre)
    copy(function.inverse_length, basis.inverse_length)
    copy(function.reach, basis.reach)
    copy(function.layer[: len(basis.layer)], basis.layer)
    function.width[0] = basis.width[0]
    for i in range(len(basis.frequencies)):
        for k in range(basis.frequencies.shape[1]):
            function.turns[i, k] = basis.frequencies[i, k] / TURN


@hot
def write_mean(model: FourierFunction, Z: np.ndarray, Y: np.ndarray) -> None:
    if len(Z) > FEW:
        write_blocks(model, Z, Y, None)
    else:
        for row in range(len(Z)):
            _evaluate(model, Z[row], Y[row])


@formula
def _weighted_rows(matrix: np.ndarray, k: int, weights: np.ndarray, first: int, count: int) -> Any:
    sums = zeros(matrix, WIDE)
    for i in range(count):
        sums = sums + load(matrix, i * matrix.shape[1] + k, WIDE) * element(weights, first + i)
    return sums


@formula
def _evaluate(model: FourierFunction, z: np.ndarray, y: np.ndarray) -> None:
    inputs, pairs, features = len(model.centre), model.turns.shape[1], model.weights.shape[1]
    lifted = model.lifted[0]  # runs on into the rows below
    lifted[0] = 1.0
    for i in range(inputs):
        lifted[1 + i] = scaled(model, z[i], i)
    for k in range(0, model.width[0], WIDE):
        sums = _weighted_rows(model.layer, k, lifted, 0, 1 + inputs)
        store(lifted, 1 + inputs + k, np.sqrt(1.0 + sums * sums) - BEND)
    for k in range(0, pairs, WIDE):
        cosine, sine = short_cos_sin(_weighted_rows(model.turns, k, lifted, 1, inputs + model.width[0]))
        store(model.block, k, cosine)
        store(model.block, pairs + k, sine)
    for o in range(len(model.offset)):
        value, at = model.offset[o], o * features
        if features > 2 * pairs:
            value += element(model.weights, at + 2 * pairs + inputs)
            for i in range(inputs):
                value += element(model.weights, at + 2 * pairs + i) * element(lifted, 1 + i)
        cosines = sines = zeros(model.weights, WIDE)  # two sums, since each step waits for the last
        for k in range(0, pairs, WIDE):
            cosines = cosines + load(model.weights, at + k, WIDE) * load(model.block, k, WIDE)
            sines = sines + load(model.weights, at + pairs + k, WIDE) * load(model.block, pairs + k, WIDE)
        y[o] = value + total(cosines + sines)


@formula
def row_of(scratch: np.ndarray, row: int) -> Any:
    return load(scratch, row * WIDE, WIDE)


@formula
def accumulate(
    sums: Any, matrix: np.ndarray, at: int, down: int, across: int, block: np.ndarray, first: int, count: int
) -> Any:
    """Add ROWS rows of a matrix, from `at` on with the given strides, times `count` rows of `block`."""
    a, b, c, d = sums
    for j in range(count):
        lanes = row_of(block, first + j)
        a = a + lanes * element(matrix, at)
        b = b + lanes * element(matrix, at + down)
        c = c + lanes * element(matrix, at + 2 * down)
        d = d + lanes * element(matrix, at + 3 * down)
        at += across
    return a, b, c, d


@formula
def store_rows(target: np.ndarray, row: int, sums: Any) -> None:
    store(target, row * WIDE, sums[0])
    store(target, (row + 1) * WIDE, sums[1])
    store(target, (row + 2) * WIDE, sums[2])
    store(target, (row + 3) * WIDE, sums[3])


@hot
def multiply(target: np.ndarray, rows: int, matrix: np.ndarray, block: np.ndarray) -> None:
    """The first `rows` of matrix @ block."""
    empty, size = zeros(block, WIDE), matrix.shape[1]
    for row in range(0, rows, ROWS):
        sums = accumulate((empty, empty, empty, empty), matrix, row * size, size, 1, block, 0, len(block))
        store_rows(target, row, sums)


@hot
def multiply_transposed(target: np.ndarray, rows: int, matrix: np.ndarray, block: np.ndarray) -> None:
    """The first `rows` of matrixᵀ @ block."""
    empty, size = zeros(block, WIDE), matrix.shape[1]
    for row in range(0, rows, ROWS):
        store_rows(
            target, row, accumulate((empty, empty, empty, empty), matrix, row, 1, size, block, 0, len(block))
        )


@hot
def fill_block(model: FourierFunction, X: np.ndarray) -> None:
    """Write the features of up to WIDE rows."""
    inputs, pairs, width = len(model.centre), model.turns.shape[1], model.width[0]
    block, lifted, empty = model.block, model.lifted, zeros(model.block, WIDE)
    store(lifted, 0, empty + 1.0)
    for i in range(inputs):
        for lane in range(len(X)):
            lifted[1 + i, lane] = scaled(model, X[lane, i], i)
    multiply_transposed(model.bends, width, model.layer, lifted[: 1 + inputs])
    for k in range(width):
        sums = row_of(model.bends, k)
        root = np.sqrt(1.0 + sums * sums)
        store(lifted, (1 + inputs + k) * WIDE, root - BEND)
        store(model.bends, k * WIDE, sums / root)
    multiply_transposed(block, pairs, model.turns, lifted[1 : 1 + inputs + width])
    for k in range(pairs):
        cosine, sine = short_cos_sin(row_of(block, k))
        store(block, k * WIDE, cosine)
        store(block, (pairs + k) * WIDE, sine)
    for i in range(model.weights.shape[1] - 2 * pairs):
        store(block, (2 * pairs + i) * WIDE, row_of(lifted, 1 + i) if i < inputs else empty + 1.0)


@hot
def pull_back(model: FourierFunction) -> None:
    """Carry derivatives along the features, in `product`, back through the block last filled.

    That leaves those along the angles, in turns, at the top of `product`. In `back` it leaves those along
    the scaled inputs with the units held still, and then those along the units' affine functions.
    """
    inputs, pairs, block, product = len(model.centre), model.turns.shape[1], model.block, model.product
    for k in range(pairs):
        rising = row_of(block, k) * row_of(product, pairs + k)
        store(product, k * WIDE, (rising - row_of(block, pairs + k) * row_of(product, k)) * TURN)
    multiply(model.back, inputs + model.width[0], model.turns, product[:pairs])
    for k in range(model.width[0]):
        store(model.back, (inputs + k) * WIDE, row_of(model.back, inputs + k) * row_of(model.bends, k))


@hot
def pull_to_inputs(model: FourierFunction) -> None:
    """`pull_back` all the way, which leaves the derivatives along the inputs at the top of `back`."""
    inputs, pairs, back, product = len(model.centre), model.turns.shape[1], model.back, model.product
    pull_back(model)
    for i in range(inputs):
        slope = row_of(back, i)
        if model.weights.shape[1] > 2 * pairs:
            slope = slope + row_of(product, 2 * pairs + i)
        for k in range(model.width[0]):
            slope = slope + row_of(back, inputs + k) * model.layer[1 + i, k]
        store(back, i * WIDE, slope * model.inverse_length[i])
        for lane in range(WIDE if model.reach[i] < np.inf else 0):
            back[i, lane] *= abs(model.lifted[1 + i, lane]) < np.float32(model.reach[i])


@hot
def write_blocks(
    model: FourierFunction, X: np.ndarray, mean: np.ndarray, jacobian: np.ndarray | None
) -> None:
    outputs, features, product = len(model.offset), model.weights.shape[1], model.product
    for first in range(0, len(X), WIDE):
        count = min(WIDE, len(X) - first)
        fill_block(model, X[first : first + count])
        multiply(product, outputs, model.weights, model.block[:features])
        for o in range(outputs):
            for lane in range(count):
                mean[first + lane, o] = model.offset[o] + product[o, lane]
        if jacobian is not None:
            for o in range(outputs):
                for k in range(features):
                    store(product, k * WIDE, zeros(product, WIDE) + element(model.weights, o * features + k))
                pull_to_inputs(model)
                for i in range(len(model.centre)):
                    for lane in range(count):
                        jacobian[first + lane, o, i] = model.back[i, lane]
