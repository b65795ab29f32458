"""From poses, which may be late, repeated, missing or wrong, to frames and a place on the track."""

import math
from typing import Any

import numpy as np

from srfgp.agents.tasks.racing.chassis import VY, Chassis
from srfgp.agents.tasks.racing.estimator import SIDE, TURN, Frame
from srfgp.envs.tracks import geometry
from srfgp.support.arrays import put
from srfgp.support.jit import formula, hot, record

TIME, X, Y, YAW, SPEED, YAW_RATE, SIDEWAYS, STEERING, INPUTS = range(9)  # of a step's inputs, in SI units
FRESH, OLD, JUMPED, OUTSIDE = range(4)  # what a pose is
PATIENCE = 0.12  # real s for which a pose that has jumped is disbelieved
LOST = 0.5  # real s without a believed pose, after which the estimate starts again
JUMP = 0.4, 0.04  # m and rad from where the car should be, beyond the sensors' noise


def make_place() -> Any:
    return record(
        pose=np.zeros(INPUTS),  # the last that was believed, at the body's centre
        distance=0.0,  # m along the track's own centre line
        offset=0.0,  # m and rad to the left of it, as the car goes
        heading=0.0,
        direction=0.0,  # 1 with the track and −1 against it, once known
        origin=np.nan,  # s, the first pose's time
        newest=0.0,  # s since then, the latest of any pose,
        clock=0.0,  # and of this call, which is later if the pose is late
        interval=0.0,  # s, the mean between calls
    )


@formula
def wrapped(angle: float) -> float:
    return angle - math.tau * np.rint(angle / math.tau)


@formula
def tick(place: Any, time: float, period: float) -> float:
    """Move the clock on by one call, and return `time` as seconds since the first."""
    if (
        not place.origin - 1e9 < time or time - place.origin < place.newest - 10 * LOST
    ):  # a clock that was reset
        place.origin, place.newest, place.clock, place.interval = time, 0.0, -period, period
        place.pose[TIME] = -np.inf
    time -= place.origin
    if time > place.newest:  # a late pose does not say how late it is, so calls are counted meanwhile
        place.interval += 0.02 * (min(time - place.newest, 2 * period) - place.interval)
    elif place.clock >= 0:
        place.interval *= 0.98
    place.newest = max(place.newest, time)
    place.clock = max(time, place.clock + 0.9 * max(place.interval, 0.3 * period))
    return time


@hot
def sort_pose(place: Any, run: Any, chassis: Chassis, table: np.ndarray, pose: np.ndarray) -> int:
    """What `pose` is. If it is FRESH, `place` is moved to it, apart from `place.pose`."""
    last, gap, metre = place.pose, pose[TIME] - place.pose[TIME], 1 / chassis.second**2
    tracking = run.frames > 0 and gap < LOST
    still = pose[X] == last[X] and pose[Y] == last[Y] and pose[YAW] == last[YAW]
    if run.frames > 0 and (
        gap < 0.2 * chassis.period / chassis.second or (still and pose[SPEED] > metre**0.5)
    ):
        return OLD
    distance, offset = geometry.project(
        table, pose[X], pose[Y], place.distance + place.direction * pose[SPEED] * min(gap, LOST)
    )
    if not (tracking and _is_inside(table, distance, offset)):
        distance, offset = geometry.project(
            table, pose[X], pose[Y], _nearest(table, pose, place.direction * tracking)
        )
    if not _is_inside(table, distance, offset):
        return OUTSIDE
    if tracking and gap < PATIENCE + chassis.period / chassis.second:
        along, side, turn = _motion(last, pose)
        along -= 0.5 * (last[SPEED] + pose[SPEED]) * gap
        side -= run.velocity[VY] / chassis.second * gap
        turn -= 0.5 * (last[YAW_RATE] + pose[YAW_RATE]) * gap
        room = (JUMP[0] + 8 * run.noise[SIDE]) * metre + 0.5 * abs(pose[SPEED]) * gap
        if along * along + side * side > room * room or abs(turn) > JUMP[1] + 8 * run.noise[TURN] + 0.5 * gap:
            return JUMPED
    node, fraction = geometry.cell_at(table, distance)
    heading = pose[YAW] - geometry.hermite(table, node, fraction, geometry.HEADING, geometry.CURVATURE)[0]
    if not tracking:
        place.direction = 1.0 if math.cos(heading) >= 0 else -1.0
    place.distance = distance - table[-1, geometry.DISTANCE] * np.floor(
        distance / table[-1, geometry.DISTANCE]
    )
    place.offset, place.heading = place.direction * offset, wrapped(heading + math.pi * (place.direction < 0))
    return FRESH


@formula
def _is_inside(table: np.ndarray, distance: float, offset: float) -> bool:
    node, fraction = geometry.cell_at(table, distance)
    left = geometry.linear(table, node, fraction, geometry.LEFT)
    return -geometry.linear(table, node, fraction, geometry.RIGHT) <= offset <= left


@formula
def _nearest(table: np.ndarray, pose: np.ndarray, direction: float) -> float:
    """The distance of the nearest node. Where a track crosses itself, the way that the car points decides."""
    cos, sin, best, found = math.cos(pose[YAW]), math.sin(pose[YAW]), np.inf, 0.0
    for node in table:
        aligned = cos * node[geometry.COS] + sin * node[geometry.SIN]
        askew = 1 - (direction * aligned if direction else abs(aligned))
        gap = (node[geometry.X] - pose[X]) ** 2 + (node[geometry.Y] - pose[Y]) ** 2
        gap += askew * (node[geometry.LEFT] + node[geometry.RIGHT]) ** 2 / 2
        if gap < best:
            best, found = gap, node[geometry.DISTANCE]
    return found


@formula
def _motion(last: np.ndarray, pose: np.ndarray) -> tuple[float, float, float]:
    """Forward and to the left, m, in the mean of the two yaws, and the turn."""
    turn, x, y = wrapped(pose[YAW] - last[YAW]), pose[X] - last[X], pose[Y] - last[Y]
    cos, sin = math.cos(last[YAW] + turn / 2), math.sin(last[YAW] + turn / 2)
    return x * cos + y * sin, y * cos - x * sin, turn


@hot
def believe(place: Any, chassis: Chassis, pose: np.ndarray) -> Frame:
    """A fresh pose as a frame in the task's units."""
    (_, side, turn), second = _motion(place.pose, pose), chassis.second
    put(place.pose, 0, pose)
    velocity = pose[SPEED] * second, pose[SIDEWAYS] * second, pose[YAW_RATE] / second
    return Frame(
        pose[TIME] * second, velocity[0], velocity[1], velocity[2], pose[STEERING], side * second**2, turn
    )
