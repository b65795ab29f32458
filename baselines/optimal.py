"""The limit: the periodic minimum-time lap of the true car, by trapezoidal collocation along the track."""

import os
import warnings
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from srfgp.envs.simulation.car import GRAVITY, Car, as_car, forced_accelerations
from srfgp.envs.tracks.track import Track
from srfgp.support.files import PathLike
from srfgp.support.imports import require

OFFSET, HEADING, VX, VY, YAW_RATE, STEERING, DRIVE, BRAKE, VARIABLES = range(
    9
)  # forces as shares of the most
STATES = STEERING

# A node for every SPACING m (for "gt"), and one more for every TURN_PER_NODE rad that the track turns.
SPACING, TURN_PER_NODE = 5.0, 0.1
LEAST_NODES, MAX_NODES = 100, 50_000
SMOOTHING = (
    2e-3  # s per squared change of a force between nodes, without which trapezoids leave it zigzagging
)
OVERLAP = 1.0  # share of the time charged for driving and braking at once, which one pedal cannot do
IPOPT = {"print_level": 0, "sb": "yes", "max_iter": 1000, "tol": 1e-5, "mu_init": 1e-2}


@dataclass(frozen=True)
class OptimalLap:
    """Each array has a row for each node round the lap. The car's centre may touch the edges."""

    time: float  # s
    distances: np.ndarray = field(repr=False)  # m along the centre line
    offsets: np.ndarray = field(repr=False)  # m left of it
    line: np.ndarray = field(repr=False)  # (n, 2) world points
    speeds: np.ndarray = field(repr=False)  # m/s
    actions: np.ndarray = field(repr=False)  # (n, 2) steer and pedal, as the env takes them


def optimal_lap(track: Track | PathLike, car: str | Car = "gt") -> OptimalLap:
    """The fastest flying lap. IPOPT finds a local optimum, from a slow lap of the centre line."""
    if not isinstance(track, Track | str | os.PathLike):
        raise ValueError(f"track must be a Track, such as env.unwrapped.track, or a file, not {track!r}")
    track, car = track if isinstance(track, Track) else Track.load(track), as_car(car)
    casadi = require("casadi", "casadi")
    distances = _nodes(track, car)
    count, lengths = len(distances) - 1, np.diff(distances)
    turns = np.diff(np.interp(distances, track.distances, np.unwrap(track.heading(track.distances))))
    distances, root = distances[:-1], np.sqrt(car.scale)
    units = np.array([3 * car.scale, 0.3, 20 * root, 2 * root, 0.5 / root, 0.2, 1.0, 1.0])

    scaled = casadi.MX.sym("scaled", VARIABLES, count)
    paces = _paces(casadi, car, units).map(count)(scaled)
    following, next_paces = (casadi.horzcat(rows[:, 1:], rows[:, 0]) for rows in (scaled, paces))
    spans = _span(casadi, car, units).map(count)
    times, costs, conditions = spans(scaled, following, paces, next_paces, lengths[None], turns[None])
    problem = {"x": casadi.vec(scaled), "f": casadi.sum2(costs), "g": casadi.vec(conditions)}
    solver = casadi.nlpsol("lap", "ipopt", problem, {"print_time": False, "expand": True, "ipopt": IPOPT})

    left, right = track.widths(distances)
    high = np.tile([0, 1.3, car.top_speed, car.top_speed, 10 / root, car.max_steering, 1, 1], (count, 1))
    low = -high
    low[:, OFFSET], high[:, OFFSET], low[:, VX], low[:, DRIVE:] = -right, left, root, 0.0
    solution = solver(
        x0=(_slow_lap(track, car, distances) / units).ravel(),
        lbx=(low / units).ravel(),
        ubx=(high / units).ravel(),
        lbg=np.tile([0.0] * STATES + [-np.inf] * 3, count),
        ubg=0.0,
    )["x"]
    status = solver.stats()["return_status"]
    if status == "NonIpopt_Exception_Thrown":  # CasADi caught Ctrl-C: nothing else in this solve can throw
        raise KeyboardInterrupt
    if not solver.stats()["success"]:
        raise ValueError(f"no lap of {track!r} was found for this car: {status}")
    nodes = solution.full().reshape(count, VARIABLES) * units
    reach = np.minimum(car.power / car.max_drive / nodes[:, VX], 1.0)
    return OptimalLap(
        float(
            casadi.Function("time", [scaled], [casadi.sum2(times)])(casadi.reshape(solution, scaled.shape))
        ),
        distances,
        nodes[:, OFFSET],
        track.points(distances, nodes[:, OFFSET]),
        np.hypot(nodes[:, VX], nodes[:, VY]),
        np.column_stack([nodes[:, STEERING] / car.max_steering, nodes[:, DRIVE] / reach - nodes[:, BRAKE]]),
    )


