"""An agent's name with changes, such as srfgp:planner=mppi:samples=200, as its constructor's keywords."""

import dataclasses
import json
from types import ModuleType
from typing import Any

import gymnasium as gym

from srfgp.agents import models, planners, risk
from srfgp.agents.models.records import BUILT_IN
from srfgp.agents.saving import OPTIONS
from srfgp.agents.tasks import GenericTask, RacingTask
from srfgp.agents.tasks.generic.tuning import Tuning
from srfgp.envs.datasheet import is_racing


def keywords(name: str, env: gym.Env, seed: int, view: type[GenericTask] | None) -> dict[str, Any]:
    """A change names a part, an option of the agent, a setting of the planner, or one of the generic task."""
    base, *pairs = name.split(":")
    if not all(pair.count("=") == 1 for pair in pairs):
        raise ValueError(f"{name}: write each change as :KEY=VALUE, as in srfgp:planner=mppi")
    changes = dict(pair.split("=") for pair in pairs)
    chosen = {key: _number(key, changes.pop(key)) for key in OPTIONS[1:] if key in changes}
    if "model" in changes:
        chosen["model"] = _find(
            "model", changes.pop("model"), {each: getattr(models, each) for each in BUILT_IN}
        )
    if "risk" in changes:
        chosen["risk"] = _find("risk", changes.pop("risk"), _kinds(risk, risk.Risk))()
    generic = view or (None if is_racing(env) else GenericTask)
    planner: Any = (generic or RacingTask).default_planner
    if "planner" in changes:
        planner = chosen["planner"] = _find(
            "planner", changes.pop("planner"), _kinds(planners, planners.Planner)
        )()
    own = [field.name for field in dataclasses.fields(planner)]
    allowed = [*own, *(["effort", *Tuning._fields] if generic else [])]
    if unknown := [key for key in changes if key not in allowed]:
        known = ", ".join(["model", "planner", "risk", *OPTIONS[1:], *allowed])
        raise ValueError(f"{name}: {unknown[0]!r} is not a setting here; choose from {known}")
    values = {key: _number(key, text) for key, text in changes.items()}
    if settings := {key: values.pop(key) for key in own if key in values}:
        if base == "pets" and "planner" not in chosen:
            raise ValueError(f"{name}: name the planner whose settings these are, as in pets:planner=cem")
        chosen["planner"] = dataclasses.replace(planner, **settings)
    if values and generic:
        chosen["task"] = generic(env, effort=values.pop("effort", 1.0), tuning=values, seed=seed)
    return chosen


def _kinds(home: ModuleType, base: type) -> dict[str, Any]:
    found = {name: getattr(home, name) for name in home.__all__}
    return {name: kind for name, kind in found.items() if isinstance(kind, type) and base in kind.__mro__[1:]}


def _find(what: str, text: str, kinds: dict[str, Any]) -> Any:
    """By the start of its name, however that is spelt."""
    bare = text.lower().replace("-", "").replace("_", "")
    found = [kind for name, kind in kinds.items() if name.lower().startswith(bare)]
    if len(found) != 1:
        raise ValueError(f"unknown {what} {text!r}; choose from {', '.join(kinds)}")
    return found[0]


def _number(key: str, text: str) -> Any:
    try:
        return json.loads(text.lower())
    except ValueError:
        raise ValueError(f"{key} must be a number, true or false, not {text!r}") from None
