"""`Driver`'s whole step, as one compiled call."""

import math
from typing import Any, NamedTuple

import numpy as np

from srfgp.agents import step
from srfgp.agents.driver import memory, poses
from srfgp.agents.driver.poses import FRESH, INPUTS, LOST, OUTSIDE, SIDEWAYS, TIME, YAW, YAW_RATE, X, Y
from srfgp.agents.tasks.racing import racer
from srfgp.agents.tasks.racing.actuators import FULL_PEDAL, send
from srfgp.agents.tasks.racing.actuators import WATCH as WATCH_TIME
from srfgp.agents.tasks.racing.chassis import LAST_PEDAL, VX
from srfgp.agents.tasks.racing.equations import RacingEquations
from srfgp.agents.tasks.racing.racer import Racer
from srfgp.agents.tasks.racing.road import BEARING, CURVATURE, GRIP, LEFT, RIGHT, SPACING, fit_body
from srfgp.envs.tracks import geometry
from srfgp.support.arrays import clamp, put
from srfgp.support.jit import formula, hot, kernel, record

STATUSES = "driving", "stopping", "stopped", "off track", "stale", "not finite"
DRIVING, STOPPING, STOPPED, OFF_TRACK, STALE, NOT_FINITE = range(len(STATUSES))
DRIVE, WATCH = range(2)  # modes: give a command, or take note of another controller's
STALE_AFTER = 0.25  # real s since the last believed pose
BRAKE = 0.3, 0.6  # pedal, while the car can still be steered along the road, and when it cannot
STOP_SHARE = 0.5  # of the braking that the car is known to have
WALK = 2.0  # m/s, below which a stopping car just brakes
GOVERNOR = 0.5  # pedal per m/s below the speed cap


def make_orders(max_speed: float) -> Any:
    return record(
        max_speed=max_speed,  # m/s
        stop=0.0,
        cap=np.inf,  # in the task's units, while stopping
        braking=0.0,  # the least pedal that the brake gets at this step
        commanded=-np.inf,  # the task's time of the last command
    )


@kernel
class Pilot(NamedTuple):
    equations: RacingEquations  # the racer's
    racer: Racer
    runs: np.ndarray  # of one
    table: np.ndarray  # the track's
    grips: np.ndarray  # what `memory` holds of each stretch
    place: Any
    orders: Any
    inputs: np.ndarray  # (INPUTS,)
    outputs: np.ndarray  # (2,): steering and drive
    located: np.ndarray  # (INPUTS,) scratch: the inputs at the body's centre
    pose_ahead: float  # m from the body's centre to the point that poses describe

    def pose(self, observation: np.ndarray, model: Any, exploring: bool, start: np.ndarray) -> float:
        car, run, place, chassis = self.racer, self.runs[0], self.place, self.equations.chassis
        now = place.clock * chassis.second
        self.equations.limits.elapsed = (now - self.orders.commanded) / chassis.dt
        _write_road(self)
        weight = racer.set_limits(
            car, run, True, min(self.orders.cap, 0.99 * self.orders.max_speed * chassis.second)
        )
        racer.write_state(run, place.offset * chassis.second**2, place.heading, start)
        racer.look_ahead(car, run.commands, model, run.time, now - run.time + car.lags.found.latency, start)
        return weight

    def override(self, start: np.ndarray, exploring: bool, control: np.ndarray) -> bool:
        return racer.follow_guide(self.racer, start, self.runs[0].time, self.orders.cap == np.inf, control)

    def command(self, start: np.ndarray, control: np.ndarray, action: np.ndarray) -> None:
        _command(self, start, control)

    def sample(
        self,
        before: np.ndarray,
        action: np.ndarray,
        after: np.ndarray,
        model: Any,
        z: np.ndarray,
        y: np.ndarray,
    ) -> bool:
        run, tracking = self.runs[0], self.located[TIME] - self.place.pose[TIME] < LOST
        frame = poses.believe(self.place, self.equations.chassis, self.located)
        if not (tracking and run.frames):
            racer.begin(self.racer, run, frame)
            self.orders.commanded = -np.inf
            return False
        sampled = racer.take_frame(self.racer, run, frame, model, True)
        put(z, 0, self.racer.Z[-1])
        put(y, 0, self.racer.Y[-1])
        return sampled

    def observe(self, model: Any, report: np.ndarray, sampled: bool, changed: bool, learning: bool) -> None:
        if sampled:
            memory.remember(self.grips, self.table, self.place, self.runs[0], self.racer, self.equations.road)
            racer.learn_limits(self.racer, self.runs[0], model, report)


@hot
def drive(
    mode: int,
    pilot: Pilot,
    learner: Any,
    model: Any,
    risk: Any,
    planner: Any,
    work: Any,
    acting: Any,
    learning: Any,
) -> int:
    """Turn `pilot.inputs` into `pilot.outputs`, and return a status. WATCH takes the outputs as given."""
    place, run, orders, chassis = pilot.place, pilot.runs[0], pilot.orders, pilot.equations.chassis
    if not _locate(pilot):
        pilot.outputs[1] = 0.0 if chassis.speed_loop else -BRAKE[1]
        return NOT_FINITE
    kind = poses.sort_pose(place, run, chassis, pilot.table, pilot.located)
    if kind == FRESH:
        step.absorb(1, pilot, learner, model, learning)
    age = place.clock - place.pose[TIME]
    status = (
        OFF_TRACK
        if kind == OUTSIDE
        else STALE
        if age > STALE_AFTER + chassis.period / chassis.second
        else DRIVING
    )
    if mode == WATCH:
        _send(pilot, pilot.outputs[0], pilot.outputs[1])
    elif not age < LOST:
        _send(pilot, pilot.outputs[0], 0.0 if chassis.speed_loop else -BRAKE[1])
    else:
        orders.braking = BRAKE[0] * (status != DRIVING)
        if orders.stop or status == STALE:
            slowing = STOP_SHARE * pilot.racer.known.braking * chassis.period
            orders.cap = max(min(orders.cap, run.velocity[VX]) - slowing, 0.0)
        else:
            orders.cap = np.inf
        step.act(step.EXPLORING, pilot, model, risk, planner, work, acting)
    if status == DRIVING and orders.stop:
        return STOPPED if abs(run.velocity[VX]) < 0.1 * WALK else STOPPING
    return status


