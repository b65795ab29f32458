"""How hard the car can be driven, as learned so far, and the limits that follow for a plan."""

from typing import Any

import numpy as np

from srfgp.agents.tasks.racing.chassis import FORWARD, VX, YAW_RATE, Chassis
from srfgp.agents.tasks.racing.estimator import COMPLIANCES, FIRST_NOISE
from srfgp.agents.tasks.racing.tuning import STEERING_RATE, Tuning
from srfgp.support.jit import formula, hot, record

TRAVEL = 0.25, 1.3  # its range: past 1, so that the limit's soft corner lets the pedal reach the floor
PATIENCE_TIME = 60.0  # s, over which a cut is forgotten


def make_known(tuning: Tuning, second: float) -> Any:
    """All that the task learns, apart from the lags."""
    return record(
        samples=0.0,
        cornering=tuning.first_grip,  # m/s²
        braking=tuning.first_grip,  # m/s²
        corner_speed=15.0,  # m/s, typical of late: the model is asked where it has data
        grip_seen=tuning.first_grip,  # m/s², the hardest cornering so far
        best_cornering=1.0,  # m/s², the most that was believed while predictions held
        softness=1.0,  # times the tuning's slip limits, at which these tyres level off
        travel=np.full(2, tuning.first_travel),  # of the pedal, braking and driving
        patience=np.ones(2),  # share of the usual rate at which each widens
        wariness=1.0,
        changes=0.0,  # sudden ones, of late
        deviation=np.full(3, tuning.signal_std),  # that the model predicted for its last error
        frames=0.0,  # behind the next three
        noise=np.array(FIRST_NOISE) * second ** np.array([1, 1, -1, 0, 2]),  # it does not shrink with the car
        compliance=COMPLIANCES[1],
        arm=0.0,
    )


@formula
def rear_slip(chassis: Chassis, tuning: Tuning) -> float:
    """Slow steering catches no slides."""
    return tuning.rear_slip * min(chassis.steering_rate / STEERING_RATE, 1.0) ** 0.85


@formula
def profile_limits(known: Any, tuning: Tuning, dt: float, caution: float) -> tuple[float, float, float]:
    """Cornering and braking in m/s², and a cap in m/s."""
    share = (1 - tuning.caution_grip * caution) * (1 - tuning.wariness_grip * known.wariness**2)
    cornering, braking = tuning.cornering_share * known.cornering, tuning.braking_share * known.braking
    # Brakes are used too rarely to show a loss of grip in time, so they are taken to share the corners'.
    faded = min(tuning.harmless_loss * known.cornering / known.best_cornering, 1.0)
    return share * cornering, share * faded * braking, tuning.first_cap + tuning.cap_rise * dt * known.samples


@hot
def write_limits(
    known: Any, tuning: Tuning, chassis: Chassis, caution: float, bold: bool, limits: Any
) -> None:
    wariness = known.wariness**2
    share = known.softness * (1 - tuning.caution_slip * caution) * (1 - tuning.wariness_slip * wariness)
    share *= 1.0 if bold else tuning.careful_slip
    most = TRAVEL[1] * (1 - tuning.wariness_travel * wariness)
    limits.front_slip, limits.rear_slip = share * tuning.front_slip, share * rear_slip(chassis, tuning)
    limits.slip_taper = tuning.slip_taper + tuning.caution_taper * caution
    limits.extra_margin = tuning.caution_margin * caution
    limits.most_brake, limits.most_drive = min(known.travel[0], most), min(known.travel[1], most)
    limits.smoothing = 1 + tuning.caution_smoothing * caution + tuning.wariness_smoothing * wariness


@hot
def note_sample(known: Any, tuning: Tuning, dt: float, run: Any, pedal: float, error: float) -> None:
    """`error` is the model's, forward."""
    cornering, side = abs(run.velocity[VX] * run.velocity[YAW_RATE]), int(pedal > 0)
    known.grip_seen = max(known.grip_seen, min(cornering, known.grip_seen + 2 * dt))
    effort = min(cornering / known.cornering, 1.0) ** 2
    known.corner_speed += 0.02 * effort * (run.velocity[VX] - known.corner_speed)
    known.patience[side] += (1 - known.patience[side]) * dt / PATIENCE_TIME
    if abs(pedal) < 0.8 * min(known.travel[side], 1.0):
        return
    if abs(error) < tuning.slipping_error:
        rise = tuning.travel_rate * known.patience[side] * dt * (1 - run.caution / 2)
        known.travel[side] = min(known.travel[side] + rise, TRAVEL[1])
    elif (
        error * pedal < 0 and abs(error) > 2 * known.deviation[FORWARD]
    ):  # too little force, not by ignorance
        cut = max((1 - tuning.travel_cut) * abs(pedal), TRAVEL[0])
        if cut < 0.9 * known.travel[side]:
            known.travel[side] = cut
            known.patience[side] *= tuning.travel_patience
