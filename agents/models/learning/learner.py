"""One sample's way into an SRFGP that learns its features or hyperparameters.

Each sample updates the belief in use at once, and pays for a fixed amount of work on a candidate to replace
it. Candidates are of two kinds: plain random features with length scales fitted by marginal likelihood,
which suit little or noisy data, and the features of a trained network. A candidate is solved exactly on the
stored samples, and then examined on those that arrived meanwhile, which neither side was fitted to.
"""

from typing import Any, NamedTuple

import numpy as np

from srfgp.agents.models.base import DEVIATION, ERROR
from srfgp.agents.models.gp.adaptation import BACKLOG, NOISE_AGE, NOISE_FLOOR, SEEN, restart
from srfgp.agents.models.gp.features import write_features
from srfgp.agents.models.gp.function import take_basis
from srfgp.agents.models.gp.posterior import FEATURES, NOISE, OFFSET, SIGNAL, mean_seen, trust
from srfgp.agents.models.gp.region import copy_region, distance, novelty
from srfgp.agents.models.gp.snapshot import FourierSnapshot, refresh
from srfgp.agents.models.gp.tiles import dot
from srfgp.agents.models.learning import solver as solving
from srfgp.agents.models.learning import store as storing
from srfgp.agents.models.learning.belief import ANCHORED, LIVE, Belief, Rules, copy_belief, follow, set_anchor
from srfgp.agents.models.learning.network import AVERAGE, BATCH, Network, Training, reset, train
from srfgp.agents.models.learning.solver import Solver
from srfgp.agents.models.learning.store import ARRIVAL, CENTRE, SPREAD, WEIGHT, Store
from srfgp.support.arrays import clamp, copy, fill
from srfgp.support.jit import formula, hot, hot_inline, kernel, record
from srfgp.support.lanes import TURN
from srfgp.support.references import reference

MEASURE, SURVEY, TRAIN, SUM, SOLVE, SLOPE, EXAMINE = range(7)  # the stages of a refit
PLAIN, TRAINED, NEITHER = range(3)  # kinds of features
LENGTH, STEP, DIRECTION, GRADIENT = range(4)  # rows of Refit.lengths, all in logs


class Schedule(NamedTuple):
    """Work is counted in multiplications of float32 numbers, or what takes as long."""

    work: float = 24_000.0  # per sample and feature
    youth: float = 200.0  # samples after a fresh start that do more work, since little is known,
    eagerness: float = 3.0  # by this factor
    enough: float = 96.0  # listed samples from which the network is trained
    plenty: float = 1000.0  # and from which plain features that have lost get only every fourth turn
    epochs: float = 8.0  # passes over the listed samples for each trained candidate,
    least_steps: float = 200.0  # and the fewest steps
    decay: float = 0.5  # of the parameters in a step, times the listed samples
    groups: int = 2  # covariances for learned noise levels: each costs as much to update as the first
    limit: float = 4.0  # deviations beyond which a stored sample loses weight
    margin: float = 1.0  # t statistic by which the other kind of features must win,
    grace: float = 3.0  # and by which the same kind may lose
    settling: float = 200.0  # samples after a change during which the mean's movement is put down to it
    drift: float = 1.5  # the anchor's squared errors over the usual and over the posterior's, that mean drift
    optimism_rate: float = 0.002  # per sample examined
    length_prior: float = 1.5  # deviation of a log length scale about the usual one
    length_reach: float = 6.0  # the furthest that it goes from there


class Refit(NamedTuple):
    candidate: Belief
    store: Store
    solver: Solver
    network: Network
    frequencies: np.ndarray  # the plain ones, as in Basis
    lengths: np.ndarray  # (4, in), of the plain features, and the state of their resilient gradient descent
    ratios: np.ndarray  # (kinds, out), of noise to signal variance
    optimism: np.ndarray  # (kinds, out)
    shift: np.ndarray  # (out, features), weights of the change that stored outputs are to follow
    errors: np.ndarray  # (capacity, out), that each stored sample met when it arrived
    now: Any  # a record
    schedule: Schedule
    training: Training
    least_noise: float
    fits_lengths: bool
    fits_ratios: bool


