"""The yardstick: a point mass with a car's grip, power, brakes and drag, on a minimum-curvature line."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

from srfgp.envs import Car, Track
from srfgp.envs.simulation.car import GRAVITY

SPACING = 2.0  # m between nodes for "gt"
BARRIERS = np.geomspace(1e-3, 1e-9, 50)  # one Gauss-Newton step for each
NUDGE = 1e-6  # m, of forward differences


def turns_and_lengths(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The turn at each node of a closed line of complex points, and the length that the node stands for."""
    after = np.roll(points, -1) - points
    before = np.roll(after, 1)
    return np.angle(after / before), 0.5 * (np.abs(before) + np.abs(after))


def minimum_curvature_line(track: Track, margin: float, spacing: float) -> np.ndarray:
    """Complex points that keep `margin` from the edges and minimise the integral of curvature squared."""
    count = 3 * round(track.length / spacing / 3)  # a node bends only its neighbours: nudge every third
    distances, nodes = np.linspace(0, track.length, count, endpoint=False), np.arange(count)
    centre, across = track.points(distances) @ (1, 1j), 1j * np.exp(1j * track.heading(distances))
    left, right = track.widths(distances)
    low, high = margin - right, left - margin

    def bends(offsets: np.ndarray) -> np.ndarray:
        turns, lengths = turns_and_lengths(centre + offsets * across)
        return turns / np.sqrt(lengths)

    offsets = 0.5 * (low + high)
    pushes = BARRIERS[0] / np.stack([offsets - low, high - offsets])  # the bounds' multipliers
    rows, columns = np.tile(nodes, 3), np.concatenate([(nodes + shift) % count for shift in (-1, 0, 1)])
    for barrier in BARRIERS:
        now, gaps = bends(offsets), np.stack([offsets - low, high - offsets])
        slopes = np.array([bends(offsets + NUDGE * (nodes % 3 == third)) - now for third in range(3)]) / NUDGE
        jacobian = sparse.csc_array((slopes[columns % 3, rows], (rows, columns)))
        hessian = jacobian.T @ jacobian + sparse.diags_array((pushes / gaps).sum(axis=0))
        step = spsolve(hessian.tocsc(), barrier / gaps[0] - barrier / gaps[1] - jacobian.T @ now)
        opening = np.stack([step, -step])
        change = (barrier - pushes * opening) / gaps - pushes
        offsets = offsets + step / max(1.0, 1.05 * (-opening / gaps).max())
        pushes = pushes + change / max(1.0, 1.05 * (-change / pushes).max())
    return centre + offsets * across


def point_mass_lap(track: Track, car: Car) -> float:
    """A flying lap, s, half the body's width from the edges."""
    line = minimum_curvature_line(track, 0.5 * car.width, SPACING * car.scale)
    speeds = fastest_speeds(line, car)
    return float(np.sum(2 * np.abs(np.roll(line, -1) - line) / (speeds + np.roll(speeds, -1))))


def fastest_speeds(line: np.ndarray, car: Car) -> np.ndarray:
    """At each point of a closed line, m/s. There is one friction circle, as if every wheel were driven."""
    turns, lengths = turns_and_lengths(line)
    grip, bends = GRAVITY * car.friction, np.abs(turns / lengths)
    limits = np.minimum(np.sqrt(grip / np.maximum(bends, 1e-9)), car.top_speed)
    order = np.roll(np.arange(len(line)), -limits.argmin())[[*range(len(line)), 0]]  # from the slowest corner
    speeds, bends, steps = (
        limits[order].tolist(),
        bends[order].tolist(),
        np.abs(np.diff(line[order])).tolist(),
    )

    def spare(node: int) -> float:
        return max(grip**2 - (speeds[node] ** 2 * bends[node]) ** 2, 0.0) ** 0.5

    for node, step in enumerate(steps):
        speed = speeds[node]
        push = min(spare(node), car.max_drive / car.mass, car.power / car.mass / speed)
        reached = (speed**2 + 2 * step * (push - car.drag / car.mass * speed**2)) ** 0.5
        speeds[node + 1] = min(speeds[node + 1], reached)
    for node in range(len(steps), 0, -1):
        speed = speeds[node]
        slowing = min(spare(node), car.max_brake / car.mass) + car.drag / car.mass * speed**2
        speeds[node - 1] = min(speeds[node - 1], (speed**2 + 2 * steps[node - 1] * slowing) ** 0.5)
    return np.roll(speeds[:-1], order[0])
