"""The Gymnasium wrapper."""

from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike

from srfgp.baselines.safety.guard import guard
from srfgp.baselines.safety.prediction import clip, expect
from srfgp.baselines.safety.value import COURSE, CURVATURE, GAP, SPEED, find_value
from srfgp.envs.datasheet import HEAD_SIZE
from srfgp.envs.env import RandomTrackEnv, checked_action
from srfgp.envs.simulation.car import DT
from srfgp.envs.simulation.conditions import Conditions, car_under
from srfgp.envs.simulation.stepping import STEPS
from srfgp.support.files import PathLike, save_figure
from srfgp.support.layers import changed_meaning

GRIP_COUNTED = 0.95  # the rest is a reserve, with which the real car beats its predicted manoeuvre
SMOOTHING = 0.8  # the weight of the predicted state against a noisy observation of it
# The filter is refused past these, where test drives began to crash.
MAX_DELAY, MAX_DELAY_IN_DROP = 10, 5  # steps; the second is for grip that can drop at once
MAX_NOISE = 3.0  # for "gt", and less by the root of a smaller car's scale
MAX_GAIN_FAULT, MAX_OFFSET_FAULT = 0.25, 0.05  # a share, and rad
REORDER = "put SafetyFilter directly around the env from gym.make, and the other wrappers around the filter"


class SafetyFilter(gym.Wrapper, gym.utils.RecordConstructorArgs):
    """Passes an action through unless the car could then not be kept from crashing. docs/safety.md has more.

    `info["intervened"]` says whether it changed the action, and `info["applied_action"]` what the env got.
    The attributes `requested_action` and `applied_action` hold the last step's, and None after a reset.

    grip: the least that the road will offer, as the env's `grip` counts it. By default it is the env's own,
        and its scenario at its worst. An env whose grip is a function needs it.
    """

    def __init__(self, env: gym.Env, grip: float | None = None) -> None:
        gym.utils.RecordConstructorArgs.__init__(self, grip=grip)
        super().__init__(env)
        self._core = core = _guarded_core(env)
        car, sheet = core.worst_car(grip), core.datasheet
        self._worst = car._replace(friction=GRIP_COUNTED * car.friction)
        self.value, self.interventions = find_value(self._worst), 0
        self.requested_action: np.ndarray | None = None
        self.applied_action: np.ndarray | None = None
        self._cars, self._observation = np.array([core.car, self._worst]), np.zeros(sheet.observation_size)
        marks = np.array([sheet.preview_edges, np.zeros(sheet.segments + 1)])
        self._known = self._cars, car.scale**0.5, sheet.action_delay, marks, self._observation
        self._table = self.value.table, np.concatenate(self.value.axes)
        self._noisy, peak = bool(core._fleet.sensor_noise), core._fleet.scenario.peak
        fault = Conditions(steering_gain=peak.steering_gain, steering_offset=peak.steering_offset)
        # The worst car covers neither a steering fault nor queued actions. For those, an action must first
        # suit the car as it would be if the change came now.
        changes, faulty = peak != Conditions() or callable(core._fleet.grip), fault != Conditions()
        exposed = faulty or (changes and sheet.action_delay)
        self._changed = np.array([car_under(car, fault)] * 2) if exposed else None
        self._follows_car = bool(self._noisy or sheet.action_delay or faulty)
        self._steps: float | None = None  # the core's count

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        self.requested_action = self.applied_action = None
        self._take(observation)
        self._decide(0.0, 0.0)  # compiles before the car moves
        return observation, info

    def step(self, action: ArrayLike) -> tuple[np.ndarray, SupportsFloat, bool, bool, dict[str, Any]]:
        if self._steps is None:
            raise gym.error.ResetNeeded("call reset before step")
        (applied, intervened), due = self._decide(*checked_action(action)), self._steps + 1
        observation, reward, terminated, truncated, info = self.env.step(applied)
        self._take(observation)
        # A count of 0 is an automatic reset, which ignores the action.
        if self._steps and (self._steps != due or self._core._fleet.actions.tolist() != [applied.tolist()]):
            raise ValueError(f"a wrapper in {self.env} changes or repeats the filter's actions; {REORDER}")
        if self._noisy and self._steps:
            head = self._observation[:HEAD_SIZE]
            head += SMOOTHING * (self._expected - head)
        self.requested_action, self.applied_action = np.array(action), applied
        self.interventions += intervened
        info["intervened"], info["applied_action"] = intervened, applied
        return observation, reward, terminated, truncated, info

    def _decide(self, steer: float, pedal: float) -> tuple[np.ndarray, bool]:
        steer, pedal, braced = clip(steer, 1.0), clip(pedal, 1.0), False
        if self._changed is not None:
            steer, pedal, braced = guard(self._changed, *self._known[1:], steer, pedal, *self._table)
        steer, pedal, intervened = guard(*self._known, steer, pedal, *self._table)
        if self._noisy:
            self._expected = expect(*self._known, steer, pedal)[:HEAD_SIZE]
        return np.array((steer, pedal), np.float32), braced or intervened

    def _take(self, observation: np.ndarray) -> None:
        """Note what the next decision needs. Any wrapper may change things, so the core is asked."""
        fleet = self._core._fleet
        if observation.tobytes() != fleet.observations.tobytes():
            raise ValueError(f"a wrapper in {self.env} changes the filter's observations; {REORDER}")
        self._observation[:], self._steps = observation, fleet.rows.item(STEPS)
        if self._follows_car:
            car = self._core.true_car
            steering = {"steering_gain": car.steering_gain, "steering_offset": car.steering_offset}
            self._cars[:] = car, self._worst._replace(**steering)

    def plot(self, path: PathLike, curvature: float = 0.0) -> None:
        """Draw the value by speed and course, at three distances from an edge of this curvature."""
        from matplotlib.figure import Figure

        table, axes = self.value
        column = np.abs(axes[CURVATURE] - curvature).argmin()
        figure = Figure((11, 3.6), layout="constrained")
        reach = axes[GAP][-3]
        for panel, row in zip(figure.subplots(1, 3, sharey=True), (2, 4, 6), strict=True):
            values = axes[SPEED], axes[COURSE], table[row, :, :, column]
            colours = panel.contourf(*values, np.linspace(-reach, reach, 31), cmap="RdBu", extend="both")
            panel.contour(*values, [0.0], colors="black")
            panel.set(title=f"{axes[GAP][row]:.2g} m from the edge", xlabel="Speed, m/s", ylim=(-0.3, 1.0))
        figure.axes[0].set_ylabel("Course toward the edge, rad")
        figure.colorbar(colours, ax=figure.axes, label="Value: room kept, m", format="%.2g")
        figure.suptitle(
            f"Safe below the black line, beside an edge of curvature {axes[CURVATURE][column]:.2g} /m"
        )
        save_figure(figure, path, dpi=110)


