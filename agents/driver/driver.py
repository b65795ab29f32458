"""`Driver`: the checks and the interface round its compiled step."""

import math
import numbers
from collections import deque
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from srfgp.agents.driver import image, memory, raceline, trail
from srfgp.agents.driver.pilot import (
    DRIVE,
    NOT_FINITE,
    OFF_TRACK,
    STALE,
    STATUSES,
    WATCH,
    Pilot,
    drive,
    make_orders,
)
from srfgp.agents.driver.poses import INPUTS, LOST, TIME, make_place
from srfgp.agents.loop import Loop
from srfgp.agents.models import SRFGP, Model, from_record, to_record
from srfgp.agents.spaces import Spaces
from srfgp.agents.tasks.racing.estimator import make_runs
from srfgp.agents.tasks.racing.task import Racing
from srfgp.agents.tasks.racing.tuning import STEERING_RATE, WHEELBASE, tuned
from srfgp.agents.tasks.wrappers import BareEnv
from srfgp.envs.datasheet import Datasheet
from srfgp.envs.tracks.track import Track
from srfgp.support.binding import Bound, leaves
from srfgp.support.checks import whole_number
from srfgp.support.files import PathLike, read_archive, write_archive

REACH = 345.0  # m of road ahead for a full-size car
SPEED_SPAN = 3.0  # m/s between a target speed and a full-size car's, which count as a full pedal
PERIODS = 0.005, 0.2  # s
LEAST_MARGIN = 0.085  # m from an edge. A map's pixels and a servo's steps do not shrink with the car.
LEAST_CAP = 0.01  # m/s
LEARNED_WITH = "wheelbase", "control", "max_steering", "rear_axle"  # which a loaded driver must keep


class DriverTask(Racing):
    def __init__(self, track: Track, settings: dict[str, Any]) -> None:
        wheelbase, scale = settings["wheelbase"], settings["wheelbase"] / WHEELBASE
        rear, rate = settings["rear_axle"], settings["steering_rate"] or STEERING_RATE / math.sqrt(scale)
        extra = max(LEAST_MARGIN - scale * tuned(settings["tuning"])[1].near_margin, 0.0)
        body = {"length": settings["length"], "width": settings["width"] + 2 * extra}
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
        super().__init__(
            sheet,
            settings["tuning"],
            (settings["control"] == "speed") / SPEED_SPAN,
            bool(settings["steering_rate"]),
        )
        grips = np.ones(math.ceil(track.length / scale / memory.STRETCH))
        state = make_runs(1, 1), image.on_grid(track.table), grips, make_place(), make_orders(math.inf)
        arrays = np.zeros(INPUTS), np.zeros(2), np.zeros(INPUTS)
        self.pilot = Pilot(self.racer.equations, self.racer, *state, *arrays, float(settings["pose_ahead"]))

    def kernel(self, horizon: int) -> Pilot:
        return self.pilot


