"""What our agents are measured against. Only this subpackage may know the true car."""

from typing import TYPE_CHECKING

from srfgp.support.imports import lazy_names

if TYPE_CHECKING:
    from srfgp.baselines.comparison.harness import compare as compare
    from srfgp.baselines.oracle import OracleAgent as OracleAgent
    from srfgp.baselines.registry import load_agent as load_agent
    from srfgp.baselines.sb3 import SB3Agent as SB3Agent

__getattr__ = lazy_names(
    __name__,
    {
        "compare": "comparison.harness",
        "OracleAgent": "oracle",
        "load_agent": "registry",
        "SB3Agent": "sb3",
    },
)