@formula
def _locate(pilot: Pilot) -> bool:
    """Say whether the inputs are finite, and if so move the clock and write them as at the body's centre."""
    given, pose, chassis = pilot.inputs, pilot.located, pilot.equations.chassis
    for i in range(INPUTS):
        if not (
            abs(given[i]) < (1e18, 1e9, 1e9, 1e9, 1e3, 1e3, 1e3, 1e1)[i]
            or (i >= SIDEWAYS and math.isnan(given[i]))
        ):
            return False
    put(pose, 0, given)
    pose[TIME] = poses.tick(pilot.place, given[TIME], chassis.period / chassis.second)
    pose[X] -= pilot.pose_ahead * math.cos(pose[YAW])
    pose[Y] -= pilot.pose_ahead * math.sin(pose[YAW])
    pose[SIDEWAYS] -= pilot.pose_ahead * pose[YAW_RATE]
    return True


@hot
def _write_road(pilot: Pilot) -> None:
    """Each row's curvature and widths are means over the half spacing to each side of it."""
    table, place, road, chassis = pilot.table, pilot.place, pilot.equations.road, pilot.equations.chassis
    metre, direction = 1 / chassis.second**2, place.direction
    stride, cells = direction * SPACING * metre, len(table) - 1
    lap = table[cells, geometry.DISTANCE]
    last = _integrals(table, lap, place.distance - 0.5 * stride)
    first = _integrals(table, lap, place.distance)[0]
    left, right = (LEFT, RIGHT) if direction > 0 else (RIGHT, LEFT)
    for row in range(len(road)):
        here = place.distance + row * stride
        turned, left_area, right_area = _integrals(table, lap, here + 0.5 * stride)
        road[row, CURVATURE] = (turned - last[0]) * (1 / SPACING)
        road[row, left] = (left_area - last[1]) * (1 / (stride * metre))
        road[row, right] = (right_area - last[2]) * (1 / (stride * metre))
        road[row, BEARING] = 0.5 * (turned + last[0]) - first
        road[row, GRIP] = pilot.grips[memory.stretch(pilot.grips, lap, here)]
        fit_body(road[row], chassis)
        last = turned, left_area, right_area


@formula
def _integrals(table: np.ndarray, lap: float, distance: float) -> tuple[float, float, float]:
    """Of the curvature and of the two widths, up to `distance` on any lap."""
    (node, fraction), laps = geometry.cell_at(table, distance), np.floor(distance / lap)
    turn = table[-1, geometry.HEADING] - table[0, geometry.HEADING]
    return (
        geometry.linear(table, node, fraction, geometry.HEADING) + laps * turn,
        geometry.linear(table, node, fraction, geometry.LEFT_AREA) + laps * table[-1, geometry.LEFT_AREA],
        geometry.linear(table, node, fraction, geometry.RIGHT_AREA) + laps * table[-1, geometry.RIGHT_AREA],
    )


@hot
def _command(pilot: Pilot, start: np.ndarray, control: np.ndarray) -> None:
    orders, chassis, speed = pilot.orders, pilot.equations.chassis, start[VX]
    steering, pedal = racer.commanded(pilot.racer, start, control)
    if orders.braking or (orders.cap < WALK and speed < WALK):
        pedal = min(pedal, -BRAKE[0])
    if chassis.speed_loop:
        found = pilot.racer.lags.found
        gain = found.gains[int(pedal > 0)] if found.watched > WATCH_TIME else 1.0
        # The loop acts on the speed halfway through the time for which this command holds.
        meeting = speed + FULL_PEDAL * (0.5 * chassis.period * pedal - found.lead * start[LAST_PEDAL])
        target = (meeting + pedal / gain / chassis.speed_loop) / chassis.second
        halt = orders.cap < WALK and speed < WALK
        _send(pilot, steering, 0.0 if halt else clamp(target, 0.0, orders.max_speed))
    else:  # the plan's cap is soft, so a governor keeps to it, with the pedal's lag allowed for
        lag = 1 + 6 * (pilot.racer.lags.found.pedal + chassis.period)
        _send(
            pilot,
            steering,
            min(pedal, max(GOVERNOR / lag * (0.995 * orders.max_speed * chassis.second - speed), -0.2)),
        )


@formula
def _send(pilot: Pilot, steering: float, drive: float) -> None:
    chassis, now = pilot.equations.chassis, pilot.place.clock * pilot.equations.chassis.second
    pilot.outputs[0], pilot.outputs[1], pilot.orders.commanded = steering, drive, now
    send(
        pilot.runs[0].commands,
        now,
        steering,
        drive * chassis.second * chassis.speed_loop if chassis.speed_loop else drive,
    )
