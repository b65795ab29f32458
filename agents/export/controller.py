"""An agent with a `ControlTask` as a static C library that goes on learning."""

import itertools
import math
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numpy.typing import ArrayLike

from srfgp.agents.controller import Controller
from srfgp.agents.export.interface import BYTES, DOUBLE, DOUBLES, INT, SIZE, VOID, Interface
from srfgp.agents.export.library import write_library
from srfgp.agents.export.machine import call_bound, own_target
from srfgp.agents.step import EXPLORING
from srfgp.agents.tasks import ControlTask
from srfgp.agents.tasks.control.equations import AWAITED, STATUS, STATUSES, STEP
from srfgp.support.binding import leaves, memory_of, pack
from srfgp.support.files import PathLike
from srfgp.support.jit import is_compilable
from srfgp.support.simd import CACHE_LINE

MAGIC = b"srfgp controller state\n\0"
NOT_FINITE, FAULT = len(STATUSES), len(STATUSES) + 1
LARGEST = 1e100  # of a number that a step takes
ACT, ABSORB = range(2)


class _State(NamedTuple):
    """MAGIC and a digest of the task fill its first cache line. The calls' tables and arrays follow."""

    data: bytes
    tables: list[int]  # where each call's starts
    fixed: int  # no step changes the bytes before this
    arrays: list[tuple[np.ndarray, int]]  # the live memory of each, and where its copy starts

    def offset(self, array: Any, index: int = 0) -> int:
        """Of a float64 number in one of the calls' arrays."""
        address = memory_of(array).ctypes.data
        return (
            next(at for memory, at in self.arrays if len(memory) and memory.ctypes.data == address)
            + 8 * index
        )


def export_controller(
    agent: Controller, folder: PathLike, target: str | None = None, *, observation: ArrayLike | None = None
) -> list[Path]:
    """Write the agent as it stands as a static C library for Linux, and return the files that were written.

    The library and its header are replaced. An example or CMake file that is already there is kept.

    Args:
        target: "x86-64", "x86-64-v2" (without AVX2), "x86-64-v4" (with AVX-512) or "aarch64". By default,
            this machine's kind.
        observation: One like the plant's first, for an agent that has seen none. Its model is scaled by it.
    """
    _refuse_plain_parts(agent)
    twin: Any = agent.clone(agent.env)
    if observation is not None:
        twin.task.meet(twin.spaces.observations(observation))
    loop = twin._ready(twin.spaces.example)
    own = loop.stepper.equations
    if not own.record.scales.any():
        raise ValueError(
            "this agent has not seen its plant yet: pass observation=, one like the plant's first"
        )
    state, references = _state(loop), own.preview[:, :-1]
    restarts = {state.offset(own.clock, i): 0.0 for i in (STEP, AWAITED, STATUS)}
    restarts[state.offset(loop.status)] = math.nan  # the plan's cost
    functions = Interface("srfgp_controller", state.data, state.fixed, restarts)
    builder, block = functions.define("restart", VOID, BYTES)
    builder.set_numbers(block, restarts)
    builder.ret_void()
    _define_step(functions, state, loop, agent.keep_learning)
    names = [*STATUSES, "not finite", "fault"]
    values = {
        "target": target or own_target(),
        "size": len(state.data),
        "states": agent.task.output_dim,
        "controls": len(own.rest),
        "horizon": len(references) - 1,
        "references": references.shape[1],
        "statuses": ",\n".join(
            f"    SRFGP_CONTROLLER_{name.upper().replace(' ', '_')} = {code}"
            for code, name in enumerate(names)
        ),
        "names": ", ".join(f'"{name}"' for name in names),
        "observation": ", ".join(map(repr, own.record.scales[0, : agent.task.output_dim].tolist())),
        "reference": ", ".join(map(repr, references[0].tolist() or [0.0])),
    }
    return write_library("controller", folder, functions, list(loop.bind()), values)


def read_state(agent: Controller, path: PathLike) -> None:
    """Give an agent all that a library has learned. It must be built as the exported one was."""
    _refuse_plain_parts(agent)
    state, data = _state(agent._ready(agent.spaces.example)), Path(path).read_bytes()
    if not data.startswith(MAGIC):
        raise ValueError(f"{path} is not the state of an exported controller")
    if len(data) != len(state.data) or data[: state.fixed] != state.data[: state.fixed]:
        raise ValueError(
            f"{path} is cut short, or comes from another task, other settings or another version"
        )
    for memory, at in state.arrays:
        memory[:] = np.frombuffer(data, np.uint8, len(memory), at)
    agent.reset()


