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
from srfgp.agents.models.gp.posterior import (
    FEATURES,
    NOISE,
    OFFSET,
    SIGNAL,
    look,
    mean_seen,
    trust,
    variance_seen,
)
from srfgp.agents.models.gp.region import copy_region
from srfgp.agents.models.gp.snapshot import FourierSnapshot, refresh
from srfgp.agents.models.gp.tiles import dot
from srfgp.agents.models.learning import solver as solving
from srfgp.agents.models.learning import store as storing
from srfgp.agents.models.learning.belief import (
    ANCHORED,
    LIVE,
    LOUDNESS,
    OPTIMISM,
    Belief,
    Rules,
    copy_belief,
    follow,
    set_anchor,
)
from srfgp.agents.models.learning.network import AVERAGE, BATCH, Network, Training, reset, train
from srfgp.agents.models.learning.solver import Solver
from srfgp.agents.models.learning.store import ARRIVAL, BACKED, CENTRE, CURRENT, SPREAD, WEIGHT, Store
from srfgp.agents.models.learning.arrays import copy, fill
from srfgp.support.arrays import clamp
from srfgp.support.jit import formula, hot, kernel, record
from srfgp.support.lanes import TURN
from srfgp.support.references import reference

MEASURE, SURVEY, TRAIN, SUM, SOLVE, SLOPE, EXAMINE = range(7)  # the stages of a refit
PLAIN, TRAINED, NEITHER = range(3)  # kinds of features
LENGTH, STEP, DIRECTION, GRADIENT = range(4)  # rows of Refit.lengths, all in logs


class Schedule(NamedTuple):
    """Work is counted in multiplications of float32 numbers, or what takes as long."""

    work: float = 24_000.0  # per sample and feature
    youth: float = 150.0  # samples after a fresh start that do more work, since little is known,
    first_work: float = 2e7  # by this much
    few: float = 60.0  # listed samples below which noise levels get all the covariances that there are,
    enough: float = 96.0  # listed samples from which the network is trained
    plenty: float = 1000.0  # and below which small models work as much as one of 256 features:
    least_work: float = 6.5e6
    # Work on plain features for each unit on trained ones: while they win, once they lose, and with plenty.
    plain_shares: tuple[float, float, float] = (1.5, 0.7, 0.1)
    epochs: float = 8.0  # passes over the listed samples for each trained candidate,
    least_steps: float = 200.0  # and the fewest steps
    decay: float = 3.0  # of the parameters in a step, times the listed samples
    most_signal: float = (
        0.5  # of an output's variance. Trained features that seem to need more are overfitted.
    )
    groups: int = (
        2  # covariances for learned noise levels after that: each costs as much to update as the first
    )
    limit: float = 5.0  # deviations beyond which a stored sample loses weight,
    backed_limit: float = 20.0  # and one in a run of surprises, which is likelier to be real
    margin: float = 1.0  # t statistic by which the other kind of features must win,
    grace: float = 3.0  # and by which the same kind may lose
    settling: float = 200.0  # samples after a change during which the mean's movement is put down to it
    fading: float = 0.1  # of the older samples' weights, after a change that the features could not follow
    drift: float = 1.5  # the anchor's squared errors over the usual and over the posterior's, that mean drift
    optimism_rate: float = 0.002  # per sample
    worst_surprise: float = 36.0  # the most that one squared error counts for, in predicted variances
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
    emphasis: np.ndarray  # (out,), of each output's likelihood in the choice of length scales
    tails: np.ndarray  # (3, out), weighted sums of the stored samples' errors to the powers 0, 2 and 4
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
        owed=0,  # work that plain features are owed,
        share=0,  # and its change for each unit of this refit
        refits=0,  # that have ended
        kind=PLAIN,  # of the candidate
        champion=PLAIN,  # the kind in use
        born=0,  # samples seen at the last fresh start,
        began=0,  # when the stage began,
        anchored=0,  # when the anchor was set,
        shifted=0,  # and when the one before it was
        shifting=0,  # whether this survey shifts the stored outputs,
        fading=0,  # and lowers the weights of those from before the change
        cutoff=0,  # samples seen when the candidate's features were fixed
        fitted=0,  # listed samples behind the candidate
        weight=0,  # the sum of their weights
        trying=0,  # whether the candidate is only a trial of shorter length scales
        trial_cost=0,  # its negative log likelihood, and later that less the candidate's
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
        own = reference(self)
        changed = _take(own, z, y, report, np.bool_(learning))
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
        now.credit += max(schedule.work * len(belief.basis.prior), least) + 2 * _update_cost(belief)
        now.credit += schedule.first_work * (count.seen < now.born + schedule.youth)
    elif learning and belief.age[0] >= learner.rules.caution.anchor_life:
        set_anchor(belief)
    if learning:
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
    return (
        3.0 * (lifted * (basis.frequencies.shape[1] + basis.width[0]) + belief.posterior.weights.size)
        + 15_000
    )


