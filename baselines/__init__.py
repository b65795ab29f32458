"""What our agents are measured against. Only this subpackage may know the true car."""

from typing import TYPE_CHECKING

from srfgp.support.imports import lazy_names

if TYPE_CHECKING:
    from srfgp.baselines.classical import ClassicalAgent
    from srfgp.baselines.comparison.harness import compare
    from srfgp.baselines.optimal import optimal_lap
    from srfgp.baselines.oracle import OracleAgent
    from srfgp.baselines.registry import load_agent
    from srfgp.baselines.safety import SafetyFilter
    from srfgp.baselines.sb3 import SB3Agent

__all__ = [
    "ClassicalAgent",
    "OracleAgent",
    "SB3Agent",
    "SafetyFilter",
    "compare",
    "load_agent",
    "optimal_lap",
]
__getattr__ = lazy_names(
    __name__,
    {
        "ClassicalAgent": "classical",
        "OracleAgent": "oracle",
        "SB3Agent": "sb3",
        "SafetyFilter": "safety",
        "compare": "comparison.harness",
        "load_agent": "registry",
        "optimal_lap": "optimal",
    },
)
