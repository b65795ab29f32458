"""From frames of sensor readings to the car's state, and to samples for the model.

Speed and yaw rate are blended with the model's prediction of them. Sideways speed comes from a Kalman filter
on the rear axle, whose slip follows the cornering force by a compliance that the filter learns, plus a
slide. It needs neither the model nor the steering, so neither can talk it into their own mistakes. Each
sensor's noise is measured as the run goes, and with clean sensors the readings pass almost unchanged.
"""

from typing import Any, NamedTuple

import numpy as np

from srfgp.agents.tasks.racing.actuators import HISTORY, SENT_AT, Evidence, actuate, response, send
from srfgp.agents.tasks.racing.chassis import (
    VX,
    VY,
    YAW,
    YAW_ARM,
    YAW_RATE,
    Chassis,
    accelerations,
    midway,
    model_inputs,
)
from srfgp.support.arrays import clamp, put
from srfgp.support.jit import formula, hot, records

TURN, SIDE = 3, 4  # after the three velocities, in `noise`
FIRST_NOISE = 0.03, 0.03, 0.005, 0.003, 0.02  # m/s, m/s, rad/s, rad and m: a good state estimator's
# The sideways filter's states: m left of the reading, m/s left at the rear axle, rad of its slip per m/s²,
# rad of slip beyond that, and m by which that axle is further back than was said.
PLACE, REAR, COMPLIANCE, SLIDE, ARM, STATES = range(6)
COMPLIANCES = 0.002, 0.0065, 0.04  # rad of rear slip per m/s²: slicks, the first guess, and foam or ice
# A run's queue has a row for the end of each recent stage: the velocities (the rear axle's sideways),
# the stage's duration and mean steering and pedal, and the covariance of that sideways speed with the filter.
DEPTH, GATHERED, LINKS = 6, 3, 6
JUMP = 3.5  # deviations, past which a change of pose is put down to the localisation


class Frame(NamedTuple):
    """One reading of the sensors, in the task's units."""

    time: float  # s
    vx: float
    vy: float  # NaN if not measured, like the steering
    yaw_rate: float
    steering: float
    side: float  # m moved to the left since the last frame, across the mean of the two yaws
    turn: float  # rad turned since the last frame, or NaN


def make_runs(count: int, size: int) -> np.ndarray:
    """What is carried from frame to frame within an episode. All zeros is one that has yet to start."""
    return records(
        count,
        frames=0.0,
        time=0.0,  # s, of the last frame
        observed=np.zeros(size),  # by which a task knows that frame again
        measured=np.zeros(3),  # its velocities
        velocity=np.zeros(3),  # vx, vy and yaw rate
        steering=0.0,  # those that act
        pedal=0.0,
        yaw_error=0.0,  # the estimate less the reading
        variances=np.zeros(4),  # of the velocities and the yaw
        sideways=np.zeros(STATES),
        covariance=np.zeros((STATES, STATES)),
        outlying=0.0,  # m by which the last position was too far out to be believed
        noise=np.zeros(5),  # deviations
        residuals=np.zeros(5),  # the last change of each reading that was not predicted
        commands=np.zeros((HISTORY, 3)),
        queue=np.zeros((DEPTH, LINKS + STATES)),
        gathered=np.zeros(3),  # of the present stage: its duration, and the integrals of steering and pedal
        bias=np.zeros(3),  # m/s², the model's recent mean error, in which noise cancels
        fade=0.0,  # share by which cornering has lately fallen short of it
        caution=0.0,
        wariness=0.0,
        proven=0.0,  # m/s²
        watched=0.0,  # s of samples behind those
    )


