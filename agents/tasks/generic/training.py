"""Fits the model to remembered transitions, and trains the value and the policy inside the model."""

from typing import NamedTuple

import numpy as np

from srfgp.agents.models.learning import perceptron as nets
from srfgp.agents.models.learning.perceptron import (
    Perceptron,
    backward,
    descend,
    forward,
    transpose,
    variable,
)
from srfgp.agents.tasks.generic import world as w
from srfgp.agents.tasks.generic.world import Rollouts, World, normal, uniform
from srfgp.support.arrays import clamp
from srfgp.support.jit import formula, hot

BATCH = 64  # windows in a step of fitting
STARTS = 32  # rollouts in a step of practice
TRIES = 6  # to draw a window that the start of its episode does not cut short
# A transition's first columns; then before, after and levers. LAST_ENDING is the latest one's number, or -1.
PREVIOUS, DEPTH, PAID, ENDED, LAST_ENDING, FIELDS = range(6)
APPROACH = 32  # transitions that lead up to an ending
GRAM_MEMORY = 50  # batches
YES, NO = variable(True), variable(False)


class Trainer(NamedTuple):
    transitions: np.ndarray  # (capacity, FIELDS + 2 observations + levers), a ring
    counts: (
        np.ndarray
    )  # transitions so far, then steps of fitting and of practice to take, and batches in `gram`
    dynamics: Perceptron  # in training. The world's are running averages of these two.
    outcomes: Perceptron
    labels: np.ndarray  # (2, BATCH, 3): the outcomes' targets, and their weights
    changes: np.ndarray  # (BATCH, observations): the dynamics' targets
    gram: np.ndarray  # (features, features), the mean outer product of the dynamics' last features
    rollouts: Rollouts
    carried: np.ndarray  # (STARTS, observations + 1): where rollouts ended, and how far that can be believed
    reach: np.ndarray  # (rows,): each row's chance of being reached
    adjoint: np.ndarray  # (STARTS, observations): the derivatives of the return along the state


FIT_AND_PRACTISE, FIT_LABELS = range(2)


@hot
def train(job: int, world: World, trainer: Trainer) -> None:
    if job == FIT_LABELS:
        _fit_outcomes(world, trainer)
        return
    for _ in range(trainer.counts[1]):
        _draw_batch(world, trainer)
        _fit_dynamics(world, trainer)
        _fit_outcomes(world, trainer)
    if trainer.counts[1]:
        _note_features(world, trainer)
    transpose(world.dynamics)
    transpose(world.outcomes)
    for _ in range(trainer.counts[2]):
        _practise(world, trainer)


@hot
def _pick(world: World, trainer: Trainer) -> int:
    """A remembered transition's number. The latest ones, and those just before an ending, come up more."""
    total, table, share, kind = (
        trainer.counts[0],
        trainer.transitions,
        uniform(world.seed),
        uniform(world.seed),
    )
    kept = min(total, len(table))
    age = (kept + 1.0) ** share - 1 if kind < world.tuning.recent else share * kept
    number = total - 1 - min(int(age), kept - 1)
    if 1 - kind < world.tuning.final:
        final = int(table[number % len(table), LAST_ENDING]) - int(APPROACH ** uniform(world.seed) - 1)
        number = final if final >= total - kept else number
    return number


