"""Makes an env that a user has named, with one plain message if that fails."""

from collections.abc import Callable
from typing import Any

import gymnasium as gym


def make_env(env: str | Callable[..., gym.Env], **options: Any) -> gym.Env:
    try:
        return env(**options) if callable(env) else gym.make(env, **options)
    except (gym.error.Error, TypeError) as error:
        raise ValueError(f"cannot make the env {env!r}: {str(error).split(' was raised from')[0]}") from error
