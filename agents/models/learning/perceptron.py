"""A multilayer perceptron in float32, with derivatives along its inputs and its weights, and Adam.

Its tape has a row for each point, and a run of columns for each layer. Write inputs into the first columns of
`values`, call `forward`, and read the outputs from column `head` on. Write a quantity's derivatives along the
outputs at the same place in `pulls`, and `backward` carries them to the first columns. Rows go in fours.
Nothing compiled here allocates or calls a library.
"""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from srfgp.support.jit import formula, hot
from srfgp.support.simd import aligned_zeros, element, larger, load, square_root, store, zeros

LANES = 16  # on every machine, so that a saved network's layout is too
ROWS = 4
CHUNK = 64  # rows whose gradients are summed at a time, which then stay in the cache
WEIGHTS, MOMENTUM, POWER, GRADIENT, TRANSPOSED = range(5)  # rows of `parameters`
INPUTS, OUTPUTS, START, SOURCE, TARGET = range(5)  # columns of `layers`; the last two are columns of the tape
MOMENTUM_FADE, POWER_FADE = 0.1, 0.005  # Adam's 1 − β
# Hides that a number is a constant, for each of which Numba would compile a function anew.
variable: Any = np.int64


class Perceptron(NamedTuple):
    layers: np.ndarray  # (layers, 5)
    head: int
    parameters: np.ndarray  # (5, size). A layer's matrix has a row for each input, and then the bias.
    steps: np.ndarray  # (1,), of Adam
    values: np.ndarray  # (rows, columns), like the next two
    slopes: np.ndarray
    pulls: np.ndarray


@formula
def padded(size: int) -> int:
    return size + -size % LANES


@formula
def _stride(size: int) -> int:
    """An odd number of cache lines, or a column would crowd into a few of the cache's sets."""
    return padded(size) | LANES


def make_perceptron(sizes: Sequence[int], rows: int, rng: np.random.Generator) -> Perceptron:
    """One whose outputs start at 0. Hidden sizes must be multiples of LANES."""
    layers, start, column = [], 0, 0
    for inputs, outputs in itertools.pairwise(sizes):
        layers.append((inputs, outputs, start, column, column := column + padded(inputs + 1)))
        start += max(padded(inputs + 1) * _stride(outputs), outputs * _stride(inputs))
    tape = (aligned_zeros((rows, _stride(column + sizes[-1])), np.float32) for _ in range(3))
    parameters = aligned_zeros((5, start), np.float32)
    net = Perceptron(np.array(layers, np.int64), column, parameters, np.zeros(1), *tape)
    net.values[:, net.layers[:, SOURCE] + net.layers[:, INPUTS]] = 1.0
    for index, (inputs, outputs) in enumerate(itertools.pairwise(sizes[:-1])):
        weights = matrix(net, index)
        weights[:-1] = rng.normal(0, np.sqrt(1.5 / inputs), (inputs, outputs))
        weights[-1] = rng.uniform(-0.5, 0.5, outputs)
    return net


def matrix(net: Perceptron, layer: int, kind: int = WEIGHTS) -> np.ndarray:
    """A view of one layer's, (inputs + 1, outputs)."""
    inputs, outputs, start = net.layers[layer, :SOURCE]
    rows = net.parameters[kind, start : start + (inputs + 1) * _stride(outputs)]
    return rows.reshape(inputs + 1, -1)[:, :outputs]


def evaluate(net: Perceptron, X: np.ndarray) -> np.ndarray:
    """`forward` in float64, which is fine enough to be differenced."""
    for layer in range(len(net.layers)):
        weights = matrix(net, layer)
        X = X @ weights[:-1] + weights[-1]
        if layer < len(net.layers) - 1:
            X = _rectify(X, np.clip(X / 2, -1, 1))[0]
    return X


@formula
def _rectify(x: Any, ramp: Any) -> tuple[Any, Any]:
    """A polynomial much like GELU, and its slope. `ramp` is x / 2, held within ±1."""
    gate = 0.5 + ramp * (0.75 - 0.25 * ramp * ramp)
    return x * gate, gate + 0.75 * ramp * (1.0 - ramp * ramp)


@hot
def product(
    target: tuple[np.ndarray, int, int],
    left: tuple[np.ndarray, int, int, int],
    right: tuple[np.ndarray, int, int],
    shape: tuple[int, int, int],
    keep: int,
) -> None:
    """target = left @ right, plus target if `keep`. `shape` is (rows, terms, columns).

    Each matrix is an array, an offset and the stride between rows. `left` has that between columns too.
    """
    (C, c, step), (A, a, down, across), (B, b, stride) = target, left, right
    for column in range(0, shape[2], LANES):
        for row in range(0, shape[0], ROWS):
            to, at, source = c + row * step + column, a + row * down, b + column
            s0 = s1 = s2 = s3 = zeros(C, LANES)
            if keep:
                s0, s1 = load(C, to, LANES), load(C, to + step, LANES)
                s2, s3 = load(C, to + 2 * step, LANES), load(C, to + 3 * step, LANES)
            for _ in range(shape[1]):
                lanes = load(B, source, LANES)
                s0 = s0 + lanes * element(A, at)
                s1 = s1 + lanes * element(A, at + down)
                s2 = s2 + lanes * element(A, at + 2 * down)
                s3 = s3 + lanes * element(A, at + 3 * down)
                at, source = at + across, source + stride
            store(C, to, s0)
            store(C, to + step, s1)
            store(C, to + 2 * step, s2)
            store(C, to + 3 * step, s3)


