"""Predicting many rows ahead, given the actions.

Rolling a one-row model out is best where the log holds the whole state. Where it does not, or where feedback
held the system steady, small errors add up without end. So a second model is trained for the horizon itself,
and it is mixed with the rollouts, by how well each has predicted so far.
"""

from collections import deque

import numpy as np
from scipy.optimize import nnls

from srfgp.agents.logs.reader import CHUNK
from srfgp.agents.logs.transitions import Chunk, Transitions
from srfgp.agents.models import SRFGP
from srfgp.agents.models.snapshots import mean_of

STARTS = 32  # of long predictions in each chunk
SEGMENTS = (
    0.0,
    0.02,
    0.35,
    0.65,
    0.85,
    0.95,
    1.0,
)  # of the horizon: the direct model gets each one's mean action
MEMORY = 0.9  # of the weights' evidence, from chunk to chunk
ROUGHNESS = 0.1  # of the changes: overlapping horizons share their noise, which the direct model must not fit
ROOM = 1.2  # a prediction changes no more than this many times the most seen over a horizon


def roll_out(model: SRFGP, transitions: Transitions, inputs: np.ndarray, actions: np.ndarray) -> np.ndarray:
    """The change of state from rows of `inputs` (n, in) under `actions` (n, steps, actions)."""
    inputs, states = inputs.copy(), transitions.states
    total = np.zeros((len(inputs), states))
    for action in actions.swapaxes(0, 1):
        inputs[:, states : states + action.shape[1]] = action
        change = np.nan_to_num(mean_of(model.snapshot, inputs, states))
        transitions.step(inputs, change)
        total += change
    return total


def windows(chunk: Chunk, horizon: int, columns: slice) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Some rows that `horizon` more follow, with the action `columns` from each and the change of state."""
    breaks = np.append(0, np.cumsum(~chunk.linked))
    starts = np.arange(0, min(CHUNK, len(chunk.linked) - horizon), CHUNK // STARTS)
    starts = starts[breaks[starts + horizon] == breaks[starts]]
    steps = starts[:, None] + np.arange(horizon)
    return starts, chunk.inputs[:, columns][steps], chunk.changes[steps].sum(axis=1)


class Forecaster:
    """`weights` (states, 3) are of the two rollouts and the direct model. The rest goes to no change."""

    def __init__(
        self, model: SRFGP, linear: SRFGP, transitions: Transitions, actions: int, horizon: int
    ) -> None:
        self.models, self.transitions, states = (model, linear), transitions, transitions.states
        self._edges = np.unique(np.ceil(np.array(SEGMENTS) * horizon).astype(int))
        inputs = model.input_dim + actions * (len(self._edges) - 1)
        self.direct = SRFGP(inputs, states, model.n_features, seed=model.seed, least_noise=ROUGHNESS)
        self.weights = np.tile([1.0, 0.0, 0.0], (states, 1))
        self._most = np.zeros(states)
        self._evidence = np.zeros((states, 4, 4))  # sums of products of the predictions and the truth
        self._waiting: deque[tuple[int, np.ndarray, np.ndarray]] = deque()

    def _summary(self, inputs: np.ndarray, actions: np.ndarray) -> np.ndarray:
        means = np.add.reduceat(actions, self._edges[:-1], axis=1) / np.diff(self._edges)[:, None]
        return np.hstack([inputs, *means.swapaxes(0, 1)])

    def predict(self, inputs: np.ndarray, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For arguments as in `roll_out`: the forecast, and its parts (n, states, 3)."""
        rollouts = [roll_out(model, self.transitions, inputs, actions) for model in self.models]
        parts = np.dstack([*rollouts, self.direct.mean(self._summary(inputs, actions))])
        return np.sum(self._limited(parts) * self.weights, axis=2), parts

    def _limited(self, changes: np.ndarray) -> np.ndarray:
        return np.clip(changes, -ROOM * self._most[:, None], ROOM * self._most[:, None])

    def expect(self, ends: np.ndarray, inputs: np.ndarray, actions: np.ndarray, outcomes: np.ndarray) -> None:
        """Hold predictions until the rows `ends` are learned. `outcomes` is the parts and the truth."""
        self._waiting.extend(zip(ends, self._summary(inputs, actions), outcomes, strict=True))

    def learn(self, reached: int) -> None:
        """From the predictions that ended by the row `reached`."""
        due = []
        while self._waiting and self._waiting[0][0] <= reached:
            due.append(self._waiting.popleft())
        if not due:
            return
        _, summaries, outcomes = map(np.array, zip(*due, strict=True))
        self.direct.update(summaries, outcomes[:, :, -1])
        self._most = np.maximum(self._most, np.abs(outcomes[:, :, -1]).max(axis=0))
        outcomes = self._limited(outcomes)
        self._evidence = MEMORY * self._evidence + np.einsum("nsi,nsj->sij", outcomes, outcomes)
        for weights, evidence in zip(self.weights, self._evidence, strict=True):
            if evidence[:-1].any():  # least squares among mixtures of the parts and no change
                errors = np.vstack([np.eye(3, 4), np.full(4, -1)])
                products = errors.T @ evidence @ errors / evidence.trace()
                root = np.linalg.cholesky(products + 1e-12 * np.eye(4)).T
                shares = nnls(np.vstack([root, np.ones(4)]), [0, 0, 0, 0, 1])[0]
                weights[:] = shares[:-1] / shares.sum()
