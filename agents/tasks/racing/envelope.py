"""How hard the car can be driven, as learned so far, and the limits that follow for a plan."""

from typing import Any

import numpy as np

from srfgp.agents.tasks.racing.chassis import FORWARD, SIDEWAYS, VX, Chassis
from srfgp.agents.tasks.racing.estimator import COMPLIANCES, FIRST_NOISE
from srfgp.agents.tasks.racing.tuning import STEERING_RATE, WHEELBASE, Tuning
from srfgp.support.arrays import clamp
from srfgp.support.jit import formula, hot, record

TRAVEL = 0.15, 1.3  # its range: past 1, so that the limit's soft corner lets the pedal reach the floor
CUT = (
    0.75,
    0.3,
    60.0,
)  # shares left of a travel that slipped and of the rate at which it widens, for about 60 s
EASY = 0.4, 10.0  # share of the slip limits that counts as little, and s for which that is remembered
FAST = 35.0  # m/s, above which the brake's travel hardly widens: a car that it unsettles there is lost


def make_known(tuning: Tuning, second: float) -> Any:
    """All that the task learns, apart from the lags."""
    return record(
        samples=0.0,
        cornering=tuning.first_seen,  # m/s²
        braking=tuning.first_seen,  # m/s²
        corner_speed=15.0,  # m/s, typical of late: the model is asked where it has data
        agility=1.0,  # share of the steering rate that the servo has shown
        lag=0.0,  # s from a command to the steering
        best_cornering=1.0,  # m/s², the most that was believed while predictions held
        softness=1.0,  # times the tuning's slip limits, at which these tyres level off
        travel=np.full(2, tuning.first_travel),  # of the pedal, braking and driving
        patience=np.ones(2),  # share of the usual rate at which each widens
        fastest_corner=20.0,  # m/s, of those taken hard
        balance=0.6,  # the front's share of the two axles' slip in hard corners
        slip_seen=0.0,  # the most so far, as a share of the tuning's limits
        easy=0.0,  # m/s² of cornering that has lately taken little slip
        wariness=1.0,  # at the last sample
        deviation=np.full(3, tuning.signal_std),  # that the model predicted for its last error
        frames=0.0,  # behind the next three
        noise=np.array(FIRST_NOISE) * second ** np.array([1, 1, -1, 0, 2]),  # it does not shrink with the car
        compliance=COMPLIANCES[1],
        arm=0.0,
    )


@formula
def rear_slip(known: Any, chassis: Chassis, tuning: Tuning) -> float:
    """Slow steering catches no slides."""
    return tuning.rear_slip * min(known.agility * chassis.steering_rate / STEERING_RATE, 1.0) ** 0.5


@formula
def _foresight(known: Any, tuning: Tuning) -> float:
    """On little grip everything takes longer, so a plan sees less of it, and leans on the speed profile."""
    return min(known.cornering / 9.0, 1.0) ** tuning.foresight


@formula
def _steady_speed(known: Any, tuning: Tuning) -> float:
    """Braking unloads the rear, and makes a car unstable from a speed whose square goes as its wheelbase over
    its tyres' compliance. It then takes prompt steering and a good model to hold it.
    """
    squared = tuning.steadiness * WHEELBASE / (known.compliance * (0.2 + 10 * known.lag))
    return np.sqrt(squared) * (1 - 0.4 * known.wariness)


@formula
def profile_limits(
    known: Any, tuning: Tuning, dt: float, proven: float, doubt: float
) -> tuple[float, float, float]:
    """Cornering and braking in m/s², and a cap in m/s."""
    share = (1 - tuning.doubt_grip * doubt) * _foresight(known, tuning)
    cornering = tuning.cornering_share * min(known.cornering, tuning.grip_leap * proven)
    braking = tuning.braking_share * min(known.braking, tuning.grip_leap * proven)
    # Brakes are used too rarely to show a loss of grip in time, so they are taken to share the corners'.
    faded = min(1.1 * known.cornering / known.best_cornering, 1.0)
    cap = min(tuning.first_cap + tuning.cap_rise * dt * known.samples, _steady_speed(known, tuning))
    return share * cornering, share * faded * braking, cap


@hot
def write_limits(
    known: Any, tuning: Tuning, chassis: Chassis, allowance: float, doubt: float, bold: bool, limits: Any
) -> None:
    share = known.softness * (1 - tuning.doubt_slip * doubt) * (1.0 if bold else tuning.careful_slip)
    most = TRAVEL[1] * (1 - tuning.doubt_slip * doubt)
    limits.front_slip, limits.rear_slip = share * tuning.front_slip, share * rear_slip(known, chassis, tuning)
    limits.allowance = allowance * _foresight(known, tuning)
    limits.slip_taper = tuning.slip_taper + 0.6 * tuning.doubt_slip * doubt
    limits.extra_margin, limits.smoothing = (
        tuning.doubt_margin * doubt,
        1 + tuning.doubt_smoothing * doubt,
    )
    limits.trail = min(tuning.doubt_trail * doubt, 0.9)
    limits.most_brake, limits.most_drive = min(known.travel[0], most), min(known.travel[1], most)


@hot
def note_sample(
    known: Any, tuning: Tuning, dt: float, run: Any, z: np.ndarray, predicted: np.ndarray
) -> None:
    cornering, pedal, error, side = abs(predicted[SIDEWAYS]), z[4], run.bias[FORWARD], int(z[4] > 0)
    known.wariness = run.wariness
    effort = min(cornering / known.cornering, 1.0) ** 2
    slip = max(abs(z[1]) / tuning.front_slip, abs(z[2]) / tuning.rear_slip)
    known.easy = max(known.easy * (1 - dt / EASY[1]), cornering * (slip < EASY[0] * known.softness))
    known.slip_seen = max(known.slip_seen, min(slip, known.slip_seen + dt))
    if effort > 0.7:
        known.fastest_corner = max(known.fastest_corner, min(run.velocity[VX], known.fastest_corner + 6 * dt))
    known.corner_speed += 0.02 * effort * (run.velocity[VX] - known.corner_speed)
    if z[1] * z[2] > 0:
        known.balance += 0.02 * effort * (clamp(z[1] / (z[1] + z[2]), 0.4, 0.75) - known.balance)
    known.patience[side] += (1 - known.patience[side]) * dt / CUT[2]
    if abs(pedal) < 0.8 * min(known.travel[side], 1.0):
        return
    if abs(error) < tuning.slipping_error:
        rise = tuning.travel_rate * known.patience[side] * dt * (1 - run.caution / 2)
        rise /= 1 + (1 - side) * (run.velocity[VX] / FAST) ** 4
        known.travel[side] = min(known.travel[side] + rise, TRAVEL[1])
    elif (
        error * pedal < 0 and abs(error) > known.deviation[FORWARD]
    ):  # too little force, and not by ignorance
        cut = max(CUT[0] * abs(pedal), TRAVEL[0])
        if cut < 0.9 * known.travel[side]:
            known.travel[side] = cut
            known.patience[side] *= CUT[1]
