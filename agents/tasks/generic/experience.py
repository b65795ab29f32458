"""The transitions that the generic agent remembers, and their statistics."""

from typing import Any

import numpy as np

from srfgp.agents.tasks.generic.training import DEPTH, FIELDS, LAST_ENDING, PAID, PREVIOUS
from srfgp.support.lanes import TURN

MAX_TRANSITIONS, MAX_BYTES = 500_000, 128 << 20  # past either, the oldest are forgotten
OPEN_EPISODES = 4096  # whose transitions may arrive in turns, as from a vector env
SURVEYED = 4096  # transitions that statistics are taken from


class Experience:
    """Each transition is linked to the one whose next observation it starts from, if there is one.

    declared: the bounds of the observation space, (2, size).
    """

    def __init__(self, declared: np.ndarray, levers: int) -> None:
        self.declared, self.size = declared, declared.shape[1]
        columns = FIELDS + 2 * self.size + levers
        self.table = np.zeros((min(MAX_TRANSITIONS, MAX_BYTES // (8 * columns)), columns))
        self.before, self.after = (
            slice(FIELDS + k * self.size, FIELDS + (k + 1) * self.size) for k in (0, 1)
        )
        self.count = 0
        # The count, mean, variance, least and most of the rewards of steps that went on, and of last steps.
        self.rewards = np.array([[0, 0, 0, np.inf, -np.inf]] * 2)
        self.range = np.array([[np.inf], [-np.inf]]).repeat(self.size, axis=1)
        self.wraps = np.zeros(self.size, bool)  # which coordinates span one turn, and were seen to wrap
        self._turns = np.flatnonzero(np.abs(declared[1] - declared[0] - TURN) < 0.01)
        self._open: dict[bytes, int] = {}

    @property
    def rows(self) -> np.ndarray:
        return self.table[: self.count]

    def add(
        self, before: np.ndarray, levers: np.ndarray, reward: float, after: np.ndarray, ended: bool
    ) -> None:
        previous, table = self._open.pop(before.tobytes(), -1), self.table
        depth = 1 if previous < 0 else 1 + table[previous % len(table), DEPTH]
        earlier = table[(self.count - 1) % len(table), LAST_ENDING] if self.count else -1
        table[self.count % len(table)] = np.concatenate(
            [(previous, depth, reward, ended, self.count if ended else earlier), before, after, levers]
        )
        if not ended:
            self._open[after.tobytes()] = self.count
            if len(self._open) > OPEN_EPISODES:
                del self._open[next(iter(self._open))]
        for seen in (after,) if depth > 1 else (before, after):
            np.minimum(self.range[0], seen, out=self.range[0])
            np.maximum(self.range[1], seen, out=self.range[1])
        if len(self._turns):
            self.wraps[self._turns] |= np.abs(after - before)[self._turns] > 0.75 * TURN
        count, mean, variance, least, most = self.rewards[int(ended)].tolist()
        share, surprise = 1 / (count + 1), reward - mean
        variance += share * ((1 - share) * surprise**2 - variance)
        self.rewards[int(ended)] = (
            count + 1,
            mean + share * surprise,
            variance,
            min(least, reward),
            max(most, reward),
        )
        self.count += 1

    def change(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        """The short way round, for an angle that wraps."""
        return after - before - TURN * np.rint((after - before) / TURN) * self.wraps

    def survey(self, hold: int) -> tuple[np.ndarray, np.ndarray]:
        """Some observations, and the mean change per step over the `hold` steps that led to each."""
        last = self.rows[np.linspace(len(self.rows) - 1, 0, min(len(self.rows), SURVEYED)).astype(int)]
        first, lengths = last, np.ones((len(last), 1))
        for _ in range(hold - 1):
            linked = first[:, [PREVIOUS]] >= max(self.count - len(self.table), 0)
            first = np.where(linked, self.table[first[:, PREVIOUS].astype(int) % len(self.table)], first)
            lengths += linked
        return last[:, self.after], self.change(first[:, self.before], last[:, self.after]) / lengths

    def pays_for_actions_alone(self) -> bool:
        """Whether a parabola in each lever explains the latest rewards, as it does a mere cost of effort."""
        rows = self.rows[-SURVEYED // 4 :]
        levers, paid = rows[:, self.after.stop :], rows[:, PAID]
        terms = np.hstack([np.ones((len(rows), 1)), levers, levers**2, np.abs(levers)])
        if 2 * terms.shape[1] > len(rows):
            return False
        return bool(np.std(paid - terms @ np.linalg.lstsq(terms, paid)[0]) < 0.01 * paid.std())

    def state(self) -> dict[str, Any]:
        learned = {
            "rows": self.rows.copy(),
            "range": self.range.copy(),
            "wraps": self.wraps.copy(),
            "rewards": self.rewards.copy(),
        }
        return learned | {"count": self.count, "open": np.array(list(self._open.values()), np.int64)}

    def restore(self, state: dict[str, Any]) -> None:
        self.count, self.range, self.wraps = state["count"], state["range"].copy(), state["wraps"].copy()
        self.rows[:], self.rewards[:] = state["rows"], state["rewards"]
        self._open = {self.table[at % len(self.table), self.after].tobytes(): int(at) for at in state["open"]}
