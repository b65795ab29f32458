"""The generic task's own dynamics, as an agent's `model`."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from srfgp.agents.models import Model
from srfgp.agents.models.base import DEVIATION, ERROR
from srfgp.agents.models.learning.perceptron import evaluate
from srfgp.agents.tasks.generic import world as w
from srfgp.agents.tasks.generic.controls import Controls
from srfgp.agents.tasks.generic.imagination import BLOCK, Imagination

NORMAL = np.sqrt(np.pi / 2)  # a normal's deviation over its mean absolute value


class WorldModel(Model):
    """From an observation and an action to the observation's change per env step, while that action is held.

    Its features are a network's, and its variance is that of a Bayesian last layer on them. The task trains
    it on whole transitions, and saves it.
    """

    def __init__(self, imagination: Imagination, controls: Controls) -> None:
        size = imagination.experience.size
        super().__init__(size + controls.input_size, size)
        self.imagination, self.controls = imagination, controls

    def update(self, X: ArrayLike, Y: ArrayLike) -> None:
        raise ValueError("this model learns from whole transitions: give them to the agent's observe or warm")

    def _split(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        controls = self.controls.from_inputs(X[..., self.output_dim :])
        return self.imagination.states(X[..., : self.output_dim]), self.controls.levers(controls)

    def mean(self, X: ArrayLike) -> np.ndarray:
        (states, levers), world = self._split(self.check_inputs(X)), self.imagination.world
        changes = evaluate(world.dynamics, np.hstack([states, levers, 0 * levers]))
        return world.scales[w.CHANGE_CENTRE] + self.output_scale * changes

    def predict(self, X: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        X = self.check_inputs(X)
        leverages = [self._leverages(X[first : first + BLOCK]) for first in range(0, len(X), BLOCK)]
        return self.mean(X), np.concatenate([[], *leverages])[:, None] * self.noise_variance

    def _leverages(self, X: np.ndarray) -> np.ndarray:
        rollouts, count = self.imagination.rollouts, len(X)
        rollouts.states[:count], rollouts.levers[:count] = self._split(X)
        self.imagination.run(w.ADVANCE, count)
        return np.mean(rollouts.spread[:count].astype(np.float64) ** 2, axis=1)

    @property
    def output_scale(self) -> np.ndarray:
        inverse = self.imagination.world.scales[w.CHANGE_INVERSE]
        return 1 / np.where(inverse > 0, inverse, 1e12)

    @property
    def noise_variance(self) -> np.ndarray:
        return (NORMAL * self.imagination.world.scales[w.ERROR] * self.output_scale) ** 2

    @property
    def learner(self) -> "WorldModel":
        return self

    def learn(self, z: np.ndarray, y: np.ndarray, report: np.ndarray, learning: bool) -> bool:
        """It only reports its surprise, since the task does the learning."""
        leverage, world, unit = self._leverages(z[None])[0], self.imagination.world, self.output_scale
        change = world.dynamics.values[0, world.dynamics.head :][: self.output_dim]
        report[ERROR] = y - world.scales[w.CHANGE_CENTRE] - unit * change
        report[DEVIATION] = NORMAL * np.sqrt(1 + leverage) * world.scales[w.ERROR] * unit
        return False

    def state(self) -> dict[str, Any]:
        return {}

    def restore(self, state: dict[str, Any]) -> None:
        pass
