"""Lets Stable-Baselines3 train on a Gymnasium vector env, which it otherwise refuses."""

import copy
from functools import cached_property
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import SyncVectorEnv, VectorEnv
from stable_baselines3.common.vec_env import VecEnv

from srfgp.baselines.comparison.meter import MeteredEnv, MeteredVectorEnv
from srfgp.baselines.sb3_view import View


def copies(env: gym.Env, count: int) -> VectorEnv:
    """`count` envs like `env`: its native vector form where that is the same env, else copies in a loop."""
    if isinstance(env, MeteredEnv):
        return MeteredVectorEnv(copies(env.env, count), env.meter)
    spec = env.spec
    if (
        spec is not None
        and spec.vector_entry_point
        and not (spec.additional_wrappers or spec.kwargs.get("plant"))
    ):
        return gym.make_vec(spec, count, vectorization_mode="vector_entry_point", render_mode=None)
    return SyncVectorEnv([lambda: copy.deepcopy(env)] * count, copy=False)


class SB3VecEnv(VecEnv):
    """SB3's view of `count` copies of `env`, which are made when training starts.

    Gymnasium resets a finished env on the next step; SB3 wants it done at once.
    `crash_penalty` is taken off the reward of a step that terminates.
    """

    def __init__(self, env: gym.Env, count: int, view: View, crash_penalty: float = 0.0) -> None:
        self.env, self.view, self.crash_penalty = env, view, crash_penalty
        super().__init__(count, view.space, env.action_space)

    @cached_property
    def envs(self) -> VectorEnv:
        return copies(self.env, self.num_envs)

    def reset(self) -> np.ndarray:
        self._observations, _ = self.envs.reset(seed=self._seeds[0])  # env i takes seed + i in both libraries
        self._reset_seeds()
        return self.view.inputs(self._observations)

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = self.view.actions(self._observations, actions)

    def step_wait(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[dict[str, Any]]]:
        self._observations, rewards, terminated, truncated, _ = self.envs.step(self._actions)
        rows, done = self.view.inputs(self._observations), terminated | truncated
        rewards = (rewards - self.crash_penalty * terminated).astype(np.float32)
        infos: list[dict[str, Any]] = [{} for _ in range(self.num_envs)]
        if done.any():
            for i in np.flatnonzero(done):
                infos[i] = {"terminal_observation": rows[i].copy(), "TimeLimit.truncated": not terminated[i]}
            self._observations, _ = self.envs.reset(options={"reset_mask": done.copy()})
            rows[done] = self.view.inputs(self._observations[done])
        return rows, rewards, done, infos

    def close(self) -> None:
        self.envs.close()

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        return [getattr(self.env, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        raise NotImplementedError("a vector env has no single envs to change")

    def env_method(self, method_name: str, *args: Any, indices: Any = None, **kwargs: Any) -> list[Any]:
        raise NotImplementedError("a vector env has no single envs to call")

    def env_is_wrapped(self, wrapper_class: type[gym.Wrapper], indices: Any = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]
