"""The car's kinematics in track coordinates, and what a racing plan pays for. Forces come from the model.

The model maps (speed, front slip, rear slip, steering, pedal) to the mean accelerations over a step: forward,
sideways, and of yaw at half a wheelbase. Tyre forces depend on slip and hardly on speed, so what the model
learns slowly holds at speed.
"""

from typing import Any, NamedTuple

import numpy as np

from srfgp.agents.planners.stages import hinge
from srfgp.agents.tasks.racing.road import (
    BEARING,
    CURVATURE,
    LEFT,
    LINE_COURSE,
    LINE_CURVATURE,
    LINE_OFFSET,
    RIGHT,
    SPEED,
    clamp,
    look_up,
)
from srfgp.agents.tasks.racing.tuning import WHEELBASE, Weights
from srfgp.support.jit import formula, kernel

VX, VY, YAW_RATE, STEERING, OFFSET, HEADING, DISTANCE, LAST_PEDAL = range(8)  # the state
STEERING_CHANGE, PEDAL = range(2)  # the control
FORWARD, SIDEWAYS, YAW = range(3)  # the model's output

SLIP_FLOOR = 4.0  # m/s; keeps slip finite at rest
YAW_ARM = WHEELBASE / 2  # m
RESIDUAL_NAMES = ("smoothness", "smoothness", "speed limit", "crawl", "end", "end", "end")
CONSTRAINT_NAMES = ("edges", "edges", "slip", "slip", "steering range", "pedal range")


class Chassis(NamedTuple):
    dt: float  # s
    front_axle: float  # m
    rear_axle: float  # m
    max_steering: float  # rad


@formula
def _tan(angle: Any) -> Any:
    return angle + angle * angle * angle * (1 / 3)


@formula
def _cos_sin(angle: Any) -> tuple[Any, Any]:
    """Taylor series, good to 1e-3 up to a right angle, and several times faster than the library's."""
    angle = clamp(angle, -2.0, 2.0)
    square = angle * angle
    cos = 1 + square * (-1 / 2 + square * (1 / 24 - square * (1 / 720)))
    return cos, angle * (1 + square * (-1 / 6 + square * (1 / 120 - square * (1 / 5040))))


@formula
def slips(chassis: Chassis, x: Any, steering: Any) -> tuple[Any, Any]:
    """About the slip angle of each axle, positive where the tyre pushes left."""
    inverse_speed = 1 / np.sqrt(x[VX] * x[VX] + SLIP_FLOOR**2)
    front = x[VX] * _tan(steering) - x[VY] - chassis.front_axle * x[YAW_RATE]
    return front * inverse_speed, (chassis.rear_axle * x[YAW_RATE] - x[VY]) * inverse_speed


@formula
def velocities(chassis: Chassis, z: Any) -> tuple[Any, Any, Any]:
    """The (vx, vy, yaw rate) behind a model input: the inverse of `slips`."""
    vx, front, rear, steering = z[0], z[1], z[2], z[3]
    speed = np.sqrt(vx * vx + SLIP_FLOOR**2)
    yaw_rate = (vx * _tan(steering) + (rear - front) * speed) / (chassis.front_axle + chassis.rear_axle)
    return vx, chassis.rear_axle * yaw_rate - rear * speed, yaw_rate


@formula
def accelerations(dt: float, before: Any, after: Any) -> tuple[Any, Any, Any]:
    """The model output that takes one (vx, vy, yaw rate) to another: the inverse of `advance`."""
    yaw_rate = 0.5 * (before[YAW_RATE] + after[YAW_RATE])
    return (
        (after[VX] - before[VX]) / dt - yaw_rate * before[VY],
        (after[VY] - before[VY]) / dt + yaw_rate * 0.5 * (before[VX] + after[VX]),
        (after[YAW_RATE] - before[YAW_RATE]) / dt * YAW_ARM,
    )


@formula
def _travel(
    road: np.ndarray, dt: float, vx: Any, vy: Any, yaw_rate: Any, offset: Any, heading: Any, distance: Any
) -> tuple[Any, Any, Any]:
    """The offset, heading and distance after `dt` at these velocities."""
    bearing, curvature = look_up(road, distance, BEARING), look_up(road, distance + 0.5 * dt * vx, CURVATURE)
    beside = offset + 0.5 * dt * (vx * heading + vy)
    stretch = 1 / clamp(1 - curvature * beside, 0.15, 10.0)  # centre line gained per metre driven beside it
    halfway = look_up(road, distance + 0.5 * dt * stretch * vx, BEARING)
    cos, sin = _cos_sin(heading + 0.5 * dt * yaw_rate + bearing - halfway)
    distance += dt * stretch * (vx * cos - vy * sin)
    heading += dt * yaw_rate + bearing - look_up(road, distance, BEARING)
    return offset + dt * (vx * sin + vy * cos), heading, distance


