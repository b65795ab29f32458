"""Calls to compiled code that cost a fraction of a microsecond, however many arrays they take.

The arguments are described once, in a table of 64-bit words: a number's value, a record's offset, or an
array's offset and shape. Offsets count bytes from the table, so a table and the arrays behind it can move
as one block. That block is the state of an exported controller.
"""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import NativeValue, intrinsic, models, register_model, unbox

from srfgp.support.jit import HOT, Dispatcher, is_compilable
from srfgp.support.simd import CACHE_LINE, aligned_zeros

_WORD = ir.IntType(64)


class Table(types.Type):
    """The Numba type of a pointer to a table."""

    def __init__(self, parts: Any) -> None:
        self.types = (parts,)
        super().__init__(f"Table({parts})")

    @property
    def key(self) -> Any:
        return self.types


register_model(Table)(models.OpaqueModel)


@unbox(Table)
def _from_address(_: Any, address: Any, unboxing: Any) -> NativeValue:
    return NativeValue(unboxing.pyapi.long_as_voidptr(address))


@intrinsic
def _unpack(_: Any, table: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        base = arguments[0]
        words = (builder.gep(base, [_WORD(8 * at)]) for at in range(2**31))

        def read(kind: Any = _WORD) -> Any:
            return builder.load(builder.bitcast(next(words), kind.as_pointer()))

        def build(kind: Any) -> Any:
            if isinstance(kind, types.BaseTuple):
                return context.make_tuple(builder, kind, [build(part) for part in kind])
            if isinstance(kind, types.Record):
                return builder.bitcast(builder.gep(base, [read()]), context.get_value_type(kind))
            if isinstance(kind, types.NoneType):
                return context.get_dummy_value()
            if isinstance(kind, types.Float):
                return read(ir.DoubleType())
            if not isinstance(kind, types.Array):
                return context.cast(builder, read(), types.int64, kind)
            array = context.make_array(kind)(context, builder)
            size = _WORD(context.get_abi_sizeof(context.get_data_type(kind.dtype)))
            data = builder.bitcast(builder.gep(base, [read()]), array.data.type)
            shape, strides = [read() for _ in range(kind.ndim)], [size]
            for length in shape[:0:-1]:
                strides.insert(0, builder.mul(strides[0], length))
            context.populate_array(
                array, data=data, shape=shape, strides=strides, itemsize=size, meminfo=None
            )
            return array._getvalue()

        return build(table.types[0])

    return table.types[0](table), emit


def leaves(parts: Any) -> Iterator[Any]:
    if isinstance(parts, tuple):
        for part in parts:
            yield from leaves(part)
    elif parts is not None:
        yield parts


def memory_of(leaf: np.ndarray | np.void) -> np.ndarray:
    """The bytes of an array or a record, shared with it."""
    return np.frombuffer(leaf.data, np.uint8)


def _words(parts: Any, offset: Callable[[np.ndarray], int]) -> list[int]:
    words: list[int] = []
    for leaf in leaves(parts):
        if isinstance(leaf, np.ndarray | np.void):
            words += [offset(memory_of(leaf)), *leaf.shape]
        else:
            words.append(int(np.float64(leaf).view(np.int64) if isinstance(leaf, float) else leaf))
    return words


@functools.cache
def entry(function: Callable[..., Any]) -> Dispatcher:
    """`function` as one of a table and a number."""

    def enter(table: Any, mode: int) -> Any:
        return function(mode, *_unpack(table))

    for name in ("__module__", "__name__", "__qualname__"):  # by which the cache finds its sources
        setattr(enter, name, getattr(function, name))
    return Dispatcher(enter, HOT)


class Bound:
    """`function(mode, *parts)` as a function of the whole number `mode` alone, ready to run.

    `function` is `@hot`. Arrays among `parts` must be C-contiguous, and are shared. If any part is a plain
    Python object, the call is an ordinary one.
    """

    def __init__(self, function: Callable[..., Any], *parts: Any) -> None:
        self.function, self.parts, self.compiled = function, parts, is_compilable(*parts)
        self.call: Callable[[int], Any] = lambda mode: function(mode, *parts)
        if self.compiled:
            self.signature = Table(numba.typeof(parts)), types.int64
            self._table = table = np.zeros(len(_words(parts, len)), np.int64)
            table[:] = _words(parts, lambda memory: memory.ctypes.data - table.ctypes.data)
            ready = entry(function).overloads.get(self.signature)
            code = ready.entry_point if ready else entry(function).compile(self.signature)
            self.call = functools.partial(code, table.ctypes.data)


def pack(*calls: Bound) -> tuple[np.ndarray, list[int]]:
    """A copy of all the calls' tables and arrays as one block of bytes, and where each table starts."""
    places: dict[tuple[int, int], tuple[int, np.ndarray]] = {}
    starts = np.cumsum([0] + [8 * len(_words(call.parts, len)) for call in calls]).tolist()
    end = starts.pop()

    def place(memory: np.ndarray) -> int:
        nonlocal end
        key = memory.ctypes.data, len(memory)
        if key not in places:
            places[key] = end + -end % CACHE_LINE, memory
            end = places[key][0] + len(memory)
        return places[key][0]

    tables = [
        _words(call.parts, lambda memory, start=start: place(memory) - start)  # type: ignore[misc]
        for call, start in zip(calls, starts, strict=True)
    ]
    block = aligned_zeros((end + -end % CACHE_LINE,), np.uint8)
    for at, memory in [(0, np.concatenate(tables).view(np.uint8)), *places.values()]:
        block[at : at + len(memory)] = memory
    return block, starts
