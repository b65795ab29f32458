"""The exact posterior of many samples on new features, in small steps, and the hyperparameters it suggests.

Samples are summed into ΦᵀΦ and ΦᵀY. Each column of the Cholesky factor of ΦᵀΦ is then learned like one
sample, so that all of them cost only as many updates as there are features.
"""

from typing import NamedTuple

import numpy as np

from srfgp.agents.models.base import DEVIATION, ERROR
from srfgp.agents.models.gp.features import Basis, write_features
from srfgp.agents.models.gp.posterior import (
    DIRECTION,
    FEATURES,
    GAIN,
    NOISE,
    OFFSET,
    SIGNAL,
    Posterior,
    absorb,
    look,
    mean_seen,
    project,
)
from srfgp.agents.models.gp.tiles import (
    AREA,
    add_outer,
    add_scaled,
    add_squares,
    blend_with_diagonal,
    dot,
    entry,
)
from srfgp.agents.models.learning.arrays import fill
from srfgp.agents.models.learning.belief import LEVERAGE, OPTIMISM
from srfgp.support.arrays import clamp
from srfgp.support.jit import hot
from srfgp.support.simd import aligned_zeros

ROWS = 16  # that are summed at a time
JITTER = 1e-13  # of the number of samples, added to the diagonal of ΦᵀΦ so that rounding leaves it definite
RATIOS = 1e-8, 1e2  # the range of noise variance over signal variance
SIGNAL_PRIOR = 2.0  # samples' worth of belief that the signal's variance is the data's
# Squared error, in the data's variance, added to what the fit leaves. It keeps a few samples that happen to
# fit exactly from making the model certain.
NOISE_PRIOR = 1e-3
# A model that is precise within its samples stays right further beyond them. So the squared distance at which
# novelty sets in is this over its relative error, within a range.
ONSET, ONSETS = 0.08, (0.4, 30.0)

# Rows of Solver.sums: Σ error² / its variance, Σ log of that variance, and what ΦᵀΦ cannot fit.
MISFIT, LOG_VOLUME, UNEXPLAINED = range(3)


class Solver(NamedTuple):
    gram: np.ndarray  # ΦᵀΦ, as tiles
    pull: np.ndarray  # (out, features), ΦᵀY
    sums: np.ndarray  # (3, out)
    given: np.ndarray  # (3, out), as Posterior.outputs, with 0 for a value to learn
    rows: np.ndarray  # (ROWS, features) scratch
    report: np.ndarray  # (2, out) scratch


def make_solver(posterior: Posterior, given: np.ndarray) -> Solver:
    outputs, features = posterior.weights.shape
    shapes = (
        posterior.covariances.shape[1:],
        (outputs, features),
        (3, outputs),
        (ROWS, features),
        (2, outputs),
    )
    gram, pull, sums, rows, report = map(aligned_zeros, shapes)
    return Solver(gram, pull, sums, given, rows, report)


@hot
def begin(
    solver: Solver, basis: Basis, posterior: Posterior, ratios: np.ndarray, groups: int, count: int
) -> None:
    """Go back to a prior of deviation 1. With `groups`, first share the outputs among so many by `ratios`."""
    low, high, outputs = np.inf, 0.0, len(ratios)
    for o in range(outputs):
        low, high = min(low, ratios[o]), max(high, ratios[o])
    for o in range(outputs if groups else 0):
        posterior.group[o] = int(groups * np.log(ratios[o] / low) / max(np.log(high / low) + 1e-6, 4.0))
    for group in range(len(posterior.shares)):
        logs, members = 0.0, 0
        for o in range(outputs):
            if posterior.group[o] == group:
                logs, members = logs + np.log(ratios[o]), members + 1
        for o in range(outputs):
            if posterior.group[o] == group:
                posterior.outputs[SIGNAL, o], posterior.outputs[NOISE, o] = 1.0, np.exp(logs / members)
        posterior.shares[group] = members / outputs
        if members:
            fill(posterior.covariances[group], 0.0)
            blend_with_diagonal(posterior.covariances[group], basis.prior, 1.0)
    for values in (posterior.weights, solver.pull, solver.sums):
        fill(values, 0.0)
    fill(solver.gram, 0.0)
    fill(posterior.work[FEATURES], JITTER * count)
    blend_with_diagonal(solver.gram, posterior.work[FEATURES], 1.0)


@hot
def weigh(
    solver: Solver, basis: Basis, posterior: Posterior, row: np.ndarray, weight: float, features: np.ndarray
) -> None:
    """Write a sample's features, and its outputs as the report's errors, times the root of its weight."""
    inputs, root = len(basis.centre), np.sqrt(weight)
    write_features(basis, row[:inputs], features)
    for k in range(len(features)):
        features[k] *= root
    for o in range(len(posterior.group)):
        solver.report[ERROR, o] = root * (row[inputs + o] - posterior.outputs[OFFSET, o])


@hot
def add_to_pull(solver: Solver, features: np.ndarray) -> None:
    """For the sample last weighed. Once `rows` is full, `add_rows` completes the sums."""
    for o in range(len(solver.pull)):
        add_scaled(solver.pull[o], features, solver.report[ERROR, o])
        solver.sums[UNEXPLAINED, o] += solver.report[ERROR, o] ** 2


@hot
def add_rows(solver: Solver, count: int) -> None:
    add_squares(solver.gram, solver.rows[:count])


