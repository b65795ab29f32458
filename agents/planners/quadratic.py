"""A linear-quadratic control problem with inequalities, solved by a primal-dual interior-point method.

Each Newton step is one Riccati recursion, so the work grows linearly with the horizon (Rao et al., 1998).
"""

from typing import NamedTuple

import numpy as np

from srfgp.support.jit import compiled, hot, hot_inline

MAX_ITERATIONS = 60
FIRST_GAP, LAST_GAP = 0.1, 1e-6  # the mean product of a constraint's slack and its multiplier
LAST_ERROR = 1e-7  # share of the first guess's infeasibility that may remain
LEAST_SLACK = 0.1  # of the first guess
BOUNDARY = 0.995  # share of the way to a zero slack or multiplier that a step may go


class Subproblem(NamedTuple):
    """In the changes w = (x, u) to each stage. The first state stays, and the last stage has no control."""

    dynamics: np.ndarray  # (T, nx, nw): the next x is dynamics @ w + defects
    defects: np.ndarray  # (T, nx)
    gradients: np.ndarray  # (T + 1, nw)
    hessians: np.ndarray  # (T + 1, nw, nw)
    slopes: np.ndarray  # (T + 1, nc, nw): slopes @ w + constraints ≤ 0
    constraints: np.ndarray  # (T + 1, nc)
    room: np.ndarray  # (2, T, nu), the bounds of u


def solve_quadratic(problem: Subproblem) -> np.ndarray | None:
    """The best changes (T + 1, nw), or None if there are none that meet the constraints."""
    stages, nx, nw = len(problem.gradients), *problem.dynamics.shape[1:]
    controls, (low, high) = np.eye(nw)[nx:], problem.room
    slopes = np.hstack([problem.slopes, np.tile(np.vstack([-controls, controls]), (stages, 1, 1))])
    bounds = np.vstack([np.hstack([low, -high]), -np.ones(2 * len(controls))])
    whole = problem._replace(slopes=slopes, constraints=np.hstack([problem.constraints, bounds]))
    changes = np.zeros((stages, nw))
    return changes if _solve(Subproblem(*map(np.ascontiguousarray, whole)), changes) else None


@compiled()
def _solve(problem: Subproblem, W: np.ndarray) -> bool:
    constraints, (stages, nw) = problem.constraints.ravel(), W.shape
    slacks = np.maximum(-constraints, LEAST_SLACK)
    multipliers, new_slacks, weights = FIRST_GAP / slacks, np.empty_like(slacks), np.empty_like(slacks)
    pulls, goal, Q = np.empty_like(slacks), np.zeros_like(W), np.zeros((stages + 1, nw + 1, nw + 1))
    error, gap, step = 1.0, FIRST_GAP, 1.0
    for _ in range(MAX_ITERATIONS):
        aim = max(gap * max((1 - step) ** 2, 0.03), 0.1 * LAST_GAP)  # short steps call for centring
        for k in range(len(slacks)):
            weights[k] = multipliers[k] / slacks[k]
            pulls[k] = aim / slacks[k] + multipliers[k] + weights[k] * constraints[k]
        _backward(problem, weights, pulls, Q)
        _forward(problem, Q, goal, new_slacks)
        step = 1.0
        for k in range(len(slacks)):
            pulls[k] = aim / slacks[k] - weights[k] * new_slacks[k]  # now the multiplier's change
            fall = max(1 - new_slacks[k] / slacks[k], -pulls[k] / multipliers[k], BOUNDARY)
            step = min(step, BOUNDARY / fall)
        error, gap = error * (1 - step), 0.0
        for k in range(len(slacks)):
            slacks[k] += step * (new_slacks[k] - slacks[k])
            multipliers[k] += step * pulls[k]
            gap += slacks[k] * multipliers[k] / len(slacks)
        W += step * (goal - W)
        if not np.isfinite(gap) or (gap < LAST_GAP and error < LAST_ERROR):
            return gap < LAST_GAP
    return False


@hot
def _backward(problem: Subproblem, weights: np.ndarray, pulls: np.ndarray, Q: np.ndarray) -> None:
    """Leave in Q[t] the cost to go, as a Hessian with the gradient as its last column. Q[-1] is scratch.

    The controls are eliminated from the last to the first, so row j gives entry j from those before it.
    """
    (horizon, nx, nw), count, VF = problem.dynamics.shape, problem.slopes.shape[1], Q[-1]
    for t in range(horizon, -1, -1):
        here, C = Q[t], problem.slopes[t]
        for i in range(nw):
            here[i, nw] = problem.gradients[t, i]
            for j in range(nw):
                here[i, j] = problem.hessians[t, i, j]
            for k in range(count):
                if C[k, i]:
                    _add(here[i], weights[t * count + k] * C[k, i], C[k], nw)
                    here[i, nw] += pulls[t * count + k] * C[k, i]
        if t == horizon:
            continue
        F, V = problem.dynamics[t], Q[t + 1]
        for i in range(nx):
            VF[i, :nw], VF[i, nw] = 0.0, V[i, nw]
            for k in range(nx):
                value = V[max(i, k), min(i, k)]  # one triangle, lest rounding break the symmetry
                _add(VF[i], value, F[k], nw)
                VF[i, nw] += value * problem.defects[t, k]
            for j in range(nw):
                if F[i, j]:
                    _add(here[j], F[i, j], VF[i], nw + 1)
        for j in range(nw - 1, nx - 1, -1):
            for i in range(j):
                _add(here[i], -here[j, i] / here[j, j], here[j], nw + 1)


@hot_inline
def _add(target: np.ndarray, factor: float, values: np.ndarray, count: int) -> None:
    for i in range(count):
        target[i] += factor * values[i]


@hot
def _forward(problem: Subproblem, Q: np.ndarray, W: np.ndarray, slacks: np.ndarray) -> None:
    (horizon, nx, nw), count = problem.dynamics.shape, problem.slopes.shape[1]
    for t in range(horizon + 1):
        if t < horizon:
            for j in range(nx, nw):
                W[t, j] = -(Q[t, j, nw] + _dot(Q[t, j], W[t], j)) / Q[t, j, j]
            for i in range(nx):
                W[t + 1, i] = problem.defects[t, i] + _dot(problem.dynamics[t, i], W[t], nw)
        for k in range(count):
            slacks[t * count + k] = -problem.constraints[t, k] - _dot(problem.slopes[t, k], W[t], nw)


@hot_inline
def _dot(left: np.ndarray, right: np.ndarray, count: int) -> float:
    total = 0.0
    for i in range(count):
        total += left[i] * right[i]
    return total
