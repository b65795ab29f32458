"""An agent's parts, joined to the arrays of `step`. Parts written in Python get an adapter here."""

import math
from collections import deque
from typing import Any, NamedTuple

import numpy as np

from srfgp.agents import step
from srfgp.agents.intake import Intake
from srfgp.agents.models.base import Model, Surprise
from srfgp.agents.planners import Plan, Planner, PlanningError, Problem
from srfgp.agents.planners.stages import Course
from srfgp.agents.planners.work import copy_course, make_course, write_control
from srfgp.agents.risk import Risk
from srfgp.agents.spaces import Spaces
from srfgp.agents.tasks import CompiledTask, Task, Transition
from srfgp.support.binding import Bound
from srfgp.support.jit import record

CHECKED_SAMPLES = 20  # on which a task's own `sample` is held to its `inputs`


class Row(NamedTuple):
    """What one row of observations carries from step to step."""

    plan: Plan | None = None
    memory: np.ndarray | None = None  # a copy of the task's; None starts an episode


class Loop:
    """`observation` shows the task's shapes. It is posed, and not acted on."""

    def __init__(
        self,
        task: Task | CompiledTask,
        model: Model,
        planner: Planner,
        risk: Risk,
        spaces: Spaces,
        observation: np.ndarray,
        replan_every: int,
        recent: deque[tuple[np.ndarray, np.ndarray]],
    ) -> None:
        self.task, self.model, self.recent = task, model, recent
        horizon = planner.horizon or task.horizon
        if isinstance(task, CompiledTask):
            self.stepper = task.kernel(horizon)
            equations, start = self.stepper.equations, np.ones(task.state_dim)
        else:
            with np.errstate(all="ignore"):
                equations, start = task.pose(observation, model, horizon, False)
        self.prepare = task.preparer()
        self.problem = problem = Problem(task, model, risk, horizon, equations, start)
        if replan_every > horizon:
            raise ValueError(f"replan_every must be at most the horizon, {horizon}, not {replan_every}")
        if isinstance(task, Task):
            self.stepper = _PlainTask(task, problem, spaces)
        self.solver = _kernel(planner, problem.strict) or _PlainPlanner(planner, problem, self)
        self.shaper = risk.shaper(problem)
        self.status = record(cost=np.nan, age=0.0, damping=0.0, held=0.0, failures=0.0)
        self.memory: dict[str, Any] = {}  # a Python planner's
        size, actions = spaces.size, math.prod(spaces.actions.shape)
        problem.observation = np.zeros(size)
        self.acting = step.Acting(
            problem.observation,
            problem.start,
            np.zeros(problem.nu),
            np.zeros(actions),
            make_course(horizon, problem.nx, problem.nu),
            make_course(horizon, problem.nx, problem.nu),
            self.status,
            problem.step,
            replan_every,
            math.inf if risk.tightens else float(task.worst_cost),
        )
        shapes = size, actions, size, model.input_dim, model.output_dim, (2, model.output_dim)
        self.learning = step.Learning(*map(np.zeros, shapes))
        quick = isinstance(task, CompiledTask) and spaces.vectors
        self.intake = Intake(spaces, self.acting, self.learning) if quick else None
        self.outcome, self.acted, self._calls = step.NO_SAMPLE, 0, (None, None)
        self._join()

    def _join(self) -> None:
        self.problem.snapshot = snapshot = self.model.snapshot
        learner = self.model.learner if self.recent.maxlen == 1 else _Replay(self.model, self.recent)
        self.act_parts = self.stepper, snapshot, self.shaper, self.solver, self.problem.work, self.acting
        self.absorb_parts = getattr(self.stepper, "sampler", self.stepper), learner, snapshot, self.learning
        self._calls = None, None

    def bind(self) -> tuple[Any, Any]:
        """`act` and `absorb` as functions of their mode. What can be compiled whole is compiled here."""
        if self.model.snapshot is not self.problem.snapshot:
            self._join()
        if self._calls[0] is None:
            self._calls = Bound(step.act, *self.act_parts), Bound(step.absorb, *self.absorb_parts)  # type: ignore[assignment]
        return self._calls

    def act(self, exploring: bool, *entropy: int) -> None:
        """Turn `acting.observation` into `acting.action`."""
        call, self.acted = self.bind()[0], self.acted + 1
        if self.prepare:
            self.prepare(self.acting.observation, True)
        if not call.compiled:
            self.problem.reseed(*entropy, 0 if math.isnan(self.status.cost) else int(self.status.age) + 1)
        call.call(exploring)

    def warm_up(self) -> None:
        """Take every path of a warm step once, whatever the task would do."""
        parts = self.stepper.equations, *self.act_parts[1:]
        step.replan(*parts)
        write_control(self.acting.plan, self.acting.start, self.problem.bounds, self.acting.control)

    def load(self, transition: Transition) -> None:
        before, action, after = self.learning[:3]
        before[:], after[:] = transition.observation, transition.next_observation
        action[:] = transition.action.flat
        if type(self.stepper) is _PlainTask:
            self.stepper.transition = transition

    def absorb(self, learning: bool) -> None:
        """The transition that was loaded."""
        if self.prepare:
            self.prepare(self.learning.before, False)
        self.outcome = self.bind()[1].call(learning)

    @property
    def surprise(self) -> Surprise | None:
        """At the last transition, if that gave the model a sample."""
        if self.outcome == step.NO_SAMPLE:
            return None
        error, deviation = self.learning.report.copy()
        return Surprise(error, deviation, self.outcome == step.CHANGED)

    def review(self) -> Problem:
        """Leave the present plan's rollout in the problem's `work.trial`, and its risk in `work.shaping`."""
        self.bind()[0].call(step.REVIEW)
        return self.problem

    @property
    def plan(self) -> Plan | None:
        cost, age, damping, held, _ = self.status.item()
        if math.isnan(cost):
            return None
        X, U, gains = self.acting.plan
        return Plan(
            X.copy(), U.copy(), gains.copy(), cost, int(age), self.memory | {"damping": damping, "held": held}
        )

    @property
    def row(self) -> Row:
        return Row(self.plan, self.task.memory.copy())

    @row.setter
    def row(self, row: Row) -> None:
        (plan, memory), status = row, self.status
        own = self.task.memory
        own[...] = np.zeros_like(own) if memory is None else np.resize(memory, own.shape)  # for any horizon
        if plan is None or plan.U.shape != self.acting.plan.U.shape:
            status.cost, self.memory = np.nan, {}
            return
        copy_course(self.acting.plan, plan.course)
        status.cost, status.age, self.memory = plan.cost, plan.age, plan.memory
        status.damping, status.held = plan.memory.get("damping", 0.0), plan.memory.get("held", 0.0)


