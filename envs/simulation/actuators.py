"""What lies between a command and the wheels: latency, the steering's rate limit, and first-order lags."""

import math
from typing import NamedTuple

from srfgp.envs.simulation.car import DT, Car
from srfgp.support.jit import formula

LAGGED_PIECE = 0.025  # s at most, over which a lagged actuator's mean stands for its motion
ROUNDING = 1e-9  # of a step, so that 0.06 s is three whole steps of 0.02 s


class Timing(NamedTuple):
    """A step is driven in pieces, each with one steering angle and one pedal."""

    late_steps: int  # whole steps of latency
    early_pieces: int  # the first ones, before the step's command has arrived
    durations: list[float]  # s


def step_timing(car: Car, dt: float, latency: float) -> Timing:
    late_steps = math.floor(latency / dt + ROUNDING)
    early = latency - late_steps * dt if latency / dt - late_steps > ROUNDING else 0.0
    longest = LAGGED_PIECE if car.steering_lag or car.pedal_lag else DT

    def split(span: float) -> list[float]:
        count = max(math.ceil(span / longest - ROUNDING), 1)
        return [span / count] * count if span else []

    return Timing(late_steps, len(split(early)), split(early) + split(dt - early))


@formula
def follow(value: float, command: float, lag: float, max_rate: float, duration: float) -> tuple[float, float]:
    """An actuator's mean over `duration`, and its value at the end. With no lag, it moves at the start."""
    if lag == 0.0:
        value = min(max(command, value - max_rate * duration), value + max_rate * duration)
        return value, value
    gap, side = abs(command - value), math.copysign(1.0, command - value)
    limited = min(max(gap / max_rate - lag, 0.0), duration)  # s at the rate limit, before the decay
    eased = gap - max_rate * limited if limited else gap
    left = eased * math.exp((limited - duration) / lag)
    area = 0.5 * (gap + eased) * limited + lag * (eased - left)
    return command - side * area / duration, command - side * left