def make_progress() -> Any:
    return record(
        frozen=0,
        stage=MEASURE,
        at=0,  # units of the stage that are done,
        end=0,  # out of these
        credit=0,  # work paid for and not yet done
        refits=0,  # that have ended
        kind=PLAIN,  # of the candidate
        champion=PLAIN,  # the kind in use
        born=0,  # samples seen at the last fresh start,
        began=0,  # when the stage began,
        anchored=0,  # when the anchor was set,
        shifted=0,  # and when the one before it was
        shifting=0,
        cutoff=0,  # samples seen when the candidate's features were fixed
        fitted=0,  # listed samples behind the candidate
        weight=0,  # the sum of their weights
        lead=0,  # of the candidate's squared errors over those of the belief in use: the sum
        scatter=0,  # and the sum of squares
        changed=-np.inf,  # samples seen at the last confirmed change
    )


@kernel
class FeatureLearner(NamedTuple):
    snapshot: FourierSnapshot
    belief: Belief
    rules: Rules
    refit: Refit

    def learn(self, z: np.ndarray, y: np.ndarray, report: np.ndarray, learning: bool) -> bool:
        return _enter_by_reference(self, z, y, report, learning)


@hot_inline
def _enter_by_reference(learner: FeatureLearner, z: np.ndarray, y: np.ndarray, report: np.ndarray, learning: bool) -> bool:
    return _learn(reference(learner), z, y, report, np.bool_(learning))


@hot
def learn_rows(count: int, learner: FeatureLearner, X: np.ndarray, Y: np.ndarray, reports: np.ndarray) -> None:
    """Learn the first `count` rows. With none, end the refit under way at once."""
    own = reference(learner)
    for row in range(count):
        _learn(own, X[row], Y[row], reports[row], count > 0)
    refits = own.refit.now.refits
    while not count and own.refit.now.refits == refits:
        _advance(own)
    refresh(own.snapshot)


@hot
def _learn(learner: FeatureLearner, z: np.ndarray, y: np.ndarray, report: np.ndarray, learning: bool) -> bool:
    refit, belief = learner.refit, learner.belief
    changed = follow(belief, learner.rules, z, y, report, learning)
    if not learning:
        return False
    now, count, schedule = refit.now, refit.store.count, refit.schedule
    if changed:
        now.changed = count.seen
    if not now.frozen:
        _keep(learner, z, y, report)
        eagerness = schedule.eagerness if count.seen < now.born + schedule.youth else 1.0
        now.credit += eagerness * schedule.work * len(belief.basis.prior) + 2 * _update_cost(belief)
        while now.credit > 0:
            now.credit -= _advance(learner) + 2000
    elif belief.watch.counters[SEEN] % learner.rules.caution.anchor_life == 0:
        set_anchor(belief)
    refresh(learner.snapshot)
    return changed


@formula
def _update_cost(belief: Belief) -> float:
    groups, (outputs, features) = 0, belief.posterior.weights.shape
    for share in belief.posterior.shares:
        groups += share > 0
    return (4.0 * groups * features + 12 * outputs) * features


@formula
def _features_cost(belief: Belief) -> float:
    basis = belief.basis
    lifted = len(basis.centre) + basis.width[0]
    return 3.0 * (lifted * (basis.frequencies.shape[1] + basis.width[0]) + belief.posterior.weights.size) + 15_000


@hot
def _keep(learner: FeatureLearner, z: np.ndarray, y: np.ndarray, report: np.ndarray) -> None:
    refit, weight = learner.refit, 1.0
    for o in range(len(y) if learner.rules.adapts else 0):
        weight = min(weight, trust(report[ERROR, o], report[DEVIATION, o], refit.schedule.limit))
    slot = storing.keep(refit.store, z, y, weight)
    copy(refit.errors[slot], report[ERROR])
    if refit.store.count.strays == storing.RUN:  # the scales that the candidate is built on are wrong
        _enter(refit, MEASURE, 0)
    elif refit.now.stage > TRAIN:
        storing.append(refit.store, slot)
    elif refit.now.stage > MEASURE:
        storing.survey(refit.store, slot, learner.rules.caution.remote)


@formula
def _enter(refit: Refit, stage: int, end: float) -> None:
    now = refit.now
    now.stage, now.at, now.end, now.began = stage, 0, end, refit.store.count.seen


