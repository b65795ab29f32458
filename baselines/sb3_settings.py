"""The model-free baselines' settings. It imports no torch.

Keys are SB3's constructor arguments, with `activation_fn` as a name, and these of ours: `n_envs`,
`racing_view` and its `edge_reserve`, `crash_penalty` (in training only, on top of the env's),
`scale_observations`, `scale_rewards`, `clip_reward` (after scaling) and `decay_learning_rate`
(linearly, to zero).
"""

import copy
from typing import Any

import gymnasium as gym

from srfgp.envs.datasheet import is_racing

ARCHIVE_KIND = "model-free agent"

# A short discount learns pace best, but then a crash costs far less than the episode that it ends.
_RACING = {"racing_view": True, "scale_observations": True, "gamma": 0.98}
_ON_POLICY = _RACING | {
    "n_envs": 50,
    "n_steps": 100,
    "batch_size": 500,
    "gae_lambda": 0.95,
    "crash_penalty": 800.0,
    "scale_rewards": True,
    "clip_reward": 100.0,
}
_NETWORKS = {
    "activation_fn": "SiLU",
    "net_arch": {"pi": [64, 64], "vf": [128, 128]},
    "optimizer_kwargs": {"fused": True, "eps": 1e-5},
}
RACING: dict[str, dict[str, Any]] = {
    "ppo": _ON_POLICY
    | {
        "edge_reserve": 0.11,
        "n_epochs": 5,
        "ent_coef": 0.01,
        "learning_rate": 1e-3,
        "decay_learning_rate": True,
        "policy_kwargs": _NETWORKS | {"log_std_init": -1.0},
    },
    "trpo": _ON_POLICY
    | {
        "n_critic_updates": 5,
        "cg_max_steps": 10,
        "target_kl": 0.01,
        "sub_sampling_factor": 1,
        "policy_kwargs": _NETWORKS | {"log_std_init": -0.7},
    },
    "sac": _RACING
    | {
        "n_envs": 20,
        "crash_penalty": 50.0,
        "n_steps": 3,
        "learning_starts": 2000,
        "gradient_steps": 2,
        "batch_size": 256,
        "tau": 0.02,
        "learning_rate": 3e-3,
        "decay_learning_rate": True,
        "ent_coef": "auto_0.2",
        "buffer_size": 300_000,
        "policy_kwargs": {
            "activation_fn": "SiLU",
            "net_arch": {"pi": [64, 64], "qf": [128, 128]},
            "optimizer_kwargs": {"fused": True},
        },
    },
}

# rl-baselines3-zoo's hyperparams/*.yml, less the values that are SB3's defaults.
_PENDULUM_ON_POLICY = {"n_steps": 1024, "gamma": 0.9, "use_sde": True, "sde_sample_freq": 4}
PENDULUM: dict[str, dict[str, Any]] = {
    "ppo": _PENDULUM_ON_POLICY | {"n_envs": 4, "learning_rate": 1e-3},
    "sac": {"learning_rate": 1e-3},
    "trpo": _PENDULUM_ON_POLICY | {"n_envs": 2, "n_critic_updates": 15},
}

# Any other env: SB3's defaults, with the scaling that its guide advises for on-policy methods.
_SCALED = {"scale_observations": True, "scale_rewards": True}
UNTUNED: dict[str, dict[str, Any]] = {"ppo": _SCALED, "sac": {}, "trpo": _SCALED}


def default_settings(algorithm: str, env: gym.Env) -> dict[str, Any]:
    return copy.deepcopy(_table(env)[0][algorithm])


def origin(env: gym.Env) -> str:
    """Where the default settings for `env` come from, in words for a report."""
    return _table(env)[1]


def _table(env: gym.Env) -> tuple[dict[str, dict[str, Any]], str]:
    if is_racing(env):
        return RACING, "a driver's view made from the datasheet, and settings tuned on RandomTrack-v0"
    if env.spec is not None and env.spec.id == "Pendulum-v1":
        return PENDULUM, "rl-baselines3-zoo's settings for Pendulum-v1"
    return UNTUNED, "SB3's default settings, not tuned for this env"
