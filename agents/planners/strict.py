"""`ILQR` for equations whose constraints are strict: they hold in any units, with no weights to choose.

Each iteration takes the usual Gauss-Newton step if that keeps every limit, and otherwise the best one that
does. Scales come from the problem itself, so rescaling a constraint or the cost changes no plan.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from srfgp.agents.models import snapshots
from srfgp.agents.planners import interior
from srfgp.agents.planners.interior import ABSENT, Limits
from srfgp.agents.planners.riccati import backward
from srfgp.agents.planners.stages import Course, Paths, Shaping, rollout, total_costs
from srfgp.agents.planners.work import Work, copy_course, expand, follow, write_guess
from srfgp.support.arrays import copy, fill, put
from srfgp.support.jit import formula, hot, kernel, optional

FRACTIONS = (1.0, 0.5, 0.2, 0.05, 0.01)  # of a step, tried in turn
FEEDBACK_DAMPING, LEAST_DAMPING, MOST_DAMPING = (
    1e-4,
    3.0,
    1e4,
)  # the cost of moving a control across its whole range, as a share of a stage's
# What passing a row by its whole scale costs, as a multiple of the plan's cost.
BOUND_WEIGHT, LIMIT_WEIGHT, MARGIN_WEIGHT = 1e9, 1e5, 1e2
TOLERANCE = 5e-3  # of a constraint's scale, by which a feasible plan may pass it
NEAR = 0.05  # of that scale: feedback holds a constraint no harder when it is nearer than this
ALARM = 0.05  # of that scale: a plan that passes by more is also solved for afresh
RESTART = 3.0  # times `restart`: a previewed reference raises the cost even when all is well
NUDGE = 0.02  # of each control's range, from the guess to where a cold solve starts
JOINING = 100.0  # times its cost, beyond which the system has not followed a cold plan
STRUGGLING = 100.0  # damping from which a solve has likely stuck in a poor minimum, and is also made afresh


@optional
def tighten(risk: Any, equations: Any, model: Any, work: Work) -> None:
    """Raise `work.limits.margins`, once `work.path` has its slopes and its feedback."""
    for t in range(len(work.shaping.margins)):
        put(work.limits.margins[t], 0, work.shaping.margins[t])


@kernel
class StrictSolver(NamedTuple):
    iterations: int
    tolerance: float
    restart: float
    rescue: int

    def improve(
        self,
        equations: Any,
        model: Any,
        risk: Any,
        work: Work,
        start: np.ndarray,
        previous: Course,
        cost: float,
        damping: float,
        found: Course,
    ) -> tuple[float, float, bool]:
        """As `Solver.improve`. If no plan keeps the constraints, it fails with one that passes them least."""
        best, limits, kept, alarm = np.nan, work.limits, damping, cost + RESTART * self.restart * abs(cost)
        for origin in range(int(math.isnan(cost)), 2):
            if origin:
                write_guess(equations, start, work.guess)
            course = work.guess if origin else previous
            cost, damping = _solve(self, equations, model, risk, work, start, course, origin > 0, damping)
            if math.isfinite(cost) and _keep_if_better(limits, cost, best):
                best, kept = cost, damping
                copy_course(found, Course(work.path.X, work.path.U[:-1], limits.feedback))
            if best <= alarm and kept < STRUGGLING and _excess(limits) < ALARM:
                break
        return (
            best,
            kept if kept < STRUGGLING else LEAST_DAMPING,
            math.isnan(best) or _excess(limits) > TOLERANCE,
        )


@hot
def _solve(
    solver: StrictSolver,
    equations: Any,
    model: Any,
    risk: Any,
    work: Work,
    start: np.ndarray,
    course: Course,
    cold: bool,
    damping: float,
) -> tuple[float, float]:
    """Leave the improved `course` in `work.path`. Return its cost, or NaN, and the next damping.

    An unstable system would not follow a cold course. So that is linearised where it lies, and its stages are
    joined up by the first step. If the system does not follow the result either, that stands as the plan.
    """
    sizes, path, trial, limits = work.sizes, work.path, work.trial, work.limits
    shaping = Shaping(work.shaping.offset, work.shaping.slope, limits.switched_off)
    steering, pointwise = Course(path.X, path.U[:-1], work.gains), snapshots.pointwise(model)
    tolerance, damping, cost = (
        solver.tolerance,
        LEAST_DAMPING if cold else max(damping, LEAST_DAMPING),
        np.nan,
    )
    copy_course(steering, course)
    fill(limits.margins, 0.0)
    if cold:
        _nudge(steering.U, work.bounds)
        rollout(sizes, equations, pointwise, steering, work.bounds, not cold, path)
    else:
        follow(sizes, equations, model, start, course, work.change, 0.0, work.bounds, path)
    for iteration in range(solver.iterations * solver.rescue + 1 if cold else solver.iterations):
        # Margins only grow within a solve, and are measured again wherever the plan has moved to.
        joined, fresh = iteration > 0 or not cold, iteration == 0 or cold or len(limits.passed) > 0
        if fresh:
            risk.shape(model, path, work.shaping)
        cost = total_costs(path, shaping, work.costs)
        if not math.isfinite(cost):
            return np.nan, damping
        expand(sizes, equations, model, path, shaping, work.expansion)
        gather(limits, path, work.expansion.slopes, work.bounds)
        if fresh:
            find_feedback(work, cost)
            tighten(risk, equations, model, work)
        _find_step(work, cost, damping, joined)
        if not joined:
            _take_step(limits.step, path, work.change)
            rollout(sizes, equations, pointwise, steering, work.bounds, joined, path)
            cost = total_costs(path, shaping, work.costs)
        before, fall = cost + _penalty(limits, path, work.bounds), 0.0
        for fraction in FRACTIONS:
            follow(sizes, equations, model, start, steering, work.change, fraction, work.bounds, trial)
            tried = total_costs(trial, shaping, work.costs)
            fall = before - tried - _penalty(limits, trial, work.bounds)
            if not joined and tried < JOINING * cost:  # it need only come within the constraints' scales
                fall += JOINING * before + LIMIT_WEIGHT * cost
            if fall > 0:
                cost = tried
                for part in range(len(path)):
                    copy(path[part], trial[part])
            if fall > 0 or not joined or abs(fall) <= 1e-3 * tolerance * before:
                break
        if not (joined or fall > 0) or abs(fall) <= 1e-3 * tolerance * before:
            break
        factor = 10.0 if not fall > 0 else 0.3 if fraction == 1.0 else 3.0
        damping = min(max(damping * factor, LEAST_DAMPING), MOST_DAMPING)
        if joined and abs(fall) < tolerance * before * (0.1 if cold else fraction):
            break
    _measure(limits, path, work.bounds)
    return cost, damping


@hot
def _nudge(U: np.ndarray, bounds: np.ndarray) -> None:
    """Symmetry can leave no gradient at the guess, as for a torque that is the square of a current."""
    for t in range(len(U)):
        for j in range(U.shape[1]):
            nudge = NUDGE * (bounds[1, j] - bounds[0, j])
            U[t, j] += nudge if U[t, j] + nudge <= bounds[1, j] else -nudge


@hot
def _take_step(step: np.ndarray, path: Paths, change: np.ndarray) -> None:
    nx = path.X.shape[1]
    for t in range(len(step)):
        for i in range(nx):
            path.X[t, i] += step[t, i]
        for j in range(path.U.shape[1] if t < len(change) else 0):
            path.U[t, j], change[t, j] = path.U[t, j] + step[t, nx + j], 0.0


@hot
def gather(limits: Limits, path: Paths, slopes: np.ndarray, bounds: np.ndarray) -> None:
    """Write the limits' values and slopes."""
    _measure(limits, path, bounds)
    count = len(limits.passed)
    for t in range(len(slopes)):
        copy(limits.slopes[t, :count], slopes[t, slopes.shape[1] - count :])


