"""Many cars of RandomTrack-v0 in one compiled, threaded step."""

import os
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.utils.seeding import np_random
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from gymnasium.wrappers import OrderEnforcing, PassiveEnvChecker, TimeLimit
from numpy.typing import ArrayLike

from srfgp.envs.env import RandomTrackEnv
from srfgp.envs.making import time_limit
from srfgp.envs.simulation import stepping as at
from srfgp.envs.simulation.fleet import Fleet, checked_count, checked_start
from srfgp.support.layers import layers

MAX_CARS = 65_536  # each random track takes 144 kB
MAX_STEPS = 2**53  # they are counted in floats
CARS_PER_THREAD = 128  # with fewer, waking a thread costs more than it saves


class RandomTrackVectorEnv(VectorEnv):
    """Step for step equal to single envs seeded `seed`, `seed + 1`, and so on. It takes their options.

    A car whose episode has ended restarts on the next step, which ignores its action.
    `threads` defaults to the cores that the process may use.
    """

    metadata = {"autoreset_mode": AutoresetMode.NEXT_STEP, "render_modes": []}  # noqa: RUF012

    def __init__(
        self,
        num_envs: int = 1,
        max_episode_steps: int | None = 1000,
        threads: int | None = None,
        render_mode: None = None,
        **options: Any,
    ) -> None:
        if render_mode is not None or "plant" in options:
            raise ValueError("for render_mode or plant, pass vectorization_mode='sync' to gym.make_vec")
        self.num_envs = checked_count("num_envs", num_envs, 1, MAX_CARS)
        self._fleet = fleet = Fleet(self.num_envs, **options)
        self.datasheet = fleet.datasheet
        self.single_action_space, self.single_observation_space = fleet.action_space, fleet.observation_space
        self.action_space = batch_space(fleet.action_space, self.num_envs)
        self.observation_space = batch_space(fleet.observation_space, self.num_envs)
        unlimited = max_episode_steps in (None, -1)
        self._step_limit = (
            np.inf if unlimited else checked_count("max_episode_steps", max_episode_steps, 1, MAX_STEPS)
        )

        threads = usable_cores() if threads is None else checked_count("threads", threads, 1, 1024)
        shares = max(1, min(threads, self.num_envs // CARS_PER_THREAD))
        self._shares = [
            slice(*ends) for ends in pairwise(self.num_envs * i // shares for i in range(shares + 1))
        ]
        self._pools: dict[int, ThreadPoolExecutor] = {}  # by process id, since a fork inherits no threads
        self._rngs: list[np.random.Generator] = []
        self._ended = np.zeros(self.num_envs, bool)

    def reset(
        self, *, seed: int | list[int | None] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """`options` are the single env's, and `reset_mask`, which picks the cars to restart."""
        options = dict(options or {})
        mask = np.asarray(options.pop("reset_mask", np.ones(self.num_envs, bool)))
        start = checked_start(options)
        if mask.shape != (self.num_envs,) or mask.dtype != bool or not (self._rngs or mask.all()):
            raise ValueError(f"reset_mask must be {self.num_envs} booleans, all true at the first reset")
        if seed is None or isinstance(seed, int | np.integer):
            seed = [None if seed is None else int(seed) + index for index in range(self.num_envs)]
        if len(seed) != self.num_envs:
            raise ValueError(f"{self.num_envs} cars need as many seeds, not {len(seed)}")
        self._rngs = [
            self._rngs[index] if self._rngs and (own is None or not mask[index]) else np_random(own)[0]
            for index, own in enumerate(seed)
        ]
        self._fleet.observations = self._fleet.observations.copy()  # the caller keeps the last one
        for index in np.flatnonzero(mask).tolist():
            self._fleet.reset(index, self._rngs[index], start)
        self._ended[mask] = False
        return self._fleet.observations, self._info(mask)

    def step(
        self, actions: ArrayLike
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        fleet, rows = self._fleet, self._fleet.rows
        if not self._rngs:
            raise gym.error.ResetNeeded("call reset before step")
        actions = np.asarray(actions)
        if actions.shape != fleet.actions.shape or actions.dtype.kind not in "fiu":
            raise ValueError(f"actions must be numbers of shape {fleet.actions.shape}, not {actions.shape}")
        if not np.isfinite(actions).all():
            raise ValueError(f"the action of car {np.argwhere(~np.isfinite(actions))[0, 0]} is not finite")
        fleet.actions[:] = actions
        next_grip = None
        if callable(fleet.grip):
            steps, cars = np.unique(np.where(self._ended, 0, rows[:, at.STEPS] + 1), return_inverse=True)
            next_grip = np.array([fleet.grip_at(step * fleet.dt) for step in steps.tolist()])[cars]

        fleet.observations = np.empty_like(fleet.observations)  # the caller keeps the last one
        self._step_cars()
        if fleet.sensor_noise:
            fleet.add_noise(slice(None))
        for index in np.flatnonzero(self._ended).tolist():
            fleet.reset(index, self._rngs[index])
        if next_grip is not None:
            rows[:, at.GRIP] = next_grip
        terminated = (rows[:, at.OFF_TRACK] > 0) | (rows[:, at.COLLISION] > 0)
        truncated = rows[:, at.STEPS] >= self._step_limit
        self._ended = terminated | truncated
        info = self._info(np.ones(self.num_envs, bool))
        return fleet.observations, rows[:, at.REWARD].copy(), terminated, truncated, info

    def _step_cars(self) -> None:
        own, *others = self._shares
        if others and os.getpid() not in self._pools:
            self._pools = {os.getpid(): ThreadPoolExecutor(len(others), "srfgp-env")}
        jobs = [self._pools[os.getpid()].submit(self._fleet.run, at.WHOLE_STEP, cars) for cars in others]
        self._fleet.run(at.WHOLE_STEP, own)
        for job in jobs:
            job.result()

    def _info(self, mask: np.ndarray) -> dict[str, Any]:
        rows = self._fleet.rows
        info = {
            "progress": rows[:, at.PROGRESS].copy(),
            "laps": rows[:, at.LAPS].astype(int),
            "lap_time": rows[:, at.LAP_TIME].copy(),
            "off_track": rows[:, at.OFF_TRACK] > 0,
            "position": rows[:, : at.Y + 1].copy(),
            "speed": rows[:, at.SPEED].copy(),
        }
        if self._fleet.obstacles:
            info["collision"] = rows[:, at.COLLISION] > 0
        if self._fleet.walls:
            info["clearance"] = rows[:, at.CLEARANCE].copy()
        return info | {f"_{name}": mask.copy() for name in info}  # Gymnasium's marks of who reported

    def close_extras(self, **kwargs: Any) -> None:
        if pool := self._pools.pop(os.getpid(), None):
            pool.shutdown()

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_pools": {}}


def native_copies(env: gym.Env, count: int) -> RandomTrackVectorEnv | None:
    """`count` cars that each behave as `env` does, or None if it has parts that the vector env lacks."""
    *wrappers, core = layers(env)
    plain = all(type(wrapper) in (TimeLimit, OrderEnforcing, PassiveEnvChecker) for wrapper in wrappers)
    if not plain or type(core) is not RandomTrackEnv or core.plant is not None or core.spec is None:
        return None
    options = {
        name: value for name, value in core.spec.kwargs.items() if name not in ("render_mode", "plant")
    }
    options["track"] = core._fleet.track  # its file may have changed since
    return RandomTrackVectorEnv(count, int(min(time_limit(env), MAX_STEPS)), **options)


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
