"""The compiled step of RandomTrack-v0. One env and a thousand run the same machine code."""

import math
from typing import Any, NamedTuple

import numpy as np
from numba.np.unsafe.ndarray import to_fixed_tuple

from srfgp.envs import datasheet
from srfgp.envs.simulation.actuators import Timing, follow
from srfgp.envs.simulation.car import Car, advance
from srfgp.envs.simulation.conditions import Conditions, Scenario, car_under, conditions_at
from srfgp.envs.simulation.patches import patch_grip
from srfgp.envs.tracks import geometry
from srfgp.envs.tracks.geometry import cell_at, hermite, preview, project
from srfgp.envs.tracks.walls import body_clearance, point_clearance
from srfgp.support import lanes  # noqa: F401  (lets `advance` take vectors)
from srfgp.support.jit import direct, formula
from srfgp.support.simd import lane, prefetch, with_lane, zeros

# A car's row. The first six are the state of `advance`. `Layout` places the parts that follow.
X, Y, YAW, VX, VY, YAW_RATE, STEERING, PEDAL = range(8)
DISTANCE, OFFSET, STEPS, GRIP, LAP_START, CHANGE_START = range(8, 14)
REWARD, PROGRESS, LAPS, LAP_TIME, SPEED, OFF_TRACK, COLLISION, CLEARANCE = range(14, 22)
CONDITIONS = 22  # the first of `Conditions`' fields
ROW_SIZE = CONDITIONS + len(Conditions._fields)
LANES = 8  # cars whose physics run at once, in one SIMD vector
LEAD = 2  # cars by which fetching a track runs ahead of reading it: many tracks outgrow the cache
# A piece of a step: the steering and pedal held over it and, with walls, the pose at its end.
HELD_STEERING, HELD_PEDAL, END_X, END_Y, END_YAW, PIECE_SIZE = range(6)


class Rules(NamedTuple):
    dt: float  # s
    early_pieces: float  # as in `Timing`
    walls: float  # 1 or 0
    measures_vy: float  # 1 or 0


class Layout(NamedTuple):
    """Where the parts of a row start. The pending actions, which are observed, come first, at `ROW_SIZE`."""

    commands: int  # pairs on their way through the latency, oldest first; the first two act in this step
    pieces: int
    patches: int  # triples of start, length and grip
    parked: int  # pairs of distance and offset, to the row's end


# The settings that all cars share, as one array: Python passes that to Numba far faster than tuples.
CAR_SIZE = len(Car._fields)
CONDITIONS_SIZE = len(Conditions._fields)
TIMING = CAR_SIZE + CONDITIONS_SIZE
TIMING_SIZE = len(Scenario._fields) - 1
RULES = TIMING + TIMING_SIZE
RULES_SIZE = len(Rules._fields)
LAYOUT = RULES + RULES_SIZE
DURATIONS = LAYOUT + len(Layout._fields)  # of the pieces; the preview's edges follow

# The phases of a step, as bits. A user's plant takes the place of MOVE.
ACTUATE, MOVE, SCORE, OBSERVE = 1, 2, 4, 8
WHOLE_STEP = ACTUATE | MOVE | SCORE | OBSERVE

CRASH_PENALTY = 50.0


def row_layout(action_delay: int, timing: Timing, patches: int) -> Layout:
    sizes = 2 * action_delay, 2 * (timing.late_steps + 2), PIECE_SIZE * len(timing.durations), 3 * patches
    return Layout(*(ROW_SIZE + np.cumsum(sizes)).tolist())


def pack_settings(
    car: Car, scenario: Scenario, sheet: datasheet.Datasheet, timing: Timing, layout: Layout
) -> np.ndarray:
    rules = Rules(sheet.dt, timing.early_pieces, sheet.width > 0, sheet.measures_vy)
    return np.array(
        [*car, *scenario.peak, *scenario[1:], *rules, *layout, *timing.durations, *sheet.preview_edges]
    )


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
    rules = Rules(*to_fixed_tuple(settings[RULES:], RULES_SIZE))
    starts = settings[LAYOUT:]
    layout = Layout(int(starts[0]), int(starts[1]), int(starts[2]), int(starts[3]))
    first_edge = DURATIONS + (layout.patches - layout.pieces) // PIECE_SIZE
    durations, edges = settings[DURATIONS:first_edge], settings[first_edge:]
    if phases & ACTUATE:
        for index in range(len(rows)):
            _actuate(car, rules, layout, durations, rows[index], actions[index, 0], actions[index, 1])
    if phases & MOVE:
        for first in range(0, len(rows), LANES):
            tracks = tables[first:] if len(tables) > 1 else tables
            _move(car, scenario, rules, layout, durations, tracks, rows[first : first + LANES])
    for index in range(len(rows)):
        row, track = rows[index], index if len(tables) > 1 else 0
        pending, parked = row[ROW_SIZE : layout.commands], row[layout.parked :]
        if index + 2 * LEAD < len(tables):
            _fetch_ends(tables[index + 2 * LEAD], previews[index + 2 * LEAD])
            _fetch_road(tables[index + LEAD], previews[index + LEAD], rows[index + LEAD, DISTANCE], edges)
        if phases & SCORE:
            _score(car, rules, tables[track], row, row[layout.pieces : layout.patches], parked)
            if row[LAPS] >= scenario.after_laps:
                row[CHANGE_START] = min(row[CHANGE_START], row[STEPS] * rules.dt)
        if phases & OBSERVE:
            observation = observations[index]
            preview(previews[track], row[DISTANCE], edges, observation[datasheet.HEAD_SIZE :])
            _observe(car, tables[track], edges, row, pending, parked, observation)
            if not rules.measures_vy:
                observation[datasheet.VY] = 0.0


