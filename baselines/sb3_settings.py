"""The model-free baselines' settings. It imports no torch.

Keys are SB3's constructor arguments, with `activation_fn` as a name, and these of ours: `n_envs`,
`thin_preview`, `scale_steering`, `scale_observations`, `scale_rewards` and `decay_learning_rate`
(linearly, to zero).
"""

import copy
from typing import Any

import gymnasium as gym

ARCHIVE_KIND = "model-free agent"

_ON_POLICY = {
    "n_envs": 50,
    "thin_preview": True,
    "scale_observations": True,
    "scale_rewards": True,
    "gamma": 0.99,
    "gae_lambda": 0.95,
}
RACING: dict[str, dict[str, Any]] = {
    "ppo": _ON_POLICY
    | {
        "n_steps": 100,
        "batch_size": 500,
        "n_epochs": 5,
        "learning_rate": 1e-3,
        "decay_learning_rate": True,
        "policy_kwargs": {
            "net_arch": [64, 64],
            "log_std_init": -1.0,
            "optimizer_kwargs": {"fused": True, "eps": 1e-5},
        },
    },
    "trpo": _ON_POLICY
    | {
        "n_steps": 100,
        "batch_size": 500,
        "n_critic_updates": 5,
        "cg_max_steps": 10,
        "target_kl": 0.01,
        "sub_sampling_factor": 1,
        "policy_kwargs": {
            "activation_fn": "ReLU",
            "net_arch": [64, 64],
            "log_std_init": -1.0,
            "optimizer_kwargs": {"fused": True, "eps": 1e-5},
        },
    },
    "sac": {
        "n_envs": 20,
        "thin_preview": True,
        "scale_observations": True,
        "scale_rewards": False,
        "gamma": 0.98,
        "n_steps": 3,
        "learning_starts": 2000,
        "gradient_steps": 2,
        "batch_size": 256,
        "tau": 0.02,
        "learning_rate": 2e-3,
        "decay_learning_rate": True,
        "ent_coef": "auto_0.2",
        "buffer_size": 300_000,
        "policy_kwargs": {"net_arch": [64, 64], "optimizer_kwargs": {"fused": True}},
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
    if env.has_wrapper_attr("datasheet"):
        return RACING, "the preview thinned by the datasheet; settings tuned on RandomTrack-v0"
    if env.spec is not None and env.spec.id == "Pendulum-v1":
        return PENDULUM, "rl-baselines3-zoo's settings for Pendulum-v1"
    return UNTUNED, "SB3's default settings, not tuned for this env"
