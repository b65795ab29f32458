"""Traced functions give what the functions themselves do, and their exact derivatives."""

import functools
import math
from dataclasses import dataclass
from math import exp

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special

from srfgp.support import symbols, tracing
from srfgp.support.programs import outputs, push_forward

A, TABLE = np.array([[1.0, 2, 0], [0, 3, 1], [2, 0, 1]]), {"gain": 3}


@dataclass
class Tank:
    area: float = 2.0

    def level(self, x):
        return np.sqrt(abs(x[0])) / self.area


def filled(x):
    out = np.zeros(3)
    out[0], out[1:] = math.sin(x[0]) * math.atan2(x[1], 2), x[:2] * exp(x[2])
    out += np.ones_like(x)
    x[0] = 5  # which must not reach the caller
    return out / 2


def branching(x):
    if x[0] > 0 and x[1] < 0.5:
        return np.log(x[0]), 1
    return (x[2], 2) if x[2] > x[1] else (min(x[0], x[1], 0.3), max(x))


def runge_kutta(x, step=0.1):
    def slope(x):
        return np.array([x[1], -np.sin(x[0]) - 0.1 * np.sign(x[1]), 1.0], dtype=float)

    a = slope(x)
    b = slope(x + step / 2 * a)
    c = slope(x + step / 2 * b)
    return x + step / 6 * (a + 2 * b + 2 * c + slope(x + step * c))


FUNCTIONS = {
    "filled": filled,
    "branching": branching,
    "partial": functools.partial(runge_kutta, step=0.3),
    "method": Tank().level,
    "matrices": lambda x: A @ x + x @ A.T @ x + np.dot(A, x) + np.cross(x, A[0]) + np.diag(x).sum(axis=0),
    "solve": lambda x: (np.linalg.solve([[0, 2 + x[0] ** 2], [1, x[1]]], x[:2]), np.linalg.inv(A) @ x),
    "inverse": lambda x: np.linalg.inv(9 * np.eye(3) + np.outer(x, x)),
    "reductions": lambda x: (
        np.linalg.norm(x),
        np.sum(x**2),
        x.mean(),
        x.max(),
        np.prod(x),
        sum(x),
        np.min(x),
    ),
    "choices": lambda x: (np.clip(x, -1, [0, 1, 2]), np.where(x > 0, np.sqrt(x), -x), np.clip(x[0], 0, 1)),
    "joined": lambda x: (
        np.exp(np.concatenate([x, [1.0]])),
        np.hstack([x[0], x]),
        np.r_[x, 2],
        np.tanh([x[0], 1]),
    ),
    "tables": lambda x: (
        np.interp(x[0], [-1, 0, 2], [3, 1, 2]),
        np.polyval([1, 2, 3], x[1]),
        TABLE["gain"] * x[2],
    ),
    "numbers": lambda x: [float(x[0]) % 1.3, 2 ** x[1], x[2] // 0.7, x[0] ** -2, (x[0] > 0) & (x[1] > 0), 7],
    "comprehension": lambda x: [math.cos(value) + math.log(8, 2) + math.erf(value) for value in x],
    "scipy": lambda x: (special.erf(x), special.expit(x[0])),
}


def compiled(function):
    graph = symbols.Graph()
    results = tracing.trace("f", function, graph, *tracing.inputs(graph, 3))
    program = tracing.assemble(graph, results)[0]
    return program, lambda x: np.array(outputs(program, 0, (0,) * len(results), x, (), ()))


def check(function, x):
    def plain(x):
        with np.errstate(all="ignore"):
            return np.array(tracing.flattened(function(x.copy())), float)

    program, run = compiled(function)
    np.testing.assert_allclose(run(x), plain(x), rtol=1e-9, atol=1e-12)
    tangents, finite = np.eye(len(program.values), 3), np.isfinite(plain(x))
    push_forward(program, (0, 0, 0), tangents)
    with np.errstate(all="ignore"):
        slopes = np.transpose([(plain(x + step) - plain(x - step)) / 2e-7 for step in 1e-7 * np.eye(3)])
    np.testing.assert_allclose(tangents[-len(finite) :][finite], slopes[finite], rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("name", FUNCTIONS)
@given(st.integers(0, 1000))
def test_a_program_and_its_derivatives_match_the_function(name, seed):
    check(FUNCTIONS[name], np.random.default_rng(seed).normal(size=3))


LOGICAL = np.bitwise_and, np.bitwise_or, np.invert


@pytest.mark.parametrize("ufunc", symbols.RULES, ids=lambda ufunc: ufunc.__name__)
def test_each_ufunc_matches_numpy(ufunc):
    for x in np.random.default_rng(0).normal(size=(8, 3)):
        check(lambda x: ufunc(*(x > 0 if ufunc in LOGICAL else x)[: ufunc.nin]), x)


def test_a_kink_or_a_jump_has_a_finite_slope():
    program, run = compiled(lambda x: (np.linalg.norm(x) * x[0], np.sign(x[1]), abs(x[2]) ** 1.5))
    tangents = np.eye(len(program.values), 3)
    run(np.zeros(3))
    push_forward(program, (0, 0, 0), tangents)
    assert not tangents[-3:].any()


def endless(x):
    while x[0] > 1:
        x = x / 2
    return x


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (endless, r"loop a fixed number.*\n.*while x\[0\] > 1"),
        (lambda x: A[int(x[0])], r"plain number.*\n.*A\[int"),
        (lambda x: special.gamma(x[0]), "gamma is not supported"),
        (lambda x: x[3], r"out of bounds.*\n.*x\[3\]"),
        (lambda x: None, "None is not a number"),
        (lambda x: x if x[0] > 0 else x[:2], "3 numbers on one branch and 2 on another"),
        (lambda x: [1 if x[0] > i else 0 for i in range(11)], "ways through its branches"),
    ],
)
def test_what_cannot_be_traced_is_refused_with_its_line(function, cause):
    with pytest.raises(ValueError, match=cause) as error:
        compiled(function)
    assert "test_tracing.py, line" in str(error.value) and str(error.value).count("\n") == 1
