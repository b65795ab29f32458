"""The compiled step of RandomTrack-v0. One env and a thousand run the same machine code."""

import math
from typing import Any

import numpy as np
from numba.np.unsafe.ndarray import to_fixed_tuple

from srfgp.envs import datasheet
from srfgp.envs.simulation.car import DT, Car, advance
from srfgp.envs.simulation.conditions import Conditions, Scenario, car_under, conditions_at
from srfgp.envs.tracks import geometry
from srfgp.envs.tracks.geometry import cell_at, hermite, linear, preview, project
from srfgp.support import lanes  # noqa: F401  (lets `advance` take vectors)
from srfgp.support.jit import direct, formula
from srfgp.support.simd import lane, with_lane, zeros

# A car's row. The first six are the state of `advance`. Pending actions follow, then parked cars.
X, Y, YAW, VX, VY, YAW_RATE, STEERING, PEDAL = range(8)
DISTANCE, OFFSET, STEPS, GRIP, LAP_START, CHANGE_START = range(8, 14)
REWARD, PROGRESS, LAPS, LAP_TIME, SPEED, OFF_TRACK, COLLISION = range(14, 21)
CONDITIONS = 21  # the first of `Conditions`' fields
ROW_SIZE = CONDITIONS + len(Conditions._fields)
LANES = 8  # cars whose physics run at once, in one SIMD vector

# The settings that all cars share, as one array: Python passes that to Numba far faster than tuples.
CAR_SIZE = len(Car._fields)
CONDITIONS_SIZE = len(Conditions._fields)
TIMING = CAR_SIZE + CONDITIONS_SIZE
TIMING_SIZE = len(Scenario._fields) - 1
DELAY = TIMING + TIMING_SIZE
EDGES = DELAY + 1

# The phases of a step, as bits. A user's plant takes the place of MOVE.
ACTUATE, MOVE, SCORE, OBSERVE = 1, 2, 4, 8
WHOLE_STEP = ACTUATE | MOVE | SCORE | OBSERVE

CRASH_PENALTY = 50.0


def pack_settings(car: Car, scenario: Scenario, sheet: datasheet.Datasheet) -> np.ndarray:
    return np.array([*car, *scenario.peak, *scenario[1:], sheet.action_delay, *sheet.preview_edges])


@direct(_nrt=False, nogil=True)
def step_cars(
    phases: int,
    settings: np.ndarray,
    tables: np.ndarray,
    previews: np.ndarray,
    rows: np.ndarray,
    actions: np.ndarray,
    observations: np.ndarray,
) -> None:
    """Run `phases` for each of `rows`. `tables` and `previews` hold a track for each, or one for all."""
    car = Car(*to_fixed_tuple(settings, CAR_SIZE))
    peak = Conditions(*to_fixed_tuple(settings[CAR_SIZE:], CONDITIONS_SIZE))
    scenario = Scenario(peak, *to_fixed_tuple(settings[TIMING:], TIMING_SIZE))
    parked_from = ROW_SIZE + 2 * int(settings[DELAY])
    if phases & ACTUATE:
        for index in range(len(rows)):
            _actuate(
                car, rows[index], rows[index, ROW_SIZE:parked_from], actions[index, 0], actions[index, 1]
            )
    if phases & MOVE:
        for first in range(0, len(rows), LANES):
            _move(car, scenario, rows[first : first + LANES])
    for index in range(len(rows)):
        row, track = rows[index], index if len(tables) > 1 else 0
        pending, parked = row[ROW_SIZE:parked_from], row[parked_from:]
        if phases & SCORE:
            _score(car, tables[track], row, parked)
            if row[LAPS] >= scenario.after_laps:
                row[CHANGE_START] = min(row[CHANGE_START], row[STEPS] * DT)
        if phases & OBSERVE:
            edges, observation = settings[EDGES:], observations[index]
            preview(previews[track], row[DISTANCE], edges, observation[datasheet.HEAD_SIZE :])
            _observe(car, tables[track], edges, row, pending, parked, observation)


@formula
def _actuate(car: Car, row: np.ndarray, pending: np.ndarray, steer: float, pedal: float) -> None:
    steer, pedal = min(max(steer, -1.0), 1.0), min(max(pedal, -1.0), 1.0)
    for slot in range(len(pending) - 2, -1, -2):  # joins the queue's end, and the oldest drops out
        steer, pending[slot] = pending[slot], steer
        pedal, pending[slot + 1] = pending[slot + 1], pedal
    reach = car.max_steering_rate * DT
    row[STEERING] = min(max(steer * car.max_steering, row[STEERING] - reach), row[STEERING] + reach)
    row[PEDAL] = pedal


