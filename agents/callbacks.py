"""What `learn` tells a callback, in our form or in either of Stable-Baselines3's."""

import contextlib
import functools
import inspect
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from srfgp.agents.models.base import Surprise
from srfgp.agents.planners import Plan
from srfgp.agents.vectors import is_vector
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


@dataclass
class Audience:
    """Each function takes the steps that the envs took together."""

    functions: list[Callable[[list[Step]], Any]]
    sb3: list[Any]  # as in SB3's off-policy algorithms, a rollout is one step

    def before_step(self) -> None:
        for one in self.sb3:
            one.on_rollout_start()

    def after_step(self, steps: list[Step]) -> bool:
        """Whether all want to go on."""
        going_on = all([_agrees(function(steps)) for function in self.functions])  # noqa: C419  # all are told
        for one in self.sb3 if going_on else ():
            one.on_rollout_end()
        return going_on


def _agrees(answer: Any) -> bool:
    return answer is None or bool(answer)


@contextlib.contextmanager
def listeners(callback: Any, agent: Any, total_timesteps: int) -> Iterator[Audience]:
    """`callback` may be a list."""
    audience = Audience([], [])
    with contextlib.ExitStack() as stack:
        for one in [] if callback is None else callback if isinstance(callback, list) else [callback]:
            if hasattr(one, "on_training_start"):
                one.init_callback(_AsAlgorithm(agent))
                one.on_training_start({"self": agent, "total_timesteps": total_timesteps}, {})
                stack.callback(one.on_training_end)
                audience.sb3.append(one)
                tell = _tell_object
            elif callable(one):
                tell = _tell_locals if _required_arguments(one) == 2 else _tell_each
            else:
                raise ValueError(f"a callback must be a function or an SB3 BaseCallback, not {one!r}")
            audience.functions.append(functools.partial(tell, one))
        yield audience


def _tell_object(one: Any, steps: list[Step]) -> Any:
    one.update_locals(_locals(steps))
    return one.on_step()


def _tell_locals(one: Any, steps: list[Step]) -> Any:
    return one(_locals(steps), {})


def _tell_each(one: Any, steps: list[Step]) -> Any:
    return all([_agrees(one(step)) for step in steps])  # noqa: C419


def _required_arguments(function: Callable[..., Any]) -> int:
    parameters = inspect.signature(function).parameters.values()
    return sum(p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD for p in parameters)


def _locals(steps: list[Step]) -> dict[str, Any]:
    return {
        "self": steps[0].agent,
        "step": steps[0],
        "actions": np.array([step.action for step in steps]),
        "rewards": np.array([step.reward for step in steps]),
        "new_obs": _stacked([step.next_observation for step in steps]),
        "dones": np.array([step.terminated or step.truncated for step in steps]),
        "infos": [step.info for step in steps],
    }


def _stacked(rows: list[Any]) -> Any:
    if isinstance(rows[0], dict):
        return {key: _stacked([row[key] for row in rows]) for key in rows[0]}
    return np.array(rows)


class _AsAlgorithm:
    """An agent, with the few extras that SB3's callbacks expect of an algorithm."""

    def __init__(self, agent: Any) -> None:
        self._agent, self._env = agent, agent.env
        if not is_vector(agent.env):
            self._env = require("stable_baselines3.common.vec_env", "torch").DummyVecEnv([lambda: agent.env])

    def get_env(self) -> Any:
        return self._env

    def get_vec_normalize_env(self) -> None:
        return None

    def __getattr__(self, name: str) -> Any:
        return getattr(self._agent, name)