def _guarded_core(env: gym.Env) -> RandomTrackEnv:
    """The env beneath the wrappers, or the reason why it cannot be kept safe."""
    core = env.unwrapped
    if not isinstance(core, RandomTrackEnv):
        raise ValueError(f"SafetyFilter wraps RandomTrack-v0, not {core}")
    if found := changed_meaning(env):
        raise ValueError(f"{found[0]} changes what the filter's {found[1]} mean; {REORDER}")
    if core.plant is not None:
        raise ValueError("SafetyFilter needs the built-in car's equations, and the env has a plant instead")
    car, sheet = core.car, core.datasheet
    unmodelled = {
        "latency": core.latency,
        "a car with lags": car.steering_lag or car.pedal_lag,
        f"a dt other than {DT}": sheet.dt != DT,
        "measure_vy=False": not sheet.measures_vy,
        "walls": sheet.width,
    }
    if causes := [name for name, present in unmodelled.items() if present]:
        raise ValueError(f"SafetyFilter cannot keep the car safe with {' or '.join(causes)}")
    fleet, delay = core._fleet, core.datasheet.action_delay
    peak, sudden = fleet.scenario.peak, fleet.scenario.onset < delay * core.datasheet.dt
    drops = callable(fleet.grip) or (sudden and min(peak.grip, peak.front_tyres, peak.rear_tyres) < 1)
    for what, value, most in (
        ("an action_delay", delay, MAX_DELAY),
        ("grip that can drop at once and an action_delay", delay * drops, MAX_DELAY_IN_DROP),
        ("a sensor_noise", fleet.sensor_noise, round(MAX_NOISE * min(core.car.scale, 1) ** 0.5, 1)),
        ("a change in steering_gain", abs(peak.steering_gain - 1), MAX_GAIN_FAULT),
        ("a steering_offset", abs(peak.steering_offset), MAX_OFFSET_FAULT),
    ):
        if value > most:
            raise ValueError(
                f"SafetyFilter cannot predict a car with {what} of {value:g}; use at most {most:g}"
            )
    return core
