"""The avoid problem of a point mass beside the left edge of a road. The right edge is its mirror image."""

import contextlib
import functools
import hashlib
import os
from pathlib import Path
from typing import NamedTuple

import numpy as np

from srfgp.baselines.safety import solver
from srfgp.envs.simulation.car import GRAVITY, Car
from srfgp.support.files import read_archive, write_archive
from srfgp.support.jit import formula

GAP, COURSE, SPEED, CURVATURE = range(4)  # the grid's axes
GRIP_SHARE = 0.7  # of the tyres' and the brakes' limits, that the reduced model may use
DISTURBANCE = 0.1  # of the grip: the most that it errs sideways
LOCK_SHARE = 0.7  # of the tightest curvature that the steering allows
CRAWL = 4.0  # m/s for "gt". Stopping is not counted as safe, since the car could not reverse out.
MANOEUVRES = [(-1.0, 0.0), (-0.85, 0.5), (-0.55, 0.83), (0.0, 1.0)]  # shares of turning left and of braking
STEP, STEPS = 0.3, 40  # s for "gt"
KIND = "safety value"


class Value(NamedTuple):
    """The least room to the edge, in m, that the best evasion keeps. Positive is safe."""

    table: np.ndarray  # over the four axes
    axes: tuple[
        np.ndarray, ...
    ]  # m to the edge, rad toward it, m/s, and the edge's 1/m, positive to the left


@functools.lru_cache(maxsize=16)
def find_value(car: Car) -> Value:
    """Solve for `car`, or read the answer from the user's cache folder."""
    scale, root = car.scale, np.sqrt(car.scale)
    axes = (
        scale * np.array([-2.0, 0.0, 1.0, 2.0, 3.5, 5.0, 7.5, 12.0, 20.0]),
        1.5 * _crowded(33),
        np.geomspace(CRAWL * root, 1.1 * max(car.top_speed, 2 * CRAWL * root), 24),
        0.3 / scale * _crowded(31) * np.abs(_crowded(31)) ** 0.5,
    )
    sources = b"".join(Path(file).read_bytes() for file in (__file__, solver.__file__))
    folder = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "srfgp")
    path = folder / f"safety-{hashlib.sha256(repr(car).encode() + sources).hexdigest()[:16]}.npz"
    with contextlib.suppress(OSError, ValueError):
        return Value(read_archive(path, KIND)[1]["table"], axes)
    table = np.stack([_solve(car, axes[:CURVATURE], curvature) for curvature in axes[CURVATURE]], axis=-1)
    with contextlib.suppress(OSError):  # with nowhere to write, it is solved again next time
        write_archive(path, KIND, {"table": table})
    return Value(table, axes)


def _crowded(count: int) -> np.ndarray:
    """From -1 to 1, closer together near 0."""
    even = np.linspace(-1, 1, count)
    return even * (0.1 + 0.9 * np.abs(even))


def _solve(car: Car, axes: tuple[np.ndarray, ...], curvature: float) -> np.ndarray:
    grip = GRAVITY * car.friction * min(car.front_grip, car.rear_grip)
    braking = GRIP_SHARE * min(grip, car.max_brake / car.mass)

    def dynamics(x: np.ndarray, control: np.ndarray, error: np.ndarray) -> list[np.ndarray]:
        gap, course, speed = x
        sideways = np.minimum(GRIP_SHARE * grip, LOCK_SHARE * speed**2 / car.turning_radius)
        road = curvature / np.maximum(1 + curvature * gap, 0.2)
        turn = (control[0] + error[0] / GRIP_SHARE) * sideways / speed - road * speed * np.cos(course)
        return [
            -speed * np.sin(course),
            turn,
            -control[1] * braking * np.clip(speed / axes[SPEED][0] - 1, 0, 1),
        ]

    step = STEP * np.sqrt(car.scale)
    errors = [[-DISTURBANCE], [DISTURBANCE]]
    return solver.solve_avoid(axes, lambda x: x[GAP], dynamics, MANOEUVRES, errors, step, STEPS)


@formula
def _locate(axis: np.ndarray, x: float) -> tuple[int, float]:
    cell = 0
    for node in range(1, len(axis) - 1):
        cell += axis[node] <= x
    return cell, min(max((x - axis[cell]) / (axis[cell + 1] - axis[cell]), 0.0), 1.0)


@formula
def look_up(value: Value, gap: float, course: float, speed: float, curvature: float) -> float:
    """Interpolate the table, which holds its border values."""
    (i, a), (j, b) = _locate(value.axes[GAP], gap), _locate(value.axes[COURSE], course)
    (k, c), (m, d) = _locate(value.axes[SPEED], speed), _locate(value.axes[CURVATURE], curvature)
    total = 0.0
    for di in range(2):
        for dj in range(2):
            for dk in range(2):
                weight = (a if di else 1 - a) * (b if dj else 1 - b) * (c if dk else 1 - c)
                row = value.table[i + di, j + dj, k + dk]
                total += weight * (row[m] + d * (row[m + 1] - row[m]))
    return total
