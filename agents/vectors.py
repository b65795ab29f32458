"""Vector envs of Gymnasium and of Stable-Baselines3, as a source of whole transitions."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.wrappers.vector import DictInfoToList

from srfgp.agents.tasks.wrappers import drifting_error, refuse_drifting_scales
from srfgp.envs.datasheet import is_racing


class Outcome(NamedTuple):
    """What followed one env's action."""

    row: int
    reward: float
    following: Any
    terminated: bool
    truncated: bool
    info: dict[str, Any]


def is_vector(env: object) -> bool:
    return isinstance(env, VectorEnv) or (hasattr(env, "step_wait") and hasattr(env, "num_envs"))


def _layers(envs: Any) -> list[Any]:
    """Each wrapper from the outside in, and last the vector env itself."""
    inner = vars(envs).get("venv", vars(envs).get("env"))
    return [envs, *_layers(inner)] if is_vector(inner) else [envs]


def races(envs: Any) -> bool:
    """Whether they are, as far as this process can see, envs that would get the racing task."""
    core = _layers(envs)[-1]
    return hasattr(core, "datasheet") or any(map(is_racing, getattr(core, "envs", ())))


def single(envs: Any) -> gym.Env:
    """An env itself or, for a vector env, one with only the spaces and the spec of one of them."""
    if not is_vector(envs):
        return envs
    env: gym.Env = gym.Env()
    for layer in _layers(envs):
        if getattr(layer, "update_running_mean", False) or (hasattr(layer, "ret_rms") and layer.training):
            raise drifting_error(layer)
        for inner in vars(layer).get("envs", ()):
            refuse_drifting_scales(inner, True)
            env.spec = inner.spec
    env.spec = env.spec or (envs.spec if isinstance(envs, VectorEnv) else None)
    prefix = "single_" * isinstance(envs, VectorEnv)
    env.observation_space = getattr(envs, f"{prefix}observation_space")
    env.action_space = getattr(envs, f"{prefix}action_space")
    return env


def rows_of(batch: Any) -> list[Any]:
    """Copies of the rows of an array, or of nested mappings of arrays."""
    if isinstance(batch, Mapping):
        return [dict(zip(batch, row, strict=True)) for row in zip(*map(rows_of, batch.values()), strict=True)]
    return list(np.array(batch))


class GymnasiumEnvs:
    """`observations` are those to act on next, and `fresh` marks the ones that start an episode."""

    def __init__(self, envs: VectorEnv, seed: int) -> None:
        self.envs = DictInfoToList(envs)
        self.mode = AutoresetMode(envs.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP))
        self.observations = rows_of(envs.reset(seed=seed)[0])
        self.fresh, self._resetting = np.ones(envs.num_envs, bool), np.zeros(envs.num_envs, bool)

    def step(self, actions: np.ndarray) -> list[Outcome]:
        """A step that only resets an env is no transition."""
        batch, rewards, terminated, truncated, infos = self.envs.step(actions)
        self.observations = rows_of(batch)
        outcomes = [
            Outcome(
                i,
                float(rewards[i]),
                info.get("final_obs", seen),
                bool(terminated[i]),
                bool(truncated[i]),
                info,
            )
            for i, (seen, info) in enumerate(zip(self.observations, infos, strict=True))
            if not self._resetting[i]
        ]
        ended = terminated | truncated
        if self.mode == AutoresetMode.NEXT_STEP:
            ended, self._resetting = self._resetting, ended
        elif self.mode == AutoresetMode.DISABLED and ended.any():
            self.observations = rows_of(self.envs.env.reset(options={"reset_mask": ended})[0])
        self.fresh = ended
        return outcomes


class SB3Envs:
    """The same for a `VecEnv`, which resets at once."""

    def __init__(self, envs: Any, seed: int) -> None:
        envs.seed(seed)
        self.envs, self.observations, self.fresh = envs, rows_of(envs.reset()), np.ones(envs.num_envs, bool)

    def step(self, actions: np.ndarray) -> list[Outcome]:
        batch, rewards, self.fresh, infos = self.envs.step(actions)
        self.observations, outcomes = rows_of(batch), []
        for i, (seen, ended, info) in enumerate(zip(self.observations, self.fresh, infos, strict=True)):
            cut = bool(ended and info.get("TimeLimit.truncated"))
            following = info["terminal_observation"] if ended else seen
            outcomes.append(Outcome(i, float(rewards[i]), following, bool(ended) and not cut, cut, info))
        return outcomes


def recorded_columns(data_set: Any) -> list[list[Any]]:
    """A Minari data set's episodes as the five arguments of `warm`."""
    if not hasattr(data_set, "iterate_episodes"):
        raise ValueError("warm takes a Minari data set, or five arguments with a row for each transition")
    columns: list[list[Any]] = [[], [], [], [], []]
    for episode in data_set.iterate_episodes():
        seen = rows_of(episode.observations)
        parts = seen[:-1], episode.actions, episode.rewards, seen[1:], episode.terminations
        for column, part in zip(columns, parts, strict=True):
            column.extend(part)
    return columns