@hot
def begin(run: Any, frame: Frame, chassis: Chassis, known: Any) -> None:
    """Start an episode. `known` has what earlier ones showed of the sensors and tyres."""
    vy = frame.vy if frame.vy == frame.vy else chassis.rear_axle * frame.yaw_rate
    put(run.velocity, 0, (frame.vx, vy, frame.yaw_rate))
    put(run.measured, 0, run.velocity)
    put(run.noise, 0, known.noise)
    put(run.sideways, 0, (0.0, vy - chassis.rear_axle * frame.yaw_rate, known.compliance, 0.0, known.arm))
    run.steering = frame.steering if frame.steering == frame.steering else 0.0
    run.frames, run.time, run.pedal, run.yaw_error, run.fade = 1.0, frame.time, 0.0, 0.0, 0.0
    doubts = run.noise[SIDE], 0.02 * frame.vx, 0.7 * known.compliance, 0.0, 0.15
    for i in range(STATES):
        run.residuals[i] = run.outlying = 0.0
        for j in range(STATES):
            run.covariance[i, j] = (i == j) * doubts[i] ** 2
    for i in range(4):
        run.variances[i] = run.noise[i] ** 2
    for i in range(3):
        run.gathered[i] = run.bias[i] = 0.0
    for row in range(DEPTH):
        run.queue[row, GATHERED] = 0.0
    _enqueue(run)
    for row in range(HISTORY):
        run.commands[row, SENT_AT] = -2e9
    send(run.commands, -1e9, run.steering, chassis.speed_loop * frame.vx)


@hot
def _acting(run: Any, frame: Frame, chassis: Chassis, found: Any, Z: np.ndarray) -> None:
    """Move the actuators on to this frame, and write the model's input for the time between."""
    duration, speed = frame.time - run.time, 0.5 * (run.velocity[VX] + frame.vx)
    run.steering, run.pedal, steering, pedal = actuate(
        chassis, found, run.commands, run.time, duration, speed, run.steering, run.pedal
    )
    if frame.steering == frame.steering:
        steering += response(duration, found.steering)[1] * (frame.steering - run.steering)
        run.steering = frame.steering
    put(Z[0], 0, model_inputs(chassis, run.velocity, steering, pedal))


@formula
def advance(
    run: Any,
    frame: Frame,
    chassis: Chassis,
    found: Any,
    known: Any,
    slide_rate: float,
    model: Any,
    Z: Any,
    Y: Any,
) -> Evidence:
    """Take in the next frame. Z (1, 5) and Y (1, 3) are scratch."""
    _acting(run, frame, chassis, found, Z)
    model.mean(Z, Y)
    return _filter(run, frame, chassis, known, slide_rate, Z[0], Y[0])


@hot
def _filter(
    run: Any, frame: Frame, chassis: Chassis, known: Any, slide_rate: float, z: np.ndarray, y: np.ndarray
) -> Evidence:
    dt, velocity = frame.time - run.time, run.velocity
    before, readings = (velocity[VX], velocity[VY], velocity[YAW_RATE]), (frame.vx, frame.vy, frame.yaw_rate)
    middle = midway(dt, before, y)
    forward = (frame.vx - run.measured[VX]) / dt - before[VY] * frame.yaw_rate
    for i in range(3):
        change = 2 * (middle[i] - before[i])
        change = change if abs(change) < np.inf else 0.0
        if readings[i] == readings[i]:
            _listen(run, known, i, readings[i] - run.measured[i] - change)
            run.measured[i] = readings[i]
        if i != VY:  # the model's errors are its process noise
            doubt = (known.deviation[i] ** 2 + (3 * run.bias[i]) ** 2) / (YAW_ARM**2 if i == YAW else 1.0)
            velocity[i] += change + _gain(run, i, doubt * dt * max(chassis.dt, dt**3 / chassis.dt**2)) * (
                readings[i] - before[i] - change
            )
    yaw_error = run.yaw_error
    if frame.turn == frame.turn:
        surprise = frame.turn - 0.5 * dt * (before[YAW_RATE] + velocity[YAW_RATE])
        _listen(run, known, TURN, surprise)
        drift = (run.noise[YAW_RATE] ** 2 + (0.3 * (velocity[YAW_RATE] - before[YAW_RATE])) ** 2) * dt * dt
        most = JUMP * np.sqrt(run.variances[TURN] + drift + run.noise[TURN] ** 2)
        run.yaw_error = (1 - _gain(run, TURN, 4 * drift)) * clamp(yaw_error - surprise, -most, most)
    _filter_sideways(run, frame, chassis, known, slide_rate, before, 0.5 * (yaw_error + run.yaw_error))
    for i in range(3):
        run.gathered[i] += dt * (1.0, z[3], z[4])[i]
    speed, compliance = 0.5 * (before[VX] + velocity[VX]), run.sideways[COMPLIANCE]
    evidence = Evidence(
        run.time, dt, speed, run.frames == 1, frame.steering, frame.yaw_rate, forward, compliance
    )
    run.time, run.frames = frame.time, run.frames + 1
    return evidence


