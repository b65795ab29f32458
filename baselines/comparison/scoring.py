"""Scores an agent on fixed starts, without letting it learn from them."""

import itertools
import math
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Protocol

import gymnasium as gym
import numpy as np

from srfgp.envs.making import time_limit

TIMED_ACTIONS = 200  # single actions timed for an agent whose episodes are played in one batch
LONGEST_EPISODE = 10_000  # steps, in an env with no TimeLimit


class Agent(Protocol):
    """It may also have `learn(steps)`, `reset()`, `clone(env)` and `memoryless`."""

    def predict(self, observation: np.ndarray, /, *, deterministic: bool) -> tuple[Any, object]: ...


def score(agent: Agent, env_at: Callable[[int], gym.Env], seeds: Sequence[int]) -> dict[str, float]:
    """Score in the way that suits the agent. `env_at(i)` is the i-th of as many envs as that takes."""
    if getattr(agent, "memoryless", False):
        return score_together(agent, [env_at(i) for i in range(len(seeds))], seeds)
    return score_in_turn(agent, env_at(0), seeds)


def score_in_turn(agent: Agent, env: gym.Env, seeds: Sequence[int]) -> dict[str, float]:
    """Play one episode after another, with `agent.clone(env)` where there is one."""
    player = agent.clone(env) if hasattr(agent, "clone") else agent
    returns, crashed = np.zeros(len(seeds)), np.zeros(len(seeds), bool)
    latencies: list[tuple[float, float]] = []
    for i, seed in enumerate(seeds):
        observation, _ = env.reset(seed=seed)
        if hasattr(player, "reset"):
            player.reset()
        for _ in episode_steps(env):
            action = _timed_action(player, observation, latencies)
            observation, reward, crashed[i], truncated, _ = env.step(action)
            returns[i] += reward
            if crashed[i] or truncated:
                break
    return _scores(returns, crashed, latencies)


def score_together(agent: Agent, envs: Sequence[gym.Env], seeds: Sequence[int]) -> dict[str, float]:
    """The same episodes side by side, for a policy with no memory: a batch costs a network little more."""
    playing = {i: env.reset(seed=seed)[0] for i, (env, seed) in enumerate(zip(envs, seeds, strict=True))}
    returns, crashed = np.zeros(len(seeds)), np.zeros(len(seeds), bool)
    latencies: list[tuple[float, float]] = []
    for _ in range(TIMED_ACTIONS):
        _timed_action(agent, playing[0], latencies)
    for _ in episode_steps(envs[0]):
        actions, _ = agent.predict(np.array(list(playing.values())), deterministic=True)
        for i, action in zip(list(playing), actions, strict=True):
            playing[i], reward, crashed[i], truncated, _ = envs[i].step(action)
            returns[i] += reward
            if crashed[i] or truncated:
                del playing[i]
        if not playing:
            break
    return _scores(returns, crashed, latencies)


def episode_steps(env: gym.Env) -> Iterator[int]:
    """Counts an episode's steps for a loop that breaks at its end, and refuses one that goes on for ever."""
    yield from range(LONGEST_EPISODE) if math.isinf(time_limit(env)) else itertools.count()
    raise ValueError(
        f"the env has no time limit, and an episode passed {LONGEST_EPISODE:,} steps. "
        "Give it the option max_episode_steps, or wrap it in TimeLimit"
    )


def _timed_action(agent: Agent, observation: Any, latencies: list[tuple[float, float]]) -> Any:
    wall, cpu = time.perf_counter(), time.process_time()
    action, _ = agent.predict(observation, deterministic=True)
    latencies.append((time.perf_counter() - wall, time.process_time() - cpu))
    return action.item() if isinstance(action, np.ndarray) and not action.ndim else action


def _scores(
    returns: np.ndarray, crashed: np.ndarray, latencies: list[tuple[float, float]]
) -> dict[str, float]:
    if not np.isfinite(returns).all():
        raise ValueError("an evaluation episode's return is NaN or infinite")
    (median, cpu_median), (p99, cpu_p99) = (1e3 * np.percentile(latencies, [50, 99], axis=0)).tolist()
    return {
        "return": float(returns.mean()),
        "evaluation_crashes": int(crashed.sum()),
        "action_ms": median,
        "action_p99_ms": p99,
        "cpu_action_ms": cpu_median,
        "cpu_action_p99_ms": cpu_p99,
    }