@hot
def take_column(solver: Solver, posterior: Posterior, k: int) -> None:
    """Take column `k` of the Cholesky factor out of the sums, and leave it as if it were a sample weighed."""
    features, root = posterior.work[FEATURES], np.sqrt(max(entry(solver.gram, k, k), JITTER))
    for j in range(len(features)):
        features[j] = entry(solver.gram, j, k) / root if j >= k else 0.0
    add_outer(solver.gram, features, -1.0)
    for o in range(len(solver.pull)):
        target = solver.report[ERROR, o] = solver.pull[o, k] / root
        add_scaled(solver.pull[o], features, -target)
        solver.sums[UNEXPLAINED, o] -= target**2


@hot
def learn_weighed(solver: Solver, posterior: Posterior) -> None:
    project(posterior)
    for o in range(len(posterior.group)):
        solver.report[ERROR, o] -= dot(posterior.weights[o], posterior.work[FEATURES])
        solver.report[DEVIATION, o] = 1.0
        variance = posterior.partial[AREA + posterior.group[o]] + posterior.outputs[NOISE, o]
        solver.sums[MISFIT, o] += solver.report[ERROR, o] ** 2 / variance
        solver.sums[LOG_VOLUME, o] += np.log(variance)
    absorb(posterior, solver.report, 1.0, np.inf)


@hot
def cost(solver: Solver, posterior: Posterior, count: float, emphasis: np.ndarray) -> float:
    """The negative log likelihood with the best signal, up to terms that depend only on the ratios."""
    total, sums = 0.0, solver.sums
    for o in range(len(posterior.group)):
        variance, ratio = posterior.region.variance[o], posterior.outputs[NOISE, o]
        misfit = sums[MISFIT, o] + (max(sums[UNEXPLAINED, o], 0.0) + NOISE_PRIOR * variance) / ratio
        total += emphasis[o] * (
            sums[LOG_VOLUME, o] + (count + SIGNAL_PRIOR) * np.log(misfit + SIGNAL_PRIOR * variance)
        )
    return total / 2


@hot
def conclude(
    solver: Solver,
    basis: Basis,
    posterior: Posterior,
    count: float,
    least_noise: float,
    most_signal: float,
    usual: np.ndarray,
    ratios: np.ndarray,
) -> None:
    """Set the signal and the noise, and the `ratios` to try next by MacKay's rule.

    `usual` is the belief's: this reads its optimism and writes its leverage.
    """
    for o in range(len(posterior.group)):
        covariance, ratio = posterior.covariances[posterior.group[o]], posterior.outputs[NOISE, o]
        variance, length, determined = posterior.region.variance[o], 0.0, 0.0
        for k in range(len(basis.prior)):
            if basis.prior[k] > 0:
                length += posterior.weights[o, k] ** 2 / basis.prior[k]
                determined += 1 - entry(covariance, k, k) / basis.prior[k]
        left = max(solver.sums[UNEXPLAINED, o] + ratio * (solver.sums[MISFIT, o] - length), 0.0)
        left += (NOISE_PRIOR + count * least_noise**2) * variance
        noise = solver.given[NOISE, o] or usual[OPTIMISM, o] * left / max(count - determined, 1e-3)
        signal = min((length + SIGNAL_PRIOR * variance) / (determined + SIGNAL_PRIOR), most_signal * variance)
        signal = solver.given[SIGNAL, o] ** 2 or signal
        ratios[o] = clamp(noise / signal, RATIOS[0], RATIOS[1])
        if not solver.given[NOISE, o]:  # with fewer samples than it takes to tell, the ratio tells the noise
            noise = min(noise, usual[OPTIMISM, o] * max(ratio * signal, left / max(count - determined, 1.0)))
        posterior.outputs[NOISE, o], usual[LEVERAGE, o] = (
            noise,
            ratio * max(determined, 1.0) / max(count, 1.0),
        )
        posterior.outputs[SIGNAL, o] = solver.given[SIGNAL, o] or np.sqrt(noise / ratio)
    error = 0.0
    for o in range(len(posterior.group)):
        error += np.sqrt(posterior.outputs[NOISE, o] / posterior.region.variance[o]) / len(posterior.group)
    posterior.region.onset[0] = clamp(ONSET / error, ONSETS[0], ONSETS[1])


@hot
def add_slope(
    basis: Basis,
    posterior: Posterior,
    row: np.ndarray,
    weight: float,
    emphasis: np.ndarray,
    slope: np.ndarray,
) -> None:
    """Add a sample's part of the gradient of `cost` in the log length scales, for plain features."""
    inputs, pairs, outputs = len(basis.centre), basis.frequencies.shape[1], posterior.outputs
    features, along = posterior.work[FEATURES], posterior.work[DIRECTION]
    look(basis, posterior, row[:inputs])
    fill(along, 0.0)
    for o in range(len(posterior.group)):
        factor = emphasis[o] / outputs[NOISE, o]
        add_scaled(along, posterior.work[GAIN + posterior.group[o]], factor * outputs[SIGNAL, o] ** 2)
        add_scaled(along, posterior.weights[o], factor * (mean_seen(posterior, o) - row[inputs + o]))
    for k in range(pairs):
        along[k] = along[pairs + k] * features[k] - along[k] * features[pairs + k]
    for i in range(inputs):
        direct = along[2 * pairs + i] if len(along) > 2 * pairs else 0.0
        slope[i] -= weight * basis.lifted[1 + i] * (direct + dot(basis.frequencies[i], along))
