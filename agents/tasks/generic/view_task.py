"""The generic task on a track, given what the model-free baselines are given."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box

from srfgp.agents.models import Model, Surprise
from srfgp.agents.tasks.base import Transition
from srfgp.agents.tasks.generic.equations import GenericEquations
from srfgp.agents.tasks.generic.task import GenericTask
from srfgp.agents.tasks.view import DriverView
from srfgp.agents.tasks.wrappers import refuse_changed_meanings


class ViewTask(GenericTask):
    """It learns how a `DriverView` changes, the reward and where episodes end. It knows no kinematics.

    `options` are `GenericTask`'s.
    """

    def __init__(self, env: gym.Env, **options: Any) -> None:
        self.view = DriverView(env)
        refuse_changed_meanings(env)
        size = len(self._seen(np.zeros(self.view.sheet.observation_size)))
        viewed: gym.Wrapper = gym.Wrapper(env)
        viewed.observation_space = Box(-np.inf, np.inf, (size,))
        super().__init__(viewed, **options)

    def _seen(self, observation: np.ndarray) -> np.ndarray:
        return self.view.inputs(observation[None])[0].astype(np.float64)

    def _viewed(self, transition: Transition) -> Transition:
        before, action, reward, after, terminated = transition
        output = self.view.outputs(before[None], action[None])[0]
        return Transition(self._seen(before), output, reward, self._seen(after), terminated)

    def pose(
        self, observation: np.ndarray, model: Model, horizon: int, exploring: bool
    ) -> tuple[GenericEquations, np.ndarray]:
        return super().pose(self._seen(observation), model, horizon, exploring)

    def sample(self, transition: Transition) -> tuple[np.ndarray, np.ndarray] | None:
        self._transition = self._viewed(transition)
        return super().sample(self._transition)

    def observe(self, transition: Transition, surprise: Surprise | None, learning: bool) -> None:
        super().observe(self._transition, surprise, learning)

    def policy(self, observation: np.ndarray) -> np.ndarray:
        return self.view.actions(observation[None], super().policy(self._seen(observation))[None])[0]

    def action(self, start: np.ndarray, control: np.ndarray) -> Any:
        return self.view.actions(self.view.velocities(start[None]), control[None])[0]
