"""The arrays that planning works in, made once, and the operations on them that planners share."""

from typing import Any, NamedTuple

import numpy as np

from srfgp.agents.models import snapshots
from srfgp.agents.planners import equations as eq
from srfgp.agents.planners.derivatives import Nudges, add_curvature, differentiate
from srfgp.agents.planners.riccati import Workspace, quadratize
from srfgp.agents.planners.stages import RISK, Course, Paths, Shaping, Sizes, rollout
from srfgp.support.arrays import copy, fill, put
from srfgp.support.jit import formula, hot, optional


class Expansion(NamedTuple):
    """A quadratic model of the cost along a trajectory, and the scratch that makes it."""

    slopes: np.ndarray  # (T + 1, stage outputs, nw)
    gradients: np.ndarray  # (T + 1, nw)
    hessians: np.ndarray  # (T + 1, nw, nw)
    jacobians: np.ndarray  # (T, ny, nz), the model's
    means: np.ndarray  # (T, ny)
    near: Nudges
    wide: Nudges | None  # None if the cost has no curvature

    @classmethod
    def of(cls, sizes: Sizes, horizon: int, inputs: int, curved: bool) -> "Expansion":
        nx, _, nw, ny, terms = map(len, sizes)
        stages = horizon + 1
        shapes = (stages, nx + RISK + terms, nw), (stages, nw), (stages, nw, nw), (horizon, ny, inputs)
        wide = Nudges.for_curvature(sizes) if curved else None
        return cls(*map(np.zeros, (*shapes, (horizon, ny))), Nudges.for_slopes(sizes), wide)  # type: ignore[call-arg, arg-type]


class Work(NamedTuple):
    sizes: Sizes
    bounds: np.ndarray  # (2, nu)
    stiffness: np.ndarray  # (nu,), which makes damping unit-free
    path: Paths
    trial: Paths
    shaping: Shaping
    expansion: Expansion
    riccati: Workspace
    guess: Course
    change: np.ndarray  # (T, nu)
    gains: np.ndarray  # (T, nu, nx)
    costs: np.ndarray  # (1,)
    limits: Any  # `Limits` if the equations are strict, and otherwise None


def make_course(horizon: int, nx: int, nu: int) -> Course:
    return Course(np.zeros((horizon + 1, nx)), np.zeros((horizon, nu)), np.zeros((horizon, nu, nx)))


def make_paths(sizes: Sizes, horizon: int, inputs: int, count: int = 1) -> Paths:
    nx, nu, _, ny, terms = map(len, sizes)
    steps, stages = horizon * count, (horizon + 1) * count
    shapes = (stages, nx), (stages, nu), (steps, inputs), (steps, ny), (stages, nx + RISK + terms)
    return Paths(*map(np.zeros, shapes))


@formula
def copy_course(target: Course, source: Course) -> None:
    copy(target.X, source.X)
    copy(target.U, source.U)
    copy(target.gains, source.gains)


@hot
def write_guess(equations: Any, start: np.ndarray, course: Course) -> None:
    fill(course.X, 0.0)
    fill(course.U, 0.0)
    fill(course.gains, 0.0)
    eq.guess(equations, start, course.X, course.U, course.gains)


@hot
def write_control(course: Course, start: np.ndarray, bounds: np.ndarray, control: np.ndarray) -> None:
    """What `course` asks for in the state `start`, feedback included."""
    for j in range(len(control)):
        value = course.U[0, j]
        for i in range(len(start)):
            value += course.gains[0, j, i] * (start[i] - course.X[0, i])
        control[j] = min(max(value, bounds[0, j]), bounds[1, j])


@hot
def follow(
    sizes: Sizes,
    equations: Any,
    model: Any,
    start: np.ndarray,
    course: Course,
    change: np.ndarray,
    fraction: float,
    bounds: np.ndarray,
    path: Paths,
) -> None:
    """What the model's mean predicts for `course`, feedback included, with `fraction · change` added."""
    _prepare(start, course.U, change, fraction, path)
    rollout(sizes, equations, snapshots.pointwise(model), course, bounds, True, path)


@hot
def _prepare(start: np.ndarray, U: np.ndarray, change: np.ndarray, fraction: float, path: Paths) -> None:
    put(path.X[0], 0, start)
    for t in range(len(U)):
        for j in range(U.shape[1]):
            path.U[t, j] = U[t, j] + fraction * change[t, j] if fraction else U[t, j]


@optional
def write_slopes(
    equations: Any,
    sizes: Sizes,
    path: Paths,
    shaping: Shaping,
    J: np.ndarray,
    near: Nudges,
    slopes: np.ndarray,
) -> None:
    """Equations that know their own derivatives have a method of this name."""
    differentiate(sizes, equations, path, shaping, J, near, slopes)


@hot
def linearize(
    sizes: Sizes, equations: Any, model: Any, path: Paths, shaping: Shaping, out: Expansion
) -> None:
    snapshots.linearize(model, path.Z, out.means, out.jacobians)
    write_slopes(equations, sizes, path, shaping, out.jacobians, out.near, out.slopes)


@formula
def expand(sizes: Sizes, equations: Any, model: Any, path: Paths, shaping: Shaping, out: Expansion) -> None:
    """`linearize`, and each stage's gradient and Gauss-Newton Hessian. `path` must have been costed."""
    linearize(sizes, equations, model, path, shaping, out)
    quadratize(sizes, path, shaping, out.slopes, out.gradients, out.hessians)
    add_curvature(sizes, equations, path, shaping, out.jacobians, out.wide, out.hessians)
