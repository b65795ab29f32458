"""Users' plain NumPy functions, made callable from compiled code."""

import inspect
import types
from collections.abc import Callable
from typing import Any

from srfgp.support.jit import formula


def as_formula(function: Callable[..., Any], done: dict[Any, Any] | None = None) -> Callable[..., Any]:
    """A copy of `function`, and of each plain function that it calls, as formulas.

    The numbers and arrays that they read from outside are fixed when they are compiled.
    """
    done = {} if done is None else done
    if function not in done:
        names, cells = dict(function.__globals__), [types.CellType() for _ in function.__closure__ or ()]
        twin = types.FunctionType(function.__code__, names, None, function.__defaults__, tuple(cells))
        done[function] = formula(twin)

        def adopted(value: Any) -> Any:
            ours = inspect.isfunction(value) and not value.__module__.startswith(("numpy", "numba", "srfgp."))
            return as_formula(value, done) if ours else value

        names.update({name: adopted(names[name]) for name in function.__code__.co_names if name in names})
        for cell, original in zip(cells, function.__closure__ or (), strict=True):
            cell.cell_contents = adopted(original.cell_contents)
    return done[function]