@hot
def _draw_batch(world: World, trainer: Trainer) -> None:
    """Windows of `hold` steps, which may start anywhere. Levers that vary in one have a mean and a tilt."""
    table, scales, hold = trainer.transitions, world.scales, int(world.now.hold)
    size, levers, oldest = scales.shape[1], world.levers.shape[1], trainer.counts[0] - len(table)
    for row in range(BATCH):
        at = 0
        for _ in range(TRIES):
            at = _pick(world, trainer) % len(table)
            if table[at, DEPTH] >= hold:
                break
        last, length, paid = table[at], min(hold, int(table[at, DEPTH])), 0.0
        inputs, seen = trainer.dynamics.values[row], trainer.outcomes.values[row]
        for j in range(2 * levers):
            inputs[size + j] = 0.0
        for step in range(length):
            if step and table[at, PREVIOUS] >= oldest:
                at = int(table[at, PREVIOUS]) % len(table)
            paid += table[at, PAID] / length
            for j in range(levers):
                lever = table[at, FIELDS + 2 * size + j] / length
                inputs[size + j] += lever
                inputs[size + levers + j] += lever * (length - 1 - 2 * step) / length
        for i in range(size):
            before, after = table[at, FIELDS + i], last[FIELDS + size + i]
            change = after - before
            if scales[w.PERIOD, i]:
                change -= 2 * np.pi * np.rint(change / (2 * np.pi))
            inputs[i] = (before - scales[w.CENTRE, i]) * scales[w.INVERSE, i]
            seen[i] = (after - scales[w.CENTRE, i]) * scales[w.INVERSE, i]
            change = (change / length - scales[w.CHANGE_CENTRE, i]) * scales[w.CHANGE_INVERSE, i]
            seen[size + i] = trainer.changes[row, i] = change
        for j in range(levers):
            seen[2 * size + j] = inputs[size + j]
        labels, weights, ended = trainer.labels[0, row], trainer.labels[1, row], last[ENDED]
        labels[w.REWARD], labels[w.LAST_REWARD], labels[w.ENDING] = paid, paid, ended
        # One window ends at an ending, where `hold` decisions would have met it.
        weights[w.REWARD], weights[w.LAST_REWARD], weights[w.ENDING] = (
            1 - ended,
            ended,
            1 + ended * (hold - 1),
        )


@formula
def _averaging(world: World, net: Perceptron) -> float:
    return max(world.tuning.averaging, 10 / (9 + net.steps[0]))


@hot
def _fit_dynamics(world: World, trainer: Trainer) -> None:
    """Huber's loss, with each output in units of its usual error."""
    net, tuning, zero, count = trainer.dynamics, world.tuning, variable(0), variable(BATCH)
    forward(net, zero, count)
    for i in range(trainer.changes.shape[1]):
        usual, total = world.scales[w.ERROR, i], 0.0
        for row in range(BATCH):
            error = net.values[row, net.head + i] - trainer.changes[row, i]
            net.pulls[row, net.head + i] = clamp(error / usual, -tuning.limit, tuning.limit)
            total += abs(error)
        world.scales[w.ERROR, i] += 0.01 * (total / BATCH + 1e-3 - usual)
    transpose(net)
    backward(net, zero, count, NO)
    prior = np.sqrt(min(tuning.prior_steps / trainer.counts[0], 1.0))
    descend(net, count, tuning.model_rate, prior * tuning.model_decay, prior * tuning.model_sparsity)
    nets.blend(world.dynamics, net, _averaging(world, net))


@hot
def _fit_outcomes(world: World, trainer: Trainer) -> None:
    net, tuning, zero, count = trainer.outcomes, world.tuning, variable(0), variable(BATCH)
    forward(net, zero, count)
    for row in range(BATCH):
        for k in range(3):
            output, label = net.values[row, net.head + k], trainer.labels[0, row, k]
            if k == w.ENDING:
                error = w.chance(output) - label
            else:
                error = output - (label - world.payoffs[k, w.MEAN]) / (world.payoffs[k, w.SPREAD] + 1e-30)
            net.pulls[row, net.head + k] = trainer.labels[1, row, k] * clamp(error, -2.0, 2.0)
    transpose(net)
    backward(net, zero, count, NO)
    descend(net, count, tuning.outcome_rate, tuning.outcome_decay, tuning.outcome_sparsity)
    nets.blend(world.outcomes, net, _averaging(world, net))


@hot
def _note_features(world: World, trainer: Trainer) -> None:
    """Add the last batch to `gram`, as the averaged dynamics see it."""
    net, gram, columns = world.dynamics, trainer.gram, world.dynamics.values.shape[1]
    features, source, zero = len(gram), net.layers[-1, nets.SOURCE], variable(0)
    for row in range(BATCH):
        for i in range(trainer.changes.shape[1] + world.levers.shape[1]):
            net.values[row, i] = trainer.dynamics.values[row, i]
    forward(net, zero, variable(BATCH))
    fade = np.float32(1 - 1 / GRAM_MEMORY)
    for i in range(features):
        for k in range(features):
            gram[i, k] *= fade
    trainer.counts[3] += 1
    nets.product(
        (gram, zero, features),
        (net.values, source, variable(1), columns),
        (net.values, source, columns),
        (features, variable(BATCH), features),
        variable(1),
    )


