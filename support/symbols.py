"""Numbers that record the arithmetic done on them, and the parts of NumPy and `math` that take them."""

import functools
import math
import numbers
import operator
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from srfgp.support import programs as op

INPUT, CONSTANT = -1, -2  # in place of an operation
MAX_OPERATIONS = 200_000
MAX_CHOICES = 200  # on one way through a function
Line = tuple[str, int] | None  # a file and a line in it, or None for a constant


class Graph:
    """Nodes (operation, a, b), each of which is made once. `lines` says which line of source made each."""

    def __init__(self) -> None:
        self.nodes: list[tuple[int, Any, Any]] = []
        self.lines: list[Line] = []
        self.choices: dict[int, bool] = {}  # the truth of the nodes that this run branches on, in order
        self._known: dict[tuple[int, Any, Any], Symbol] = {}

    def node(self, *key: Any) -> "Symbol":
        if key not in self._known:
            if len(self.nodes) >= MAX_OPERATIONS:
                raise ValueError(f"it takes more than {MAX_OPERATIONS:,} operations")
            frame: Any = sys._getframe()
            while frame.f_back and is_library(frame.f_globals.get("__name__")):
                frame = frame.f_back
            self._known[key] = Symbol(self, len(self.nodes))
            self.nodes.append(key)
            self.lines.append(None if key[0] < 0 else (frame.f_code.co_filename, frame.f_lineno))
        return self._known[key]

    def symbol(self, value: Any) -> "Symbol":
        if isinstance(value, np.ndarray) and not value.ndim:
            value = value.item()
        if isinstance(value, Symbol):
            return value
        if not isinstance(value, numbers.Real | np.bool_):
            raise TypeError(f"{value!r} is not a number")
        return self.node(CONSTANT, float(value), None)


def is_library(module: str | None) -> bool:
    return (module or "").partition(".")[0] in ("numpy", "scipy", "numba", "srfgp")


def _operation(code: int) -> Callable[..., Any]:
    def apply(*operands: Any) -> "Symbol":
        graph = next(each.graph for each in operands if isinstance(each, Symbol))
        return graph.node(code, graph.symbol(operands[0]).place, graph.symbol(operands[-1]).place)

    return apply


keep, _less, _equal, _larger = map(_operation, (op.KEEP, op.LESS, op.EQUAL, op.LARGER))


def select(condition: Any, a: Any, b: Any) -> Any:
    if not isinstance(condition, Symbol) or a is b:
        return a if a is b or condition else b
    return keep(a, condition) + keep(b, _equal(condition, 0))


def _power(a: Any, b: Any) -> Any:
    if isinstance(b, Symbol) or b not in range(-4, 5):
        return np.sqrt(a) if not isinstance(b, Symbol) and b == 0.5 else _operation(op.POWER)(a, b)
    product = functools.reduce(operator.mul, [a] * abs(int(b))) if b else 1.0
    return product if b >= 0 else 1 / product


