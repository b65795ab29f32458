"""Makes an env that a user has named, and says what it is made of."""

import math
from collections.abc import Callable
from typing import Any

import gymnasium as gym

from srfgp.support.layers import layers


def make_env(env: str | Callable[..., gym.Env], **options: Any) -> gym.Env:
    try:
        return env(**options) if callable(env) else gym.make(env, **options)
    except (gym.error.Error, TypeError) as error:
        raise ValueError(f"cannot make the env {env!r}: {str(error).split(' was raised from')[0]}") from error


def time_limit(env: gym.Env) -> float:
    """Steps, or infinity. `env.spec` has only the outermost limit, and only for a registered env."""
    limits = [layer._max_episode_steps for layer in layers(env) if isinstance(layer, gym.wrappers.TimeLimit)]
    return min(limits, default=math.inf)
