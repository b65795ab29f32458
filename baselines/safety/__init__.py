"""A filter that keeps any agent's car on the track and clear of parked cars."""

from srfgp.baselines.safety.filter import SafetyFilter
from srfgp.baselines.safety.solver import solve_avoid

__all__ = ["SafetyFilter", "solve_avoid"]
