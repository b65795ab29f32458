"""The task that any other Gymnasium env gets."""

from srfgp.agents.tasks.generic.task import GenericTask

__all__ = ["GenericTask"]
