"""One sample's way into an SRFGP that learns its features or hyperparameters.

Each sample updates the belief in use at once, and pays for a fixed amount of work on a candidate to replace
it. Candidates are of two kinds: plain random features with length scales fitted by marginal likelihood,
which suit little or noisy data, and the features of a trained network. A candidate is solved exactly on the
stored samples, and then examined on those that arrived meanwhile, which neither side was fitted to.
"""

from typing import NamedTuple

import numpy as np

from srfgp.agents.models.base import DEVIATION, ERROR
from srfgp.agents.models.gp.adaptation import SEEN, restart
from srfgp.agents.models.gp.posterior import (
    NOISE,
    trust,
)
from srfgp.agents.models.gp.snapshot import FourierSnapshot, refresh
from srfgp.agents.models.learning import solver as solving
from srfgp.agents.models.learning import store as storing
from srfgp.agents.models.learning.arrays import copy, fill
from srfgp.agents.models.learning.belief import (
    LOUDNESS,
    OPTIMISM,
    Belief,
    Rules,
    follow,
    set_anchor,
)
from srfgp.agents.models.learning.candidate import (
    lay_out,
    set_emphasis,
    solve,
    start_afresh,
    step_lengths,
    train_on_store,
)
from srfgp.agents.models.learning.exam import examine, judge, weigh_optimism
from srfgp.agents.models.learning.network import BATCH
from srfgp.agents.models.learning.refit import (
    EXAMINE,
    GRADIENT,
    MEASURE,
    NEITHER,
    PLAIN,
    SLOPE,
    SOLVE,
    SUM,
    SURVEY,
    TRAIN,
    TRAINED,
    Refit,
    features_cost,
    update_cost,
)
from srfgp.agents.models.learning.review import note_shift, review
from srfgp.support.jit import formula, hot, hot_inline, kernel
from srfgp.support.references import reference


@kernel
class FeatureLearner(NamedTuple):
    snapshot: FourierSnapshot
    belief: Belief
    rules: Rules
    refit: Refit

    def learn(self, z: np.ndarray, y: np.ndarray, report: np.ndarray, learning: bool) -> bool:
        return _learn(self, z, y, report, learning)


@hot_inline
def _learn(learner: FeatureLearner, z: np.ndarray, y: np.ndarray, report: np.ndarray, learning: bool) -> bool:
    own = reference(learner)
    changed = _take(own, z, y, report, bool(learning))
    _work(own)
    return changed


@hot
def learn_rows(
    count: int, learner: FeatureLearner, X: np.ndarray, Y: np.ndarray, reports: np.ndarray
) -> None:
    """Learn the first `count` rows. With none, end the refit under way at once."""
    own = reference(learner)
    for row in range(max(count, 1)):
        if count:
            _take(own, X[row], Y[row], reports[row], count > 0)
        else:
            own.refit.now.credit = np.inf
        _work(own)


@hot
def _take(learner: FeatureLearner, z: np.ndarray, y: np.ndarray, report: np.ndarray, learning: bool) -> bool:
    refit, belief = learner.refit, learner.belief
    changed = follow(belief, learner.rules, z, y, report, learning)
    now, count, schedule = refit.now, refit.store.count, refit.schedule
    if learning and not now.frozen:
        now.changed = count.seen if changed else now.changed
        _keep(learner, z, y, report)
        least = schedule.least_work if belief.basis.layer.size and now.fitted < schedule.plenty else 0.0
        now.credit += now.effort * max(schedule.work * len(belief.basis.prior), least) + 2 * update_cost(
            belief
        )
        now.credit += now.effort * schedule.first_work * (count.seen < now.born + schedule.youth)
    elif learning and belief.age[0] >= learner.rules.caution.anchor_life:
        set_anchor(belief)
    if learning:
        refresh(learner.snapshot)
    return changed


@hot
def _keep(learner: FeatureLearner, z: np.ndarray, y: np.ndarray, report: np.ndarray) -> None:
    refit, weight, surprise = learner.refit, 1.0, 1.0
    for o in range(len(y) if learner.rules.adapts else 0):
        weight = min(weight, trust(report[ERROR, o], report[DEVIATION, o], refit.schedule.limit))
        surprise = min(surprise, trust(report[ERROR, o], report[DEVIATION, o], learner.rules.calm.limit))
    slot = storing.keep(refit.store, z, y, weight**2, surprise < 1)
    if refit.now.champion != NEITHER:
        weigh_optimism(refit, learner.belief, int(refit.now.champion), report)
    copy(refit.errors[slot], report[ERROR])
    if refit.store.count.strays == storing.RUN:  # the scales that the candidate is built on are wrong
        _enter(refit, MEASURE, 0)
    elif refit.now.stage > TRAIN:
        storing.append(refit.store, slot)
    elif refit.now.stage > MEASURE:
        storing.survey(
            refit.store, slot, learner.rules.caution.remote, learner.belief.posterior.outputs[NOISE]
        )


