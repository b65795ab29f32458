"""One source for compiled and plain execution, with a disk cache that sees every edit.

- `@compiled` marks a loop that Python calls. It runs through Numba when all its arguments are arrays,
  numbers or named tuples, and as plain Python when one is any other object, such as a user's model.
- `@formula` marks a helper. Python runs it as it stands, so NumPy broadcasts it and CasADi traces it.
- `@kernel` marks a named tuple whose methods are formulas. Numba specialises a loop on the tuple's class,
  which inlines the methods and, unlike a function passed as an argument, can be cached.
"""

import functools
import hashlib
import inspect
import logging
import sys
import types
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event
from numba.extending import overload, overload_method, register_jitable

F = TypeVar("F", bound=Callable[..., Any])
T = TypeVar("T", bound=type)

# Lets sums vectorise but, unlike fastmath=True, keeps NaN and infinity checks.
FAST = {"contract", "reassoc", "arcp", "nsz", "afn"}

_COMPILABLE = (np.ndarray, np.generic, np.random.Generator, int, float, tuple, type(None))
INLINED = {"forceinline": True, "error_model": "numpy"}
_METHODS: dict[str, Callable[..., Any]] = {}


def compiled(**options: Any) -> Callable[[F], F]:
    """Compile a function of positional arguments on first use. `options` go to `numba.njit`."""
    options = {"error_model": "numpy", **options}

    def decorate(function: F) -> F:
        variants: dict[tuple[type, ...], Callable[..., Any]] = {}

        @functools.wraps(function)
        def call(*arguments: Any) -> Any:
            classes = tuple(map(type, arguments))
            if classes not in variants:
                variants[classes] = _specialise(function, classes, options)
            return variants[classes](*arguments)

        overload(call, jit_options=options, strict=False)(functools.wraps(function)(lambda *_: function))
        return cast(F, call)

    return decorate


def direct(**options: Any) -> Callable[[F], F]:
    """`compiled` for a function of arrays and numbers alone. It saves the 0.4 µs of choosing a variant."""

    def decorate(function: F) -> F:
        return cast(F, _specialise(function, (), {"error_model": "numpy", **options}))

    return decorate


def hot(function: F) -> F:
    """`compiled` for inner loops that allocate nothing: fast arithmetic and no reference counting."""
    return compiled(fastmath=FAST, _nrt=False)(function)


def formula(function: F) -> F:
    """Let compiled code inline `function`, which stays plain Python for every other caller."""
    return cast(F, register_jitable(**INLINED)(function))


def kernel(cls: T) -> T:
    """Let compiled code call the public methods of the named tuple `cls`."""
    for name, method in vars(cls).items():
        if inspect.isfunction(method) and not name.startswith("_"):
            if name not in _METHODS:
                _register_method(name, method)
            if method.__code__.co_argcount != _METHODS[name].__code__.co_argcount:
                raise TypeError(
                    f"{method.__qualname__} must take the arguments of {_METHODS[name].__qualname__}"
                )
    return cls


def _register_method(name: str, example: Callable[..., Any]) -> None:
    """Numba keeps one signature per method name, for all named tuples."""
    _METHODS[name] = example

    @overload_method(numba.types.BaseNamedTuple, name, jit_options=INLINED, strict=False)
    @functools.wraps(example)
    def select(self: Any, *arguments: Any) -> Any:
        return getattr(self.instance_class, name, None)


def _specialise(function: Any, classes: tuple[type, ...], options: dict[str, Any]) -> Callable[..., Any]:
    if not all(issubclass(cls, _COMPILABLE) for cls in classes):
        return function
    owners = [function, *(cls for cls in classes if hasattr(cls, "_fields"))]
    if not all(owner.__module__.startswith("srfgp.") for owner in owners):
        return numba.njit(**options)(function)  # users' code can change unseen, so it is never cached
    # Numba names cache files after the function and watches only its file, so the name carries the rest.
    clone = types.FunctionType(function.__code__, function.__globals__, argdefs=function.__defaults__)
    clone.__qualname__ = f"{function.__name__}_{_fingerprint(owners)}"
    try:
        return numba.njit(cache=True, **options)(clone)
    except RuntimeError:  # no writable cache folder
        return numba.njit(**options)(clone)


def _fingerprint(owners: Iterable[Any]) -> str:
    """Hash the owners' names, their source files and every file of ours that those import from."""
    digest = hashlib.sha256(" ".join(owner.__qualname__ for owner in owners).encode())
    names = {owner.__module__ for owner in owners}
    for name in sorted(set().union(*map(_imports, names))):
        digest.update(Path(inspect.getfile(sys.modules[name])).read_bytes())
    return digest.hexdigest()[:12]


@functools.cache
def _imports(root: str) -> frozenset[str]:
    seen, waiting = set(), [root]
    while waiting:
        name = waiting.pop()
        if name.startswith("srfgp.") and name not in seen:
            seen.add(name)
            for value in vars(sys.modules[name]).values():
                if inspect.ismodule(value):
                    waiting.append(value.__name__)
                elif inspect.isfunction(value) or inspect.isclass(value):
                    waiting.append(value.__module__)
    return frozenset(seen)


class _Announcer(event.Listener):
    """Explains the pause, once, when our code is compiled and not loaded from the cache."""

    said = False

    def on_start(self, started: Any) -> None:
        if not self.said and str(started.data["dispatcher"].py_func.__module__).startswith("srfgp."):
            self.said = True
            logging.getLogger("srfgp").warning("srfgp: compiling for this machine; later runs start at once")

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _Announcer())