def _nodes(track: Track, car: Car) -> np.ndarray:
    """Distances from 0 to the track's length."""
    density = 1 / (SPACING * car.scale) + np.abs(track.curvature(track.distances)) / TURN_PER_NODE
    counted = np.append(0.0, np.cumsum(density[1:] * np.diff(track.distances)))
    if counted[-1] > MAX_NODES:
        raise ValueError(f"{track!r} needs {counted[-1]:,.0f} nodes for this car; the limit is {MAX_NODES:,}")
    return np.interp(
        np.linspace(0, counted[-1], max(round(counted[-1]), LEAST_NODES)), counted, track.distances
    )


def _paces(casadi: Any, car: Car, units: np.ndarray) -> Any:
    """From a node: the change of each state, and last of the time, per metre driven along the track."""
    node = casadi.SX.sym("node", VARIABLES)
    _, heading, vx, vy, yaw_rate, steering, drive, brake = casadi.vertsplit(node * units)
    forces = drive * car.max_drive, brake * car.max_brake
    with warnings.catch_warnings():  # CasADi 3.8 announces a change that only arrays would notice
        warnings.filterwarnings("ignore", r"\s*casadi: a numpy function", FutureWarning)
        forward, left, turning = forced_accelerations(car, vx, vy, yaw_rate, steering, *forces)
    cos, sin = casadi.cos(heading), casadi.sin(heading)
    rates = vx * sin + vy * cos, yaw_rate, forward + vy * yaw_rate, left - vx * yaw_rate, turning, 1.0
    return casadi.Function("paces", [node], [casadi.vertcat(*rates) / (vx * cos - vy * sin)], {"cse": True})


def _span(casadi: Any, car: Car, units: np.ndarray) -> Any:
    """From two nodes, their paces and the centre line between them: the time, the cost and the conditions."""
    first, second = casadi.SX.sym("first", VARIABLES), casadi.SX.sym("second", VARIABLES)
    paces = [casadi.SX.sym("paces", STATES + 1) for _ in range(2)]
    length, turn = casadi.SX.sym("length"), casadi.SX.sym("turn")
    ends = first * units, second * units
    total: Any = sum(
        0.5 * (length - turn * end[OFFSET]) * pace for end, pace in zip(ends, paces, strict=True)
    )
    change, time = total[:STATES], total[STATES]
    change[HEADING] -= turn
    step = ends[1] - ends[0]
    conditions = casadi.vertcat(
        (step[:STATES] - change) / units[:STATES],
        step[STEERING] - car.max_steering_rate * time,
        -step[STEERING] - car.max_steering_rate * time,
        ends[0][DRIVE] * ends[0][VX] * car.max_drive / car.power - 1,
    )
    cost = time * (1 + OVERLAP * first[DRIVE] * first[BRAKE])
    cost += SMOOTHING * np.sqrt(car.scale) * casadi.sumsqr((second - first)[STEERING:])
    return casadi.Function("span", [first, second, *paces, length, turn], [time, cost, conditions])


def _slow_lap(track: Track, car: Car, distances: np.ndarray) -> np.ndarray:
    """One steady speed, at which the tightest corner takes half the grip."""
    speed = min(np.sqrt(0.5 * car.friction * GRAVITY * track.tightest_radius), 0.5 * car.top_speed)
    curvature, nodes = track.curvature(distances), np.zeros((len(distances), VARIABLES))
    nodes[:, VX], nodes[:, YAW_RATE] = speed, speed * curvature
    nodes[:, VY] = car.rear_axle * nodes[:, YAW_RATE]
    nodes[:, HEADING] = -car.rear_axle * curvature
    nodes[:, STEERING] = (car.front_axle + car.rear_axle) * curvature
    return nodes
