"""The decision layer: dynamic programming over a lattice of lanes picks a side for each parked car."""

from typing import NamedTuple

import numpy as np

from srfgp.agents.tasks.racing.chassis import HEADING, OFFSET, VX, VY
from srfgp.agents.tasks.racing.road import LEFT, LINE_OFFSET, RIGHT, SPACING
from srfgp.support.jit import formula, hot

LANES = 13  # spread evenly across the road at each station
STATION_ROWS = 4  # rows of the road table between stations
LINE_WEIGHT = 0.001  # per m of road and m² off the racing line, against the squared slope of a lane change
SQUEEZE = 3.0  # m of gap below which a side costs more
SQUEEZE_WEIGHT = 0.2  # per station and m² short of that
BLOCKED = 1e3  # per station; finite, so that a car already in trouble still gets an answer
LEAD = 0.5  # s for which the car's present drift across the road is taken to go on
RAMP = 0.25  # slope at which the corridor narrows, so that a planner feels a parked car coming


class Lattice(NamedTuple):
    parked: np.ndarray  # (slots, 2) of m ahead and m left, nearest first
    sides: np.ndarray  # (slots,): +1 to pass one on its left, and −1 on its right
    places: np.ndarray  # (stations, LANES) scratch, like the rest
    costs: np.ndarray
    origins: np.ndarray


def make_lattice(rows: int, slots: int) -> Lattice:
    shape = (rows - 1) // STATION_ROWS + 1, LANES
    return Lattice(
        np.zeros((slots, 2)), np.zeros(slots), np.zeros(shape), np.zeros(shape), np.zeros(shape, int)
    )


@hot
def choose_sides(road: np.ndarray, count: int, reach: np.ndarray, x: np.ndarray, lattice: Lattice) -> None:
    """Write the sides of the first `count` parked cars, for a car in the state x. `road` must hold a line.

    reach: m along and across, within which the centres of two cars touch.
    """
    offset, speed, drift = x[OFFSET], x[VX], x[VX] * x[HEADING] + x[VY]
    parked, (_, sides, places, costs, origins) = lattice.parked[:count], lattice
    gap = STATION_ROWS * SPACING
    stations = min(int((parked[-1, 0] + reach[0]) / gap) + 2, len(places))
    for station in range(stations):
        row = road[station * STATION_ROWS]
        for lane in range(LANES):
            place = places[station, lane] = (lane + 0.5) / LANES * (row[LEFT] + row[RIGHT]) - row[RIGHT]
            cost = (place - offset - LEAD * drift) ** 2 * (1 + 0.1 * speed) / gap
            if station:
                cost = np.inf
                for other in range(LANES):
                    total = costs[station - 1, other] + (place - places[station - 1, other]) ** 2 / gap
                    if total < cost:
                        cost, origins[station, lane] = total, other
            cost += LINE_WEIGHT * gap * (place - row[LINE_OFFSET]) ** 2
            costs[station, lane] = cost + _hazard(row, station * gap, place, parked, reach)
    lane = 0
    for other in range(LANES):
        lane = other if costs[stations - 1, other] < costs[stations - 1, lane] else lane
    for station in range(stations - 1, -1, -1):
        for k in range(count):
            if station == min(max(int(parked[k, 0] / gap + 0.5), 0), stations - 1):
                alongside = parked[k, 0] < reach[0]  # where the choice has been made
                sides[k] = 1.0 if (offset if alongside else places[station, lane]) > parked[k, 1] else -1.0
        lane = origins[station, lane]


@formula
def _hazard(row: np.ndarray, distance: float, place: float, parked: np.ndarray, reach: np.ndarray) -> float:
    cost = 0.0
    for k in range(len(parked)):
        if abs(distance - parked[k, 0]) < reach[0] + 0.5 * STATION_ROWS * SPACING:
            room = (row[LEFT] - parked[k, 1] if place > parked[k, 1] else row[RIGHT] + parked[k, 1]) - reach[
                1
            ]
            cost += SQUEEZE_WEIGHT * max(SQUEEZE - room, 0.0) ** 2
            if abs(place - parked[k, 1]) < reach[1] or room < 0.6 * reach[1]:
                cost += BLOCKED
    return cost


@hot
def narrow(road: np.ndarray, count: int, reach: np.ndarray, lattice: Lattice) -> None:
    """Move the edges of `road` in to the chosen side of each parked car. What is left is the corridor."""
    parked, sides = lattice.parked, lattice.sides
    for k in range(count):
        column = RIGHT if sides[k] > 0 else LEFT
        for row in range(len(road)):
            clear = max(abs(row * SPACING - parked[k, 0]) - reach[0] - SPACING, 0.0)
            road[row, column] = min(road[row, column], RAMP * clear - sides[k] * parked[k, 1] - reach[1])
