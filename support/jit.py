"""One source for compiled and plain execution.

- `@compiled` marks a loop that Python calls. It runs through Numba when all its arguments are arrays,
  numbers or named tuples, and as plain Python when one is any other object, such as a user's model.
- `@formula` marks a helper. Python runs it as it stands, so NumPy broadcasts it and CasADi traces it.
- `@kernel` marks a named tuple whose methods are formulas. Numba specialises a loop on the tuple's class,
  which inlines the methods and, unlike a function passed as an argument, can be cached.
- `record` makes numbers that compiled code can change in place, by name.
"""

import contextlib
import functools
import inspect
import logging
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
from numba import config, types
from numba.core.imputils import lower_builtin
from numba.core.registry import CPUDispatcher
from numba.core.typing.templates import AbstractTemplate, AttributeTemplate, infer_getattr
from numba.extending import overload, register_jitable

from srfgp.support.cache import VariantCache
from srfgp.support.linking import Inner, Outer

F = TypeVar("F", bound=Callable[..., Any])
T = TypeVar("T", bound=type)

# Lets sums vectorise but, unlike fastmath=True, keeps NaN and infinity checks.
FAST = {"contract", "reassoc", "arcp", "nsz", "afn"}
HOT = {"fastmath": FAST, "_nrt": False}
_INNER = {"error_model": "numpy", "no_cfunc_wrapper": True, "pipeline_class": Inner}
INLINED = {"forceinline": True, **_INNER}

_COMPILABLE = (np.ndarray, np.generic, np.random.Generator, int, float, tuple, type(None))
_KERNELS: dict[type, dict[str, Callable[..., Any]]] = {}


class Dispatcher(CPUDispatcher):
    """`numba.njit` with our cache. It ignores NUMBA_DISABLE_JIT, since SIMD code has no plain form."""

    def __init__(self, function: Callable[..., Any], options: dict[str, Any]) -> None:
        super().__init__(function, {}, {"nopython": True, "error_model": "numpy", "no_cfunc_wrapper": True, **options}, Outer)
        with contextlib.suppress(RuntimeError):  # no writable cache folder
            self._cache = VariantCache(function)
        self._compiler.compile = functools.partial(_announce, self._compiler.compile)

    def compile(self, signature: Any) -> Any:
        disabled, config.DISABLE_JIT = config.DISABLE_JIT, 0
        try:
            return super().compile(signature)
        finally:
            config.DISABLE_JIT = disabled


def _announce(compile: Callable[..., Any], *arguments: Any) -> Any:
    _explain_the_pause()
    return compile(*arguments)


@functools.cache
def _explain_the_pause() -> None:
    logging.getLogger("srfgp").warning("srfgp: compiling for this machine; later runs start at once")


def is_compilable(*values: Any) -> bool:
    return all(isinstance(value, _COMPILABLE) for value in values)


def compiled(**options: Any) -> Callable[[F], F]:
    """Compile a function of positional arguments on first use. `options` are those of `numba.njit`."""

    def decorate(function: F) -> F:
        variants: dict[tuple[type, ...], Callable[..., Any]] = {}
        dispatcher = functools.cache(lambda: Dispatcher(function, options))

        @functools.wraps(function)
        def call(*arguments: Any) -> Any:
            classes = tuple(map(type, arguments))
            if classes not in variants:
                variants[classes] = dispatcher() if is_compilable(*arguments) else function
            return variants[classes](*arguments)

        overload(call, jit_options=_INNER | options, strict=False)(functools.wraps(function)(lambda *_: function))
        return cast(F, call)

    return decorate


def direct(**options: Any) -> Callable[[F], F]:
    """`compiled` for a function of arrays and numbers alone. It saves the 0.4 µs of choosing a variant."""
    return lambda function: cast(F, Dispatcher(function, options))


def hot(function: F) -> F:
    """`compiled` for inner loops that allocate nothing: fast arithmetic and no reference counting."""
    return compiled(**HOT)(function)


def hot_inline(function: F) -> F:
    """`hot` for a short loop that compiled callers should inline."""
    return compiled(forceinline=True, **HOT)(function)


def formula(function: F) -> F:
    """Let compiled code inline `function`, which stays plain Python for every other caller."""
    return cast(F, register_jitable(**INLINED)(function))


def when_compiled(plain: Callable[..., Any]) -> Callable[[F], F]:
    """Give `plain` another body in compiled code. The decorated function picks it from the Numba types."""
    return overload(plain, jit_options=INLINED, strict=False)


def kernel(cls: T) -> T:
    """Let compiled code call the public methods of the named tuple `cls`."""
    methods = {name: value for name, value in vars(cls).items() if inspect.isfunction(value)}
    _KERNELS[cls] = {name: formula(method) for name, method in methods.items() if not name.startswith("_")}
    return cls


class Plain:
    """Stands for a kernel that holds a plain Python object, and so runs its methods as Python."""

    def __init__(self, parts: Any) -> None:
        self._parts = parts

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_parts"), name)


def composed(parts: Any) -> Any:
    """A kernel made of other parts: itself if they can all be compiled, and otherwise its `Plain`."""
    return parts if is_compilable(*parts) else Plain(parts)


def optional(default: F) -> F:
    """A function that calls its first argument's method of the same name, or `default` if it has none."""
    name = default.__name__

    @functools.wraps(default)
    def call(owner: Any, *arguments: Any) -> Any:
        method = getattr(owner, name, None)
        return method(*arguments) if method else default(owner, *arguments)

    when_compiled(call)(
        functools.wraps(default)(lambda owner, *_: getattr(owner.instance_class, name, default))
    )
    return cast(F, call)


def records(count: int, **fields: Any) -> np.ndarray:
    """An array of records of float64 numbers and small arrays, each with these first values."""
    layout = _layout(tuple((name, np.shape(value)) for name, value in fields.items()))
    return np.array([tuple(fields.values())] * count, layout)


def record(**fields: Any) -> Any:
    return records(1, **fields)[0]


@functools.cache  # Numba recognises a record by the identity of its dtype
def _layout(shapes: tuple[tuple[str, tuple[int, ...]], ...]) -> np.dtype:
    return np.dtype((np.record, [(name, np.float64, shape) for name, shape in shapes]), align=True)


@infer_getattr
class _KernelMethods(AttributeTemplate):
    """Numba's own `overload_method` would claim a name on every named tuple in the process."""

    key = types.BaseNamedTuple

    def generic_resolve(self, owner: Any, name: str) -> Any:
        method = _KERNELS.get(owner.instance_class, {}).get(name)
        return method and types.BoundFunction(_method_template(method), owner)


@functools.cache
def _method_template(method: Callable[..., Any]) -> type:
    def resolve(context: Any, arguments: Any) -> tuple[Any, Any]:
        function = context.resolve_value_type(method)
        return function, function.get_call_type(context, arguments, {})

    class Template(AbstractTemplate):
        key = (types.BaseNamedTuple, method)

        def generic(self, arguments: Any, _: Any) -> Any:
            return resolve(self.context, (self.this, *arguments))[1].as_method()

    @lower_builtin(Template.key, types.VarArg(types.Any))
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        call = context.get_function(*resolve(context.typing_context, signature.args))
        context.add_linking_libs(getattr(call, "libs", ()))
        return call(builder, arguments)

    return Template
