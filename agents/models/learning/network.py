"""A small network and its trainer: a layer of units, Fourier features, and a linear head.

It is for any regression on standardised columns. Write BATCH rows into `X` and `Y` and call `train`;
`function` is the snapshot. Nothing here allocates or calls a library.
"""

from typing import Any, NamedTuple

import numpy as np

from srfgp.agents.models.gp.features import FREQUENCY_BLOCK, Basis
from srfgp.agents.models.gp.function import (
    ROWS,
    FourierFunction,
    accumulate,
    fill_block,
    make_function,
    multiply,
    multiply_transposed,
    pull_back,
)
from srfgp.agents.models.learning.arrays import copy, fill
from srfgp.support.arrays import clamp
from srfgp.support.jit import hot
from srfgp.support.lanes import TURN
from srfgp.support.simd import WIDE, aligned_zeros, load, store

BATCH = 32  # rows
GRADIENT, MOMENTUM, POWER, AVERAGE, FIRST = range(5)  # what is kept for each parameter


class Training(NamedTuple):
    """Adam's settings. Rates are per step."""

    layer_rate: float = 1.4e-2
    frequency_rate: float = 5e-3  # radians
    head_rate: float = 1e-3
    momentum: float = 0.9
    memory: float = 0.995  # of the squared gradients
    patience: float = 5000.0  # steps, after which the rates fall as the root of the steps
    least_rate: float = 0.1  # share of the rates that they fall to, so that new regions can still be learned
    averaging: float = 20.0  # the averaged parameters look back over this fraction of the steps, inverted,
    longest_average: float = 1000.0  # and over this many at most
    limit: float = 4.0  # an error pulls no harder than one of this many times the usual size
    layer_scale: float = 0.8  # deviation of a unit's affine function at first
    frequency_scale: float = 1.0  # and of an angle


class Network(NamedTuple):
    function: FourierFunction
    layer: np.ndarray  # (5, ...) for each of the function's three matrices
    turns: np.ndarray
    weights: np.ndarray
    usual: np.ndarray  # (out,), the running mean of the squared errors
    steps: np.ndarray  # (1,)
    X: np.ndarray  # (BATCH, in)
    Y: np.ndarray  # (BATCH, out)
    pulls: np.ndarray  # (out + ROWS, WIDE) scratch: the loss's derivatives along the outputs
    tile: np.ndarray  # (WIDE, WIDE) scratch


def make_network(basis: Basis, outputs: int, training: Training, rng: np.random.Generator) -> Network:
    """A network of the shape of `basis`, which starts from its frequencies."""
    function, (inputs, units) = make_function(basis, outputs), (len(basis.centre), basis.layer.shape[1])
    function.centre[:], function.inverse_length[:], function.width[0] = 0.0, 1.0, units
    function.layer[: 1 + inputs] = rng.normal(0, training.layer_scale, (1 + inputs, units))
    function.layer[1:] /= np.sqrt(inputs)
    function.turns[inputs : inputs + units] = rng.normal(0, 1 / TURN, (units, function.turns.shape[1]))
    function.turns[:inputs] *= training.frequency_scale / np.sqrt(inputs)
    function.turns[inputs:] *= training.frequency_scale / np.sqrt(max(units, 1))
    matrices = function.layer, function.turns, function.weights
    kept = [
        aligned_zeros((FIRST + 1, len(m), m.shape[1] + -m.shape[1] % FREQUENCY_BLOCK), np.float32)
        for m in matrices
    ]
    for each, matrix in zip(kept, matrices, strict=True):
        each[FIRST, :, : matrix.shape[1]] = matrix
    batch = np.zeros((BATCH, inputs)), np.zeros((BATCH, outputs))
    scratch = (aligned_zeros((rows, WIDE), np.float32) for rows in (outputs + ROWS, WIDE))
    network = Network._make([function, *kept, np.ones(outputs), np.zeros(1), *batch, *scratch])
    reset(network)
    return network


@hot
def reset(network: Network) -> None:
    """Go back to the first parameters."""
    function = network.function
    for matrix, kept in _parameters(network, function):
        fill(kept[:FIRST], 0.0)
        for row in range(len(matrix)):
            copy(matrix[row], kept[FIRST, row])
        copy(kept[AVERAGE], kept[FIRST])
    fill(network.usual, 1.0)
    network.steps[0] = 0


