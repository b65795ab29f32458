"""Cars on their tracks, with the options and starts that the single env and the vector env share."""

import dataclasses
import math
import numbers
import os
from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium.spaces import Box
from numpy.typing import ArrayLike

from srfgp.envs import datasheet
from srfgp.envs.datasheet import HEAD_SIZE, Datasheet
from srfgp.envs.simulation import stepping as at
from srfgp.envs.simulation.actuators import step_timing
from srfgp.envs.simulation.car import DT, Car, as_car
from srfgp.envs.simulation.conditions import Scenario, as_scenario
from srfgp.envs.simulation.obstacles import MAX_OBSTACLES, OBSTACLE_SLOTS, check_room, park_cars
from srfgp.envs.simulation.patches import GRIPS, as_patches, place_patches
from srfgp.envs.simulation.walls import body_clearance
from srfgp.envs.tracks import generator, geometry
from srfgp.envs.tracks.track import Track
from srfgp.support.files import PathLike

SEGMENTS = 64
SEGMENT_GROWTH = 0.0676  # edges at i + 0.0676 i² m reach 341 m, enough for "gt" to stop from top speed
START_SPEEDS = (5.0, 10.0)  # m/s for "gt"; speeds go with the square root of a car's scale
START_OFFSET = 0.3  # at most, as a share of the room on that side
START_HEADING = 0.1  # rad, at most
MAX_DELAY = 100  # steps
MAX_LATENCY = 10.0  # s
DT_RANGE = (0.005, 0.2)  # s
NOISE = np.array(
    [0.03, 0.03, 0.005, 0.0, 0.02, 0.003]
)  # deviations in the observation's head at sensor_noise=1


