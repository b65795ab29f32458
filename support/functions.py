"""Users' plain NumPy functions, made callable from compiled code."""

import functools
import inspect
import types
from collections.abc import Callable, Iterator
from typing import Any

from srfgp.support.jit import formula

Function = Callable[..., Any]


def as_formula(function: Function) -> Function:
    """A copy of `function`, and of each plain function that it calls, as formulas.

    The numbers and arrays that they read from outside are fixed when they are compiled.
    """
    return twin_of(function, formula, lambda value: value, {})


def twin_of(function: Function, mark: Function, replace: Function, builtins: dict[str, Any]) -> Function:
    """A copy of `function` and of the user's functions that it calls, each passed through `mark`.

    Whatever else they read from outside goes through `replace`, and they see `builtins` before Python's.
    """
    done: dict[Function, Function] = {}

    def adopted(value: Any) -> Any:
        if isinstance(value, functools.partial):
            return functools.partial(adopted(value.func), *value.args, **value.keywords)
        if inspect.ismethod(value) and inspect.isfunction(value.__func__):
            return types.MethodType(adopted(value.__func__), value.__self__)
        value = getattr(value, "py_func", value)  # from beneath numba.njit
        if not inspect.isfunction(value) or (value.__module__ or "").startswith(("numpy", "numba", "srfgp.")):
            return replace(value)
        return done[value] if value in done else copied(value)

    def copied(original: Any) -> Function:
        names, cells = builtins | original.__globals__, [types.CellType() for _ in original.__closure__ or ()]
        twin = types.FunctionType(original.__code__, names, None, original.__defaults__, tuple(cells))
        twin.__kwdefaults__ = original.__kwdefaults__
        done[original] = mark(twin)
        names.update({name: adopted(names[name]) for name in set(_names(original.__code__)) & set(names)})
        for cell, source in zip(cells, original.__closure__ or (), strict=True):
            cell.cell_contents = adopted(source.cell_contents)
        return done[original]

    return copied(function) if inspect.isfunction(function) else adopted(function)


def _names(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, types.CodeType):
            yield from _names(inner)
