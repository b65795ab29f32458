"""What the generic agent has learned, and rollouts of its policy inside that.

States are observations in units of their deviation. A reward is the mean over a decision's env steps.
"""

from typing import Any, NamedTuple

import numpy as np

from srfgp.agents.models.learning.perceptron import LANES, SOURCE, Perceptron, forward, product, variable
from srfgp.support.arrays import clamp
from srfgp.support.jit import formula, hot

# Rows of `scales`. The first four are in the observation's units, and the rest in the state's.
CENTRE, INVERSE, CHANGE_CENTRE, CHANGE_INVERSE, SLIDE, GAIN, LOW, HIGH, PERIOD, ERROR = range(10)
REWARD, LAST_REWARD, ENDING, NOVELTY = range(4)  # columns of `results`; the first three are `outcomes`'s too
MEAN, SPREAD, LEAST, MOST = range(4)  # columns of `payoffs` and `worths`
EARNED, LEARNED = range(2)  # the value's outputs: of rewards, and of novelty
LEVELS, CHOICES = range(2)  # rows of `levers`
QUANTILES = 4096


class World(NamedTuple):
    dynamics: Perceptron  # (state, levers, their tilt over the decision) to the standardised change
    outcomes: Perceptron  # (next state, that change, levers) to a reward, a last reward and an ending's logit
    policy: Perceptron  # state to the levers, before tanh
    value: Perceptron
    draws: np.ndarray  # (features, LANES), from the posterior of the dynamics' last layer, less its mean
    scales: np.ndarray  # (10, observations)
    payoffs: np.ndarray  # (2, 4), of REWARD and LAST_REWARD
    worths: np.ndarray  # (2, 4), of EARNED and LEARNED
    levers: (
        np.ndarray
    )  # (2, levers): gaps between a lever's values or 0, and the size of a choice that it opens
    now: Any  # `hold`, `endings` seen, the `usual` return, the weight of `novelty`, and the policy's `pull`
    tuning: Any
    seed: np.ndarray  # (1,) uint64
    normals: np.ndarray  # (QUANTILES,)


class Rollouts(NamedTuple):
    """Row t × count + i is rollout i at decision t."""

    states: np.ndarray  # (rows, observations)
    nudges: np.ndarray  # (rows, levers), added to the policy's
    levers: np.ndarray  # (rows, levers)
    results: np.ndarray  # (rows, 4)
    values: np.ndarray  # (rows, 2)
    returns: np.ndarray  # (rows, 2)
    spread: np.ndarray  # (count, LANES) scratch


