"""The derivatives of a task's equations along one trajectory, by finite differences.

The model enters through its own Jacobian, so its float32 noise stays out of them.
"""

from typing import Any, NamedTuple

import numpy as np

from srfgp.agents.planners import equations as eq
from srfgp.agents.planners.stages import COST, RISK, Paths, Shaping, Sizes, risk_residual, stage_terms
from srfgp.support.arrays import each
from srfgp.support.columns import LANES, at, give, spans, take
from srfgp.support.jit import formula, hot, hot_inline
from srfgp.support.simd import aligned_zeros, load, store

STEP = 1e-6  # of forward differences
WIDE_STEP = 1e-3  # of second differences


class Nudges(NamedTuple):
    """Scratch for one stage at some points near it."""

    points: tuple[int, ...]
    moves: np.ndarray  # (nw, points), from the stage to each
    W: np.ndarray  # (nw, points)
    Y: np.ndarray  # (ny, points)
    out: np.ndarray  # (stage outputs, points)

    @classmethod
    def _of(cls, sizes: Sizes, moves: np.ndarray) -> "Nudges":
        moves = np.pad(moves, [(0, 0), (0, -moves.shape[1] % LANES)])  # whole SIMD vectors
        rows = len(moves), len(sizes.outputs), len(sizes.states) + RISK + len(sizes.terms)
        scratch = (aligned_zeros((count, moves.shape[1])) for count in rows)
        return cls((0,) * moves.shape[1], np.ascontiguousarray(moves), *scratch)

    @classmethod
    def for_slopes(cls, sizes: Sizes) -> "Nudges":
        """A point along each entry, and then the stage itself."""
        return cls._of(sizes, STEP * np.eye(len(sizes.both), len(sizes.both) + 1))

    @classmethod
    def for_curvature(cls, sizes: Sizes) -> "Nudges":
        """The stage itself, and then a pair for each j <= i, moved each way along both."""
        axes = np.eye(len(sizes.both))
        pairs = [np.fmax(axes[i], axes[j]) for i, j in zip(*np.tril_indices(len(axes)), strict=True)]
        moves = [0 * axes[0], *(sign * pair for pair in pairs for sign in (WIDE_STEP, -WIDE_STEP))]
        return cls._of(sizes, np.transpose(moves))


@hot_inline
def _gather(sizes: Sizes, path: Paths, t: int, near: Nudges) -> None:
    """Put the points near the stage."""
    nx, points = len(sizes.states), len(near.points)
    for i in range(len(sizes.both)):
        value = path.X[t, i] if i < nx else path.U[t, i - nx]
        for k in range(i * points, (i + 1) * points, LANES):
            store(near.W, k, load(near.moves, k, LANES) + value)


@formula
def _step(
    sizes: Sizes, equations: Any, path: Paths, shaping: Shaping, J: np.ndarray, t: int, near: Nudges
) -> None:
    """The next state, the cost and the risk residual at each point. Short loops overlap in the processor."""
    (points, _, W, Y, out), nx = near, len(sizes.states)
    if t == len(path.Z):
        for span in spans(equations, points):
            k = at(equations, span)
            x = take(W, 0, sizes.states, k)
            give(out, nx + COST, k, (0.0 * x[0] + eq.terminal_cost(equations, x), 0.0 * x[0]))
        return
    for span in spans(equations, points):
        k = at(equations, span)
        z = equations.inputs(take(W, 0, sizes.states, k), take(W, nx, sizes.controls, k))
        for o in range(len(sizes.outputs)):
            value = path.Y[t, o] + J[t, o, 0] * (z[0] - path.Z[t, 0])
            for i in range(1, len(z)):
                value = value + J[t, o, i] * (z[i] - path.Z[t, i])
            give(Y, o, k, (value,))
        give(out, nx + RISK, k, (risk_residual(shaping, t, z),))
    for span in spans(equations, points):
        k = at(equations, span)
        x, u, y = take(W, 0, sizes.states, k), take(W, nx, sizes.controls, k), take(Y, 0, sizes.outputs, k)
        give(out, 0, k, equations.advance(x, u, y))
        give(out, nx + COST, k, (eq.cost(equations, x, u, y, take(out, 0, sizes.states, k)),))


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
    (points, _, W, _, out), nx = near, len(sizes.states)
    for t in range(len(slopes)):
        _gather(sizes, path, t, near)
        _step(sizes, equations, path, shaping, J, t, near)
        for span in spans(equations, points):
            k = at(equations, span)
            terms = stage_terms(equations, take(W, 0, sizes.states, k), take(W, nx, sizes.controls, k), t)
            give(out, len(out) - len(terms), k, terms)
        _subtract(sizes, near, slopes[t])


@hot_inline
def _subtract(sizes: Sizes, near: Nudges, slopes: np.ndarray) -> None:
    nw, points = len(sizes.both), len(near.points)
    for i in range(len(sizes.states) + RISK + len(sizes.terms)):
        store(slopes, i * nw, (load(near.out, i * points, sizes.both) - near.out[i, nw]) * (1 / STEP))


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
    """Add the convex part of each stage's cost's Hessian. `near` is None if there is none."""
    if near is not None:
        for t in range(len(hessians)):
            _gather(sizes, path, t, near)
            _step(sizes, equations, path, shaping, J, t, near)
            _add_convex_part(near.out[len(sizes.states) + COST], near.W, hessians[t])


@hot
def _add_convex_part(costs: np.ndarray, H: np.ndarray, hessian: np.ndarray) -> None:
    """Cholesky steps that skip what curves downward. A convex cost's Hessian is kept. H is scratch."""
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
