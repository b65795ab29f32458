"""A racing step, whatever the frames and the road come from: estimate, learn, pose and command."""

from typing import Any, NamedTuple

import numpy as np

from srfgp.agents.models.base import DEVIATION
from srfgp.agents.planners.stages import Course
from srfgp.agents.planners.work import make_course, write_control, write_guess
from srfgp.agents.tasks.racing import estimator, line
from srfgp.agents.tasks.racing.actuators import WATCH, Lags, actuate, identify, make_lags, response
from srfgp.agents.tasks.racing.chassis import (
    FORWARD,
    LAST_PEDAL,
    PEDAL,
    STEERING,
    STEERING_CHANGE,
    VX,
    VY,
    Chassis,
    model_inputs,
)
from srfgp.agents.tasks.racing.envelope import make_known, note_sample, profile_limits, write_limits
from srfgp.agents.tasks.racing.equations import RacingEquations, make_limits
from srfgp.agents.tasks.racing.estimator import ARM, COMPLIANCE, FIRST_NOISE, PLACE, Frame
from srfgp.agents.tasks.racing.probe import PROBE_EVERY, PROBES, probe
from srfgp.agents.tasks.racing.road import COLUMNS
from srfgp.agents.tasks.racing.trust import doubt, take_caution
from srfgp.agents.tasks.racing.tuning import PERIOD, STEERING_RATE, Tuning, Weights
from srfgp.support.arrays import clamp, put
from srfgp.support.jit import formula, hot

DITHER = 0.5, 0.4  # share of each control's range
DITHER_RATES = 1.7, 1.1, 0.45  # rad per stage: each control's, and a slow one that tells a lag from a latency
CATCH = 0.33  # rad of steering that it takes to catch a slide, which a slow servo adds to the lag
UNSEEN_SPEED = 20.0  # m/s at the end of the road that is known


class Racer(NamedTuple):
    equations: RacingEquations
    tuning: Tuning
    known: Any
    lags: Lags
    bounds: np.ndarray  # (2, 2), of the control
    nodes: np.ndarray  # of the racing line
    line: np.ndarray  # scratch, like the rest
    guess: Course
    Z: np.ndarray
    Y: np.ndarray
    V: np.ndarray


def make_racer(chassis: Chassis, tuning: Tuning, weights: Weights, rows: int) -> Racer:
    ratio = chassis.dt / PERIOD
    horizon = max(round(tuning.look_ahead / chassis.dt), int(tuning.least_horizon))
    weights = weights.adapted(ratio, min(chassis.steering_rate / STEERING_RATE, 1.0))
    road, nodes = np.zeros((rows, COLUMNS)), line.node_rows(rows)
    most = np.array([chassis.steering_rate * chassis.dt, 1.0])
    return Racer(
        RacingEquations(road, make_limits(), chassis, weights, horizon, max(round(ratio), 1)),
        tuning,
        make_known(tuning, chassis.second),
        make_lags(),
        np.array([-most, most]),
        nodes,
        np.zeros((line.ROWS, len(nodes))),
        make_course(1, 8, 2),
        *(np.zeros((PROBES, size)) for size in (5, 3, 3)),
    )


@formula
def begin(racer: Racer, run: Any, frame: Frame) -> None:
    estimator.begin(run, frame, racer.equations.chassis, racer.known)
    run.caution, run.wariness, run.watched = 0.0, racer.known.wariness, 0.0
    run.proven = racer.tuning.first_seen


@hot
def take_frame(racer: Racer, run: Any, frame: Frame, model: Any, learning: bool) -> bool:
    """Update the run's estimate and caution. Say whether that left a sample in the last rows of Z and Y.

    The first row of Y then has the model's prediction of it.
    """
    chassis, tuning, known, (Z, Y) = racer.equations.chassis, racer.tuning, racer.known, (racer.Z, racer.Y)
    found = racer.lags.found
    evidence = estimator.advance(run, frame, chassis, found, known, tuning.slide_rate, model, Z[:1], Y[:1])
    if learning:
        identify(chassis, racer.lags, run.commands, evidence)
        known.frames, known.compliance, known.arm = (
            known.frames + 1,
            run.sideways[COMPLIANCE],
            run.sideways[ARM],
        )
        slowness = max(1 / (found.agility * chassis.steering_rate) - 1 / STEERING_RATE, 0.0)
        known.lag, known.agility = found.latency + found.steering + CATCH * slowness, found.agility
        if frame.vy == frame.vy:  # a noisy reading takes time to be believed
            known.lag = max(known.lag, tuning.noise_lag * min(run.noise[VY] / FIRST_NOISE[VY], 1.5))
        put(known.noise, 0, run.noise)
    if not estimator.take_sample(run, frame, chassis, Z[-1], Y[-1]):
        return False
    model.mean(Z[-1:], Y[:1])
    take_caution(run, tuning, chassis.dt, known, Y[-1], Y[0])
    return (frame.steering == frame.steering and not chassis.speed_loop) or found.watched > WATCH


