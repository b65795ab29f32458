"""From a log's rows to a model's samples: angles that wrap, and the history that each row is given."""

from typing import NamedTuple

import numpy as np

from srfgp.agents.logs.reader import CHUNK
from srfgp.agents.logs.resample import ROUNDING, TURNS, WRAP

MIDDLING = 0.3  # of a turn. A column that has jumped further, but not by a whole turn, is no angle.


class Chunk(NamedTuple):
    """The first CHUNK rows are new, and the rest look ahead."""

    inputs: np.ndarray  # (rows, in): the state, the action and the history
    changes: np.ndarray  # (rows, states), by the next row, or 0 at a break
    linked: np.ndarray  # (rows,), whether the next row follows on

    @property
    def samples(self) -> tuple[np.ndarray, np.ndarray]:
        taken = np.flatnonzero(self.linked[:CHUNK])
        return self.inputs[taken], self.changes[taken]


class Transitions:
    """Turns the reader's chunks, in order, into `Chunk`s."""

    def __init__(self, states: int, history: int) -> None:
        self.states = states
        self.turn, self._low = np.zeros(states), np.zeros(states)  # of each angle's range, and 0 for others
        self._bounds = np.full((2, states), [[np.inf], [-np.inf]])
        self._jumpy = np.zeros((len(TURNS), states), bool)
        self._earlier = np.zeros(history * states)  # the changes that led to the next chunk, latest first

    def __call__(self, rows: np.ndarray, linked: np.ndarray) -> Chunk:
        linked = np.append(linked[:-1], False)
        steps = np.flatnonzero(linked)
        before, after = rows[steps, : self.states], rows[steps + 1, : self.states]
        self._find_angles(before, after)
        changes, length = np.zeros((len(rows), self.states)), len(self._earlier)
        changes[steps] = self._wrapped(after - before, -self.turn / 2)
        earlier = np.zeros((len(rows) + 1, length))
        earlier[0] = self._earlier
        for first in range(0, length, self.states):  # each lag from the one before; a break clears them
            source = earlier[:-1, first - self.states : first] if first else changes
            earlier[1:, first : first + self.states] = source * linked[:, None]
        self._earlier = earlier[min(CHUNK, len(rows))]
        return Chunk(np.hstack([rows, earlier[:-1]]), changes, linked)

    def _find_angles(self, before: np.ndarray, after: np.ndarray) -> None:
        """An angle stays within one turn, and its only large jumps are by about that."""
        values = np.vstack([before, after])
        self._bounds[0] = np.minimum(self._bounds[0], values.min(axis=0, initial=np.inf))
        self._bounds[1] = np.maximum(self._bounds[1], values.max(axis=0, initial=-np.inf))
        for turn, jumpy in zip(TURNS, self._jumpy, strict=True):
            jumps, low = np.abs(after - before) / turn, np.where(self._bounds[0] < -ROUNDING, -turn / 2, 0.0)
            jumpy |= np.any((jumps > MIDDLING) & (jumps < 1 - MIDDLING), axis=0)
            possible = ~jumpy & (self._bounds[0] > low - ROUNDING) & (self._bounds[1] < low + turn + ROUNDING)
            found = possible & np.any(jumps > 1 - WRAP, axis=0)
            self.turn[(self.turn == turn) & ~possible] = 0.0
            self.turn[found], self._low[found] = turn, low[found]

    def _wrapped(self, values: np.ndarray, low: np.ndarray) -> np.ndarray:
        return np.where(self.turn > 0, (values - low) % np.where(self.turn > 0, self.turn, 1) + low, values)

    def step(self, inputs: np.ndarray, change: np.ndarray) -> None:
        """Move the state and the history in rows of `inputs` on by `change`."""
        states, length = self.states, len(self._earlier)
        inputs[:, :states] = self._wrapped(inputs[:, :states] + change, self._low)
        if length:
            inputs[:, -length:] = np.hstack([change, inputs[:, -length:]])[:, :length]