@hot
def _practise(world: World, trainer: Trainer) -> None:
    """Roll the noisy policy out from remembered states, and take a step for it and one for the value."""
    tuning, rollouts, count = world.tuning, trainer.rollouts, variable(STARTS)
    rows, size, zero = int(tuning.practice_depth) * count, rollouts.states.shape[1], variable(0)
    _choose_starts(world, trainer)
    for first in range(0, rows, count):
        for row in range(first, first + count):
            for j in range(rollouts.nudges.shape[1]):
                rollouts.nudges[row, j] = tuning.practice_noise * normal(world)
        w.pull_levers(world, rollouts, first, first, count)
        w.advance(world, rollouts, first, first, count, tuning.shocks)
        for row in range(first, first + count):
            trainer.reach[row + count] = trainer.reach[row] * (1 - rollouts.results[row, w.ENDING])
    w.appraise(world, rollouts, zero, zero, rows + count)
    for row in range(count):
        for i in range(size):
            trainer.carried[row, i] = rollouts.states[rows + row, i]
        trainer.carried[row, size] = trainer.reach[rows + row] * (
            1 - rollouts.results[rows - count + row, w.NOVELTY]
        )
    w.sum_returns(world, rollouts, count, rows, tuning.trace)
    transpose(world.value)
    transpose(world.policy)
    _improve_policy(world, trainer, rows)
    _fit_value(world, trainer, rows)


@hot
def _choose_starts(world: World, trainer: Trainer) -> None:
    tuning, scales, states = world.tuning, world.scales, trainer.rollouts.states
    size = states.shape[1]
    for row in range(STARTS):
        seen = trainer.transitions[_pick(world, trainer) % len(trainer.transitions)]
        jitter = tuning.jitter if uniform(world.seed) < tuning.jittered else 0.0
        carry = uniform(world.seed) < tuning.carried * trainer.carried[row, size]
        for i in range(size):
            state = (seen[FIELDS + i] - scales[w.CENTRE, i]) * scales[w.INVERSE, i] + jitter * normal(world)
            state = trainer.carried[row, i] if carry else state
            states[row, i] = clamp(state, scales[w.LOW, i], scales[w.HIGH, i])
        trainer.reach[row] = 1.0


