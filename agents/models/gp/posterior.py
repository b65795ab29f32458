"""The Gaussian posterior over feature weights, in float64."""

from typing import NamedTuple

import numpy as np

from srfgp.agents.models.base import BLOCK, DEVIATION, ERROR
from srfgp.agents.models.gp import tiles
from srfgp.agents.models.gp.features import Basis, feature_rows, write_features
from srfgp.agents.models.gp.region import Region, distance, make_region, novelty
from srfgp.agents.models.gp.tiles import AREA, add_outer, add_scaled, dot, multiply
from srfgp.support.jit import formula, hot
from srfgp.support.simd import aligned_zeros

MIN_RATIO = 1e-12  # least noise variance over signal variance: below it rounding can spoil the covariance
MIN_VARIANCE = 1e-16  # of the signal's variance: the least that float64 can tell from zero

FEATURES, DIRECTION, SPARE, GAIN = range(4)  # rows of Posterior.work; the gains take one row per group
OFFSET, SIGNAL, NOISE = range(3)  # rows of Posterior.outputs: prior mean, prior deviation, noise variance


class Posterior(NamedTuple):
    weights: np.ndarray  # (out, features), in the outputs' units
    covariances: np.ndarray  # (groups, tiles, TILE, TILE), for a signal of deviation 1
    group: np.ndarray  # (out,), which covariance each output uses
    shares: np.ndarray  # (groups,) of the outputs. A covariance with none is idle.
    outputs: np.ndarray  # (3, out)
    region: Region
    work: np.ndarray  # (GAIN + groups, features) scratch
    partial: np.ndarray  # (AREA + groups + 1,) scratch: for products, each group's variance, and the distance


def make_prior(
    basis: Basis, outputs: np.ndarray, group: np.ndarray, groups: int = 0, boxes: int = 0
) -> Posterior:
    """With room for at least `groups` covariances."""
    size, shares = len(basis.prior), np.bincount(group, minlength=groups) / len(group)
    covariance = tiles.pack(np.diag(basis.prior))
    covariances = aligned_zeros((len(shares), *covariance.shape))
    covariances[shares > 0] = covariance
    work, partial = aligned_zeros((GAIN + len(shares), size)), aligned_zeros((AREA + len(shares) + 1,))
    weights, region = aligned_zeros((len(group), size)), make_region(len(basis.centre), len(group), boxes)
    return Posterior(weights, covariances, group, shares, outputs, region, work, partial)


@hot
def project(posterior: Posterior) -> None:
    """Leave each group's Pφ and φᵀPφ in the scratch, for the features φ that are there."""
    for group in range(len(posterior.covariances)):
        if posterior.shares[group]:
            features, gain = posterior.work[FEATURES], posterior.work[GAIN + group]
            variance = multiply(posterior.covariances[group], features, gain, posterior.partial)
            posterior.partial[AREA + group] = max(variance, MIN_VARIANCE)


@hot
def look(basis: Basis, posterior: Posterior, x: np.ndarray) -> None:
    write_features(basis, x, posterior.work[FEATURES])
    project(posterior)
    posterior.partial[-1] = distance(posterior.region, x)


@formula
def mean_seen(posterior: Posterior, o: int) -> float:
    """The mean of output `o` at the point last looked at."""
    return posterior.outputs[OFFSET, o] + dot(posterior.weights[o], posterior.work[FEATURES])


@formula
def variance_seen(posterior: Posterior, o: int) -> float:
    """The epistemic variance of output `o` at the point last looked at."""
    novel = novelty(posterior.region, posterior.partial[-1])[0] * posterior.region.variance[o]
    return posterior.partial[AREA + posterior.group[o]] * posterior.outputs[SIGNAL, o] ** 2 + novel


@hot
def compare(basis: Basis, posterior: Posterior, x: np.ndarray, y: np.ndarray, report: np.ndarray) -> None:
    """Look at `x`, and report how `y` differs from the prediction."""
    look(basis, posterior, x)
    for o in range(len(y)):
        report[ERROR, o] = y[o] - mean_seen(posterior, o)
        report[DEVIATION, o] = np.sqrt(variance_seen(posterior, o) + posterior.outputs[NOISE, o])


@formula
def trust(error: float, deviation: float, limit: float) -> float:
    """The robust likelihood, as a weight that falls as the error squared beyond `limit` deviations."""
    return 1 / max(abs(error) / deviation / limit, 1.0) ** 2


@hot
def absorb(posterior: Posterior, report: np.ndarray, update_scale: float, limit: float) -> None:
    """Learn the sample last compared."""
    for group in range(len(posterior.covariances)):
        if not posterior.shares[group]:
            continue
        log_ratio, members, weight = 0.0, 0, 1.0
        for o in range(len(posterior.group)):
            if posterior.group[o] == group:
                ratio = posterior.outputs[NOISE, o] / posterior.outputs[SIGNAL, o] ** 2
                log_ratio, members = log_ratio + np.log(max(ratio, MIN_RATIO)), members + 1
                weight = min(weight, trust(report[ERROR, o], report[DEVIATION, o], limit))
        gain = posterior.work[GAIN + group]
        step = update_scale / (posterior.partial[AREA + group] + np.exp(log_ratio / members)) * weight
        for o in range(len(posterior.group)):
            if posterior.group[o] == group:
                add_scaled(posterior.weights[o], gain, step * report[ERROR, o])
        add_outer(posterior.covariances[group], gain, -step)


def learn_block(basis: Basis, posterior: Posterior, X: np.ndarray, Y: np.ndarray) -> None:
    """Exact Bayes for many rows at once: with P = L Lᵀ, the new P is L (I + LᵀΦᵀΦL / ratio)⁻¹ Lᵀ."""
    from scipy.linalg import solve_triangular

    gram, pull = np.zeros((len(basis.prior),) * 2), np.zeros(posterior.weights.shape)
    for first in range(0, len(X), BLOCK):
        rows = slice(first, first + BLOCK)
        features = feature_rows(basis, X[rows])
        gram += features.T @ features
        pull += (Y[rows] - posterior.outputs[OFFSET] - features @ posterior.weights.T).T @ features
    ratios = posterior.outputs[NOISE] / posterior.outputs[SIGNAL] ** 2
    for group, covariance in enumerate(posterior.covariances):
        members = posterior.group == group
        ratio = max(ratios[members][0], MIN_RATIO)
        root = tiles.square_root(covariance)
        inner = root.T @ gram @ root / ratio
        inner[np.diag_indices_from(inner)] += 1 + max(
            1e-15 * np.trace(inner) - 0.5, 0
        )  # if rounding needs more
        half = solve_triangular(np.linalg.cholesky(inner), root.T, lower=True, check_finite=False)
        covariance[:] = tiles.pack(half.T @ half)
        posterior.weights[members] += pull[members] @ half.T @ half / ratio


@hot
def write_predictions(
    basis: Basis, posterior: Posterior, X: np.ndarray, mean: np.ndarray, variance: np.ndarray
) -> None:
    for row in range(len(X)):
        look(basis, posterior, X[row])
        for o in range(len(posterior.group)):
            mean[row, o], variance[row, o] = mean_seen(posterior, o), variance_seen(posterior, o)
