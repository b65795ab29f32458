"""What each stretch of the track gave on earlier laps, as a share of the usual grip for the speed profile."""

from typing import Any

import numpy as np

from srfgp.agents.tasks.racing.chassis import FORWARD, SIDEWAYS, VX
from srfgp.agents.tasks.racing.road import LEFT, RIGHT
from srfgp.envs.tracks import geometry
from srfgp.support.arrays import clamp
from srfgp.support.jit import formula, hot

STRETCH = 6.0  # m
GRIPS = 0.5, 1.05  # the range of a stretch's share
RECOVERY = 0.06  # that a share gains with each pass that gives no trouble
HARMLESS = 0.04  # share by which the force may fall short of the model's
NEAR_MISS = 0.1, 0.9  # m from the body to an edge, and the share that is then left to the stretches before
BEHIND, AHEAD = 1.5, 0.7  # s of road that trouble marks; it is noticed late, and had its cause earlier


@formula
def stretch(grips: np.ndarray, lap: float, distance: float) -> int:
    laps = distance / lap
    return int(clamp((laps - np.floor(laps)) * len(grips), 0.0, len(grips) - 1.0))


@hot
def remember(
    grips: np.ndarray, table: np.ndarray, place: Any, run: Any, racer: Any, road: np.ndarray
) -> None:
    """After a sample, of which `racer.Y[0]` is the model's prediction."""
    chassis, predicted, lap = racer.equations.chassis, racer.Y[0], table[-1, geometry.DISTANCE]
    speed, offset = run.velocity[VX], place.offset * chassis.second**2
    force = predicted[SIDEWAYS] ** 2 + min(predicted[FORWARD], 0.0) ** 2
    shortfall = -(run.bias[SIDEWAYS] * predicted[SIDEWAYS] + run.bias[FORWARD] * min(predicted[FORWARD], 0.0))
    shortfall /= max(force, racer.tuning.first_grip**2)
    share = 1 - 3 * shortfall if shortfall > HARMLESS else np.inf
    room = min(road[0, LEFT] - offset, road[0, RIGHT] + offset) - chassis.half_length * abs(place.heading)
    share = min(share, NEAR_MISS[1]) if room < NEAR_MISS[0] else share
    metres = place.direction * speed / chassis.second**2  # of the track, in one of the task's seconds
    behind = stretch(grips, lap, place.distance - BEHIND * metres)
    if share == np.inf:
        grips[behind] = min(grips[behind] + RECOVERY * max(speed, 0.0) * chassis.dt / STRETCH, GRIPS[1])
    elif run.wariness < 0.8:  # before that, the model is wrong everywhere
        for k in range(int((BEHIND + AHEAD) * speed / STRETCH) + 1):
            at = (behind + k * int(place.direction)) % len(grips)
            grips[at] = clamp(share, GRIPS[0], grips[at])
