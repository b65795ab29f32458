"""How far the model is doubted just now, judged by its errors. Every measure here runs from 0 to 1."""

from typing import Any

import numpy as np

from srfgp.agents.tasks.racing.chassis import FORWARD, SIDEWAYS, VX
from srfgp.agents.tasks.racing.tuning import Tuning
from srfgp.support.arrays import clamp
from srfgp.support.jit import formula, hot

FADE_TIME = 2.0  # s over which a shortfall of cornering force is averaged
FIRM_CORNERING = 7.0  # m/s², typical of the corners in which it shows. On less grip, smaller errors count.


@hot
def take_caution(
    run: Any, tuning: Tuning, dt: float, known: Any, y: np.ndarray, predicted: np.ndarray
) -> None:
    """Caution jumps when predictions go wrong, and is gone in seconds. Wariness is its mean.

    Also note the hardest acceleration that this episode has proven, which no single wild sample can set.
    """
    size, cornering, firm = (
        0.0,
        predicted[SIDEWAYS],
        clamp(known.cornering, 0.4 * FIRM_CORNERING, FIRM_CORNERING),
    )
    if not abs(cornering) < np.inf:
        return
    for i in range(3):
        run.bias[i] += tuning.bias_rate * (y[i] - predicted[i] - run.bias[i])
        size += run.bias[i] ** 2
    run.fade -= ((y[SIDEWAYS] - cornering) * cornering / firm**2 + run.fade) * dt / FADE_TIME
    biased = (np.sqrt(size) * FIRM_CORNERING / firm - tuning.harmless_bias) / tuning.alarming_bias
    fading = (run.fade - tuning.harmless_fade) / tuning.alarming_fade
    run.caution = min(max(run.caution * (1 - dt / tuning.caution_time), biased, fading), 1.0)
    run.watched += dt
    felt = np.sqrt(min(y[FORWARD] ** 2 + y[SIDEWAYS] ** 2, predicted[FORWARD] ** 2 + cornering**2))
    run.proven = max(run.proven, min(felt, run.proven + 2 * dt))
    noisy = (known.deviation[FORWARD] + known.deviation[SIDEWAYS]) / (2.4 * tuning.noise_std)
    memory = tuning.wariness_time * clamp(noisy * noisy, 1.0, 3.0)  # noise slows learning
    if run.caution > run.wariness:  # a new episode's road may not be the last one's
        memory = min(memory, dt + 0.25 * run.watched)
    run.wariness += (run.caution - run.wariness) * dt / memory


@formula
def doubt(run: Any, tuning: Tuning, lag: float) -> float:
    level = tuning.caution_share * run.caution + (1 - tuning.caution_share) * run.wariness**2
    return min(
        (level + tuning.doubt_lag * lag) * (1 + tuning.doubt_speed * (run.velocity[VX] / 40) ** 2), 1.0
    )
