"""Explicit SIMD vectors for Numba.

LLVM's own vectoriser keeps to half of an AVX-512 register and cannot block a matrix product. These vectors
have a fixed lane count, which LLVM maps onto whatever registers the machine has. Offsets count elements of a
C-contiguous array as if it were flat, and are not checked.
"""

import math
import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import config, types
from numba.core import cgutils, codegen
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

# float32 lanes that fill two registers, which is what a product's inner loop needs to hide latency.
WIDE = 32 if "+avx512f" in (config.CPU_FEATURES or codegen.get_host_cpu_features()) else 16
CACHE_LINE = 64  # bytes


def aligned_zeros(shape: tuple[int, ...], dtype: type = np.float64) -> np.ndarray:
    """Zeros that start on a cache line, so that no vector load straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.zeros(size + CACHE_LINE, np.uint8)
    start = -raw.ctypes.data % CACHE_LINE
    return raw[start : start + size].view(dtype).reshape(shape)


class Vector(types.Type):
    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"Vector({dtype}, {lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lanes))


def _address(context: Any, builder: Any, signature: Any, arguments: Any, pointee: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.bitcast(builder.gep(data, [arguments[1]], inbounds=True), pointee.as_pointer())


def _shuffle(builder: Any, vector: Any, lanes: Any) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(ir.IntType(32), len(lanes))(list(lanes)))


def _broadcast(context: Any, builder: Any, value: Any, source: Any, target: Vector) -> Any:
    if source == target:
        return value
    scalar = context.cast(builder, value, source, target.dtype)
    first = builder.insert_element(context.get_value_type(target)(None), scalar, ir.IntType(32)(0))
    return _shuffle(builder, first, [0] * target.lanes)


@intrinsic(prefer_literal=True)
def load(_: Any, array: Any, offset: Any, lanes: Any) -> Any:
    """`lanes` elements from `offset` on. That is a constant, or a tuple of that length."""
    vector = Vector(array.dtype, len(lanes) if isinstance(lanes, types.BaseTuple) else lanes.literal_value)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments, context.get_value_type(vector))
        return builder.load(address, align=4)

    return vector(array, types.intp, lanes), emit


@intrinsic
def element(_: Any, array: Any, offset: Any) -> Any:
    """One element, without the cost of supporting negative indices."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        scalar = context.get_value_type(array.dtype)
        return builder.load(_address(context, builder, signature, arguments, scalar))

    return array.dtype(array, types.intp), emit


@intrinsic
def prefetch(_: Any, array: Any, offset: Any) -> Any:
    """Start to bring an element into the cache, and do not wait for it."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address, word = _address(context, builder, signature, arguments, ir.IntType(8)), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, word, word, word])
        call = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(call, [address, word(0), word(2), word(1)])  # to read, from level 2, as data

    return types.void(array, types.intp), emit


@intrinsic
def store(_: Any, array: Any, offset: Any, vector: Any) -> Any:
    """Write `vector` from `offset` on, rounding it if the array is narrower."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        stored = context.get_value_type(Vector(array.dtype, vector.lanes))
        value = arguments[2] if array.dtype == vector.dtype else builder.fptrunc(arguments[2], stored)
        builder.store(value, _address(context, builder, signature, arguments, stored), align=4)
        return context.get_dummy_value()

    return types.void(array, types.intp, vector), emit


@intrinsic(prefer_literal=True)
def zeros(_: Any, array: Any, lanes: Any) -> Any:
    """A vector of zeros with the element type of `array`."""
    vector = Vector(array.dtype, lanes.literal_value)
    return vector(array, lanes), lambda context, *_: context.get_value_type(vector)(None)


@intrinsic
def total(_: Any, vector: Any) -> Any:
    """The sum of the lanes."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        value, half = arguments[0], vector.lanes // 2
        while half:
            low, high = (_shuffle(builder, value, range(start, start + half)) for start in (0, half))
            value, half = builder.fadd(low, high), half // 2
        return builder.extract_element(value, ir.IntType(32)(0))

    return vector.dtype(vector), emit


@intrinsic
def lane(_: Any, vector: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.extract_element(*arguments)

    return vector.dtype(vector, types.intp), emit


@intrinsic
def with_lane(_: Any, vector: Any, index: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.insert_element(arguments[0], arguments[2], arguments[1])

    return vector(vector, types.intp, vector.dtype), emit


def _operands(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    """A scalar operand is cast to the vector's precision and broadcast."""
    pairs = zip(arguments, signature.args, strict=True)
    return [_broadcast(context, builder, *pair, signature.return_type) for pair in pairs]


def _first_vector(*kinds: Any) -> Any:
    return next((kind for kind in kinds if isinstance(kind, Vector)), None)


def _llvm_function(name: str, *kinds: Any) -> Any:
    vector = _first_vector(*kinds)

    def emit(context: Any, builder: Any, *call: Any) -> Any:
        operands = _operands(context, builder, *call)
        kind = ir.FunctionType(operands[0].type, [operand.type for operand in operands])
        full_name = f"llvm.{name}.v{vector.lanes}f{vector.dtype.bitwidth}"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, full_name), operands)

    return vector(*kinds), emit


@intrinsic
def nearest_integer(_: Any, vector: Any) -> Any:
    return _llvm_function("rint", vector)


@intrinsic
def square_root(_: Any, vector: Any) -> Any:
    return _llvm_function("sqrt", vector)


@intrinsic
def larger(_: Any, left: Any, right: Any) -> Any:
    return _llvm_function("maxnum", left, right)


def _define_operator(function: Any, instruction: str) -> None:
    @type_callable(function)
    def result_type(_: Any) -> Any:
        return lambda left, right: _first_vector(left, right)

    @lower_builtin(function, Vector, Vector)
    @lower_builtin(function, Vector, types.Number)
    @lower_builtin(function, types.Number, Vector)
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        operands = _operands(context, builder, signature, arguments)
        return getattr(builder, instruction)(*operands, flags=["contract"])


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")