def _kernel(planner: Any, strict: bool) -> Any:
    """Its `kernel`, if that is what its `plan` runs. A subclass may have changed `plan`."""
    owner = next(cls for cls in type(planner).__mro__ if "plan" in vars(cls))
    name = "strict_kernel" if strict else "kernel"
    return getattr(planner, name) if name in vars(owner) else None


class _PlainTask:
    def __init__(self, task: Task, problem: Problem, spaces: Spaces) -> None:
        self.task, self.problem, self.spaces, self.unchecked = task, problem, spaces, CHECKED_SAMPLES
        self.transition: Any = None
        self.last: Any = None  # the observation, action and model input of the last step

    @property
    def equations(self) -> Any:
        return self.problem.equations

    def pose(self, observation: np.ndarray, _: Any, exploring: bool, start: np.ndarray) -> float:
        task, problem = self.task, self.problem
        problem.equations, start[:] = task.pose(observation.copy(), problem.model, problem.horizon, exploring)
        return task.risk_weight

    def override(self, start: np.ndarray, exploring: bool, control: np.ndarray) -> bool:
        if random := exploring and self.task.unlearned:
            control[:] = self.problem.rng.uniform(*self.problem.bounds)
        return random

    def command(self, start: np.ndarray, control: np.ndarray, action: np.ndarray) -> None:
        action[:] = self.spaces.action(self.task.action(start, control.copy())).flat
        self.last = None
        if self.unchecked and (np.array_equal(action, control) or not self.spaces.may_be_clipped(action)):
            self.last = self.problem.observation.copy(), action.copy(), self.equations.inputs(start, control)

    def sample(
        self, before: np.ndarray, action: np.ndarray, _: Any, __: Any, z: np.ndarray, y: np.ndarray
    ) -> bool:
        self.task.model = self.problem.model
        sample, name = self.task.sample(self.transition), type(self.task).__name__
        if sample is None:
            return False
        try:
            z[:], y[:] = self.problem.model.check_samples(*sample)
        except ValueError as error:
            raise ValueError(f"{name}'s sample does not fit its model: {error}") from None
        if self.last and np.array_equal(before, self.last[0]) and np.array_equal(action, self.last[1]):
            planned, self.last, self.unchecked = np.array(self.last[2], float), None, self.unchecked - 1
            if not np.allclose(z, planned, rtol=0.01, atol=1e-3):
                raise ValueError(
                    f"{name}.sample gives the model the input {z}, where its inputs method gave {planned}: "
                    "write target in place of sample, so that the input is stated once"
                )
        return True

    def observe(self, _: Any, report: np.ndarray, sampled: bool, changed: bool, learning: bool) -> None:
        error, deviation = report.copy()
        self.task.observe(self.transition, Surprise(error, deviation, changed) if sampled else None, learning)


class _PlainPlanner:
    def __init__(self, planner: Planner, problem: Problem, loop: Loop) -> None:
        self.planner, self.problem, self.loop = planner, problem, loop

    def improve(self, *arguments: Any) -> tuple[float, float, bool]:
        found: Course = arguments[-1]
        try:
            plan, failed = self.planner.plan(self.problem, self.loop.plan), False
        except PlanningError as error:
            plan, failed = error.fallback, True  # type: ignore[assignment]
        if plan is None:
            return np.nan, 0.0, True
        if plan.U.shape != found.U.shape or plan.X.shape != found.X.shape:
            shapes = f"X of shape {found.X.shape} and U of {found.U.shape}"
            raise ValueError(
                f"{type(self.planner).__name__} must plan {shapes}, not {plan.X.shape, plan.U.shape}"
            )
        copy_course(found, plan.course)
        self.loop.memory = plan.memory
        return float(plan.cost), plan.memory.get("damping", 0.0), failed


class _Replay:
    """Learns the latest samples again with each new one."""

    def __init__(self, model: Model, recent: deque[tuple[np.ndarray, np.ndarray]]) -> None:
        self.model, self.recent = model, recent

    def learn(self, z: np.ndarray, y: np.ndarray, report: np.ndarray, learning: bool) -> bool:
        self.model.learner.learn(z, y, report, False)
        if learning:
            self.recent.append((z.copy(), y.copy()))
            self.model.update(*map(np.array, zip(*self.recent, strict=True)))
        return False