@formula
def _beyond(value: Any, limit: float, scale: float) -> Any:
    """(|value| − limit) / scale near the limit, and smooth through zero."""
    return (value * value - limit * limit) * (0.5 / (limit * scale))


@kernel
class RacingEquations(NamedTuple):
    road: np.ndarray
    chassis: Chassis
    weights: Weights
    horizon: int
    substeps: tuple[int, ...]  # as many as the kinematics take, lest a long step cut across a chicane
    front_slip: float  # rad
    rear_slip: float  # rad
    slip_taper: float  # share of those that the last stage keeps in reserve
    extra_margin: float  # m
    most_brake: float  # of the pedal's travel
    most_drive: float
    smoothing: float  # multiplies the residuals on changes of the controls

    def inputs(self, x: Any, u: Any) -> tuple[Any, ...]:
        steering = x[STEERING] + u[STEERING_CHANGE]
        front, rear = slips(self.chassis, x, steering)
        return x[VX], front, rear, steering, u[PEDAL]

    def advance(self, x: Any, u: Any, y: Any) -> tuple[Any, ...]:
        """The midpoint rule."""
        dt = self.chassis.dt
        yaw_rate = x[YAW_RATE] + 0.5 * dt / YAW_ARM * y[YAW]
        vx = x[VX] + 0.5 * dt * (y[FORWARD] + yaw_rate * x[VY])
        vy = x[VY] + 0.5 * dt * (y[SIDEWAYS] - yaw_rate * vx)
        place, substep = (x[OFFSET], x[HEADING], x[DISTANCE]), dt * (1 / len(self.substeps))
        for _ in range(len(self.substeps)):
            place = _travel(self.road, substep, vx, vy, yaw_rate, place[0], place[1], place[2])
        steering = x[STEERING] + u[STEERING_CHANGE]
        velocity = 2 * vx - x[VX], 2 * vy - x[VY], 2 * yaw_rate - x[YAW_RATE]
        return velocity[0], velocity[1], velocity[2], steering, place[0], place[1], place[2], u[PEDAL]

    def cost(self, x: Any, u: Any, y: Any, after: Any) -> Any:
        return x[DISTANCE] - after[DISTANCE] + self.weights.end_speed_value * (x[VX] - after[VX])

    def residuals(self, x: Any, u: Any, t: int) -> tuple[Any, ...]:
        weights, last = self.weights, 1.0 if t == self.horizon else 0.0
        allowance = 1.0 if last else weights.speed_allowance
        limit = allowance * look_up(self.road, x[DISTANCE], SPEED)
        astray = askew = unasked_turn = 0.0
        if last:
            astray = x[OFFSET] - look_up(self.road, x[DISTANCE], LINE_OFFSET)
            askew = x[VX] * (x[HEADING] - look_up(self.road, x[DISTANCE], LINE_COURSE)) + x[VY]
            unasked_turn = x[YAW_RATE] - x[VX] * look_up(self.road, x[DISTANCE], LINE_CURVATURE)
        return (
            u[STEERING_CHANGE]
            * (self.smoothing + weights.steering_stiffening * x[VX] ** 2)
            / weights.steering_change_scale,
            self.smoothing * (1 - last) * (u[PEDAL] - x[LAST_PEDAL]) / weights.pedal_change_scale,
            hinge((x[VX] - limit) / weights.speed_scale),
            hinge((weights.crawl - x[VX]) / weights.speed_scale),
            astray / weights.end_offset_scale,
            askew / weights.end_course_scale,
            x[VX] * unasked_turn / weights.end_turn_scale,
        )

    def constraints(self, x: Any, t: int) -> tuple[Any, ...]:
        weights = self.weights
        growth = weights.far_margin - weights.near_margin + self.extra_margin
        margin = weights.near_margin + self.extra_margin + growth * t / self.horizon
        margin += weights.stride_margin * (x[VX] * self.chassis.dt) ** 2
        front, rear = slips(self.chassis, x, x[STEERING])
        share = 1 - self.slip_taper * t / self.horizon
        return (
            (margin + x[OFFSET] - look_up(self.road, x[DISTANCE], LEFT)) / weights.edge_scale,
            (margin - x[OFFSET] - look_up(self.road, x[DISTANCE], RIGHT)) / weights.edge_scale,
            _beyond(front, share * self.front_slip, weights.slip_scale),
            _beyond(rear, share * self.rear_slip, weights.slip_scale),
            _beyond(
                x[STEERING], self.chassis.max_steering - 2 * weights.steering_scale, weights.steering_scale
            ),
            max(x[LAST_PEDAL] - self.most_drive, -self.most_brake - x[LAST_PEDAL]) / weights.pedal_scale,
        )
