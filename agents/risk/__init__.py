"""How a planner treats the model's uncertainty."""

from srfgp.agents.risk.base import Mean, Risk, VariancePenalty

__all__ = ["Mean", "Risk", "VariancePenalty"]