@hot
def learn_limits(racer: Racer, run: Any, model: Any, report: np.ndarray) -> None:
    """After the model has learned the last sample."""
    chassis, tuning, known = racer.equations.chassis, racer.tuning, racer.known
    known.samples += (
        known.samples >= tuning.dither_steps or run.velocity[VX] > 0.5 * racer.equations.weights.crawl
    )
    put(known.deviation, 0, report[DEVIATION])
    note_sample(known, tuning, chassis.dt, run, racer.Z[-1], racer.Y[0])
    if int(known.samples) % PROBE_EVERY == 0:
        probe(known, tuning, chassis, model, racer.Z, racer.Y, racer.V)


@hot
def set_limits(racer: Racer, run: Any, bold: bool, cap: float) -> float:
    """Renew the equations' limits and the line on their road. Return the weight of risk."""
    (_, limits, chassis, weights, _, _), tuning, found = racer.equations, racer.tuning, racer.lags.found
    write_limits(
        racer.known,
        tuning,
        chassis,
        weights.speed_allowance,
        doubt(run, tuning, racer.known.lag),
        bold,
        limits,
    )
    limits.cap, limits.crawl = cap, min(weights.crawl, 0.6 * cap)
    commands = max(chassis.dt / chassis.period, 1.0)  # in a stage
    limits.steering_share = (0.5 * (commands - 1) + response(chassis.period, found.steering)[1]) / commands
    limits.agility, limits.steering_share = found.agility, found.agility * limits.steering_share
    limits.pedal_gain, share = response(chassis.dt, found.pedal)
    limits.pedal_share = limits.pedal_gain * share
    draw_line(racer, run)
    return tuning.risk_weight * chassis.dt / PERIOD * (1.0 if bold else tuning.careful_risk)


@hot
def draw_line(racer: Racer, run: Any) -> None:
    equations, tuning = racer.equations, racer.tuning
    cornering, braking, cap = profile_limits(
        racer.known, tuning, equations.chassis.dt, run.proven, doubt(run, tuning, racer.known.lag)
    )
    limits = line.Limits(
        cornering,
        braking,
        min(cap, 200.0),
        racer.known.fastest_corner,
        tuning.unproven_share,
        UNSEEN_SPEED,
        tuning.line_margin,
    )
    line.write_line(equations.road, racer.nodes, limits, racer.line)


@formula
def write_state(run: Any, offset: float, heading: float, start: np.ndarray) -> None:
    """The estimate at the last frame, whose readings put the car at this offset and heading."""
    put(start, 0, run.velocity)
    put(
        start, STEERING, (run.steering, offset + run.sideways[PLACE], heading + run.yaw_error, 0.0, run.pedal)
    )


@hot
def look_ahead(
    racer: Racer, commands: np.ndarray, model: Any, time: float, duration: float, x: np.ndarray
) -> None:
    """Move the state at `time` on, in place, by the commands that are on their way."""
    equations, chassis = racer.equations, racer.equations.chassis
    steps = int(np.ceil(duration / chassis.dt - 0.2)) if duration > 0.2 * chassis.dt else int(duration > 1e-4)
    for step in range(steps):
        dt = duration / steps
        steering, pedal, steered, driven = actuate(
            chassis, racer.lags.found, commands, time + step * dt, dt, x[VX], x[STEERING], x[LAST_PEDAL]
        )
        put(racer.Z[0], 0, model_inputs(chassis, x, steered, driven))
        model.mean(racer.Z[:1], racer.Y[:1])
        if abs(racer.Y[0, FORWARD]) < np.inf:
            put(x, 0, equations.moved(dt, x, racer.Y[0], steering, pedal))


@hot
def follow_guide(racer: Racer, start: np.ndarray, time: float, exploring: bool, control: np.ndarray) -> bool:
    """Write the guide's control while the model is empty, and whenever the car has all but stopped."""
    unlearned, chassis = racer.known.samples < racer.tuning.dither_steps, racer.equations.chassis
    if not unlearned and start[VX] > 0.5 * max(racer.equations.limits.crawl, 1.0):
        return False
    write_guess(racer.equations, start, racer.guess)
    write_control(racer.guess, start, racer.bounds, control)
    for j in range(
        2 if unlearned and exploring and racer.equations.limits.cap > racer.equations.weights.crawl else 0
    ):
        phase = time / chassis.dt
        wave = np.cos(DITHER_RATES[j] * phase) + 0.5 * np.sin(DITHER_RATES[2] * (1 + 0.4 * j) * phase)
        control[j] = clamp(
            control[j] + DITHER[j] * racer.bounds[1, j] * wave, racer.bounds[0, j], racer.bounds[1, j]
        )
    control[PEDAL] = clamp(
        control[PEDAL], -racer.equations.limits.most_brake, racer.equations.limits.most_drive
    )
    return True


@formula
def commanded(racer: Racer, start: np.ndarray, control: np.ndarray) -> tuple[float, float]:
    """The steering in rad that makes the wheels turn as planned despite their lag, and the pedal."""
    chassis = racer.equations.chassis
    change = racer.lags.found.agility * control[STEERING_CHANGE] * min(chassis.period / chassis.dt, 1.0)
    steering = start[STEERING] + change / response(chassis.period, racer.lags.found.steering)[0]
    return clamp(steering, -chassis.max_steering, chassis.max_steering), control[PEDAL]
