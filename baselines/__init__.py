"""What our agents are measured against. Only this subpackage may know the true car."""

from typing import TYPE_CHECKING

from srfgp.support.imports import lazy_names

if TYPE_CHECKING:
    from srfgp.baselines.oracle import OracleAgent as OracleAgent

__getattr__ = lazy_names(
    __name__,
    {
        "OracleAgent": "oracle",
    },
)
