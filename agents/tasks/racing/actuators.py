"""From commands to the steering and pedal that act: a latency, then a first-order lag each.

They are identified by trying a grid of latencies and lags at once. Each pair turns the commands into what
would have acted, and is scored by how well that explains the car's response in a small regression of its
own. The regressors come from the commands alone, so sensor noise does not bias it. Both sides pass through
one band filter, which removes noise above and slow misfit below.
"""

from typing import Any, NamedTuple

import numpy as np

from srfgp.agents.tasks.racing.chassis import Chassis
from srfgp.agents.tasks.racing.tuning import WHEELBASE
from srfgp.support.arrays import clamp
from srfgp.support.jit import formula, hot, record

HISTORY = 32  # commands: the longest latency at 100 Hz, with room for late frames
SENT_AT, STEER, DRIVE = range(3)  # columns of a run's commands, which are oldest first
# In real seconds, since lags do not shrink with the car.
LATENCIES = np.array([0, 10, 20, 30, 40, 50, 60, 75, 90, 110, 140, 180]) / 1000
LAGS = np.array([0, 12, 25, 40, 60, 85, 120, 170]) / 1000
AGILITIES = np.array([1.0, 0.55, 0.3])  # shares of the steering rate, where that is only a guess
RARITY = 0.44  # s of lag that are as unlikely as a slow servo. A coarse one can look slow in a small dither.
SLOW_SERVO = 0.45  # a share that noise does not suggest
PEDALS = len(AGILITIES)  # the grid after theirs
WATCH = 1.5  # s of motion that it takes to tell all this from the car's response alone
FULL_PEDAL = 8.0  # m/s², behind a speed loop
BAND = 0.025, 0.2  # s, the time constants of the filter
GENTLE = 2.0, 8.0  # m/s² of cornering and m/s, past which the tyres hide what the steering does
MEMORY = 30.0  # s of evidence over which the evidence fades
SHARPNESS = 40.0  # the most independent samples that the evidence is taken to be worth, as errors persist
# Rows of a grid: what acts, the yaw rate that follows, two filters for each of the three signals,
# the sums of their products, and what is left unexplained.
VALUE, TURNING, FAST, SLOW, SUMS, SCORE, ROWS = 0, 1, 2, 5, 8, 14, 15


class Lags(NamedTuple):
    found: Any  # the best guesses in the task's seconds, and how long they have been watched
    grids: np.ndarray  # (PEDALS + 1, latencies, ROWS, lags)


def make_lags() -> Lags:
    found = record(
        latency=0.0,
        steering=0.0,
        pedal=0.0,
        lead=0.0,  # by which the pedal's latency is the shorter
        watched=0.0,
        agility=1.0,
        cornering=0.0,
        compliance=0.0,
        gains=np.ones(2),
    )
    return Lags(found, np.zeros((PEDALS + 1, len(LATENCIES), ROWS, len(LAGS))))


@formula
def _rise(x: Any) -> Any:
    """About (exp(x) − 1) / x, without the cost of an exponential."""
    return 1 + x * (1 / 2 + x * (1 / 6 + x * (1 / 24)))


@formula
def response(duration: float, lag: float) -> tuple[float, float]:
    """The share of a step that a lag follows in `duration`, and the share of that which acts on average."""
    x = min(duration / (lag + 1e-9), 1e6) + 1e-6
    rise = _rise(x)
    return x * rise / (1 + x * rise), 1 + (1 - rise) / (x * rise)


@formula
def _respond(value: float, command: float, duration: float, lag: float, rate: float) -> tuple[float, float]:
    """The value after `duration`, and its integral."""
    gain, share = response(duration, lag)
    change = clamp(gain * (command - value), -rate * duration, rate * duration)
    return value + change, (value + share * change) * duration


@formula
def send(commands: np.ndarray, time: float, steering: float, drive: float) -> None:
    """Note a command. One sent no later than the last replaces it."""
    if time > commands[HISTORY - 1, SENT_AT]:
        for row in range(HISTORY - 1):
            for column in range(3):
                commands[row, column] = commands[row + 1, column]
    last = commands[HISTORY - 1]
    last[SENT_AT], last[STEER], last[DRIVE] = time, steering, drive


@formula
def _in_force(commands: np.ndarray, time: float, end: float) -> tuple[int, float]:
    """The row of the command that holds at `time`, and until when, up to `end`."""
    row = HISTORY - 1
    while row and commands[row, SENT_AT] > time + 1e-7:
        end, row = min(end, commands[row, SENT_AT]), row - 1
    return row, end


@formula
def _asked(chassis: Chassis, drive: float, speed: float) -> float:
    """The pedal, or what stands for it behind a speed loop, before that loop's gains."""
    return clamp(drive - chassis.speed_loop * speed, -4.0, 4.0)


