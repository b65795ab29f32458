"""Interquartile means over seeds, with percentile bootstrap intervals."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

RESAMPLES = 2_000
INTERVAL = (2.5, 97.5)  # percent


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


def interquartile_mean(values: np.ndarray) -> np.ndarray:
    """The mean along the last axis, without the lowest and highest quarter (rounded down)."""
    size = values.shape[-1]
    return np.sort(values)[..., size // 4 : size - size // 4].mean(axis=-1)


def estimate(per_seed: ArrayLike) -> Estimate:
    """Give infinity for "not reached". It is never averaged in: it is trimmed, or the result is infinite."""
    values = np.sort(np.asarray(per_seed, float))
    draws = np.random.default_rng(0).choice(values, (RESAMPLES, len(values)))
    low, high = np.percentile(interquartile_mean(draws), INTERVAL, method="nearest")
    return Estimate(float(interquartile_mean(values)), float(low), float(high))
