"""RandomTrack-v0."""

import copy
import math
import weakref
from collections import deque
from collections.abc import Sequence
from typing import Any, Protocol

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike

from srfgp.envs.datasheet import HEADING
from srfgp.envs.scene import Plan, Scene
from srfgp.envs.simulation import stepping as at
from srfgp.envs.simulation.car import DT, Car
from srfgp.envs.simulation.conditions import Change, Conditions, car_under, change_times, conditions_at
from srfgp.envs.simulation.fleet import Fleet, checked_start
from srfgp.envs.simulation.patches import patch_grip
from srfgp.envs.tracks.track import Track

TRAIL_SECONDS = 60.0

# The open env that drives each plant, by the plant's id. `make_vec` hands one plant to all of its envs.
_DRIVERS: "weakref.WeakValueDictionary[int, RandomTrackEnv]" = weakref.WeakValueDictionary()


class Plant(Protocol):
    """A vehicle model that replaces the built-in one. `car=` still gives its size, steering and lags."""

    def reset(self, x: float, y: float, yaw: float, speed: float) -> None:
        """Roll straight ahead from this pose: m, rad, m/s."""

    def step(self, steering: float, pedal: float, dt: float) -> Sequence[float]:
        """Hold steering (rad) and pedal (-1 to 1) for `dt`, and return (x, y, yaw, vx, vy, yaw_rate).

        The position and the body velocities, forward and left, are those of the centre of mass.
        """


def checked_action(action: ArrayLike) -> tuple[float, float]:
    try:
        steer, pedal = np.asarray(action).tolist()
        if math.isfinite(steer) and math.isfinite(pedal):
            return float(steer), float(pedal)
    except (TypeError, ValueError):
        pass
    raise ValueError(f"an action is two finite numbers, [steer, pedal], not {action!r}")


