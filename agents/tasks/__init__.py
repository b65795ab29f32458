"""Tasks turn observations into planning problems, and transitions into samples for the model."""

import gymnasium as gym

from srfgp.agents.planners import Equations
from srfgp.agents.tasks.base import AnyTask, CompiledTask, Task, Transition
from srfgp.agents.tasks.control import ControlTask
from srfgp.agents.tasks.generic import Function, GenericTask, ViewTask
from srfgp.agents.tasks.racing import RacingTask
from srfgp.envs.datasheet import is_racing

__all__ = [
    "AnyTask",
    "CompiledTask",
    "ControlTask",
    "Equations",
    "GenericTask",
    "RacingTask",
    "Task",
    "Transition",
    "ViewTask",
    "make_task",
]


def make_task(
    env: gym.Env,
    task: Task | CompiledTask | str | None,
    reward: Function | None,
    terminated: Function | None,
    seed: int = 0,
) -> Task | CompiledTask:
    """The task that an agent's keywords ask for."""
    given = reward is not None or terminated is not None
    if task is None:
        task = "racing" if is_racing(env) and not given else "generic"
    if task == "generic":
        return GenericTask(env, reward, terminated, seed=seed)
    if task != "racing" and not isinstance(task, Task | CompiledTask):
        raise ValueError(f"task must be 'racing', 'generic' or an instance of Task, not {task!r}")
    if given:
        raise ValueError("reward and terminated are for the generic task; this one has a cost of its own")
    return task.for_agent() if isinstance(task, Task | CompiledTask) else RacingTask(env)
