"""Where the samples have been, as a few boxes.

Finitely many features are pinned down everywhere by enough data anywhere, so their variance stays small far
from the data. Distance from the boxes puts back the variance that is missing.
"""

from typing import NamedTuple

import numpy as np

from srfgp.support.arrays import copy
from srfgp.support.jit import formula, hot

BOXES = 32
EVERYWHERE = 1e100  # the half width of a box before there are samples
FAR_VARIANCE = 4.0  # of an output's, for each squared deviation of distance
MIDDLE, HALF_WIDTH = range(2)


class Region(NamedTuple):
    unit: np.ndarray  # (in,), the inverse of each input's deviation
    boxes: np.ndarray  # (2, in, boxes). With no boxes, nothing is novel.
    variance: np.ndarray  # (out,), of each output over the samples
    onset: np.ndarray  # (1,), the squared distance around which the added variance sets in
    distances: np.ndarray  # (boxes,) scratch, squared


def make_region(inputs: int, outputs: int, count: int) -> Region:
    boxes = np.zeros((2, inputs, count))
    boxes[HALF_WIDTH] = EVERYWHERE
    return Region(np.ones(inputs), boxes, np.ones(outputs), np.ones(1), np.zeros(count))


@hot
def nearest(region: Region, x: np.ndarray, reach: float) -> int:
    """The box closest to `x`, with each shrunk to `reach` of its size. It leaves their `distances`."""
    boxes, distances, best = region.boxes, region.distances, 0
    for box in range(len(distances)):
        distances[box] = 0.0
    for i in range(len(x)):
        value, unit, middle, half = x[i], region.unit[i], boxes[MIDDLE, i], boxes[HALF_WIDTH, i]
        for box in range(len(distances)):
            excess = (abs(value - middle[box]) - reach * half[box]) * unit
            distances[box] += excess * excess if excess > 0 else 0.0
    for box in range(len(distances)):
        best = box if distances[box] < distances[best] else best
    return best


@formula
def distance(region: Region, x: np.ndarray) -> float:
    """Squared, from the nearest box, in the inputs' deviations."""
    return region.distances[nearest(region, x, 1.0)] if len(region.distances) else 0.0


@formula
def novelty(region: Region, square: float) -> tuple[float, float]:
    """The share of an output's variance to add at a squared distance, and its derivative.

    It sets in gently, and then grows as a linear function's prior variance does.
    """
    share = square / (region.onset[0] + square)
    return FAR_VARIANCE * square * share**2, FAR_VARIANCE * share**2 * (3 - 2 * share)


@formula
def beyond(region: Region, x: np.ndarray, i: int, box: int) -> float:
    """How far input `i` lies outside a box, with its sign."""
    gap = x[i] - region.boxes[MIDDLE, i, box]
    return np.copysign(max(abs(gap) - region.boxes[HALF_WIDTH, i, box], 0.0), gap)


@hot
def stretch(region: Region, x: np.ndarray, box: int, share: float) -> None:
    """Move a box's faces this share of the way to `x`."""
    for i in range(len(x)):
        step = share * beyond(region, x, i, box) / 2
        region.boxes[MIDDLE, i, box] += step
        region.boxes[HALF_WIDTH, i, box] += abs(step)


@hot
def copy_region(target: Region, source: Region) -> None:
    copy(target.unit, source.unit)
    copy(target.boxes, source.boxes)
    copy(target.variance, source.variance)
    copy(target.onset, source.onset)