@formula
def _move(car: Car, scenario: Scenario, rows: np.ndarray) -> None:
    for index in range(len(rows)):
        row = rows[index]
        for field, value in enumerate(conditions_at(scenario, row[CHANGE_START], row[STEPS] * DT, row[GRIP])):
            row[CONDITIONS + field] = value
    cars = car_under(car, Conditions(*_six_columns(rows, CONDITIONS)))
    state = advance(cars, _six_columns(rows, X), _column(rows, STEERING), _column(rows, PEDAL), DT)
    for index in range(len(rows)):
        for column in range(len(state)):
            rows[index, X + column] = lane(state[column], index)


@formula
def _column(rows: np.ndarray, column: int) -> Any:
    """One column of up to `LANES` rows as a vector. Spare lanes repeat the last row."""
    vector = zeros(rows, LANES)
    for index in range(LANES):
        vector = with_lane(vector, index, rows[min(index, len(rows) - 1), column])
    return vector


@formula
def _six_columns(rows: np.ndarray, first: int) -> tuple[Any, ...]:
    return (
        _column(rows, first),
        _column(rows, first + 1),
        _column(rows, first + 2),
        _column(rows, first + 3),
        _column(rows, first + 4),
        _column(rows, first + 5),
    )


@formula
def _score(car: Car, table: np.ndarray, row: np.ndarray, parked: np.ndarray) -> None:
    """Find the car on the track after its move, and count progress, laps and crashes."""
    length = table[-1, geometry.DISTANCE]
    distance, offset = project(table, row[X], row[Y], row[DISTANCE])
    gained = distance - row[DISTANCE]
    row[DISTANCE], row[OFFSET] = distance % length, offset
    row[PROGRESS] += gained
    row[STEPS] += 1.0
    row[SPEED] = math.sqrt(row[VX] ** 2 + row[VY] ** 2)

    past_line = row[PROGRESS] - (row[LAPS] + 1.0) * length
    if past_line >= 0.0:
        crossed = (row[STEPS] - past_line / gained) * DT
        row[LAPS] += 1.0
        row[LAP_TIME], row[LAP_START] = crossed - row[LAP_START], crossed

    node, fraction = cell_at(table, distance)
    on_track = (
        -linear(table, node, fraction, geometry.RIGHT)
        <= offset
        <= linear(table, node, fraction, geometry.LEFT)
    )
    collision = False
    for slot in range(0, len(parked), 2):
        ahead = (parked[slot] - distance + 0.5 * length) % length - 0.5 * length
        level = abs(ahead) < car.length or ahead < 0.0 < ahead + gained  # or passed within this step
        collision |= level and abs(parked[slot + 1] - offset) < car.width
    row[OFF_TRACK], row[COLLISION] = not on_track, collision
    row[REWARD] = gained if on_track and not collision else gained - CRASH_PENALTY


@formula
def _observe(
    car: Car,
    table: np.ndarray,
    edges: np.ndarray,
    row: np.ndarray,
    pending: np.ndarray,
    parked: np.ndarray,
    observation: np.ndarray,
) -> None:
    node, fraction = cell_at(table, row[DISTANCE])
    heading = row[YAW] - hermite(table, node, fraction, geometry.HEADING, geometry.CURVATURE)[0]
    observation[datasheet.VX] = row[VX]
    observation[datasheet.VY] = row[VY]
    observation[datasheet.YAW_RATE] = row[YAW_RATE]
    observation[datasheet.STEERING] = row[STEERING]
    observation[datasheet.OFFSET] = row[OFFSET]
    observation[datasheet.HEADING] = heading - 2.0 * np.pi * np.rint(heading / (2.0 * np.pi))
    rest = observation[datasheet.HEAD_SIZE + 3 * (len(edges) - 1) :]
    for slot in range(len(pending)):
        rest[slot] = pending[slot]

    length, listed = table[-1, geometry.DISTANCE], -np.inf
    for slot in range(len(pending), len(rest), 2):  # each slot takes the nearest beyond the last one listed
        nearest, offset = edges[-1], 0.0
        for other in range(0, len(parked), 2):
            ahead = (parked[other] - row[DISTANCE] + car.length) % length - car.length
            if listed < ahead < nearest:
                nearest, offset = ahead, parked[other + 1]
        rest[slot], rest[slot + 1], listed = nearest, offset, nearest
