"""The racing step for an env with a datasheet, whose observations bring the frames and the road."""

from typing import Any, NamedTuple

import numpy as np

from srfgp.agents.tasks.racing import corridor, racer
from srfgp.agents.tasks.racing.actuators import HISTORY, send
from srfgp.agents.tasks.racing.chassis import HEADING, OFFSET, STEERING, VX, VY, YAW_RATE
from srfgp.agents.tasks.racing.equations import RacingEquations
from srfgp.agents.tasks.racing.estimator import Frame
from srfgp.agents.tasks.racing.racer import Racer
from srfgp.agents.tasks.racing.road import write_shape
from srfgp.envs.datasheet import HEAD_SIZE
from srfgp.support.arrays import put
from srfgp.support.jit import formula, hot, kernel

ACTING, LEARNING = range(2)  # of the two runs: that of the row being predicted for, and that of `observe`
NEAR = 6  # segments of curvature that a run keeps, which is more than a step covers
REMEMBERED = HEAD_SIZE + NEAR


class Layout(NamedTuple):
    units: np.ndarray  # of the observation's head
    edges: np.ndarray  # of the preview's segments, in the task's units
    places: np.ndarray  # the fractional segment of each row of the road
    reach: np.ndarray  # m along and across, within which two cars touch
    pending: int  # where the actions that wait start in the observation
    delay: int
    measures_vy: bool


@kernel
class Observer(NamedTuple):
    equations: RacingEquations  # the racer's
    racer: Racer
    layout: Layout
    runs: np.ndarray
    pending: np.ndarray  # (HISTORY, 3) scratch
    lattice: corridor.Lattice
    avoids: bool  # whether it steers round parked cars

    def pose(self, observation: np.ndarray, model: Any, exploring: bool, start: np.ndarray) -> float:
        return _pose(self, observation, model, exploring, start)

    def override(self, start: np.ndarray, exploring: bool, control: np.ndarray) -> bool:
        return racer.follow_guide(self.racer, start, self.runs[ACTING].time, exploring, control)

    def command(self, start: np.ndarray, control: np.ndarray, action: np.ndarray) -> None:
        _command(self, start, control, action)

    def sample(
        self,
        before: np.ndarray,
        action: np.ndarray,
        after: np.ndarray,
        model: Any,
        z: np.ndarray,
        y: np.ndarray,
    ) -> bool:
        run = self.runs[LEARNING]
        _resume(self, before, action)
        sampled = racer.take_frame(self.racer, run, _read(self, run, after), model, True)
        put(z, 0, self.racer.Z[-1])
        put(y, 0, self.racer.Y[-1])
        return sampled

    def observe(self, model: Any, report: np.ndarray, sampled: bool, changed: bool, learning: bool) -> None:
        if sampled:
            racer.learn_limits(self.racer, self.runs[LEARNING], model, report, changed)


@formula
def _is_last(run: Any, observation: np.ndarray) -> bool:
    same = run.frames > 0
    for i in range(REMEMBERED):
        same &= run.observed[i] == observation[i]
    return same


@formula
def _follows(layout: Layout, dt: float, run: Any, observation: np.ndarray) -> bool:
    """Whether a car could have come from the run's last observation to this one in a step."""
    speed = abs(run.velocity[VX]) + 1
    near = run.frames > 0
    for i, reach in ((VX, 0.5 + 20 * dt), (OFFSET, 0.3 + 0.7 * speed * dt), (HEADING, 0.1 + 4 * dt)):
        near &= abs(observation[i] - run.observed[i]) < reach * layout.units[i]
    return near


@hot
def _read(observer: Observer, run: Any, observation: np.ndarray) -> Frame:
    """The frame that follows the run's last. Also remembers the observation."""
    layout, dt, last = observer.layout, observer.equations.chassis.period, run.observed
    units = layout.units
    vx, heading = 0.5 * (last[VX] + observation[VX]) / units[VX], 0.5 * (last[HEADING] + observation[HEADING])
    # The road bends beneath the car: the mean of its bearing over the step, less the mean of the ends'.
    covered = vx * dt * np.cos(heading) / max(1 - last[HEAD_SIZE] * last[OFFSET], 0.2) + 1e-9
    for k in range(NEAR if covered > 0 else 0):
        near, far = min(layout.edges[k] / covered, 1.0), min(layout.edges[k + 1] / covered, 1.0)
        heading -= last[HEAD_SIZE + k] * units[OFFSET] * covered * 0.5 * (far - near) * (1 - far - near)
    moved = (observation[OFFSET] - last[OFFSET]) / units[OFFSET]
    side = (moved - dt * vx * np.sin(heading)) / max(np.cos(heading), 0.3)
    put(last, 0, observation[:REMEMBERED])
    vy = observation[VY] / units[VY] if layout.measures_vy else np.nan
    speed, yaw_rate = observation[VX] / units[VX], observation[YAW_RATE] / units[YAW_RATE]
    return Frame(run.time + dt, speed, vy, yaw_rate, observation[STEERING], side, np.nan)


