"""Between a planner's continuous control, the env's action and the model's input."""

from typing import Any

import numpy as np
from gymnasium.spaces import Box

MAX_CHOICES = 1000


class Controls:
    """A Box is flattened. A Discrete action is one number, rounded, which the model sees one-hot.

    An integer Box is rounded too.
    """

    def __init__(self, space: Any) -> None:
        self.shape, self.choices = space.shape, 0 if isinstance(space, Box) else int(space.n)
        if self.choices > MAX_CHOICES:
            raise ValueError(f"{space} has too many actions to model; the limit is {MAX_CHOICES:,}")
        if self.choices:
            self.first = int(space.start)
            self.low, self.high = np.array([-0.499]), np.array([self.choices - 0.501])
        else:
            self.low, self.high = (bound.astype(np.float64).ravel() for bound in (space.low, space.high))
        self.rounded = bool(self.choices) or not np.issubdtype(space.dtype, np.floating)
        self.bounds = np.append(self.low, self.high)
        if self.rounded and not self.choices:  # so that the end values get their share
            self.low, self.high = self.low - 0.499, self.high + 0.499
        self.input_size = max(self.choices - 1, 1) if self.choices else len(self.low)

    def inputs(self, u: np.ndarray) -> np.ndarray:
        """The model's input for controls (nu, ...). The first choice is all zeros."""
        if not self.choices:
            return np.rint(u) if self.rounded else u
        return np.equal.outer(np.arange(1, self.input_size + 1), np.rint(u[0])).astype(np.float64)

    def actions(self, u: np.ndarray) -> np.ndarray:
        """The env's action for each of the controls (nu, ...), with the action's own axes last."""
        if self.choices:
            return self.first + np.rint(u[0]).astype(np.int64)
        return self.inputs(u).T.reshape(*u.shape[1:], *self.shape)

    def control(self, action: np.ndarray) -> np.ndarray:
        return np.ravel(action - self.first if self.choices else action).astype(np.float64)
