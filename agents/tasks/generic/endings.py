"""Learns where episodes end from a handful of endings.

Most envs end when one coordinate passes a threshold. So an ending that lies outside the range of all the
states that went on is put down to that side of the range, with as few sides as explain all endings. Any
other ending marks a small ball as dangerous.
"""

from typing import Any

import numpy as np

MAX_ENDINGS = 200  # the latest are kept
MAX_BALLS = 20
WALL_WIDTH = 0.1  # of a coordinate's range: the hazard rises over about this much
BALL_RADIUS = 0.05  # of the ranges, as a root mean square


class Endings:
    def __init__(self, size: int) -> None:
        self.range = np.array([np.full(size, np.inf), np.full(size, -np.inf)])  # of states that went on
        self.states = np.empty((0, size))
        self._explain()

    def observe(self, state: np.ndarray, terminated: bool) -> None:
        if terminated:
            self.states = np.vstack([self.states[1 - MAX_ENDINGS :], state])
        elif (state < self.range[0]).any() or (state > self.range[1]).any():
            self.range = np.array([np.minimum(self.range[0], state), np.maximum(self.range[1], state)])
        else:
            return
        self._explain()

    def _explain(self) -> None:
        low, high = self.range
        self.span = np.where(high > low, high - low, np.inf)  # a constant coordinate counts for nothing
        self.walls: list[tuple[int, int]] = []  # (0 for the low side or 1 for the high, coordinate)
        beyond = np.stack([low - self.states, self.states - high], axis=1)  # (endings, 2, size)
        unexplained = np.ones(len(self.states), bool)
        while (outside := beyond[unexplained] > 0).any():
            # A tie goes to the side passed by least: a threshold is noticed as soon as it is crossed.
            overshoot = np.where(outside, np.minimum(beyond[unexplained], 1e30) / self.span, 0.0)
            votes = (outside / (1 + 0.01 * overshoot)).sum(axis=0)
            side, coordinate = divmod(int(votes.argmax()), len(low))
            self.walls.append((side, coordinate))
            unexplained &= beyond[:, side, coordinate] <= 0
        self.balls = self.states[unexplained][-MAX_BALLS:]

    def hazard(self, states: np.ndarray) -> Any:
        """About the chance that each of `states` (size, ...) ends the episode. It is smooth."""
        total: Any = 0.0
        for side, coordinate in self.walls:
            past = (
                (states[coordinate] - self.range[side, coordinate]) * (2 * side - 1) / self.span[coordinate]
            )
            total = total + 0.5 + 0.5 * np.tanh(past / WALL_WIDTH)
        if len(self.balls):
            points, balls = states.T / self.span, self.balls / self.span
            squared = np.sum(points**2, axis=-1)[..., None] - 2 * points @ balls.T + np.sum(balls**2, axis=1)
            total = total + np.exp(-squared.min(axis=-1) / (2 * len(self.span) * BALL_RADIUS**2))
        return total

    def remoteness(self, states: np.ndarray, centre: np.ndarray) -> Any:
        """The mean squared distance from `centre`, in ranges. Limits not yet met lie far out."""
        return np.mean(((states.T - centre) / self.span) ** 2, axis=-1)

    def state(self) -> dict[str, Any]:
        return {"range": self.range, "states": self.states}

    def restore(self, state: dict[str, Any]) -> None:
        self.range, self.states = state["range"], state["states"]
        self._explain()