class RandomTrackEnv(gym.Env[np.ndarray, np.ndarray]):
    """Race a car round a closed track, by default at 20 Hz. docs/environment.md is the full manual.

    | Action | -1 | 1 |
    |---|---|---|
    | steer | full right | full left |
    | pedal | full brake | full throttle |

    | Observation (`datasheet` has the slices) | Unit |
    |---|---|
    | forward and leftward speed, yaw rate, steering | m/s, rad/s, rad |
    | offset and heading, left of the centre line | m, rad |
    | mean curvature, left width and right width of 64 segments ahead | 1/m, m |
    | with `action_delay`: the actions not yet applied | |
    | with `obstacles`: distance ahead and offset of the nearest four | m |

    Reward: metres gained along the centre line, less 50 for a crash.
    Start: a new track unless `track` is given, anywhere on it, off centre, off heading and rolling.
    End: the car's centre (with `walls`, its body) crosses an edge, or it touches a parked car.
    Only the time limit truncates.

    Options: `track`, `car`, `grip`, `scenario`, `sensor_noise`, `action_delay`, `obstacles`, `plant`, `dt`,
    `latency`, `measure_vy`, `wet_patches`, `walls`.
    """

    metadata = {"render_modes": ["human", "rgb_array"], "render_fps": round(1 / DT)}  # noqa: RUF012

    def __init__(self, render_mode: str | None = None, plant: Plant | None = None, **options: Any) -> None:
        if render_mode not in (None, *self.metadata["render_modes"]):
            raise ValueError(f"render_mode must be 'human', 'rgb_array' or None, not {render_mode!r}")
        self._fleet = fleet = Fleet(1, **options)
        if plant is not None and not (hasattr(plant, "reset") and hasattr(plant, "step")):
            raise ValueError(f"plant must have the methods reset and step, which {plant!r} lacks")
        if plant is not None and (fleet.grip != 1.0 or options.get("scenario") or fleet.patches(0).size):
            raise ValueError(
                "grip, scenario and wet_patches change the built-in car, so they cannot go with a plant"
            )
        rate = 1 / fleet.dt
        self.metadata = self.metadata | {"render_fps": int(rate) if rate.is_integer() else rate}
        self.render_mode, self.plant = render_mode, plant
        self.action_space, self.observation_space = fleet.action_space, fleet.observation_space
        self.datasheet, self.car = fleet.datasheet, fleet.car
        self.lap_times: list[float] = []
        self._track = fleet.track
        # x, y, speed, x, ...; empty before a reset
        self._trail: deque[float] = deque(maxlen=3 * round(TRAIL_SECONDS * rate))
        self._plan: Plan | None = None
        self._renderer: Any = None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """`options` may fix the start's `distance`, `offset`, `heading` and `speed`."""
        start = checked_start(options)
        if self.plant is not None:
            self._claim_plant()
        super().reset(seed=seed)
        self._track = self._fleet.reset(0, self.np_random, start)
        self.lap_times, self._plan = [], None
        self._trail.clear()
        if self.plant is not None:
            self.plant.reset(*self._fleet.rows[0, : at.VX + 1].tolist())
        observation, _, _, _, info = self._outcome()
        return observation, info

    def step(self, action: ArrayLike) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        fleet = self._fleet
        if not self._trail:
            raise gym.error.ResetNeeded("call reset before step")
        fleet.actions[0, 0], fleet.actions[0, 1] = checked_action(action)
        next_grip = fleet.grip_at((fleet.rows[0, at.STEPS] + 1) * fleet.dt) if callable(fleet.grip) else None
        if self.plant is None:
            arrays = fleet.settings, fleet.tables, fleet.previews, fleet.rows
            at.step_cars(at.WHOLE_STEP, *arrays, fleet.actions, fleet.observations)
        else:
            self._step_plant(self.plant)
        if next_grip is not None:
            fleet.rows[0, at.GRIP] = next_grip
        if fleet.sensor_noise:
            fleet.add_noise(slice(None))
        return self._outcome()

    def _claim_plant(self) -> None:
        """Take a copy of a plant that another env is driving."""
        driver = _DRIVERS.get(id(self.plant), self)
        if driver is not self and driver.plant is self.plant:
            try:
                self.plant = copy.deepcopy(self.plant)
            except Exception as error:
                raise ValueError(
                    f"another env is driving this plant, and it cannot be copied ({error}). "
                    "Close that env, or give each env its own plant"
                ) from error
        _DRIVERS[id(self.plant)] = self

    def _step_plant(self, plant: Plant) -> None:
        fleet, everyone = self._fleet, slice(None)
        before = fleet.rows.copy()
        fleet.run(at.ACTUATE, everyone)
        actuated, fleet.rows = fleet.rows, before  # a plant that fails leaves the env as it was
        pieces = actuated[0, fleet.layout.pieces : fleet.layout.patches].reshape(-1, at.PIECE_SIZE)
        for piece, duration in zip(pieces, fleet.timing.durations, strict=True):
            held = piece.item(at.HELD_STEERING), piece.item(at.HELD_PEDAL)
            state = np.asarray(plant.step(*held, duration), dtype=float)
            if state.shape != (6,) or not np.isfinite(state).all():
                raise ValueError(f"a plant must return finite (x, y, yaw, vx, vy, yaw_rate), not {state}")
            piece[at.END_X :] = state[: at.YAW + 1]
        actuated[0, : at.YAW_RATE + 1] = state
        fleet.rows = actuated
        fleet.run(at.SCORE | at.OBSERVE, everyone)

    def _outcome(self) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        fleet = self._fleet
        own = fleet.rows[0]
        row = own[: at.CONDITIONS].tolist()
        off_track, collision, laps = row[at.OFF_TRACK] > 0, row[at.COLLISION] > 0, int(row[at.LAPS])
        info = {
            "progress": row[at.PROGRESS],
            "laps": laps,
            "lap_time": row[at.LAP_TIME],
            "off_track": off_track,
            "position": own[: at.Y + 1].copy(),
            "speed": row[at.SPEED],
        }
        if fleet.obstacles:
            info["collision"] = collision
        if fleet.walls:
            info["clearance"] = row[at.CLEARANCE]
        if laps > len(self.lap_times):
            self.lap_times.append(row[at.LAP_TIME])
        self._trail.extend((row[at.X], row[at.Y], row[at.SPEED]))
        if self.render_mode == "human":
            self.render()
        return fleet.observations[0].copy(), row[at.REWARD], off_track or collision, False, info

    @property
    def track(self) -> Track:
        if self._track is None:
            raise gym.error.ResetNeeded("a random track is drawn at reset, so call reset first")
        return self._track

    @property
    def pose(self) -> tuple[float, float, float, float, float, float]:
        """Time, x, y, yaw, forward speed and yaw rate, with the noise of the last observation."""
        if not self._trail:
            raise gym.error.ResetNeeded("call reset before reading the pose")
        fleet = self._fleet
        x, y, yaw, speed, _, yaw_rate = fleet.rows[0, : at.YAW_RATE + 1].tolist()
        if fleet.sensor_noise:
            faster, _, turning, along, across, turned = fleet.pose_errors(0)
            yaw, speed, yaw_rate = yaw + turned, speed + faster, yaw_rate + turning
            road = yaw - fleet.observations.item(HEADING)
            cos, sin = math.cos(road), math.sin(road)
            x, y = x + along * cos - across * sin, y + along * sin + across * cos
        return self.time, x, y, math.remainder(yaw, math.tau), speed, yaw_rate

    @property
    def time(self) -> float:
        """Since the reset, s."""
        return self._fleet.rows.item(at.STEPS) * self._fleet.dt

    @property
    def latency(self) -> float:
        """From a command to the actuators, s, beyond `action_delay`. Only baselines may read it."""
        return self._fleet.latency

    @property
    def wet_patches(self) -> np.ndarray:
        """Start (m), length (m) and grip (n, 3) of each wet patch."""
        return self._fleet.patches(0)

    @property
    def conditions(self) -> Conditions:
        """Those of the coming step, with any wet patch under the car."""
        fleet = self._fleet
        if not self._trail:
            return Conditions(grip=fleet.grip_at(0.0))
        patches = fleet.rows[0, fleet.layout.patches : fleet.layout.parked]
        return self._conditions(float(patch_grip(patches, fleet.rows.item(at.DISTANCE), self.track.length)))

    def _conditions(self, wetness: float) -> Conditions:
        fleet, row = self._fleet, self._fleet.rows[0].tolist()
        time = row[at.STEPS] * fleet.dt
        return conditions_at(fleet.scenario, row[at.CHANGE_START], time, row[at.GRIP] * wetness)

    @property
    def true_car(self) -> Car:
        """The car of the coming step, conditions included. Only baselines may read it."""
        return car_under(self.car, self.conditions)

    def worst_car(self, grip: float | None = None) -> Car:
        """The car at the least grip and the greatest mass that it will meet. Only baselines may read it."""
        fleet, peak = self._fleet, self._fleet.scenario.peak
        if grip is None and callable(fleet.grip):
            raise ValueError("this env's grip is a function of time, so give its lowest value as grip=")
        if grip is not None and not 0 < grip <= 10:
            raise ValueError(f"grip must be a number above 0 and at most 10, not {grip!r}")
        least = float(grip or fleet.grip_at(0.0) * min(peak.grip, 1.0) * fleet.wettest)
        tyres = min(peak.front_tyres, 1.0), min(peak.rear_tyres, 1.0)
        return car_under(self.car, Conditions(least, *tyres, max(peak.mass, 1.0)))

    @property
    def change(self) -> Change:
        """When the scenario starts, peaks, eases and clears. All are infinite until it has started."""
        start = self._fleet.rows.item(at.CHANGE_START) if self._trail else math.inf
        return change_times(self._fleet.scenario, start)

    @property
    def obstacles(self) -> np.ndarray:
        """Distance and offset (n, 2) of each parked car, m."""
        return self._fleet.parked(0)

    def show_plan(self, ahead: ArrayLike, offset: ArrayLike, spread: ArrayLike) -> None:
        """Draw a plan, in m: ahead of the car, left of the centre line, and its deviation sideways."""
        ahead, offset, spread = (np.array(part, dtype=float) for part in (ahead, offset, spread))
        if ahead.ndim != 1 or not ahead.shape == offset.shape == spread.shape:
            raise ValueError(
                f"a plan is three vectors of one length, not {ahead.shape, offset.shape, spread.shape}"
            )
        self._plan = Plan(self._fleet.rows[0, at.DISTANCE] + ahead, offset, spread)

    @property
    def scene(self) -> Scene:
        if not self._trail:
            raise gym.error.ResetNeeded("call reset before drawing")
        row, track = self._fleet.rows[0].tolist(), self.track
        poses = np.empty((0, 3))
        if self._fleet.obstacles:
            distance, offset = self.obstacles.T
            poses = np.column_stack([track.points(distance, offset), track.heading(distance)])
        return Scene(
            track=track,
            car=self.car,
            pose=(row[at.X], row[at.Y], row[at.YAW]),
            speed=row[at.SPEED],
            steering=row[at.STEERING],
            pedal=row[at.PEDAL],
            time=row[at.STEPS] * self._fleet.dt,
            distance=row[at.DISTANCE],
            progress=row[at.PROGRESS],
            laps=len(self.lap_times),
            lap_times=tuple(self.lap_times),
            lap_clock=row[at.STEPS] * self._fleet.dt - row[at.LAP_START],
            conditions=self._conditions(1.0),
            obstacles=poses,
            trail=self._even_trail(),
            plan=self._plan,
            crashed=bool(row[at.OFF_TRACK] or row[at.COLLISION]),
            dt=self._fleet.dt,
            wet_patches=self.wet_patches,
        )

    def _even_trail(self) -> np.ndarray:
        """The trail at the default rate, whatever the env's, ending at the car."""
        trail, dt = np.fromiter(self._trail, float).reshape(-1, 3), self._fleet.dt
        if dt == DT:
            return trail
        times = dt * (self._fleet.rows.item(at.STEPS) + np.arange(1 - len(trail), 1))
        wanted = np.append(DT * np.arange(math.ceil(times[0] / DT), round(times[-1] / DT)), times[-1])
        return np.column_stack([np.interp(wanted, times, column) for column in trail.T])

    def render(self) -> Any:
        if self.render_mode is None:
            gym.logger.warn("nothing is drawn without a render_mode: pass 'human' or 'rgb_array' to gym.make")
            return None
        if self._renderer is None:
            from srfgp.envs.render import Renderer  # pygame starts only when a picture is wanted

            self._renderer = Renderer(self.render_mode)
        return self._renderer.draw(self.scene)

    @property
    def window_closed(self) -> bool:
        """Whether the user has closed the window. Stepping goes on without it."""
        return self._renderer is not None and self._renderer.closed

    def close(self) -> None:
        if _DRIVERS.get(id(self.plant)) is self:
            del _DRIVERS[id(self.plant)]
        if self._renderer is not None:
            self._renderer.close()
            self._renderer = None

    def __getstate__(self) -> dict[str, Any]:
        """A copy goes on with the same episode, in a window of its own."""
        return {**vars(self), "_renderer": None}
