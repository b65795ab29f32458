"""Reads the car's limits off the model, believing only what its variance supports."""

from typing import Any

import numpy as np

from srfgp.agents.models.snapshots import variance
from srfgp.agents.tasks.racing.chassis import FORWARD, SIDEWAYS, YAW, Chassis, warped
from srfgp.agents.tasks.racing.envelope import TRAVEL, rear_slip
from srfgp.agents.tasks.racing.tuning import PERIOD, WHEELBASE, Tuning
from srfgp.support.arrays import clamp, put
from srfgp.support.jit import formula, hot

PROBE_EVERY = 5  # samples
PROBES = 8  # rows: a hard turn each way, half of each, and two each of braking and driving
SOFTNESS = 0.5, 3.0  # its range, from slicks to a model car's foam. It keeps near the slip that was seen.
SOFT = 0.0105  # rad per m/s², the compliance past which it may grow before that slip was seen
PROBED_SLIP = 0.85  # of the slip limits: where the car spends its corners, so where the model has data
GYRATION = 0.8  # a typical car's inertia over its mass and both axle distances
BALANCED = 0.2  # m/s² of yaw, within which the axles count as equal
SATURATED = 0.16  # share of the force that the last 30% of a pedal's travel must add
HEADROOM = 1.5  # times the cornering that took little slip, which any tyre can give
SETTLED = 0.25  # wariness


@hot
def probe(known: Any, tuning: Tuning, chassis: Chassis, model: Any, Z: Any, Y: Any, V: Any) -> None:
    """Z, Y and V are scratch with `PROBES` rows."""
    _write_probes(known, tuning, chassis, Z)
    model.mean(Z, Y)
    variance(model, Z, V)
    _read_probes(known, tuning, chassis, Y, V)


@hot
def _write_probes(known: Any, tuning: Tuning, chassis: Chassis, Z: np.ndarray) -> None:
    speed, share = warped(chassis, known.corner_speed), PROBED_SLIP * known.softness
    slip = share * min(
        tuning.front_slip / known.balance, rear_slip(known, chassis, tuning) / (1 - known.balance)
    )
    front, rear = slip * known.balance, slip * (1 - known.balance)
    steering = min(WHEELBASE * known.cornering / known.corner_speed**2 + front - rear, chassis.max_steering)
    for row, k in enumerate((1.0, -1.0, 0.5, -0.5)):
        put(Z[row], 0, (speed, k * front, k * rear, k * steering, 0.0))
    for row, k in enumerate((1.0, 0.7)):  # of the travel in use; the lighter one is learned first
        put(Z[4 + row], 0, (speed, 0.0, 0.0, 0.0, -k * min(known.travel[0], 1.0)))
        put(Z[6 + row], 0, (speed, 0.0, 0.0, 0.0, k * min(known.travel[1], 1.0)))


@hot
def _read_probes(known: Any, tuning: Tuning, chassis: Chassis, mean: np.ndarray, reach: np.ndarray) -> None:
    for row in range(PROBES):
        for o in range(3):  # the prior's noise is that of a short stage; a longer one averages more out
            reach[row, o] = tuning.confidence * np.sqrt(reach[row, o] * PERIOD / chassis.dt)
    # A track turns mostly one way, so the better known side counts for more.
    left = (reach[1, SIDEWAYS] ** 2 + 1e-12) / (reach[0, SIDEWAYS] ** 2 + reach[1, SIDEWAYS] ** 2 + 2e-12)
    full = left * mean[0, SIDEWAYS] - (1 - left) * mean[1, SIDEWAYS]
    half = left * mean[2, SIDEWAYS] - (1 - left) * mean[3, SIDEWAYS]
    doubt = np.sqrt(left) * reach[0, SIDEWAYS]
    # If the front gives less than the rear, the nose runs wide, and a steady turn gets only the front's.
    turning = left * mean[0, YAW] - (1 - left) * mean[1, YAW]
    steady = full + GYRATION * min(turning + np.sqrt(left) * reach[0, YAW] + BALANCED, 0.0)
    grip = min(tuning.first_grip, tuning.first_slip / known.compliance)
    # A model that is wrong at the limit would keep the car from ever finding out.
    known.cornering = max(_believe(grip, steady, doubt), min(HEADROOM * known.easy, tuning.first_grip))
    guess = grip * min(known.travel[0], 1.0)
    known.braking = max(
        _believe(guess, -mean[4, FORWARD], reach[4, FORWARD]),
        _believe(guess, -mean[5, FORWARD], reach[5, FORWARD]),
    )
    known.braking = min(known.braking, known.cornering)
    for side in range(
        2
    ):  # a pedal whose last part adds little has saturated the tyres, which then cannot steer
        hard, light = abs(mean[4 + 2 * side, FORWARD]), abs(mean[5 + 2 * side, FORWARD])
        near = hard > 0.6 * known.cornering
        if near and hard - light + 0.5 * reach[4 + 2 * side, FORWARD] < SATURATED * hard:
            known.travel[side] = max(0.9 * min(known.travel[side], 1.0), TRAVEL[0])
    if full > doubt:  # move the slip limits toward where the second half of the slip adds a set share
        least, most = 1 - half / (full - doubt), 1 - half / (full + doubt)
        excess = max(least - tuning.slip_gain, 0.0) + min(most - tuning.slip_gain, 0.0)
        step = PROBE_EVERY * chassis.dt * clamp(excess, -0.2, 0.2)
        known.softness = clamp(
            known.softness * (1 + step),
            SOFTNESS[0],
            clamp(max(1.5 * known.slip_seen, (known.compliance / SOFT) ** 2), 1.0, SOFTNESS[1]),
        )
    if known.wariness < SETTLED:
        known.best_cornering = max(known.best_cornering, known.cornering)


@formula
def _believe(guess: float, mean: float, reach: float) -> float:
    """The value nearest `guess` that the model finds plausible."""
    return clamp(min(max(guess, mean - reach), mean + reach), 1.0, 100.0)
