"""An agent as one archive: each part's class name and settings, and all that it has learned."""

import dataclasses
from typing import Any

from srfgp.agents import planners, risk, tasks
from srfgp.agents.loop import Row
from srfgp.agents.migration import relearn, upgraded
from srfgp.agents.models import from_record, to_record
from srfgp.agents.planners import Plan
from srfgp.agents.tasks.generic.model import WorldModel
from srfgp.agents.vectors import single
from srfgp.support.files import PathLike, read_archive, write_archive

OPTIONS = ("seed", "random_steps", "keep_learning", "replan_every", "replay")
HOMES = {"planner": planners, "risk": risk, "task": tasks}


def save_agent(agent: Any, path: PathLike) -> None:
    parts = {kind: getattr(agent, kind) for kind in HOMES}
    content = {
        **{kind: {"name": type(part).__name__, "settings": part.settings()} for kind, part in parts.items()},
        "model": to_record(agent.model),
        "task_state": agent.task.state(),
        "options": {name: getattr(agent, name) for name in OPTIONS},
        "num_timesteps": agent.num_timesteps,
        "failures": agent.failures,
        "plans": [plan and dataclasses.asdict(plan) for plan, _ in agent.rows],
        "memories": [memory for _, memory in agent.rows],
        "recent": list(agent.recent),
    }
    write_archive(path, "agent", content)


def load_agent(cls: type, path: PathLike, env: Any, given: dict[str, Any]) -> Any:
    _, content = read_archive(path, "agent")
    try:
        return _rebuild(cls, upgraded(content), env, dict(given))
    except (KeyError, IndexError, TypeError, ValueError) as error:
        raise ValueError(f"cannot load the agent in {path}: {error}") from error


def _rebuild(cls: type, content: dict[str, Any], env: Any, parts: dict[str, Any]) -> Any:
    functions = {name: parts.pop(name) for name in ("reward", "terminated") if name in parts}
    for kind, home in HOMES.items():
        name, settings = content[kind]["name"], content[kind]["settings"]
        if kind in parts:
            continue
        if not hasattr(home, name):
            raise ValueError(f"its {kind}, {name}, is not built in: pass one as {kind}=")
        build = getattr(home, name)
        parts[kind] = build(single(env), **settings, **functions) if kind == "task" else build(**settings)
    if "model" in parts:
        parts["model"].restore(content["model"]["state"])
    elif content["model"]["name"] == WorldModel.__name__:
        parts["model"] = parts["task"].world_model
    else:
        parts["model"] = from_record(content["model"])
    if "averages" in content["task_state"] and isinstance(parts["task"], tasks.GenericTask):
        relearn(parts["task"], parts["model"], content["task_state"])
    else:
        parts["task"].restore(content["task_state"])
    agent = cls(env, **content["options"] | parts)
    agent.num_timesteps, agent.failures = content["num_timesteps"], content["failures"]
    agent.recent.extend(map(tuple, content["recent"]))
    saved, settings = content["planner"], agent.planner.settings()  # which may have gained some since
    same = saved["name"] == type(agent.planner).__name__ and settings | saved["settings"] == settings
    rows = zip(content["plans"], content["memories"], strict=True)
    agent.rows = [Row(Plan(**plan) if plan and same else None, memory) for plan, memory in rows]
    return agent