class Driver:
    """Learns a car while racing it round `track`, from rest and no data. Units are SI, and left is positive.

    wheelbase, length, width: m. The whole body is kept inside the track's edges.
    max_steering: rad, at the front wheels.
    dt: s between calls to `step`, from 0.005 to 0.2.
    control: "pedal" returns a drive from −1 (full brake) to 1, and "speed" a target speed in m/s.
    max_speed: m/s, or None for no cap. It can be set at any time.
    seed: of the model's random features.
    steering_rate: rad/s, the most to ask of the servo. By default 1.35 at full size, and more for small cars.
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
        rear_axle = wheelbase / 2 if rear_axle is None else rear_axle
        if steering_rate is not None:
            steering_rate = _within("steering_rate", steering_rate, 0.01, 100.0, "rad/s")
        self._settings: dict[str, Any] = {
            "wheelbase": wheelbase,
            "length": _within("length", length, 0.0, 5 * wheelbase, "m"),
            "width": _within("width", width, 0.0, 5 * wheelbase, "m"),
            "max_steering": _within("max_steering", max_steering, 0.05, 1.5, "rad"),
            "dt": _within("dt", dt, *PERIODS, "s"),
            "control": control,
            "seed": whole_number("seed", seed, 0),
            "steering_rate": steering_rate,
            "rear_axle": _within("rear_axle", rear_axle, 0.05 * wheelbase, 0.95 * wheelbase, "m"),
            "pose_ahead": _within("pose_ahead", pose_ahead, -5 * wheelbase, 5 * wheelbase, "m"),
            "tuning": dict(tuning or {}),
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
            Spaces(BareEnv(1, task.low, task.high)),
        )
        self._loop = loop = Loop(*parts, np.zeros(1), 1, deque(maxlen=1))
        self._bound = Bound(drive, *loop.absorb_parts[:3], *loop.act_parts[2:], loop.learning)
        self._inputs, self._outputs = task.pilot.inputs, task.pilot.outputs
        believed = _field(task.pilot.place, "pose"), _field(task.pilot.place, "distance")
        self._trail = trail.make_trail(*believed, self._inputs, self.track.length, wheelbase)
        self._note = Bound(trail.note, self._trail)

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
        """Learn from a pose taken at time `t`, and return the steering in rad and the drive. See `status`.

        `vy` (m/s to the left) and `steering` (rad) are for cars that measure them. It never raises.
        """
        try:
            self._inputs[:] = t, x, y, yaw, speed, yaw_rate, vy, steering  # None becomes NaN
        except (TypeError, ValueError, OverflowError):
            self._inputs[:] = np.nan
        self._status = self._bound.call(DRIVE)
        self._note.call(self._status)
        return tuple(self._outputs.tolist())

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
            math.inf if cap is None else _within("max_speed", cap, LEAST_CAP, math.inf, "m/s")
        )

    def stop(self) -> None:
        """Brake along the road over the following steps, and stay stopped until `resume`."""
        self.task.pilot.orders.stop = True

    def resume(self) -> None:
        self.task.pilot.orders.stop = False

    @property
    def identified(self) -> dict[str, float]:
        """What it has learned: lags in s, and the cornering and braking that it counts on in m/s²."""
        (found, _), known, second = self.task.racer.lags, self.task.racer.known, self.task.chassis.second
        lags = {"latency": found.latency, "steering_lag": found.steering, "pedal_lag": found.pedal}
        grip = {"cornering": float(known.cornering), "braking": float(known.braking)}
        return {name: float(lag / second) for name, lag in lags.items()} | grip

    @property
    def lap_times(self) -> list[float]:
        """In s, of the whole laps since it was made or loaded. They count from where the car started."""
        return self._trail.whole_laps()[:, 1].tolist()

    def plot(self, path: PathLike) -> None:
        """Save a picture of the run: the line, speed and clearance, lap times, and what was identified."""
        from srfgp.agents.driver.picture import plot_run

        body = self._settings["length"], self._settings["width"]
        plot_run(path, self.track, self._trail, body, self.identified)

    def save_raceline(self, path: PathLike, spacing: float | None = None, heading_from: str = "x") -> None:
        """Write the last whole lap's line and speeds as a raceline CSV file, atomically.

        spacing: m between rows. By default 0.6 wheelbases.
        heading_from: the axis along which psi_rad is 0: "x" for f1tenth_gym, and "y" for TUM's tools.
        """
        if heading_from not in ("x", "y"):
            raise ValueError(f"heading_from must be 'x' or 'y', not {heading_from!r}")
        wheelbase, width = self._settings["wheelbase"], self._settings["width"]
        spacing = raceline.SPACING * wheelbase if spacing is None else spacing
        spacing = _within("spacing", spacing, self.track.length / 1e6, self.track.length / 8, "m")
        lap, seconds = self._trail.last_lap()
        rows = raceline.raceline(self.track, lap, wheelbase, width, spacing)
        raceline.write_raceline(path, rows, seconds, heading_from)

    def warm(self, poses: ArrayLike, commands: ArrayLike) -> Self:
        """Learn from another controller's laps of this track. A log that is refused changes nothing.

        poses: rows of `step`'s arguments, with or without vy and steering.
        commands: rows of the steering and drive that were sent after each pose.
        """
        rows, sent = self._checked_log(poses, commands)
        arrays = [
            np.asarray(leaf) for leaf in leaves(self._bound.parts) if isinstance(leaf, np.ndarray | np.void)
        ]
        before, counts = [array.copy() for array in arrays], [0] * len(STATUSES)
        self._restart()
        for row, self._outputs[:] in zip(rows, sent, strict=True):
            self._inputs[: len(row)], self._inputs[len(row) :] = row, np.nan
            counts[self._bound.call(WATCH)] += 1
        unused = {STATUSES[status]: counts[status] for status in (OFF_TRACK, STALE, NOT_FINITE)}
        if sum(unused.values()) > len(rows) / 2:
            for array, saved in zip(arrays, before, strict=True):
                array[...] = saved
            causes = ", ".join(f"{count:,} {status}" for status, count in unused.items() if count)
            raise ValueError(
                f"most of the {len(rows):,} poses cannot be used ({causes}); "
                "give t, x, y, yaw, speed and yaw rate, in SI units and in this track's frame"
            )
        self._restart()
        return self

    def _checked_log(self, poses: ArrayLike, commands: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        try:
            rows, sent = (np.array(values, np.float64, ndmin=2) for values in (poses, commands))
        except (TypeError, ValueError) as error:
            raise ValueError(f"poses and commands must each be rows of numbers ({error})") from None
        if rows.ndim != 2 or not 6 <= rows.shape[1] <= INPUTS or sent.shape != (len(rows), 2):
            raise ValueError(
                f"poses need 6 to 8 columns, and commands 2 for each; not {rows.shape}, {sent.shape}"
            )
        if not np.isfinite(sent).all():
            raise ValueError(f"commands hold NaN or infinity in row {np.isfinite(sent).all(axis=1).argmin()}")
        gaps = np.diff(rows[:, TIME])
        if not (gaps > 0).any():
            raise ValueError("the poses' first column must be a time in s that rises")
        if not 1e-4 < (gap := np.median(gaps[gaps > 0])) < LOST:
            raise ValueError(f"the poses are {gap:g} s apart; their first column must be a time in s")
        steering, pedal = np.abs(sent).max(axis=0)
        if steering > 1.5 * (most := self._settings["max_steering"]):
            raise ValueError(f"commands steer by up to {steering:g}, and max_steering is {most:g} rad")
        if self._settings["control"] == "pedal" and pedal > 1.5:
            raise ValueError(f"commands drive by up to {pedal:g}, and control='pedal' takes -1 to 1")
        return rows, sent

    def _restart(self) -> None:
        self._ports()["origin"][:], self._outputs[:] = np.nan, 0.0

    def save(self, path: PathLike) -> None:
        """Write all that it knows to one .npz file, atomically and without pickle."""
        write_archive(path, "driver", self._content())

    @classmethod
    def load(cls, path: PathLike, track: Track | PathLike | None = None, **changes: Any) -> Self:
        """The saved car, on `track` or else on its last one. `changes` replace keywords, such as `dt`.

        The file is one from `save`, or the state of the C library as a car wrote it out.
        """
        content = (
            cls._from_image(path)._content() if image.is_image(path) else read_archive(path, "driver")[1]
        )
        try:
            return cls._from_content(content, track, **changes)
        except (KeyError, ValueError) as error:
            raise ValueError(f"cannot load the driver in {path}: {error}") from error

    def export(self, folder: PathLike, target: str | None = None) -> list[Path]:
        """Write what `save` would as a static C library for Linux, and return the files that were written.

        The library and its header are replaced. An example or CMake file that is already there is kept.
        target: "x86-64", "x86-64-v2" (without AVX2), "x86-64-v4" (with AVX-512) or "aarch64". By default,
            this machine's kind.
        """
        from srfgp.agents.export.library import export_library

        return export_library(self._from_content(self._content()), folder, target)

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy is as if saved and loaded. A plain one would go on running on the original's memory."""
        return self._from_content, (self._content(),)

    def _content(self) -> dict[str, Any]:
        return {
            "settings": self._settings | {"max_speed": self.max_speed},
            "model": to_record(self.model),
            "task": self.task.state(),
            "track": {"name": self.track.name, "table": self.track.table, "grips": self.task.pilot.grips},
        }

    @classmethod
    def _from_content(
        cls, content: dict[str, Any], track: Track | PathLike | None = None, **changes: Any
    ) -> Self:
        saved, settings = content["track"], content["settings"]
        if changes.get("rear_axle", 0) is None:
            changes["rear_axle"] = settings["wheelbase"] / 2
        for name in LEARNED_WITH:
            if changes.get(name, settings[name]) != settings[name]:
                raise ValueError(f"it learned a car with {name}={settings[name]!r}; start a new Driver")
        track = Track.from_table(saved["table"], saved["name"]) if track is None else track
        driver = cls(track, **settings | changes, _model=from_record(content["model"]))
        driver.task.restore(content["task"])
        if np.array_equal(driver.task.pilot.table, image.on_grid(saved["table"])):
            driver.task.pilot.grips[:] = saved["grips"]
        return driver

    def _ports(self) -> dict[str, np.ndarray]:
        """Views of all that the C library's functions read or set."""
        pilot = self.task.pilot
        orders = {name: _field(pilot.orders, name) for name in ("max_speed", "stop")}
        return orders | {
            "inputs": pilot.inputs,
            "outputs": pilot.outputs,
            "origin": _field(pilot.place, "origin"),
        }

    def _image(self) -> image.Image:
        label = {"settings": self._settings, "model": self.model.settings(), "track": self.track.name}
        return image.make_image(self._bound, label, self.task.pilot.table)

    @classmethod
    def _from_image(cls, path: PathLike) -> Self:
        label, table, block = image.open_image(path)
        try:
            track, model = Track.from_table(table, label["track"]), SRFGP(**label["model"])
            driver = cls(track, **label["settings"], _model=model)
            image.fill_from(driver._bound, label, block)
        except (KeyError, TypeError, ValueError) as error:
            raise ValueError(f"cannot load the state in {path}: {error}") from error
        return driver


def _field(record: Any, name: str) -> np.ndarray:
    """A view of one field of a record, as a flat array."""
    return np.asarray(record)[name].reshape(-1)


def _within(name: str, value: Any, least: float, most: float, unit: str) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not least <= float(value) <= most:
        span = f"of at least {least:g}" if most == math.inf else f"from {least:g} to {most:g}"
        raise ValueError(f"{name} must be a number {span} {unit}, not {value!r}")
    return float(value)
