"""Some rows of a (rows, points) array, at the points `k`, as a sequence that equations can index.

`k` is a slice in plain Python and a number in compiled code. There it can also be a number in a tuple, which
stands for `LANES` points from that one on: each row is then one SIMD vector.
"""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from srfgp.support.arrays import each, put
from srfgp.support.jit import when_compiled
from srfgp.support.simd import Vector, store

LANES = 4


def spans(owner: Any, points: tuple[int, ...]) -> Any:
    """Cover the points. A kernel with `lanewise = True` takes several at once."""
    return each(0, len(points))


@when_compiled(spans)
def _spans(owner: Any, points: Any) -> Any:
    stride = LANES if getattr(owner.instance_class, "lanewise", False) else 1
    return lambda owner, points: range(0, len(points), stride)


def at(owner: Any, span: Any) -> Any:
    """`k` for one of the `spans`."""
    return span


@when_compiled(at)
def _at(owner: Any, span: Any) -> Any:
    lanewise = getattr(owner.instance_class, "lanewise", False)
    return (lambda owner, span: (span,)) if lanewise else lambda owner, span: span


def take(array: np.ndarray, first: int, rows: tuple[int, ...], k: Any) -> Any:
    """As many rows as `rows` is long."""
    return array[first : first + len(rows), k]


@when_compiled(take)
def _take(array: Any, first: Any, rows: Any, k: Any) -> Any:
    return lambda array, first, rows, k: _load_rows(array, first, rows, k)


@intrinsic
def _load_rows(_: Any, array: Any, first: Any, rows: Any, k: Any) -> Any:
    whole = isinstance(k, types.BaseTuple)
    result = types.UniTuple(Vector(array.dtype, LANES) if whole else array.dtype, len(rows))

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        view = context.make_array(array)(context, builder, arguments[0])
        width, pointer = (
            builder.extract_value(view.shape, 1),
            context.get_value_type(result.dtype).as_pointer(),
        )
        start = builder.mul(arguments[1], width)
        start = builder.add(start, builder.extract_value(arguments[3], 0) if whole else arguments[3])
        offsets = (builder.add(start, builder.mul(width, width.type(row))) for row in range(len(rows)))
        values = [
            builder.load(builder.bitcast(builder.gep(view.data, [at]), pointer), align=8) for at in offsets
        ]
        return context.make_tuple(builder, result, values)

    return result(array, types.intp, rows, k if whole else types.intp), emit


def give(array: np.ndarray, first: int, k: Any, values: Any) -> None:
    """Write a sequence of rows."""
    put(array[:, k], first, values)


@when_compiled(give)
def _give(array: Any, first: Any, k: Any, values: Any) -> Any:
    def store_rows(array: np.ndarray, first: int, k: Any, values: Any) -> None:
        for i in range(len(values)):
            store(array, (first + i) * array.shape[1] + k[0], values[i])

    return (
        store_rows
        if isinstance(k, types.BaseTuple)
        else lambda array, first, k, values: put(array[:, k], first, values)
    )
