"""The car's motion along the previewed road, in the coarse steps that the filter can afford."""

import math
from typing import NamedTuple

import numpy as np
from numba.np.unsafe.ndarray import to_fixed_tuple

from srfgp.envs.datasheet import HEAD_SIZE, HEADING, OFFSET, STEERING, VX, VY, YAW_RATE
from srfgp.envs.simulation.car import DT, Car, accelerations, creep_speed
from srfgp.envs.simulation.stepping import CAR_SIZE
from srfgp.support.jit import formula, hot

State = tuple[float, float, float, float, float, float, float]  # the observation's head, then DISTANCE
DISTANCE = HEAD_SIZE  # m along the centre line, from where the observation was made
FINE = 4  # substeps for "gt", in a step whose error no feedback corrects


class Road(NamedTuple):
    """The parts of an observation, as `Datasheet` describes them."""

    edges: np.ndarray
    bearings: np.ndarray  # the integral of curvature, at the edges
    curvature: np.ndarray
    left: np.ndarray
    right: np.ndarray
    pending: np.ndarray
    parked: np.ndarray


@formula
def read_road(observation: np.ndarray, marks: np.ndarray, delay: int) -> Road:
    """`marks` has two rows: the preview's edges, and zeros that this fills with the bearings."""
    edges, bearings, x, n = marks[0], marks[1], observation[HEAD_SIZE:], marks.shape[1] - 1
    for k in range(n):
        bearings[k + 1] = bearings[k] + x[k] * (edges[k + 1] - edges[k])
    rest = x[3 * n :]
    return Road(edges, bearings, x[:n], x[n : 2 * n], x[2 * n : 3 * n], rest[: 2 * delay], rest[2 * delay :])


@formula
def clip(value: float, most: float) -> float:
    return min(max(value, -most), most)


@formula
def reachable(car: Car, held: float, steering: float) -> float:
    return clip(held + clip(steering - held, car.max_steering_rate * DT), car.max_steering)


@formula
def segment(road: Road, distance: float) -> int:
    """The edges are a quadratic in their index."""
    growth = 0.5 * (road.edges[2] - 2 * road.edges[1])
    first = road.edges[1] - growth
    place = 2 * max(distance, 0.0) / (first + math.sqrt(first * first + 4 * growth * max(distance, 0.0)))
    return max(min(int(place), len(road.edges) - 2), 0)


@formula
def bearing(road: Road, distance: float) -> float:
    k = segment(road, distance)
    return road.bearings[k] + road.curvature[k] * (distance - road.edges[k])


@formula
def widths(road: Road, distance: float) -> tuple[float, float]:
    k = segment(road, distance)
    return road.left[k], road.right[k]


@formula
def car_of(figures: np.ndarray) -> Car:
    return Car(*to_fixed_tuple(figures, CAR_SIZE))


@formula
def state_of(x: np.ndarray) -> State:
    return x[VX], x[VY], x[YAW_RATE], x[STEERING], x[OFFSET], x[HEADING], 0.0


@hot
def expect(
    cars: np.ndarray, root: float, delay: int, marks: np.ndarray, x: np.ndarray, steer: float, pedal: float
) -> State:
    """The state one step after sending this action. The arguments are as for `guard`."""
    car, road = car_of(cars[0]), read_road(x, marks, delay)
    if delay:
        steer, pedal = road.pending[0], road.pending[1]
    return step(car, road, state_of(x), steer * car.max_steering, pedal, FINE / root)


@hot
def step(car: Car, road: Road, state: State, steering: float, pedal: float, least: float) -> State:
    """One control step by Euler's method, in `least` substeps or in enough to be stable at low speed."""
    vx, vy, yaw_rate, held, offset, heading, distance = state
    steering = reachable(car, held, steering)
    substeps = max(int(least + 0.5), 1 + int(3 * creep_speed(car) / max(vx, creep_speed(car))))
    dt = DT / substeps
    for _ in range(substeps):
        forward, left, turning = accelerations(car, vx, vy, yaw_rate, steering, pedal)
        curvature, before = road.curvature[segment(road, distance)], bearing(road, distance)
        stretch = 1 / max(1 - curvature * offset, 0.15)
        middle = heading + 0.5 * dt * (yaw_rate - curvature * stretch * vx)
        cos, sin = math.cos(middle), math.sin(middle)
        forward, left = dt * (forward + vy * yaw_rate), dt * (left - vx * yaw_rate)
        offset += dt * ((vx + 0.5 * forward) * sin + (vy + 0.5 * left) * cos)
        distance += dt * stretch * ((vx + 0.5 * forward) * cos - (vy + 0.5 * left) * sin)
        heading += dt * (yaw_rate + 0.5 * dt * turning) + before - bearing(road, distance)
        vx, vy, yaw_rate = vx + forward, vy + left, yaw_rate + dt * turning
    return vx, vy, yaw_rate, steering, offset, heading, distance
