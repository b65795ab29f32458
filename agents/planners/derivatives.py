"""The derivatives of a task's equations along one trajectory, by finite differences.

The model enters through its own Jacobian, so its float32 noise stays out of them.
"""

from typing import Any, NamedTuple

import numpy as np

from srfgp.agents.planners import equations as eq
from srfgp.agents.planners.stages import COST, RISK, Paths, Shaping, Sizes, risk_residual, write_terms
from srfgp.support.arrays import each, put
from srfgp.support.jit import formula, hot

STEP = 1e-6  # of forward differences
WIDE_STEP = 1e-3  # of second differences


class Nudges(NamedTuple):
    """Scratch for one stage at some points near it."""

    W: np.ndarray  # (points, nw)
    Y: np.ndarray  # (points, ny)
    out: np.ndarray  # (stage outputs, points)

    @classmethod
    def of(cls, sizes: Sizes, points: int) -> "Nudges":
        rows = len(sizes.states) + RISK + len(sizes.terms)
        shapes = (points, len(sizes.both)), (points, len(sizes.outputs)), (rows, points)
        return cls(*map(np.zeros, shapes))


@formula
def _gather(sizes: Sizes, path: Paths, t: int, points: int, W: np.ndarray) -> None:
    nx = len(sizes.states)
    for k in each(0, points):
        for i in range(len(sizes.both)):
            W[k, i] = path.X[t, i] if i < nx else path.U[t, i - nx]


@formula
def _step(
    sizes: Sizes,
    equations: Any,
    path: Paths,
    shaping: Shaping,
    J: np.ndarray,
    t: int,
    points: int,
    near: Nudges,
) -> None:
    """The next state, the cost and the risk residual at each point. Short loops overlap in the processor."""
    (W, Y, out), nx = near, len(sizes.states)
    if t == len(path.Z):
        for k in each(0, points):
            out[nx + COST, k], out[nx + RISK, k] = eq.terminal_cost(equations, W[k].T[:nx]), 0.0
        return
    for k in each(0, points):
        z = equations.inputs(W[k].T[:nx], W[k].T[nx:])
        for o in range(len(sizes.outputs)):
            value = path.Y[t, o]
            for i in range(len(z)):
                value = value + J[t, o, i] * (z[i] - path.Z[t, i])
            Y[k, o] = value
        out[nx + RISK, k] = risk_residual(shaping, t, z)
    for k in each(0, points):
        x, u = W[k].T[:nx], W[k].T[nx:]
        put(out[:, k], 0, equations.advance(x, u, Y[k].T))
        out[nx + COST, k] = eq.cost(equations, x, u, Y[k].T, out[:nx, k])


@hot
def differentiate(
    sizes: Sizes,
    equations: Any,
    path: Paths,
    shaping: Shaping,
    J: np.ndarray,
    near: Nudges,
    slopes: np.ndarray,
) -> None:
    """Write d(stage outputs)/dw, (T + 1, stage outputs, nw), given the model's Jacobians J."""
    (W, _, out), nx, nw = near, len(sizes.states), len(sizes.both)
    for t in range(len(slopes)):
        _gather(sizes, path, t, nw + 1, W)
        for i in range(nw):
            W[i, i] += STEP
        _step(sizes, equations, path, shaping, J, t, nw + 1, near)
        for k in each(0, nw + 1):
            write_terms(equations, W[k].T[:nx], W[k].T[nx:], t, t == len(path.Z), out[:, k])
        _subtract(sizes, out, slopes[t])


@hot
def _subtract(sizes: Sizes, out: np.ndarray, slopes: np.ndarray) -> None:
    for i in range(len(sizes.states) + RISK + len(sizes.terms)):
        base = out[i, len(sizes.both)]
        for j in range(len(sizes.both)):
            slopes[i, j] = (out[i, j] - base) * (1 / STEP)


@hot
def add_curvature(
    sizes: Sizes,
    equations: Any,
    path: Paths,
    shaping: Shaping,
    J: np.ndarray,
    near: Nudges | None,
    hessians: np.ndarray,
) -> None:
    """Add the convex part of each stage's cost's Hessian. `near` has 1 + nw (nw + 1) points, or is None."""
    if near is not None:
        for t in range(len(hessians)):
            _gather(sizes, path, t, len(near.W), near.W)
            _spread(near.W)
            _step(sizes, equations, path, shaping, J, t, len(near.W), near)
            _add_convex_part(near.out[len(sizes.states) + COST], near.W, hessians[t])


@hot
def _spread(W: np.ndarray) -> None:
    """After the first point, a pair for each j <= i, moved each way along both."""
    point = 1
    for i in range(W.shape[1]):
        for j in range(i + 1):
            for sign in (1.0, -1.0):
                W[point, i] += sign * WIDE_STEP
                W[point, j] += sign * WIDE_STEP * (i != j)
                point += 1


@hot
def _add_convex_part(costs: np.ndarray, H: np.ndarray, hessian: np.ndarray) -> None:
    """Cholesky steps that skip what curves downward. A convex cost's Hessian comes out whole. H is scratch."""
    nw, point = len(hessian), 1
    for i in range(nw):
        for j in range(i + 1):
            H[i, j] = (costs[point] + costs[point + 1] - 2 * costs[0]) / WIDE_STEP**2
            point += 2
        for j in range(i):
            H[i, j] = 0.5 * (H[i, j] - H[i, i] - H[j, j])
    for j in range(nw):
        if H[j, j] > 0:
            root = np.sqrt(H[j, j])
            for i in range(j, nw):
                most = np.sqrt(max(H[i, i], 0.0))
                H[i, j] = min(max(H[i, j] / root, -most), most)
            for i in range(j, nw):
                for k in range(j, nw):
                    hessian[i, k] += H[i, j] * H[k, j]
                    if j < k <= i:
                        H[i, k] -= H[i, j] * H[k, j]


@hot
def differentiate_by_output(equations: Any, path: Paths, slopes: np.ndarray) -> None:
    """Write d(next state)/dy, (T, nx, ny)."""
    for o in range(path.Y.shape[1]):
        for t in each(0, len(path.Y)):
            path.Y[t, o] += STEP
            after = equations.advance(path.X[t].T, path.U[t].T, path.Y[t].T)
            path.Y[t, o] -= STEP
            for i in range(len(after)):
                slopes[t, i, o] = (after[i] - path.outputs[t, i]) * (1 / STEP)
