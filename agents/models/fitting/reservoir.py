"""A bounded store of samples that covers the inputs seen, however unevenly they were visited."""

from typing import Any

import numpy as np

from srfgp.agents.models.records import copy_into
from srfgp.support.jit import formula, hot

STRIDE = 389  # a prime: stored samples are challenged in an order that jumps along the trajectory


class Reservoir:
    """Once it is full, each new sample challenges a stored one, and the more isolated of the two stays."""

    def __init__(self, input_dim: int, output_dim: int, capacity: int) -> None:
        self.capacity = capacity
        self.seen = 0
        self._inputs = np.zeros((input_dim, capacity))
        self._targets = np.zeros((capacity, output_dim))
        self._distances = np.zeros(capacity)

    def __len__(self) -> int:
        return min(self.seen, self.capacity)

    @property
    def X(self) -> np.ndarray:
        return self._inputs[:, : len(self)].T.copy()

    @property
    def Y(self) -> np.ndarray:
        return self._targets[: len(self)]

    def offer(self, X: np.ndarray, Y: np.ndarray, spread: np.ndarray) -> np.ndarray:
        """Return the slot that each sample took, or -1. Distances are in units of `spread` (in,)."""
        slots = np.empty(len(X), np.int64)
        _offer(self._inputs, self._targets, self._distances, self.seen, X, Y, spread, slots)
        self.seen += len(X)
        return slots

    def _arrays(self) -> dict[str, np.ndarray]:
        return {"inputs": self._inputs, "targets": self._targets}

    def state(self) -> dict[str, Any]:
        return {"seen": self.seen} | {name: array.copy() for name, array in self._arrays().items()}

    def restore(self, state: dict[str, Any]) -> None:
        copy_into(self._arrays(), state)
        self.seen = int(state["seen"])


@formula
def _isolation(
    inputs: np.ndarray, point: np.ndarray, spread: np.ndarray, skip: int, distances: np.ndarray
) -> float:
    """The squared distance from `point` to the nearest stored input other than `skip`."""
    for slot in range(len(distances)):
        distances[slot] = 0.0
    for i in range(len(point)):
        value, unit = point[i], 1 / spread[i]
        for slot in range(len(distances)):
            distances[slot] += ((inputs[i, slot] - value) * unit) ** 2
    distances[skip] = np.inf
    nearest = np.inf
    for slot in range(len(distances)):
        if distances[slot] < nearest:
            nearest = distances[slot]
    return nearest


@hot
def _offer(
    inputs: np.ndarray,
    targets: np.ndarray,
    distances: np.ndarray,
    seen: int,
    X: np.ndarray,
    Y: np.ndarray,
    spread: np.ndarray,
    slots: np.ndarray,
) -> None:
    capacity = len(targets)
    for row in range(len(X)):
        slot = seen + row
        if slot >= capacity:
            slot = slot * STRIDE % capacity
            stored = _isolation(inputs, inputs[:, slot], spread, slot, distances)
            if _isolation(inputs, X[row], spread, slot, distances) <= stored:
                slots[row] = -1
                continue
        for i in range(X.shape[1]):
            inputs[i, slot] = X[row, i]
        for o in range(Y.shape[1]):
            targets[slot, o] = Y[row, o]
        slots[row] = slot
