"""Every built-in agent by name. Importing this file imports no agent, and so no torch."""

import importlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

import gymnasium as gym

from srfgp.baselines.sb3_settings import ARCHIVE_KIND
from srfgp.envs.datasheet import is_racing
from srfgp.support.files import PathLike, read_archive

if TYPE_CHECKING:
    from srfgp.agents import MPCAgent
    from srfgp.baselines.sb3 import SB3Agent


@dataclass(frozen=True)
class Entry:
    """`learns` is "online" with `observe`, "model-free" with `learn` alone, or "never"."""

    home: str  # module:class
    learns: Literal["online", "model-free", "never"]
    keywords: Mapping[str, Any] = field(default_factory=dict)
    view_task: str = ""  # module:class of a task that, on a track, gives it the baselines' view


AGENTS = {
    "srfgp": Entry("srfgp.agents:SRFGPAgent", "online"),
    "srfgp-generic": Entry(
        "srfgp.agents:SRFGPAgent", "online", {"task": "generic"}, "srfgp.agents.tasks:ViewTask"
    ),
    "pets": Entry("srfgp.agents:PETSAgent", "online"),
    "oracle": Entry("srfgp.baselines:OracleAgent", "never"),
    "classical": Entry("srfgp.baselines:ClassicalAgent", "never"),
    "ppo": Entry("srfgp.baselines.sb3:SB3Agent", "model-free", {"algorithm": "ppo"}),
    "sac": Entry("srfgp.baselines.sb3:SB3Agent", "model-free", {"algorithm": "sac"}),
    "trpo": Entry("srfgp.baselines.sb3:SB3Agent", "model-free", {"algorithm": "trpo"}),
}

_SAVED = {"agent": "srfgp.agents:MPCAgent", ARCHIVE_KIND: AGENTS["ppo"].home}


def find_agent(name: str) -> Entry:
    """`name` may go on with changes, as in srfgp:planner=mppi:samples=200."""
    name = name.partition(":")[0]
    if name not in AGENTS:
        raise ValueError(f"unknown agent {name!r}; choose from {', '.join(AGENTS)}")
    return AGENTS[name]


def make_agent(name: str, env: gym.Env, seed: int = 0, **keywords: Any) -> "MPCAgent | SB3Agent":
    """A new agent for `env`. `keywords` go to its constructor."""
    entry = find_agent(name)
    if entry.learns != "never":
        keywords["seed"] = seed
    view = _import(entry.view_task) if entry.view_task and is_racing(env) else None
    if ":" in name:
        if entry.learns != "online":
            raise ValueError(f"{name}: only srfgp, srfgp-generic and pets take changes after a colon")
        keywords = _import("srfgp.baselines.ablations:keywords")(name, env, seed, view) | keywords
    if view and "task" not in keywords:
        keywords["task"] = view(env, seed=seed)
    return _import(entry.home)(env, **{**entry.keywords, **keywords})


def load_agent(path: PathLike, env: gym.Env) -> "MPCAgent | SB3Agent":
    """Open a file from any built-in agent's `save`."""
    kind, _ = read_archive(path, *_SAVED)
    return _import(_SAVED[kind]).load(path, env)


def _import(home: str) -> Any:
    module, name = home.split(":")
    return getattr(importlib.import_module(module), name)
