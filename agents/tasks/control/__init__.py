"""Control of a plant whose physics is roughly known."""

from srfgp.agents.tasks.control.task import ControlTask

__all__ = ["ControlTask"]
