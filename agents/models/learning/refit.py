"""The state and the settings of a refit, and what its steps cost."""

from typing import Any, NamedTuple

import numpy as np

from srfgp.agents.models.learning.belief import (
    Belief,
)
from srfgp.agents.models.learning.network import Network, Training
from srfgp.agents.models.learning.solver import Solver
from srfgp.agents.models.learning.store import Store
from srfgp.support.jit import formula, record

MEASURE, SURVEY, TRAIN, SUM, SOLVE, SLOPE, EXAMINE = range(7)  # the stages of a refit
PLAIN, TRAINED, NEITHER = range(3)  # kinds of features
LENGTH, STEP, DIRECTION, GRADIENT = range(4)  # rows of Refit.lengths, all in logs


class Schedule(NamedTuple):
    """Work is counted in multiplications of float32 numbers, or what takes as long."""

    work: float = 19_000.0  # per sample and feature
    youth: float = 150.0  # samples after a fresh start that do more work, since little is known,
    first_work: float = 2e7  # by this much
    few: float = 60.0  # listed samples below which noise levels get all the covariances that there are,
    enough: float = 96.0  # from which the network is trained,
    plenty: float = 1000.0  # and below which small models work as much as one of 256 features:
    least_work: float = 5e6
    # Work on plain features for each unit on trained ones: while they win, once they lose, and with plenty.
    plain_shares: tuple[float, float, float] = (1.5, 0.7, 0.1)
    epochs: float = 8.0  # passes over the listed samples for each trained candidate,
    least_steps: float = 200.0  # and the fewest steps
    decay: float = 2.2  # of the parameters in a step, times the listed samples
    most_signal: float = 0.5  # of an output's variance: trained features that seem to need more are overfit
    groups: int = 2  # covariances for learned noise levels: each costs as much to update as the first
    limit: float = 5.0  # deviations beyond which a stored sample loses weight,
    backed_limit: float = 20.0  # and one in a run of surprises, which is likelier to be real
    margin: float = 1.0  # t statistic by which the other kind of features must win,
    grace: float = 3.0  # and by which the same kind may lose
    settling: float = 200.0  # samples after a change during which the mean's movement is put down to it
    fading: float = 0.1  # of the older samples' weights, after a change that the features could not follow
    drift: float = 1.5  # the anchor's squared errors over the usual and over the posterior's, that mean drift
    optimism_rate: float = 0.002  # per sample
    worst_surprise: float = 36.0  # the most that one squared error counts for, in predicted variances
    reach: float = 40.0  # deviations of an input beyond which the function stands still, and cannot run away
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
        effort=1,  # multiple of the scheduled work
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


@formula
def update_cost(belief: Belief) -> float:
    groups, (outputs, features) = 0, belief.posterior.weights.shape
    for share in belief.posterior.shares:
        groups += share > 0
    return (4.0 * groups * features + 12 * outputs) * features


@formula
def features_cost(belief: Belief) -> float:
    basis = belief.basis
    lifted = len(basis.centre) + basis.width[0]
    return (
        3.0 * (lifted * (basis.frequencies.shape[1] + basis.width[0]) + belief.posterior.weights.size)
        + 15_000
    )