@hot
def _advance(learner: FeatureLearner) -> float:
    """Do one unit of the refit, and return the work that it took."""
    refit = learner.refit
    now, store, candidate = refit.now, refit.store, refit.candidate
    at, basis, posterior, solver = int(now.at), candidate.basis, candidate.posterior, refit.solver
    if now.stage == MEASURE or now.stage == EXAMINE:  # these take in the samples that arrive meanwhile
        now.end = storing.stored(store) if now.stage == MEASURE else store.count.listed - now.fitted
    if at >= now.end:
        return _end_stage(learner)
    now.at += 1
    if now.stage == MEASURE:
        if at == 0:
            fill(store.moments, 0.0)
        storing.measure(store, at)
        return 100.0 * store.rows.shape[1]
    if now.stage == SURVEY:
        return _review(learner, (at * storing.SCATTER + int(now.began)) % int(now.end))
    if now.stage == TRAIN:
        return _train(refit)
    if now.stage == EXAMINE:
        _examine(learner, store.order[int(now.fitted) + at])
        return 1.3 * _update_cost(candidate) + _features_cost(candidate)
    if now.stage == SLOPE:
        slot = store.order[at]
        weight = store.notes[slot, WEIGHT]
        solving.add_slope(basis, posterior, store.rows[slot], weight, store.varies, refit.lengths[GRADIENT])
        return _update_cost(candidate) / 2 + 2 * _features_cost(candidate)
    if now.stage == SUM:
        row = at % solving.ROWS
        _weigh(refit, store.order[at], solver.rows[row])
        solving.add_to_pull(solver, solver.rows[row])
        if row == solving.ROWS - 1 or now.at == now.end:
            solving.add_rows(solver, row + 1)
        return _features_cost(candidate) + 1.3 * solver.gram.size
    if now.fitted <= len(basis.prior):
        _weigh(refit, store.order[at], posterior.work[FEATURES])
    elif basis.prior[at] > 0:
        solving.take_column(solver, posterior, at)
    else:
        return 0.0
    solving.learn_weighed(solver, posterior)
    return _update_cost(candidate) + (_features_cost(candidate) if now.fitted <= len(basis.prior) else 4.0 * solver.gram.size)


@hot
def _weigh(refit: Refit, slot: int, features: np.ndarray) -> None:
    """A slot that a newer sample has taken is left to the examination."""
    notes, candidate = refit.store.notes, refit.candidate
    weight = notes[slot, WEIGHT] if notes[slot, ARRIVAL] < refit.now.cutoff else 0.0
    refit.now.weight += weight
    solving.weigh(refit.solver, candidate.basis, candidate.posterior, refit.store.rows[slot], weight, features)


