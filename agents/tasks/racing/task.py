"""Racing on a track seen through a preview, from a datasheet and nothing else."""

import math
from typing import Any

import gymnasium as gym
import numpy as np

from srfgp.agents.models import SRFGP, Model
from srfgp.agents.planners import ILQR, Planner, Problem
from srfgp.agents.tasks.base import CompiledTask
from srfgp.agents.tasks.racing import corridor
from srfgp.agents.tasks.racing.actuators import HISTORY
from srfgp.agents.tasks.racing.chassis import DISTANCE, OFFSET, SIDEWAYS, Chassis
from srfgp.agents.tasks.racing.equations import CONSTRAINT_NAMES, RESIDUAL_NAMES
from srfgp.agents.tasks.racing.estimator import make_runs
from srfgp.agents.tasks.racing.observer import REMEMBERED, Layout, Observer
from srfgp.agents.tasks.racing.racer import Racer, make_racer
from srfgp.agents.tasks.racing.road import SPACING
from srfgp.agents.tasks.racing.tuning import PERIOD, WHEELBASE, tuned
from srfgp.agents.tasks.wrappers import refuse_changed_meanings
from srfgp.envs.datasheet import Datasheet, is_racing

# The model is a sum of these functions: their inputs, and their relative length scales and sizes.
# Broad ones carry it beyond the data, and fine ones add the tyres' knees. They are rounded from what
# `python -m benchmarks.tune_kernel` finds to predict best.
GROUPS = {
    (0, 4): (0.25, 0.35),  # the engine, the brakes and drag
    (0, 1, 4): (0.45, 0.8),  # each axle
    (0, 2, 4): (1.0, 1.6),
    (1, 2, 4): (0.45, 0.35),  # their balance
    (0, 1, 2, 3): (0.4, 0.6),  # the steering's geometry
    (0, 1, 2, 3, 4): (1.1, 1.2),
}


class Racing(CompiledTask):
    """What the env's task and `Driver`'s share. `speed_loop` and `rate_known` are as in `Chassis`."""

    input_dim, output_dim, state_dim = 5, 3, 8
    term_names = RESIDUAL_NAMES + CONSTRAINT_NAMES

    def __init__(
        self, sheet: Datasheet, changes: dict[str, Any], speed_loop: float = 0.0, rate_known: bool = True
    ) -> None:
        self._changes, (tuning, weights) = changes, tuned(changes)
        # Froude scaling: lengths shrink with the car, speeds and times with its root, and forces per kg stay.
        self.length_unit = length = (sheet.front_axle + sheet.rear_axle) / WHEELBASE
        self.speed_unit = root = math.sqrt(length)
        period = sheet.dt / root
        self.tuning, self.chassis = (
            tuning,
            Chassis(
                period * max(math.ceil(0.85 * PERIOD / period), 1),
                sheet.front_axle / length,
                sheet.rear_axle / length,
                float(sheet.max_steering),
                sheet.max_steering_rate * root,
                rate_known,
                sheet.length / length / 2,
                sheet.width / length / 2,
                period,
                1 / root,
                speed_loop,
                tuning.speed_warp,
            ),
        )
        rows = math.ceil(sheet.preview_edges[-1] / length / SPACING)
        self.racer = make_racer(self.chassis, tuning, weights, rows)
        self.horizon, self.worst_cost = self.racer.equations.horizon, tuning.worst_cost
        self.default_planner = ILQR(rescue=int(tuning.rescue))
        self.low, self.high = self.racer.bounds.copy()
        self.risk_stride = math.ceil(tuning.risk_stride * PERIOD / self.chassis.dt - 0.01)

    def _racer(self, horizon: int) -> Racer:
        return self.racer._replace(equations=self.racer.equations._replace(horizon=int(horizon)))

    def check(self, model: Model, planner: Planner) -> None:
        if model.columns is not None:
            raise ValueError(
                "this model was fitted to a log's columns, and racing needs one from speed, slips, steering "
                "and pedal to accelerations: leave model out, and give recorded driving to warm"
            )

    def default_model(self, seed: int) -> Model:
        tuning = self.tuning
        given = int(tuning.n_features), tuning.length_scale, tuning.signal_std, tuning.noise_std
        return SRFGP(
            self.input_dim,
            self.output_dim,
            *given,
            seed,
            linear=bool(tuning.linear),
            adapt=True,
            groups=list(GROUPS),
            group_scales=list(GROUPS.values()),
        )

    def state(self) -> dict[str, Any]:
        known, (found, grids) = self.racer.known, self.racer.lags
        return {
            "chassis": self.chassis,
            "envelope": _fields(known),
            "lags": _fields(found),
            "grids": grids.copy(),
        }

    def restore(self, state: dict[str, Any]) -> None:
        if not np.allclose(state["chassis"][1:4], self.chassis[1:4]):
            raise ValueError(
                "it learned a car with other axles or steering; only another time step can differ"
            )
        _fill(self.racer.known, state["envelope"])
        _fill(self.racer.lags.found, state.get("lags", {}))
        self.racer.lags.grids[:] = state.get("grids", 0.0)


