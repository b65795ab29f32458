"""A cautious plan that needs geometry alone: follow the middle of the road, below the speed profile."""

from typing import Any

import numpy as np

from srfgp.agents.tasks.racing.chassis import (
    DISTANCE,
    HEADING,
    OFFSET,
    PEDAL,
    STEERING,
    STEERING_CHANGE,
    VX,
    VY,
    YAW_RATE,
    Chassis,
    slips,
)
from srfgp.agents.tasks.racing.road import CURVATURE, LEFT, RIGHT, SPEED, look_up
from srfgp.support.arrays import clamp
from srfgp.support.jit import hot

PACE = 0.7  # of the speed profile, which is for a racing line and not the middle
ACCELERATION = -4.0, 2.0  # m/s², the range that the plan asks for
OVERSPEED = 3.0  # m/s above the profile, from which it takes all of the brake that may be used
CORNERING = 6.0  # m/s² on the centre line, checked at this many points ahead:
CORNER_LOOKS = 12
PEDAL_PER_ACCELERATION = 0.15  # s²/m
PEDAL_PER_SPEED = 0.3  # s/m
LOOK_AHEAD = 4.0, 0.5  # m and s, of a pure pursuit
STEERING_LAG = 0.15  # s, by which steering leads the road


@hot
def write_guide(
    road: np.ndarray,
    chassis: Chassis,
    limits: Any,
    start: np.ndarray,
    X: np.ndarray,
    U: np.ndarray,
    gains: np.ndarray,
) -> None:
    """Fill in a plan whose arrays start at zero."""
    wheelbase = chassis.front_axle + chassis.rear_axle
    speed, distance = max(start[VX], 0.0), start[DISTANCE]
    sliding = slips(chassis, start, 0.0)[1] / limits.rear_slip
    for t in range(len(U)):
        ahead = LOOK_AHEAD[0] + LOOK_AHEAD[1] * speed
        curvature = look_up(road, distance + STEERING_LAG * speed, CURVATURE)
        X[t, VX], X[t, DISTANCE] = speed, distance
        X[t, YAW_RATE], X[t, STEERING] = speed * curvature, wheelbase * curvature
        X[t, OFFSET] = 0.5 * (look_up(road, distance + ahead, LEFT) - look_up(road, distance + ahead, RIGHT))
        target = PACE * look_up(road, distance + speed, SPEED)
        for k in range(CORNER_LOOKS):
            reach = k * (0.15 * speed + 0.5)
            bend = abs(look_up(road, distance + reach, CURVATURE)) + 1e-6
            target = min(target, np.sqrt(CORNERING / bend - ACCELERATION[0] * reach))
        target = min(max(target, 1.5 * limits.crawl), 0.9 * limits.cap)
        acceleration = min(max(4 * (target - speed), ACCELERATION[0]), ACCELERATION[1])
        pedal = clamp(PEDAL_PER_ACCELERATION * acceleration, -limits.most_brake, limits.most_drive)
        if speed > look_up(road, distance, SPEED) + OVERSPEED:
            pedal = -min(limits.most_brake, 1.0)
        U[t, PEDAL] = pedal / (
            1 + (sliding * max(1 - t * chassis.dt, 0.0)) ** 4
        )  # a sliding car needs its grip
        gains[t, PEDAL, VX] = -PEDAL_PER_SPEED
        steer = gains[t, STEERING_CHANGE]
        steer[STEERING] = -1.0
        steer[OFFSET] = -2 * wheelbase / ahead**2
        steer[HEADING] = -2 * wheelbase / ahead
        steer[VY] = steer[HEADING] / (speed + LOOK_AHEAD[0])
        steer[YAW_RATE] = -wheelbase / (speed + ahead)
        for i in range(len(steer)):
            steer[i] /= limits.agility
        distance += chassis.dt * speed
        speed += chassis.dt * acceleration
