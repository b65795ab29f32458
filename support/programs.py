"""Straight-line arithmetic held as data, and the compiled loops that run and differentiate it.

Since a program is only arrays, code that runs one is compiled once and cached, whatever it computes.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba import types

from srfgp.support.columns import take
from srfgp.support.jit import compiled, formula, hot, when_compiled
from srfgp.support.simd import element, load, store

# Operations of two numbers a and b. KEEP is a where b is not zero, and otherwise zero, even if a is NaN.
ADD, SUBTRACT, MULTIPLY, DIVIDE, KEEP, LESS, EQUAL, LARGER, POWER, ARCTAN2 = range(10)
FLOOR, SQRT, EXP, LOG, SIN, COS, TANH, ARCSIN, ERF = range(10, 19)  # of a alone


class Program(NamedTuple):
    """`values` holds the inputs, the constants, and then one result for each row of `code`."""

    code: np.ndarray  # (n, 3) uint32: the operation, and the places of a and b
    values: np.ndarray  # (places, 1), which end with the outputs
    partials: np.ndarray  # (n, 2), each result's derivatives along a and b


@formula
def _apply(operation: int, a: float, b: float) -> tuple[float, float, float]:
    """The result and its two derivatives."""
    if operation == MULTIPLY:
        return a * b, b, a
    if operation == ADD:
        return a + b, 1.0, 1.0
    if operation == SUBTRACT:
        return a - b, 1.0, -1.0
    if operation == KEEP:
        return (a, 1.0, 0.0) if b else (0.0, 0.0, 0.0)
    if operation == DIVIDE:
        return a / b, 1 / b, -a / (b * b)
    if operation == LESS:
        return 1.0 * (a < b), 0.0, 0.0
    if operation == EQUAL:
        return 1.0 * (a == b), 0.0, 0.0
    if operation == LARGER:
        return (b, 0.0, 1.0) if b > a or b != b else (a, 1.0, 0.0)
    if operation == FLOOR:
        return np.floor(a), 0.0, 0.0
    if operation == SIN:
        return math.sin(a), math.cos(a), 0.0
    if operation == COS:
        return math.cos(a), -math.sin(a), 0.0
    if operation == LOG:
        return np.log(a), 1 / a, 0.0
    if operation == ARCTAN2:
        return math.atan2(a, b), b / (a * a + b * b), -a / (a * a + b * b)
    if operation == ARCSIN:
        return np.arcsin(a), 1 / np.sqrt(1 - a * a), 0.0
    if operation == ERF:
        return math.erf(a), 2 / math.sqrt(math.pi) * math.exp(-a * a), 0.0
    if operation == SQRT:
        value = np.sqrt(a)
        return value, 0.5 / value, 0.0
    if operation == EXP:
        value = math.exp(a)
        return value, value, 0.0
    if operation == TANH:
        value = math.tanh(a)
        return value, 1 - value * value, 0.0
    value = a**b
    return value, b * value / a, value * np.log(a)


@compiled(_nrt=False)  # without fast arithmetic, so that it rounds as NumPy does
def run(program: Program) -> None:
    code, values, partials = program
    first = len(values) - len(code)
    for i in range(len(code)):
        row = np.uintp(i)
        a, b = element(values, code[row, 1]), element(values, code[row, 2])
        values[np.uintp(first + i), 0], partials[row, 0], partials[row, 1] = _apply(code[row, 0], a, b)


@hot
def push_forward(program: Program, width: tuple[int, ...], tangents: np.ndarray) -> None:
    """Fill in `tangents` (places, width), the derivatives of the last run's values, from the inputs' rows.

    Where an operation has no finite derivative, as a square root at zero, that counts as zero.
    """
    code, values, partials = program
    first, size = len(values) - len(code), len(width)
    for i in range(len(code)):
        row, along_a, along_b = np.uintp(i), element(partials, 2 * i), element(partials, 2 * i + 1)
        along_a = along_a if abs(along_a) < np.inf else 0.0
        along_b = along_b if abs(along_b) < np.inf else 0.0
        a, b = load(tangents, code[row, 1] * size, width), load(tangents, code[row, 2] * size, width)
        store(tangents, (first + i) * size, a * along_a + b * along_b)


@formula
def _put_inputs(values: np.ndarray, first: int, inputs: np.ndarray) -> bool:
    changed = False
    for i in range(len(inputs)):
        changed |= values[first + i, 0] != inputs[i]
        values[first + i, 0] = inputs[i]
    return changed


@hot
def update(program: Program, x: np.ndarray, u: np.ndarray, r: np.ndarray) -> None:
    """Run on these first inputs, unless they are those of the last run."""
    changed = _put_inputs(program.values, 0, x) | _put_inputs(program.values, len(x), u)
    if _put_inputs(program.values, len(x) + len(u), r) or changed:
        run(program)


def outputs(program: Program, skip: int, count: tuple[int, ...], x: Any, u: Any, r: Any) -> tuple[Any, ...]:
    """As many outputs as `count` is long, which end `skip` before the last.

    In Python each input may be a row of numbers, and each output is then one too.
    """
    inputs = np.array(np.broadcast_arrays(*x, *u, *r), np.float64)
    results = np.empty((inputs[0].size, len(count)))
    _run_rows(program, skip, np.ascontiguousarray(inputs.reshape(len(inputs), -1).T), results)
    return tuple(results.T.reshape(len(count), *inputs.shape[1:]))


@when_compiled(outputs)
def _outputs(program: Any, skip: Any, count: Any, x: Any, u: Any, r: Any) -> Any:
    def of_point(program: Program, skip: int, count: tuple[int, ...], x: Any, u: Any, r: Any) -> Any:
        update(program, x, u, r)
        return take(program.values, len(program.values) - skip - len(count), count, 0)

    return of_point if isinstance(count, types.UniTuple) else lambda program, skip, count, x, u, r: ()


@hot
def _run_rows(program: Program, skip: int, inputs: np.ndarray, results: np.ndarray) -> None:
    first = len(program.values) - skip - results.shape[1]
    for row in range(len(inputs)):
        _put_inputs(program.values, 0, inputs[row])
        run(program)
        for i in range(results.shape[1]):
            results[row, i] = program.values[first + i, 0]
