"""Tasks turn observations into planning problems, and transitions into samples for the model."""

from typing import Any

from srfgp.agents.tasks.base import Equations, Task, Transition
from srfgp.agents.tasks.generic import GenericTask, ViewTask
from srfgp.agents.tasks.racing import RacingTask

__all__ = ["Equations", "GenericTask", "RacingTask", "Task", "Transition", "ViewTask", "make_task"]


def make_task(env: Any, task: Task | str | None, reward: Any, terminated: Any) -> Task:
    """The task that an agent's keywords ask for."""
    given = reward is not None or terminated is not None
    if task is None:
        task = "racing" if env.has_wrapper_attr("datasheet") and not given else "generic"
    if task == "generic":
        return GenericTask(env, reward, terminated)
    if task != "racing" and not isinstance(task, Task):
        raise ValueError(f"task must be 'racing', 'generic' or an instance of Task, not {task!r}")
    if given:
        raise ValueError("reward and terminated are for the generic task; this one has a cost of its own")
    return task if isinstance(task, Task) else RacingTask(env)