@formula
def _listen(run: Any, known: Any, sensor: int, residual: float) -> None:
    """Follow the median of a reading's second differences, which is 1.65 deviations for white noise."""
    louder = abs(residual - run.residuals[sensor]) > 1.65 * run.noise[sensor]
    factor = 1.02 + 0.3 / (1 + max(known.frames, run.frames) / 20)
    run.noise[sensor] = max(
        run.noise[sensor] * (factor if louder else 1 / factor), 0.02 * FIRST_NOISE[sensor]
    )
    run.residuals[sensor] = residual


@formula
def _gain(run: Any, sensor: int, growth: float) -> float:
    variance = run.variances[sensor] + growth
    gain = variance / (variance + run.noise[sensor] ** 2)
    run.variances[sensor] = (1 - gain) * variance
    return gain


@formula
def _filter_sideways(
    run: Any, frame: Frame, chassis: Chassis, known: Any, slide_rate: float, before: Any, yaw_error: float
) -> None:
    s, P, dt = run.sideways, run.covariance, frame.time - run.time
    vx, yaw_rate = 0.5 * (before[VX] + run.velocity[VX]), 0.5 * (before[YAW_RATE] + run.velocity[YAW_RATE])
    speed, swing = max(vx, 1.0), run.velocity[YAW_RATE] - before[YAW_RATE]
    # The rear's sideways speed settles at −speed (compliance · speed · yaw rate + slide) + arm · yaw rate.
    gain, share = response(dt, s[COMPLIANCE] * speed)
    pull = 0.0, -gain, -gain * speed * speed * yaw_rate, -gain * speed, gain * yaw_rate  # of each state
    fading = 1 / (1 + dt)
    coasting = dt * (s[REAR] + chassis.rear_axle * yaw_rate + vx * (yaw_error - swing * dt / 12))
    surprise = frame.side - coasting
    _transition(s, pull, dt, share, fading)
    for i in range(STATES):
        _transition(P[i], pull, dt, share, fading)
    for i in range(STATES):
        _transition(P[:, i], pull, dt, share, fading)
    for row in range(DEPTH):
        _transition(run.queue[row, LINKS:], pull, dt, share, fading)
    s[PLACE] += dt * (chassis.rear_axle * yaw_rate + vx * (yaw_error - swing * dt / 12)) - frame.side
    slip = max(abs(s[REAR]) / speed, s[COMPLIANCE] * abs(speed * yaw_rate))
    kick = (0.3 * chassis.rear_axle * swing) ** 2 + 0.005 * dt  # inertia is known only roughly
    P[PLACE, PLACE] += (vx * dt) ** 2 * run.variances[TURN] + kick * dt * dt / 3
    P[REAR, REAR] += kick
    P[COMPLIANCE, COMPLIANCE] += (0.05 * s[COMPLIANCE]) ** 2 * dt
    P[SLIDE, SLIDE] += (slide_rate * (0.005 + slip)) ** 2 * dt
    if frame.vy == frame.vy:
        seen, noise = REAR, run.noise[VY]
        error = frame.vy - chassis.rear_axle * run.velocity[YAW_RATE] - s[REAR]
    else:
        _listen(run, known, SIDE, surprise)
        seen, noise, error = PLACE, run.noise[SIDE], -s[PLACE]
    variance = P[seen, seen] + noise * noise
    believed = clamp(error, -JUMP * np.sqrt(variance), JUMP * np.sqrt(variance))
    outlying = (error - believed) * (seen == PLACE)
    if outlying and outlying * run.outlying <= 0:  # the first in a row says nothing of the speed
        believed = 0.0
    run.outlying = outlying
    column = P[0, seen], P[1, seen], P[2, seen], P[3, seen], P[4, seen]
    for i in range(STATES):
        s[i] += column[i] / variance * believed
        for j in range(STATES):
            P[i, j] -= column[i] * column[j] / variance
    for row in range(DEPTH):  # hindsight: the same reading corrects the stages before
        link = run.queue[row, LINKS + seen] / variance
        run.queue[row, VY] += link * believed
        for j in range(STATES):
            run.queue[row, LINKS + j] -= link * column[j]
    if believed != error:  # a jump, or a slide that the next frames will confirm
        s[seen] += error - believed
        P[SLIDE, SLIDE] *= 2
    if seen == REAR:
        for i in range(STATES):
            s[PLACE] = P[PLACE, i] = P[i, PLACE] = 0.0
    s[COMPLIANCE] = clamp(s[COMPLIANCE], COMPLIANCES[0], COMPLIANCES[2])
    run.velocity[VY] = s[REAR] + chassis.rear_axle * run.velocity[YAW_RATE]