@formula
def _fetch_ends(table: np.ndarray, previews: np.ndarray) -> None:
    prefetch(table[1], geometry.DISTANCE)
    prefetch(table[-1], geometry.DISTANCE)
    prefetch(previews[-1], geometry.DISTANCE)


@formula
def _fetch_road(table: np.ndarray, previews: np.ndarray, distance: float, edges: np.ndarray) -> None:
    cells = len(table) - 1
    per_metre = cells / previews[cells, geometry.DISTANCE]
    for line in range(5):  # of eight numbers each, from the car's node on
        prefetch(table, int(distance * per_metre) * geometry.COLUMNS + 8 * line)
    for edge in edges:
        node = int((distance + edge) * per_metre)
        node -= cells * (node >= cells)
        prefetch(previews, node * geometry.PREVIEW_COLUMNS)
        prefetch(previews, (node + 1) * geometry.PREVIEW_COLUMNS)


@formula
def _queue(pairs: np.ndarray, steer: float, pedal: float) -> tuple[float, float]:
    """Join the end of the queue, and return the oldest pair, which drops out."""
    for slot in range(len(pairs) - 2, -1, -2):
        steer, pairs[slot] = pairs[slot], steer
        pedal, pairs[slot + 1] = pairs[slot + 1], pedal
    return steer, pedal


@formula
def _actuate(
    car: Car, rules: Rules, layout: Layout, durations: np.ndarray, row: np.ndarray, steer: float, pedal: float
) -> None:
    """Work out the steering and pedal that reach the wheels in each piece of the step."""
    steer, pedal = min(max(steer, -1.0), 1.0), min(max(pedal, -1.0), 1.0)
    steer, pedal = _queue(row[ROW_SIZE : layout.commands], steer, pedal)
    commands = row[layout.commands : layout.pieces]
    _queue(commands, steer, pedal)
    for piece in range(len(durations)):
        held, duration = row[layout.pieces + PIECE_SIZE * piece :], durations[piece]
        steer, pedal = (
            (commands[0], commands[1]) if piece < rules.early_pieces else (commands[2], commands[3])
        )
        held[HELD_STEERING], row[STEERING] = follow(
            row[STEERING], steer * car.max_steering, car.steering_lag, car.max_steering_rate, duration
        )
        held[HELD_PEDAL], row[PEDAL] = follow(row[PEDAL], pedal, car.pedal_lag, np.inf, duration)


@formula
def _move(
    car: Car,
    scenario: Scenario,
    rules: Rules,
    layout: Layout,
    durations: np.ndarray,
    tables: np.ndarray,
    rows: np.ndarray,
) -> None:
    elapsed = 0.0
    for piece in range(len(durations)):
        for index in range(len(rows)):
            row = rows[index]
            grip, time = row[GRIP], row[STEPS] * rules.dt + elapsed
            if layout.parked > layout.patches:
                length = tables[min(index, len(tables) - 1), -1, geometry.DISTANCE]
                patches = row[layout.patches : layout.parked]
                grip *= patch_grip(patches, row[DISTANCE] + row[VX] * elapsed, length)
            for field, value in enumerate(conditions_at(scenario, row[CHANGE_START], time, grip)):
                row[CONDITIONS + field] = value
        cars, held = (
            car_under(car, Conditions(*_six_columns(rows, CONDITIONS))),
            layout.pieces + PIECE_SIZE * piece,
        )
        steering, pedal = _column(rows, held + HELD_STEERING), _column(rows, held + HELD_PEDAL)
        state = advance(cars, _six_columns(rows, X), steering, pedal, durations[piece])
        for index in range(len(rows)):
            for column in range(len(state)):
                rows[index, X + column] = lane(state[column], index)
            if rules.walls:
                for column in (X, Y, YAW):
                    rows[index, held + END_X + column] = rows[index, column]
        elapsed += durations[piece]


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
def _score(
    car: Car, rules: Rules, table: np.ndarray, row: np.ndarray, pieces: np.ndarray, parked: np.ndarray
) -> None:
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
        crossed = (row[STEPS] - past_line / gained) * rules.dt
        row[LAPS] += 1.0
        row[LAP_TIME], row[LAP_START] = crossed - row[LAP_START], crossed

    clearance = point_clearance(table, distance, offset)
    if rules.walls:
        for piece in range(0, len(pieces), PIECE_SIZE):  # so that a long step cannot hide a brush
            x, y, yaw = pieces[piece + END_X], pieces[piece + END_Y], pieces[piece + END_YAW]
            near = distance - gained * (1.0 - (piece + PIECE_SIZE) / len(pieces))
            clearance = min(clearance, body_clearance(table, x, y, yaw, near, car.length, car.width))
    row[CLEARANCE], on_track = clearance, clearance >= 0.0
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
