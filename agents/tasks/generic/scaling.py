"""Keeps the networks' units, and the time scale, in step with the transitions seen."""

import numpy as np

from srfgp.agents.models.learning.perceptron import Perceptron, matrix
from srfgp.agents.tasks.generic import world as w
from srfgp.agents.tasks.generic.experience import SURVEYED, Experience
from srfgp.agents.tasks.generic.training import DEPTH, Trainer
from srfgp.agents.tasks.generic.world import World
from srfgp.support.lanes import TURN

RANGE_SHARE = 1 / 8  # a unit is at least this much of the range, so that rare values stay moderate
REACH = 0.5  # ranges beyond the observations seen, past which predictions are held
OPTIMISM = 0.05  # ranges by which a predicted reward may pass those seen
SURVIVAL = 0.3  # of the mean reward: once episodes can end, that is at stake even if rewards never vary
SETTLED = 1000  # transitions, before which units grow too much to be made up for in the weights
STEADY = 1.5  # ratio within which a unit may change, and the networks are corrected for it exactly


def _inverse(units: np.ndarray) -> np.ndarray:
    """0 for a constant, which then has no part in anything."""
    return np.divide(1.0, units, out=np.zeros_like(units), where=units > 0)


def choose_hold(world: World, experience: Experience) -> None:
    """Hold an action for as many steps as it takes the observation to move by `pace` deviations."""
    seen, changes = experience.survey(1)
    varied = np.ptp(seen, axis=0) > 0
    speeds = changes[:, varied].std(axis=0) / seen[:, varied].std(axis=0)
    wanted = world.tuning.pace / np.exp(np.log(speeds + 0.01).mean()) if varied.any() else 1
    wanted = np.clip(wanted, 1, min(world.tuning.longest_hold, np.median(experience.rows[-SURVEYED:, DEPTH])))
    if not -0.7 < wanted - world.now.hold < 0.45:  # wider than rounding, so that it does not flicker
        world.now.hold = np.floor(wanted + 0.55)


def scale_states(world: World, trainer: Trainer, experience: Experience) -> None:
    scales, old, size = world.scales, world.scales.copy(), experience.size
    (seen, changes), span = experience.survey(int(world.now.hold)), np.ptp(experience.range, axis=0)
    scales[w.CENTRE], scales[w.CHANGE_CENTRE] = seen.mean(axis=0), changes.mean(axis=0)
    scales[w.INVERSE] = inverse = _inverse(np.maximum(seen.std(axis=0), RANGE_SHARE * span) * (span > 0))
    change = np.maximum(changes.std(axis=0), 1e-4 * span) * (span > 0)
    scales[w.CHANGE_INVERSE] = _inverse(change)
    scales[w.SLIDE], scales[w.GAIN] = world.now.hold * inverse * [scales[w.CHANGE_CENTRE], change]
    scales[w.PERIOD] = TURN * inverse * experience.wraps
    scales[w.LOW : w.HIGH + 1] = (limits(experience) - scales[w.CENTRE]) * inverse
    if experience.count < SETTLED:
        return
    states, moves = _conversion(old, scales, w.CENTRE), _conversion(old, scales, w.CHANGE_CENTRE)
    for net in (
        world.dynamics,
        world.outcomes,
        trainer.dynamics,
        trainer.outcomes,
        world.policy,
        world.value,
    ):
        _convert_inputs(net, slice(size), *states)
    for outcomes, dynamics in ((world.outcomes, world.dynamics), (trainer.outcomes, trainer.dynamics)):
        _convert_inputs(outcomes, slice(size, 2 * size), *moves)
        _convert_outputs(dynamics, slice(size), *moves)


def limits(experience: Experience) -> np.ndarray:
    """Of predicted observations, (2, size). A declared bound counts until the env passes it."""
    (low, high), declared = experience.range, experience.declared
    reach = REACH * (high - low)
    lowest = np.where(low < declared[0], low - reach, np.maximum(low - reach, declared[0]))
    highest = np.where(high > declared[1], high + reach, np.minimum(high + reach, declared[1]))
    return np.where(experience.wraps, declared, [lowest, highest])


