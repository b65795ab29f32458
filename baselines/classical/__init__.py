"""The layered stack that real vehicles run, on the true car: decide, optimise, track, actuate."""

from srfgp.baselines.classical.pid import PID
from srfgp.baselines.classical.stack import ClassicalAgent
from srfgp.baselines.classical.tracking import Tracker

__all__ = ["PID", "ClassicalAgent", "Tracker"]
