"""PPO, SAC and TRPO as one agent that takes raw observations and saves whole."""

from collections.abc import Callable
from dataclasses import asdict
from typing import Any, Self

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike

from srfgp.envs.datasheet import is_racing
from srfgp.support.files import PathLike, read_archive, write_archive
from srfgp.support.imports import require

require("sb3_contrib", "torch")

import torch  # noqa: E402
from sb3_contrib import TRPO  # noqa: E402
from stable_baselines3 import PPO, SAC  # noqa: E402
from stable_baselines3.common.logger import Logger  # noqa: E402
from stable_baselines3.common.type_aliases import MaybeCallback  # noqa: E402
from stable_baselines3.common.utils import LinearSchedule  # noqa: E402
from stable_baselines3.common.vec_env import VecNormalize  # noqa: E402

from srfgp.baselines.sb3_envs import SB3VecEnv  # noqa: E402
from srfgp.baselines.sb3_settings import ARCHIVE_KIND, default_settings  # noqa: E402
from srfgp.baselines.sb3_view import RacingView, View  # noqa: E402

ALGORITHMS: dict[str, Any] = {"ppo": PPO, "sac": SAC, "trpo": TRPO}


class SB3Agent:
    """A model-free baseline, which trains on `env`, or on `n_envs` copies of it.

    `settings` replace those of `sb3_settings.default_settings`, which lists the keys.
    `model` is the SB3 algorithm itself.
    """

    memoryless = True  # so a comparison may play its episodes side by side

    def __init__(
        self,
        env: gym.Env,
        algorithm: str = "ppo",
        *,
        seed: int = 0,
        settings: dict[str, Any] | None = None,
    ) -> None:
        if algorithm not in ALGORITHMS:
            raise ValueError(f"unknown algorithm {algorithm!r}; choose from {', '.join(ALGORITHMS)}")
        if not isinstance(env.observation_space, gym.spaces.Box):
            raise ValueError(f"{algorithm} needs Box observations; try gym.wrappers.FlattenObservation")
        if algorithm == "sac" and not isinstance(env.action_space, gym.spaces.Box):
            raise ValueError(f"sac needs Box actions, and this env has {env.action_space}")
        self.algorithm, self.seed = algorithm, seed
        self.settings = default_settings(algorithm, env) if settings is None else settings
        self.observation_shape, self.action_space = env.observation_space.shape, env.action_space
        self._task = _task(env)

        options = dict(self.settings)
        reserve = options.pop("edge_reserve", 0.0)
        self._view = RacingView(env, reserve) if options.pop("racing_view", False) else View(env)
        self._envs = SB3VecEnv(env, options.pop("n_envs", 1), self._view, options.pop("crash_penalty", 0.0))
        self._scaling = VecNormalize(
            self._envs,
            norm_obs=options.pop("scale_observations", False),
            norm_reward=options.pop("scale_rewards", False),
            clip_reward=options.pop("clip_reward", 10.0),
            gamma=options.get("gamma", 0.99),
        )
        if options.pop("decay_learning_rate", False):
            options["learning_rate"] = LinearSchedule(options["learning_rate"], 0.0, 1.0)
        network = dict(options.pop("policy_kwargs", {}))
        if "activation_fn" in network:
            network["activation_fn"] = getattr(torch.nn, network["activation_fn"])
        scaled = self._scaling.norm_obs or self._scaling.norm_reward
        self.model = ALGORITHMS[algorithm](
            "MlpPolicy",
            self._scaling if scaled else self._envs,
            **{"seed": seed, "device": "cpu", "policy_kwargs": network, **options},
        )
        if not (self.model.verbose or self.model.tensorboard_log):
            self.model.set_logger(Logger(None, []))  # SB3's default makes an empty folder at each `learn`

    def learn(self, total_timesteps: int, callback: MaybeCallback = None, progress_bar: bool = False) -> Self:
        """As SB3's, going on from the last call. PPO and TRPO finish the rollout that they are in."""
        if self._envs.num_envs == 1:  # the caller may have stepped the env since, so start a new episode
            self.model.set_env(self.model.env)
        self.model.learn(total_timesteps, callback, reset_num_timesteps=False, progress_bar=progress_bar)
        return self

    def predict(
        self,
        observation: ArrayLike,
        state: None = None,
        episode_start: ArrayLike | None = None,
        deterministic: bool = True,
    ) -> tuple[np.ndarray, None]:
        """The action for one raw observation, or for each row of several."""
        observation = np.asarray(observation, np.float32)
        single = observation.shape == self.observation_shape
        rows = observation[None] if single else observation
        if rows.shape[1:] != self.observation_shape:
            raise ValueError(
                f"expected observations of shape {self.observation_shape}, got {observation.shape}"
            )
        if not np.isfinite(rows).all():
            raise ValueError("the observation holds NaN or infinity")
        inputs = self._view.inputs(self._view.careful(rows) if deterministic else rows)
        chosen, _ = self.model.predict(self._scaling.normalize_obs(inputs), deterministic=deterministic)
        actions = self._view.actions(rows, chosen)
        return actions[0] if single else actions, None

    def reset(self) -> None:
        """A policy keeps nothing between steps, so a new episode needs nothing."""

    def save(self, path: PathLike) -> None:
        """Write networks, optimisers, normalisation and settings. SAC's replay buffer stays out."""
        content = {
            "algorithm": self.algorithm,
            "seed": self.seed,
            "settings": self.settings,
            **self._task,
            "steps": self.model.num_timesteps,
            "parameters": _convert(self.model.get_parameters(), torch.Tensor, _to_array),
            "log_ent_coef": _convert(getattr(self.model, "log_ent_coef", None), torch.Tensor, _to_array),
            "statistics": [vars(statistics) for statistics in self._statistics()],
        }
        write_archive(path, ARCHIVE_KIND, content)

    @classmethod
    def load(cls, path: PathLike, env: gym.Env) -> Self:
        _, saved = read_archive(path, ARCHIVE_KIND)
        task = _task(env)
        if saved["spaces"] != task["spaces"]:
            raise ValueError(f"{path} was trained with {saved['spaces']}, but this env has {task['spaces']}")
        sheet = saved.get("datasheet", {})
        if other := [name for name in sheet if not np.array_equal(sheet[name], task["datasheet"].get(name))]:
            raise ValueError(f"{path} was trained on another car, which differs in {', '.join(other)}")
        agent = cls(env, saved["algorithm"], seed=saved["seed"], settings=saved["settings"])
        parameters = _convert(saved["parameters"], np.ndarray, torch.tensor)
        for part in parameters.values():
            if "param_groups" in part:  # an optimiser, whose integer keys JSON made into text
                part["state"] = {int(key): value for key, value in part["state"].items()}
        agent.model.set_parameters(parameters)
        agent.model.num_timesteps = saved["steps"]
        if saved["log_ent_coef"] is not None:
            agent.model.log_ent_coef.data.copy_(torch.tensor(saved["log_ent_coef"]))
        for statistics, values in zip(agent._statistics(), saved["statistics"], strict=True):
            vars(statistics).update(values)
        return agent

    def _statistics(self) -> list[Any]:
        return [self._scaling.ret_rms, *([self._scaling.obs_rms] if self._scaling.norm_obs else [])]


def _task(env: gym.Env) -> dict[str, Any]:
    """What gives a policy's inputs and outputs their meaning."""
    return {
        "spaces": f"observations of shape {env.observation_space.shape} and actions {env.action_space}",
        "datasheet": asdict(env.get_wrapper_attr("datasheet")) if is_racing(env) else {},
    }


def _to_array(tensor: torch.Tensor) -> np.ndarray:
    return tensor.detach().cpu().numpy()


def _convert(tree: Any, leaf: type, change: Callable[[Any], Any]) -> Any:
    if isinstance(tree, dict):
        return {key: _convert(value, leaf, change) for key, value in tree.items()}
    return change(tree) if isinstance(tree, leaf) else tree