def _fields(record: Any) -> dict[str, Any]:
    return {name: np.array(record[name]).tolist() for name in record.dtype.names}


def _fill(record: Any, values: dict[str, Any]) -> None:
    for name in values.keys() & set(record.dtype.names):
        record[name] = values[name]


class RacingTask(Racing):
    """Gain distance along the centre line, within the edges, the tyres' slip and a speed profile.

    speed_limits: False applies the speed profile at the horizon's end only, which is faster to crash.
    tuning: new values for any fields of `Tuning` or `Weights`, by name.
    """

    def __init__(self, env: gym.Env, speed_limits: bool = True, tuning: dict[str, Any] | None = None) -> None:
        if not is_racing(env):
            raise ValueError("the racing task needs an env with a datasheet, such as RandomTrack-v0")
        sheet: Datasheet = env.get_wrapper_attr("datasheet")
        refuse_changed_meanings(env)
        if env.observation_space.shape != (sheet.observation_size,):
            raise ValueError("the racing task needs the observation that the datasheet describes, unwrapped")
        self.datasheet, self.speed_limits, self._given = sheet, speed_limits, dict(tuning or {})
        super().__init__(sheet, self._given | ({} if speed_limits else {"speed_allowance": 100.0}))
        length, root = self.length_unit, self.speed_unit
        edges, rows = np.array(sheet.preview_edges) / length, len(self.racer.equations.road)
        middles = (edges[1:] + edges[:-1]) / 2
        self._layout = Layout(
            np.array([root, root, 1 / root, 1.0, length, 1.0]),
            edges,
            np.interp(SPACING * np.arange(rows), middles, np.arange(sheet.segments)) * (1 - 1e-9),
            np.array(sheet.obstacle_reach) / length,
            sheet.pending_actions.start,
            int(sheet.action_delay),
            bool(sheet.measures_vy),
        )
        self._runs, self.avoids = make_runs(2, REMEMBERED), bool(sheet.obstacle_slots)

    @property
    def memory(self) -> np.ndarray:  # type: ignore[override]
        return self._runs[:1].view(np.float64)

    def kernel(self, horizon: int) -> Observer:
        racer, pending = self._racer(horizon), np.zeros((HISTORY, 3))
        lattice = corridor.make_lattice(len(racer.equations.road), self.datasheet.obstacle_slots)
        self.observer = Observer(
            racer.equations, racer, self._layout, self._runs, pending, lattice, self.avoids
        )
        return self.observer

    def show(self, env: gym.Env, problem: Problem) -> None:
        """Hand the reviewed plan to the env's renderer."""
        # Errors of the model persist along a plan, so they add up: twice, from acceleration to position.
        path = problem.work.trial
        variance = problem.model.predict(np.nan_to_num(path.Z, posinf=0.0, neginf=0.0))[1][:, SIDEWAYS]
        spread = np.append(0.0, np.sqrt(variance).cumsum().cumsum() * self.chassis.dt**2)
        lengths = path.X[:, DISTANCE], path.X[:, OFFSET], spread
        env.get_wrapper_attr("show_plan")(*(self.length_unit * length for length in lengths))

    def settings(self) -> dict[str, Any]:
        return {"speed_limits": self.speed_limits, "tuning": self._given}

    def state(self) -> dict[str, Any]:
        return super().state() | {"run": _fields(self._runs[1])}

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        _fill(self._runs[1], state.get("run", {}))
