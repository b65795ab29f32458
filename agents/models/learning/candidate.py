"""Making a candidate: training its features or fitting its length scales, and solving its posterior."""

import numpy as np

from srfgp.agents.models.gp.adaptation import NOISE_FLOOR
from srfgp.agents.models.gp.posterior import (
    FEATURES,
    NOISE,
    OFFSET,
    SIGNAL,
)
from srfgp.agents.models.gp.region import copy_region
from srfgp.agents.models.learning import solver as solving
from srfgp.agents.models.learning import store as storing
from srfgp.agents.models.learning.arrays import copy, fill
from srfgp.agents.models.learning.belief import (
    Belief,
)
from srfgp.agents.models.learning.network import AVERAGE, BATCH, reset, train
from srfgp.agents.models.learning.refit import (
    DIRECTION,
    GRADIENT,
    LENGTH,
    PLAIN,
    SLOPE,
    STEP,
    SUM,
    TRAINED,
    Refit,
    features_cost,
    update_cost,
)
from srfgp.agents.models.learning.store import ARRIVAL, CENTRE, SPREAD, WEIGHT, Store
from srfgp.support.arrays import clamp
from srfgp.support.jit import formula, hot
from srfgp.support.lanes import TURN


@hot
def start_afresh(refit: Refit) -> None:
    """Drop what was fitted, as when an input that seemed to vary was only jittering."""
    reset(refit.network)
    fill(refit.ratios, 0.01)
    fill(refit.optimism, 1.0)
    fill(refit.lengths[STEP], 0.0)
    refit.now.champion, refit.now.owed = PLAIN, 20 * refit.schedule.first_work


@hot
def train_on_store(refit: Refit) -> float:
    store, network, inputs = refit.store, refit.network, refit.network.X.shape[1]
    for row in range(BATCH):
        sample = store.rows[storing.draw(store)]
        for j in range(len(sample)):
            value = clamp(
                (sample[j] - store.scales[CENTRE, j]) / store.scales[SPREAD, j],
                -refit.schedule.reach,
                refit.schedule.reach,
            )
            if j < inputs:
                network.X[row, j] = value
            else:
                network.Y[row, j - inputs] = value
    train(network, refit.training, refit.schedule.decay / store.count.listed)
    function = network.function
    return (3.5 * BATCH + 20) * (function.layer.size + function.turns.size + function.weights.size) + 200_000


@hot
def lay_out(refit: Refit) -> None:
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
        basis.reach[i] = refit.schedule.reach * store.scales[SPREAD, i] * basis.inverse_length[i]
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


@hot
def solve(refit: Refit, at: int) -> float:
    """A unit of the stages that make the posterior and its likelihood's gradient."""
    now, store, candidate, solver = refit.now, refit.store, refit.candidate, refit.solver
    basis, posterior = candidate.basis, candidate.posterior
    slot, work = store.order[at], features_cost(candidate)
    if now.stage == SLOPE:
        weight = store.notes[slot, WEIGHT]
        solving.add_slope(basis, posterior, store.rows[slot], weight, refit.emphasis, refit.lengths[GRADIENT])
        return update_cost(candidate) / 2 + 2 * work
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
    return work + update_cost(candidate)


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
def set_emphasis(refit: Refit, belief: Belief) -> None:
    """In proportion to each output's error, lest one that is all but exact set every length scale."""
    emphasis, store, largest = refit.emphasis, refit.store, 1e-300
    for o in range(len(emphasis)):
        share = belief.watch.evidence[NOISE_FLOOR, o] / store.region.variance[o]
        emphasis[o] = np.sqrt(min(share, 1.0)) * store.varies[len(store.region.unit) + o]
        largest = max(largest, emphasis[o])
    for o in range(len(emphasis)):
        emphasis[o] = min(3 * emphasis[o] / largest, 1.0)


@formula
def _usual_length(store: Store, i: int) -> float:
    return np.log(store.scales[SPREAD, i] * np.sqrt(len(store.region.unit)))


@formula
def _shortened(refit: Refit, i: int) -> float:
    """Descent cannot recover a dropped input or find fine detail, so trials cap the length scales."""
    return min(
        refit.lengths[LENGTH, i],
        _usual_length(refit.store, i) - (0.7, 0.0, 1.4, 0.7, 2.1)[int(refit.now.refits) // 6 % 5],
    )


@hot
def step_lengths(refit: Refit) -> None:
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