@hot
def _parameters(network: Network, function: FourierFunction) -> Any:
    return (
        (function.layer, network.layer),
        (function.turns, network.turns),
        (function.weights, network.weights),
    )


@hot
def train(network: Network, training: Training, decay: float) -> None:
    """One step down the sum of the outputs' RMS errors. Parameters also shrink, by `decay` at first."""
    for first in range(0, BATCH, WIDE):
        add_gradients(
            network, network.X[first : first + WIDE], network.Y[first : first + WIDE], training.limit
        )
    network.steps[0] += 1
    steps, function = network.steps[0], network.function
    pace = max(1 / np.sqrt(1 + steps / training.patience), training.least_rate) * min(steps / 20, 1.0)
    pace *= np.sqrt(1 - training.memory**steps)
    averaging = max(training.averaging / (training.averaging + steps), 1 / training.longest_average)
    rates = training.layer_rate, training.frequency_rate / TURN, training.head_rate
    for which, (matrix, kept) in enumerate(_parameters(network, function)):
        _step(matrix, kept, training, pace * rates[which], 1 - pace * decay, averaging)


@hot
def add_gradients(network: Network, X: np.ndarray, Y: np.ndarray, limit: float) -> None:
    """For WIDE rows."""
    model, pulls = network.function, network.pulls
    inputs, outputs, width = X.shape[1], Y.shape[1], model.width[0]
    pairs, features = model.turns.shape[1], model.weights.shape[1]
    fill_block(model, X)
    multiply(pulls, outputs, model.weights, model.block[:features])
    for o in range(outputs):
        usual, squares = np.sqrt(network.usual[o]), 0.0
        for lane in range(WIDE):
            error = clamp(pulls[o, lane] - Y[lane, o], -limit * usual, limit * usual)
            pulls[o, lane], squares = error / usual, squares + error * error
        network.usual[o] += 0.001 * (squares - WIDE * (network.usual[o] - 1e-8))
    _add_products(network.weights[GRADIENT], pulls[:outputs], model.block[:features], network.tile)
    multiply_transposed(model.product, 2 * pairs, model.weights, pulls[:outputs])
    pull_back(model)
    lifted, back = model.lifted[: 1 + inputs + width], model.back[inputs : inputs + width]
    _add_products(network.turns[GRADIENT], lifted[1:], model.product[:pairs], network.tile)
    _add_products(network.layer[GRADIENT], lifted[: 1 + inputs], back, network.tile)


@hot
def _add_products(target: np.ndarray, left: np.ndarray, right: np.ndarray, tile: np.ndarray) -> None:
    """target += left @ rightᵀ. Up to ROWS - 1 further rows of `target` get sums that mean nothing."""
    size = target.shape[1]
    for first in range(0, len(right), WIDE):
        for k in range(WIDE):
            source = right[min(first + k, len(right) - 1)]
            for lane in range(WIDE):
                tile[lane, k] = source[lane]
        for row in range(0, len(left), ROWS):
            a, b, c, d = (
                row * size + first,
                (row + 1) * size + first,
                (row + 2) * size + first,
                (row + 3) * size + first,
            )
            sums = load(target, a, WIDE), load(target, b, WIDE), load(target, c, WIDE), load(target, d, WIDE)
            sums = accumulate(sums, left, row * WIDE, WIDE, 1, tile, 0, WIDE)
            store(target, a, sums[0])
            store(target, b, sums[1])
            store(target, c, sums[2])
            store(target, d, sums[3])


@hot
def _step(
    matrix: np.ndarray, kept: np.ndarray, training: Training, rate: float, keep: float, averaging: float
) -> None:
    f = np.float32  # Python's floats would make this loop use float64
    fade, forget, step, shrink, blend = (
        f(1 - training.momentum),
        f(1 - training.memory),
        f(rate),
        f(keep),
        f(averaging),
    )
    for row in range(len(matrix) - ROWS):
        values, gradient, average = matrix[row], kept[GRADIENT, row], kept[AVERAGE, row]
        momentum, power = kept[MOMENTUM, row], kept[POWER, row]
        for k in range(len(values)):
            pull = gradient[k] + f(1e-12)  # keeps an idle parameter's moments clear of slow subnormal numbers
            momentum[k] += fade * (pull - momentum[k])
            power[k] += forget * (pull * pull - power[k])
            values[k] = shrink * values[k] - step * momentum[k] / np.sqrt(power[k] + f(1e-12))
            average[k] += blend * (values[k] - average[k])
    fill(kept[GRADIENT], 0.0)
