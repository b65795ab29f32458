"""Regression models that learn online. `Model` says what a planner asks of one."""

from typing import TYPE_CHECKING

from srfgp.support.imports import lazy_names

if TYPE_CHECKING:
    from srfgp.agents.models.base import Draws, Model, Surprise
    from srfgp.agents.models.ensemble import Ensemble
    from srfgp.agents.models.exact import ExactGP
    from srfgp.agents.models.fourier import SRFGP
    from srfgp.agents.models.records import from_record, to_record

__all__ = ["SRFGP", "Draws", "Ensemble", "ExactGP", "Model", "Surprise", "from_record", "to_record"]

__getattr__ = lazy_names(
    __name__,
    {
        "Draws": "base",
        "Model": "base",
        "Surprise": "base",
        "Ensemble": "ensemble",
        "ExactGP": "exact",
        "SRFGP": "fourier",
        "from_record": "records",
        "to_record": "records",
    },
)
