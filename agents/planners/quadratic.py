"""A linear-quadratic control problem with inequalities, solved by CasADi's fatrop."""

import functools
import threading
from typing import Any, NamedTuple

import numpy as np

from srfgp.support.imports import require

FATROP = {"print_level": 0, "max_iter": 40, "tol": 1e-4, "mu_init": 1e-2}
MOST = 1e12  # larger numbers come from a diverged plan, and can hang the solver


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
    (horizon, nx, nw), nc = problem.dynamics.shape, problem.constraints.shape[1]
    parameters = np.concatenate(problem[:-1], axis=None)
    if not np.abs(parameters).max() < MOST:
        return None
    solver, lower = _solver(horizon, nx, nw - nx, nc, threading.get_ident())
    bounds = np.empty((2, horizon + 1, nw))
    bounds[0], bounds[1], bounds[:, :-1, nx:] = -np.inf, np.inf, problem.room
    size = horizon * nw + nx
    low, high = bounds.reshape(2, -1)[:, :size]
    solution = solver(p=parameters, lbx=low, ubx=high, lbg=lower, ubg=0.0)["x"].full()
    if not solver.stats()["success"]:
        return None
    return np.append(solution, np.zeros(nw - nx)).reshape(horizon + 1, nw)


@functools.lru_cache(maxsize=8)
def _solver(horizon: int, nx: int, nu: int, nc: int, thread: int) -> tuple[Any, Any]:
    """A solver that takes the stages' models as parameters, and its constraints' lower bounds."""
    casadi = require("casadi", "casadi")

    def matrices(count: int, rows: int, columns: int = 1) -> list[Any]:
        return [casadi.SX.sym("p", columns, rows).T for _ in range(count)]  # filled row by row, as in NumPy

    nw, stages = nx + nu, horizon + 1
    parts = [(horizon, nx, nw), (horizon, nx), (stages, nw), (stages, nw, nw), (stages, nc, nw), (stages, nc)]
    F, d, g, H, C, c = symbols = [matrices(*part) for part in parts]
    W = [casadi.SX.sym("w", nw if t < horizon else nx) for t in range(stages)]
    cost, conditions, equalities = 0.0, [], []
    for t, w in enumerate(W):  # fatrop finds the stages by this order
        size = w.numel()
        cost += casadi.dot(g[t][:size], w) + casadi.bilin(H[t][:size, :size], w, w) / 2
        if t < horizon:
            conditions.append(W[t + 1][:nx] - F[t] @ w - d[t])
            equalities += [True] * nx
        if not t:
            conditions.append(w[:nx])
            equalities += [True] * nx
        conditions.append(C[t][:, :size] @ w + c[t])
        equalities += [False] * nc
    problem = {
        "x": casadi.vertcat(*W),
        "p": casadi.vertcat(*(casadi.vec(matrix.T) for part in symbols for matrix in part)),
        "f": cost,
        "g": casadi.vertcat(*conditions),
    }
    options = {"structure_detection": "auto", "equality": equalities, "print_time": False, "fatrop": FATROP}
    solver = casadi.nlpsol("stages", "fatrop", problem, options | {"calc_lam_p": False})
    return solver, casadi.DM(np.where(equalities, 0.0, -np.inf))
