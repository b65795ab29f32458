"""The one step: observation → task → planner → action, and transition → model.

`act` and `absorb` are each one compiled call that allocates nothing when every part is a kernel. With any
other part, the same two functions run as Python and call whichever pieces are compiled.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from srfgp.agents.planners import equations as eq
from srfgp.agents.planners.base import shift
from srfgp.agents.planners.stages import Course, total_costs
from srfgp.agents.planners.work import Work, copy_course, follow, write_control, write_guess
from srfgp.support.arrays import put
from srfgp.support.jit import formula, hot

MAX_HELD = 8  # steps for which the last plan stands in for failed solves
CAREFUL, EXPLORING, REVIEW = range(3)  # modes of `act`


class Acting(NamedTuple):
    observation: np.ndarray
    start: np.ndarray  # (nx,)
    control: np.ndarray  # (nu,)
    action: np.ndarray  # flattened
    plan: Course
    found: Course
    status: Any  # the plan's cost (NaN for no plan), age and damping, steps that it was held, and failures
    step: Any  # `Problem.step`
    replan_every: int
    worst_cost: float


class Learning(NamedTuple):
    before: np.ndarray
    action: np.ndarray  # flattened
    after: np.ndarray
    z: np.ndarray  # (nz,)
    y: np.ndarray  # (ny,)
    report: np.ndarray  # (2, ny), the model's surprise


@hot
def act(mode: int, task: Any, model: Any, risk: Any, planner: Any, work: Work, acting: Acting) -> None:
    """Turn `acting.observation` into `acting.action`. REVIEW instead rolls the plan out in `work.trial`."""
    status, start, control = acting.status, acting.start, acting.control
    if mode == REVIEW:
        follow(
            work.sizes, task.equations, model, start, acting.plan, work.change, 0.0, work.bounds, work.trial
        )
        risk.shape(model, work.trial, work.shaping)
        total_costs(work.trial, work.shaping, work.costs)
        return
    acting.step.exploring = mode
    acting.step.risk_weight = task.pose(acting.observation, model, mode == EXPLORING, start)
    if task.override(start, mode == EXPLORING, control):
        status.cost = np.nan
    else:
        replan(task.equations, model, risk, planner, work, acting)
        if math.isnan(status.cost):
            write_guess(task.equations, start, work.guess)
            write_control(work.guess, start, work.bounds, control)
        else:
            put(control, 0, acting.plan.U[0])
    task.command(start, control, acting.action)


@formula
def replan(equations: Any, model: Any, risk: Any, planner: Any, work: Work, acting: Acting) -> None:
    status, plan, start = acting.status, acting.plan, acting.start
    if math.isnan(status.cost) or not eq.elapsed(equations) < len(plan.U):
        status.cost, status.age = np.nan, 0.0
    else:
        shift(plan, eq.elapsed(equations))
        eq.carry(equations, plan.X, start)
        status.age += 1
        if int(status.age) % acting.replan_every:
            return
    eq.anchor(equations, model, start, plan.X, plan.U, not math.isnan(status.cost))
    cost, damping, failed = planner.improve(
        equations, model, risk, work, start, plan, status.cost, status.damping, acting.found
    )
    usable = (cost <= acting.worst_cost or cost == np.inf) and _is_finite(acting.found.U)
    status.failures += failed or not usable
    eq.planned(equations, usable, failed)
    if usable:
        copy_course(plan, acting.found)
        status.cost, status.damping, status.held = cost, damping, 0.0
    elif status.held < MAX_HELD and not math.isnan(status.cost):
        write_control(plan, start, work.bounds, acting.control)
        put(plan.U[0], 0, acting.control)
        status.held += 1
    else:
        status.cost = np.nan


@hot
def _is_finite(values: np.ndarray) -> bool:
    total = 0.0
    for value in values.flat:
        total += abs(value)
    return total < np.inf


NO_SAMPLE, EXPECTED, CHANGED = range(3)  # what `absorb` returns


@hot
def absorb(learning: int, task: Any, learner: Any, model: Any, exchange: Learning) -> int:
    """Measure the model's surprise at a transition, and learn from it if `learning`."""
    outcome = NO_SAMPLE
    if task.sample(exchange.before, exchange.action, exchange.after, model, exchange.z, exchange.y):
        outcome = (
            CHANGED if learner.learn(exchange.z, exchange.y, exchange.report, learning > 0) else EXPECTED
        )
    task.observe(model, exchange.report, outcome != NO_SAMPLE, outcome == CHANGED, learning > 0)
    return outcome
