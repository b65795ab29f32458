"""Choices in formulas that also take SIMD vectors, whose lanes hold one point and small nudges of it."""

from typing import Any

from srfgp.support import arrays, lanes  # noqa: F401  # the second defines NumPy's ufuncs for vectors
from srfgp.support.jit import formula, when_compiled
from srfgp.support.simd import Vector, lane


def leading(value: Any) -> float:
    """The number by which all lanes choose."""
    return value


@when_compiled(leading)
def _leading(value: Any) -> Any:
    return (lambda value: lane(value, 0)) if isinstance(value, Vector) else lambda value: value


def clamp(value: Any, low: float, high: float) -> Any:
    """NaN becomes `low` when it chooses."""
    return arrays.clamp(value, low, high)


@when_compiled(clamp)
def _clamp(value: Any, low: Any, high: Any) -> Any:
    def of_vector(value: Any, low: float, high: float) -> Any:
        first = lane(value, 0)
        return value if low < first < high else 0.0 * value + arrays.clamp(first, low, high)

    return of_vector if isinstance(value, Vector) else lambda value, low, high: arrays.clamp(value, low, high)


@formula
def magnitude(value: Any) -> Any:
    return value * (1.0 if leading(value) >= 0 else -1.0)
