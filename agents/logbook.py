"""Episode statistics for Stable-Baselines3's logger, under its usual names."""

import time
from collections import defaultdict, deque
from typing import Any

import numpy as np

from srfgp.support.imports import require

WINDOW = 100  # episodes in a mean, as in SB3


class Logbook:
    """It imports SB3 only once something asks for the logger."""

    def __init__(self, verbose: int, tensorboard_log: str | None) -> None:
        self.verbose, self.tensorboard_log = verbose, tensorboard_log
        self.chosen: Any = None  # by `set_logger`
        self.recent: deque[dict[str, Any]] = deque(maxlen=WINDOW)
        self.episodes, self._logger = 0, None
        self._running: dict[int, np.ndarray] = defaultdict(
            lambda: np.zeros(2)
        )  # a return and a length by row

    @property
    def wanted(self) -> bool:
        return bool(self.verbose or self.tensorboard_log or self.chosen)

    @property
    def logger(self) -> Any:
        if self.chosen is None and self._logger is None:
            self._logger = require("stable_baselines3.common.logger", "torch").Logger(None, [])
        return self.chosen or self._logger

    def begin(self, steps: int, name: str, interval: int | None, new_episodes: bool) -> None:
        self._began, self._interval = (steps, time.perf_counter()), interval
        if new_episodes:
            self._running.clear()
        if self.wanted and not self.chosen:
            configure = require("stable_baselines3.common.utils", "torch").configure_logger
            self.logger.close()
            self._logger = configure(self.verbose, self.tensorboard_log, name, new_episodes)

    def note(self, row: int, reward: float, ended: bool, info: dict[str, Any], steps: int) -> None:
        self._running[row] += reward, 1
        if ended:
            total, length = self._running.pop(row)
            self.recent.append({"r": float(total), "l": int(length), "is_success": info.get("is_success")})
            self.episodes += 1
            if self.wanted and self._interval and self.episodes % self._interval == 0:
                self._dump(steps)

    def _dump(self, steps: int) -> None:
        logger, seconds = self.logger, time.perf_counter() - self._began[1]
        for name, key in (("ep_rew_mean", "r"), ("ep_len_mean", "l"), ("success_rate", "is_success")):
            if values := [episode[key] for episode in self.recent if episode[key] is not None]:
                logger.record(f"rollout/{name}", float(np.mean(values)))
        logger.record("time/fps", int((steps - self._began[0]) / seconds))
        for name, value in (
            ("episodes", self.episodes),
            ("time_elapsed", seconds),
            ("total_timesteps", steps),
        ):
            logger.record(f"time/{name}", int(value), exclude="tensorboard")
        logger.dump(step=steps)

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy of an agent writes to none of the original's files."""
        return type(self), (0, None)