# Each ufunc for numbers of which at least one is a symbol. Truth is 1 or 0.
RULES: dict[Any, Callable[..., Any]] = {
    np.add: _operation(op.ADD),
    np.subtract: _operation(op.SUBTRACT),
    np.multiply: _operation(op.MULTIPLY),
    np.divide: _operation(op.DIVIDE),
    np.arctan2: _operation(op.ARCTAN2),
    np.floor: _operation(op.FLOOR),
    np.sqrt: _operation(op.SQRT),
    np.exp: _operation(op.EXP),
    np.log: _operation(op.LOG),
    np.sin: _operation(op.SIN),
    np.cos: _operation(op.COS),
    np.tanh: _operation(op.TANH),
    np.arcsin: _operation(op.ARCSIN),
    np.power: _power,
    np.float_power: _power,
    np.maximum: _larger,
    np.minimum: lambda a, b: -_larger(-a, -b),
    np.fmax: lambda a, b: select(_less(a, b) + (a != a), b, a),
    np.fmin: lambda a, b: select(_less(b, a) + (a != a), b, a),
    np.less: _less,
    np.greater: lambda a, b: _less(b, a),
    np.less_equal: lambda a, b: _less(a, b) + _equal(a, b),
    np.greater_equal: lambda a, b: _less(b, a) + _equal(a, b),
    np.equal: _equal,
    np.not_equal: lambda a, b: 1 - _equal(a, b),
    np.logical_not: lambda a: _equal(a, 0),
    np.logical_and: lambda a, b: (a != 0) * (b != 0),
    np.logical_or: lambda a, b: _larger(a != 0, b != 0),
    np.negative: lambda a: -1.0 * a,
    np.positive: lambda a: a,
    np.conjugate: lambda a: a,
    np.absolute: lambda a: _larger(a, -a),
    np.fabs: lambda a: _larger(a, -a),
    np.sign: lambda a: _less(0, a) - _less(a, 0),
    np.copysign: lambda a, b: abs(a) * (1 - 2 * (b < 0)),
    np.heaviside: lambda a, b: (a > 0) + (a == 0) * b,
    np.ceil: lambda a: -np.floor(-a),
    np.floor_divide: lambda a, b: np.floor(a / b),
    np.remainder: lambda a, b: a - b * np.floor(a / b),
    np.square: lambda a: a * a,
    np.reciprocal: lambda a: 1 / a,
    np.cbrt: lambda a: np.sign(a) * abs(a) ** (1 / 3),
    np.hypot: lambda a, b: np.sqrt(a * a + b * b),
    np.exp2: lambda a: 2.0**a,
    np.expm1: lambda a: np.exp(a) - 1,
    np.log1p: lambda a: np.log(1 + a),
    np.log2: lambda a: np.log(a) / math.log(2),
    np.log10: lambda a: np.log(a) / math.log(10),
    np.logaddexp: lambda a, b: _larger(a, b) + np.log(1 + np.exp(-abs(a - b))),
    np.tan: lambda a: np.sin(a) / np.cos(a),
    np.arctan: lambda a: np.arctan2(a, 1.0),
    np.arccos: lambda a: np.pi / 2 - np.arcsin(a),
    np.sinh: lambda a: (np.exp(a) - np.exp(-a)) / 2,
    np.cosh: lambda a: (np.exp(a) + np.exp(-a)) / 2,
    np.arcsinh: lambda a: (1 - 2 * (a < 0)) * np.log(abs(a) + np.hypot(a, 1.0)),
    np.arccosh: lambda a: np.log(a + np.sqrt(a * a - 1)),
    np.arctanh: lambda a: np.log((1 + a) / (1 - a)) / 2,
    np.radians: lambda a: a * (np.pi / 180),
    np.deg2rad: lambda a: a * (np.pi / 180),
    np.degrees: lambda a: a * (180 / np.pi),
    np.rad2deg: lambda a: a * (180 / np.pi),
}
RULES |= {np.bitwise_and: RULES[np.logical_and], np.bitwise_or: RULES[np.logical_or]}
RULES[np.invert] = RULES[np.logical_not]
_NAMED_RULES = {"erf": _operation(op.ERF), "expit": lambda a: (1 + np.tanh(a / 2)) / 2}  # SciPy's


def _plain(value: Any) -> np.ndarray:
    return np.asarray(value, object)


def viewed(value: Any) -> Any:
    """An array of objects as `Symbols`."""
    return value.view(Symbols) if isinstance(value, np.ndarray) and value.dtype == object else value


def _elementwise(function: Callable[..., Any], *arguments: Any) -> Any:
    return viewed(np.frompyfunc(function, len(arguments), 1)(*map(_plain, arguments)))


def _ufunc(_: Any, ufunc: np.ufunc, method: str, *inputs: Any, out: Any = None, **options: Any) -> Any:
    rule = RULES.get(ufunc) or _NAMED_RULES.get(ufunc.__name__)
    if rule is None and ufunc is not np.matmul:
        raise TypeError(f"{ufunc.__name__} is not supported")

    def apply(*operands: Any) -> Any:
        return (rule if any(isinstance(each, Symbol) for each in operands) else ufunc)(*operands)  # type: ignore[misc]

    general: Any = ufunc if rule is None else np.frompyfunc(apply, ufunc.nin, 1)
    result = viewed(getattr(general, method)(*map(_plain, inputs), **options))
    if out is None:
        return result
    out[0][...] = result
    return out[0]


