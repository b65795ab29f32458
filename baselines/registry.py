"""Every built-in agent by name. Importing this file imports no agent, and so no torch."""

import importlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import gymnasium as gym

from srfgp.baselines.sb3_settings import ARCHIVE_KIND
from srfgp.support.files import PathLike, read_archive


@dataclass(frozen=True)
class Entry:
    """`learns` is "online" with `observe`, "model-free" with `learn` alone, or "never"."""

    home: str  # module:class
    learns: Literal["online", "model-free", "never"]
    keywords: Mapping[str, Any] = field(default_factory=dict)


AGENTS = {
    "srfgp": Entry("srfgp.agents:SRFGPAgent", "online"),
    "srfgp-generic": Entry("srfgp.agents:SRFGPAgent", "online", {"task": "generic"}),
    "pets": Entry("srfgp.agents:PETSAgent", "online"),
    "oracle": Entry("srfgp.baselines:OracleAgent", "never"),
    "classical": Entry("srfgp.baselines:ClassicalAgent", "never"),
    "ppo": Entry("srfgp.baselines.sb3:SB3Agent", "model-free", {"algorithm": "ppo"}),
    "sac": Entry("srfgp.baselines.sb3:SB3Agent", "model-free", {"algorithm": "sac"}),
    "trpo": Entry("srfgp.baselines.sb3:SB3Agent", "model-free", {"algorithm": "trpo"}),
}

_SAVED = {"agent": "srfgp.agents:MPCAgent", ARCHIVE_KIND: AGENTS["ppo"].home}


def find_agent(name: str) -> Entry:
    if name not in AGENTS:
        raise ValueError(f"unknown agent {name!r}; choose from {', '.join(AGENTS)}")
    return AGENTS[name]


def make_agent(name: str, env: gym.Env, seed: int = 0, **keywords: Any) -> Any:
    """A new agent for `env`. `keywords` go to its constructor."""
    entry = find_agent(name)
    if entry.learns != "never":
        keywords["seed"] = seed
    if name == "srfgp-generic" and env.has_wrapper_attr("datasheet"):  # gets what the baselines get
        keywords.setdefault("task", _import("srfgp.agents.tasks:ViewTask")(env))
    return _import(entry.home)(env, **{**entry.keywords, **keywords})


def load_agent(path: PathLike, env: gym.Env) -> Any:
    """Open a file from any built-in agent's `save`."""
    kind, _ = read_archive(path, *_SAVED)
    return _import(_SAVED[kind]).load(path, env)


def _import(home: str) -> Any:
    module, name = home.split(":")
    return getattr(importlib.import_module(module), name)
