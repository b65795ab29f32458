"""Brings agents that were saved in an earlier format up to the present one."""

from typing import Any

from srfgp.agents.tasks.racing.tuning import Tuning, Weights


def upgraded(content: dict[str, Any]) -> dict[str, Any]:
    if "memories" in content:
        return content
    content = content | {"memories": [None] * len(content["plans"])}
    if "envelope" in content["task_state"]:
        content |= _racing_from_format_1(content["task"], content["task_state"])
    return content


def _racing_from_format_1(task: dict[str, Any], state: dict[str, Any]) -> dict[str, Any]:
    """Its model took the speed as it is, and its car had no lags."""
    changes = {
        name.replace("price", "cost"): value for name, value in task["settings"].get("tuning", {}).items()
    }
    kept = {name: value for name, value in changes.items() if name in Tuning._fields + Weights._fields}
    envelope = state["envelope"]
    learned = envelope | state["trust"] | {"samples": envelope["steps"], "slip_seen": envelope["softness"]}
    return {
        "task": task | {"settings": task["settings"] | {"tuning": kept | {"speed_warp": 0.0}}},
        "task_state": {"chassis": state["chassis"], "envelope": learned},
    }
