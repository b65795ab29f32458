"""The racing controller for a real car: a pose in, and a command out."""

from srfgp.agents.driver.driver import Driver

__all__ = ["Driver"]
