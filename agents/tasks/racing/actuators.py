"""From commands to the steering and pedal that act: a latency, then a first-order lag each.

They are identified by trying a grid of latencies and lags at once. Each pair turns the commands into what would
have acted, and is scored by how well that explains the car's response in a small regression of its own. Both
sides pass through one band filter, which removes sensor noise above and the tyres' saturation below.
"""

from typing import Any, NamedTuple

import numpy as np

from srfgp.agents.tasks.racing.chassis import Chassis
from srfgp.support.arrays import clamp
from srfgp.support.jit import formula, hot, record

HISTORY = 32  # commands: the longest latency at 100 Hz, with room for late frames
SENT_AT, STEER, DRIVE = range(3)  # columns of a run's commands, which are oldest first
# In real seconds, since lags do not shrink with the car.
LATENCIES = np.array([0, 10, 20, 30, 40, 50, 60, 75, 90, 110, 140, 180]) / 1000
LAGS = np.array([0, 12, 25, 40, 60, 85, 120, 170]) / 1000
BAND = 0.04, 0.3  # s, the time constants of the filter
MEMORY = 60.0  # s over which the evidence fades
SHARPNESS = 40.0  # the most independent samples that the evidence is taken to be worth, as errors persist
# Rows of a grid. Two regressors and the response each have a fast and a slow filter, then their products' sums.
VALUE, FAST, SLOW, SUMS, SCORE, ROWS = 0, 1, 4, 7, 13, 14


class Lags(NamedTuple):
    found: Any  # the best guesses in the task's seconds, and how long they have been watched
    grids: np.ndarray  # (2, latencies, ROWS, lags): for the steering, then the pedal


def make_lags() -> Lags:
    found = record(latency=0.0, steering=0.0, pedal=0.0, watched=0.0)
    return Lags(found, np.zeros((2, len(LATENCIES), ROWS, len(LAGS))))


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
def _pedal(chassis: Chassis, drive: float, speed: float) -> float:
    return clamp(drive - chassis.speed_loop * speed, -3.0, 3.0)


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
    time, steered, driven = time - found.latency, 0.0, 0.0
    end = time + duration
    while time < end - 1e-7:
        row, until = _in_force(commands, time, end)
        steering, part = _respond(
            steering, commands[row, STEER], until - time, found.steering, chassis.steering_rate
        )
        steered += part
        pedal, part = _respond(
            pedal, _pedal(chassis, commands[row, DRIVE], speed), until - time, found.pedal, 1e9
        )
        time, driven = until, driven + part
    return steering, pedal, steered / duration, driven / duration


class Evidence(NamedTuple):
    """What the car did between two frames."""

    time: float  # s, of the first
    duration: float
    speed: float
    fresh: bool  # whether no frames came before
    steering: float  # rad at the second, or NaN if not measured
    turning: float  # m/s² of yaw
    slip_per_steering: float
    front_slip: float  # at no steering
    rear_slip: float
    forward: float  # m/s²


@hot
def identify(chassis: Chassis, lags: Lags, commands: np.ndarray, seen: Evidence) -> None:
    found, real = lags.found, seen.duration / chassis.second
    found.watched += real * (seen.speed > 2.0)
    fast, slow, keep = response(real, BAND[0])[0], response(real, BAND[1])[0], 1 - real / MEMORY
    if seen.fresh:
        fast = slow = 1.0
    measured = seen.steering == seen.steering
    for which in range(2):
        for i in range(len(LATENCIES)):
            grid, time = lags.grids[which, i], seen.time - LATENCIES[i] * chassis.second
            end, rate = time + seen.duration, 1e9 if which else chassis.steering_rate
            for j in range(len(LAGS)):
                grid[SCORE, j] = 0.0  # for now, the mean of what acted
            while time < end - 1e-7:
                row, until = _in_force(commands, time, end)
                command = _pedal(chassis, commands[row, DRIVE], seen.speed) if which else commands[row, STEER]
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
                else:
                    signals = (
                        seen.front_slip + seen.slip_per_steering * mean,
                        seen.rear_slip,
                        0.02 * seen.turning,
                    )
                grid[SCORE, j] = _regress(grid, j, signals, fast, slow, keep)
    _conclude(chassis, lags)


@formula
def _regress(grid: np.ndarray, j: int, signals: Any, fast: float, slow: float, keep: float) -> float:
    """Add a sample, and return what the best weights of the two regressors leave unexplained."""
    a = _passed(grid, 0, j, signals[0], fast, slow)
    b = _passed(grid, 1, j, signals[1], fast, slow)
    y = _passed(grid, 2, j, signals[2], fast, slow)
    aa, ab, bb = (
        _summed(grid, 0, j, a * a, keep),
        _summed(grid, 1, j, a * b, keep),
        _summed(grid, 2, j, b * b, keep),
    )
    ay, by, yy = (
        _summed(grid, 3, j, a * y, keep),
        _summed(grid, 4, j, b * y, keep),
        _summed(grid, 5, j, y * y, keep),
    )
    aa, bb = aa + 1e-9, bb + 1e-4 * aa + 1e-9
    explained = (ay * ay * bb - 2 * ay * by * ab + by * by * aa) / (aa * bb - ab * ab)
    return yy * 1.001 - (explained if ay * bb > by * ab else 0.0) + 1e-9  # no actuator works backwards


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
    """Posterior means. The steering sets the latency, and the pedal's lag takes up any difference."""
    found, best = lags.found, np.inf
    samples = min(max(found.watched / BAND[0] - 3, 0.0), SHARPNESS)
    doubt = 1 / (0.01 + found.watched**2)  # per second of lag: with no evidence, a car has none
    for i in range(len(LATENCIES)):
        best = min(best, _least(lags.grids[0, i]))
    total = latency = steering = pedal = 0.0
    for i in range(len(LATENCIES)):
        weight, lag = _weigh(lags.grids[0, i], best, samples, doubt, LATENCIES[i])
        total, latency, steering = total + weight, latency + weight * LATENCIES[i], steering + weight * lag
        pedal += weight * _weigh(lags.grids[1, i], _least(lags.grids[1, i]), samples, doubt, 0.0)[1]
    unit = chassis.second / total
    found.latency, found.steering, found.pedal = latency * unit, steering * unit, pedal * unit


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
