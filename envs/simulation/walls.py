"""How far the car's body, a rectangle about its centre, is from the track's edges."""

import math

import numpy as np

from srfgp.envs.tracks.geometry import LEFT, RIGHT, cell_at, linear, project
from srfgp.support.jit import compiled, formula

SAMPLES = 4  # along each side, since the inside of a corner meets the body between its corners
HALVINGS = 4  # of the spacing about the nearest sample, which leaves an error under a millimetre


@formula
def point_clearance(table: np.ndarray, distance: float, offset: float) -> float:
    """To the nearer edge, m across the track. It is negative outside."""
    node, fraction = cell_at(table, distance)
    return min(linear(table, node, fraction, LEFT) - offset, linear(table, node, fraction, RIGHT) + offset)


@compiled(_nrt=False)
def body_clearance(
    table: np.ndarray, x: float, y: float, yaw: float, distance: float, length: float, width: float
) -> float:
    """The least `point_clearance` round the body's outline. `distance` is roughly that of (x, y)."""
    centre, turn = complex(x, y), complex(math.cos(yaw), math.sin(yaw))
    ahead, left = 0.5 * length * turn, 0.5j * width * turn
    least = np.inf
    for middle, half in ((left, ahead), (-left, ahead), (ahead, left), (-ahead, left)):
        least = min(least, _side_clearance(table, centre + middle, half, distance))
    return least


@formula
def _side_clearance(table: np.ndarray, middle: complex, half: complex, near: float) -> float:
    """The least along the side from `middle - half` to `middle + half`."""
    nearest, least, spacing = 0.0, np.inf, 2.0 / SAMPLES
    for sample in range(SAMPLES + 1):
        place = sample * spacing - 1.0
        room = _at(table, middle + place * half, near)
        if room < least:
            nearest, least = place, room
    for _ in range(HALVINGS):
        spacing = 0.5 * spacing
        for place in (nearest - spacing, nearest + spacing):
            room = _at(table, middle + place * half, near) if abs(place) < 1.0 else np.inf
            if room < least:
                nearest, least = place, room
    return least


@formula
def _at(table: np.ndarray, point: complex, near: float) -> float:
    distance, offset = project(table, point.real, point.imag, near)
    return point_clearance(table, distance, offset)