@hot
def _end_stage(learner: FeatureLearner) -> float:
    refit = learner.refit
    now, store, schedule, candidate = refit.now, refit.store, refit.schedule, refit.candidate
    features, listed = len(candidate.basis.prior), store.count.listed
    if now.stage == MEASURE:
        if storing.set_scales(store):
            start_afresh(refit)
        _note_shift(learner)
        _enter(refit, SURVEY, storing.stored(store))
    elif now.stage == SURVEY:
        turn = now.refits % (4 if now.champion == TRAINED and listed >= schedule.plenty else 2)
        now.kind = TRAINED if turn and candidate.basis.layer.size and listed >= schedule.enough else PLAIN
        _enter(refit, TRAIN, (now.kind == TRAINED) * (schedule.least_steps + schedule.epochs * listed // BATCH))
    elif now.stage == TRAIN:
        _lay_out_candidate(refit)
        now.fitted, now.weight, now.cutoff = listed, 0, store.count.seen
        _enter(refit, SUM, listed if listed > features else 0)
        return 4.0 * refit.solver.gram.size
    elif now.stage == SUM:
        _enter(refit, SOLVE, min(now.fitted, features))
    elif now.stage == SOLVE:
        ratios, optimism = refit.ratios[int(now.kind)], refit.optimism[int(now.kind)]
        solving.conclude(refit.solver, candidate.basis, candidate.posterior, now.weight, refit.least_noise, optimism, ratios)
        fill(refit.lengths[GRADIENT], 0.0)
        _enter(refit, SLOPE, now.fitted if now.kind == PLAIN and refit.fits_lengths and now.fitted > 2 else 0)
        return 20.0 * candidate.posterior.weights.size
    elif now.stage == SLOPE:
        if now.end:
            _step_lengths(refit)
        restart(candidate.watch, candidate.posterior.outputs[NOISE])
        candidate.watch.counters[SEEN] = now.cutoff
        set_anchor(candidate)
        now.lead = now.scatter = 0
        _enter(refit, EXAMINE, 0)
    else:
        _judge(learner)
        now.refits += 1
        now.credit = min(now.credit, 0.0) if now.cutoff == store.count.seen else now.credit
        _enter(refit, MEASURE, 0)
        return 8.0 * refit.solver.gram.size
    return 0.0


@hot
def start_afresh(refit: Refit) -> None:
    """Drop what was fitted, as when an input that seemed to vary was only jittering."""
    reset(refit.network)
    fill(refit.ratios, 0.01)
    fill(refit.optimism, 1.0)
    fill(refit.lengths[STEP], 0.0)
    refit.now.born, refit.now.champion = refit.store.count.seen, PLAIN


@hot
def _note_shift(learner: FeatureLearner) -> None:
    """If the mean has followed a real change since its anchor, the stored outputs are to follow too."""
    belief, refit, now = learner.belief, learner.refit, learner.refit.now
    sudden, now.shifting = now.changed > now.anchored - refit.schedule.settling, False
    for o in range(len(refit.shift)):
        real = sudden or belief.doubt[ANCHORED, o] > refit.schedule.drift * max(belief.doubt[LIVE, o], 1.0)
        now.shifting = now.shifting or real
        for k in range(refit.shift.shape[1]):
            refit.shift[o, k] = belief.posterior.weights[o, k] - belief.anchor[o, k] if real else 0.0
            belief.anchor[o, k] += refit.shift[o, k]
        if real:
            belief.doubt[ANCHORED, o] = belief.doubt[LIVE, o]
    if now.shifting:
        now.shifted, now.anchored = now.anchored, refit.store.count.seen


@hot
def _review(learner: FeatureLearner, slot: int) -> float:
    """Survey a stored sample, shift it if the function has changed, and weigh it by the error that it leaves."""
    refit, basis, posterior = learner.refit, learner.belief.basis, learner.belief.posterior
    store, now, inputs = refit.store, refit.now, len(basis.centre)
    row, notes, cost = store.rows[slot], store.notes[slot], 100.0 * inputs
    if notes[ARRIVAL] >= now.began:
        return 0.0
    listed = storing.survey(store, slot, learner.rules.caution.remote)
    if not learner.rules.adapts or not (listed or now.shifting):
        return cost
    write_features(basis, row[:inputs], posterior.work[FEATURES])
    novel, notes[WEIGHT] = novelty(distance(posterior.region, row[:inputs]))[0], 1.0
    for o in range(len(posterior.group)):
        error = row[inputs + o] - mean_seen(posterior, o)
        if now.shifting and novel < 1:
            shift = dot(refit.shift[o], posterior.work[FEATURES])
            if notes[ARRIVAL] < now.shifted or abs(error + shift) < abs(error):  # newer ones may be up to date
                row[inputs + o] += shift
                error += shift
        deviation = np.sqrt(posterior.outputs[NOISE, o] + novel * posterior.region.variance[o])
        notes[WEIGHT] = min(notes[WEIGHT], trust(error, deviation, refit.schedule.limit))
    return 2 * cost + _features_cost(learner.belief)


@hot
def _train(refit: Refit) -> float:
    store, network, inputs = refit.store, refit.network, refit.network.X.shape[1]
    for row in range(BATCH):
        sample = store.rows[store.order[storing.random_below(store, int(store.count.listed))]]
        for j in range(len(sample)):
            value = clamp((sample[j] - store.scales[CENTRE, j]) / store.scales[SPREAD, j], -100.0, 100.0)
            if j < inputs:
                network.X[row, j] = value
            else:
                network.Y[row, j - inputs] = value
    train(network, refit.training, refit.schedule.decay / store.count.listed)
    function = network.function
    return (3.5 * BATCH + 20) * (function.layer.size + function.turns.size + function.weights.size) + 200_000


@hot
def _lay_out_candidate(refit: Refit) -> None:
    """Give the candidate its features, scales and boxes, and an empty posterior."""
    store, network, lengths, kind = refit.store, refit.network, refit.lengths, int(refit.now.kind)
    basis, posterior = refit.candidate.basis, refit.candidate.posterior
    inputs, reach = len(basis.centre), refit.schedule.length_reach
    for i in range(inputs):
        if refit.fits_lengths:
            usual = _usual_length(store, i)
            if not lengths[STEP, i] or not store.varies[i] or store.count.listed <= 3:
                lengths[LENGTH, i], lengths[STEP, i], lengths[DIRECTION, i] = usual, 0.25 * store.varies[i], 0.0
            lengths[LENGTH, i] = clamp(lengths[LENGTH, i], usual - reach, usual + reach)
        basis.centre[i] = store.scales[CENTRE, i]
        basis.inverse_length[i] = store.region.unit[i] if kind == TRAINED else np.exp(-lengths[LENGTH, i])
    copy(basis.frequencies, refit.frequencies)
    basis.width[0] = basis.layer.shape[1] * (kind == TRAINED)
    if kind == TRAINED:
        copy(basis.layer, network.layer[AVERAGE])
        for i in range(len(basis.frequencies)):
            for k in range(basis.frequencies.shape[1]):
                basis.frequencies[i, k] = TURN * network.turns[AVERAGE, i, k]
    copy(posterior.outputs[OFFSET], store.scales[CENTRE, inputs:])
    copy_region(posterior.region, store.region)
    groups = min(refit.schedule.groups, len(posterior.shares)) * refit.fits_ratios
    for o in range(0 if refit.fits_ratios else len(posterior.group)):
        refit.ratios[kind, o] = refit.solver.given[NOISE, o] / refit.solver.given[SIGNAL, o] ** 2
    solving.begin(refit.solver, basis, posterior, refit.ratios[kind], groups, int(store.count.listed))


@formula
def _usual_length(store: Store, i: int) -> float:
    return np.log(store.scales[SPREAD, i] * np.sqrt(len(store.region.unit)))


@hot
def _step_lengths(refit: Refit) -> None:
    lengths = refit.lengths
    for i in range(lengths.shape[1]):
        unusual = (lengths[LENGTH, i] - _usual_length(refit.store, i)) / refit.schedule.length_prior**2
        direction = -1.0 if lengths[GRADIENT, i] + unusual > 0 else 1.0
        agreement = direction * lengths[DIRECTION, i]
        if lengths[STEP, i]:
            lengths[STEP, i] = clamp(lengths[STEP, i] * (0.5 if agreement < 0 else 1 + 0.4 * agreement), 0.03, 0.7)
        lengths[DIRECTION, i] = 0.0 if agreement < 0 else direction
        lengths[LENGTH, i] += direction * lengths[STEP, i]


@hot
def _examine(learner: FeatureLearner, slot: int) -> None:
    """The candidate predicts a sample that it has not seen, and then learns it."""
    refit, report = learner.refit, learner.refit.solver.report
    now, candidate, row = refit.now, refit.candidate, refit.store.rows[slot]
    inputs, optimism, lead = len(candidate.basis.centre), refit.optimism[int(refit.now.kind)], 0.0
    follow(candidate, learner.rules, row[:inputs], row[inputs:], report, slot >= 0)
    rate, cap = max(refit.schedule.optimism_rate, 0.5 / (refit.store.count.listed + 10)), 36.0
    for o in range(len(optimism)):
        floor, noise = candidate.watch.evidence[NOISE_FLOOR, o], candidate.posterior.outputs[NOISE, o]
        usual = max(report[DEVIATION, o] ** 2 - noise, 0.0) + floor
        optimism[o] = max(optimism[o] * (1 + rate * floor / usual * (min(report[ERROR, o] ** 2 / usual, cap) - 1)), 1.0)
        size = max(usual, learner.belief.posterior.outputs[NOISE, o])
        gap = min(report[ERROR, o] ** 2, cap * size) - min(refit.errors[slot, o] ** 2, cap * size)
        lead += gap / np.sqrt(size * candidate.posterior.region.variance[o])
    now.lead, now.scatter = now.lead + lead, now.scatter + lead**2


@hot
def _judge(learner: FeatureLearner) -> None:
    """Put the candidate to use, unless the belief in use is to be preferred."""
    refit, belief, now = learner.refit, learner.belief, learner.refit.now
    challenges = now.kind != now.champion or now.changed > now.cutoff - refit.schedule.settling
    allowed = (-refit.schedule.margin if challenges else refit.schedule.grace) * np.sqrt(now.scatter)
    if now.lead < allowed or not (challenges or now.scatter):
        copy_belief(belief, refit.candidate)
        fill(belief.watch.counters[NOISE_AGE : BACKLOG + 1], 0.0)
        take_basis(learner.snapshot.function, belief.basis)
        now.champion, now.anchored = now.kind, now.cutoff