@hot
def _keep(learner: FeatureLearner, z: np.ndarray, y: np.ndarray, report: np.ndarray) -> None:
    refit, weight, surprise = learner.refit, 1.0, 1.0
    for o in range(len(y) if learner.rules.adapts else 0):
        weight = min(weight, trust(report[ERROR, o], report[DEVIATION, o], refit.schedule.limit))
        surprise = min(surprise, trust(report[ERROR, o], report[DEVIATION, o], learner.rules.calm.limit))
    slot = storing.keep(refit.store, z, y, weight**2, surprise < 1)
    if refit.now.champion != NEITHER:
        _weigh_optimism(refit, learner.belief, int(refit.now.champion), report)
    copy(refit.errors[slot], report[ERROR])
    if refit.store.count.strays == storing.RUN:  # the scales that the candidate is built on are wrong
        _enter(refit, MEASURE, 0)
    elif refit.now.stage > TRAIN:
        storing.append(refit.store, slot)
    elif refit.now.stage > MEASURE:
        storing.survey(
            refit.store, slot, learner.rules.caution.remote, learner.belief.posterior.outputs[NOISE]
        )


@hot
def _weigh_optimism(refit: Refit, belief: Belief, kind: int, report: np.ndarray) -> None:
    """Features fitted to the samples make errors on new ones larger than the fit claims. Track by how much."""
    schedule, optimism = refit.schedule, refit.optimism[kind]
    rate = max(schedule.optimism_rate, 1 / (refit.store.count.listed + 20))
    for o in range(len(optimism)):
        floor = belief.watch.evidence[NOISE_FLOOR, o]
        claimed = max(report[DEVIATION, o] ** 2 - belief.posterior.outputs[NOISE, o], 0.0) + floor
        seen = belief.usual[OPTIMISM, o] * min(report[ERROR, o] ** 2 / claimed, schedule.worst_surprise)
        optimism[o] += (
            rate * floor / claimed * (seen - optimism[o])
        )  # less, where the model itself was unsure
        optimism[o] = max(optimism[o], 0.5)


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
            work += _review(learner, (at * storing.SCATTER + int(now.began)) % int(now.end))
        elif stage == TRAIN:
            work += _train(refit)
        elif stage == EXAMINE:
            _examine(learner, store.order[int(now.fitted) + at])
            work += 1.3 * _update_cost(candidate) + _features_cost(candidate)
        else:
            work += _solve(refit, at)
        now.credit -= work
        now.owed += work * now.share


@hot
def _solve(refit: Refit, at: int) -> float:
    """A unit of the stages that make the posterior and its likelihood's gradient."""
    now, store, candidate, solver = refit.now, refit.store, refit.candidate, refit.solver
    basis, posterior, slot, work = (
        candidate.basis,
        candidate.posterior,
        store.order[at],
        _features_cost(candidate),
    )
    if now.stage == SLOPE:
        weight = store.notes[slot, WEIGHT]
        solving.add_slope(basis, posterior, store.rows[slot], weight, refit.emphasis, refit.lengths[GRADIENT])
        return _update_cost(candidate) / 2 + 2 * work
    if now.stage == SUM:
        row = at % solving.ROWS
        _weigh(refit, slot, solver.rows[row])
        solving.add_to_pull(solver, solver.rows[row])
        if row == solving.ROWS - 1 or now.at == now.end:
            solving.add_rows(solver, row + 1)
        return work + 1.3 * solver.gram.size
    if now.fitted <= len(basis.prior):
        _weigh(refit, slot, posterior.work[FEATURES])
    elif basis.prior[at] > 0:
        solving.take_column(solver, posterior, at)
        work = 4.0 * solver.gram.size
    else:
        return 0.0
    solving.learn_weighed(solver, posterior)
    return work + _update_cost(candidate)


