"""A model, a planner, a risk measure and a task, as one controller that is given observations."""

import contextlib
import copy
import math
from collections import deque
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, Self

import gymnasium as gym
import numpy as np
from gymnasium.vector import VectorEnv
from numpy.typing import ArrayLike

from srfgp.agents import saving
from srfgp.agents.loop import Loop, Row
from srfgp.agents.models.base import Model
from srfgp.agents.planners import Guided, Plan, Planner, Problem
from srfgp.agents.rehearsal import rehearse
from srfgp.agents.risk import Mean, Risk
from srfgp.agents.spaces import Spaces
from srfgp.agents.tasks import CompiledTask, Function, GenericTask, RacingTask, Task, Transition, make_task
from srfgp.agents.tasks.wrappers import StepCheck, refuse_drifting_scales
from srfgp.agents.vectors import races, recorded_columns, rows_of, single
from srfgp.support.checks import whole_number
from srfgp.support.files import PathLike
from srfgp.support.layers import changed_meaning

if TYPE_CHECKING:
    from minari import MinariDataset
    from stable_baselines3.common.vec_env import VecEnv

Observation = ArrayLike | Mapping[str, Any]


class Controller:
    """Learns a model of `env` from each transition, and acts by planning with it.

    env: a Gymnasium env or, for the generic task, a vector env of Gymnasium or Stable-Baselines3.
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
        env: "gym.Env | VectorEnv | VecEnv",
        *,
        model: Model | Callable[[int, int], Model] | None = None,
        planner: Planner | None = None,
        risk: Risk | None = None,
        task: Task | CompiledTask | str | None = None,
        reward: Function | None = None,
        terminated: Function | None = None,
        seed: int = 0,
        random_steps: int = 0,
        keep_learning: bool = True,
        replan_every: int = 1,
        replay: int = 1,
    ) -> None:
        self.env: Any = env
        env = single(env)
        self.spaces = Spaces(env)
        self.seed = whole_number("seed", seed, 0)
        self.task = make_task(env, task, reward, terminated, self.seed)
        refuse_drifting_scales(env, isinstance(self.task, GenericTask))
        generic = isinstance(self.task, GenericTask)
        if env is not self.env and (not generic or (task is None and races(self.env))):
            raise ValueError("this task learns from one env: make one with gym.make, or pass task='generic'")
        sizes = self.task.input_dim, self.task.output_dim
        if planner is None:  # the generic task's own planner has no place for another model or a risk
            own = model is None and risk in (None, Mean()) and replan_every == replay == 1
            planner = self._default_planner(own)
        self.planner: Planner = _part("planner", Planner, planner)
        if isinstance(planner, Guided):
            if not isinstance(self.task, GenericTask) or risk not in (None, Mean()) or replay != 1:
                raise ValueError(
                    "Guided needs the generic task, and takes no risk or replay: use CEM or MPPI"
                )
            model = model or self.task.world_model
        model = self.task.default_model(self.seed) if model is None else model
        self.model: Model = _part("model", Model, model(*sizes) if callable(model) else model)
        if (self.model.input_dim, self.model.output_dim) != sizes:
            raise ValueError(f"this task needs a model with {sizes[0]} inputs and {sizes[1]} outputs")
        self.risk: Risk = _part("risk", Risk, risk or self.task.default_risk)
        self.task.check(self.model, self.planner)
        self.risk.check(self.task, self.planner)
        self.planner.check()
        self.random_steps = whole_number("random_steps", random_steps, 0)
        self.keep_learning = bool(keep_learning)
        self.replan_every = whole_number("replan_every", replan_every)
        self.replay = whole_number("replay", replay)
        self.num_timesteps = 0  # transitions observed
        self.recent: deque[tuple[np.ndarray, np.ndarray]] = deque(maxlen=self.replay)
        self._loop: Loop | None = None
        self._rows: list[Row] | None = [Row()]  # None while there is one, and the loop holds it
        self._failures, self._rehearsed = 0, False
        self._notice_env()
        if self._can_pose(self.spaces.example):  # which checks the task's shapes, and compiles
            self._ready(self.spaces.example).bind()

    def _default_planner(self, own_parts: bool) -> Planner:
        generic = self.task if isinstance(self.task, GenericTask) else None
        return generic.sampler if generic and not own_parts else self.task.default_planner

    def _notice_env(self) -> None:
        env = single(self.env)
        self._check_step = StepCheck(env) if isinstance(self.task, RacingTask) else None
        self._filtered = env.has_wrapper_attr("applied_action")
        if self._filtered and (found := changed_meaning(env)) and found[1] == "actions":
            raise ValueError(f"{found[0]} hides which action the safety filter applied: remove it")

    def _can_pose(self, observation: np.ndarray) -> bool:
        """A user's task may need a real observation, or an env that has been reset."""
        with contextlib.suppress(Exception), np.errstate(all="ignore"):
            if isinstance(self.task, Task):
                self.task.pose(observation, self.model, self.task.horizon, False)
            return True
        return False

    def _ready(self, observation: Any) -> Loop:
        if self._loop is None:
            observation = self.spaces.observations(observation)
            parts = self.task, self.model, self.planner, self.risk, self.spaces
            self._loop = Loop(*parts, observation, self.replan_every, self.recent)
        return self._loop

    def _unjoin(self) -> None:
        self._rows, self._failures, self._loop = self.rows, self.failures, None

    @property
    def problem(self) -> Problem:
        return self._ready(self.spaces.example).problem

    @property
    def failures(self) -> int:
        """Solves that gave no usable plan."""
        return self._failures + (int(self._loop.status.failures) if self._loop else 0)

    @failures.setter
    def failures(self, count: int) -> None:
        self._failures += count - self.failures

    @property
    def rows(self) -> list[Row]:
        """The warm start of each row of observations."""
        return self._rows or [self._loop.row]  # type: ignore[union-attr]

    @rows.setter
    def rows(self, rows: list[Row]) -> None:
        self._rows = rows

    @property
    def plans(self) -> list[Plan | None]:
        return [row.plan for row in self.rows]

    def predict(
        self,
        observation: Observation,
        state: Any = None,
        episode_start: ArrayLike | None = None,
        deterministic: bool = False,
    ) -> tuple[np.ndarray, Any]:
        """The action for one observation, or for each row of a batch. It never learns."""
        loop: Any = self._loop
        going_on = self._rows is None and episode_start is None
        if going_on and loop.intake and loop.intake.observation(observation):
            return self._act(loop, not deterministic), state
        observations = self.spaces.observations(observation, rows=True)
        if going_on and observations.ndim == 1:
            loop.acting.observation[:] = observations
            return self._act(loop, not deterministic), state
        batch = observations.reshape(-1, self.spaces.size)
        if episode_start is not None and np.size(episode_start) != len(batch):
            raise ValueError(f"episode_start must have one flag for each of the {len(batch)} observations")
        if not self._rehearsed:
            self._rehearsed = True
            rehearse(self, batch[0])
        loop, rows, actions = self._ready(batch[0]), list(self.rows), []
        rows = rows if len(rows) == len(batch) else [Row()] * len(batch)
        starts = np.ravel([False] * len(batch) if episode_start is None else episode_start)
        for index, new in enumerate(starts):
            loop.row, loop.acting.observation[:] = Row() if new else rows[index], batch[index]
            actions.append(self._act(loop, not deterministic))
            rows[index] = loop.row
        self._rows = None if len(rows) == 1 else rows
        return actions[0] if observations.ndim == 1 else np.array(actions), state

    def _act(self, loop: Loop, exploring: bool) -> np.ndarray:
        """On the loop's observation."""
        if exploring and self.num_timesteps < self.random_steps:
            loop.row = Row(None, self.task.memory if self.task.counts_steps else None)
            return self.spaces.random_action(np.random.default_rng((self.seed, self.num_timesteps, 0)))
        if not self.keep_learning and isinstance(self.task, GenericTask):
            exploring = False  # novelty is worth nothing to an agent that will not learn from it
        loop.act(exploring, self.seed, self.num_timesteps)
        action = loop.intake.action() if loop.intake else None
        return self.spaces.fitted(loop.acting.action) if action is None else action

    def policy(self, observation: Observation) -> np.ndarray:
        """The generic task's learned policy alone: no plan, no memory and no exploring, in microseconds."""
        if not isinstance(self.task, GenericTask):
            raise ValueError(f"{type(self.task).__name__} learns no policy: use predict")
        return self.spaces.fitted(self.task.policy(self.spaces.observations(observation)))

    def cost_terms(self) -> dict[str, float]:
        """The cost of the last plan, split by the task's names for its terms."""
        problem = self._ready(self.spaces.example).review()
        return problem.cost_terms(problem.work.trial, problem.work.shaping)

    def observe(
        self,
        observation: Observation,
        action: ArrayLike,
        reward: float,
        next_observation: Observation,
        terminated: bool = False,
        *,
        info: dict[str, Any] | None = None,
    ) -> None:
        """Learn from one transition. A refused one changes nothing.

        Where a safety filter changed the action, it learns from the one applied. It finds that in `info`, or
        else asks the agent's env.
        """
        if info and "applied_action" in info:
            action = info["applied_action"]
        elif self._filtered and np.array_equal(action, self.env.get_wrapper_attr("requested_action")):
            action = self.env.get_wrapper_attr("applied_action")
        loop: Any = self._loop
        usual = isinstance(reward, float) and math.isfinite(reward) and type(terminated) is bool
        intake = usual and loop and not self._check_step and loop.intake
        if intake and intake.transition(observation, action, next_observation):
            self._absorb(loop)
        else:
            transition = self.spaces.transition(observation, action, reward, next_observation, terminated)
            if self._check_step and self._check_step(transition.observation, transition.next_observation):
                self._check_step = None
            self._learn(transition)
        if terminated:
            self.reset()

    def warm(
        self,
        observations: "Observation | MinariDataset",
        actions: ArrayLike | None = None,
        rewards: ArrayLike | None = None,
        next_observations: Observation | None = None,
        terminated: ArrayLike | None = None,
    ) -> Self:
        """Learn from rows of recorded transitions, in order, or from none of them if one is refused.

        A Minari data set stands for all five arguments.
        """
        columns: list[Any] = [observations, actions, rewards, next_observations, terminated]
        if any(column is None for column in columns):
            columns = recorded_columns(observations)
        columns = [rows_of(column) if isinstance(column, Mapping) else column for column in columns]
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
        loop = self._ready(transition.observation)
        loop.load(transition)
        self._absorb(loop)

    def _absorb(self, loop: Loop) -> None:
        loop.absorb(self.keep_learning or self.num_timesteps < self.random_steps)
        self.num_timesteps += 1
        if self.task.horizon > loop.problem.horizon and self.planner.horizon is None:
            self._unjoin()

    def reset(self) -> None:
        """Start a new episode: drop the plan and keep the model."""
        self._rows = [Row()]

    def __getstate__(self) -> dict[str, Any]:
        """The loop holds addresses, so a copy makes its own."""
        return vars(self) | {"_rows": self.rows, "_failures": self.failures, "_loop": None}

    def clone(self, env: gym.Env) -> Self:
        """An independent copy that acts on `env`, which must be like this agent's own."""
        twin = copy.deepcopy(self, {id(self.env): env})
        twin._notice_env()
        return twin

    def save(self, path: PathLike) -> None:
        """Write all that the agent knows to one .npz file, atomically and without pickle."""
        saving.save_agent(self, path)

    @classmethod
    def load(cls, path: PathLike, env: gym.Env, **parts: Any) -> Self:
        """Go on exactly as the saved agent would have.

        Files hold no code, so pass again any `model`, `planner`, `risk`, `task`, `reward` or `terminated`
        of your own. A `planner` or `risk` given here replaces the saved one.
        """
        return saving.load_agent(cls, path, env, parts)


def _part(name: str, kind: type, value: Any) -> Any:
    if not isinstance(value, kind):
        raise ValueError(f"{name} must be an instance of {kind.__name__}, not {value!r}")
    return value
