"""The filter's compiled step.

An action is safe if, after it, a backup brings the car into the reduced model's safe set, without nearing
an edge or a parked car or leaving the slip envelope on the way. A slow, settled car is in that set at once.
"""

import itertools
import math
from typing import NamedTuple

import numpy as np

from srfgp.baselines.safety.prediction import (
    DISTANCE,
    FINE,
    Road,
    State,
    bearing,
    car_of,
    clip,
    reachable,
    read_road,
    segment,
    state_of,
    step,
    widths,
)
from srfgp.baselines.safety.value import CRAWL, Value, look_up
from srfgp.envs.datasheet import HEADING, OFFSET, STEERING, VX, VY, YAW_RATE
from srfgp.envs.simulation.car import DT, GRAVITY, TYRE_SHAPE, Car, creep_speed
from srfgp.envs.simulation.obstacles import SEPARATION, WAY_THROUGH
from srfgp.support.jit import formula, hot

# Lengths and times are for "gt". They shrink with a car's scale and its root.
MARGIN, MARGIN_GROWTH = 0.15, 0.2  # m, and m/s along the manoeuvre, for the coarse steps that predict it
SETTLED_MARGIN = 0.5  # m that the value must reach
LAG = 0.35  # s, and the time to straighten the wheel, before the reduced model's evasion takes hold
# Backups: s of road whose mean curvature it steers for, a factor on its way back to the middle, the share of
# the grip that it brakes with, and the side on which it passes the nearest parked car (1 is left, and 0
# chooses). Only the usual one passes actions. The rest are a reserve for when the real car has strayed from
# its prediction, and the usual one no longer works.
STYLES = np.array(list(itertools.product((0.5, 1.0, 0.2), (1.0, 0.3), (0.8, 0.3, 1.3), (0.0, 1.0, -1.0))))
LEAD, URGENCY, BRAKING, SIDE = range(4)
USUAL = 0
HOPELESS = 5.0  # m past an edge, where a prediction is given up
ACROSS = 1.4  # rad of heading, where it is given up too
CENTRING, DAMPING = 1.5, 3.0  # 1/s² and 1/s, of the backup's way back to the middle of the road
YAW_GAIN = 1.0  # front slip, in shares of the peak's, per share of the grip that the turn falls short
SLIP_USED = 0.7  # of the peak's, at the front
SLIP_ENVELOPE, SLIP_SETTLED = 1.2, 0.25  # of the peak's, at the rear
YAW_ENVELOPE = 1.8  # times the yaw rate of a steady turn at the limit
PEAK = math.tan(math.pi / 2 / TYRE_SHAPE)  # stiffness times slip, at a tyre's greatest force
SWERVE = 3.5  # car lengths in which a crawling car lines up with the way past a parked one
BERTH = 1.0  # car widths that the backup keeps from a parked car, if the way past is twice that
NARROW_WEIGHT = 2.0  # m that it moves over to avoid each m by which a way past is narrow
CHECK_EVERY, MAX_STEPS = 4, 400
HALVINGS = 3  # of the way from the backup to the action asked for


class Scene(NamedTuple):
    car: Car
    root: float  # of the car's scale
    road: Road
    value: Value


@hot
def guard(
    cars: np.ndarray,
    root: float,
    delay: int,
    marks: np.ndarray,
    x: np.ndarray,
    steer: float,
    pedal: float,
    table: np.ndarray,
    grid: np.ndarray,
) -> tuple[float, float, bool]:
    """The action to apply at observation `x`, and whether it differs. Plain arrays pass fastest.

    cars: the figures of the car as it is now, and at its worst. marks: as `read_road` takes them.
    table, grid: the value, and its axes end to end.
    """
    present, car, state = car_of(cars[0]), car_of(cars[1]), state_of(x)
    a, b, c = table.shape[0], table.shape[0] + table.shape[1], len(grid) - table.shape[3]
    road = read_road(x, marks, delay)
    scene = Scene(car, root, road, Value(table, (grid[:a], grid[a:b], grid[b:c], grid[c:])))
    for k in range(0, 2 * delay, 2):  # no feedback corrects these steps, so they need the true car
        state = step(
            present, road, state, road.pending[k] * car.max_steering, road.pending[k + 1], FINE / root
        )

    steering = reachable(car, state[STEERING], steer * car.max_steering)
    if _room(scene, state, steering, pedal, USUAL, 0.0) > 0:
        return steer, pedal, False
    safe_steering, safe_pedal = _backup(scene, state, USUAL)
    steering, pedal = steering - safe_steering, pedal - safe_pedal
    kept = 0.0
    for halving in range(HALVINGS):
        share = kept + 0.5 ** (halving + 1)
        if _room(scene, state, safe_steering + share * steering, safe_pedal + share * pedal, USUAL, 0.0) > 0:
            kept = share
    if not kept:
        safe_steering, safe_pedal = _backup(scene, state, _best_style(scene, state))
    return clip((safe_steering + kept * steering) / car.max_steering, 1.0), safe_pedal + kept * pedal, True


