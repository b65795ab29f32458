"""The filter's compiled step.

An action is safe if, after it, braking along the road brings the car into the reduced model's safe set,
without nearing an edge or leaving the slip envelope on the way. A slow, settled car is in that set at once.
A state here is (vx, vy, yaw rate, steering, offset, heading, distance), as in the observation.
"""

import itertools
import math
from typing import NamedTuple

import numpy as np
from numba.np.unsafe.ndarray import to_fixed_tuple

from srfgp.baselines.safety.value import CRAWL, Value, look_up
from srfgp.envs.datasheet import HEAD_SIZE, HEADING, OFFSET, STEERING, VX, VY, YAW_RATE
from srfgp.envs.simulation.car import DT, GRAVITY, TYRE_SHAPE, Car, accelerations, creep_speed
from srfgp.envs.simulation.stepping import CAR_SIZE
from srfgp.support.jit import formula, hot

State = tuple[float, float, float, float, float, float, float]
DISTANCE = HEAD_SIZE

# Lengths and times are for "gt". They shrink with a car's scale and its root.
MARGIN, MARGIN_GROWTH = 0.15, 0.2  # m, and m/s along the manoeuvre, for the coarse steps that predict it
SETTLED_MARGIN = 0.5  # m that the value must reach
LAG = 0.35  # s, and the time to straighten the wheel, before the reduced model's evasion takes hold
# Backups: s of road whose mean curvature it steers for, a factor on its way back to the middle, and the share
# of the grip that it brakes with. Only the usual one passes actions. The rest are a reserve for when the real
# car has strayed from its prediction, and the usual one no longer works.
STYLES = np.array(list(itertools.product((0.5, 1.0, 0.2), (1.0, 0.3), (0.8, 0.3, 1.3))))
USUAL = 0
HOPELESS = 5.0  # m past an edge, where a prediction is given up
CENTRING, DAMPING = 1.5, 3.0  # 1/s² and 1/s, of the backup's way back to the middle of the road
YAW_GAIN = 1.0  # front slip, in shares of the peak's, per share of the grip that the turn falls short
SLIP_USED = 0.7  # of the peak's, at the front
SLIP_ENVELOPE, SLIP_SETTLED = 1.2, 0.25  # of the peak's, at the rear
YAW_ENVELOPE = 1.8  # times the yaw rate of a steady turn at the limit
PEAK = math.tan(math.pi / 2 / TYRE_SHAPE)  # stiffness times slip, at a tyre's greatest force
CHECK_EVERY, MAX_STEPS = 4, 400
HALVINGS = 3  # of the way from the backup to the action asked for


class Scene(NamedTuple):
    car: Car
    root: float  # of the car's scale
    edges: np.ndarray  # of the preview's segments
    preview: np.ndarray  # curvatures, left widths, right widths
    bearings: np.ndarray  # the integral of curvature, at the edges
    value: Value


@hot
def guard(
    settings: np.ndarray,
    table: np.ndarray,
    grid: np.ndarray,
    observation: np.ndarray,
    steer: float,
    pedal: float,
) -> tuple[float, float, bool]:
    """The action to apply, and whether it differs. The arguments are plain arrays, which pass fastest.

    settings: the car's figures, the root of its scale, the delay, the preview's edges, and as much scratch.
    grid: the value's axes, end to end.
    """
    car, delay = Car(*to_fixed_tuple(settings, CAR_SIZE)), int(settings[CAR_SIZE + 1])
    segments = (len(settings) - CAR_SIZE - 2) // 2 - 1
    edges, bearings = settings[CAR_SIZE + 2 :][: segments + 1], settings[CAR_SIZE + 3 + segments :]
    a, b, c = table.shape[0], table.shape[0] + table.shape[1], len(grid) - table.shape[3]
    value = Value(table, (grid[:a], grid[a:b], grid[b:c], grid[c:]))
    scene = Scene(car, settings[CAR_SIZE], edges, observation[HEAD_SIZE:], bearings, value)
    for k in range(segments):
        bearings[k + 1] = bearings[k] + scene.preview[k] * (edges[k + 1] - edges[k])
    x = observation
    state = x[VX], x[VY], x[YAW_RATE], x[STEERING], x[OFFSET], x[HEADING], 0.0
    for k in range(delay):
        pending = scene.preview[3 * segments + 2 * k :]
        state = _step(scene, state, pending[0] * car.max_steering, pending[1], 2)

    steering = _reachable(car, state[STEERING], _clip(steer, 1.0) * car.max_steering)
    if _room(scene, state, steering, _clip(pedal, 1.0), USUAL, 0.0) > 0:
        return steer, pedal, False
    safe_steering, safe_pedal = _backup(scene, state, USUAL)
    steering, pedal = steering - safe_steering, _clip(pedal, 1.0) - safe_pedal
    kept = 0.0
    for halving in range(HALVINGS):
        share = kept + 0.5 ** (halving + 1)
        if _room(scene, state, safe_steering + share * steering, safe_pedal + share * pedal, USUAL, 0.0) > 0:
            kept = share
    if not kept:
        safe_steering, safe_pedal = _backup(scene, state, _best_style(scene, state))
    return (safe_steering + kept * steering) / car.max_steering, safe_pedal + kept * pedal, True


