"""The Gauss-Newton model of a trajectory's cost, and the backward pass that minimises it within bounds.

Each row of a matrix is one SIMD vector.
"""

from typing import NamedTuple

import numpy as np

from srfgp.agents.planners.stages import COST, RISK, ROUNDING, Course, Paths, Shaping, Sizes, hinge
from srfgp.support.jit import formula, hot
from srfgp.support.simd import element, load, store

SYMMETRY_STAGES = 4  # between making V symmetric again: unstable dynamics would blow its rounding up


class Workspace(NamedTuple):
    q: np.ndarray  # (nw,), gradient of the cost to go from a state and control
    Q: np.ndarray  # (nw, nw), its Hessian
    v: np.ndarray  # (nx,), gradient of the cost to go from a state
    V: np.ndarray  # (nx, nx)
    weighted: np.ndarray  # (nx, nw), V times the dynamics' Jacobian
    system: np.ndarray  # (nu, nu + nx + 1), Quu beside its right-hand sides
    damping: np.ndarray  # (nu,)
    held: np.ndarray  # (nu,), which controls sit on a bound

    @classmethod
    def of(cls, sizes: Sizes) -> "Workspace":
        nx, nu = len(sizes.states), len(sizes.controls)
        nw = nx + nu
        shapes = [(nw,), (nw, nw), (nx,), (nx, nx), (nx, nw), (nu, nw + 1), (nu,)]
        return cls(*map(np.zeros, shapes), np.zeros(nu, np.uint8))  # type: ignore[call-arg]


@hot
def quadratize(
    sizes: Sizes,
    path: Paths,
    shaping: Shaping,
    slopes: np.ndarray,
    weights: np.ndarray,
    gradients: np.ndarray,
    hessians: np.ndarray,
) -> None:
    """Write each stage's gradient (T + 1, nw) and Hessian (T + 1, nw, nw). `weights` is (terms,) scratch."""
    nx, nw, terms = len(sizes.states), len(sizes.both), len(sizes.terms)
    first = terms - shaping.margins.shape[1]
    for t in range(len(slopes)):
        stage, at = slopes[t], (nx + RISK) * nw
        gradient = load(stage, (nx + COST) * nw, sizes.both)
        for k in range(terms):
            pull, weights[k] = path.outputs[t, nx + RISK + k], 1.0
            if k >= first:  # the first two derivatives of ½ hinge²
                value = pull + shaping.margins[t, k - first]
                height, inverse = hinge(value), 1 / np.sqrt(value * value + ROUNDING)
                pull = height * height * inverse
                weights[k] = (height * height + 0.5 * ROUNDING * height * inverse) * inverse * inverse
            gradient = gradient + load(stage, at + k * nw, sizes.both) * pull
        store(gradients, t * nw, gradient)
        for i in range(nw):
            row = load(stage, at, sizes.both) * element(stage, at + i)  # the risk residual's weight is 1
            for k in range(1, terms):
                row = row + load(stage, at + k * nw, sizes.both) * (
                    weights[k] * element(stage, at + k * nw + i)
                )
            store(hessians, (t * nw + i) * nw, row)


@formula
def _solve_free(sizes: Sizes, work: Workspace, change: np.ndarray) -> None:
    """Leave [gains | change] at the right of `work.system`, with the held controls fixed at `change`."""
    nx, nu, system = len(sizes.states), len(sizes.controls), work.system
    for i in range(nu):
        free = 0.0 if work.held[i] else 1.0
        for j in range(nu):
            system[i, j] = free * work.Q[nx + i, nx + j]
        system[i, i] += free * work.damping[i] + (1.0 - free)
        for j in range(nx):
            system[i, nu + j] = -free * work.Q[nx + i, j]
        system[i, nu + nx] = change[i] if work.held[i] else -work.q[nx + i]
    for i in range(nu):  # Gauss-Jordan; the free block is positive definite, so it needs no pivoting
        pivot = 1.0 / system[i, i]
        for j in range(nu + nx + 1):
            system[i, j] *= pivot
        for row in range(nu):
            if row != i:
                factor = system[row, i]
                for j in range(nu + nx + 1):
                    system[row, j] -= factor * system[i, j]


@formula
def _bounded_step(
    sizes: Sizes, work: Workspace, u: np.ndarray, bounds: np.ndarray, change: np.ndarray
) -> None:
    """Minimise over one control, holding on its bound each entry that pushes against it or crosses it."""
    nx, nu = len(sizes.states), len(sizes.controls)
    for i in range(nu):
        push = work.q[nx + i]
        work.held[i] = (u[i] <= bounds[0, i] and push > 0) or (u[i] >= bounds[1, i] and push < 0)
        change[i] = 0.0
    crossed = True
    while crossed:
        _solve_free(sizes, work, change)
        crossed = False
        for i in range(nu):
            change[i] = work.system[i, nu + nx]
            if not work.held[i] and (u[i] + change[i] < bounds[0, i] or u[i] + change[i] > bounds[1, i]):
                change[i] = min(max(u[i] + change[i], bounds[0, i]), bounds[1, i]) - u[i]
                work.held[i] = crossed = True


@hot
def backward(
    sizes: Sizes,
    course: Course,
    bounds: np.ndarray,
    damping: float,
    stiffness: np.ndarray,
    model: tuple[np.ndarray, np.ndarray, np.ndarray],
    work: Workspace,
    change: np.ndarray,
) -> None:
    """Write the best `change` (T, nu) to the course's controls, and its gains.

    `model` is (slopes, gradients, hessians), and `damping · stiffness` is added to each control's curvature.
    """
    (slopes, gradients, hessians), (_, U, gains) = model, course
    for i in range(len(stiffness)):
        work.damping[i] = damping * stiffness[i]
    nx, nu, nw = len(sizes.states), len(sizes.controls), len(sizes.both)
    q, Q, v, V, weighted = work.q, work.Q, work.v, work.V, work.weighted
    horizon = len(U)
    for i in range(nx):
        v[i] = gradients[horizon, i]
        for j in range(nx):
            V[i, j] = hessians[horizon, i, j]
    for t in range(horizon - 1, -1, -1):
        F, gradient = slopes[t], load(gradients, t * nw, sizes.both)  # F's first nx rows are the dynamics'
        for k in range(nx):
            gradient = gradient + load(F, k * nw, sizes.both) * element(v, k)
            row = load(F, 0, sizes.both) * element(V, k * nx)
            for m in range(1, nx):
                row = row + load(F, m * nw, sizes.both) * element(V, k * nx + m)
            store(weighted, k * nw, row)
        store(q, 0, gradient)
        for i in range(nw):
            row = load(hessians, (t * nw + i) * nw, sizes.both)
            for k in range(nx):
                row = row + load(weighted, k * nw, sizes.both) * element(F, k * nw + i)
            store(Q, i * nw, row)
        _bounded_step(sizes, work, U[t], bounds, change[t])
        gradient = load(q, 0, sizes.states)
        for c in range(nu):
            gradient = gradient + load(Q, (nx + c) * nw, sizes.states) * change[t, c]
            store(gains, (t * nu + c) * nx, load(work.system, c * (nw + 1) + nu, sizes.states))
        store(v, 0, gradient)
        for i in range(nx):
            row = load(Q, i * nw, sizes.states)
            for c in range(nu):
                row = row + load(gains, (t * nu + c) * nx, sizes.states) * element(Q, (nx + c) * nw + i)
            store(V, i * nx, row)
        if t % SYMMETRY_STAGES == 0:
            for i in range(nx):
                for j in range(i):
                    V[j, i] = V[i, j]