@hot
def _weigh(refit: Refit, slot: int, features: np.ndarray) -> None:
    """A slot that a newer sample has taken is left to the examination."""
    notes, candidate = refit.store.notes, refit.candidate
    weight = notes[slot, WEIGHT] if notes[slot, ARRIVAL] < refit.now.cutoff else 0.0
    refit.now.weight += weight
    solving.weigh(
        refit.solver, candidate.basis, candidate.posterior, refit.store.rows[slot], weight, features
    )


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
        _note_shift(learner)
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
            _set_emphasis(refit, learner.belief)
        else:
            now.trying, now.trial_cost = (
                False,
                solving.cost(refit.solver, candidate.posterior, now.weight, refit.emphasis),
            )
        _lay_out_candidate(refit)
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
            _step_lengths(refit)
        restart(candidate.watch, candidate.posterior.outputs[NOISE])
        candidate.watch.counters[SEEN] = learner.belief.watch.counters[SEEN]
        set_anchor(candidate)
        now.lead = now.scatter = 0
        _enter(refit, EXAMINE, 0)
    else:
        _judge(learner)
        now.refits += 1
        if now.credit == np.inf or (now.cutoff == store.count.seen and now.refits % 6 == 0):
            now.credit = 0  # more refits of the same samples would add little
        _enter(refit, MEASURE, 0)
        return 8.0 * refit.solver.gram.size
    return 0.0


@hot
def _set_emphasis(refit: Refit, belief: Belief) -> None:
    """In proportion to each output's error, or one that is all but exact would set the length scales of all."""
    emphasis, store, largest = refit.emphasis, refit.store, 1e-300
    for o in range(len(emphasis)):
        share = belief.watch.evidence[NOISE_FLOOR, o] / store.region.variance[o]
        emphasis[o] = np.sqrt(min(share, 1.0)) * store.varies[len(store.region.unit) + o]
        largest = max(largest, emphasis[o])
    for o in range(len(emphasis)):
        emphasis[o] = min(3 * emphasis[o] / largest, 1.0)


@hot
def start_afresh(refit: Refit) -> None:
    """Drop what was fitted, as when an input that seemed to vary was only jittering."""
    reset(refit.network)
    fill(refit.ratios, 0.01)
    fill(refit.optimism, 1.0)
    fill(refit.lengths[STEP], 0.0)
    refit.now.champion, refit.now.owed = PLAIN, 20 * refit.schedule.first_work


@hot
def _note_shift(learner: FeatureLearner) -> None:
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
def _review(learner: FeatureLearner, slot: int) -> float:
    """Survey a stored sample, shift it if the function has changed, and weigh it by the error that it leaves."""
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
        if notes[ARRIVAL] < now.shifted or abs(errors[o] + shift) < abs(
            errors[o]
        ):  # newer ones may be up to date
            row[inputs + o] += shift
            errors[o] += shift
        doubtful |= errors[o] ** 2 > refit.schedule.limit**2 * posterior.outputs[NOISE, o]
    if doubtful:  # only then is the epistemic variance worth its cost
        look(basis, posterior, row[:inputs])
        cost += _update_cost(learner.belief) / 4
        for o in range(len(errors)):
            deviation = np.sqrt(posterior.outputs[NOISE, o] + variance_seen(posterior, o))
            alone = trust(errors[o], deviation, refit.schedule.limit) ** 2
            weight = min(
                weight, trust(errors[o], deviation, refit.schedule.backed_limit) if notes[BACKED] else alone
            )
    notes[WEIGHT] = weight * notes[CURRENT]
    for o in range(len(errors) if notes[ARRIVAL] < now.anchored else 0):
        square = weight * errors[o] ** 2 / posterior.region.variance[o]
        for power in range(3):
            refit.tails[power, o] += square**power
    return 2 * cost + _features_cost(learner.belief)