@formula
def _begin(observer: Observer, run: Any, observation: np.ndarray) -> None:
    run.time = -observer.equations.chassis.period
    racer.begin(observer.racer, run, _read(observer, run, observation))


@hot
def _resume(observer: Observer, before: np.ndarray, action: np.ndarray) -> None:
    run = observer.runs[LEARNING]
    if not _is_last(run, before):
        _begin(observer, run, before)
    acting = before[observer.layout.pending :] if observer.layout.delay else action
    send(run.commands, run.time, acting[0] * observer.equations.chassis.max_steering, acting[1])


@hot
def _pose(
    observer: Observer, observation: np.ndarray, model: Any, exploring: bool, start: np.ndarray
) -> float:
    car, run, chassis = observer.racer, observer.runs[ACTING], observer.equations.chassis
    learning = _is_last(observer.runs[LEARNING], observation)  # if not, nobody calls `observe`
    if _continue(observer, observation, learning):
        racer.take_frame(car, run, _read(observer, run, observation), model, False)
    weight = _survey(observer, observation, exploring and learning, start)
    time, duration = run.time, car.lags.found.latency
    commands = run.commands[:]
    for step in range(observer.layout.delay + 1):  # the latency, and then each action that waits its turn
        racer.look_ahead(car, commands, model, time, duration, start)
        time, duration, commands = time + duration, chassis.period, observer.pending
        if step < observer.layout.delay:
            waiting = observation[observer.layout.pending + 2 * step :]
            put(commands[HISTORY - 1], 0, (-1e9, waiting[0] * chassis.max_steering, waiting[1]))
    return weight


@hot
def _continue(observer: Observer, observation: np.ndarray, learning: bool) -> bool:
    """Bring the acting run up to this observation, or say that it must take the frame itself."""
    runs, chassis, limits = observer.runs, observer.equations.chassis, observer.equations.limits
    run, again = runs[ACTING], _is_last(runs[ACTING], observation)
    follows = _follows(observer.layout, chassis.period, run, observation)
    limits.elapsed = chassis.period / chassis.dt if follows else np.inf
    if learning:
        runs[ACTING] = runs[LEARNING]
    elif not follows:
        _begin(observer, run, observation)
    return follows and not (learning or again)


@hot
def _survey(observer: Observer, observation: np.ndarray, bold: bool, start: np.ndarray) -> float:
    layout, car, run, road = observer.layout, observer.racer, observer.runs[ACTING], observer.equations.road
    unit, chassis = layout.units[OFFSET], observer.equations.chassis
    write_shape(observation[HEAD_SIZE:], len(layout.edges) - 1, layout.places, unit, chassis, road)
    weight = racer.set_limits(car, run, bold, 1e3)
    racer.write_state(run, observation[OFFSET] / unit, observation[HEADING], start)
    count = find_parked(observer, observation) if observer.avoids else 0
    if count:
        corridor.choose_sides(road, count, layout.reach, start, observer.lattice)
        narrow(observer, count)
    if layout.delay:
        waiting = observation[layout.pending :]
        send(run.commands, run.time, waiting[0] * chassis.max_steering, waiting[1])
    return weight


@hot
def find_parked(observer: Observer, observation: np.ndarray) -> int:
    """Write the distance and offset of each parked car in sight into the lattice, and return how many."""
    layout, parked, count = observer.layout, observer.lattice.parked, 0
    slots = observation[layout.pending + 2 * layout.delay :]
    for slot in range(0, len(slots), 2):
        if slots[slot] / layout.units[OFFSET] < 0.999 * layout.edges[-1]:
            put(
                parked[count], 0, (slots[slot] / layout.units[OFFSET], slots[slot + 1] / layout.units[OFFSET])
            )
            count += 1
    return count


@hot
def narrow(observer: Observer, count: int) -> None:
    """Leave only the corridor on the lattice's chosen sides of that many parked cars."""
    corridor.narrow(observer.equations.road, count, observer.layout.reach, observer.lattice)
    racer.draw_line(observer.racer, observer.runs[ACTING].caution)


@hot
def _command(observer: Observer, start: np.ndarray, control: np.ndarray, action: np.ndarray) -> None:
    run, (steering, pedal) = observer.runs[ACTING], racer.commanded(observer.racer, start, control)
    action[0], action[1] = steering / observer.equations.chassis.max_steering, pedal
    if not observer.layout.delay:
        send(run.commands, run.time, steering, pedal)
