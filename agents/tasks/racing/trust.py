"""How far the model can be trusted just now, judged by its errors. Both measures run from 0 to 1."""

from typing import Any

import numpy as np

from srfgp.agents.tasks.racing.chassis import SIDEWAYS, VX, YAW_RATE
from srfgp.agents.tasks.racing.tuning import Tuning
from srfgp.support.jit import hot

FADE_TIME = 2.0  # s over which a shortfall of cornering force is averaged
FIRM_CORNERING = 7.0  # m/s², typical of the corners in which it shows
CHANGE_TIME = 200.0  # s over which a sudden change is forgotten


@hot
def take_caution(run: Any, tuning: Tuning, dt: float, y: np.ndarray, predicted: np.ndarray) -> None:
    """Caution jumps when predictions go wrong, and is gone in seconds."""
    size, cornering = 0.0, run.velocity[VX] * run.velocity[YAW_RATE]
    if not abs(predicted[SIDEWAYS]) < np.inf:
        return
    for i in range(3):
        run.bias[i] += tuning.bias_rate * (y[i] - predicted[i] - run.bias[i])
        size += run.bias[i] ** 2
    run.fade -= (
        ((y[SIDEWAYS] - predicted[SIDEWAYS]) * cornering / FIRM_CORNERING**2 + run.fade) * dt / FADE_TIME
    )
    biased = (np.sqrt(size) - tuning.harmless_bias) / tuning.alarming_bias
    fading = (run.fade - tuning.harmless_fade) / tuning.alarming_fade
    run.caution = min(max(run.caution * (1 - dt / tuning.caution_time), biased, fading), 1.0)


@hot
def grow_wary(known: Any, tuning: Tuning, dt: float, caution: float, changed: bool) -> None:
    known.changes += changed - known.changes * dt / CHANGE_TIME
    known.wariness += (caution - known.wariness) * dt / tuning.wariness_time
    restless = (known.changes - tuning.harmless_changes) / tuning.alarming_changes
    known.wariness = min(max(known.wariness, restless), 1.0)
