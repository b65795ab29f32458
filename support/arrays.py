"""Array operations for loops that run both compiled, allocating nothing, and as plain NumPy."""

from typing import Any

import numpy as np
from numba import types

from srfgp.support.jit import formula, when_compiled


def each(first: int, stop: int) -> Any:
    """Indices that cover these rows: one by one when compiled, and all at once as a slice in Python."""
    return (first,) if stop == first + 1 else (slice(first, stop),)


@when_compiled(each)
def _each(first: Any, stop: Any) -> Any:
    return lambda first, stop: range(first, stop)


def put(target: np.ndarray, first: int, values: Any) -> None:
    """Write a sequence into `target` from `first` on. In Python it may mix numbers and rows."""
    if isinstance(values, np.ndarray):
        target[first : first + len(values)] = values
    else:
        for i, value in enumerate(values):
            target[first + i] = value


@when_compiled(put)
def _put(target: Any, first: Any, values: Any) -> Any:
    def write(target: np.ndarray, first: int, values: Any) -> None:
        for i in range(len(values)):
            target[first + i] = values[i]

    empty = isinstance(values, types.BaseTuple) and not len(values)
    return (lambda target, first, values: None) if empty else write


def copy(target: np.ndarray, source: np.ndarray) -> None:
    """Of two C-contiguous arrays of one shape."""
    target[...] = source


@when_compiled(copy)
def _copy(target: Any, source: Any) -> Any:
    def write(target: np.ndarray, source: np.ndarray) -> None:
        to, values = target.flat, source.flat
        for i in range(target.size):
            to[i] = values[i]

    return write


def fill(target: np.ndarray, value: float) -> None:
    """Of a C-contiguous array."""
    target[...] = value


@when_compiled(fill)
def _fill(target: Any, value: Any) -> Any:
    def write(target: np.ndarray, value: float) -> None:
        to = target.flat
        for i in range(target.size):
            to[i] = value

    return write


@formula
def clamp(value: float, low: float, high: float) -> float:
    """In two machine instructions. NaN becomes `low`, so a diverged plan cannot index out of a table."""
    value = value if value > low else low
    return value if value < high else high