def _refuse_plain_parts(agent: Controller) -> None:
    if not isinstance(agent.task, ControlTask):
        raise ValueError(
            f"only a Driver or a ControlTask's agent exports as C, not one with a {type(agent.task).__name__}"
        )
    loop = agent._ready(agent.spaces.example)
    (_, snapshot, shaper, solver, *_), learner = loop.act_parts, loop.absorb_parts[1]
    parts = {"model": (snapshot, agent.model.learner), "planner": (solver,), "risk": (shaper,)}
    if plain := [
        f"its {kind}, {type(getattr(agent, kind)).__name__},"
        for kind in parts
        if not is_compilable(*parts[kind])
    ]:
        raise ValueError(
            f"this agent cannot leave Python, since {' and '.join(plain)} would have to run there"
        )
    if not is_compilable(learner) or agent.num_timesteps < agent.random_steps:
        raise ValueError("this agent cannot leave Python, since replay and random_steps run there")
    if not np.issubdtype(agent.spaces.actions.dtype, np.floating):
        raise ValueError(
            "this agent cannot leave Python, since its actions are rounded to whole numbers there"
        )


def _state(loop: Any) -> _State:
    calls = loop.bind()
    arrays = [leaf for call in calls for leaf in leaves(call.parts) if isinstance(leaf, np.ndarray | np.void)]
    memories = [np.asarray(array).reshape(-1).view(np.uint8) for array in arrays if array.size]
    spans = sorted({(memory.ctypes.data, len(memory)) for memory in memories})
    if any(start + size > following for (start, size), (following, _) in itertools.pairwise(spans)):
        raise ValueError("two of this agent's arrays overlap in part, and their copies would drift apart")
    listing: Any = SimpleNamespace(parts=tuple(memories))  # whose table tells where each array went
    block, starts = pack(*calls, listing)
    places = (block[starts[-1] :].view(np.int64)[: 2 * len(memories) : 2] + starts[-1] + CACHE_LINE).tolist()
    head = (MAGIC + loop.task.functions.digest).ljust(CACHE_LINE)
    tables = [CACHE_LINE + start for start in starts]
    return _State(head + block.tobytes(), tables, min(places), list(zip(memories, places, strict=True)))


def _define_step(functions: Interface, state: _State, loop: Any, learning: bool) -> None:
    builder, block, x, applied, reference, out = functions.define("step", INT, BYTES, *[DOUBLES] * 4)
    own, acting, sample = loop.stepper.equations, loop.acting, loop.learning
    nx, nu, (stages, width) = len(acting.start), len(own.rest), own.preview.shape
    awaited = builder.number(block, state.offset(own.clock, AWAITED))

    def place(array: np.ndarray, index: int = 0) -> ir.Value:
        return builder.number(block, state.offset(array, index))

    def move(target: ir.Value, source: ir.Value, count: int) -> None:
        builder.bytes_call("memmove", *(builder.bitcast(each, BYTES) for each in (target, source)), 8 * count)

    def give_up_if(condition: ir.Value, status: int) -> None:
        """With the last resort, and with no sample to learn at the next step."""
        with builder.if_then(condition):
            builder.store(DOUBLE(0.0), awaited)
            move(out, place(own.rest), nu)
            builder.ret(INT(status))

    given = builder.select(builder.icmp_unsigned("==", applied, DOUBLES(None)), place(acting.action), applied)
    size, absolute = DOUBLE(0.0), builder.module.declare_intrinsic("llvm.fabs", [DOUBLE])
    for numbers, count in (x, nx), (given, nu), (reference, stages * (width - 1)):
        for i in range(count):
            size = builder.fadd(size, builder.call(absolute, [builder.load(builder.number(numbers, 0, i))]))
    give_up_if(builder.fcmp_unordered(">", size, DOUBLE(LARGEST)), NOT_FINITE)
    with builder.if_then(builder.fcmp_ordered("!=", builder.load(awaited), DOUBLE(0.0))):
        move(place(sample.before), place(acting.observation), nx)
        move(place(sample.action), given, nu)
        move(place(sample.after), x, nx)
        give_up_if(
            call_bound(builder, builder.gep(block, [SIZE(state.tables[ABSORB])]), int(learning), ABSORB)[1],
            FAULT,
        )
    move(place(acting.observation), x, nx)
    for t in range(stages if width > 1 else 0):
        move(place(own.preview, t * width), builder.number(reference, 0, t * (width - 1)), width - 1)
    give_up_if(call_bound(builder, builder.gep(block, [SIZE(state.tables[ACT])]), EXPLORING, ACT)[1], FAULT)
    move(out, place(acting.action), nu)
    builder.ret(builder.fptosi(builder.load(place(own.clock, STATUS)), INT))