@hot
def actuate(
    chassis: Chassis,
    found: Any,
    commands: np.ndarray,
    time: float,
    duration: float,
    speed: float,
    steering: float,
    pedal: float,
) -> tuple[float, float, float, float]:
    """The steering and pedal `duration` after `time`, from their values then, and their means meanwhile."""
    steered = driven = 0.0
    now, end = time - found.latency, time - found.latency + duration
    while now < end - 1e-7:
        row, until = _in_force(commands, now, end)
        rate = found.agility * chassis.steering_rate
        steering, part = _respond(steering, commands[row, STEER], until - now, found.steering, rate)
        now, steered = until, steered + part
    now, end = end + found.lead - duration, end + found.lead
    while now < end - 1e-7:
        row, until = _in_force(commands, now, end)
        asked = _asked(chassis, commands[row, DRIVE], speed)
        asked = clamp(asked * found.gains[int(asked > 0)], -1.5, 1.5)
        pedal, part = _respond(pedal, asked, until - now, found.pedal, 1e9)
        now, driven = until, driven + part
    return steering, pedal, steered / duration, driven / duration


class Evidence(NamedTuple):
    """What the car did between two frames."""

    time: float  # s, of the first
    duration: float
    speed: float
    fresh: bool  # whether no frames came before
    steering: float  # rad at the second, or NaN if not measured
    yaw_rate: float  # at the second
    forward: float  # m/s²
    compliance: float  # rad of slip per m/s², which sets how slowly the yaw rate follows the steering


@hot
def identify(chassis: Chassis, lags: Lags, commands: np.ndarray, seen: Evidence) -> None:
    found, real = lags.found, seen.duration / chassis.second
    found.watched += real * (seen.speed > 2.0)
    fast, slow = response(real, BAND[0])[0], response(real, BAND[1])[0]
    if seen.fresh:
        fast = slow = 1.0
    measured = seen.steering == seen.steering
    found.cornering = max(abs(seen.speed * seen.yaw_rate), found.cornering * (1 - slow))
    following = response(seen.duration, seen.compliance * max(seen.speed, 1.0))[0]
    gentle = 1 / (1 + (found.cornering / GENTLE[0]) ** 4 + (seen.speed / GENTLE[1]) ** 6)
    gentle *= 0.003 + 1 / (
        1 + (found.watched / (2 * WATCH)) ** 8
    )  # nothing later is as telling as the dither
    outdated = min(3 * abs(seen.compliance / (found.compliance + 1e-9) - 1), 0.1) * gentle
    found.compliance = seen.compliance
    for layer in range(PEDALS + 1):
        which, exact = layer == PEDALS, layer == PEDALS or measured
        if layer and not which and chassis.rate_known:
            continue
        weight = (1.0 if exact else gentle) * (seen.speed > 1.0)
        keep, rate = 1 - weight * real / MEMORY - (0.0 if exact else outdated), 1e9
        if not which:
            rate = AGILITIES[layer] * chassis.steering_rate
        for i in range(len(LATENCIES)):
            grid, time = lags.grids[layer, i], seen.time - LATENCIES[i] * chassis.second
            end = time + seen.duration
            for j in range(len(LAGS)):
                grid[SCORE, j] = 0.0  # for now, the mean of what acted
            while time < end - 1e-7:
                row, until = _in_force(commands, time, end)
                command = _asked(chassis, commands[row, DRIVE], seen.speed) if which else commands[row, STEER]
                for j in range(len(LAGS)):
                    value, part = _respond(
                        grid[VALUE, j], command, until - time, LAGS[j] * chassis.second, rate
                    )
                    grid[VALUE, j], grid[SCORE, j] = value, grid[SCORE, j] + part / seen.duration
                time = until
            for j in range(len(LAGS)):
                mean = grid[SCORE, j]
                if which:  # driving and braking have their own gains
                    signals = max(mean, 0.0), min(mean, 0.0), 0.1 * seen.forward
                elif measured:
                    signals = grid[VALUE, j], 0.0, seen.steering
                else:  # with a second term for understeer
                    grid[TURNING, j] += following * (seen.speed * mean / WHEELBASE - grid[TURNING, j])
                    signals = grid[TURNING, j], grid[TURNING, j] * (seen.speed / 20) ** 2, seen.yaw_rate
                grid[SCORE, j] = _regress(grid, j, signals, fast, slow, weight, keep)
    _conclude(chassis, lags)
    if chassis.speed_loop and found.watched <= WATCH:
        _measure_speed_loop(lags)


@formula
def _measure_speed_loop(lags: Lags) -> None:
    """Set the gains that make a full pedal the same firm acceleration each way, whatever the loop's."""
    grids, best = lags.grids[PEDALS], np.inf
    for i in range(len(LATENCIES)):
        for j in range(len(LAGS)):
            if grids[i, SCORE, j] < best:
                best, sums = grids[i, SCORE, j], grids[i, SUMS:SCORE, j]
                aa, bb = sums[0] + 1e-3, sums[2] + 1e-3
                unit = 10 / FULL_PEDAL / (aa * bb - sums[1] ** 2)
                lags.found.gains[0] = clamp(unit * (sums[4] * aa - sums[3] * sums[1]), 0.3, 8.0)
                lags.found.gains[1] = clamp(unit * (sums[3] * bb - sums[4] * sums[1]), 0.3, 8.0)


