"""Regression models that learn online. `Model` says what a planner asks of one."""

from typing import TYPE_CHECKING

from srfgp.support.imports import lazy_names

if TYPE_CHECKING:
    from srfgp.agents.models.base import Columns, Model, Surprise
    from srfgp.agents.models.gp.model import SRFGP
    from srfgp.agents.models.others.ensemble import Ensemble
    from srfgp.agents.models.others.exact import ExactGP
    from srfgp.agents.models.prior import PriorMean
    from srfgp.agents.models.records import from_record, to_record
    from srfgp.agents.models.snapshots import Draws, Snapshot

__all__ = [
    "SRFGP",
    "Columns",
    "Draws",
    "Ensemble",
    "ExactGP",
    "Model",
    "PriorMean",
    "Snapshot",
    "Surprise",
    "from_record",
    "to_record",
]

__getattr__ = lazy_names(
    __name__,
    {
        "Draws": "snapshots",
        "Snapshot": "snapshots",
        "PriorMean": "prior",
        "Columns": "base",
        "Model": "base",
        "Surprise": "base",
        "Ensemble": "others.ensemble",
        "ExactGP": "others.exact",
        "SRFGP": "gp.model",
        "from_record": "records",
        "to_record": "records",
    },
)
