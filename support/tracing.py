"""A user's plain function as a `Program`, found by calling it on symbols."""

import linecache
import traceback
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from srfgp.support import programs as op
from srfgp.support.functions import twin_of
from srfgp.support.programs import Program
from srfgp.support.symbols import (
    BUILTINS,
    CONSTANT,
    INPUT,
    Graph,
    Line,
    Symbol,
    Symbols,
    is_library,
    select,
    stand_in,
)

MAX_BRANCHES = 1024  # ways through one function


def inputs(graph: Graph, *sizes: int) -> list[np.ndarray]:
    """Arrays of these sizes, of the first symbols of a new graph."""
    symbols = np.array([graph.node(INPUT, i, None) for i in range(sum(sizes))], object).view(Symbols)
    return np.split(symbols, np.cumsum(sizes)[:-1])


def trace(name: str, function: Callable[..., Any], graph: Graph, *arguments: np.ndarray) -> list[Symbol]:
    """What `function` returns, flattened. Each way through its branches is run once, and they are merged."""
    twin, runs = twin_of(function, lambda each: each, stand_in, BUILTINS), 0

    def explore(forced: dict[int, bool]) -> list[Symbol]:
        nonlocal runs
        if (runs := runs + 1) > MAX_BRANCHES:
            raise ValueError(f"there are over {MAX_BRANCHES:,} ways through its branches: use np.where")
        graph.choices = choices = dict(forced)
        returned = twin(*(argument.copy() for argument in arguments))
        results, made = [graph.symbol(value) for value in flattened(returned)], list(choices.items())
        for depth in reversed(range(len(forced), len(made))):
            others = explore(dict(made[:depth]) | {made[depth][0]: False})
            if len(others) != len(results):
                raise ValueError(
                    f"it returns {len(results)} numbers on one branch and {len(others)} on another"
                )
            results = [
                select(Symbol(graph, made[depth][0]), *pair) for pair in zip(results, others, strict=True)
            ]
        return results

    try:
        with np.errstate(all="ignore"):
            return explore({})
    except Exception as error:
        cause = error.__cause__ if isinstance(error.__cause__, TypeError) else error  # NumPy wraps ours
        raise ValueError(f"{name} cannot be compiled: {cause}{blame(function, error)}") from None


def flattened(values: Any) -> list[Any]:
    if isinstance(values, np.ndarray):
        values = values.ravel().tolist()
    return (
        [each for part in values for each in flattened(part)]
        if isinstance(values, list | tuple)
        else [values]
    )


def blame(function: Callable[..., Any], error: BaseException | None = None) -> str:
    """The user's line that raised `error`, or else the first of `function`."""
    frames = traceback.walk_tb(error.__traceback__) if error else ()
    lines = [
        (at.f_code.co_filename, line) for at, line in frames if not is_library(at.f_globals.get("__name__"))
    ]
    code = getattr(getattr(function, "func", function), "__code__", None)
    return quoted(*lines[-1]) if lines else quoted(code.co_filename, code.co_firstlineno) if code else ""


def quoted(file: str, line: int) -> str:
    return f"\n  {Path(file).name}, line {line}: {linecache.getline(file, line).strip()}".rstrip(": ")


def ancestors(results: Sequence[Symbol]) -> list[int]:
    """The places of the nodes that `results` are made from, in order."""
    found, waiting = set(), [result.place for result in results]
    while waiting:
        if (place := waiting.pop()) not in found:
            found.add(place)
            operation, *operands = results[0].graph.nodes[place]
            waiting += operands if operation >= 0 else []
    return sorted(found)


def is_affine(result: Symbol) -> bool:
    degrees: dict[int, int] = {}
    for place in ancestors([result]):
        operation, a, b = result.graph.nodes[place]
        if operation < 0:
            degrees[place] = int(operation == INPUT)
        elif operation in (op.ADD, op.SUBTRACT):
            degrees[place] = max(degrees[a], degrees[b])
        else:
            scales = operation == op.MULTIPLY or (operation == op.DIVIDE and not degrees[b])
            degrees[place] = min(degrees[a] + degrees[b], 2) if scales else 2
    return degrees[result.place] < 2


def is_comparison(result: Symbol) -> bool:
    nodes = result.graph.nodes
    operation, a, b = nodes[result.place]
    return {nodes[a][0], nodes[b][0]} == {op.LESS, op.EQUAL} if operation == op.ADD else operation == op.LESS


def assemble(graph: Graph, results: Sequence[Symbol]) -> tuple[Program, list[Line]]:
    """A program of all the graph's inputs, and the line of source behind each of its values."""
    one, nodes = graph.symbol(1.0), graph.nodes
    given = [place for place, node in enumerate(nodes) if node[0] == INPUT]
    needed = ancestors([one, *results])
    constants = [place for place in needed if nodes[place][0] == CONSTANT]
    steps = [place for place in needed if nodes[place][0] >= 0]
    moved = {place: new for new, place in enumerate(given + constants + steps)}
    rows = [nodes[place] for place in steps] + [(op.MULTIPLY, result.place, one.place) for result in results]
    code = np.array([(operation, moved[a], moved[b]) for operation, a, b in rows], np.uint32).reshape(-1, 3)
    values = np.full((len(given) + len(constants) + len(code), 1), np.nan)
    values[len(given) : len(given) + len(constants), 0] = [nodes[place][1] for place in constants]
    lines = [graph.lines[place] for place in (*moved, *(result.place for result in results))]
    return Program(code, values, np.zeros((len(code), 2))), lines
