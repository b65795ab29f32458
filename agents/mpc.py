"""A controller that runs episodes of its env."""

from collections import deque
from time import perf_counter
from typing import TYPE_CHECKING, Any, Self

import gymnasium as gym
import numpy as np
from gymnasium.vector import VectorEnv
from tqdm import tqdm

from srfgp.agents.callbacks import Audience, Callback, Step, listeners
from srfgp.agents.controller import Controller
from srfgp.agents.logbook import Logbook
from srfgp.agents.vectors import GymnasiumEnvs, SB3Envs, is_vector
from srfgp.support.checks import whole_number

if TYPE_CHECKING:
    from stable_baselines3.common.logger import Logger
    from stable_baselines3.common.vec_env import VecEnv


class MPCAgent(Controller):
    __doc__ = f"""{Controller.__doc__}verbose, tensorboard_log: as in SB3, whose logger they use.
    """

    _running: Any = None  # the observation at which `learn` left its episode, or its vector env's
    _ended = False

    def __init__(
        self,
        env: "gym.Env | VectorEnv | VecEnv",
        *,
        verbose: int = 0,
        tensorboard_log: str | None = None,
        **options: Any,
    ) -> None:
        self._logbook = Logbook(whole_number("verbose", verbose, 0), tensorboard_log)
        super().__init__(env, **options)

    @property
    def logger(self) -> "Logger":
        return self._logbook.logger

    def set_logger(self, logger: "Logger") -> None:
        """It replaces `verbose` and `tensorboard_log`."""
        self._logbook.chosen = logger

    @property
    def ep_info_buffer(self) -> deque[dict[str, Any]]:
        """The return `r` and length `l` of the last 100 episodes that were logged or had callbacks."""
        return self._logbook.recent

    def learn(
        self,
        total_timesteps: int,
        callback: Callback | None = None,
        *,
        log_interval: int | None = 4,
        tb_log_name: str = "srfgp",
        reset_num_timesteps: bool = True,
        progress_bar: bool = False,
        seed: int | None = None,
    ) -> Self:
        """Take exactly `total_timesteps` env steps, unless a callback returns False.

        A vector env's steps are summed over its envs, and it ends at the first that reaches the total.
        As in Stable-Baselines3, a call starts a new episode unless `reset_num_timesteps` is False, and the
        logger writes every `log_interval` episodes.
        `callback` is a function of a `Step`, an SB3 callback, or a list of those. `seed` picks the first
        episode. By default a fresh agent uses its own seed, and later calls get new episodes.
        """
        total = whole_number("total_timesteps", total_timesteps, 0)
        anew, vector = reset_num_timesteps or self._running is None, is_vector(self.env)
        self._logbook.begin(self.num_timesteps, tb_log_name, log_interval, anew)
        with listeners(callback, self, total) as audience:
            if anew:
                later = np.random.default_rng((self.seed, self.num_timesteps)).integers(2**31)
                usual = int(later) if self.num_timesteps else self.seed
                self._begin_episode(usual if seed is None else whole_number("seed", seed, 0))
            watched = audience if audience.functions or self._logbook.wanted else None
            take, stop = self._step_vector if vector else self._step, self.num_timesteps + total
            with tqdm(total=total, unit="step", disable=not progress_bar) as bar:
                while (count := self.num_timesteps) < stop and take(watched):
                    bar.update(self.num_timesteps - count)
        return self

    def _begin_episode(self, seed: Any) -> None:
        if is_vector(self.env):
            self._running = (GymnasiumEnvs if isinstance(self.env, VectorEnv) else SB3Envs)(self.env, seed)
        else:
            self._running, self._ended = self.spaces.copy(self.env.reset(seed=seed)[0]), False
        self.reset()

    def _step(self, audience: Audience | None) -> bool:
        """Take one step, and say whether the callbacks want another."""
        if self._ended:
            self._begin_episode(None)
        if audience:
            audience.before_step()
        observation, began = self._running, perf_counter()
        action, _ = self.predict(observation)
        planned, loop = perf_counter(), self._ready(observation)
        plan = loop.plan if audience or self.env.render_mode else None
        if plan and self.env.render_mode and hasattr(self.task, "show"):
            self.task.show(self.env, loop.review())
        following, reward, terminated, truncated, info = self.env.step(action.copy())
        following, stepped = self.spaces.copy(following), perf_counter()  # an env may reuse its array
        action = info.get("applied_action", action)
        self._running, self._ended = following, terminated or truncated
        self.observe(observation, action, reward, following, terminated, info=info)
        if not audience:
            return True
        seconds = planned - began, perf_counter() - stepped
        outcome = observation, action, float(reward), following, terminated, truncated, info
        return self._tell(
            audience, {0: Step(self, self.num_timesteps, *outcome, plan, loop.surprise, *seconds)}
        )

    def _step_vector(self, audience: Audience | None) -> bool:
        if audience:
            audience.before_step()
        envs, began, steps = self._running, perf_counter(), {}
        observations = envs.observations
        actions, _ = self.predict(list(map(self.spaces.observations, observations)), None, envs.fresh)
        planning, plans = (perf_counter() - began) / len(actions), self.plans
        for row, reward, following, terminated, truncated, info in envs.step(actions.copy()):
            began, action = perf_counter(), info.get("applied_action", actions[row])
            transition = observations[row], action, reward, following, terminated
            self._learn(self.spaces.transition(*transition))
            surprise, seconds = self._ready(self.spaces.example).surprise, perf_counter() - began
            outcome = *transition, truncated, info, plans[row], surprise, planning, seconds
            steps[row] = Step(self, self.num_timesteps, *outcome)
        return not audience or not steps or self._tell(audience, steps)

    def _tell(self, audience: Audience, steps: dict[int, Step]) -> bool:
        """`steps` are by row."""
        loop = self._ready(self.spaces.example)
        rows, acted = self._rows or [loop.row], loop.acted
        for row, step in steps.items():
            self._logbook.note(row, step.reward, step.terminated or step.truncated, step.info, step.number)
        going_on = audience.after_step(list(steps.values()))
        if self._rows is not None or loop.acted != acted:  # a callback may have evaluated the agent elsewhere
            self._rows = rows
        return going_on

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | ({"_running": None} if is_vector(self.env) else {})

    def clone(self, env: gym.Env) -> Self:
        twin = super().clone(env)
        twin._running = None
        return twin