@hot
def _improve_policy(world: World, trainer: Trainer, rows: int) -> None:
    """Up the derivative of each rollout's return, taken back through the value and the model."""
    dynamics, outcomes, policy, value = world.dynamics, world.outcomes, world.policy, world.value
    tuning, now, rollouts, adjoint = world.tuning, world.now, trainer.rollouts, trainer.adjoint
    size, levers, count, squares = adjoint.shape[1], world.levers.shape[1], variable(STARTS), 0.0
    unit = world.worths[w.EARNED, w.SPREAD] + now.novelty * world.worths[w.LEARNED, w.SPREAD]
    weight = tuning.discount ** (rows // count) / (unit * now.pull)  # so that pulls on levers are about 1
    for row in range(rows, rows + count):
        for k in range(2):
            share = now.novelty if k == w.LEARNED else 1.0
            value.pulls[row, value.head + k] = weight * trainer.reach[row] * share * world.worths[k, w.SPREAD]
    backward(value, rows, count, YES)
    for row in range(count):
        for i in range(size):
            adjoint[row, i] = value.pulls[rows + row, i]
    for first in range(rows - count, -1, -count):
        weight /= tuning.discount
        for row in range(first, first + count):
            _pull_outcomes(world, rollouts, row, weight * trainer.reach[row])
        backward(outcomes, first, count, YES)
        for row in range(first, first + count):
            for i in range(size):
                free = world.scales[w.LOW, i] < rollouts.states[row + count, i] < world.scales[w.HIGH, i]
                adjoint[row - first, i] = slope = free * (adjoint[row - first, i] + outcomes.pulls[row, i])
                slope = slope * world.scales[w.GAIN, i] + free * outcomes.pulls[row, size + i]
                dynamics.pulls[row, dynamics.head + i] = slope
        backward(dynamics, first, count, YES)
        for row in range(first, first + count):
            pulls = policy.pulls[row, policy.head :]
            for j in range(levers):
                pulls[j] = dynamics.pulls[row, size + j] + outcomes.pulls[row, 2 * size + j]
            for j in range(levers):
                choices, total = world.levers[w.CHOICES, j], 0.0
                for k in range(j, j + choices):
                    total += pulls[k]
                for k in range(j, j + choices):  # no data says what raising all of a choice's levers does
                    pulls[k] -= total / choices
                pull, logit = clamp(pulls[j], -4.0, 4.0), policy.values[row, policy.head + j]
                squares += pull * pull
                pulls[j] = tuning.restraint * logit - pull * w.squash(logit)[1]
        backward(policy, first, count, YES)
        for row in range(first, first + count):
            for i in range(size):
                adjoint[row - first, i] += dynamics.pulls[row, i] - policy.pulls[row, i]
    now.pull = clamp(now.pull * (0.95 + 0.05 * np.sqrt(squares / (rows * levers))), 1e-4, 1e4)
    descend(policy, rows, tuning.policy_rate, tuning.practice_decay, 0.0)


@formula
def _pull_outcomes(world: World, rollouts: Rollouts, row: int, weight: float) -> None:
    outcomes, results, values = world.outcomes, rollouts.results, rollouts.values
    ending, payoffs = results[row, w.ENDING], world.payoffs
    for k in range(2):
        free = payoffs[k, w.LEAST] < results[row, k] < payoffs[k, w.MOST]
        share = ending if k == w.LAST_REWARD else 1 - ending
        outcomes.pulls[row, outcomes.head + k] = weight * share * payoffs[k, w.SPREAD] * free
    later = values[row + STARTS, w.EARNED] + world.now.novelty * values[row + STARTS, w.LEARNED]
    loss = results[row, w.REWARD] + world.tuning.discount * later - results[row, w.LAST_REWARD]
    outcomes.pulls[row, outcomes.head + w.ENDING] = -weight * ending * (1 - ending) * loss


@hot
def _fit_value(world: World, trainer: Trainer, rows: int) -> None:
    """Its outputs are kept standardised as the returns grow, by PopArt (van Hasselt et al., 2016)."""
    value, worths, returns = world.value, world.worths, trainer.rollouts.returns
    for row in range(rows):
        for k in range(2):
            target = (returns[row, k] - worths[k, w.MEAN]) / worths[k, w.SPREAD]
            error = clamp(value.values[row, value.head + k] - target, -3.0, 3.0)
            value.pulls[row, value.head + k] = trainer.reach[row] * error
    backward(value, variable(0), rows, NO)
    descend(value, rows, world.tuning.value_rate, world.tuning.practice_decay, 0.0)
    features, start = value.layers[-1, nets.INPUTS], value.layers[-1, nets.START]
    share, weights = max(0.005, 1 / value.steps[0]), value.parameters[nets.WEIGHTS]
    for k in range(2):
        mean, spread, shift, squares = worths[k, w.MEAN], worths[k, w.SPREAD], 0.0, 0.0
        for row in range(rows):
            shift += (returns[row, k] - mean) / rows
            squares += (returns[row, k] - mean) ** 2 / rows
        worths[k, w.MEAN] += share * shift
        worths[k, w.SPREAD] = np.sqrt(spread**2 + share * (squares - spread**2)) + 1e-12
        ratio = min(
            spread / worths[k, w.SPREAD], 1.0
        )  # weights that grew as the returns settle would be noise
        for i in range(features + 1):
            weights[start + i * nets.LANES + k] *= ratio
        weights[start + features * nets.LANES + k] -= share * shift / worths[k, w.SPREAD]
