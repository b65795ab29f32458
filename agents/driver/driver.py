"""`Driver`: the checks and the interface round its compiled step."""

import math
import numbers
from collections import deque
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from srfgp.agents.driver import memory
from srfgp.agents.driver.pilot import DRIVE, STATUSES, WATCH, Pilot, drive, make_orders
from srfgp.agents.driver.poses import INPUTS, make_place
from srfgp.agents.loop import Loop
from srfgp.agents.models import Model, from_record, to_record
from srfgp.agents.spaces import Spaces, bare_env
from srfgp.agents.tasks.racing.estimator import make_runs
from srfgp.agents.tasks.racing.task import Racing
from srfgp.agents.tasks.racing.tuning import STEERING_RATE, WHEELBASE
from srfgp.envs.datasheet import Datasheet
from srfgp.envs.tracks.track import Track
from srfgp.support.binding import Bound
from srfgp.support.checks import whole_number
from srfgp.support.files import PathLike, read_archive, write_archive

REACH = 345.0  # m of road ahead for a full-size car
SPEED_SPAN = 3.0  # m/s between a target speed and a full-size car's, which count as a full pedal
PERIODS = 0.005, 0.2  # s


class DriverTask(Racing):
    def __init__(self, track: Track, settings: dict[str, Any]) -> None:
        wheelbase, scale = settings["wheelbase"], settings["wheelbase"] / WHEELBASE
        rear = settings["rear_axle"] or wheelbase / 2
        rate = settings["steering_rate"] or STEERING_RATE / math.sqrt(scale)
        body = {name: settings[name] for name in ("length", "width")}
        sheet = Datasheet(
            settings["dt"],
            wheelbase - rear,
            rear,
            settings["max_steering"],
            rate,
            0.0,
            (0.0, REACH * scale),
            **body,
        )
        super().__init__(sheet, settings["tuning"] or {}, (settings["control"] == "speed") / SPEED_SPAN)
        grips = np.ones(math.ceil(track.length / scale / memory.STRETCH))
        state = make_runs(1, 1), np.ascontiguousarray(track.table), grips, make_place(), make_orders(math.inf)
        arrays = np.zeros(INPUTS), np.zeros(2), np.zeros(INPUTS)
        self.pilot = Pilot(self.racer.equations, self.racer, *state, *arrays, float(settings["pose_ahead"]))

    def kernel(self, horizon: int) -> Pilot:
        return self.pilot


