"""The Gaussian posterior over feature weights, in float64."""

from typing import NamedTuple

import numpy as np

from srfgp.agents.models.features import Basis, write_features
from srfgp.agents.models.tiles import AREA, add_outer, add_scaled, dot, multiply
from srfgp.support.jit import formula, hot

MIN_RATIO = 1e-12  # least noise variance over signal variance: below it rounding can spoil the covariance
MIN_VARIANCE = 1e-16  # of the signal's variance: the least that float64 can tell from zero

# Rows of Posterior.work.
FEATURES, SPARE, GAIN = range(3)
# Rows of Posterior.outputs: the prior's mean and deviation, the noise's variance, and the last sample's
# prediction error and predictive deviation.
OFFSET, SIGNAL, NOISE, ERROR, DEVIATION = range(5)


class Posterior(NamedTuple):
    weights: np.ndarray  # (out, features), in the outputs' units
    covariances: np.ndarray  # (groups, tiles, TILE, TILE), for a signal of deviation 1
    group: np.ndarray  # (out,), which covariance each output uses
    outputs: np.ndarray  # (5, out)
    work: np.ndarray  # (GAIN + groups, features) scratch
    partial: np.ndarray  # (AREA + groups,) scratch: for products, then each group's variance


@hot
def look(basis: Basis, posterior: Posterior, x: np.ndarray) -> None:
    """Leave the features φ at `x` in the scratch, with each group's Pφ and φᵀPφ."""
    features = posterior.work[FEATURES]
    write_features(basis, x, features)
    for group in range(len(posterior.covariances)):
        gain = posterior.work[GAIN + group]
        variance = multiply(posterior.covariances[group], features, gain, posterior.partial)
        posterior.partial[AREA + group] = max(variance, MIN_VARIANCE)


@formula
def mean_seen(posterior: Posterior, o: int) -> float:
    """The mean of output `o` at the point last looked at."""
    return posterior.outputs[OFFSET, o] + dot(posterior.weights[o], posterior.work[FEATURES])


@formula
def variance_seen(posterior: Posterior, o: int) -> float:
    """The epistemic variance of output `o` at the point last looked at."""
    return posterior.partial[AREA + posterior.group[o]] * posterior.outputs[SIGNAL, o] ** 2


@hot
def write_predictions(
    basis: Basis, posterior: Posterior, X: np.ndarray, mean: np.ndarray, variance: np.ndarray
) -> None:
    for row in range(len(X)):
        look(basis, posterior, X[row])
        for o in range(len(posterior.group)):
            mean[row, o], variance[row, o] = mean_seen(posterior, o), variance_seen(posterior, o)


@hot
def learn_rows(
    basis: Basis, posterior: Posterior, X: np.ndarray, Y: np.ndarray, update_scale: float, rounded: np.ndarray
) -> None:
    outputs = posterior.outputs
    for row in range(len(X)):
        look(basis, posterior, X[row])
        for group in range(len(posterior.covariances)):
            gain, step = posterior.work[GAIN + group], 0.0
            for o in range(len(posterior.group)):
                if posterior.group[o] == group:
                    outputs[ERROR, o] = Y[row, o] - mean_seen(posterior, o)
                    outputs[DEVIATION, o] = np.sqrt(variance_seen(posterior, o) + outputs[NOISE, o])
                    ratio = max(outputs[NOISE, o] / outputs[SIGNAL, o] ** 2, MIN_RATIO)
                    step = update_scale / (posterior.partial[AREA + group] + ratio)
                    add_scaled(posterior.weights[o], gain, step * outputs[ERROR, o])
            add_outer(posterior.covariances[group], gain, -step)
    for o in range(len(rounded)):
        for k in range(rounded.shape[1]):
            rounded[o, k] = posterior.weights[o, k]
