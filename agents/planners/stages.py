"""Roll a task's equations out through a model, and linearise them along the result.

Notation: `x, u` are a state and a control, `X` (T + 1, nx) and `U` (T, nu) a trajectory, `z` and `y` the
model's input and output, and `w` is `x` and `u` joined. A stage's outputs are one vector:

    next state (nx) | cost | risk residual | residuals | constraints

and its price is cost + ½ Σ residual² + ½ Σ hinge(constraint + margin)². The last stage has no control, so it
has only residuals and constraints. These loops compile when the equations and the model are kernels.
"""

from typing import Any, NamedTuple

import numpy as np

from srfgp.support.jit import formula, hot

STEP = 1e-6  # of forward differences; the model's own Jacobian is analytic, so float32 noise stays out
ROUNDING = 0.1  # of the hinge's corner, in units of the constraint: lets a solver see a limit coming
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


class Trajectory(NamedTuple):
    X: np.ndarray
    U: np.ndarray
    Z: np.ndarray  # (T, nz)
    outputs: np.ndarray  # (T + 1, stage outputs)


@formula
def hinge(value: Any) -> Any:
    """max(value, 0) with a rounded corner."""
    return 0.5 * (value + np.sqrt(value * value + ROUNDING))


@formula
def _risk_residual(shaping: Shaping, t: int, z: Any) -> float:
    residual = shaping.offset[t]
    for i in range(len(z)):
        residual += shaping.slope[t, i] * z[i]
    return residual


@formula
def _write_step(equations: Any, x: Any, u: Any, y: Any, out: np.ndarray) -> None:
    after = equations.advance(x, u, y)
    for i in range(len(after)):
        out[i] = after[i]
    out[len(after) + COST] = equations.cost(x, u, y, after)


@formula
def _write_terms(equations: Any, x: Any, u: Any, t: int, out: np.ndarray) -> None:
    terms = equations.residuals(x, u, t) + equations.constraints(x, t)
    first = len(out) - len(terms)
    for i in range(len(terms)):
        out[first + i] = terms[i]


@hot
def rollout(
    sizes: Sizes,
    equations: Any,
    model: Any,
    start: np.ndarray,
    chained: bool,
    reference: tuple[np.ndarray, np.ndarray, np.ndarray],
    change: np.ndarray,
    fraction: float,
    bounds: np.ndarray,
    scratch: tuple[np.ndarray, np.ndarray],
    out: Trajectory,
) -> None:
    """Follow `reference` (X, U, gains) from `start`, with u = U + fraction·change + gains (x − X).

    Unless `chained`, each later stage starts from the reference's state, and not from where the last led.
    """
    X, U, gains = reference
    y, no_control = scratch
    for i in range(len(start)):
        out.X[0, i] = start[i]
    for t in range(len(U)):
        x, u = out.X[t], out.U[t]
        for j in range(len(sizes.controls)):
            control = U[t, j] + fraction * change[t, j]
            for i in range(len(sizes.states)):
                control += gains[t, j, i] * (x[i] - X[t, i])
            u[j] = min(max(control, bounds[0, j]), bounds[1, j])
        z = equations.inputs(x, u)
        for i in range(len(z)):
            out.Z[t, i] = z[i]
        model.evaluate(out.Z[t], y)
        _write_step(equations, x, u, y, out.outputs[t])
        for i in range(len(sizes.states)):
            out.X[t + 1, i] = out.outputs[t, i] if chained else X[t + 1, i]
    for t in range(len(U) + 1):  # apart from the chain above, so that stages overlap in the processor
        _write_terms(equations, out.X[t], out.U[t] if t < len(U) else no_control, t, out.outputs[t])


@hot
def price(path: Trajectory, shaping: Shaping) -> float:
    """The total cost of a rollout. Also fills in its risk residuals."""
    outputs, nx = path.outputs, path.X.shape[1]
    first = outputs.shape[1] - shaping.margins.shape[1]
    total = 0.0
    for t in range(len(path.U)):
        outputs[t, nx + RISK] = _risk_residual(shaping, t, path.Z[t])
        total += outputs[t, nx + COST]
    for t in range(len(outputs)):
        for i in range(nx + RISK, first):
            total += 0.5 * outputs[t, i] ** 2
        for i in range(first, outputs.shape[1]):
            total += 0.5 * hinge(outputs[t, i] + shaping.margins[t, i - first]) ** 2
    return total


@hot
def differentiate(
    sizes: Sizes,
    equations: Any,
    path: Trajectory,
    shaping: Shaping,
    means: np.ndarray,
    jacobians: np.ndarray,
    scratch: tuple[np.ndarray, ...],
    slopes: np.ndarray,
) -> None:
    """Write d(stage outputs)/dw, (T + 1, stage outputs, nw), given the model's means and Jacobians.

    The scratch has a row for each nudged w, and a last one for w itself. Short loops over those rows overlap
    in the processor, where one long loop would wait on its own results.
    """
    W, Y, out = scratch
    horizon, nx, nw = len(path.U), len(sizes.states), len(sizes.both)
    for t in range(horizon + 1):
        for i in range(nw):
            value = path.X[t, i] if i < nx else path.U[t, i - nx] if t < horizon else 0.0
            for j in range(nw + 1):
                W[j, i] = value
            W[i, i] = value + STEP
        if t < horizon:
            for j in range(nw + 1):
                z = equations.inputs(W[j, :nx], W[j, nx:])
                for k in range(len(sizes.outputs)):
                    value = means[t, k]
                    for i in range(len(z)):
                        value += jacobians[t, k, i] * (z[i] - path.Z[t, i])
                    Y[j, k] = value
                out[nx + RISK, j] = _risk_residual(shaping, t, z)
            for j in range(nw + 1):
                _write_step(equations, W[j, :nx], W[j, nx:], Y[j], out[:, j])
        else:
            for i in range(nx + RESIDUALS):
                for j in range(nw + 1):
                    out[i, j] = 0.0
        for j in range(nw + 1):
            _write_terms(equations, W[j, :nx], W[j, nx:], t, out[:, j])
        for i in range(nx + RISK + len(sizes.terms)):
            for j in range(nw):
                slopes[t, i, j] = (out[i, j] - out[i, nw]) * (1 / STEP)


@hot
def differentiate_by_output(equations: Any, path: Trajectory, Y: np.ndarray, slopes: np.ndarray) -> None:
    """Write d(next state)/dy, (T, nx, ny), at the model's outputs `Y`, which it spoils."""
    for t in range(len(Y)):
        for k in range(Y.shape[1]):
            before = equations.advance(path.X[t], path.U[t], Y[t])
            Y[t, k] += STEP
            after = equations.advance(path.X[t], path.U[t], Y[t])
            for i in range(len(after)):
                slopes[t, i, k] = (after[i] - before[i]) * (1 / STEP)