class Driver:
    """Learns a car while it races it round `track`, from rest and no data. Units are SI, and left is positive.

    wheelbase, length, width: m. The whole body is kept inside the track's edges.
    max_steering: rad, at the front wheels.
    dt: s between calls to `step`, from 0.005 to 0.2.
    control: "pedal" returns a drive from −1 (full brake) to 1, and "speed" a target speed in m/s.
    max_speed: m/s, or None for no cap. It can be set at any time.
    seed: of the model's random features.
    steering_rate: rad/s, the most to ask of the servo. By default 1.35 for a full-size car, and more for a small one.
    rear_axle: m from the body's centre back to that axle. By default half the wheelbase.
    pose_ahead: m from the body's centre forward to the point that poses describe. Negative is behind it.
    tuning: new values for any of the racing task's constants, by name.
    """

    def __init__(
        self,
        track: Track | PathLike,
        *,
        wheelbase: float,
        length: float,
        width: float,
        max_steering: float,
        dt: float,
        control: str = "pedal",
        max_speed: float | None = None,
        seed: int = 0,
        steering_rate: float | None = None,
        rear_axle: float | None = None,
        pose_ahead: float = 0.0,
        tuning: dict[str, Any] | None = None,
        _model: Model | None = None,
    ) -> None:
        self.track = track if isinstance(track, Track) else Track.load(track)
        if control not in ("pedal", "speed"):
            raise ValueError(f"control must be 'pedal' or 'speed', not {control!r}")
        wheelbase = _within("wheelbase", wheelbase, 0.02, 10.0, "m")
        self._settings: dict[str, Any] = {
            "wheelbase": wheelbase,
            "length": _within("length", length, 0.0, 5 * wheelbase, "m"),
            "width": _within("width", width, 0.0, 5 * wheelbase, "m"),
            "max_steering": _within("max_steering", max_steering, 0.05, 1.5, "rad"),
            "dt": _within("dt", dt, *PERIODS, "s"),
            "control": control,
            "seed": whole_number("seed", seed, 0),
            "steering_rate": steering_rate and _within("steering_rate", steering_rate, 0.01, 100.0, "rad/s"),
            "rear_axle": rear_axle and _within("rear_axle", rear_axle, 0.0, wheelbase, "m"),
            "pose_ahead": _within("pose_ahead", pose_ahead, -5 * wheelbase, 5 * wheelbase, "m"),
            "tuning": tuning,
        }
        if (room := np.add(*self.track.widths(self.track.distances)).min()) <= width:
            raise ValueError(f"the car is {width:g} m wide, and the track narrows to {room:.3g} m")
        self.task = task = DriverTask(self.track, self._settings)
        self.model = _model or task.default_model(seed)
        self.max_speed, self._status = max_speed, 0
        parts = (
            task,
            self.model,
            task.default_planner,
            task.default_risk,
            Spaces(bare_env(1, task.low, task.high)),
        )
        self._loop = loop = Loop(*parts, np.zeros(1), 1, deque(maxlen=1))
        self._bound = Bound(drive, *loop.absorb_parts[:3], *loop.act_parts[2:], loop.learning)
        self._inputs, self._outputs = task.pilot.inputs, task.pilot.outputs

    def step(
        self,
        t: float,
        x: float,
        y: float,
        yaw: float,
        speed: float,
        yaw_rate: float,
        vy: float | None = None,
        steering: float | None = None,
    ) -> tuple[float, float]:
        """Learn from a pose taken at time `t`, and return the steering in rad and the drive. Then see `status`.

        `vy` (m/s to the left) and `steering` (rad) are for cars that measure them. It never raises.
        """
        try:
            self._inputs[:] = t, x, y, yaw, speed, yaw_rate, vy, steering  # None becomes NaN
        except (TypeError, ValueError, OverflowError):
            self._inputs[:] = np.nan
        self._status = self._bound.call(DRIVE)
        return tuple(self._outputs.tolist())  # type: ignore[return-value]

    @property
    def status(self) -> str:
        """After the last step: "driving", "stopping", "stopped", "off track", "stale" or "not finite"."""
        return STATUSES[self._status]

    @property
    def max_speed(self) -> float | None:
        return None if math.isinf(cap := self.task.pilot.orders.max_speed) else float(cap)

    @max_speed.setter
    def max_speed(self, cap: float | None) -> None:
        self.task.pilot.orders.max_speed = (
            math.inf if cap is None else _within("max_speed", cap, 0.01, math.inf, "m/s")
        )

    def stop(self) -> None:
        """Brake along the road over the following steps, and stay stopped until `resume`."""
        self.task.pilot.orders.stop = True

    def resume(self) -> None:
        self.task.pilot.orders.stop = False

    @property
    def identified(self) -> dict[str, float]:
        """What it has learned of the car: lags in s, and the cornering and braking that it counts on in m/s²."""
        (found, _), known, second = self.task.racer.lags, self.task.racer.known, self.task.chassis.second
        lags = {"latency": found.latency, "steering_lag": found.steering, "pedal_lag": found.pedal}
        grip = {"cornering": float(known.cornering), "braking": float(known.braking)}
        return {name: float(lag / second) for name, lag in lags.items()} | grip

    def warm(self, poses: ArrayLike, commands: ArrayLike) -> Self:
        """Learn from another controller's laps of this track, or from none of them if the arrays are refused.

        poses: rows of `step`'s arguments, with or without vy and steering.
        commands: rows of the steering and drive that were sent after each pose.
        """
        rows, sent = (np.array(values, np.float64, ndmin=2) for values in (poses, commands))
        if rows.ndim != 2 or not 6 <= rows.shape[1] <= INPUTS or sent.shape != (len(rows), 2):
            raise ValueError(
                f"poses need 6 to 8 columns, and commands 2 for each; not {rows.shape}, {sent.shape}"
            )
        if not np.isfinite(sent).all():
            raise ValueError(f"commands hold NaN or infinity in row {np.isfinite(sent).all(axis=1).argmin()}")
        self._restart()
        for row, self._outputs[:] in zip(rows, sent, strict=True):
            self._inputs[: len(row)], self._inputs[len(row) :] = row, np.nan
            self._bound.call(WATCH)
        self._restart()
        return self

    def _restart(self) -> None:
        self.task.pilot.place.origin, self._outputs[:] = np.nan, 0.0

    def save(self, path: PathLike) -> None:
        """Write all that it knows to one .npz file, atomically and without pickle."""
        track = {"name": self.track.name, "table": self.track.table, "grips": self.task.pilot.grips}
        settings = self._settings | {"max_speed": self.max_speed}
        content = {
            "settings": settings,
            "model": to_record(self.model),
            "task": self.task.state(),
            "track": track,
        }
        write_archive(path, "driver", content)

    @classmethod
    def load(cls, path: PathLike, track: Track | PathLike | None = None, **changes: Any) -> Self:
        """The saved car, on `track` or else on its last one. `changes` replace keywords, such as `dt`."""
        _, content = read_archive(path, "driver")
        saved, settings = content["track"], content["settings"]
        for name in ("wheelbase", "control", "max_steering", "rear_axle"):
            if changes.get(name, settings[name]) != settings[name]:
                raise ValueError(f"{path} learned a car with {name}={settings[name]!r}; start a new Driver")
        track = Track.from_table(saved["table"], saved["name"]) if track is None else track
        driver = cls(track, **settings | changes, _model=from_record(content["model"]))
        driver.task.restore(content["task"])
        if np.array_equal(driver.track.table, saved["table"]):
            driver.task.pilot.grips[:] = saved["grips"]
        return driver


def _within(name: str, value: Any, least: float, most: float, unit: str) -> float:
    if not isinstance(value, numbers.Real) or not least <= float(value) <= most:
        raise ValueError(f"{name} must be a number from {least:g} to {most:g} {unit}, not {value!r}")
    return float(value)