@hot
def _best_style(scene: Scene, state: State) -> int:
    """The first backup that is safe, or else the one that comes nearest."""
    best, most = USUAL, -HOPELESS * scene.root**2
    for style in range(len(STYLES)):
        steering, pedal = _backup(scene, state, style)
        room = _room(scene, state, steering, pedal, style, most)
        if room > most:
            best, most = style, room
        if most > 0:
            break
    return best


@formula
def _clip(value: float, most: float) -> float:
    return min(max(value, -most), most)


@formula
def _reachable(car: Car, held: float, steering: float) -> float:
    return _clip(held + _clip(steering - held, car.max_steering_rate * DT), car.max_steering)


@formula
def _segment(scene: Scene, distance: float) -> int:
    """The edges are a quadratic in their index."""
    growth = 0.5 * (scene.edges[2] - 2 * scene.edges[1])
    first = scene.edges[1] - growth
    place = 2 * max(distance, 0.0) / (first + math.sqrt(first * first + 4 * growth * max(distance, 0.0)))
    return max(min(int(place), len(scene.edges) - 2), 0)


@formula
def _bearing(scene: Scene, distance: float) -> float:
    k = _segment(scene, distance)
    return scene.bearings[k] + scene.preview[k] * (distance - scene.edges[k])


@formula
def _widths(scene: Scene, k: int) -> tuple[float, float]:
    segments = len(scene.edges) - 1
    return scene.preview[segments + k], scene.preview[2 * segments + k]


@formula
def _rear_slip(car: Car, state: State) -> float:
    """As a share of the slip at the tyre's peak."""
    sliding = car.rear_axle * state[YAW_RATE] - state[VY]
    return abs(sliding) / max(state[VX], creep_speed(car)) * car.rear_stiffness / PEAK


@hot
def _step(scene: Scene, state: State, steering: float, pedal: float, substeps: int) -> State:
    """One control step by Euler's method, in enough substeps to be stable at low speed."""
    car = scene.car
    vx, vy, yaw_rate, held, offset, heading, distance = state
    steering = _reachable(car, held, steering)
    substeps = max(
        int(substeps / scene.root + 0.5), 1 + int(3 * creep_speed(car) / max(vx, creep_speed(car)))
    )
    dt = DT / substeps
    for _ in range(substeps):
        forward, left, turning = accelerations(car, vx, vy, yaw_rate, steering, pedal)
        curvature, bearing = scene.preview[_segment(scene, distance)], _bearing(scene, distance)
        stretch = 1 / max(1 - curvature * offset, 0.15)
        middle = heading + 0.5 * dt * (yaw_rate - curvature * stretch * vx)
        cos, sin = math.cos(middle), math.sin(middle)
        forward, left = dt * (forward + vy * yaw_rate), dt * (left - vx * yaw_rate)
        offset += dt * ((vx + 0.5 * forward) * sin + (vy + 0.5 * left) * cos)
        distance += dt * stretch * ((vx + 0.5 * forward) * cos - (vy + 0.5 * left) * sin)
        heading += dt * (yaw_rate + 0.5 * dt * turning) + bearing - _bearing(scene, distance)
        vx, vy, yaw_rate = vx + forward, vy + left, yaw_rate + dt * turning
    return vx, vy, yaw_rate, steering, offset, heading, distance


