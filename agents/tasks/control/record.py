"""The model's record on samples that it had not seen, and from that, how far to trust and to doubt it."""

from typing import NamedTuple

import numpy as np

from srfgp.agents.models.base import DEVIATION, ERROR
from srfgp.support.arrays import clamp
from srfgp.support.jit import hot

# Rows of Record.outputs, which has a column for each state. The model's outputs and errors are in its UNIT.
(
    UNIT,
    TRUST,  # the share of the model's correction that plans use
    STEERING,  # the part of that share which a solve may change by going elsewhere
    BIAS,  # the error that the correction has lately left
    LAST,  # the model's last error. These are running means:
    AGREEMENT,  # of the correction times the physics's error
    BOLDNESS,  # of the correction squared
    MISS,  # of the error that the correction left, squared
    JITTER,  # of the part of the model's squared error that is new at each step
    SURPRISE,  # of the model's squared error over the variance that it expected. These are slow ones:
    MEAN,  # of the physics's error
    SCATTER,  # of its squared distance from that
    UNEXPLAINED,  # of the model's squared error
    ROWS,
) = range(14)
CENTRE, INVERSE_SPREAD = range(2)  # rows of Record.scales


class Tuning(NamedTuple):
    rate: float = 0.03  # the running means cover about 30 samples,
    slow_rate: float = 0.005  # and the slow ones 200
    # Errors that the observation cannot explain, such as a hidden lag's, follow the controls. Learning them
    # at face value teaches slopes that are not there, so noise counts as this many times larger,
    tempering: float = 5.0
    least_noise: float = 0.03  # within this range
    most_noise: float = 3.0
    first_jitter: float = 0.1  # as a deviation
    bias_rate: float = 0.3  # where errors are all persistent
    limit: float = 5.0  # deviations that one error counts for at most
    # A planner seeks out a model's flaws. So it steers by one only once that leaves less of the scatter than:
    exactness: float = 0.05
    # The rest of the correction is read along the last plan. Lest the two chase each other, it moves only
    following: float = 0.1  # this share of the way at each step, except for the present one
    foresight: float = 0.8  # of an error one step further ahead, since the model learns on the way there


class Record(NamedTuple):
    outputs: np.ndarray  # (ROWS, nx)
    scales: np.ndarray  # (2, nz), of the model's inputs. They are zero until the first observation.
    samples: np.ndarray  # (1,), how many it has seen
    blind: bool  # with no physics there is only the model to steer by
    tuning: Tuning


def make_record(states: int, inputs: int, blind: bool, tuning: Tuning) -> Record:
    record = Record(np.zeros((ROWS, states)), np.zeros((2, inputs)), np.zeros(1), blind, tuning)
    record.outputs[[UNIT, TRUST]], record.outputs[JITTER] = 1.0, tuning.first_jitter**2
    record.outputs[STEERING] = record.scales[INVERSE_SPREAD] = blind
    return record


@hot
def note(record: Record, y: np.ndarray, report: np.ndarray) -> None:
    """Of one error `y` of the physics, and the model's surprise at it."""
    means, tuning, count = record.outputs, record.tuning, record.samples[0] + 1
    record.samples[0], rate, slow = count, max(tuning.rate, 1 / (count + 1)), max(tuning.slow_rate, 1 / count)
    for o in range(len(y)):
        most = tuning.limit * max(report[DEVIATION, o], np.sqrt(means[MISS, o]))
        error, correction = clamp(report[ERROR, o], -most, most), y[o] - report[ERROR, o]
        left, gap = error + (1 - means[TRUST, o]) * correction, correction + error - means[MEAN, o]
        means[AGREEMENT, o] += rate * (correction * (correction + error) - means[AGREEMENT, o])
        means[BOLDNESS, o] += rate * (correction**2 - means[BOLDNESS, o])
        means[MISS, o] += rate * (left**2 - means[MISS, o])
        means[JITTER, o] += rate * (count > 1) * ((error - means[LAST, o]) ** 2 / 2 - means[JITTER, o])
        means[SURPRISE, o] += rate * ((error / (report[DEVIATION, o] + 1e-150)) ** 2 - means[SURPRISE, o])
        means[MEAN, o] += slow * gap
        means[SCATTER, o] += slow * ((1 - slow) * gap**2 - means[SCATTER, o])
        means[UNEXPLAINED, o] += slow * (error**2 - means[UNEXPLAINED, o])
        means[LAST, o] = error
        if means[BOLDNESS, o] and not record.blind:
            persistent = max(1 - means[JITTER, o] / (means[MISS, o] + 1e-300), 0.0)
            means[BIAS, o] += tuning.bias_rate * (persistent * left - means[BIAS, o])
            means[TRUST, o] = clamp(means[AGREEMENT, o] / means[BOLDNESS, o], 0.0, 1.0)
            flaws = means[UNEXPLAINED, o] / (tuning.exactness * means[SCATTER, o])
            means[STEERING, o] = means[TRUST, o] * clamp(2 - 2 * flaws, 0.0, 1.0)


@hot
def write_noise(record: Record, noise: np.ndarray) -> None:
    """The variance by which the model is to weigh a sample of each output."""
    tuning = record.tuning
    for o in range(len(noise)):
        deviation = tuning.tempering * np.sqrt(record.outputs[JITTER, o])
        noise[o] = clamp(deviation, tuning.least_noise, tuning.most_noise) ** 2
