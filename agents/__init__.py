"""Agents that learn a model while they act, and plan with it."""

from typing import TYPE_CHECKING

from srfgp.support.imports import lazy_names

if TYPE_CHECKING:
    from srfgp.agents.callbacks import Step
    from srfgp.agents.driver import Driver
    from srfgp.agents.mpc import MPCAgent
    from srfgp.agents.presets import PETSAgent, SRFGPAgent

__all__ = ["Driver", "MPCAgent", "PETSAgent", "SRFGPAgent", "Step"]
__getattr__ = lazy_names(
    __name__, {"Driver": "driver", "MPCAgent": "mpc", "PETSAgent": "presets", "SRFGPAgent": "presets", "Step": "callbacks"}
)
