"""Following a function that changes, from the model's own prediction errors.

Errors have four explanations, and each gets its own response.

- Noise: the errors are large but cannot be predicted. The noise level rises to match.
- Rescaling: they correlate with the prediction. The covariance widens along the mean weights, so that what
  is learned in one region carries to all.
- Other drift: a slow second learner can predict them. The covariance relaxes toward the prior.
- Sudden change: several in a row are far out. The covariance widens at once, and those samples are learned
  again. One or two such samples get almost no weight.

The mean is never decayed, and the covariance never widens past the prior.
"""

from typing import NamedTuple

import numpy as np

from srfgp.agents.models.base import DEVIATION, ERROR
from srfgp.agents.models.gp.features import Basis, write_slope_weights
from srfgp.agents.models.gp.posterior import (
    DIRECTION,
    FEATURES,
    NOISE,
    OFFSET,
    SIGNAL,
    SPARE,
    Posterior,
    absorb,
    compare,
)
from srfgp.agents.models.gp.tiles import add_outer, blend_with_diagonal, dot, multiply
from srfgp.support.arrays import copy, fill
from srfgp.support.jit import hot
from srfgp.support.simd import aligned_zeros


class Tuning(NamedTuple):
    """Rates are per sample. Errors are counted in predicted deviations."""

    limit: float = 4.0  # an error counts as no larger than this, and further out its sample loses weight
    noise_rate: float = 0.01  # the noise level averages about 100 samples
    noise_restart: float = 10.0  # samples that the level is worth at first, and after a change
    warm_up: float = 30.0  # samples before errors say more about change than about the prior
    gain_rate: float = 0.02  # the evidence for rescaling averages about 50 samples
    gain_threshold: float = 9.0  # squared t statistic that chance rarely passes
    gain_excitation: float = 0.3  # of the signal: smaller predictions say little about the gain
    gain_response: float = 0.01  # share of the squared gain error added to the gain's variance
    gain_memory: float = 0.005  # a drift is expected to go on for about 200 samples
    gain_batch: float = 1e-5  # gain variance is saved up to this much, since adding it costs a pass
    residual_rate: float = 0.02  # of the second learner: too slow to follow a passing misfit
    drift_rate: float = 0.01  # the evidence for other drift averages about 100 samples
    drift_threshold: float = 0.15  # share of the errors' variance that misfit alone can make predictable
    drift_response: float = 0.02  # share of the predictable variance added to the function's
    drift_batch: float = 0.02  # of the noise variance: saved up likewise
    alarm_slack: float = 6.0  # squared error above which the alarm rises
    alarm_threshold: float = 25.0  # three errors at the limit pass it, and two do not
    change_gain: float = 2.0  # after a change, in units of error over signal: deviation of each gain,
    change_shift: float = 0.5  # of a shift of each input, in length scales,
    change_rest: float = 0.5  # and of anything else
    replays: float = 8.0  # samples relearned per update, which bounds its time


TUNING = Tuning()

# Rows of Watch.evidence.
(
    NOISE_FLOOR,  # variance
    GAIN_SCORE,  # decaying sums for the regression of errors on predictions
    GAIN_INFORMATION,
    GAIN_SCATTER,
    GAIN_DRIFT,  # variance of the gain per sample
    GAIN_OWED,  # variance not yet added to the covariance
    PREDICTABLE,  # share of the errors' variance that the second learner predicts
    DRIFT_OWED,  # of the signal's variance
    RUN_ERROR,  # squared errors over signal since the alarm began to rise, summed
    LAST_ERROR,
) = range(10)
# Entries of Watch.counters.
(
    SEEN,
    NOISE_AGE,  # samples behind the noise level
    ALARM,
    RUN,  # samples since the alarm began to rise
    BACKLOG,  # samples still to relearn,
    REPLAY_AT,  # counting back from this one
    CHANGES,
    LAST_CHANGE,  # values of SEEN
    LAST_WIDENED,
) = range(9)


class Watch(NamedTuple):
    evidence: np.ndarray  # (10, out)
    counters: np.ndarray  # (9,)
    residual: np.ndarray  # (out, features), the second learner's weights
    recent: np.ndarray  # (buffer, in + out), a ring of samples
    report: np.ndarray  # (2, out) scratch


def make_watch(input_dim: int, output_dim: int, features: int, buffer: int) -> Watch:
    return Watch(
        np.zeros((LAST_ERROR + 1, output_dim)),
        np.zeros(LAST_WIDENED + 1),
        aligned_zeros((output_dim, features)),
        np.zeros((buffer, input_dim + output_dim)),
        np.zeros((2, output_dim)),
    )