@formula
def _layer(net: Perceptron, layer: int) -> tuple[int, int, int, int, int]:
    at, table = 5 * layer, net.layers
    return (
        element(table, at + INPUTS),
        element(table, at + OUTPUTS),
        element(table, at + START),
        element(table, at + SOURCE),
        element(table, at + TARGET),
    )


@hot
def forward(net: Perceptron, first: int, count: int) -> None:
    values, size, last = net.values, net.values.shape[1], len(net.layers) - 1
    for layer in range(last + 1):
        inputs, outputs, start, source, target = _layer(net, layer)
        product(
            (values, first * size + target, size),
            (values, first * size + source, size, variable(1)),
            (net.parameters, start, _stride(outputs)),
            (count, inputs + 1, outputs),
            variable(0),
        )
        for row in range(first, first + count if layer < last else first):
            for at in range(row * size + target, row * size + target + outputs, LANES):
                x = load(values, at, LANES)
                value, slope = _rectify(x, larger(-1.0 * larger(-0.5 * x, -1.0), -1.0))
                store(values, at, value)
                store(net.slopes, at, slope)


@hot
def backward(net: Perceptron, first: int, count: int, to_inputs: bool) -> None:
    """It needs `transpose` after any change of the weights."""
    pulls, size = net.pulls, net.pulls.shape[1]
    for layer in range(len(net.layers) - 1, -1 if to_inputs else 0, -1):
        inputs, outputs, start, source, target = _layer(net, layer)
        product(
            (pulls, first * size + source, size),
            (pulls, first * size + target, size, variable(1)),
            (net.parameters, TRANSPOSED * net.parameters.shape[1] + start, _stride(inputs)),
            (count, outputs, inputs),
            variable(0),
        )
        for row in range(first, first + count if layer else first):
            for at in range(row * size + source, row * size + source + inputs, LANES):
                store(pulls, at, load(pulls, at, LANES) * load(net.slopes, at, LANES))


@hot
def transpose(net: Perceptron) -> None:
    weights, turned = net.parameters[WEIGHTS], net.parameters[TRANSPOSED]
    for layer in range(len(net.layers)):
        inputs, outputs, start, _, _ = _layer(net, layer)
        for o in range(outputs):
            row = turned[start + o * _stride(inputs) :]
            for i in range(inputs):
                row[i] = element(weights, start + i * _stride(outputs) + o)


@hot
def descend(net: Perceptron, count: int, rate: float, decay: float, sparsity: float) -> None:
    """One step of AdamW, down the pulls that `backward` left in the first `count` rows.

    `sparsity` shrinks all of an input's weights together, so that an input which does not help is dropped.
    """
    kept, size, length = net.parameters, net.values.shape[1], net.parameters.shape[1]
    net.steps[0] += 1
    rate *= np.sqrt(1 - (1 - POWER_FADE) ** net.steps[0])
    for layer in range(len(net.layers)):
        inputs, outputs, start, source, target = _layer(net, layer)
        stride = _stride(outputs)
        for first in range(0, count, CHUNK):
            product(
                (kept, GRADIENT * length + start, stride),
                (net.values, first * size + source, variable(1), size),
                (net.pulls, first * size + target, size),
                (inputs + 1, min(CHUNK, count - first), outputs),
                first,
            )
        for i in range(inputs + 1):
            row, shrink = start + i * stride, 1 - rate * decay
            if layer == 0 and i < inputs and sparsity:
                squares = np.float32(1e-12)
                for o in range(outputs):
                    squares += element(kept, row + o) ** 2
                shrink *= max(1 - rate * sparsity * np.sqrt(outputs / squares), 0.1)
            for at in range(row, row + outputs, LANES):
                pull = load(kept, GRADIENT * length + at, LANES) + 1e-12  # clear of slow subnormal numbers
                momentum = load(kept, MOMENTUM * length + at, LANES)
                power = load(kept, POWER * length + at, LANES)
                momentum = momentum + MOMENTUM_FADE * (pull - momentum)
                power = power + POWER_FADE * (pull * pull - power)
                store(kept, MOMENTUM * length + at, momentum)
                store(kept, POWER * length + at, power)
                store(kept, at, shrink * load(kept, at, LANES) - rate * momentum / square_root(power + 1e-12))


@hot
def blend(average: Perceptron, net: Perceptron, share: float) -> None:
    """Move the weights of `average` that share of the way to those of `net`."""
    for at in range(0, net.parameters.shape[1], LANES):
        old = load(average.parameters, at, LANES)
        store(average.parameters, at, old + share * (load(net.parameters, at, LANES) - old))
