"""Which envs an agent takes, and the checks on what comes out of them."""

import math
from typing import Any

import numpy as np
from gymnasium import Env
from gymnasium.spaces import Box, Discrete

from srfgp.agents.tasks.base import Transition


class Spaces:
    def __init__(self, env: Any) -> None:
        if not isinstance(env, Env):
            raise ValueError(f"an agent needs one Gymnasium env, as from gym.make(...), not {env!r}")
        observations = env.observation_space
        self.actions: Any = env.action_space
        if not isinstance(observations, Box):
            raise ValueError(
                f"observations must be a vector, not a {type(observations).__name__}: "
                "wrap the env in gymnasium.wrappers.FlattenObservation"
            )
        if len(observations.shape) != 1:
            raise ValueError(
                f"observations must be a vector, not of shape {observations.shape}: turn images into a few "
                "state variables, or wrap a small array in gymnasium.wrappers.FlattenObservation"
            )
        if not isinstance(self.actions, Box | Discrete):
            raise ValueError(f"actions must be a Box or Discrete, not {self.actions}: add an ActionWrapper")
        if isinstance(self.actions, Box) and not self.actions.is_bounded():
            raise ValueError("actions are unbounded: give env.action_space the limits of your actuators")
        self.size = observations.shape[0]

    def observations(self, values: Any, name: str = "observation", rows: bool = False) -> np.ndarray:
        array = _finite(name, values)
        if array.shape[-1:] != (self.size,) or array.ndim > 1 + rows:
            shapes = f"({self.size},) or (n, {self.size})" if rows else f"({self.size},)"
            raise ValueError(f"{name} must have shape {shapes}, not {array.shape}")
        return array

    def action(self, values: Any) -> np.ndarray:
        """`values` as the env takes them: of its type, and clipped to its bounds."""
        array, space = _finite("action", values), self.actions
        if array.shape != space.shape:
            raise ValueError(f"action must have shape {space.shape}, not {array.shape}")
        if isinstance(space, Box):
            return np.minimum(np.maximum(array.astype(space.dtype), space.low), space.high)
        if array != int(array) or int(array) not in space:
            raise ValueError(f"action {values!r} is not in {space}")
        return array.astype(space.dtype)[()]

    def random_action(self, rng: np.random.Generator) -> np.ndarray:
        space = self.actions
        if isinstance(space, Box):
            return self.action(rng.uniform(space.low, space.high))
        return self.action(space.start + rng.integers(space.n))

    def transition(
        self, observation: Any, action: Any, reward: Any, following: Any, ended: Any
    ) -> Transition:
        if np.ndim(reward) or np.ndim(ended) or not math.isfinite(reward):
            raise ValueError(
                f"reward must be one finite number and terminated one flag, not {reward}, {ended}"
            )
        return Transition(
            self.observations(observation),
            self.action(action),
            float(reward),
            self.observations(following, "next_observation"),
            bool(ended),
        )


def _finite(name: str, values: Any) -> np.ndarray:
    try:
        array = np.array(values, np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be an array of numbers ({error})") from None
    if not math.isfinite(np.vdot(array, array)):
        raise ValueError(f"{name} holds NaN or infinity")
    return array
