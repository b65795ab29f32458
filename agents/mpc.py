"""A controller that runs episodes of its env."""

from time import perf_counter
from typing import Any, Self

import gymnasium as gym
import numpy as np
from tqdm import tqdm

from srfgp.agents.callbacks import Callback, Step, listeners
from srfgp.agents.controller import Controller
from srfgp.support.checks import whole_number


class MPCAgent(Controller):
    __doc__ = Controller.__doc__

    _running: Any = None  # the observation at which `learn` left its episode
    _ended = False

    def learn(
        self,
        total_timesteps: int,
        callback: Callback | None = None,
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
                if not self._step(functions):
                    break
        return self

    def _begin_episode(self, seed: int | None) -> None:
        self._running, self._ended = np.array(self.env.reset(seed=seed)[0]), False
        self.reset()

    def _step(self, functions: list[Any]) -> bool:
        """Take one step, and say whether the callbacks want another."""
        if self._ended:
            self._begin_episode(None)
        observation, began = self._running, perf_counter()
        action, _ = self.predict(observation)
        planned, loop = perf_counter(), self._ready(observation)
        plan = loop.plan if functions or self.env.render_mode else None
        if plan and self.env.render_mode and hasattr(self.task, "show"):
            self.task.show(self.env, loop.review())
        following, reward, terminated, truncated, info = self.env.step(action.copy())
        following, stepped = np.array(following), perf_counter()  # an env may reuse its array
        action = info.get("applied_action", action)
        self._running, self._ended = following, terminated or truncated
        self.observe(observation, action, reward, following, terminated, info=info)  # type: ignore[arg-type]
        if not functions:
            return True
        seconds, row, acted = (planned - began, perf_counter() - stepped), self._rows, loop.acted
        outcome = observation, action, float(reward), following, terminated, truncated, info
        step = Step(self, self.num_timesteps, *outcome, plan, loop.surprise, *seconds)
        row = row or [loop.row]
        answers = [function(step) for function in functions]
        if self._rows is not None or loop.acted != acted:  # a callback has evaluated the agent elsewhere
            self._rows = row
        return all(answer is None or answer for answer in answers)

    def clone(self, env: gym.Env) -> Self:
        twin = super().clone(env)
        twin._running = None
        return twin
