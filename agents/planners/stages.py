"""Roll a task's equations out through a model, for one trajectory or many.

Notation: `x, u` are a state and a control, `X` and `U` a trajectory's, `z` and `y` the model's input and
output, and `w` is `x` and `u` joined. A stage's outputs are one vector:

    next state (nx) | cost | risk residual | residuals | constraints | control constraints

and it costs cost + ½ Σ residual² + ½ Σ hinge(constraint + margin)². The last stage has no control or next
state, and its cost is the terminal one. Each loop here is compiled if what it is given can be. In plain
Python it treats all the trajectories at once.
"""

from typing import Any, NamedTuple

import numpy as np

from srfgp.agents.planners import equations as eq
from srfgp.support.arrays import each, put
from srfgp.support.jit import formula, hot, hot_inline

ROUNDING = 0.1  # of the hinge's corner, in units of the constraint: lets a solver see a limit coming
INACTIVE = -1e6  # a constraint's value where it does not apply
SLACK = -(2.0**300)  # a margin that takes a constraint out of the cost exactly
COST, RISK, RESIDUALS = range(3)  # positions after the next state in a stage's outputs


class Sizes(NamedTuple):
    """Sizes as the lengths of tuples. Those are part of a Numba type, so small loops unroll."""

    states: tuple[int, ...]
    controls: tuple[int, ...]
    both: tuple[int, ...]
    outputs: tuple[int, ...]  # of the model
    terms: tuple[int, ...]  # the risk residual, the residuals and the constraints


class Shaping(NamedTuple):
    """A risk measure near one trajectory: a residual linear in the model's input, and tighter constraints."""

    offset: np.ndarray  # (T,)
    slope: np.ndarray  # (T, nz)
    margins: np.ndarray  # (T + 1, constraints)


class Course(NamedTuple):
    """A plan's arrays: the feedback u = U[t] + gains[t] (x − X[t]) holds the system to X."""

    X: np.ndarray  # (T + 1, nx)
    U: np.ndarray  # (T, nu)
    gains: np.ndarray  # (T, nu, nx)


class Paths(NamedTuple):
    """n trajectories. Row t·n + k is stage t of the k-th."""

    X: np.ndarray  # ((T + 1) n, nx)
    U: np.ndarray  # ((T + 1) n, nu), zero at the last stage
    Z: np.ndarray  # (T n, nz)
    Y: np.ndarray  # (T n, ny)
    outputs: np.ndarray  # ((T + 1) n, stage outputs)


@formula
def hinge(value: Any) -> Any:
    """max(value, 0) with a rounded corner."""
    return 0.5 * (value + np.sqrt(value * value + ROUNDING))


@formula
def risk_residual(shaping: Shaping, t: int, z: Any) -> Any:
    residual = shaping.offset[t] + shaping.slope[t, 0] * z[0]
    for i in range(1, len(z)):
        residual = residual + shaping.slope[t, i] * z[i]
    return residual


@formula
def stage_terms(equations: Any, x: Any, u: Any, t: int) -> Any:
    """The residuals and constraints, which end a stage's outputs."""
    return (
        eq.residuals(equations, x, u, t)
        + eq.constraints(equations, x, t)
        + eq.control_constraints(equations, x, u, t)
    )


@hot
def rollout(
    sizes: Sizes,
    equations: Any,
    model: Any,
    reference: Course,
    bounds: np.ndarray,
    chained: bool,
    paths: Paths,
) -> None:
    """Fill in `paths` from their first states, adding the reference's feedback to their controls.

    Unless `chained`, every stage starts from the state that it holds, and not from where the last one led.
    """
    count = len(paths.X) - len(paths.Z)
    for t in range(len(reference.gains)):
        first, stop = t * count, (t + 1) * count
        _steer(sizes, reference, t, bounds, paths.X[first:stop], paths.U[first:stop])
        _ask(equations, first, stop, paths)
        model.mean(paths.Z[first:stop], paths.Y[first:stop])
        _advance(equations, t, first, stop, chained, paths)
    score(equations, count, paths)  # apart from the chain above, so that stages overlap in the processor


@hot_inline
def _steer(sizes: Sizes, reference: Course, t: int, bounds: np.ndarray, X: np.ndarray, U: np.ndarray) -> None:
    for k in range(len(X)):
        for j in range(len(sizes.controls)):
            control = U[k, j]
            for i in range(len(sizes.states)):
                control += reference.gains[t, j, i] * (X[k, i] - reference.X[t, i])
            U[k, j] = min(max(control if control == control else U[k, j], bounds[0, j]), bounds[1, j])


@hot_inline
def _ask(equations: Any, first: int, stop: int, paths: Paths) -> None:
    for k in each(first, stop):
        put(paths.Z[k].T, 0, equations.inputs(paths.X[k].T, paths.U[k].T))


@hot_inline
def _advance(equations: Any, t: int, first: int, stop: int, chained: bool, paths: Paths) -> None:
    for k in each(first, stop):
        after = eq.advance_at(equations, paths.X[k].T, paths.U[k].T, paths.Y[k].T, t)
        put(paths.outputs[k].T, 0, after)
        if chained:
            put(paths.X[stop - first :][k].T, 0, after)


@hot_inline
def score(equations: Any, count: int, paths: Paths) -> None:
    X, U, _, Y, outputs = paths
    nx, horizon = X.shape[1], len(Y) // count
    for k in each(0, len(Y)):
        outputs[k, nx + COST] = eq.cost(equations, X[k].T, U[k].T, Y[k].T, outputs[k].T[:nx])
    for k in each(len(Y), len(X)):
        outputs[k, nx + COST] = eq.terminal_cost(equations, X[k].T)
    for t in range(horizon + 1 if outputs.shape[1] > nx + RESIDUALS else 0):
        for k in each(t * count, (t + 1) * count):
            put(outputs[k].T, nx + RESIDUALS, stage_terms(equations, X[k].T, U[k].T, t))
    for k in each(len(Y), len(X)):
        for i in range(len(eq.control_constraints(equations, X[k].T, U[k].T, horizon))):
            outputs[k, -1 - i] = INACTIVE


@hot
def total_costs(paths: Paths, shaping: Shaping, costs: np.ndarray) -> float:
    """Write each trajectory's cost into `costs` (n,), and return the first. Also fills in risk residuals."""
    outputs, nx, count = paths.outputs, paths.X.shape[1], len(costs)
    first = outputs.shape[1] - shaping.margins.shape[1]
    for k in range(count):
        costs[k] = 0.0
    for t in range(len(shaping.margins)):
        for k in range(count):
            row = outputs[t * count + k]
            if t < len(shaping.offset):
                row[nx + RISK] = risk_residual(shaping, t, paths.Z[t * count + k])
            squares = 0.0
            for i in range(nx + RISK, first):
                squares += row[np.uintp(i)] ** 2
            for i in range(shaping.margins.shape[1]):
                squares += hinge(row[np.uintp(first + i)] + shaping.margins[t, i]) ** 2
            costs[k] += row[nx + COST] + 0.5 * squares
    return costs[0]
