"""Looking through Gymnasium's wrappers."""

import gymnasium as gym


def layers(env: gym.Env) -> list[gym.Env]:
    """Each wrapper from the outside in, and last the env itself."""
    return [env, *layers(env.env)] if isinstance(env, gym.Wrapper) else [env]


def changed_meaning(env: gym.Env) -> tuple[str, str] | None:
    """The name of a wrapper whose space is not that of what it wraps, and "observations" or "actions"."""
    for outer, inner in zip(layers(env), layers(env)[1:], strict=False):
        if outer.observation_space != inner.observation_space:
            return type(outer).__name__, "observations"
        if outer.action_space != inner.action_space and not isinstance(outer, gym.wrappers.ClipAction):
            return type(outer).__name__, "actions"
    return None
