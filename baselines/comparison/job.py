"""One run: one agent trained from one seed. It needs no disk, so any process or machine can take it."""

import contextlib
import importlib.metadata
import platform
import tempfile
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium as gym
from threadpoolctl import threadpool_limits

from srfgp import baselines
from srfgp.baselines.comparison.meter import BudgetSpent, Meter, MeteredEnv
from srfgp.baselines.comparison.scoring import Agent, score
from srfgp.baselines.registry import find_agent, make_agent

Factory = Callable[[gym.Env, int], Agent]

WARM_UP_STEPS = 40  # taken by a throwaway agent, so that loading compiled code is not timed as learning
PACKAGES = ("srfgp", "gymnasium", "numpy", "numba", "torch", "stable-baselines3", "sb3-contrib")


@dataclass(frozen=True)
class Arena:
    """What all the agents of a comparison share."""

    make_bare_env: Callable[[], gym.Env]
    safety_filter: bool
    evaluation_seeds: range

    def make_env(self) -> gym.Env:
        env = self.make_bare_env()
        return baselines.SafetyFilter(env) if self.safety_filter else env


@dataclass(frozen=True)
class Contender:
    name: str
    agent: str | Factory  # a name in the registry, or a user's factory
    checkpoints: tuple[int, ...]  # the last is the budget
    keywords: dict[str, Any]  # for a built-in agent's constructor

    @property
    def learns(self) -> str | None:
        return find_agent(self.agent).learns if isinstance(self.agent, str) else None


class Job(NamedTuple):
    arena: Arena
    contender: Contender
    seed: int


class Outcome(NamedTuple):
    rows: list[dict[str, Any]]  # one per checkpoint
    versions: dict[str, str]
    saved_agent: bytes = b""
    error: str = ""  # if the run failed: one line, then any traceback


def run(job: Job, progress: Callable[[int], None] = lambda steps: None) -> Outcome:
    try:
        with contextlib.ExitStack() as cleanup:
            return _train(job, progress, cleanup)
    except (Exception, SystemExit) as error:
        return Outcome([], {}, error=f"{type(error).__name__}: {error}\n\n{traceback.format_exc()}")


def _train(job: Job, progress: Callable[[int], None], cleanup: contextlib.ExitStack) -> Outcome:
    arena, contender, seed = job
    unseen = cache(lambda _: cleanup.enter_context(arena.make_env()))
    first = unseen(0)
    meter = Meter(seed, contender.checkpoints, lambda: score(agent, unseen, arena.evaluation_seeds), progress)
    agent: Any = _build(contender, cleanup.enter_context(arena.make_env()), first, meter)
    cleanup.enter_context(threadpool_limits(1))  # after building, which loads the libraries to limit
    if contender.learns != "never" and hasattr(agent, "learn"):
        with contextlib.suppress(BudgetSpent):
            agent.learn(contender.checkpoints[-1])
        if not meter.steps:
            raise ValueError(
                "`learn` took no step in the env that the factory was given, so none could be counted"
            )
    meter.record()
    saved = _as_bytes(agent) if contender.learns in ("online", "model-free") else b""
    return Outcome(meter.rows, _versions(), saved)


def _build(contender: Contender, env: gym.Env, unseen: gym.Env, meter: Meter) -> Any:
    if not isinstance(contender.agent, str):
        return contender.agent(MeteredEnv(env, meter), meter.seed)
    make: Callable[..., Any] = partial(make_agent, contender.agent, seed=meter.seed, **contender.keywords)
    if contender.learns == "never":
        return make(unseen)
    if contender.learns == "online":
        make(env).learn(WARM_UP_STEPS)
    return make(MeteredEnv(env, meter))


def _as_bytes(agent: Any) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "agent.npz")
        agent.save(path)
        return path.read_bytes()


def _versions() -> dict[str, str]:
    found = {"python": platform.python_version()}
    for package in PACKAGES:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            found[package] = importlib.metadata.version(package)
    return found