@hot
def _best_style(scene: Scene, state: State) -> int:
    """The first backup that is safe, or else the one that comes nearest."""
    best, most = USUAL, -HOPELESS * scene.root**2
    for style in range(len(STYLES)):
        if STYLES[style, SIDE] and not len(scene.road.parked):
            continue
        steering, pedal = _backup(scene, state, style)
        room = _room(scene, state, steering, pedal, style, most)
        if room > most:
            best, most = style, room
        if most > 0:
            break
    return best


@formula
def _rear_slip(car: Car, state: State) -> float:
    """As a share of the slip at the tyre's peak."""
    sliding = car.rear_axle * state[YAW_RATE] - state[VY]
    return abs(sliding) / max(state[VX], creep_speed(car)) * car.rear_stiffness / PEAK


@formula
def _lag(scene: Scene, state: State) -> float:
    return LAG * scene.root + abs(state[STEERING]) / scene.car.max_steering_rate


@formula
def _stopping(scene: Scene, state: State) -> float:
    """The distance in which the car is sure to have slowed, at half its greatest braking, m."""
    car, speed = scene.car, max(state[VX], CRAWL * scene.root)
    return speed * _lag(scene, state) + speed**2 / min(GRAVITY * car.friction, car.max_brake / car.mass)


@formula
def _next_parked(scene: Scene, state: State) -> int:
    """The index in `road.parked` of the next parked car, if it is near enough to steer round, or else -1."""
    parked, length = scene.road.parked, scene.car.length
    for k in range(0, len(parked), 2):
        ahead = parked[k] - state[DISTANCE]
        if ahead > -length:
            return k if ahead < _stopping(scene, state) + (1 + SWERVE) * length else -1
    return -1


@formula
def _lane(scene: Scene, state: State, side: float) -> tuple[float, float, float]:
    """The offset to steer for, and the room left and right of the car, m.

    The offset is the road's middle, or the nearest to it on the way past a parked car. Once the car is in
    line with that way, the parked car's side counts as an edge.
    """
    offset, (left, right) = state[OFFSET], widths(scene.road, state[DISTANCE])
    middle, left, right, k = 0.5 * (left - right), left - offset, right + offset, _next_parked(scene, state)
    if k < 0:
        return middle, left, right
    place, width = scene.road.parked[k + 1], scene.car.width
    beside, there = abs(offset - place) - width, widths(scene.road, scene.road.parked[k])
    left_way, right_way = there[0] - place - width, there[1] + place - width  # for the car's centre
    if k or not side:  # its own side, unless that is narrow and the car is not yet in line with it
        narrowness = min(left_way, WAY_THROUGH * width) - min(right_way, WAY_THROUGH * width)
        side = offset - place + (NARROW_WEIGHT * narrowness if beside < 0 else 0.0)
    if side > 0:
        aim = max(middle, place + width + min(0.5 * left_way, BERTH * width))
        return aim, left, beside if offset > place + width else right
    aim = min(middle, place - width - min(0.5 * right_way, BERTH * width))
    return aim, beside if offset < place - width else left, right


@formula
def _clearance(scene: Scene, state: State) -> float:
    """From touching a parked car, m."""
    parked, car, least = scene.road.parked, scene.car, np.inf
    for k in range(0, len(parked), 2):
        along, across = abs(parked[k] - state[DISTANCE]), abs(parked[k + 1] - state[OFFSET])
        least = min(least, max(along - car.length, across - car.width))
    return least


