"""Planners turn a `Problem` into a `Plan`. They know nothing of cars, or of which model they ask."""

from srfgp.agents.planners.base import Plan, Planner, PlanningError
from srfgp.agents.planners.ilqr import ILQR
from srfgp.agents.planners.lbfgs import LBFGS
from srfgp.agents.planners.problem import Problem

__all__ = ["ILQR", "LBFGS", "Plan", "Planner", "PlanningError", "Problem"]