class Fleet:
    """The state of `count` cars, one row each. The keywords are the options of RandomTrack-v0."""

    def __init__(
        self,
        count: int,
        *,
        track: Track | PathLike | None = None,
        car: str | Car = "gt",
        grip: float | Callable[[float], float] = 1.0,
        scenario: str | Scenario | None = None,
        sensor_noise: float = 0.0,
        action_delay: int = 0,
        obstacles: int = 0,
        dt: float = DT,
        latency: float = 0.0,
        measure_vy: bool = True,
        wet_patches: int | ArrayLike = 0,
        walls: bool = False,
        **unknown: Any,
    ) -> None:
        if unknown:
            known = ", ".join([*(Fleet.__init__.__kwdefaults__ or ()), "render_mode"])
            raise ValueError(f"unknown option {', '.join(unknown)}; RandomTrack-v0 takes {known}")
        if not isinstance(track, Track | str | os.PathLike | None):
            raise ValueError(f"track must be a file's path or a Track, not {type(track).__name__}")
        if not (_is_number(sensor_noise) and sensor_noise >= 0):
            raise ValueError(f"sensor_noise must be a number of at least 0, not {sensor_noise!r}")
        self.car, self.scenario = as_car(car), as_scenario(scenario)
        self.grip = grip
        self.grip_at(0.0)
        self.sensor_noise = float(sensor_noise)
        self.obstacles = checked_count("obstacles", obstacles, 0, MAX_OBSTACLES)
        self.dt = _checked_time("dt", dt, *DT_RANGE)
        self.latency = _checked_time("latency", latency, 0.0, MAX_LATENCY)
        self.walls, self.wet_patches = _checked_flag("walls", walls), as_patches(wet_patches)
        action_delay = checked_count("action_delay", action_delay, 0, MAX_DELAY)
        self.datasheet = dataclasses.replace(
            _datasheet(self.car, self.dt, action_delay, self.obstacles),
            length=self.car.length * self.walls,
            width=self.car.width * self.walls,
            measures_vy=_checked_flag("measure_vy", measure_vy),
        )
        self.track = track if isinstance(track, Track | None) else Track.load(track)
        check_room(self.obstacles, self.car, self.track)
        if self.walls and self.track is not None:
            _check_width(self.car, self.track)

        self.timing = step_timing(self.car, self.dt, self.latency)
        patches = self.wet_patches if isinstance(self.wet_patches, int) else len(self.wet_patches)
        self.layout = at.row_layout(action_delay, self.timing, patches)
        self.settings = at.pack_settings(self.car, self.scenario, self.datasheet, self.timing, self.layout)
        if self.track is None:
            self.tables = np.zeros((count, generator.CELLS + 1, geometry.COLUMNS))
        else:
            self.tables = self.track.table[None]
        # With many tracks, the preview's speed is that of memory, so it gets its columns packed close.
        self.previews = np.ascontiguousarray(self.tables[..., : geometry.PREVIEW_COLUMNS])
        self.rows = np.zeros((count, self.layout.parked + 2 * self.obstacles))
        self.actions = np.zeros((count, 2))
        self.observations = np.zeros((count, self.datasheet.observation_size), np.float32)
        self.noise_sources: dict[int, np.random.Generator] = {}
        self._noise, self._draws = self.sensor_noise * NOISE, np.zeros((count, HEAD_SIZE))
        self._noise[datasheet.VY] *= measure_vy
        self.action_space = Box(-1.0, 1.0, (2,), np.float32)
        self.observation_space = _observation_space(self.datasheet)

    def reset(self, index: int, rng: np.random.Generator, options: dict[str, Any] | None = None) -> Track:
        """Start car `index` anew, and return its track. `options` fix parts of the start."""
        chosen = checked_start(options)
        track = self.track or Track.random(rng, self.car.scale)
        along, across, turned, pace = rng.random(4)
        extras_seed = rng.integers(2**63)  # always drawn, so that no option changes the tracks to come
        distance = chosen.get("distance", along * track.length) % track.length
        left, right = track.widths(distance)
        offset = chosen.get("offset", START_OFFSET * (2 * across - 1) * (left if across > 0.5 else right))
        heading = chosen.get("heading", START_HEADING * (2 * turned - 1))
        clearance = 0.0
        if self.walls:
            offset, heading, clearance = self._fitted(track, distance, offset, heading, chosen)
        speed = START_SPEEDS[0] + pace * (START_SPEEDS[1] - START_SPEEDS[0])

        row = np.zeros(self.rows.shape[1])
        row[at.X], row[at.Y] = track.points(distance, offset)
        row[at.YAW] = track.heading(distance) + heading
        row[at.CLEARANCE] = clearance
        row[at.VX] = row[at.SPEED] = chosen.get("speed", speed * math.sqrt(self.car.scale))
        row[at.DISTANCE], row[at.OFFSET], row[at.GRIP] = distance, offset, self.grip_at(0.0)
        row[at.CHANGE_START] = math.inf if self.scenario.after_laps else 0.0
        if self.obstacles or self.sensor_noise:
            self.noise_sources[index] = extras = np.random.default_rng(extras_seed)
            if self.obstacles:
                row[-2 * self.obstacles :] = park_cars(
                    self.obstacles, self.car, track, distance, extras
                ).ravel()
        if self.layout.parked > self.layout.patches:
            patches = self.wet_patches
            if isinstance(patches, int):
                own = np.random.default_rng([int(extras_seed), 1])  # apart from parked cars and noise
                patches = place_patches(patches, track.length, self.car.scale, own)
            row[self.layout.patches : self.layout.parked] = patches.ravel()
        self.rows[index] = row
        if self.track is None:
            self.tables[index], self.previews[index] = track.table, track.table[:, : geometry.PREVIEW_COLUMNS]
        self.run(at.OBSERVE, slice(index, index + 1))
        if self.sensor_noise:
            self.add_noise(slice(index, index + 1))
        return track

    def _fitted(
        self, track: Track, distance: float, offset: float, heading: float, chosen: dict[str, float]
    ) -> tuple[float, float, float]:
        """A start's offset, heading and clearance, with the drawn parts eased until the body has room."""
        left, right = track.widths(distance)
        middle, starts = 0.5 * float(left - right), []
        for share in (1.0, 0.5, 0.25, 0.0):
            across = chosen.get("offset", offset + (1 - share) * (middle - offset))
            turn = chosen.get("heading", share * heading)
            (x, y), yaw = track.points(distance, across), float(track.heading(distance) + turn)
            room = body_clearance(track.table, x, y, yaw, float(distance), self.car.length, self.car.width)
            starts.append((across, turn, room))
        most = max(room for _, _, room in starts)
        if most < 0 and not chosen.keys() & {"offset", "heading"}:
            raise ValueError(f"with walls, the car does not fit on the track at {distance:.4g} m")
        return next(start for start in starts if start[2] >= min(0.5 * most, most))

    def run(self, phases: int, cars: slice) -> None:
        """Run phases of a step for some of the cars. Threads may run separate slices at once."""
        tracks = cars if self.track is None else slice(None)
        tables = self.tables[tracks], self.previews[tracks]
        at.step_cars(
            phases, self.settings, *tables, self.rows[cars], self.actions[cars], self.observations[cars]
        )

    def add_noise(self, cars: slice) -> None:
        """Add sensor noise to those cars' observations."""
        for index in range(len(self.rows))[cars]:
            self.noise_sources[index].standard_normal(out=self._draws[index])
        head, bound = self.observations[cars, :HEAD_SIZE], self.observation_space.high[:HEAD_SIZE]
        np.minimum(np.maximum(head + self._noise * self._draws[cars], -bound), bound, out=head)

    def pose_errors(self, index: int) -> list[float]:
        """The noise in the last observation's head. The steering has none, so its place holds the error in
        position along the track, which is as large as that across it."""
        sizes = self._noise.copy()
        sizes[datasheet.STEERING] = sizes[datasheet.OFFSET]
        return (sizes * self._draws[index]).tolist()

    def patches(self, index: int) -> np.ndarray:
        """Start, length and grip (n, 3) of the wet patches that car `index` meets."""
        return self.rows[index, self.layout.patches : self.layout.parked].reshape(-1, 3).copy()

    @property
    def wettest(self) -> float:
        """The least factor on friction that a wet patch can have."""
        if isinstance(self.wet_patches, int):
            return GRIPS[0] if self.wet_patches else 1.0
        return float(self.wet_patches[:, 2].min())

    def grip_at(self, time: float) -> float:
        grip = self.grip(time) if callable(self.grip) else self.grip
        if isinstance(grip, np.ndarray) and grip.ndim == 0:  # as np.where returns
            grip = grip.item()
        if not (_is_number(grip) and 0 < grip <= 10):
            raise ValueError(
                f"grip must be a number above 0 and at most 10, but at {time:g} s it is {grip!r}"
            )
        return float(grip)

    def parked(self, index: int) -> np.ndarray:
        """Distance and offset (obstacles, 2) of the parked cars that car `index` meets."""
        return self.rows[index, self.layout.parked :].reshape(-1, 2).copy()


