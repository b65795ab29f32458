"""How far the model is doubted just now, judged by its errors. Every measure here runs from 0 to 1."""

from typing import Any

import numpy as np

from srfgp.agents.tasks.racing.chassis import SIDEWAYS
from srfgp.agents.tasks.racing.tuning import Tuning
from srfgp.support.jit import formula, hot

FADE_TIME = 2.0  # s over which a shortfall of cornering force is averaged
FIRM_CORNERING = 7.0  # m/s², typical of the corners in which it shows


@hot
def take_caution(run: Any, tuning: Tuning, dt: float, y: np.ndarray, predicted: np.ndarray) -> None:
    """Caution jumps when predictions go wrong, and is gone in seconds."""
    size, cornering = 0.0, predicted[SIDEWAYS]
    if not abs(cornering) < np.inf:
        return
    for i in range(3):
        run.bias[i] += tuning.bias_rate * (y[i] - predicted[i] - run.bias[i])
        size += run.bias[i] ** 2
    run.fade -= ((y[SIDEWAYS] - cornering) * cornering / FIRM_CORNERING**2 + run.fade) * dt / FADE_TIME
    biased = (np.sqrt(size) - tuning.harmless_bias) / tuning.alarming_bias
    fading = (run.fade - tuning.harmless_fade) / tuning.alarming_fade
    run.caution = min(max(run.caution * (1 - dt / tuning.caution_time), biased, fading), 1.0)
    run.wariness += (run.caution - run.wariness) * dt / tuning.wariness_time


@formula
def doubt(run: Any, tuning: Tuning) -> float:
    return tuning.caution_share * run.caution + (1 - tuning.caution_share) * run.wariness**2
