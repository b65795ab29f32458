"""Counts training steps at the env, whatever the agent believes, and pauses training at checkpoints."""

import time
from collections.abc import Callable, Sequence
from typing import Any, Self

import gymnasium as gym
import numpy as np
from gymnasium.vector import VectorEnv, VectorWrapper

REPORT_EVERY = 1.0  # s between reports of progress


class BudgetSpent(BaseException):
    """Ends a `learn` that asks for more than its budget. An agent's `except Exception` lets it through."""


class Meter:
    """One run's steps, crashes and training time. `score()` is called at each checkpoint, off the clock.

    A checkpoint falls just before the step that would pass it, so the agent has learned from all before.
    """

    def __init__(
        self,
        seed: int,
        checkpoints: Sequence[int],
        score: Callable[[], dict],
        progress: Callable[[int], None],
    ) -> None:
        self.seed, self.waiting, self.score, self.progress = seed, list(checkpoints), score, progress
        self.steps = self.crashes = 0
        self.rows: list[dict[str, Any]] = []
        self._spent, self._started, self._report_at = np.zeros(2), _clocks(), 0.0

    def __deepcopy__(self, memo: dict) -> Self:
        return self  # steps in a copy of the env count too

    def before_step(self, count: int) -> None:
        if not self.steps:
            self._started = _clocks()  # building the agent is not training
        while self.waiting and self.steps + count > self.waiting[0]:
            del self.waiting[0]
            if self.steps:
                self.record()
        if not self.waiting:
            raise BudgetSpent
        if time.monotonic() > self._report_at:
            self._report_at = time.monotonic() + REPORT_EVERY
            self.progress(self.steps)
        self.steps += count

    def record(self) -> None:
        if self.rows and self.rows[-1]["steps"] == self.steps:
            return
        if self.steps:
            self._spent += _clocks() - self._started
        seconds, cpu_seconds = self._spent.tolist()
        cost = {"crashes": self.crashes, "seconds": seconds, "cpu_seconds": cpu_seconds}
        self.rows.append({"steps": self.steps, **self.score(), **cost})
        self._started = _clocks()

    def training_seed(self, asked: int | None) -> int:
        """Scatter seeds over 62 bits, so that no run trains on another's starts or on those that score it."""
        entropy = [self.seed] if asked is None else [self.seed, asked]
        return int(np.random.default_rng(entropy).integers(2**62))


def _clocks() -> np.ndarray:
    return np.array([time.perf_counter(), time.process_time()])


class MeteredEnv(gym.Wrapper):
    def __init__(self, env: gym.Env, meter: Meter) -> None:
        super().__init__(env)
        self.meter, self._seeded = meter, False

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        if seed is not None or not self._seeded:
            seed, self._seeded = self.meter.training_seed(seed), True
        return self.env.reset(seed=seed, options=options)

    def step(self, action: Any) -> Any:
        self.meter.before_step(1)
        outcome = self.env.step(action)
        self.meter.crashes += bool(outcome[2])
        return outcome


class MeteredVectorEnv(VectorWrapper):
    """For callers that reset finished envs themselves, so that every row of every step is a real step."""

    def __init__(self, envs: VectorEnv, meter: Meter) -> None:
        super().__init__(envs)
        self.meter = meter

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> Any:
        return self.env.reset(seed=None if seed is None else self.meter.training_seed(seed), options=options)

    def step(self, actions: Any) -> Any:
        self.meter.before_step(self.num_envs)
        outcome = self.env.step(actions)
        self.meter.crashes += int(np.count_nonzero(outcome[2]))
        return outcome
