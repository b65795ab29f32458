"""What `learn` tells a callback, in our form or in either of Stable-Baselines3's."""

import contextlib
import inspect
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from srfgp.agents.models.base import Surprise
from srfgp.agents.planners import Plan
from srfgp.support.imports import require

if TYPE_CHECKING:
    from srfgp.agents.mpc import MPCAgent


@dataclass(slots=True)
class Step:
    """One env step, after the agent has learned from it."""

    agent: "MPCAgent"
    number: int  # steps that the agent has observed, this one included
    observation: np.ndarray
    action: np.ndarray
    reward: float
    next_observation: np.ndarray
    terminated: bool
    truncated: bool
    info: dict[str, Any]
    plan: Plan | None  # None when the action came from no plan
    surprise: Surprise | None  # the model's error, its predicted deviation, and whether it saw a change
    plan_seconds: float
    learn_seconds: float

    @property
    def seconds(self) -> float:
        return self.plan_seconds + self.learn_seconds

    def cost_terms(self) -> dict[str, float]:
        """The plan's cost by term. It takes a rollout, so it is computed on request, within the callback."""
        return {} if self.plan is None else self.agent.cost_terms()


Callback = Callable[..., Any] | object  # a function of a `Step`, an SB3 callback, or a list of those


@contextlib.contextmanager
def listeners(callback: Any, agent: Any, total_timesteps: int) -> Iterator[list[Callable[[Step], Any]]]:
    """Yield `callback`, or each in a list of them, as a function of a `Step`."""
    functions: list[Callable[..., Any]] = []
    with contextlib.ExitStack() as stack:
        for one in [] if callback is None else callback if isinstance(callback, list) else [callback]:
            if hasattr(one, "on_training_start"):
                one.init_callback(_AsAlgorithm(agent))
                one.on_training_start({"self": agent, "total_timesteps": total_timesteps}, {})
                stack.callback(one.on_training_end)
                functions.append(lambda step, one=one: one.update_locals(_locals(step)) or one.on_step())
            elif not callable(one):
                raise ValueError(f"a callback must be a function or an SB3 BaseCallback, not {one!r}")
            elif _required_arguments(one) == 2:
                functions.append(lambda step, one=one: one(_locals(step), {}))
            else:
                functions.append(one)
        yield functions


def _required_arguments(function: Callable[..., Any]) -> int:
    parameters = inspect.signature(function).parameters.values()
    return sum(p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD for p in parameters)


def _locals(step: Step) -> dict[str, Any]:
    return {
        "self": step.agent,
        "step": step,
        "actions": np.array([step.action]),
        "rewards": np.array([step.reward]),
        "new_obs": np.array([step.next_observation]),
        "dones": np.array([step.terminated or step.truncated]),
        "infos": [step.info],
    }


class _AsAlgorithm:
    """An agent, with the few extras that SB3's callbacks expect of an algorithm."""

    def __init__(self, agent: Any) -> None:
        self._agent = agent
        self.logger = require("stable_baselines3.common.logger", "torch").Logger(None, [])
        self._env = require("stable_baselines3.common.vec_env", "torch").DummyVecEnv([lambda: agent.env])

    def get_env(self) -> Any:
        return self._env

    def get_vec_normalize_env(self) -> None:
        return None

    def __getattr__(self, name: str) -> Any:
        return getattr(self._agent, name)
