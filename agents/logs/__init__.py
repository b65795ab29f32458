"""Learning a model from a recorded log, and scoring it on the way."""

from srfgp.agents.logs.fit import LogFit, fit_log

__all__ = ["LogFit", "fit_log"]
