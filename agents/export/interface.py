"""The functions of srfgp_driver.h in LLVM IR. They only move numbers about, and call the step."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba.core.cgutils import for_range

from srfgp.agents.driver.image import GRID, Image
from srfgp.agents.driver.pilot import DRIVE, NOT_FINITE, STATUSES
from srfgp.agents.driver.poses import INPUTS, STEERING
from srfgp.agents.export.machine import call_bound

FAULT = len(STATUSES)  # the status when the step raises, as Python would
ZERO_RUN = 512  # bytes: stretches of zeros this long are left out of the library
DOUBLE, INT, SIZE, VOID = ir.DoubleType(), ir.IntType(32), ir.IntType(64), ir.VoidType()
BYTES, DOUBLES = ir.IntType(8).as_pointer(), DOUBLE.as_pointer()


class Ports(NamedTuple):
    """Where the float64 numbers that a caller reads or sets start in the state, in bytes."""

    inputs: int
    outputs: int
    max_speed: int
    stop: int
    origin: int  # NaN starts a run


class Interface:
    """A module of C functions. It starts with those of any state: `size`, `reset` and `load`.

    `data` is the exported state, whose first `fixed` bytes no step changes. `load` sets the numbers at the
    offsets in `restarts`. `grids` has the offset and shape of any tables in it that are `on_grid`.
    """

    def __init__(
        self, prefix: str, data: bytes, fixed: int, restarts: dict[int, float], *grids: tuple[int, ...]
    ) -> None:
        self.module, self.names = ir.Module(prefix), list[str]()
        builder, *_ = self.define("size", SIZE)
        builder.ret(SIZE(len(data)))

        builder, state = self.define("reset", VOID, BYTES)
        _reset(builder, state, data, grids)

        builder, state, saved, size = self.define("load", INT, BYTES, BYTES, SIZE)
        builder.refuse_if(builder.icmp_unsigned("!=", size, SIZE(len(data))))
        compare = ir.Function(self.module, ir.FunctionType(INT, [BYTES, BYTES, SIZE]), "memcmp")
        order = builder.call(compare, [saved, builder.constant(data[:fixed]), SIZE(fixed)])
        builder.refuse_if(builder.icmp_signed("!=", order, INT(0)))
        builder.bytes_call("memmove", state, saved, len(data))
        builder.set_numbers(state, restarts)
        builder.ret(INT(0))

    def define(self, name: str, result: Any, *arguments: Any) -> tuple[Any, ...]:
        """A builder of the new function's body, and its arguments."""
        self.names.append(f"{self.module.name}_{name}")
        function = ir.Function(self.module, ir.FunctionType(result, arguments), self.names[-1])
        return _Builder(function.append_basic_block()), *function.args


def _reset(builder: "_Builder", state: ir.Value, data: bytes, grids: tuple[tuple[int, ...], ...]) -> None:
    """Long runs of zeros are left out, and a grid is held as its first row and the steps from there."""
    plain, stepped = bytearray(data), []
    for start, rows, columns in grids:
        table = np.frombuffer(plain, np.float64, rows * columns, start).reshape(rows, columns)
        steps = np.diff(table, axis=0) / GRID
        if np.abs(steps).max() < 2**31:
            table[1:] = 0.0
            stepped.append((start, steps))
    builder.bytes_call("memset", state, ir.IntType(8)(0), len(data))
    for start, stop in _filled(bytes(plain)):
        source = builder.constant(plain[start:stop])
        builder.bytes_call("memcpy", builder.gep(state, [SIZE(start)]), source, stop - start)
    for start, steps in stepped:
        source = builder.bitcast(builder.constant(steps.astype(np.int32).tobytes()), INT.as_pointer())
        above, below = builder.number(state, start), builder.number(state, start, steps.shape[1])
        with for_range(builder, SIZE(steps.size)) as loop:
            step = builder.sitofp(builder.load(builder.gep(source, [loop.index]), align=1), DOUBLE)
            value = builder.fadd(
                builder.load(builder.gep(above, [loop.index])), builder.fmul(step, DOUBLE(GRID))
            )
            builder.store(value, builder.gep(below, [loop.index]))
    builder.ret_void()