def _interp(x: Any, xp: Any, fp: Any) -> Any:
    pieces = zip(xp[:-1], xp[1:], np.diff(fp) / np.diff(xp), strict=True)
    return sum((slope * (np.clip(x, low, high) - low) for low, high, slope in pieces), fp[0])


def _solve(matrix: Any, right: Any) -> Any:
    """By Givens rotations, which need no choice of pivots."""
    size = len(matrix)
    rows = viewed(np.column_stack([_plain(matrix), _plain(right)]))
    for j in range(size):
        for i in range(j + 1, size):
            length = np.hypot(rows[j, j], rows[i, j])
            empty = length == 0
            cosine, sine = (rows[j, j] + empty) / (length + empty), rows[i, j] / (length + empty)
            rows[j], rows[i] = rows[j] * cosine + rows[i] * sine, rows[i] * cosine - rows[j] * sine
    for j in reversed(range(size)):
        rows[j] = rows[j] / rows[j, j]
        rows[:j] = rows[:j] - rows[:j, j : j + 1] * rows[j]
    return rows[:, size:].reshape(np.shape(right))


def _clip(value: Any, low: Any = None, high: Any = None, **named: Any) -> Any:
    low, high = named.get("a_min", named.get("min", low)), named.get("a_max", named.get("max", high))
    value = value if low is None else np.maximum(value, low)
    return value if high is None else np.minimum(value, high)


FUNCTIONS: dict[Any, Callable[..., Any]] = {
    np.where: functools.partial(_elementwise, select),
    np.clip: _clip,
    np.interp: _interp,
    np.linalg.solve: _solve,
    np.linalg.inv: lambda matrix: _solve(matrix, np.eye(len(matrix))),
}


class Symbols(np.ndarray):
    """An array of symbols and numbers."""

    __array_ufunc__ = _ufunc
    clip = _clip  # type: ignore[assignment]

    def __array_function__(self, function: Any, kinds: Any, arguments: Any, options: Any) -> Any:
        if function in FUNCTIONS:
            return FUNCTIONS[function](*arguments, **options)
        return viewed(super().__array_function__(function, (Symbols,), arguments, options))

    def astype(self, *_: Any, **__: Any) -> Any:
        return self.copy()


class Symbol:
    """One node of a graph."""

    __array_ufunc__ = _ufunc
    __hash__ = object.__hash__

    def __init__(self, graph: Graph, place: int) -> None:
        self.graph, self.place = graph, place

    def __array_function__(self, function: Any, _: Any, arguments: Any, options: Any) -> Any:
        return viewed(FUNCTIONS.get(function, function._implementation)(*arguments, **options))

    def __bool__(self) -> bool:
        if len(self.graph.choices) >= MAX_CHOICES:
            raise ValueError("it loops for as long as a value says: loop a fixed number of times")
        return self.graph.choices.setdefault(self.place, True)

    def __float__(self) -> float:
        raise TypeError(
            "it needs a plain number for a value that depends on the arguments: use NumPy's ufuncs"
        )

    __int__ = __index__ = __round__ = __float__


def _method(ufunc: np.ufunc, reflected: bool = False) -> Callable[..., Any]:
    def method(*operands: Any) -> Any:
        operands = operands[::-1] if reflected else operands
        whole = isinstance(operands[0], np.ndarray | list | tuple) or isinstance(operands[-1], np.ndarray)
        return ufunc(*operands) if whole else RULES[ufunc](*operands)

    return method