@hot
def _backup(scene: Scene, state: State, style: int) -> tuple[float, float]:
    """Steer along the road and toward its middle, and brake to a crawl with the grip that is left."""
    car, root, road = scene.car, scene.root, scene.road
    vx, vy, yaw_rate, held, offset, heading, distance = state
    speed, grip = max(vx, CRAWL * root), GRAVITY * car.friction
    lead, urgency, braking = STYLES[style, LEAD], STYLES[style, URGENCY], STYLES[style, BRAKING]
    ahead = lead * root * speed + 2 * root * root
    curvature = (bearing(road, distance + ahead) - bearing(road, distance)) / ahead
    drift, (aim, left, right) = speed * heading + vy, _lane(scene, state, STYLES[style, SIDE])
    gap = max((left if drift > 0 else right) - SETTLED_MARGIN * root**2, 0.1 * root**2)
    wanted = speed * speed * curvature - urgency * drift * (DAMPING / root + abs(drift) / gap)
    wanted = clip((wanted - urgency * CENTRING / root**2 * (offset - aim)) / grip, 1.0)
    slip = 0.4 * wanted + YAW_GAIN * (wanted - vx * yaw_rate / grip)
    wheel = (vy + car.front_axle * yaw_rate) / speed + clip(slip, SLIP_USED) * PEAK / car.front_stiffness
    steering = reachable(car, held, (wheel - car.steering_offset) / car.steering_gain)
    room = (1 - 0.5 * wanted * wanted) * min(max(2 * (1 - _rear_slip(car, state)), 0.0), 1.0)
    brake = min(room * braking * grip * car.mass / car.max_brake, 1.0)
    return steering, -brake * min(max(0.5 * (vx / root - CRAWL), -0.2), 1.0)


@hot
def _room(scene: Scene, state: State, steering: float, pedal: float, style: int, floor: float) -> float:
    """The least room to spare, m, in this action and then a backup. It stops once that is down to `floor`."""
    car, root, road, room = scene.car, scene.root, scene.road, np.inf
    for count in range(MAX_STEPS):
        state = step(car, road, state, steering, pedal, 1 / root)
        left, right = widths(road, state[DISTANCE])
        gap = min(left - state[OFFSET], right + state[OFFSET], _clearance(scene, state))
        haste = min(abs(state[VX]) / (2 * CRAWL * root), 1.0)  # a crawling car corrects its errors
        margin = root * (MARGIN + MARGIN_GROWTH * haste * min(count * DT, 3 * root))
        slip = _rear_slip(car, state)
        turning = abs(state[VX] * state[YAW_RATE]) / (GRAVITY * car.friction)
        grip = root**2 * (1 - max(slip / SLIP_ENVELOPE, turning / YAW_ENVELOPE))  # a whole envelope is 1 m
        room = min(room, grip, gap - margin)
        if not (room > floor and abs(state[HEADING]) < ACROSS):
            break
        if count % CHECK_EVERY == 0 and slip < SLIP_SETTLED and _is_safe(scene, state):
            return room
        steering, pedal = _backup(scene, state, style)
    return floor


@formula
def _is_safe(scene: Scene, state: State) -> bool:
    """Whether a settled car needs no further prediction."""
    parked, length = scene.road.parked, scene.car.length
    if (
        len(parked)
        and state[DISTANCE] + _stopping(scene, state) > parked[-2] + (SEPARATION - 1 - SWERVE) * length
    ):
        return False  # too fast for a parked car that is not yet listed
    return _next_parked(scene, state) < 0 and _value(scene, state) > SETTLED_MARGIN * scene.root**2


@hot
def _value(scene: Scene, state: State) -> float:
    """The value at either edge, for the worst curvature and width within the car's stopping distance."""
    car, root, road = scene.car, scene.root, scene.road
    speed, lag = max(state[VX], CRAWL * root), _lag(scene, state)
    far = state[DISTANCE] + _stopping(scene, state) + 5 * root**2
    least, most, left, right = np.inf, -np.inf, np.inf, np.inf
    for k in range(segment(road, state[DISTANCE]), segment(road, far) + 1):
        least, most = min(least, road.curvature[k]), max(most, road.curvature[k])
        left, right = min(left, road.left[k]), min(right, road.right[k])
    wheel = car.steering_gain * state[STEERING] + car.steering_offset
    turn = lag * (speed * wheel / (car.front_axle + car.rear_axle) if state[VX] < speed else state[YAW_RATE])
    value = np.inf
    for side, width, curvature in ((1.0, left, least), (-1.0, right, -most)):
        # A turn away from the edge, and a slide away from it, may not last. So only harm is counted.
        change = max(side * turn - curvature * speed * lag, 0.0)
        course = side * state[HEADING] + max(side * state[VY] / speed, 0.0)
        gap = width - side * state[OFFSET] - max(speed * lag * (course + 0.5 * change), 0.0)
        edge_curvature = curvature / max(1 - curvature * width, 0.15)
        value = min(value, look_up(scene.value, gap, course + change, speed, edge_curvature))
    return value