def interface(
    image: Image, track: np.ndarray, ports: Ports, least_cap: float, full_brake: float
) -> Interface:
    restarts = {ports.origin: math.nan, ports.stop: 0.0, ports.outputs: 0.0}
    functions = Interface(
        "srfgp_driver", image.data, image.fixed, restarts, (image.offset(track), *track.shape)
    )
    define = functions.define

    for name, value in ("stop", 1.0), ("resume", 0.0):
        builder, state = define(name, VOID, BYTES)
        builder.store(DOUBLE(value), builder.number(state, ports.stop))
        builder.ret_void()

    builder, state, cap = define("set_max_speed", INT, BYTES, DOUBLE)
    builder.refuse_if(builder.fcmp_unordered("<", cap, DOUBLE(least_cap)))
    builder.store(cap, builder.number(state, ports.max_speed))
    builder.ret(INT(0))

    builder, *arguments = define("step_with_steering", INT, BYTES, DOUBLES, DOUBLE, DOUBLES)
    _step(builder, image.table, ports, full_brake, *arguments)
    step = builder.function

    builder, state, given, out = define("step", INT, BYTES, DOUBLES, DOUBLES)
    builder.ret(builder.call(step, [state, given, DOUBLE(math.nan), out]))
    return functions


def _step(builder: "_Builder", table: int, ports: Ports, full_brake: float, *arguments: Any) -> None:
    state, given, steering, out = arguments
    inputs = [builder.number(state, ports.inputs, i) for i in range(INPUTS)]
    outputs = [builder.number(state, ports.outputs, i) for i in range(2)]
    before = [(builder.load(place), place) for place in inputs + outputs]
    for i, place in enumerate(inputs):
        builder.store(steering if i == STEERING else builder.load(builder.number(given, 0, i)), place)
    result, raised = call_bound(builder, builder.gep(state, [SIZE(table)]), DRIVE)
    status = builder.select(raised, INT(FAULT), builder.trunc(result, INT))
    drive = builder.select(raised, DOUBLE(full_brake), builder.load(outputs[1]))
    for i, value in enumerate([builder.load(outputs[0]), drive]):
        builder.store(value, builder.number(out, 0, i))
    with builder.if_then(builder.icmp_signed("==", status, INT(NOT_FINITE))):  # it leaves no trace
        for value, place in before:
            builder.store(value, place)
    builder.ret(status)


class _Builder(ir.IRBuilder):
    def number(self, base: ir.Value, offset: int, index: int = 0) -> ir.Value:
        """The address of a float64 in the row that starts `offset` bytes from `base`."""
        return self.bitcast(self.gep(self.bitcast(base, BYTES), [SIZE(offset + 8 * index)]), DOUBLES)

    def set_numbers(self, base: ir.Value, values: dict[int, float]) -> None:
        for offset, value in values.items():
            self.store(DOUBLE(value), self.number(base, offset))

    def constant(self, data: bytes | bytearray) -> ir.Value:
        kind = ir.ArrayType(ir.IntType(8), len(data))
        variable = ir.GlobalVariable(self.module, kind, self.module.get_unique_name("srfgp_exported"))
        variable.initializer, variable.global_constant = kind(bytearray(data)), True
        return self.bitcast(variable, BYTES)

    def bytes_call(self, name: str, target: ir.Value, source: ir.Value, count: int) -> None:
        kinds = [BYTES, SIZE] if name == "memset" else [BYTES, BYTES, SIZE]
        function = self.module.declare_intrinsic(f"llvm.{name}", kinds)
        self.call(function, [target, source, SIZE(count), ir.IntType(1)(0)])

    def refuse_if(self, condition: ir.Value) -> None:
        with self.if_then(condition):
            self.ret(INT(1))


def _filled(data: bytes) -> Iterator[tuple[int, int]]:
    """The starts and stops of the stretches between long runs of zeros."""
    places = np.flatnonzero(np.frombuffer(data, np.uint8))
    for stretch in np.split(places, np.flatnonzero(np.diff(places) > ZERO_RUN) + 1):
        yield int(stretch[0]), int(stretch[-1]) + 1
