"""Brings agents that were saved in an earlier format up to the present one."""

from typing import Any

import numpy as np

from srfgp.agents.models import SRFGP, Model
from srfgp.agents.tasks import GenericTask
from srfgp.agents.tasks.racing.tuning import Tuning, Weights

MADE_UP = 1000  # transitions, for a model that kept none
LESSONS = 600  # env steps' worth of training, which takes a second or two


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


def relearn(task: GenericTask, model: Model, state: dict[str, Any]) -> None:
    """Teach a generic task what one with no value knew: its model's samples, its reward and its endings."""
    averages, (low, high), endings = state["averages"], state["endings"]["range"], state["endings"]["states"]
    task.check_saved(state | {"size": len(low)})
    if not averages["steps"]:
        return
    (X, Y), size, controls, rng = model.samples(), len(low), task.controls, np.random.default_rng(0)
    if not len(X):
        tried = controls.inputs(rng.uniform(task.low, task.high, (MADE_UP, len(task.low))).T).T
        X = np.hstack([rng.uniform(low, high, (MADE_UP, size)), tried])
        Y = model.mean(X)
    ended = np.zeros(len(X), bool)
    for ending in endings:  # the step that came nearest stands for it
        ended[np.argmin(np.sum(((X[:, :size] + Y - ending) / (high - low + 1e-9)) ** 2, axis=1))] = True
    before, after, taken = X[:, :size], X[:, :size] + Y, controls.from_inputs(X[:, size:])
    if task.functions["reward"]:
        rewards = task.known("reward", before, controls.actions(taken.T), after)
    else:
        learned = SRFGP(task.input_dim, 1, 128, linear=True, least_noise=0.1)
        learned.restore(state["rewards"])
        paid = np.minimum(learned.mean(X)[:, 0], averages["best_reward"])
        rewards = np.where(ended, averages["reward"] + averages["ending_bonus"], paid)
    task.imagination.study(zip(before, controls.levers(taken), rewards, after, ended, strict=True), LESSONS)