def checked_count(name: str, value: Any, least: int, most: int) -> int:
    if not isinstance(value, numbers.Integral) or not least <= int(value) <= most:
        raise ValueError(f"{name} must be a whole number from {least} to {most:,}, not {value!r}")
    return int(value)


def _checked_time(name: str, value: Any, least: float, most: float) -> float:
    if not (_is_number(value) and least <= value <= most):
        raise ValueError(f"{name} must be a number of seconds from {least:g} to {most:g}, not {value!r}")
    return float(value)


def _checked_flag(name: str, value: Any) -> bool:
    if not isinstance(value, numbers.Integral | np.bool_) or value not in (0, 1):
        raise ValueError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def _check_width(car: Car, track: Track) -> None:
    if (narrowest := np.add(*track.widths(track.distances)).min()) <= car.width:
        raise ValueError(f"walls need a track wider than the car's {car.width:.3g} m, not {narrowest:.3g} m")


def checked_start(options: dict[str, Any] | None) -> dict[str, float]:
    for name, value in (options or {}).items():
        if name not in ("distance", "offset", "heading", "speed"):
            raise ValueError(f"unknown reset option {name!r}; use distance, offset, heading or speed")
        if not _is_number(value) or (name == "speed" and value < 0):
            raise ValueError(f"the start's {name} cannot be {value!r}")
    return options or {}


def _is_number(value: Any) -> bool:
    return isinstance(value, float | numbers.Real) and math.isfinite(value)


def _datasheet(car: Car, dt: float, action_delay: int, obstacles: int) -> Datasheet:
    def stopping_distance(car: Car) -> float:
        return car.top_speed**2 / min(car.max_brake / car.mass, 9.81 * car.friction)

    first, reach = car.scale, max(car.scale, stopping_distance(car) / stopping_distance(Car()))
    growth = SEGMENT_GROWTH * reach + (reach - first) / SEGMENTS
    return Datasheet(
        dt=dt,
        front_axle=car.front_axle,
        rear_axle=car.rear_axle,
        max_steering=car.max_steering,
        max_steering_rate=car.max_steering_rate,
        top_speed=float(f"{car.top_speed:.2g}"),
        preview_edges=tuple(first * i + growth * i * i for i in range(SEGMENTS + 1)),
        action_delay=action_delay,
        obstacle_slots=OBSTACLE_SLOTS if obstacles else 0,
        obstacle_reach=(car.length, car.width) if obstacles else (0.0, 0.0),
    )


def _observation_space(sheet: Datasheet) -> Box:
    """Loose bounds that do not depend on the track, so that a trained policy loads on any other."""
    high = np.full(sheet.observation_size, 1000.0, np.float32)
    high[[datasheet.VX, datasheet.VY]] = 2 * sheet.top_speed
    high[datasheet.STEERING] = sheet.max_steering
    high[datasheet.HEADING] = np.pi
    high[sheet.pending_actions] = 1.0
    high[sheet.obstacles] = max(1000.0, sheet.preview_edges[-1])
    low = -high
    low[sheet.left_width] = low[sheet.right_width] = 0.0
    return Box(low, high)