@hot
def _train(refit: Refit) -> float:
    store, network, inputs = refit.store, refit.network, refit.network.X.shape[1]
    for row in range(BATCH):
        sample = store.rows[storing.draw(store)]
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
                lengths[LENGTH, i], lengths[STEP, i], lengths[DIRECTION, i] = (
                    usual,
                    0.25 * store.varies[i],
                    0.0,
                )
            lengths[LENGTH, i] = clamp(lengths[LENGTH, i], usual - reach, usual + reach)
        length = _shortened(refit, i) if refit.now.trying else lengths[LENGTH, i]
        basis.centre[i] = store.scales[CENTRE, i]
        basis.inverse_length[i] = store.region.unit[i] if kind == TRAINED else np.exp(-length)
    copy(basis.frequencies, refit.frequencies)
    basis.width[0] = basis.layer.shape[1] * (kind == TRAINED)
    if kind == TRAINED:
        copy(basis.layer, network.layer[AVERAGE])
        for i in range(len(basis.frequencies)):
            for k in range(basis.frequencies.shape[1]):
                basis.frequencies[i, k] = TURN * network.turns[AVERAGE, i, k]
    copy(posterior.outputs[OFFSET], store.scales[CENTRE, inputs:])
    copy_region(posterior.region, store.region)
    groups = len(posterior.shares) if refit.now.fitted < refit.schedule.few else refit.schedule.groups
    groups = min(groups, len(posterior.shares)) * refit.fits_ratios
    for o in range(0 if refit.fits_ratios else len(posterior.group)):
        refit.ratios[kind, o] = refit.solver.given[NOISE, o] / refit.solver.given[SIGNAL, o] ** 2
    solving.begin(refit.solver, basis, posterior, refit.ratios[kind], groups, int(store.count.listed))


@formula
def _usual_length(store: Store, i: int) -> float:
    return np.log(store.scales[SPREAD, i] * np.sqrt(len(store.region.unit)))


@formula
def _shortened(refit: Refit, i: int) -> float:
    """Descent cannot recover an input that it has dropped, or find fine detail. So trials cap the length scales."""
    return min(
        refit.lengths[LENGTH, i],
        _usual_length(refit.store, i) - (0.7, 0.0, 1.4, 0.7, 2.1)[int(refit.now.refits) // 6 % 5],
    )


@hot
def _step_lengths(refit: Refit) -> None:
    lengths = refit.lengths
    for i in range(lengths.shape[1]):
        unusual = (lengths[LENGTH, i] - _usual_length(refit.store, i)) / refit.schedule.length_prior**2
        direction = -1.0 if lengths[GRADIENT, i] + unusual > 0 else 1.0
        agreement = direction * lengths[DIRECTION, i]
        if lengths[STEP, i]:
            lengths[STEP, i] = clamp(
                lengths[STEP, i] * (0.5 if agreement < 0 else 1 + 0.4 * agreement), 0.03, 0.7
            )
        lengths[DIRECTION, i] = 0.0 if agreement < 0 else direction
        lengths[LENGTH, i] += direction * lengths[STEP, i] * (refit.now.trial_cost >= 0)
        if refit.now.trial_cost < 0:
            lengths[LENGTH, i], lengths[STEP, i] = _shortened(refit, i), 0.25


@hot
def _examine(learner: FeatureLearner, slot: int) -> None:
    """The candidate predicts a sample that it has not seen, and then learns it."""
    refit, report = learner.refit, learner.refit.solver.report
    now, candidate, row = refit.now, refit.candidate, refit.store.rows[slot]
    inputs, cap, lead = len(candidate.basis.centre), refit.schedule.worst_surprise, 0.0
    follow(candidate, learner.rules, row[:inputs], row[inputs:], report, slot >= 0)
    if now.kind != now.champion:
        _weigh_optimism(refit, candidate, int(now.kind), report)
    for o in range(len(row) - inputs):
        size = max(report[DEVIATION, o] ** 2, learner.belief.posterior.outputs[NOISE, o])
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
        refresh(learner.snapshot)
        now.champion, now.anchored = now.kind, now.cutoff
