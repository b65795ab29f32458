"""A posterior on features that stand still for now, which adapts only on evidence of a change.

Learned features leave errors that are large in places and come in runs, and plain adaptation would take those
for change. So the mean is also kept as it was when it last agreed with the stored samples. The evidence is
that this anchor keeps being wrong at inputs that it knew.
"""

from typing import NamedTuple

import numpy as np

from srfgp.agents.models.base import ERROR
from srfgp.agents.models.gp.adaptation import NOISE_FLOOR, Tuning, Watch, adapt, make_watch, restart
from srfgp.agents.models.gp.features import Basis
from srfgp.agents.models.gp.posterior import (
    FEATURES,
    NOISE,
    OFFSET,
    SPARE,
    Posterior,
    absorb,
    compare,
    variance_seen,
)
from srfgp.agents.models.gp.region import copy_region, nearest, stretch
from srfgp.agents.models.gp.tiles import dot, multiply
from srfgp.agents.models.learning.arrays import copy, fill
from srfgp.support.jit import formula, hot
from srfgp.support.simd import aligned_zeros

ANCHORED, LIVE = range(2)  # rows of Belief.doubt
# Rows of Belief.usual: the factor in the noise variance for errors on new samples, the variance of the loud
# errors over that of all, which is 1 if they are Gaussian, and the mean of φᵀPφ over the stored samples.
OPTIMISM, LOUDNESS, LEVERAGE = range(3)


class Caution(NamedTuple):
    """Distances are in the inputs' deviations, and errors in predicted deviations."""

    leverage: float = 1.5  # multiple of the anchor's usual epistemic variance below which it knows an input
    nearby: float = 0.25  # distance from the boxes within which it can
    remote: float = 40.0  # distance beyond which a sample waits for a refit, lest it swamp the covariance
    growth: float = 0.25  # share of the way that a box grows toward a sample
    doubt_rate: float = 0.05  # the evidence averages about 20 samples
    doubt_threshold: float = 6.0  # mean squared error of the anchor, each within the limit, that means change
    anchor_life: float = 500.0  # samples between anchors, once there are no refits to set them


class Belief(NamedTuple):
    basis: Basis
    posterior: Posterior
    watch: Watch
    anchor: np.ndarray  # (out, features), weights
    known: np.ndarray  # the first output's covariance when the anchor was set
    doubt: np.ndarray  # (2, out), mean squared errors at known inputs, of the anchor and of the posterior
    usual: np.ndarray  # (3, out)
    age: np.ndarray  # (1,), samples since the anchor was set


def make_belief(basis: Basis, posterior: Posterior, buffer: int) -> Belief:
    inputs, (outputs, features) = len(basis.centre), posterior.weights.shape
    watch = make_watch(inputs, outputs, features, buffer)
    known = aligned_zeros(posterior.covariances.shape[1:])
    restart(watch, posterior.outputs[NOISE])
    return Belief(
        basis,
        posterior,
        watch,
        aligned_zeros((outputs, features)),
        known,
        np.ones((2, outputs)),
        np.ones((3, outputs)),
        np.zeros(1),
    )


@hot
def set_anchor(belief: Belief) -> None:
    copy(belief.anchor, belief.posterior.weights)
    copy(belief.known, belief.posterior.covariances[belief.posterior.group[0]])
    fill(belief.doubt, 1.0)
    belief.age[0] = 0


class Rules(NamedTuple):
    caution: Caution
    calm: Tuning  # without evidence,
    alert: Tuning  # and with it
    update_scale: float
    adapts: bool


@hot
def follow(
    belief: Belief, rules: Rules, x: np.ndarray, y: np.ndarray, report: np.ndarray, learning: bool
) -> bool:
    """As `Learner.learn`."""
    basis, posterior, caution, changed = belief.basis, belief.posterior, rules.caution, False
    compare(basis, posterior, x, y, report)
    if not learning or posterior.partial[-1] > caution.remote**2:
        return False
    if rules.adapts and _is_familiar(belief, caution):
        _weigh_doubt(belief, rules, y, report)
        tuning = rules.alert if _is_alert(belief, caution) else rules.calm
        changed = adapt(basis, posterior, belief.watch, tuning, x, y, rules.update_scale, report)
    else:
        absorb(posterior, report, rules.update_scale, rules.calm.limit if rules.adapts else np.inf)
    belief.age[0] += 1
    stretch(posterior.region, x, nearest(posterior.region, x, 1.0), caution.growth)
    return changed


@formula
def _is_alert(belief: Belief, caution: Caution) -> bool:
    worst = 0.0
    for doubt in belief.doubt[ANCHORED]:
        worst = max(worst, doubt)
    return worst > caution.doubt_threshold


@hot
def _is_familiar(belief: Belief, caution: Caution) -> bool:
    """Whether the anchor knew the point last looked at. The live variance would count a passing visit."""
    work, partial = belief.posterior.work, belief.posterior.partial
    variance = multiply(belief.known, work[FEATURES], work[SPARE], partial)
    return variance < caution.leverage * belief.usual[LEVERAGE, 0] and partial[-1] < caution.nearby**2


@hot
def _weigh_doubt(belief: Belief, rules: Rules, y: np.ndarray, report: np.ndarray) -> None:
    posterior, doubt = belief.posterior, belief.doubt
    for o in range(len(y)):
        loud = belief.watch.evidence[NOISE_FLOOR, o] * belief.usual[LOUDNESS, o]
        usual = loud + variance_seen(posterior, o)
        anchored = y[o] - posterior.outputs[OFFSET, o] - dot(belief.anchor[o], posterior.work[FEATURES])
        for row, error in ((ANCHORED, anchored), (LIVE, report[ERROR, o])):
            doubt[row, o] += rules.caution.doubt_rate * (
                min(error**2 / usual, rules.calm.limit**2) - doubt[row, o]
            )


@hot
def copy_belief(target: Belief, source: Belief) -> None:
    """All but the counts of samples and changes, and the latest samples, which `target` has seen too."""
    to, basis = target.basis, source.basis
    into, posterior = target.posterior, source.posterior
    for mine, theirs in (
        (to.centre, basis.centre),
        (to.inverse_length, basis.inverse_length),
        (to.reach, basis.reach),
        (into.shares, posterior.shares),
    ):
        copy(mine, theirs)
    for ours, others in (
        (to.layer, basis.layer),
        (to.frequencies, basis.frequencies),
        (into.weights, posterior.weights),
        (into.outputs, posterior.outputs),
        (target.anchor, source.anchor),
        (target.doubt, source.doubt),
        (target.usual, source.usual),
        (target.watch.evidence, source.watch.evidence),
        (target.watch.residual, source.watch.residual),
    ):
        copy(ours, others)
    to.width[0] = basis.width[0]
    copy(into.group, posterior.group)
    for group in range(len(posterior.shares)):
        if posterior.shares[group]:
            copy(into.covariances[group], posterior.covariances[group])
    copy_region(into.region, posterior.region)
    copy(target.known, source.known)
