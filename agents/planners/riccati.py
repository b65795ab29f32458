"""The Gauss-Newton model of a trajectory's price, and the backward pass that minimises it within bounds.

Sizes arrive as the lengths of tuples. Those are part of a Numba type, so the small loops unroll.
"""

from typing import NamedTuple

import numpy as np

from srfgp.agents.planners.stages import COST, RISK, ROUNDING, Shaping, Trajectory, hinge
from srfgp.support.jit import formula, hot


class Sizes(NamedTuple):
    states: tuple[int, ...]
    controls: tuple[int, ...]
    terms: tuple[int, ...]  # the risk residual, the residuals and the constraints


class Workspace(NamedTuple):
    q: np.ndarray  # (nw,), gradient of the cost to go from a state and control
    Q: np.ndarray  # (nw, nw), its Hessian
    v: np.ndarray  # (nx,), gradient of the cost to go from a state
    V: np.ndarray  # (nx, nx)
    weighted: np.ndarray  # (nw, nx), the dynamics' Jacobian times V
    system: np.ndarray  # (nu, nu + nx + 1), Quu beside its right-hand sides
    held: np.ndarray  # (nu,), which controls sit on a bound

    @classmethod
    def of(cls, sizes: Sizes) -> "Workspace":
        nx, nu = len(sizes.states), len(sizes.controls)
        nw = nx + nu
        shapes = [nw, (nw, nw), nx, (nx, nx), (nw, nx), (nu, nw + 1)]
        return cls(*map(np.zeros, shapes), np.zeros(nu, bool))  # type: ignore[call-arg]


@hot
def quadratize(
    sizes: Sizes,
    path: Trajectory,
    shaping: Shaping,
    slopes: np.ndarray,
    weights: np.ndarray,
    gradients: np.ndarray,
    hessians: np.ndarray,
) -> None:
    """Write each stage's gradient (T + 1, nw) and Hessian (T + 1, nw, nw). `weights` is (2, terms) scratch."""
    nx, terms = len(sizes.states), len(sizes.terms)
    nw, first = nx + len(sizes.controls), terms - shaping.margins.shape[1]
    for t in range(len(slopes)):
        for k in range(terms):
            value = path.outputs[t, nx + RISK + k]
            weights[0, k], weights[1, k] = value, 1.0
            if k >= first:  # the first two derivatives of ½ hinge²
                value += shaping.margins[t, k - first]
                height, root = hinge(value), np.sqrt(value * value + ROUNDING)
                weights[0, k] = height * height / root
                weights[1, k] = (height * height + 0.5 * ROUNDING * height / root) / (root * root)
        stage = slopes[t]
        for i in range(nw):
            total = stage[i, nx + COST]
            for k in range(terms):
                total += weights[0, k] * stage[i, nx + RISK + k]
            gradients[t, i] = total
            for j in range(i + 1):
                total = 0.0
                for k in range(terms):
                    total += weights[1, k] * stage[i, nx + RISK + k] * stage[j, nx + RISK + k]
                hessians[t, i, j] = hessians[t, j, i] = total


@formula
def _solve_free(sizes: Sizes, work: Workspace, damping: np.ndarray, change: np.ndarray) -> None:
    """Leave [gains | change] at the right of `work.system`, with the held controls fixed at `change`."""
    nx, nu, system = len(sizes.states), len(sizes.controls), work.system
    for i in range(nu):
        free = 0.0 if work.held[i] else 1.0
        for j in range(nu):
            system[i, j] = free * work.Q[nx + i, nx + j]
        system[i, i] += free * damping[i] + (1.0 - free)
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
    sizes: Sizes, work: Workspace, u: np.ndarray, bounds: np.ndarray, damping: np.ndarray, change: np.ndarray
) -> None:
    """Minimise over one control, holding on its bound each entry that pushes against it or crosses it."""
    nx, nu = len(sizes.states), len(sizes.controls)
    for i in range(nu):
        push = work.q[nx + i]
        work.held[i] = (u[i] <= bounds[0, i] and push > 0) or (u[i] >= bounds[1, i] and push < 0)
        change[i] = 0.0
    crossed = True
    while crossed:
        _solve_free(sizes, work, damping, change)
        crossed = False
        for i in range(nu):
            change[i] = work.system[i, nu + nx]
            if not work.held[i] and (u[i] + change[i] < bounds[0, i] or u[i] + change[i] > bounds[1, i]):
                change[i] = min(max(u[i] + change[i], bounds[0, i]), bounds[1, i]) - u[i]
                work.held[i] = crossed = True


@hot
def backward(
    sizes: Sizes,
    U: np.ndarray,
    bounds: np.ndarray,
    damping: np.ndarray,
    model: tuple[np.ndarray, np.ndarray, np.ndarray],
    work: Workspace,
    change: np.ndarray,
    gains: np.ndarray,
) -> None:
    """Write the best `change` (T, nu) and `gains` (T, nu, nx).

    `model` is (slopes, gradients, hessians), and `damping` (nu,) is added to each control's curvature.
    """
    slopes, gradients, hessians = model
    nx, nu = len(sizes.states), len(sizes.controls)
    q, Q, v, V, weighted = work.q, work.Q, work.v, work.V, work.weighted
    horizon = len(U)
    for i in range(nx):
        v[i] = gradients[horizon, i]
        for j in range(nx):
            V[i, j] = hessians[horizon, i, j]
    for t in range(horizon - 1, -1, -1):
        F = slopes[t]  # its first nx columns are the dynamics' Jacobian, transposed
        for i in range(nx + nu):
            total = gradients[t, i]
            for k in range(nx):
                total += F[i, k] * v[k]
            q[i] = total
            for j in range(nx):
                total = 0.0
                for k in range(nx):
                    total += F[i, k] * V[j, k]
                weighted[i, j] = total
        for i in range(nx + nu):
            for j in range(i + 1):
                total = hessians[t, i, j]
                for k in range(nx):
                    total += weighted[i, k] * F[j, k]
                Q[i, j] = Q[j, i] = total
        _bounded_step(sizes, work, U[t], bounds, damping, change[t])
        for i in range(nx):
            v[i] = q[i]
            for j in range(nx):
                V[i, j] = Q[i, j]
        for c in range(nu):
            for i in range(nx):
                gains[t, c, i] = work.system[c, nu + i]
                v[i] += Q[nx + c, i] * change[t, c]
                for j in range(nx):
                    V[i, j] += Q[nx + c, i] * work.system[c, nu + j]