@hot
def find_feedback(work: Work, cost: float) -> None:
    """The gains that are best for the cost, and for holding each constraint the harder the nearer it is."""
    limits, expansion, unit = work.limits, work.expansion, abs(cost) / len(work.change)
    copy(limits.hessians, expansion.hessians)
    for k in range(len(limits.passed)):
        least = (NEAR * _furthest(limits, k)) ** 2 + 1e-100
        for t in range(len(limits.values)):
            curvature = unit / (limits.values[t, k] ** 2 + least)
            interior.add_curvature(work.sizes.both, limits.slopes[t, k], curvature, limits.hessians[t])
    course = Course(work.path.X, work.path.U[:-1], limits.feedback)
    quadratic, damping = (
        (expansion.slopes, expansion.gradients, limits.hessians),
        _damping(work, cost, FEEDBACK_DAMPING),
    )
    backward(
        work.sizes, course, limits.unbounded, damping, work.stiffness, quadratic, work.riccati, work.change
    )


@formula
def _furthest(limits: Limits, k: int) -> float:
    furthest = 0.0
    for t in range(len(limits.values)):
        furthest = max(furthest, abs(limits.values[t, k]) if limits.values[t, k] > ABSENT else 0.0)
    return furthest


@formula
def _damping(work: Work, cost: float, share: float) -> float:
    return share * abs(cost) / len(work.change) + 1e-100


