"""Roll many candidates out together, with one call to the model per stage.

The price is the one in `stages`. Arrays are (size, stage, candidate), so `X[:, t]` is what equations expect.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from srfgp.agents.planners.base import Plan
from srfgp.agents.planners.problem import Problem
from srfgp.agents.planners.stages import hinge
from srfgp.support.jit import formula, hot

Predictor = Callable[[int, np.ndarray], np.ndarray]  # a stage and model inputs (n, nz) to outputs (n, ny)
STRIDE = 5  # stages between looks at the uncertainty, which costs ten times the mean and varies smoothly


class Rollouts(NamedTuple):
    X: np.ndarray  # (nx, T + 1, n)
    U: np.ndarray  # (nu, T, n)
    Z: np.ndarray  # (nz, T, n)
    prices: np.ndarray  # (n,)


def simulate(
    problem: Problem,
    reference: Plan,
    candidates: np.ndarray,
    predict: Predictor | None = None,
    margins: np.ndarray | None = None,
) -> Rollouts:
    """Apply each of `candidates` (n, T, nu) in place of `reference.U`, under the reference's feedback.

    By default the model's mean predicts, and constraints have no margins.
    """
    (n, T, _), model = candidates.shape, problem.model
    out = Rollouts(
        np.empty((problem.nx, T + 1, n)), candidates.T.copy(), np.empty((model.input_dim, T, n)), np.zeros(n)
    )
    out.X[:, 0] = problem.start[:, None]
    run = _run_compiled if isinstance(problem.equations, tuple) else _run_vectorised
    with np.errstate(all="ignore"):  # a candidate that diverges is merely a bad one
        run(
            problem,
            reference,
            predict or (lambda _, Z: model.fast_mean(Z)),
            problem.unshaped.margins if margins is None else margins,
            out,
        )
    out.prices[~np.isfinite(out.prices)] = np.inf
    return out


def uncertainties(model: Any, Z: np.ndarray) -> tuple[np.ndarray, float]:
    """The model's uncertainty at some of the stages, (looks, n), and how many stages each stands for."""
    looks = Z[:, (Z.shape[1] - 1) % STRIDE :: STRIDE]
    values = model.uncertainty(np.nan_to_num(looks.reshape(len(Z), -1).T, posinf=0.0, neginf=0.0))
    return values.reshape(looks.shape[1:]), Z.shape[1] / looks.shape[1]


@formula
def _penalty(equations: Any, x: Any, u: Any, t: int, margins: np.ndarray) -> Any:
    total = 0.0
    residuals, constraints = equations.residuals(x, u, t), equations.constraints(x, t)
    terms = residuals + constraints
    for i in range(len(terms)):
        value = terms[i] if i < len(residuals) else hinge(terms[i] + margins[t, i - len(residuals)])
        total = total + 0.5 * value * value
    return total


def _write(target: np.ndarray, values: Any) -> None:
    if isinstance(values, np.ndarray):
        target[...] = values
    else:  # a tuple, which may mix numbers and arrays
        for i, value in enumerate(values):
            target[i] = value


def _run_vectorised(
    problem: Problem, reference: Plan, predict: Predictor, margins: np.ndarray, out: Rollouts
) -> None:
    equations, (X, U, Z, prices) = problem.equations, out
    low, high = problem.bounds[:, :, None]
    Y, feedback = np.empty((problem.model.output_dim, *U.shape[1:])), reference.gains.any()
    if not feedback:
        np.clip(U, low[:, None], high[:, None], out=U)
    for t in range(problem.horizon):
        x, u = X[:, t], U[:, t]
        if feedback:
            np.clip(u + reference.gains[t] @ (x - reference.X[t, :, None]), low, high, out=u)
        _write(Z[:, t], equations.inputs(x, u))
        Y[:, t] = predict(t, Z[:, t].T).T
        _write(X[:, t + 1], equations.advance(x, u, Y[:, t]))
    steps = [rows.reshape(len(rows), -1) for rows in (X[:, :-1], U, Y, X[:, 1:])]
    prices += np.broadcast_to(equations.cost(*steps), U[0].size).reshape(U[0].shape).sum(axis=0)
    prices -= equations.bonus(Z)
    if problem.n_residuals or problem.n_constraints:
        for t in range(problem.horizon + 1):
            prices += _penalty(
                equations, X[:, t], U[:, t] if t < problem.horizon else 0 * U[:, 0], t, margins
            )


def _run_compiled(
    problem: Problem, reference: Plan, predict: Predictor, margins: np.ndarray, out: Rollouts
) -> None:
    Y, rest = np.empty((0, 0)), np.zeros((problem.nu, 1))
    for t in range(problem.horizon + 1):
        _stage(problem.equations, t, reference.X, reference.gains, problem.bounds, margins, rest, Y, *out)
        if t < problem.horizon:
            Y = np.ascontiguousarray(predict(t, out.Z[:, t].T), np.float64)


@hot
def _stage(
    equations: Any,
    t: int,
    reference: np.ndarray,
    gains: np.ndarray,
    bounds: np.ndarray,
    margins: np.ndarray,
    rest: np.ndarray,
    Y: np.ndarray,
    X: np.ndarray,
    U: np.ndarray,
    Z: np.ndarray,
    prices: np.ndarray,
) -> None:
    """Finish the step to stage `t`, for which the model gave `Y`, and begin the next."""
    for k in range(len(Y)):
        x, u = X[:, t - 1, k], U[:, t - 1, k]
        after = equations.advance(x, u, Y[k])
        prices[k] += equations.cost(x, u, Y[k], after)
        for i in range(len(after)):
            X[i, t, k] = after[i]
    for k in range(len(prices)):
        x, u = X[:, t, k], rest[:, 0]
        if t < len(gains):
            u = U[:, t, k]
            for j in range(len(u)):
                control = u[j]
                for i in range(len(x)):
                    control += gains[t, j, i] * (x[i] - reference[t, i])
                u[j] = min(max(control, bounds[0, j]), bounds[1, j])
            z = equations.inputs(x, u)
            for i in range(len(z)):
                Z[i, t, k] = z[i]
        prices[k] += _penalty(equations, x, u, t, margins)