_BINARY = "add:add sub:subtract mul:multiply truediv:divide floordiv:floor_divide mod:remainder pow:power"
_BINARY += " and:logical_and or:logical_or"
_OTHERS = "lt:less gt:greater le:less_equal ge:greater_equal eq:equal ne:not_equal neg:negative pos:positive"
_OTHERS += " abs:absolute invert:logical_not floor:floor ceil:ceil"
for _pair in f"{_BINARY} {_OTHERS}".split():
    _short, _name = _pair.split(":")
    setattr(Symbol, f"__{_short}__", _method(getattr(np, _name)))
    if _pair in _BINARY.split():
        setattr(Symbol, f"__r{_short}__", _method(getattr(np, _name), reflected=True))
for _function in RULES:  # a ufunc on a plain array of objects calls each one's method of its name
    setattr(Symbol, _function.__name__, _method(_function))


def _holds_symbols(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return any(map(_holds_symbols, value))
    return isinstance(value, Symbol) or (isinstance(value, np.ndarray) and value.dtype == object)


def _extreme(builtin: Any, ufunc: np.ufunc) -> Callable[..., Any]:
    def choose(*values: Any, **options: Any) -> Any:
        values = values if len(values) > 1 else tuple(values[0])
        return functools.reduce(ufunc, values) if _holds_symbols(values) else builtin(values, **options)

    return choose


class _Float(float):
    """Stands for `float`, both as a conversion and as a dtype."""

    dtype = np.dtype(float)

    def __new__(cls, value: Any = 0.0) -> Any:
        return np.ravel(value)[0] if _holds_symbols(value) else float(value)


BUILTINS = {"max": _extreme(max, np.maximum), "min": _extreme(min, np.minimum), "float": _Float}
_BLANKS = np.zeros, np.ones, np.empty, np.full, np.eye, np.zeros_like, np.ones_like, np.empty_like


class _StandIn:
    """For a module, or a function of NumPy's."""

    def __init__(self, real: Any) -> None:
        self._real = real

    def __getattr__(self, name: str) -> Any:
        return stand_in(getattr(self._real, name))

    def __eq__(self, other: object) -> bool:
        return self._real == other

    def __hash__(self) -> int:
        return hash(self._real)

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        ready = map(_row if isinstance(self._real, np.ufunc) else _numbers, arguments)
        return viewed(self._real(*ready, **options))


def _blank(function: Any, *arguments: Any, **options: Any) -> Any:
    array = function(*arguments, **options)
    return viewed(np.zeros(array.shape, object) + array if array.dtype.kind == "f" else array)


def _array(function: Any, values: Any, *arguments: Any, **options: Any) -> Any:
    if _holds_symbols(values):
        return viewed(function(values, object))
    return _blank(function, values, *arguments, **options)


def _numbers(value: Any) -> Any:
    """An array of objects that turn out all to be numbers, as floats."""
    if isinstance(value, Symbols) and not any(isinstance(each, Symbol) for each in value.flat):
        return np.array(value, float)
    return _row(value)


def _row(value: Any) -> Any:
    """A list with symbols in it as `Symbols`."""
    listed = isinstance(value, list | tuple) and any(isinstance(each, Symbol) for each in value)
    return viewed(_plain(value)) if listed and not any(map(np.ndim, value)) else value


def stand_in(value: Any) -> Any:
    """What a traced function gets in place of NumPy, `math`, or a function from them.

    Arrays that it makes can then hold symbols. Anything else is returned as it is.
    """
    if any(value is module for module in (np, np.linalg, math)):
        return _StandIn(value)
    if any(value is function for function in _BLANKS):
        return functools.partial(_blank, value)
    if value is np.array or value is np.asarray:
        return functools.partial(_array, value)
    home = getattr(value, "__module__", None)
    if home == "math" and callable(value):
        twin = _NAMED_RULES.get(value.__name__) or getattr(np, value.__name__, value)
        twin = (lambda a, *base: np.log(a) / np.log(*base) if base else np.log(a)) if twin is np.log else twin
        return lambda *arguments: (twin if _holds_symbols(arguments) else value)(*arguments)
    if home in ("numpy", "numpy.linalg") and callable(value) and not isinstance(value, type):
        return _StandIn(value)
    return value
