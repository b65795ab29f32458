"""The one loop: observation → task → planner → action, and transition → model."""

import copy
import math
from collections import deque
from time import perf_counter
from typing import Any, Self

import numpy as np
from tqdm import tqdm

from srfgp.agents import saving
from srfgp.agents.callbacks import Step, listeners
from srfgp.agents.models.base import Model, whole_number
from srfgp.agents.planners import Plan, Planner, PlanningError, Problem
from srfgp.agents.risk import Risk
from srfgp.agents.spaces import Spaces
from srfgp.agents.tasks import Task, Transition, make_task
from srfgp.support.files import PathLike

MAX_HELD = 8  # steps


class MPCAgent:
    """Learns a model of `env` at every step, and acts by planning with it.

    model, planner, risk: the parts; None takes the task's default. `model` may also be a function of
        (input_dim, output_dim), such as a model's class.
    task: "racing", "generic" or a `Task`. By default an env with a datasheet gets the racing one.
    reward, terminated: for the generic task, NumPy functions of rows (obs, action, next_obs), where known.
    random_steps: take this many uniformly random actions first.
    keep_learning: False freezes the model once the random steps are over. It can be set at any time.
    replan_every: play this many steps of each plan open-loop.
    replay: at each step, learn this many of the latest samples, and not only the new one.
    """

    def __init__(
        self,
        env: Any,
        *,
        model: Any = None,
        planner: Planner | None = None,
        risk: Risk | None = None,
        task: Task | str | None = None,
        reward: Any = None,
        terminated: Any = None,
        seed: int = 0,
        random_steps: int = 0,
        keep_learning: bool = True,
        replan_every: int = 1,
        replay: int = 1,
    ) -> None:
        self.env, self.spaces = env, Spaces(env)
        self.seed = whole_number("seed", seed, 0)
        self.task = make_task(env, task, reward, terminated)
        sizes = self.task.input_dim, self.task.output_dim
        model = self.task.default_model(self.seed) if model is None else model
        self.model: Model = _part("model", Model, model(*sizes) if callable(model) else model)
        if (self.model.input_dim, self.model.output_dim) != sizes:
            raise ValueError(f"this task needs a model with {sizes[0]} inputs and {sizes[1]} outputs")
        self.planner: Planner = _part("planner", Planner, planner or self.default_planner())
        self.risk: Risk = _part("risk", Risk, risk or self.task.default_risk())
        self.task.check(self.planner)
        self.risk.check(self.task, self.planner)
        self.planner.check(self.task, self.model, self.risk)
        self.problem = Problem(self.task, self.model, self.risk, self.planner.horizon or self.task.horizon)
        self.random_steps = whole_number("random_steps", random_steps, 0)
        self.keep_learning = bool(keep_learning)
        self.replan_every = whole_number("replan_every", replan_every, 1, self.problem.horizon)
        self.replay = whole_number("replay", replay)
        self.num_timesteps = 0  # transitions observed
        self.failures = 0  # solves that gave no usable plan
        self.plans: list[Plan | None] = [None]  # the warm start of each row of observations
        self.recent: deque[tuple[np.ndarray, np.ndarray]] = deque(maxlen=self.replay)
        self._running: Any = None  # the observation at which `learn` left its episode
        self._ended = False

    def default_planner(self) -> Planner:
        return self.task.default_planner()

    def predict(
        self, observation: Any, state: Any = None, episode_start: Any = None, deterministic: bool = False
    ) -> tuple[np.ndarray, Any]:
        """The action for one observation, or for each row of a batch. It never learns."""
        observations = self.spaces.observations(observation, rows=True)
        rows = observations.reshape(-1, self.spaces.size)
        plans = self.plans if len(self.plans) == len(rows) else [None] * len(rows)
        if episode_start is not None:
            if np.size(episode_start) != len(rows):
                raise ValueError(f"episode_start must have one flag for each of the {len(rows)} observations")
            plans = [None if new else plan for plan, new in zip(plans, np.ravel(episode_start), strict=True)]
        results = [self._act(row, plan, not deterministic) for row, plan in zip(rows, plans, strict=True)]
        self.plans = [plan for _, plan in results]
        return results[0][0] if observations.ndim == 1 else np.array([action for action, _ in results]), state

    def _act(self, observation: np.ndarray, plan: Plan | None, exploring: bool) -> tuple[Any, Plan | None]:
        problem = self.problem
        problem.pose(observation, exploring, (self.seed, self.num_timesteps, plan.age + 1 if plan else 0))
        if exploring and self.num_timesteps < self.random_steps:
            return self.spaces.random_action(problem.rng), None
        control = self.task.override(problem)
        if control is None:
            try:
                plan = self._replan(plan)
                control = plan.U[0]
            except PlanningError as error:
                self.failures += 1
                plan = error.fallback if error.fallback and self._is_usable(error.fallback) else None
                control = plan.U[0] if plan else problem.safe_control()
        else:
            plan = None
        return self.spaces.action(self.task.action(problem.start, control)), plan

    def _replan(self, previous: Plan | None) -> Plan:
        if previous is not None:
            previous = previous.shifted()
            self.task.carry(previous, self.problem.start)
            if previous.age % self.replan_every:
                return previous
        plan = self.planner.plan(self.problem, previous)
        if not self._is_usable(plan):
            raise PlanningError("the plan is not finite, or is hopeless", self._held(previous))
        plan.age = 0 if previous is None else previous.age
        return plan

    def _held(self, previous: Plan | None) -> Plan | None:
        """The last plan, with its feedback applied. For a few steps it is a better guess than the task's."""
        if previous is None or (held := previous.memory.get("held", 0)) >= MAX_HELD:
            return None
        previous.U[0], previous.memory = self.problem.control(previous), previous.memory | {"held": held + 1}
        return previous

    def _is_usable(self, plan: Plan) -> bool:
        return math.isfinite(np.vdot(plan.U, plan.U)) and not self.task.worst_price < plan.cost < math.inf

    def observe(
        self, observation: Any, action: Any, reward: float, next_observation: Any, terminated: bool = False
    ) -> None:
        """Learn from one transition. A refused one changes nothing."""
        self._learn(self.spaces.transition(observation, action, reward, next_observation, terminated))
        if terminated:
            self.reset()

    def warm(
        self, observations: Any, actions: Any, rewards: Any, next_observations: Any, terminated: Any
    ) -> Self:
        """Learn from rows of recorded transitions, in order, or from none of them if one is refused."""
        columns = observations, actions, rewards, next_observations, terminated
        if len(set(map(len, columns))) != 1:
            raise ValueError(
                f"each argument needs one row per transition, not {list(map(len, columns))} rows"
            )
        for number, row in enumerate(zip(*columns, strict=True)):
            try:
                self.spaces.transition(*row)
            except ValueError as error:
                raise ValueError(f"row {number}: {error}") from None
        for row in zip(*columns, strict=True):
            self._learn(self.spaces.transition(*row))
        return self

    def _learn(self, transition: Transition) -> None:
        learning = self.keep_learning or self.num_timesteps < self.random_steps
        sample = self.task.sample(transition) if learning else None
        if sample is None:
            self.model.last = None
        elif self.replay == 1:
            self.model.update(*sample)
        else:
            self.model.update(*map(np.array, zip(*[*self.recent, sample][-self.replay :], strict=True)))
            self.recent.append(sample)
        if learning:
            self.task.learn(transition)
        self.task.observe(transition, self.model)
        self.num_timesteps += 1
        if self.planner.horizon is None and self.task.horizon > self.problem.horizon:
            self.problem, self.plans = Problem(self.task, self.model, self.risk, self.task.horizon), [None]

    def reset(self) -> None:
        """Start a new episode: drop the plan and keep the model."""
        self.plans = [None]

    def learn(
        self,
        total_timesteps: int,
        callback: Any = None,
        *,
        reset_num_timesteps: bool = True,
        progress_bar: bool = False,
        seed: int | None = None,
    ) -> Self:
        """Take exactly `total_timesteps` env steps, unless a callback returns False.

        As in Stable-Baselines3, a call starts a new episode unless `reset_num_timesteps` is False.
        `callback` is a function of a `Step`, an SB3 callback, or a list of those. `seed` picks the first
        episode. By default a fresh agent uses its own seed, and later calls get new episodes.
        """
        total = whole_number("total_timesteps", total_timesteps, 0)
        with listeners(callback, self, total) as functions:
            if reset_num_timesteps or self._running is None:
                later = np.random.default_rng((self.seed, self.num_timesteps)).integers(2**31)
                usual = int(later) if self.num_timesteps else self.seed
                self._begin_episode(usual if seed is None else whole_number("seed", seed, 0))
            for _ in tqdm(range(total), unit="step", disable=not progress_bar):
                step = self._step()
                plans = self.plans
                answers = [function(step) for function in functions]
                self.plans = plans  # a callback may have evaluated the agent elsewhere
                if any(answer is not None and not answer for answer in answers):
                    break
        return self

    def _begin_episode(self, seed: int | None) -> None:
        self._running, self._ended = self.env.reset(seed=seed)[0], False
        self.reset()

    def _step(self) -> Step:
        if self._ended:
            self._begin_episode(None)
        observation, began = self._running, perf_counter()
        action, _ = self.predict(observation)
        plan, planned = self.plans[0], perf_counter()
        if plan is not None:
            self.task.show(self.env, self.problem, plan)
        following, reward, terminated, truncated, info = self.env.step(action)
        action, stepped = info.get("applied_action", action), perf_counter()
        self._running, self._ended = following, terminated or truncated
        self.observe(observation, action, reward, following, terminated)
        seconds = planned - began, perf_counter() - stepped
        outcome = observation, action, reward, following, terminated, truncated, info
        return Step(self, self.num_timesteps, *outcome, plan, self.model.last, *seconds)

    def clone(self, env: Any) -> Self:
        """An independent copy that acts on `env`, which must be like this agent's own."""
        twin = copy.deepcopy(self, {id(self.env): env})
        twin._running = None
        return twin

    def save(self, path: PathLike) -> None:
        """Write all that the agent knows to one .npz file, atomically and without pickle."""
        saving.save_agent(self, path)

    @classmethod
    def load(cls, path: PathLike, env: Any, **parts: Any) -> Self:
        """Go on exactly as the saved agent would have.

        Files hold no code, so pass again any `model`, `planner`, `risk`, `task`, `reward` or `terminated`
        of your own. A `planner` or `risk` given here replaces the saved one.
        """
        return saving.load_agent(cls, path, env, parts)


def _part(name: str, kind: type, value: Any) -> Any:
    if not isinstance(value, kind):
        raise ValueError(f"{name} must be an instance of {kind.__name__}, not {value!r}")
    return value
