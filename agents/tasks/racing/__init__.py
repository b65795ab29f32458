"""The task that an env with a datasheet gets."""

from srfgp.agents.tasks.racing.task import RacingTask
from srfgp.agents.tasks.racing.tuning import Tuning, Weights

__all__ = ["RacingTask", "Tuning", "Weights"]
