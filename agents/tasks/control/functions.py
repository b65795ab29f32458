"""A user's physics, residuals and constraints as two programs, checked against the functions themselves."""

import hashlib
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from srfgp.support import tracing
from srfgp.support.programs import Program, update
from srfgp.support.symbols import Graph, Line, Symbol, keep

Function = Callable[..., Any]
PROBES = 80  # points at which a function is tried


class Traced(NamedTuple):
    name: str
    function: Function
    program: Program
    lines: list[Line]  # of source, behind each of the program's values
    size: int  # of its result
    takes_reference: bool

    def at(self, x: np.ndarray, u: np.ndarray, r: np.ndarray) -> np.ndarray:
        update(self.program, x, u, r)
        return self.program.values[len(self.lines) - self.size :, 0]

    def fault(self, where: str) -> ValueError:
        """For a last run that was not finite. It names the first line that made such a value."""
        first = len(self.lines) - len(self.program.code)
        line = self.lines[first + int(np.argmin(np.isfinite(self.program.values[first:, 0])))]
        place = tracing.quoted(*line) if line else tracing.blame(self.function)
        return ValueError(f"{self.name} returns NaN or infinity {where}{place}")


class Functions:
    """`physics` gives the next state and then the model's extra inputs. `terms` gives the residuals, the
    constraints of the state, and those that involve the control. Both are programs of x, u, r and a flag
    that is 0 at a plan's last state, which has no control.
    """

    def __init__(
        self,
        physics: Function | None,
        residuals: Function,
        constraints: Function | None,
        states: np.ndarray,
        controls: np.ndarray,
        r: np.ndarray,
    ) -> None:
        """`states` and `controls` are bounds, (2, size), and `r` is the first reference."""
        graph, self.traced = Graph(), list[Traced]()
        x, u, given, (acting,) = tracing.inputs(graph, states.shape[1], controls.shape[1], len(r), 1)
        steering = {symbol.place for symbol in u}

        def traced(name: str, function: Function | None, *arguments: np.ndarray) -> list[Symbol]:
            if function is None:
                return []
            if not callable(function):
                raise ValueError(f"{name} must be a function, not {function!r}")
            results = tracing.trace(name, function, graph, *arguments)
            own = Traced(name, function, *tracing.assemble(graph, results), len(results), len(arguments) > 2)
            _check(own, states, controls, r)
            self.traced.append(own)
            return results

        def steered(symbol: Symbol) -> bool:
            return not steering.isdisjoint(tracing.ancestors([symbol]))

        after = traced("physics", physics, x, u) if physics is not None else list(x)
        if len(after) != len(x):
            wanted = f"{len(x)} numbers, one for each in the observation, and not {len(after)}"
            raise ValueError(f"physics must return {wanted}{tracing.blame(physics)}")  # type: ignore[arg-type]
        costs, limits = traced("residuals", residuals, x, u, given), traced("constraints", constraints, x, u)
        if any(map(tracing.is_comparison, limits)):
            raise ValueError(
                f"constraints must return amounts that are at most 0, as x[0] - 5, and not a comparison"
                f"{tracing.blame(constraints)}"  # type: ignore[arg-type]
            )
        if not costs:
            raise ValueError(f"residuals must return at least one number{tracing.blame(residuals)}")
        # The commonest fault of physics is a wrong factor, which is linear in the change that it predicts.
        changes = [new - old for new, old in zip(after, x, strict=True) if not tracing.is_affine(new)]
        costs = [keep(cost, acting) if steered(cost) else cost for cost in costs]
        groups = costs, [g for g in limits if not steered(g)], [g for g in limits if steered(g)]
        self.physics = tracing.assemble(graph, after + changes)[0]
        self.terms = tracing.assemble(graph, [term for group in groups for term in group])[0]
        parts = (part for program in (self.physics, self.terms) for part in program[:2])
        self.digest = hashlib.sha256(b"".join(part.tobytes() for part in parts)).digest()  # before any run
        self.extras, self.references, self.counts = len(changes), len(r), tuple(map(len, groups))

    def check_finite(self, x: np.ndarray, controls: np.ndarray, r: np.ndarray) -> None:
        """Raise a ValueError if some function is not finite at a real observation."""
        for each in self.traced:
            if not any(np.isfinite(each.at(x, u, r)).all() for u in np.linspace(controls[0], controls[1], 5)):
                raise each.fault(f"at the observation {x}")


def _check(traced: Traced, states: np.ndarray, controls: np.ndarray, r: np.ndarray) -> None:
    """Where the plant runs is not known yet, so states of many sizes are tried, and one must be finite."""
    rng, (low, high), agreed = np.random.default_rng(0), states, []
    bounded, finite = high - low < 1e30, False
    for probe in range(PROBES):
        shares = rng.uniform(-(probe % 2), 1, 1 if probe % 4 < 2 else len(low)) * np.ones(len(low))
        x, u = 10 ** rng.uniform(-1 - probe / 20, probe / 12) * shares, rng.uniform(*controls)
        x[bounded] = low[bounded] + (high - low)[bounded] * np.abs(shares[bounded])
        x = np.clip(x, low, high)
        if np.isfinite(ours := traced.at(x, u, r)).all():
            finite, theirs = True, _call(traced, x, u, r)
            if theirs is not None:
                agreed.append(ours.shape == theirs.shape and np.allclose(ours, theirs, 1e-9, 1e-12))
    if not finite:
        raise traced.fault("wherever it was tried")
    if sum(agreed) < len(agreed) / 3:  # rounding can part them at the wildest points
        raise ValueError(
            f"{traced.name} gives different results for the same arguments: leave noise and memory to "
            f"the plant{tracing.blame(traced.function)}"
        )


def _call(traced: Traced, x: np.ndarray, u: np.ndarray, r: np.ndarray) -> np.ndarray | None:
    try:
        with np.errstate(all="ignore"):
            arguments = (x, u, r)[: 2 + traced.takes_reference]
            return np.array(tracing.flattened(traced.function(*map(np.copy, arguments))), float)
    except (ArithmeticError, ValueError):  # as `math` raises outside a function's domain
        return None