@formula
def uniform(seed: np.ndarray) -> float:
    """Knuth's linear congruential generator. Its whole state is one saved number."""
    seed[0] = seed[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return variable(seed[0] >> np.uint64(24)) * 2.0**-40


@formula
def normal(world: World) -> float:
    return world.normals[int(uniform(world.seed) * QUANTILES)]


@hot
def pull_levers(world: World, rollouts: Rollouts, first: int, tape: int, count: int) -> None:
    """The policy's levers for some rows of states, nudged, and then set to values that the env takes."""
    policy, kinds = world.policy, world.levers
    for row in range(count):
        for i in range(rollouts.states.shape[1]):
            policy.values[tape + row, i] = rollouts.states[first + row, i]
    forward(policy, tape, count)
    for row in range(count):
        levers = rollouts.levers[first + row]
        for j in range(len(levers)):
            levers[j] = (
                squash(policy.values[tape + row, policy.head + j])[0] + rollouts.nudges[first + row, j]
            )
        for j in range(len(levers)):
            best = j
            for k in range(j, j + kinds[CHOICES, j]):
                best = k if levers[k] > levers[best] else best
            for k in range(j, j + kinds[CHOICES, j]):
                levers[k] = 1.0 if k == best else -1.0
            levers[j] = clamp(levers[j], -1.0, 1.0)
            if kinds[LEVELS, j]:
                levers[j] = np.rint((levers[j] + 1) / 2 * kinds[LEVELS, j]) * 2 / kinds[LEVELS, j] - 1


@formula
def squash(logit: float) -> tuple[float, float]:
    """Like tanh, and its slope. It passes ±1 a little, so that the policy can reach an action's bounds."""
    inverse = 1 / np.sqrt(1 + logit * logit)
    return 1.1 * logit * inverse, 1.1 * inverse**3


@hot
def advance(world: World, rollouts: Rollouts, first: int, tape: int, count: int, shocks: float) -> None:
    """Write the results of some rows of states and levers, and the next `count` rows of states."""
    dynamics, outcomes, scales, states = world.dynamics, world.outcomes, world.scales, rollouts.states
    size, levers, columns = states.shape[1], rollouts.levers.shape[1], dynamics.values.shape[1]
    for row in range(count):
        for i in range(size):
            dynamics.values[tape + row, i] = states[first + row, i]
        for j in range(levers):
            dynamics.values[tape + row, size + j] = rollouts.levers[first + row, j]
            outcomes.values[tape + row, 2 * size + j] = rollouts.levers[first + row, j]
    forward(dynamics, tape, count)
    product(
        (rollouts.spread, variable(0), variable(LANES)),
        (dynamics.values, tape * columns + dynamics.layers[-1, SOURCE], columns, variable(1)),
        (world.draws, variable(0), variable(LANES)),
        (count, len(world.draws), variable(LANES)),
        variable(0),
    )
    for row in range(count):
        unrest = 0.0  # errors grow with the motion, and a system at rest stays so
        for i in range(size):
            unrest += abs(dynamics.values[tape + row, dynamics.head + i]) / size
        for i in range(size):
            change = dynamics.values[tape + row, dynamics.head + i]
            if shocks:
                change += shocks * min(unrest, 1.0) * scales[ERROR, i] * normal(world)
            after = states[first + row, i] + scales[SLIDE, i] + scales[GAIN, i] * change
            if scales[PERIOD, i]:
                after -= scales[PERIOD, i] * np.floor((after - scales[LOW, i]) / scales[PERIOD, i])
            held = clamp(after, scales[LOW, i], scales[HIGH, i])
            if held != after and scales[GAIN, i]:  # or a move that a bound stops would be paid for for ever
                change += (held - after) / scales[GAIN, i]
            states[first + count + row, i] = outcomes.values[tape + row, i] = held
            outcomes.values[tape + row, size + i] = change
        leverage = 0.0
        for lane in range(LANES):
            leverage += rollouts.spread[row, lane] ** 2
        rollouts.results[first + row, NOVELTY] = leverage / (LANES + leverage)
    judge(world, rollouts, first, tape, count)


@hot
def judge(world: World, rollouts: Rollouts, first: int, tape: int, count: int) -> None:
    """Write the rewards and the chance of an ending, for inputs that are on the outcomes' tape."""
    outcomes, results = world.outcomes, rollouts.results
    forward(outcomes, tape, count)
    for row in range(count):
        for k in range(ENDING):
            results[first + row, k] = unscaled(
                world.payoffs, k, outcomes.values[tape + row, outcomes.head + k]
            )
        logit = outcomes.values[tape + row, outcomes.head + ENDING]
        results[first + row, ENDING] = chance(logit) if world.now.endings else 0.0


@formula
def chance(logit: float) -> float:
    return 1 / (1 + np.exp(-clamp(logit, -20.0, 20.0)))


@formula
def unscaled(table: np.ndarray, k: int, output: float) -> float:
    return clamp(table[k, MEAN] + table[k, SPREAD] * output, table[k, LEAST], table[k, MOST])


@hot
def appraise(world: World, rollouts: Rollouts, first: int, tape: int, count: int) -> None:
    """Write the values of some rows of states."""
    value = world.value
    for row in range(count):
        for i in range(rollouts.states.shape[1]):
            value.values[tape + row, i] = rollouts.states[first + row, i]
    forward(value, tape, count)
    for row in range(count):
        for k in range(2):
            rollouts.values[first + row, k] = unscaled(
                world.worths, k, value.values[tape + row, value.head + k]
            )


@hot
def sum_returns(world: World, rollouts: Rollouts, count: int, rows: int, trace: float) -> None:
    """λ-returns, of rewards and of novelty. Where the model is unsure, gains beyond the usual are doubted."""
    values, results, returns = rollouts.values, rollouts.results, rollouts.returns
    for row in range(rows - 1, -1, -1):
        ending, novelty = results[row, ENDING], results[row, NOVELTY]
        for k in range(2):
            later = values[row + count, k]
            if row + count < rows:
                later = (1 - trace) * later + trace * returns[row + count, k]
            gain = (novelty if k == LEARNED else results[row, REWARD]) + world.tuning.discount * later
            if k == EARNED:
                gain -= world.tuning.distrust * novelty**2 * max(gain - world.now.usual, 0.0)
            returns[row, k] = (1 - ending) * gain + (k == EARNED) * ending * results[row, LAST_REWARD]


ROLL, SUM, ACT, ADVANCE = range(4)  # what `imagine` can do


@hot
def imagine(job: int, world: World, rollouts: Rollouts, extent: np.ndarray) -> None:
    """The one way in for Python. `extent` is the count of rollouts and of their decisions."""
    count, depth, zero = extent[0], extent[1], variable(0)
    for first in range(0, depth * count, count):
        if job in (ROLL, ACT):
            pull_levers(world, rollouts, first, zero, count)
        if job in (ROLL, ADVANCE):
            advance(world, rollouts, first, zero, count, 0.0)
    if job == ROLL:
        appraise(world, rollouts, depth * count, zero, count)
    if job in (ROLL, SUM):
        sum_returns(world, rollouts, count, depth * count, 1.0)
