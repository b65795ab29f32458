"""Lets Stable-Baselines3 train on a Gymnasium vector env, which it otherwise refuses."""

import copy
import time
from functools import cached_property
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.utils.env_match import check_environments_match
from gymnasium.vector import SyncVectorEnv, VectorEnv
from gymnasium.wrappers.vector import DictInfoToList
from stable_baselines3.common.vec_env import VecEnv

from srfgp.baselines.comparison.meter import MeteredEnv, MeteredVectorEnv
from srfgp.baselines.sb3_view import View
from srfgp.envs.vector import native_copies

PROBE_STEPS = 200  # random steps in which a copy must equal its original


def copies(env: gym.Env, count: int) -> VectorEnv:
    """`count` envs that behave as `env` does now. Its spec would miss any change made to it since."""
    if isinstance(env, MeteredEnv):
        return MeteredVectorEnv(copies(env.env, count), env.meter)
    if native := native_copies(env, count):
        return native
    if count == 1:
        return SyncVectorEnv([lambda: _Borrowed(env)], copy=False)
    if isinstance(core := env.unwrapped, gym.utils.EzPickle):  # copied from its constructor's arguments alone
        try:
            with copy.deepcopy(core) as twin:
                check_environments_match(core, twin, PROBE_STEPS, skip_render=True, info_comparison="skip")
        except AssertionError:
            raise ValueError(f"a copy of {core} behaves differently, so train with n_envs=1") from None
    return SyncVectorEnv([lambda: copy.deepcopy(env)] * count, copy=False)


class _Borrowed(gym.Wrapper):
    def close(self) -> None:
        """Only its owner closes the env."""


class SB3VecEnv(VecEnv):
    """SB3's view of `count` copies of `env`, which are made when training starts.

    Gymnasium resets a finished env on the next step; SB3 wants it done at once.
    `crash_penalty` is taken off the reward of a step that terminates, but not off the returns that SB3 logs.
    """

    def __init__(self, env: gym.Env, count: int, view: View, crash_penalty: float = 0.0) -> None:
        self.env, self.view, self.crash_penalty = env, view, crash_penalty
        super().__init__(count, view.space, env.action_space)

    @cached_property
    def envs(self) -> DictInfoToList:
        return DictInfoToList(copies(self.env, self.num_envs))

    def reset(self) -> np.ndarray:
        # Env i takes seed + i in both libraries.
        self._observations, self.reset_infos = self.envs.reset(seed=self._seeds[0])
        self._reset_seeds()
        self._returns, self._lengths = np.zeros(self.num_envs), np.zeros(self.num_envs, int)
        self._began = time.time()
        return self.view.inputs(self._observations)

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = self.view.actions(self._observations, actions)

    def step_wait(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[dict[str, Any]]]:
        self._observations, rewards, terminated, truncated, infos = self.envs.step(self._actions)
        rows, done = self.view.inputs(self._observations), terminated | truncated
        self._returns += rewards
        self._lengths += 1
        rewards = (rewards - self.crash_penalty * terminated).astype(np.float32)
        if done.any():
            self._observations, starts = self.envs.reset(options={"reset_mask": done.copy()})
            for i in np.flatnonzero(done):
                episode = {"r": self._returns[i], "l": self._lengths[i], "t": time.time() - self._began}
                infos[i].setdefault("episode", episode)  # as SB3's Monitor writes it
                infos[i] |= {"terminal_observation": rows[i].copy(), "TimeLimit.truncated": not terminated[i]}
                self.reset_infos[i], self._returns[i], self._lengths[i] = starts[i], 0.0, 0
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
