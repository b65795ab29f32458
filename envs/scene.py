"""Everything that a picture of RandomTrack-v0 shows, as plain data."""

from typing import NamedTuple

import numpy as np

from srfgp.envs.simulation.car import DT, Car
from srfgp.envs.simulation.conditions import Conditions
from srfgp.envs.tracks.track import Track


class Plan(NamedTuple):
    """An agent's plan in track coordinates, m. `track.points(distance, offset)` gives world points."""

    distance: np.ndarray  # along the centre line
    offset: np.ndarray  # left of it
    spread: np.ndarray  # one standard deviation sideways


class Scene(NamedTuple):
    track: Track  # the same object until the track changes
    car: Car
    pose: tuple[float, float, float]  # x and y in m, yaw in rad
    speed: float  # m/s
    steering: float  # rad
    pedal: float  # -1 to 1
    time: float  # s since reset
    distance: float  # m along the centre line; laps start at `distance - progress`
    progress: float  # m since reset
    laps: int
    lap_times: tuple[float, ...]  # s, of every whole lap since reset
    lap_clock: float  # s into this lap
    conditions: Conditions
    obstacles: np.ndarray  # (n, 3) poses of the parked cars, which are the size of `car`
    trail: np.ndarray  # (n, 3) x, y and speed every 0.05 s of the last minute, oldest first
    plan: Plan | None
    crashed: bool  # off the track, or touching a parked car
    dt: float = DT  # s, of a step
    wet_patches: np.ndarray = np.empty((0, 3))  # start (m), length (m) and grip, on top of `conditions`
