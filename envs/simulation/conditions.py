"""How the car and the road change during an episode."""

import math
import numbers
from typing import NamedTuple

from srfgp.envs.simulation.car import Car
from srfgp.support.jit import formula


class Conditions(NamedTuple):
    """Factors on the car's figures, and an offset. The defaults change nothing."""

    grip: float = 1.0
    front_tyres: float = 1.0  # sideways grip of that axle
    rear_tyres: float = 1.0
    mass: float = 1.0  # and inertia
    steering_gain: float = 1.0
    steering_offset: float = 0.0  # rad, added


class Scenario(NamedTuple):
    """A change that starts as lap `after_laps` ends, builds up to `peak`, holds, and goes away again."""

    peak: Conditions = Conditions()
    onset: float = 0.0  # s
    hold: float = math.inf  # s
    recovery: float = 0.0  # s
    after_laps: float = 1.0


class Change(NamedTuple):
    """Seconds since reset at which a scenario's phases begin. Infinite for never, or not yet known."""

    starts: float
    peaks: float
    eases: float
    clears: float


SCENARIOS = {
    "rain": Scenario(Conditions(grip=0.7), onset=60.0, hold=120.0, recovery=60.0),
    "wear": Scenario(Conditions(front_tyres=0.8, rear_tyres=0.9), onset=180.0),
    "fault": Scenario(Conditions(steering_gain=0.8, steering_offset=0.02)),
    "payload": Scenario(Conditions(mass=1.25)),
}


def as_scenario(scenario: str | Scenario | None) -> Scenario:
    """Return the named scenario, or a user's own with its figures checked and made floats."""
    if scenario is None:
        return Scenario(after_laps=math.inf)
    if isinstance(scenario, str) and scenario in SCENARIOS:
        return SCENARIOS[scenario]
    if not isinstance(scenario, Scenario) or not isinstance(scenario.peak, Conditions):
        raise ValueError(
            f"scenario must be {', '.join(map(repr, SCENARIOS))} or a Scenario, not {scenario!r}"
        )
    peak, *timing = scenario
    if not all(isinstance(value, numbers.Real) and float(value) >= 0 for value in timing):
        raise ValueError(f"a scenario's times and laps must be numbers of at least 0, not {scenario}")
    if (
        not all(isinstance(value, numbers.Real) and math.isfinite(value) for value in peak)
        or min(peak[:-1]) <= 0
    ):
        raise ValueError(f"a scenario's factors must be finite and positive, not {peak}")
    return Scenario(Conditions(*map(float, peak)), *map(float, timing))


@formula
def change_times(scenario: Scenario, start: float) -> Change:
    peaks = start + scenario.onset
    return Change(start, peaks, peaks + scenario.hold, peaks + scenario.hold + scenario.recovery)


@formula
def conditions_at(scenario: Scenario, start: float, time: float, grip: float) -> Conditions:
    """The conditions at `time` of a scenario that began at `start`, with the `grip` option on top."""
    change = change_times(scenario, start)
    if time < change.starts or time >= change.clears:
        level = 0.0
    elif time < change.peaks:
        level = (time - change.starts) / scenario.onset
    elif time <= change.eases:
        level = 1.0
    else:
        level = 1.0 - (time - change.eases) / scenario.recovery
    peak = scenario.peak
    return Conditions(
        grip * (1.0 + level * (peak.grip - 1.0)),
        1.0 + level * (peak.front_tyres - 1.0),
        1.0 + level * (peak.rear_tyres - 1.0),
        1.0 + level * (peak.mass - 1.0),
        1.0 + level * (peak.steering_gain - 1.0),
        level * peak.steering_offset,
    )


@formula
def car_under(car: Car, conditions: Conditions) -> Car:
    """The car with the conditions folded into its figures."""
    return Car(
        car.mass * conditions.mass,
        car.inertia * conditions.mass,
        car.front_axle,
        car.rear_axle,
        car.max_steering,
        car.max_steering_rate,
        car.friction * conditions.grip,
        car.power,
        car.max_drive,
        car.drive_front,
        car.max_brake,
        car.brake_front,
        car.drag,
        car.front_stiffness,
        car.rear_stiffness,
        car.front_grip * conditions.front_tyres,
        car.rear_grip * conditions.rear_tyres,
        car.length,
        car.width,
        car.steering_gain * conditions.steering_gain,
        car.steering_offset + conditions.steering_offset,
        car.height,
        car.steering_lag,
        car.pedal_lag,
    )