def scale_rewards(world: World, trainer: Trainer, experience: Experience, foreseen: np.ndarray) -> None:
    """`foreseen` is the least and the most that a given reward function has paid in the model."""
    payoffs, old, tuning, now = world.payoffs, world.payoffs.copy(), world.tuning, world.now
    now.endings = max(now.endings, experience.rewards[w.LAST_REWARD, 0])
    for kind, (count, mean, variance, least, most) in enumerate(experience.rewards):
        if kind == w.REWARD:
            least, most = min(least, foreseen[0]), max(most, foreseen[1])
        else:  # it shares a decision with the steps before it
            others = (now.hold - 1) * payoffs[w.REWARD, [w.MEAN, w.LEAST, w.MOST]]
            (mean, least, most), variance = (
                (others + np.array([mean, least, most])) / now.hold,
                variance / now.hold**2,
            )
        if count:
            spread, beyond = max(np.sqrt(variance), RANGE_SHARE * (most - least)), OPTIMISM * (most - least)
            payoffs[kind] = mean, spread, least - beyond, most + beyond
    before, after = [np.array([table[:, w.MEAN], _inverse(table[:, w.SPREAD])]) for table in (old, payoffs)]
    for net in (world.outcomes, trainer.outcomes) if experience.count >= SETTLED else ():
        _convert_outputs(net, slice(2), *_conversion(before, after, 0))
    bounds = payoffs[w.REWARD, w.LEAST :] / (1 - tuning.discount)
    stake = np.sqrt(experience.rewards[w.REWARD, 2])
    if now.endings:
        bounds = (
            min(bounds[0], payoffs[w.LAST_REWARD, w.LEAST]),
            max(bounds[1], payoffs[w.LAST_REWARD, w.MOST]),
        )
        lost = payoffs[w.REWARD, w.MEAN] - (1 - tuning.discount) * payoffs[w.LAST_REWARD, w.MEAN]
        stake = max(stake, SURVIVAL * abs(lost))
    elif experience.pays_for_actions_alone():
        stake *= tuning.restlessness
    world.worths[:, w.LEAST :] = bounds, (0.0, 1 / (1 - tuning.discount))
    world.worths[w.EARNED, w.MEAN] = np.clip(world.worths[w.EARNED, w.MEAN], *bounds)
    hazard = min(now.hold * experience.rewards[w.LAST_REWARD, 0] / experience.count, 1.0)
    paid = payoffs[:, w.MEAN] @ (1 - hazard, hazard)
    now.usual = paid / (1 - tuning.discount * (1 - hazard))
    now.novelty = (
        tuning.curiosity + tuning.early_curiosity / (1 + (experience.count / tuning.curious_steps) ** 2)
    ) * (stake or 1.0)


def _conversion(old: np.ndarray, new: np.ndarray, centre: int) -> tuple[np.ndarray, np.ndarray]:
    """A number in the old units is ratio × it in the new, plus shift. The row after `centre` is 1 / unit.

    A unit that changes by much is left to training, since the weights that made up for it would be extreme.
    """
    ratio = old[centre + 1] * _inverse(new[centre + 1])
    steady = (ratio > 1 / STEADY) & (ratio < STEADY)
    return np.where(steady, ratio, 1.0), np.where(steady, (new[centre] - old[centre]) * old[centre + 1], 0.0)


def _convert_inputs(net: Perceptron, inputs: slice, ratio: np.ndarray, shift: np.ndarray) -> None:
    weights = matrix(net, 0)
    weights[-1] += (shift[:, None] * weights[inputs]).sum(axis=0)
    weights[inputs] *= ratio[:, None]


def _convert_outputs(net: Perceptron, outputs: slice, ratio: np.ndarray, shift: np.ndarray) -> None:
    weights = matrix(net, -1)[:, outputs]
    weights[-1] -= shift
    weights /= ratio
