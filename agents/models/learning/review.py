"""Bringing the stored samples up to date before a refit: their weights, and any change of the function."""

from typing import TYPE_CHECKING

import numpy as np

from srfgp.agents.models.base import ERROR
from srfgp.agents.models.gp.features import write_features
from srfgp.agents.models.gp.posterior import (
    FEATURES,
    NOISE,
    look,
    mean_seen,
    trust,
    variance_seen,
)
from srfgp.agents.models.gp.tiles import dot
from srfgp.agents.models.learning import store as storing
from srfgp.agents.models.learning.belief import (
    ANCHORED,
    LIVE,
)
from srfgp.agents.models.learning.refit import features_cost, update_cost
from srfgp.agents.models.learning.store import ARRIVAL, BACKED, CURRENT, WEIGHT
from srfgp.support.jit import hot

if TYPE_CHECKING:
    from srfgp.agents.models.learning.learner import FeatureLearner


@hot
def note_shift(learner: "FeatureLearner") -> None:
    """If the mean has followed a real change since its anchor, the stored outputs are to follow too."""
    belief, refit, now = learner.belief, learner.refit, learner.refit.now
    sudden, now.shifting, now.fading = now.changed > now.anchored - refit.schedule.settling, False, False
    for o in range(len(refit.shift)):
        real = sudden or belief.doubt[ANCHORED, o] > refit.schedule.drift * max(belief.doubt[LIVE, o], 1.0)
        now.shifting = now.shifting or real
        stuck = (
            belief.doubt[LIVE, o] > learner.rules.caution.doubt_threshold / 2
            and refit.store.count.seen > now.changed + storing.RUN
        )
        now.fading = now.fading or (sudden and stuck)
        for k in range(refit.shift.shape[1]):
            refit.shift[o, k] = belief.posterior.weights[o, k] - belief.anchor[o, k] if real else 0.0
            belief.anchor[o, k] += refit.shift[o, k]
        if real:
            belief.doubt[ANCHORED, o] = belief.doubt[LIVE, o]
    if now.shifting:
        now.shifted, now.anchored = now.anchored, refit.store.count.seen


@hot
def review(learner: "FeatureLearner", slot: int) -> float:
    """Survey a stored sample, shift it if the function has changed, and weigh it by its error."""
    refit, basis, posterior = learner.refit, learner.belief.basis, learner.belief.posterior
    store, now, inputs = refit.store, refit.now, len(basis.centre)
    row, notes, cost = store.rows[slot], store.notes[slot], 100.0 * inputs
    if notes[ARRIVAL] >= now.began:
        return 0.0
    if now.fading and notes[ARRIVAL] < now.changed:
        notes[CURRENT] = max(refit.schedule.fading * notes[CURRENT], refit.schedule.fading**3)
    listed = storing.survey(
        store, slot, learner.rules.caution.remote, learner.belief.posterior.outputs[NOISE]
    )
    if not learner.rules.adapts or not (listed or now.shifting):
        return cost
    write_features(basis, row[:inputs], posterior.work[FEATURES])
    errors, doubtful, weight = refit.solver.report[ERROR], False, 1.0
    for o in range(len(errors)):
        errors[o] = row[inputs + o] - mean_seen(posterior, o)
        shift = dot(refit.shift[o], posterior.work[FEATURES]) if now.shifting else 0.0
        helps = abs(errors[o] + shift) < abs(errors[o])
        if notes[ARRIVAL] < now.shifted or helps:  # newer samples may be up to date already
            row[inputs + o] += shift
            errors[o] += shift
        doubtful |= errors[o] ** 2 > refit.schedule.limit**2 * posterior.outputs[NOISE, o]
    if doubtful:  # only then is the epistemic variance worth its cost
        look(basis, posterior, row[:inputs])
        cost += update_cost(learner.belief) / 4
        for o in range(len(errors)):
            deviation = np.sqrt(posterior.outputs[NOISE, o] + variance_seen(posterior, o))
            alone = trust(errors[o], deviation, refit.schedule.limit) ** 2
            weight = min(
                weight, trust(errors[o], deviation, refit.schedule.backed_limit) if notes[BACKED] else alone
            )
    notes[WEIGHT] = weight * notes[CURRENT]
    for o in range(len(errors) if notes[ARRIVAL] < now.anchored else 0):
        square = errors[o] ** 2 / posterior.region.variance[o]
        square = min(square, refit.schedule.limit**2) if notes[BACKED] else weight * square
        for power in range(3):
            refit.tails[power, o] += square**power
    return 2 * cost + features_cost(learner.belief)
