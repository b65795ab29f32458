"""NumPy's ufuncs for the vectors of `simd`, so that a formula written for one number serves several at once.

libm does not vectorise. These series have no branches, and are exact to about 1e-15 in float64.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from numba.extending import overload

from srfgp.support.jit import INLINED, formula
from srfgp.support.simd import Vector, larger, nearest_integer, square_root

TURN = 2 * np.pi
# Taylor coefficients in x², highest first.
COSINE = np.array([(-1) ** n / math.factorial(2 * n) for n in reversed(range(14))])  # within half a turn
SINE = np.array([(-1) ** n / math.factorial(2 * n + 1) for n in reversed(range(14))])
SINH, COSH = np.abs(SINE[-8:]), np.abs(COSINE[-8:])  # within SATURATED / 64
ARCTANGENT = np.array([(-1) ** n / (2 * n + 1) for n in reversed(range(20))])  # within 1/16 of a turn
SATURATED = 20.0  # past this, tanh rounds to 1


def _shortened(series: np.ndarray, terms: int) -> np.ndarray:
    """A series in radians as one in turns, with only as many terms as float32 needs."""
    in_turns = np.polynomial.Chebyshev.interpolate(
        lambda square: np.polyval(series, TURN**2 * square), terms - 1, (0, 0.25)
    )
    return np.ascontiguousarray(in_turns.convert(kind=np.polynomial.Polynomial).coef[::-1])


SHORT_COSINE, SHORT_SINE = _shortened(COSINE, 7), _shortened(TURN * SINE, 6)


@formula
def _series(coefficients: np.ndarray, square: Any) -> Any:
    """Horner's rule on pairs of terms, which halves the wait for each result."""
    first, fourth = 2 - len(coefficients) % 2, square * square
    value = (coefficients[0] * square if first == 2 else 0.0 * square) + coefficients[first - 1]
    for term in range(first, len(coefficients), 2):
        value = value * fourth + (coefficients[term] * square + coefficients[term + 1])
    return value


@formula
def cos_sin(angle: Any) -> tuple[Any, Any]:
    turns = angle * (1 / TURN)
    angle = (turns - nearest_integer(turns)) * TURN
    return _series(COSINE, angle * angle), _series(SINE, angle * angle) * angle


@formula
def short_cos_sin(turns: Any) -> tuple[Any, Any]:
    """For float32, of an angle in turns."""
    turns = turns - nearest_integer(turns)
    return _series(SHORT_COSINE, turns * turns), _series(SHORT_SINE, turns * turns) * turns


def _arctan(x: Any) -> Any:
    """Halve the angle of the point (1, x) twice."""
    adjacent = 1.0 + square_root(1.0 + x * x)
    tangent = x / (adjacent + square_root(adjacent * adjacent + x * x))
    return 4.0 * tangent * _series(ARCTANGENT, tangent * tangent)


def _tanh(x: Any) -> Any:
    """From sinh and cosh of x / 64, doubled six times."""
    x = larger(-larger(-x, -SATURATED), -SATURATED) * (1 / 64)
    sinh, cosh = x * _series(SINH, x * x), _series(COSH, x * x)
    for _ in range(6):
        sinh, cosh = 2.0 * sinh * cosh, sinh * sinh + cosh * cosh
    return sinh / cosh


def _power(x: Any, exponent: int) -> Any:
    """For whole exponents from 1 up."""
    value = x
    for _ in range(exponent - 1):
        value = value * x
    return value


def _define(function: Callable[..., Any], lanewise: Callable[..., Any]) -> None:
    @overload(function, jit_options=INLINED, strict=False)
    def select(*arguments: Any) -> Any:
        return lanewise if any(isinstance(kind, Vector) for kind in arguments) else None


_define(np.cos, lambda x: cos_sin(x)[0])
_define(np.sin, lambda x: cos_sin(x)[1])
_define(np.arctan, _arctan)
_define(np.tanh, _tanh)
_define(np.sqrt, lambda x: square_root(x))
_define(np.fmax, lambda x, y: larger(x, y))
_define(operator.neg, lambda x: -1.0 * x)
_define(operator.pow, _power)
