"""What is known of the car, and how its velocities relate to the model's inputs and outputs.

The model maps (speed, front slip, rear slip, steering, pedal) to the mean accelerations over a stage:
forward, sideways, and of yaw at half a wheelbase. Steering and pedal are those that act, after any lag. Tyre
forces depend on slip and hardly on speed, so what the model learns slowly holds at speed.
"""

from typing import Any, NamedTuple

import numpy as np

from srfgp.agents.tasks.racing.tuning import WHEELBASE
from srfgp.support.jit import formula
from srfgp.support.nudged import magnitude

VX, VY, YAW_RATE, STEERING, OFFSET, HEADING, DISTANCE, LAST_PEDAL = range(8)  # the state
STEERING_CHANGE, PEDAL = range(2)  # the control
FORWARD, SIDEWAYS, YAW = range(3)  # the model's output

SLIP_FLOOR = 4.0  # m/s; keeps slip finite at rest
YAW_ARM = WHEELBASE / 2  # m


class Chassis(NamedTuple):
    """In the task's units, in which the wheelbase is `WHEELBASE`."""

    dt: float  # s, a stage
    front_axle: float  # m
    rear_axle: float  # m
    max_steering: float  # rad
    steering_rate: float  # rad/s
    rate_known: bool  # if not, that is the most that it can be
    half_length: float  # m, of the body that must stay inside the edges
    half_width: float  # m
    period: float  # s between commands
    second: float  # the task's seconds in a real one
    speed_loop: float  # pedal per m/s of a target speed above the car's, or 0 if the command is a pedal
    warp: float  # `Tuning.speed_warp`


@formula
def _tan(angle: Any) -> Any:
    return angle + angle * angle * angle * (1 / 3)


@formula
def slips(chassis: Chassis, x: Any, steering: Any) -> tuple[Any, Any]:
    """About the slip angle of each axle, positive where the tyre pushes left."""
    inverse_speed = 1 / np.sqrt(x[VX] * x[VX] + SLIP_FLOOR**2)
    front = x[VX] * _tan(steering) - x[VY] - chassis.front_axle * x[YAW_RATE]
    return front * inverse_speed, (chassis.rear_axle * x[YAW_RATE] - x[VY]) * inverse_speed


@formula
def warped(chassis: Chassis, speed: Any) -> Any:
    return speed / (1 + chassis.warp * magnitude(speed))


@formula
def model_inputs(chassis: Chassis, x: Any, steering: Any, pedal: Any) -> tuple[Any, ...]:
    front, rear = slips(chassis, x, steering)
    return warped(chassis, x[VX]), front, rear, steering, pedal


@formula
def velocities(chassis: Chassis, z: Any) -> tuple[Any, Any, Any]:
    """The (vx, vy, yaw rate) behind a model input: the inverse of `model_inputs`."""
    vx, front, rear, steering = z[0] / (1 - chassis.warp * magnitude(z[0])), z[1], z[2], z[3]
    speed = np.sqrt(vx * vx + SLIP_FLOOR**2)
    yaw_rate = (vx * _tan(steering) + (rear - front) * speed) / (chassis.front_axle + chassis.rear_axle)
    return vx, chassis.rear_axle * yaw_rate - rear * speed, yaw_rate


@formula
def midway(dt: float, x: Any, y: Any) -> tuple[Any, Any, Any]:
    """The (vx, vy, yaw rate) halfway through `dt` of the accelerations y."""
    yaw_rate = x[YAW_RATE] + 0.5 * dt / YAW_ARM * y[YAW]
    vx = x[VX] + 0.5 * dt * (y[FORWARD] + yaw_rate * x[VY])
    return vx, x[VY] + 0.5 * dt * (y[SIDEWAYS] - yaw_rate * vx), yaw_rate


@formula
def accelerations(dt: float, before: Any, after: Any) -> tuple[Any, Any, Any]:
    """The model output that takes one (vx, vy, yaw rate) to another: the inverse of `midway`."""
    yaw_rate = 0.5 * (before[YAW_RATE] + after[YAW_RATE])
    return (
        (after[VX] - before[VX]) / dt - yaw_rate * before[VY],
        (after[VY] - before[VY]) / dt + yaw_rate * 0.5 * (before[VX] + after[VX]),
        (after[YAW_RATE] - before[YAW_RATE]) / dt * YAW_ARM,
    )
