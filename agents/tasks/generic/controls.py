"""Between a planner's continuous control, the env's action, a model's input and the networks' levers."""

from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete

MAX_CHOICES = 1000


class Controls:
    """A Box is flattened, and an integer one is rounded.

    Each choice of a Discrete or a MultiDiscrete is one number, rounded, which a model sees one-hot.
    Levers lie within ±1: one for each number of a Box, or one for each option of each choice.
    """

    def __init__(self, space: Any) -> None:
        self.shape, self.box = space.shape, isinstance(space, Box)
        self.rounded = not np.issubdtype(space.dtype, np.floating)
        if self.box:
            self.choices = self.owners = self.options = np.empty(0, np.int64)
            self.low, self.high = (bound.astype(np.float64).ravel() for bound in (space.low, space.high))
            self.middle, self.half = (self.low + self.high) / 2, (self.high - self.low) / 2
            self.input_size, self.bounds = len(self.low), np.append(self.low, self.high)
            self.kinds = np.array([2 * self.half * self.rounded, 0 * self.half], np.int64)  # `World.levers`
            self.low, self.high = self.low - 0.499 * self.rounded, self.high + 0.499 * self.rounded
            return
        self.choices = np.ravel(space.n if isinstance(space, Discrete) else space.nvec).astype(np.int64)
        if self.choices.sum() > MAX_CHOICES:
            raise ValueError(f"{space} has too many actions to model; the limit is {MAX_CHOICES:,}")
        self.first = np.ravel(space.start).astype(np.int64)
        self.low, self.high = np.full(len(self.choices), -0.499), self.choices - 0.501
        self.bounds = np.append(self.low, self.high)
        self._owners = np.repeat(np.arange(len(self.choices)), self.choices)  # of each lever
        self._options = np.concatenate([np.arange(count) for count in self.choices])
        self.kinds = np.array([0 * self._options, self.choices[self._owners] * (self._options == 0)])
        shown = (self._options > 0) | (self.choices[self._owners] == 1)  # a first option is all zeros
        self.owners, self.options = self._owners[shown], np.maximum(self._options[shown], 1)  # of each input
        self.input_size = len(self.options)

    def inputs(self, u: np.ndarray) -> np.ndarray:
        """The model's input for controls (nu, ...)."""
        if self.box:
            return np.rint(u) if self.rounded else u
        return (self.options == np.rint(u[self.owners]).T).T.astype(np.float64)

    def actions(self, u: np.ndarray) -> np.ndarray:
        """The env's action for each of the controls (nu, ...), with the action's own axes last."""
        values = self.inputs(u).T if self.box else self.first + np.rint(u.T).astype(np.int64)
        return values.reshape((*u.shape[1:], *self.shape))

    def control(self, action: np.ndarray) -> np.ndarray:
        return np.ravel(action).astype(np.float64) - (0 if self.box else self.first)

    def levers(self, controls: np.ndarray) -> np.ndarray:
        """For rows of controls."""
        if not self.box:
            return 2.0 * (np.rint(controls[..., self._owners]) == self._options) - 1
        return (self.inputs(controls) - self.middle) / np.maximum(self.half, 1e-300)

    def from_levers(self, levers: np.ndarray) -> np.ndarray:
        """The controls nearest to rows of levers."""
        if self.box:
            return self.inputs(self.middle + self.half * levers)
        groups = np.split(levers, np.cumsum(self.choices)[:-1], axis=-1)
        return np.stack([group.argmax(axis=-1) for group in groups], axis=-1).astype(np.float64)

    def from_inputs(self, inputs: np.ndarray) -> np.ndarray:
        """The controls behind rows of a model's inputs."""
        if self.box:
            return inputs
        return inputs @ (self.options[:, None] * np.eye(len(self.choices))[self.owners])
