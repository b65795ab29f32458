"""How a planner treats the model's uncertainty."""

from srfgp.agents.risk.base import Mean, Risk, VariancePenalty
from srfgp.agents.risk.caution import Caution
from srfgp.agents.risk.chance import ChanceConstraint
from srfgp.agents.risk.monte_carlo import MonteCarlo

__all__ = ["Caution", "ChanceConstraint", "Mean", "MonteCarlo", "Risk", "VariancePenalty"]