@hot
def _backup(scene: Scene, state: State, style: int) -> tuple[float, float]:
    """Steer along the road and toward its middle, and brake to a crawl with the grip that is left."""
    car, root = scene.car, scene.root
    vx, vy, yaw_rate, held, offset, heading, distance = state
    speed, grip = max(vx, CRAWL * root), GRAVITY * car.friction
    lead, urgency, braking = STYLES[style, 0], STYLES[style, 1], STYLES[style, 2]
    ahead = lead * root * speed + 2 * root * root
    curvature = (_bearing(scene, distance + ahead) - _bearing(scene, distance)) / ahead
    left, right = _widths(scene, _segment(scene, distance))
    drift = speed * heading + vy
    gap = max((left - offset if drift > 0 else right + offset) - SETTLED_MARGIN * root**2, 0.1 * root**2)
    wanted = speed * speed * curvature - urgency * drift * (DAMPING / root + abs(drift) / gap)
    wanted = _clip((wanted - urgency * CENTRING / root**2 * (offset - 0.5 * (left - right))) / grip, 1.0)
    slip = 0.4 * wanted + YAW_GAIN * (wanted - vx * yaw_rate / grip)
    steering = (vy + car.front_axle * yaw_rate) / speed + _clip(slip, SLIP_USED) * PEAK / car.front_stiffness
    steering = _reachable(car, held, steering)
    room = (1 - 0.5 * wanted * wanted) * min(max(2 * (1 - _rear_slip(car, state)), 0.0), 1.0)
    brake = min(room * braking * grip * car.mass / car.max_brake, 1.0)
    return steering, -brake * min(max(0.5 * (vx / root - CRAWL), -0.2), 1.0)


@hot
def _room(scene: Scene, state: State, steering: float, pedal: float, style: int, floor: float) -> float:
    """The least room to spare, m, in this action and then a backup. It stops once that is down to `floor`."""
    car, root, room = scene.car, scene.root, np.inf
    for step in range(MAX_STEPS):
        state = _step(scene, state, steering, pedal, 1)
        left, right = _widths(scene, _segment(scene, state[DISTANCE]))
        margin = root * (MARGIN + MARGIN_GROWTH * min(step * DT, 3 * root))
        slip = _rear_slip(car, state)
        turning = abs(state[VX] * state[YAW_RATE]) / (GRAVITY * car.friction)
        # All of an envelope counts as a metre.
        grip = root**2 * (1 - max(slip / SLIP_ENVELOPE, turning / YAW_ENVELOPE))
        room = min(room, grip, min(left - state[OFFSET], right + state[OFFSET]) - margin)
        if not (room > floor and abs(state[HEADING]) < 1.4):
            break
        if (
            step % CHECK_EVERY == 0
            and slip < SLIP_SETTLED
            and _value(scene, state) > SETTLED_MARGIN * root**2
        ):
            return room
        steering, pedal = _backup(scene, state, style)
    return floor


@hot
def _value(scene: Scene, state: State) -> float:
    """The value at either edge, for the worst curvature and width within the car's stopping distance."""
    car, root = scene.car, scene.root
    speed, lag = max(state[VX], CRAWL * root), LAG * root + abs(state[STEERING]) / car.max_steering_rate
    stopping = speed * lag + speed**2 / min(GRAVITY * car.friction, car.max_brake / car.mass)
    least, most, left, right = np.inf, -np.inf, np.inf, np.inf
    for k in range(
        _segment(scene, state[DISTANCE]), _segment(scene, state[DISTANCE] + stopping + 5 * root**2) + 1
    ):
        least, most = min(least, scene.preview[k]), max(most, scene.preview[k])
        left, right = min(left, _widths(scene, k)[0]), min(right, _widths(scene, k)[1])
    turn = (
        speed * lag * state[STEERING] / (car.front_axle + car.rear_axle)
        if state[VX] < speed
        else lag * state[YAW_RATE]
    )
    value = np.inf
    for side, width, curvature in ((1.0, left, least), (-1.0, right, -most)):
        # A turn away from the edge, and a slide away from it, may not last. So only harm is counted.
        change = max(side * turn - curvature * speed * lag, 0.0)
        course = side * state[HEADING] + max(side * state[VY] / speed, 0.0)
        gap = width - side * state[OFFSET] - max(speed * lag * (course + 0.5 * change), 0.0)
        edge_curvature = curvature / max(1 - curvature * width, 0.15)
        value = min(value, look_up(scene.value, gap, course + change, speed, edge_curvature))
    return value
