"""An env's spaces as an agent sees them. Wrappers that it cannot work through are refused, with the fix."""

from typing import Any, cast

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike

from srfgp.support.layers import changed_meaning, layers


class BareEnv(gym.Env):
    """Only the spaces, for a system that has no env."""

    def __init__(self, states: int, low: ArrayLike, high: ArrayLike) -> None:
        first, second = (np.array(bound, np.float64).ravel() for bound in (low, high))
        if first.shape != second.shape or not np.all(first <= second):
            raise ValueError(
                f"low and high must be two actions with low at most high, not {low!r} and {high!r}"
            )
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, (states,), np.float64)
        self.action_space = gym.spaces.Box(first, second, dtype=np.float64)

    def reset(self, **_: Any) -> Any:
        raise ValueError("a task from bounds has no env to run: drive the plant with predict and observe")


def real_actions(env: gym.Env) -> Any:
    """`ClipAction` declares no bounds, but those of what it wraps still hold."""
    for layer in layers(env)[:-1]:
        if isinstance(layer, gym.wrappers.ClipAction) and layer.action_space == env.action_space:
            return real_actions(layer.env)
    return env.action_space


def flat_observations(env: gym.Env) -> gym.spaces.Box:
    """The observation space as a vector. A Dict's parts are joined in its own order."""
    space = env.observation_space
    for part in _leaves(space):
        if not isinstance(part, gym.spaces.Box) and part is space:
            raise ValueError(
                f"observations must be a vector or a Dict of them, not a {type(space).__name__}: "
                "wrap the env in gymnasium.wrappers.FlattenObservation"
            )
        if isinstance(part, gym.spaces.Box) and not (part is space) <= len(part.shape) <= 1:
            raise ValueError(
                f"observations must be a vector, not of shape {part.shape}: turn images into a few "
                "state variables, or wrap a small array in gymnasium.wrappers.FlattenObservation"
            )
        if part.shape is None:
            raise ValueError(f"observations cannot hold a {type(part).__name__}: turn it into a vector")
    return cast(gym.spaces.Box, gym.spaces.flatten_space(space))


def _leaves(space: gym.Space) -> list[gym.Space]:
    if isinstance(space, gym.spaces.Dict):
        return [leaf for part in space.values() for leaf in _leaves(part)]
    return [space]


def refuse_drifting_scales(env: gym.Env, learns_reward: bool) -> None:
    drifting = (gym.wrappers.NormalizeObservation, *[gym.wrappers.NormalizeReward] * learns_reward)
    for layer in layers(env):
        if isinstance(layer, drifting) and layer.get_wrapper_attr("update_running_mean"):
            raise drifting_error(layer)


def drifting_error(wrapper: object) -> ValueError:
    return ValueError(
        f"{type(wrapper).__name__} keeps changing its scale, so what a model has learned stops being true: "
        "remove it, since this agent scales its data by itself"
    )


def refuse_changed_meanings(env: gym.Env) -> None:
    """For an env with a datasheet."""
    if found := changed_meaning(env):
        raise ValueError(
            f"{found[0]} changes what the {found[1]} mean, and this task reads them by the datasheet: "
            "remove it, since this agent scales its data by itself"
        )


class StepCheck:
    """Holds an env's first transitions to its datasheet's time step, which a frame skip breaks."""

    def __init__(self, env: gym.Env) -> None:
        self.env, self.last, self.time = env, np.empty(0), 0.0

    def __call__(self, before: np.ndarray, after: np.ndarray) -> bool:
        """Raise a ValueError, or say whether the check is over."""
        if not self.env.has_wrapper_attr("time"):
            return True
        time, dt = self.env.get_wrapper_attr("time"), self.env.get_wrapper_attr("datasheet").dt
        if (joined := np.array_equal(before, self.last)) and time - self.time > 1.5 * dt:
            raise ValueError(
                f"each step of this env covers {time - self.time:.3g} s, and its datasheet says {dt:g} s: "
                "remove the frame skip, and make the env with a longer dt instead"
            )
        self.last, self.time = after, time
        return joined