@formula
def _regress(
    grid: np.ndarray, j: int, signals: Any, fast: float, slow: float, weight: float, keep: float
) -> float:
    """Add a sample, and return what the best weights of the two regressors leave unexplained."""
    a = _passed(grid, 0, j, signals[0], fast, slow)
    b = _passed(grid, 1, j, signals[1], fast, slow)
    y = _passed(grid, 2, j, signals[2], fast, slow)
    aa, ab, bb = (
        _summed(grid, 0, j, weight * a * a, keep),
        _summed(grid, 1, j, weight * a * b, keep),
        _summed(grid, 2, j, weight * b * b, keep),
    )
    ay, by, yy = (
        _summed(grid, 3, j, weight * a * y, keep),
        _summed(grid, 4, j, weight * b * y, keep),
        _summed(grid, 5, j, weight * y * y, keep),
    )
    aa, bb = aa + 1e-9, bb + 1e-4 * aa + 1e-9
    explained = (ay * ay * bb - 2 * ay * by * ab + by * by * aa) / (aa * bb - ab * ab)
    return yy * 1.00002 - (explained if ay * bb > by * ab else 0.0) + 1e-9  # no actuator works backwards


@formula
def _passed(grid: np.ndarray, signal: int, j: int, value: float, fast: float, slow: float) -> float:
    grid[FAST + signal, j] += fast * (value - grid[FAST + signal, j])
    grid[SLOW + signal, j] += slow * (grid[FAST + signal, j] - grid[SLOW + signal, j])
    return grid[FAST + signal, j] - grid[SLOW + signal, j]


@formula
def _summed(grid: np.ndarray, product: int, j: int, value: float, keep: float) -> float:
    grid[SUMS + product, j] = keep * grid[SUMS + product, j] + value
    return grid[SUMS + product, j]


@formula
def _conclude(chassis: Chassis, lags: Lags) -> None:
    """Posterior means. The steering sets the latency, and the pedal's lag or lead makes up the rest."""
    found, best = lags.found, np.inf
    watched = max(found.watched / 0.04 - 3, 0.0)
    samples = min(watched, SHARPNESS)
    doubt = 20 + 1 / (0.01 + found.watched**2)  # per second of lag: with no evidence, a car has none
    layers = 1 if chassis.rate_known else PEDALS
    for layer in range(layers):
        for i in range(len(LATENCIES)):
            best = min(best, _least(lags.grids[layer, i]))
    total = latency = steering = pedal = agility = 0.0
    for i in range(len(LATENCIES)):
        lag = _weigh(
            lags.grids[PEDALS, i], _least(lags.grids[PEDALS, i]), min(watched, 10 * SHARPNESS), doubt, 0.0
        )[1]
        for layer in range(layers):
            weight, mean = _weigh(
                lags.grids[layer, i], best, samples, doubt, LATENCIES[i] + RARITY * (layer > 0)
            )
            total, latency, steering = (
                total + weight,
                latency + weight * LATENCIES[i],
                steering + weight * mean,
            )
            pedal, agility = pedal + weight * lag, agility + weight * AGILITIES[layer]
    # Plans keep within a slow servo's rate, so after the dither the evidence for that only fades.
    remembered = found.watched > 3 * WATCH and found.agility < SLOW_SERVO
    unit, found.agility = chassis.second / total, min(agility / total, found.agility if remembered else 1.0)
    found.latency, found.steering, found.pedal = latency * unit, steering * unit, pedal * unit
    delay = _pedal_delay(lags.grids[PEDALS], min(watched, 10 * SHARPNESS), doubt)
    found.lead = max(found.latency - delay * chassis.second, 0.0)


@formula
def _pedal_delay(grids: np.ndarray, samples: float, doubt: float) -> float:
    """Its latency plus its lag, in real seconds, by its own evidence alone."""
    best, total, delay = np.inf, 0.0, 0.0
    for i in range(len(LATENCIES)):
        best = min(best, _least(grids[i]))
    for i in range(len(LATENCIES)):
        weight, lag = _weigh(grids[i], best, samples, doubt, LATENCIES[i])
        total, delay = total + weight, delay + weight * (LATENCIES[i] + lag)
    return delay / total


@formula
def _least(grid: np.ndarray) -> float:
    least = np.inf
    for j in range(len(LAGS)):
        least = least if least < grid[SCORE, j] else grid[SCORE, j]
    return least


@formula
def _weigh(
    grid: np.ndarray, best: float, samples: float, doubt: float, latency: float
) -> tuple[float, float]:
    """The sum of the lags' weights, and their weighted mean."""
    total = moment = 0.0
    for j in range(len(LAGS)):
        x = 0.25 * (0.5 * samples * (grid[SCORE, j] / best - 1) + doubt * (latency + LAGS[j]))
        weight = 1 / (1 + x * _rise(x)) ** 4
        total, moment = total + weight, moment + weight * LAGS[j]
    return total, moment / total