@hot
def restart(watch: Watch, noise_floor: np.ndarray) -> None:
    """Drop the evidence, which was about a posterior that has been replaced."""
    fill(watch.evidence, 0.0)
    fill(watch.residual, 0.0)
    fill(watch.counters[NOISE_AGE : BACKLOG + 1], 0.0)
    copy(watch.evidence[NOISE_FLOOR], noise_floor)


@hot
def adapt(
    basis: Basis,
    posterior: Posterior,
    watch: Watch,
    tuning: Tuning,
    x: np.ndarray,
    y: np.ndarray,
    update_scale: float,
    report: np.ndarray,
) -> bool:
    """Learn the sample last compared, and say whether it confirmed a sudden change."""
    counters, inputs = watch.counters, len(x)
    slot = watch.recent[int(counters[SEEN]) % len(watch.recent)]
    for i in range(len(slot)):
        slot[i] = x[i] if i < inputs else y[i - inputs]
    counters[SEEN] += 1
    _weigh_errors(basis, posterior, watch, tuning, y, report)
    changed = _alarm_rings(posterior, watch, tuning, report)
    if changed:
        _widen_after_change(basis, posterior, watch, tuning)
    else:
        absorb(posterior, report, update_scale, tuning.limit)
        _widen_for_drift(basis, posterior, watch, tuning)
    for _ in range(int(min(counters[BACKLOG], tuning.replays))):
        counters[BACKLOG] -= 1
        counters[REPLAY_AT] -= 1
        slot = watch.recent[int(counters[REPLAY_AT]) % len(watch.recent)]
        compare(basis, posterior, slot[:inputs], slot[inputs:], watch.report)
        absorb(posterior, watch.report, update_scale, tuning.limit)
    return changed


@hot
def _weigh_errors(
    basis: Basis, posterior: Posterior, watch: Watch, tuning: Tuning, y: np.ndarray, report: np.ndarray
) -> None:
    """Advance the noise level and the evidence for drift."""
    evidence, outputs, features = watch.evidence, posterior.outputs, posterior.work[FEATURES]
    noise_rate = max(tuning.noise_rate, 1 / (watch.counters[NOISE_AGE] + tuning.noise_restart))
    watch.counters[NOISE_AGE] += 1
    prior_variance = 0.0
    for k in range(len(features)):
        prior_variance += basis.prior[k] * features[k] ** 2
    for o in range(len(y)):
        deviation, noise = report[DEVIATION, o], outputs[NOISE, o]
        z = min(max(report[ERROR, o] / deviation, -tuning.limit), tuning.limit)
        # An error says little about the noise where the model itself was unsure.
        raised = noise * (1 + noise_rate * noise / deviation**2 * (z * z - 1))
        outputs[NOISE, o] = max(raised, evidence[NOISE_FLOOR, o])
        if watch.counters[SEEN] <= tuning.warm_up:
            continue

        keep, predicted = 1 - tuning.gain_rate, (y[o] - report[ERROR, o] - outputs[OFFSET, o]) / deviation
        score = evidence[GAIN_SCORE, o] = keep * evidence[GAIN_SCORE, o] + z * predicted
        information = evidence[GAIN_INFORMATION, o] = keep * evidence[GAIN_INFORMATION, o] + predicted**2
        scatter = evidence[GAIN_SCATTER, o] = keep**2 * evidence[GAIN_SCATTER, o] + predicted**2
        weak = (tuning.gain_excitation * outputs[SIGNAL, o] / deviation) ** 2 / tuning.gain_rate
        gain_error = max(score**2 - tuning.gain_threshold * scatter, 0.0) / (information + weak) ** 2
        fading = (1 - tuning.gain_memory) * evidence[GAIN_DRIFT, o]
        evidence[GAIN_DRIFT, o] = max(fading, tuning.gain_response * gain_error)
        evidence[GAIN_OWED, o] += evidence[GAIN_DRIFT, o]

        expected = dot(watch.residual[o], features) / deviation
        step = tuning.residual_rate * (z - expected) * deviation / prior_variance
        for k in range(len(features)):
            watch.residual[o, k] += step * basis.prior[k] * features[k]
        explained = min(max(z * expected, -tuning.limit), tuning.limit)
        evidence[PREDICTABLE, o] += tuning.drift_rate * (explained - evidence[PREDICTABLE, o])
        surplus = max(evidence[PREDICTABLE, o] - tuning.drift_threshold, 0.0)
        evidence[DRIFT_OWED, o] += tuning.drift_response * surplus * noise / outputs[SIGNAL, o] ** 2


