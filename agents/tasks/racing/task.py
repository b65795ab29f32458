"""Racing on a track seen through a preview, from a datasheet and nothing else."""

import math
from typing import Any

import numpy as np

from srfgp.agents.models import SRFGP, Model
from srfgp.agents.planners import Plan, Problem
from srfgp.agents.tasks.base import Task, Transition
from srfgp.agents.tasks.racing import corridor, line
from srfgp.agents.tasks.racing import equations as eq
from srfgp.agents.tasks.racing.envelope import Envelope
from srfgp.agents.tasks.racing.guide import write_guide
from srfgp.agents.tasks.racing.learned import Learned
from srfgp.agents.tasks.racing.road import COLUMNS, SPACING, write_shape
from srfgp.agents.tasks.racing.smoother import Smoother
from srfgp.agents.tasks.racing.tuning import PERIOD, STEERING_RATE, WHEELBASE, Tuning
from srfgp.envs.datasheet import HEAD_SIZE, Datasheet

DITHER = np.array([0.5, 0.4])  # share of each control's range
DITHER_RATES = np.array([1.7, 1.1])  # rad per step; unrelated, so that the two effects can be told apart


class RacingTask(Task):
    """Gain distance along the centre line, within the edges, the tyres' slip and a speed profile.

    speed_limits: False applies the speed profile at the horizon's end only, which is faster to crash.
    tuning: new values for any fields of `Tuning` or `Weights`, by name.
    """

    input_dim, output_dim = 5, 3
    term_names = eq.RESIDUAL_NAMES + eq.CONSTRAINT_NAMES

    def __init__(self, env: Any, speed_limits: bool = True, tuning: dict[str, Any] | None = None) -> None:
        if not env.has_wrapper_attr("datasheet"):
            raise ValueError("the racing task needs an env with a datasheet, such as RandomTrack-v0")
        sheet: Datasheet = env.get_wrapper_attr("datasheet")
        if env.observation_space.shape != (sheet.observation_size,):
            raise ValueError("the racing task needs the observation that the datasheet describes, unwrapped")
        self.datasheet, self.speed_limits, self._changes = sheet, speed_limits, dict(tuning or {})
        self.tuning = Tuning.changed(self._changes)
        # Froude scaling: lengths shrink with the car, speeds and times with its root, and forces per kg stay.
        self.length_unit = length = (sheet.front_axle + sheet.rear_axle) / WHEELBASE
        root = math.sqrt(length)
        self.units = np.array([root, root, 1 / root, 1.0, length, 1.0])  # of the observation's head
        self.chassis = eq.Chassis(
            sheet.dt / root, sheet.front_axle / length, sheet.rear_axle / length, float(sheet.max_steering)
        )
        self.high = np.array([sheet.max_steering_rate * sheet.dt, 1.0])
        self.low = -self.high
        ratio, rack = self.chassis.dt / PERIOD, min(sheet.max_steering_rate * root / STEERING_RATE, 1.0)
        self.horizon = max(round(self.tuning.look_ahead / self.chassis.dt), self.tuning.least_horizon)
        self.risk_weight, self.worst_price = ratio * self.tuning.risk_weight, self.tuning.worst_price
        self.careful_risk = self.tuning.careful_risk
        self.risk_stride = math.ceil(self.tuning.risk_stride / ratio - 0.01)
        self._weights, self._substeps = self.tuning.weights.adapted(ratio, rack), (0,) * max(round(ratio), 1)
        if not speed_limits:
            self._weights = self._weights._replace(speed_allowance=100.0)
        edges = np.array(sheet.preview_edges) / length
        rows = np.arange(0, edges[-1], SPACING)
        self._places = np.interp(rows, (edges[1:] + edges[:-1]) / 2, np.arange(sheet.segments)) * (1 - 1e-9)
        self._preview = slice(sheet.curvature.start, sheet.right_width.stop)
        self._nodes = line.node_rows(len(rows))
        self._line_scratch = np.zeros((line.ROWS, len(self._nodes)))
        self._pending, self._reach = sheet.pending_actions, np.array(sheet.obstacle_reach) / length
        self.envelope = Envelope(self.chassis, sheet.top_speed / root, rack, self.tuning)
        self.smoother = Smoother(self.chassis.dt)
        self.avoids = bool(sheet.obstacle_slots)  # whether `road` steers round parked cars

    def _head(self, observation: np.ndarray) -> list[float]:
        return (observation[:HEAD_SIZE] / self.units).tolist()

    def pose(
        self, observation: np.ndarray, model: Model, horizon: int, exploring: bool
    ) -> tuple[Any, np.ndarray]:
        start = np.array([*self.smoother.best(self._head(observation)), 0.0, 0.0])
        road, limits = self.road(observation, start), self.envelope.plan_limits(exploring)
        equations = eq.RacingEquations(road, self.chassis, self._weights, horizon, self._substeps, *limits)
        if self.datasheet.action_delay:  # plan from where the actions already sent will take the car
            for action in observation[self._pending].reshape(-1, 2):
                control = self._control(start[eq.STEERING], action)
                forces = model.fast_mean(np.array([equations.inputs(start, control)]))[0]
                start = np.array(equations.advance(start, control, forces))
        return equations, start

    def road(self, observation: np.ndarray, start: np.ndarray) -> np.ndarray:
        """The table of `road.py`, narrowed to a corridor past any parked cars."""
        road = np.empty((len(self._places), COLUMNS))
        write_shape(observation[self._preview].reshape(3, -1), self._places, self.length_unit, road)
        self._draw_line(road)
        if self.avoids and len(parked := self.parked(observation)):
            self.narrow(road, parked, self.choose_sides(road, parked, start))
        return road

    def _draw_line(self, road: np.ndarray) -> None:
        limits = line.Limits(*self.envelope.profile_limits(), self.tuning.line_margin)
        line.write_line(road, self._nodes, limits, self._line_scratch)

    def parked(self, observation: np.ndarray) -> np.ndarray:
        """Rows of distance and offset, nearest first, in the task's units."""
        slots = observation[self.datasheet.obstacles].reshape(-1, 2)
        return slots[slots[:, 0] < 0.999 * self.datasheet.preview_edges[-1]] / self.length_unit

    def choose_sides(self, road: np.ndarray, parked: np.ndarray, x: np.ndarray) -> np.ndarray:
        car = x[eq.OFFSET], x[eq.VX], x[eq.VX] * x[eq.HEADING] + x[eq.VY]
        return corridor.choose_sides(road, parked, self._reach, car)

    def narrow(self, road: np.ndarray, parked: np.ndarray, sides: np.ndarray) -> None:
        corridor.narrow(road, parked, self._reach, sides)
        self._draw_line(road)

    def _control(self, steering: float, action: Any) -> tuple[float, float]:
        change, most = action[0] * self.chassis.max_steering - steering, self.high[eq.STEERING_CHANGE]
        return min(max(change, -most), most), action[1]

    def action(self, start: np.ndarray, control: np.ndarray) -> np.ndarray:
        steering = (start[eq.STEERING] + control[eq.STEERING_CHANGE]) / self.chassis.max_steering
        return np.array([steering, control[eq.PEDAL]])

    def _pedal(self, transition: Transition) -> float:
        """The one that acted."""
        return (
            transition.observation[self._pending] if self.datasheet.action_delay else transition.action
        ).item(1)

    def sample(self, transition: Transition) -> tuple[np.ndarray, np.ndarray]:
        before = self.smoother.best(self._head(transition.observation))
        after = self._head(transition.next_observation)
        steering = after[eq.STEERING]
        z = before[eq.VX], *eq.slips(self.chassis, before, steering), steering, self._pedal(transition)
        return np.array(z), np.array(eq.accelerations(self.chassis.dt, before, after))

    def observe(self, transition: Transition, model: Model) -> None:
        after = self._head(transition.next_observation)
        errors = [0.0] * 3 if model.last is None else self.smoother.observe(after, model.last.error.tolist())
        self.envelope.observe(after, self._pedal(transition), errors, 1 - sum(self.smoother.gains) / 3, model)

    def guess(self, equations: Any, start: np.ndarray, horizon: int) -> Plan:
        plan = Plan.open_loop(np.zeros((horizon + 1, len(start))), np.zeros((horizon, 2)))
        write_guide(equations, start, plan.X, plan.U, plan.gains)
        return plan

    def carry(self, plan: Plan, start: np.ndarray) -> None:
        start[eq.LAST_PEDAL] = plan.X[0, eq.LAST_PEDAL]
        plan.X[:, eq.DISTANCE] += start[eq.DISTANCE] - plan.X[0, eq.DISTANCE]

    def override(self, problem: Problem) -> np.ndarray | None:
        """Follow the guide while the model is empty, and whenever the car has all but stopped."""
        steps = self.envelope.steps
        unlearned = steps < self.tuning.dither_steps
        if not unlearned and problem.start[eq.VX] > 0.5 * self._weights.crawl:
            return None
        control = problem.safe_control()
        if unlearned and problem.exploring:
            control += DITHER * self.high * np.cos(DITHER_RATES * steps)
        return np.clip(control, self.low, self.high)

    def show(self, env: Any, problem: Problem, plan: Plan) -> None:
        if env.render_mode is None:
            return
        # Errors of the model persist along a plan, so they add up: twice, from acceleration to position.
        variance = problem.model.predict(problem.rollout(plan).Z)[1][:, eq.SIDEWAYS]
        spread = np.append(0.0, np.sqrt(variance).cumsum().cumsum() * self.chassis.dt**2)
        lengths = plan.X[:, eq.DISTANCE], plan.X[:, eq.OFFSET], spread
        env.get_wrapper_attr("show_plan")(*(self.length_unit * length for length in lengths))

    def default_model(self, seed: int) -> Model:
        tuning = self.tuning
        return SRFGP(
            self.input_dim,
            self.output_dim,
            tuning.n_features,
            tuning.length_scale,
            tuning.signal_std,
            tuning.noise_std,
            seed,
            linear=tuning.linear,
            adapt=True,
        )

    def settings(self) -> dict[str, Any]:
        return {"speed_limits": self.speed_limits, "tuning": self._changes}

    def _learners(self) -> dict[str, Learned]:
        return {"envelope": self.envelope, "trust": self.envelope.trust, "smoother": self.smoother}

    def state(self) -> dict[str, Any]:
        return {"chassis": self.chassis} | {name: part.state() for name, part in self._learners().items()}

    def restore(self, state: dict[str, Any]) -> None:
        if not np.allclose(state["chassis"], self.chassis):
            raise ValueError("it learned a car with another time step, axles or steering than this env's")
        for name, part in self._learners().items():
            part.restore(state[name])
