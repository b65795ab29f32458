"""Tasks turn observations into planning problems, and transitions into samples for the model."""

from typing import Any

from srfgp.agents.tasks.base import Equations, Task, Transition
from srfgp.agents.tasks.racing import RacingTask

__all__ = ["Equations", "RacingTask", "Task", "Transition", "make_task"]


def make_task(env: Any, task: Task | str | None, reward: Any, terminated: Any) -> Task:
    """The task that an agent's keywords ask for."""
    return task if isinstance(task, Task) else RacingTask(env)
