"""What each stretch of the track gave on earlier laps, as a share of the usual grip for the speed profile."""

from typing import Any

import numpy as np

from srfgp.support.arrays import clamp
from srfgp.support.jit import formula, hot

STRETCH = 6.0  # m


@formula
def stretch(grips: np.ndarray, lap: float, distance: float) -> int:
    laps = distance / lap
    return int(clamp((laps - np.floor(laps)) * len(grips), 0.0, len(grips) - 1.0))


@hot
def remember(
    grips: np.ndarray, table: np.ndarray, place: Any, run: Any, racer: Any, report: np.ndarray
) -> None:
    pass
