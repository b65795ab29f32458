"""The task that any other Gymnasium env gets."""

from srfgp.agents.tasks.generic.task import Function, GenericTask
from srfgp.agents.tasks.generic.view_task import ViewTask

__all__ = ["Function", "GenericTask", "ViewTask"]
