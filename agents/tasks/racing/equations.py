"""The car's kinematics in track coordinates, and what a racing plan pays for. Forces come from the model."""

from typing import Any, NamedTuple

import numpy as np

from srfgp.agents.planners.stages import hinge
from srfgp.agents.tasks.racing.chassis import (
    DISTANCE,
    HEADING,
    LAST_PEDAL,
    OFFSET,
    PEDAL,
    STEERING,
    STEERING_CHANGE,
    VX,
    VY,
    YAW_RATE,
    Chassis,
    midway,
    model_inputs,
    slips,
)
from srfgp.agents.tasks.racing.guide import write_guide
from srfgp.agents.tasks.racing.road import (
    LEFT,
    LINE_COURSE,
    LINE_CURVATURE,
    LINE_OFFSET,
    RIGHT,
    SPEED,
    look_up,
    travel,
)
from srfgp.agents.tasks.racing.tuning import Weights
from srfgp.support.jit import formula, kernel, record
from srfgp.support.nudged import clamp, magnitude

RESIDUAL_NAMES = ("smoothness", "smoothness", "speed limit", "crawl", "end", "end", "end")
CONSTRAINT_NAMES = ("edges", "edges", "slip", "slip", "steering range", "pedal range")


def make_limits() -> Any:
    """What changes in the equations from step to step."""
    return record(
        front_slip=0.1,  # rad
        rear_slip=0.1,  # rad
        slip_taper=0.0,  # share of those that the last stage keeps in reserve
        extra_margin=0.0,  # m
        most_brake=1.0,  # of the pedal's travel
        most_drive=1.0,
        trail=0.0,  # share of that travel which is given up at the rear's slip limit
        smoothing=1.0,  # multiplies the residuals on changes of the controls
        cap=100.0,  # m/s, which has no allowance
        crawl=0.0,  # m/s
        allowance=1.0,  # times the speed profile, before the last stage
        agility=1.0,  # share of the control's change of steering that a stage makes,
        steering_share=1.0,  # and that acts over it on average,
        pedal_share=1.0,  # and of the gap from the pedal that acts to the one commanded
        pedal_gain=1.0,  # share of that gap which a stage closes
        elapsed=1.0,  # stages since the last plan
    )


@formula
def _beyond(value: Any, limit: float, scale: float) -> Any:
    """(|value| − limit) / scale near the limit, and smooth through zero."""
    return (value * value - limit * limit) * (0.5 / (limit * scale))