@formula
def _transition(s: np.ndarray, pull: Any, dt: float, share: float, fading: float) -> None:
    change = pull[REAR] * s[REAR] + pull[COMPLIANCE] * s[COMPLIANCE] + pull[SLIDE] * s[SLIDE]
    change += pull[ARM] * s[ARM]
    s[PLACE] += dt * (s[REAR] + share * change)
    s[REAR] += change
    s[SLIDE] *= fading


@formula
def _enqueue(run: Any) -> None:
    for row in range(DEPTH - 1):
        put(run.queue[row], 0, run.queue[row + 1])
    last, duration = run.queue[DEPTH - 1], run.gathered[0]
    put(last, 0, (run.velocity[VX], run.sideways[REAR], run.velocity[YAW_RATE]))
    put(
        last, GATHERED, (duration, run.gathered[1] / (duration + 1e-12), run.gathered[2] / (duration + 1e-12))
    )
    put(last, LINKS, run.covariance[REAR])
    put(run.gathered, 0, (0.0, 0.0, 0.0))


@hot
def take_sample(run: Any, frame: Frame, chassis: Chassis, z: np.ndarray, y: np.ndarray) -> bool:
    """Once about a stage has passed since the last, write the model's input and output for a stage.

    The less well the sideways speed is measured, the older that stage: later readings then smooth it.
    """
    if run.gathered[0] < chassis.dt - 0.5 * chassis.period:
        return False
    _enqueue(run)
    age = (
        DEPTH - 2
        if frame.vy != frame.vy
        else 2
        if run.noise[VY] > 0.5 * FIRST_NOISE[VY] and run.frames > 20
        else 0
    )
    first, last = run.queue[DEPTH - 2 - age], run.queue[DEPTH - 1 - age]
    if not 0 < last[GATHERED] < 1.5 * chassis.dt:
        return False
    before = first[VX], first[VY] + chassis.rear_axle * first[YAW_RATE], first[YAW_RATE]
    after = last[VX], last[VY] + chassis.rear_axle * last[YAW_RATE], last[YAW_RATE]
    put(z, 0, model_inputs(chassis, before, last[GATHERED + 1], last[GATHERED + 2]))
    put(y, 0, accelerations(last[GATHERED], before, after))
    return True