@formula
def _enter(refit: Refit, stage: int, end: float) -> None:
    now = refit.now
    now.stage, now.at, now.end, now.began = stage, 0, end, refit.store.count.seen


@hot
def _work(learner: FeatureLearner) -> None:
    """Go on with the refit, a unit at a time, until the credit is spent."""
    refit = learner.refit
    now, store, candidate = refit.now, refit.store, refit.candidate
    while now.credit > 0:
        at, stage, work = int(now.at), now.stage, 2000.0
        if stage in (MEASURE, EXAMINE):  # these take in the samples that arrive meanwhile
            now.end = storing.stored(store) if stage == MEASURE else store.count.listed - now.fitted
        now.at += 1
        if at >= now.end:
            work += _end_stage(learner)
        elif stage == MEASURE:
            storing.measure(store, at)
            work += 100.0 * store.rows.shape[1]
        elif stage == SURVEY:
            work += review(learner, (at * storing.SCATTER + int(now.began)) % int(now.end))
        elif stage == TRAIN:
            work += train_on_store(refit)
        elif stage == EXAMINE:
            examine(learner, store.order[int(now.fitted) + at])
            work += 1.3 * update_cost(candidate) + features_cost(candidate)
        else:
            work += solve(refit, at)
        now.credit -= work
        now.owed += work * now.share


@hot
def _end_stage(learner: FeatureLearner) -> float:
    refit = learner.refit
    now, store, schedule, candidate = refit.now, refit.store, refit.schedule, refit.candidate
    features, listed = len(candidate.basis.prior), store.count.listed
    if now.stage == MEASURE:
        growth = storing.set_scales(store)
        if growth > storing.LEAP:
            start_afresh(refit)
        if growth > storing.LEAP or (growth > 2 and now.fitted < schedule.youth):
            now.born = store.count.seen
        note_shift(learner)
        fill(refit.tails, 0.0)
        _enter(refit, SURVEY, storing.stored(store))
    elif now.stage == SURVEY:
        trains = candidate.basis.layer.size > 0 and listed >= schedule.enough
        now.kind = TRAINED if trains and now.owed <= 0 else PLAIN
        share = schedule.plain_shares[0 if now.champion == PLAIN else 1 if listed < schedule.plenty else 2]
        now.share = share if now.kind == TRAINED else -1.0 * trains
        _enter(
            refit, TRAIN, (now.kind == TRAINED) * (schedule.least_steps + schedule.epochs * listed // BATCH)
        )
    elif now.stage == TRAIN or (now.stage == SOLVE and now.trying):
        if now.stage == TRAIN:
            now.fitted, now.cutoff, now.trial_cost = listed, store.count.seen, np.inf
            now.trying = now.kind == PLAIN and refit.fits_lengths and now.refits % 6 == 4 and listed > 8
            set_emphasis(refit, learner.belief)
        else:
            now.trying, now.trial_cost = (
                False,
                solving.cost(refit.solver, candidate.posterior, now.weight, refit.emphasis),
            )
        lay_out(refit)
        now.weight = 0
        _enter(refit, SUM, now.fitted if now.fitted > features else 0)
        return 4.0 * refit.solver.gram.size
    elif now.stage == SUM:
        _enter(refit, SOLVE, min(now.fitted, features))
    elif now.stage == SOLVE:
        ratios, usual, tails = refit.ratios[int(now.kind)], candidate.usual, refit.tails
        for o in range(len(ratios)):
            usual[OPTIMISM, o] = max(refit.optimism[int(now.kind), o], 1.0)
            usual[LOUDNESS, o] = max(tails[0, o] * tails[2, o] / (3 * tails[1, o] ** 2 + 1e-300), 1.0)
        now.trial_cost -= solving.cost(refit.solver, candidate.posterior, now.weight, refit.emphasis)
        most = schedule.most_signal if now.kind == TRAINED else np.inf
        solving.conclude(
            refit.solver,
            candidate.basis,
            candidate.posterior,
            now.weight,
            refit.least_noise,
            most,
            usual,
            ratios,
        )
        fill(refit.lengths[GRADIENT], 0.0)
        _enter(refit, SLOPE, now.fitted if now.kind == PLAIN and refit.fits_lengths and now.fitted > 2 else 0)
        return 20.0 * candidate.posterior.weights.size
    elif now.stage == SLOPE:
        if now.end:
            step_lengths(refit)
        restart(candidate.watch, candidate.posterior.outputs[NOISE])
        candidate.watch.counters[SEEN] = learner.belief.watch.counters[SEEN]
        set_anchor(candidate)
        now.lead = now.scatter = 0
        _enter(refit, EXAMINE, 0)
    else:
        judge(learner)
        now.refits += 1
        if now.credit == np.inf or (now.cutoff == store.count.seen and now.refits % 6 == 0):
            now.credit = 0  # more refits of the same samples would add little
        _enter(refit, MEASURE, 0)
        return 8.0 * refit.solver.gram.size
    return 0.0
