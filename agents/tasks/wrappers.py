"""Wrappers that an agent cannot work through, refused with the reason and the fix."""

from typing import Any

import gymnasium as gym
import numpy as np

from srfgp.support.layers import changed_meaning, layers

CHECKED_STEPS = 3


def real_actions(env: gym.Env) -> Any:
    """`ClipAction` declares no bounds, but those of what it wraps still hold."""
    for layer in layers(env)[:-1]:
        if isinstance(layer, gym.wrappers.ClipAction) and layer.action_space == env.action_space:
            return real_actions(layer.env)
    return env.action_space


def refuse_drifting_scales(env: gym.Env, learns_reward: bool) -> None:
    drifting = (gym.wrappers.NormalizeObservation, *[gym.wrappers.NormalizeReward] * learns_reward)
    for layer in layers(env):
        if isinstance(layer, drifting) and layer.update_running_mean:
            raise ValueError(
                f"{type(layer).__name__} keeps changing its scale, so what a model has learned stops being true: "
                "remove it, since this agent scales its data by itself"
            )


def refuse_changed_meanings(env: gym.Env) -> None:
    """For an env with a datasheet."""
    if found := changed_meaning(env):
        raise ValueError(
            f"{found[0]} changes what the {found[1]} mean, and the racing task reads them by the datasheet: "
            "remove it, since this agent scales its data by itself"
        )


class StepCheck:
    """Holds the first transitions of an env with a datasheet to its time step, which a frame skip breaks."""

    def __init__(self, env: gym.Env) -> None:
        self.env, self.checked, self.last, self.time = env, 0, np.empty(0), 0.0

    def __call__(self, before: np.ndarray, after: np.ndarray) -> bool:
        """Raise a ValueError, or say whether enough have been seen."""
        if not self.env.has_wrapper_attr("time"):
            return True
        time, dt = self.env.get_wrapper_attr("time"), self.env.get_wrapper_attr("datasheet").dt
        if np.array_equal(before, self.last):
            if time - self.time > 1.5 * dt:
                raise ValueError(
                    f"each step of this env covers {time - self.time:.3g} s, and its datasheet says {dt:g} s: "
                    "remove the frame skip, and make the env with a longer dt instead"
                )
            self.checked += 1
        self.last, self.time = after, time
        return self.checked >= CHECKED_STEPS
