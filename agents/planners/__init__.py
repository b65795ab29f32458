"""Planners turn a `Problem` into a `Plan`. They know nothing of cars, or of which model they ask."""

from srfgp.agents.planners.base import Plan, Planner, PlanningError
from srfgp.agents.planners.cem import CEM
from srfgp.agents.planners.collocation import Collocation
from srfgp.agents.planners.equations import Equations
from srfgp.agents.planners.guided import Guided
from srfgp.agents.planners.ilqr import ILQR
from srfgp.agents.planners.lbfgs import LBFGS
from srfgp.agents.planners.mppi import MPPI
from srfgp.agents.planners.problem import Problem

__all__ = [
    "CEM",
    "ILQR",
    "LBFGS",
    "MPPI",
    "Collocation",
    "Equations",
    "Guided",
    "Plan",
    "Planner",
    "PlanningError",
    "Problem",
]