@hot
def _alarm_rings(posterior: Posterior, watch: Watch, tuning: Tuning, report: np.ndarray) -> bool:
    """A cumulative sum test on the worst output's error."""
    counters, evidence, worst = watch.counters, watch.evidence, 0.0
    for o in range(len(posterior.group)):
        worst = max(worst, min(abs(report[ERROR, o]) / report[DEVIATION, o], tuning.limit))
        # The lesser of two errors in a row, so that one wild sample cannot set the size of a change.
        error = abs(report[ERROR, o]) / posterior.outputs[SIGNAL, o]
        evidence[RUN_ERROR, o] = evidence[RUN_ERROR, o] * (counters[RUN] > 0)
        evidence[RUN_ERROR, o] += min(error, evidence[LAST_ERROR, o], 1.0) ** 2 * (counters[RUN] > 0)
        evidence[LAST_ERROR, o] = error
    counters[ALARM] = max(counters[ALARM] + worst**2 - tuning.alarm_slack, 0.0)
    if counters[SEEN] <= tuning.warm_up:
        counters[ALARM] = 0
    counters[RUN] = counters[RUN] + 1 if counters[ALARM] > 0 else 0
    return counters[ALARM] > tuning.alarm_threshold


@hot
def _widen_after_change(basis: Basis, posterior: Posterior, watch: Watch, tuning: Tuning) -> None:
    counters, evidence, direction = watch.counters, watch.evidence, posterior.work[DIRECTION]
    for group in range(len(posterior.covariances)):
        size = 0.0  # squared error over signal
        for o in range(len(posterior.group)):
            if posterior.group[o] == group:
                size = max(size, evidence[RUN_ERROR, o] / (counters[RUN] - 1))
        for o in range(len(posterior.group)):
            if posterior.group[o] == group:
                _widen_along(basis, posterior, o, posterior.weights[o], tuning.change_gain**2 * size)
                for i in range(len(basis.centre)):
                    write_slope_weights(basis, posterior.weights[o], i, direction)
                    _widen_along(basis, posterior, o, direction, tuning.change_shift**2 * size)
                evidence[GAIN_SCORE, o] = 0.0
        blend_with_diagonal(posterior.covariances[group], basis.prior, tuning.change_rest**2 * size)
    counters[BACKLOG], counters[REPLAY_AT] = min(counters[RUN], len(watch.recent)), counters[SEEN]
    counters[ALARM] = counters[RUN] = counters[NOISE_AGE] = 0
    counters[CHANGES] += 1
    counters[LAST_CHANGE] = counters[LAST_WIDENED] = counters[SEEN]


@hot
def _widen_for_drift(basis: Basis, posterior: Posterior, watch: Watch, tuning: Tuning) -> None:
    """Pay what one output owes. They take turns, which bounds the time of an update."""
    evidence, outputs = watch.evidence, posterior.outputs
    o = int(watch.counters[SEEN]) % len(posterior.group)
    if evidence[GAIN_OWED, o] > tuning.gain_batch:
        _widen_along(basis, posterior, o, posterior.weights[o], evidence[GAIN_OWED, o])
        evidence[GAIN_OWED, o], watch.counters[LAST_WIDENED] = 0.0, watch.counters[SEEN]
    if evidence[DRIFT_OWED, o] > tuning.drift_batch * outputs[NOISE, o] / outputs[SIGNAL, o] ** 2:
        covariance = posterior.covariances[posterior.group[o]]
        blend_with_diagonal(covariance, basis.prior, min(evidence[DRIFT_OWED, o], 1.0))
        evidence[DRIFT_OWED, o], watch.counters[LAST_WIDENED] = 0.0, watch.counters[SEEN]


@hot
def _widen_along(basis: Basis, posterior: Posterior, o: int, weights: np.ndarray, variance: float) -> None:
    """Let output `o` take on a random multiple of the function with these weights.

    With A = prior - P and u = weights / prior, this adds c (Au)(Au)ᵀ. Au equals the weights wherever there
    has been data, and c < 1 / uᵀAu keeps A positive semidefinite, so that P stays within the prior.
    """
    covariance, signal = posterior.covariances[posterior.group[o]], posterior.outputs[SIGNAL, o]
    u, known = posterior.work[FEATURES], posterior.work[SPARE]
    for k in range(len(u)):
        u[k] = weights[k] / signal / basis.prior[k] if basis.prior[k] > 0 else 0.0
    multiply(covariance, u, known, posterior.partial)
    for k in range(len(u)):
        known[k] = basis.prior[k] * u[k] - known[k]
    add_outer(covariance, known, variance / (1 + variance * max(dot(u, known), 0.0)))
