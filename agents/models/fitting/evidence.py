"""The marginal likelihood of standardised data, and its gradient in the log length scales.

One eigendecomposition of the kernel matrix gives the cost of every noise-to-signal ratio for every output,
and the best signal variance for a ratio has a closed form. So only the length scales need a search.
"""

from typing import NamedTuple

import numpy as np

RATIOS = np.logspace(-8, 2, 81)  # noise variance over signal variance
SIGNAL_PRIOR = 2.0  # samples' worth of belief that the signal's variance is the data's
# Squared error, in the data's variance, added to what the fit leaves. It keeps a few samples that happen to
# fit exactly from making the model certain.
NOISE_PRIOR = 1e-3


class Problem(NamedTuple):
    X: np.ndarray  # (n, in), centred
    Y: np.ndarray  # (n, out), of mean 0 and variance 1, or all 0
    signal: np.ndarray | None  # (out,) variances that are given, in the units of Y
    noise: np.ndarray | None


class Evidence(NamedTuple):
    costs: np.ndarray  # (out, ratios), negative log likelihoods
    signals: np.ndarray  # (out, ratios), the best signal variance at each ratio
    gradient: np.ndarray  # (in,), of the sum of each output's least cost


def rbf(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """The kernel matrix of two sets of scaled inputs."""
    from scipy.spatial.distance import cdist

    # The cap keeps clear of subnormal numbers, which are slow.
    return np.exp(-0.5 * np.minimum(cdist(left, right, "sqeuclidean"), 200.0))


def exact_evidence(problem: Problem, length_scale: np.ndarray) -> Evidence:
    scaled = problem.X / length_scale
    kernel = rbf(scaled, scaled)
    values, vectors = np.linalg.eigh(kernel)
    values, projected = np.maximum(values, 0.0), vectors.T @ problem.Y
    costs, signals, ratio, signal = _profile(problem, values, projected**2)
    inverse = 1 / (values[:, None] + ratio)
    solved = vectors @ (projected * inverse)
    slope = kernel * ((vectors * (inverse @ problem.Y.any(axis=0))) @ vectors.T - solved / signal @ solved.T)
    return Evidence(costs, signals, slope.sum(axis=1) @ scaled**2 - np.sum(slope @ scaled * scaled, axis=0))


def _profile(problem: Problem, values: np.ndarray, energy: np.ndarray) -> tuple[np.ndarray, ...]:
    """Costs and signal variances at all ratios, then each output's best ratio and its signal variance.

    `energy` (values, out) is the squared length of Y along each eigenvector.
    """
    count, outputs = problem.Y.shape
    if problem.signal is not None and problem.noise is not None:
        ratios = np.maximum(problem.noise / problem.signal, RATIOS[0])[:, None]
    else:
        ratios = RATIOS[None]
    shifted = values + ratios[:, :, None]  # (out or 1, ratios, values)
    misfit = (1 / shifted @ energy.T[:, :, None])[..., 0] + NOISE_PRIOR / ratios + SIGNAL_PRIOR
    if problem.signal is not None:
        signals = np.broadcast_to(problem.signal[:, None], misfit.shape)
    elif problem.noise is not None:
        signals = problem.noise[:, None] / ratios
    else:
        signals = misfit / (count + SIGNAL_PRIOR)
    log_determinant = np.log(shifted).sum(axis=2)
    costs = (misfit / signals + log_determinant + (count + SIGNAL_PRIOR) * np.log(signals)) / 2
    costs[~problem.Y.any(axis=0)] = 0.0  # a constant output says nothing about the kernel
    best = np.arange(outputs), costs.argmin(axis=1)
    return costs, signals, np.broadcast_to(ratios, costs.shape)[best], signals[best]
