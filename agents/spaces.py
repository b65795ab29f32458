"""Which envs an agent takes, and the checks on what comes out of them."""

import copy
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import Env
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete, Space, flatten

from srfgp.agents.tasks.base import Transition
from srfgp.agents.tasks.wrappers import flat_observations, real_actions


class Spaces:
    def __init__(self, env: Env) -> None:
        if not isinstance(env, Env):
            raise ValueError(
                f"an agent needs a Gymnasium env, as from gym.make(...), or a vector env, not {env!r}"
            )
        observations = flat_observations(env)
        self.parts = env.observation_space if isinstance(env.observation_space, Dict) else None
        self.copy = copy.deepcopy if self.parts else np.array  # of an observation
        self.actions: Any = real_actions(env)
        if not isinstance(self.actions, Box | Discrete | MultiDiscrete):
            raise ValueError(
                f"actions must be a Box, Discrete or MultiDiscrete, not {self.actions}: add an ActionWrapper"
            )
        if isinstance(self.actions, Box) and not self.actions.is_bounded():
            raise ValueError("actions are unbounded: give env.action_space the limits of your actuators")
        self.size, self._box = observations.shape[0], isinstance(self.actions, Box)
        self._whole = not np.issubdtype(self.actions.dtype, np.floating)
        if isinstance(self.actions, Box):  # ufuncs on mixed types are slow
            self._low, self._high = np.array([self.actions.low, self.actions.high], np.float64)
        both = observations, self.actions
        plain = all(len(space.shape or ()) == 1 and space.dtype.kind == "f" for space in both)
        self.vectors = [(space.shape, space.dtype) for space in both if plain]  # if both are float vectors
        self.example = np.clip(np.ones(self.size), observations.low, observations.high)

    def observations(self, values: Any, name: str = "observation", rows: bool = False) -> np.ndarray:
        if self.parts and isinstance(values, Mapping):
            values = _joined(name, self.parts, values)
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
        if not self._box and not (np.array_equal(array, whole := self.fitted(array)) and whole in space):
            raise ValueError(f"action {values!r} is not in {space}")
        return self.fitted(array)

    def fitted(self, values: np.ndarray) -> np.ndarray:
        """Finite values of the right number as an action."""
        space = self.actions
        values = (np.rint(values) if self._whole else values).reshape(space.shape)
        if not self._box:
            return values.astype(space.dtype)[()]
        return np.minimum(np.maximum(values, self._low), self._high).astype(space.dtype)

    def may_be_clipped(self, action: np.ndarray) -> bool:
        space = self.actions
        return self._box and bool(np.any((action == space.low.ravel()) | (action == space.high.ravel())))

    def random_action(self, rng: np.random.Generator) -> np.ndarray:
        space = self.actions
        if isinstance(space, Box):
            return self.action(rng.uniform(space.low - self._whole / 2, space.high + self._whole / 2))
        return self.action(space.start + rng.integers(space.n if isinstance(space, Discrete) else space.nvec))

    def transition(
        self, observation: Any, action: Any, reward: Any, following: Any, ended: Any
    ) -> Transition:
        single = isinstance(reward, float) and type(ended) is bool  # the usual case, and quick to tell
        if (not single and (np.ndim(reward) or np.ndim(ended))) or not math.isfinite(reward):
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


def _joined(name: str, space: Space, values: Any) -> np.ndarray:
    """One observation of a Dict space as a vector, or a batch of them as rows."""
    if isinstance(space, Dict):
        if not isinstance(values, Mapping) or set(values) != set(space.keys()):
            raise ValueError(f"{name} must be a dict with the keys {list(space.keys())}")
        parts = [_joined(f"{name}[{key!r}]", part, values[key]) for key, part in space.items()]
        if len({part.shape[:-1] for part in parts}) > 1:
            raise ValueError(f"the parts of {name} have different numbers of rows")
        return np.concatenate(parts, axis=-1)
    array, shape = _finite(name, values), space.shape or ()
    batch = array.shape[: array.ndim - len(shape)]
    if array.shape != batch + shape or len(batch) > 1:
        raise ValueError(f"{name} must have shape {shape}, or be rows of that, not {array.shape}")
    if isinstance(space, Box):
        return array.reshape(*batch, -1)
    rows = array.reshape(-1, *shape).astype(space.dtype)
    if not all(row in space for row in rows):
        raise ValueError(f"{name} is not in {space}")
    return np.reshape([flatten(space, row) for row in rows], (*batch, -1))


def _finite(name: str, values: Any) -> np.ndarray:
    try:
        array = np.array(values, np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be an array of numbers ({error})") from None
    if not math.isfinite(np.vdot(array, array)):
        raise ValueError(f"{name} holds NaN or infinity")
    return array