@kernel
class RacingEquations(NamedTuple):
    road: np.ndarray
    limits: Any
    chassis: Chassis
    weights: Weights
    horizon: int
    substeps: int  # as many as the kinematics take, lest a long stage cut across a chicane

    linear_cost = lanewise = True  # type: ignore[misc]

    def inputs(self, x: Any, u: Any) -> tuple[Any, ...]:
        steering = x[STEERING] + self.limits.steering_share * u[STEERING_CHANGE]
        pedal = x[LAST_PEDAL] + self.limits.pedal_share * (u[PEDAL] - x[LAST_PEDAL])
        return model_inputs(self.chassis, x, steering, pedal)

    def advance(self, x: Any, u: Any, y: Any) -> tuple[Any, ...]:
        pedal = x[LAST_PEDAL] + self.limits.pedal_gain * (u[PEDAL] - x[LAST_PEDAL])
        return self.moved(
            self.chassis.dt, x, y, x[STEERING] + self.limits.agility * u[STEERING_CHANGE], pedal
        )

    def moved(self, dt: float, x: Any, y: Any, steering: Any, pedal: Any) -> tuple[Any, ...]:
        """The state after `dt`, by the midpoint rule."""
        vx, vy, yaw_rate = midway(dt, x, y)
        place, substep = (x[OFFSET], x[HEADING], x[DISTANCE]), dt * (1 / self.substeps)
        for _ in range(self.substeps):
            place = travel(self.road, substep, vx, vy, yaw_rate, place[0], place[1], place[2])
        velocity = 2 * vx - x[VX], 2 * vy - x[VY], 2 * yaw_rate - x[YAW_RATE]
        return velocity[0], velocity[1], velocity[2], steering, place[0], place[1], place[2], pedal

    def cost(self, x: Any, u: Any, y: Any, after: Any) -> Any:
        return x[DISTANCE] - after[DISTANCE] + self.weights.end_speed_value * (x[VX] - after[VX])

    def residuals(self, x: Any, u: Any, t: int) -> tuple[Any, ...]:
        weights, limits, last = self.weights, self.limits, 1.0 if t == self.horizon else 0.0
        profile = look_up(self.road, x[DISTANCE], SPEED)
        excess = (1 - last) * (limits.allowance - 1) * clamp(profile, -1.0, weights.allowance_speed)
        limit = clamp(profile + excess, -1.0, limits.cap)
        astray = askew = unasked_turn = 0.0 * x[VX]
        if last:
            astray = x[OFFSET] - look_up(self.road, x[DISTANCE], LINE_OFFSET)
            askew = x[VX] * (x[HEADING] - look_up(self.road, x[DISTANCE], LINE_COURSE)) + x[VY]
            unasked_turn = x[YAW_RATE] - x[VX] * look_up(self.road, x[DISTANCE], LINE_CURVATURE)
        stiffness = limits.smoothing + weights.steering_stiffening * x[VX] * x[VX]
        return (
            u[STEERING_CHANGE] * stiffness * (1 / weights.steering_change_scale),
            limits.smoothing * (1 - last) * (u[PEDAL] - x[LAST_PEDAL]) * (1 / weights.pedal_change_scale),
            hinge((x[VX] - limit) * (1 / weights.speed_scale)),
            hinge((limits.crawl - x[VX]) * (1 / weights.speed_scale)),
            astray * (1 / weights.end_line_scale),
            askew * (1 / weights.end_line_scale),
            x[VX] * unasked_turn * (1 / weights.end_turn_scale),
        )

    def constraints(self, x: Any, t: int) -> tuple[Any, ...]:
        weights, limits, chassis, along = self.weights, self.limits, self.chassis, t * (1 / self.horizon)
        growth = weights.far_margin - weights.near_margin + limits.extra_margin
        margin = weights.stride_margin * chassis.dt**2 * x[VX] * x[VX]
        margin = margin + (weights.near_margin + limits.extra_margin + growth * along)
        if chassis.half_length:  # the body's corners swing out with its heading
            margin = margin + chassis.half_length * np.sqrt(x[HEADING] * x[HEADING] + 1e-4)
        middle, reach = (
            0.5 * (limits.most_drive - limits.most_brake),
            0.5 * (limits.most_drive + limits.most_brake),
        )
        front, rear = slips(chassis, x, x[STEERING])
        share = 1 - limits.slip_taper * along
        sliding = clamp(rear * rear * (1 / limits.rear_slip**2), -1.0, 1.0)
        return (
            (margin + x[OFFSET] - look_up(self.road, x[DISTANCE], LEFT)) * (1 / weights.edge_scale),
            (margin - x[OFFSET] - look_up(self.road, x[DISTANCE], RIGHT)) * (1 / weights.edge_scale),
            _beyond(front, share * limits.front_slip, weights.slip_scale),
            _beyond(rear, share * limits.rear_slip, weights.slip_scale),
            _beyond(x[STEERING], chassis.max_steering - 2 * weights.slip_scale, weights.slip_scale),
            (magnitude(x[LAST_PEDAL] - middle) - reach + reach * limits.trail * sliding)
            * (1 / weights.pedal_scale),
        )

    def guess(self, start: np.ndarray, X: np.ndarray, U: np.ndarray, gains: np.ndarray) -> None:
        write_guide(self.road, self.chassis, self.limits, start, X, U, gains)

    def elapsed(self) -> float:
        return self.limits.elapsed

    def carry(self, X: np.ndarray, start: np.ndarray) -> None:
        gap = start[DISTANCE] - X[0, DISTANCE]
        for t in range(len(X)):
            X[t, DISTANCE] += gap