@hot
def _find_step(work: Work, cost: float, damping: float, joined: bool) -> None:
    """Write `work.change` and `work.gains`."""
    sizes, path, limits, expansion = work.sizes, work.path, work.limits, work.expansion
    nx, slopes, damping = len(sizes.states), expansion.slopes, _damping(work, cost, damping)
    course, quadratic = (
        Course(path.X, path.U[:-1], work.gains),
        (slopes, expansion.gradients, expansion.hessians),
    )
    backward(sizes, course, work.bounds, damping, work.stiffness, quadratic, work.riccati, work.change)
    fill(limits.step, 0.0)
    interior.forward(sizes, slopes, work.gains, work.change, limits.step)
    interior.move(sizes, limits, limits.step)
    size = abs(cost) + 1e-100
    for j in range(len(work.stiffness)):  # so that a plan that costs nothing still has a scale
        size += 1e-6 * work.riccati.Q[nx + j, nx + j] / work.stiffness[j]
    if _set_scales(limits, work.bounds, size) and joined:
        return
    fill(limits.step, 0.0)
    if not joined:
        for t in range(len(work.change)):
            for i in range(nx):
                limits.step[t + 1, i] = path.outputs[t, i] - path.X[t + 1, i]
        fill(work.change, 0.0)
        interior.forward(sizes, slopes, limits.feedback, work.change, limits.step)
    unit = size / len(slopes)
    interior.solve(sizes, course, damping, work.stiffness, quadratic, work.riccati, work.change, limits, unit)


@hot
def _measure(limits: Limits, path: Paths, bounds: np.ndarray) -> None:
    """Write the limits' values. No control can change the present state, so its constraints are left out."""
    values, count, nu = limits.values, limits.switched_off.shape[1], bounds.shape[1]
    for t in range(len(values)):
        last = t == len(values) - 1
        for k in range(count):
            absent = last if k >= limits.of_state else t == 0
            values[t, k] = ABSENT if absent else path.outputs[t, k - count]
        for j in range(nu):
            values[t, count + j] = ABSENT if last else path.U[t, j] - bounds[1, j]
            values[t, count + nu + j] = ABSENT if last else bounds[0, j] - path.U[t, j]


@hot
def _set_scales(limits: Limits, bounds: np.ndarray, size: float) -> bool:
    """From the values, and from their moves over the usual step. Return whether that step keeps them all."""
    count, nu, kept, boldness = limits.switched_off.shape[1], bounds.shape[1], True, 1.0
    for k in range(len(limits.scales) - 1, -1, -1):
        moved, worst = 0.0, ABSENT
        for t in range(len(limits.values)):
            if limits.values[t, k] > ABSENT:
                moved = max(moved, abs(limits.moved[t, k]))
                worst = max(worst, limits.values[t, k] + limits.moved[t, k] + limits.margins[t, k])
        if k >= count:
            scale = bounds[1, (k - count) % nu] - bounds[0, (k - count) % nu] + 1e-50
            boldness, kept = max(boldness, moved / scale), kept and worst < 0.01 * scale
        else:
            scale, kept = _furthest(limits, k) + moved / boldness + 1e-50, kept and worst <= 0
        limits.scales[k] = scale
        limits.weights[0, k] = (BOUND_WEIGHT if k >= count else LIMIT_WEIGHT) * size / scale**2
        limits.weights[1, k] = MARGIN_WEIGHT * size / scale**2
    return kept


@hot
def _penalty(limits: Limits, path: Paths, bounds: np.ndarray) -> float:
    _measure(limits, path, bounds)
    total = 0.0
    for t in range(len(limits.values)):
        for k in range(len(limits.scales)):
            value, margin = limits.values[t, k], limits.margins[t, k]
            total += limits.weights[0, k] * max(value, 0.0) ** 2
            total += limits.weights[1, k] * max(value + margin, 0.0) ** 2 if margin > 0 else 0.0
    return total / 2


@hot
def _keep_if_better(limits: Limits, cost: float, best: float) -> bool:
    """Whether the path last measured beats the best so far: by its cost if both are feasible."""
    passed, before, excess = limits.moved[0, : len(limits.passed)], _excess(limits), 0.0
    for k in range(len(passed)):
        passed[k] = 0.0
        for t in range(len(limits.values)):
            passed[k] = max(passed[k], limits.values[t, k])
        excess = max(excess, passed[k] / limits.scales[k])
    better = math.isnan(best) or (excess < before if max(excess, before) > TOLERANCE else cost < best)
    if better:
        put(limits.passed, 0, passed)
    return better


@formula
def _excess(limits: Limits) -> float:
    worst = 0.0
    for k in range(len(limits.passed)):
        worst = max(worst, limits.passed[k] / limits.scales[k])
    return worst
