"""How hard the car can be driven: read off the model as it learns, and cut back while the model is wrong."""

import math

import numpy as np

from srfgp.agents.models import Model
from srfgp.agents.tasks.racing.equations import FORWARD, SIDEWAYS, VX, YAW, YAW_RATE, Chassis
from srfgp.agents.tasks.racing.learned import Learned
from srfgp.agents.tasks.racing.trust import Trust
from srfgp.agents.tasks.racing.tuning import PERIOD, WHEELBASE, Tuning

SOFTNESS = 0.5, 4.0  # its range: from slicks to the foam tyres of a model car
PROBED_SLIP = 0.85  # of the slip limits: where the car spends its corners, so where the model has data
PROBED_BRAKES = 1.0, 0.7  # of the travel in use; the lighter one is learned first
TRAVEL = 0.25, 1.3  # its range: past 1, so that the limit's soft corner lets the pedal reach the floor
GYRATION = 0.8  # a typical car's inertia over its mass and both axle distances
BALANCED = 0.2  # m/s² of yaw, within which the axles count as equal
SETTLED = 0.25  # wariness
PATIENCE_TIME = 60.0  # s, over which a cut is forgotten


class Envelope(Learned):
    learned = (
        "steps",
        "cornering",
        "braking",
        "corner_speed",
        "grip_seen",
        "best_cornering",
        "softness",
        "travel",
        "patience",
    )

    def __init__(self, chassis: Chassis, top_speed: float, rack: float, tuning: Tuning) -> None:
        self.chassis, self.top_speed, self.tuning = chassis, top_speed, tuning
        self.rear_slip = tuning.rear_slip * rack**tuning.rack_power
        self.steps = 0
        self.cornering = self.braking = tuning.first_grip  # m/s²
        self.corner_speed = 15.0  # m/s, typical of late: the model is asked where it has data
        self.grip_seen = tuning.first_grip  # m/s², the hardest cornering so far
        self.best_cornering = 1.0  # m/s², the most that was believed while predictions held
        self.softness = 1.0  # times the tuning's slip limits, at which these tyres level off
        self.trust = Trust(chassis.dt, tuning)
        self.travel = [tuning.first_travel] * 2  # of the pedal, braking and driving
        self.patience = [1.0, 1.0]  # share of the usual rate at which each widens

    def profile_limits(self) -> tuple[float, float, float]:
        """Cornering and braking in m/s², and a cap in m/s."""
        tuning, caution, wariness = self.tuning, self.trust.caution, self.trust.wariness**2
        cap = min(tuning.first_cap + tuning.cap_rise * self.chassis.dt * self.steps, 2 * self.top_speed)
        share = (1 - tuning.caution_grip * caution) * (1 - tuning.wariness_grip * wariness)
        cornering, braking = tuning.cornering_share * self.cornering, tuning.braking_share * self.braking
        # Brakes are used too rarely to show a loss of grip in time, so they are taken to share the corners'.
        faded = min(tuning.harmless_loss * self.cornering / self.best_cornering, 1.0) ** tuning.loss_power
        return share * cornering, share * faded * braking, cap

    def plan_limits(self, exploring: bool) -> tuple[float, ...]:
        """The last fields of `RacingEquations`."""
        tuning, caution, wariness = self.tuning, self.trust.caution, self.trust.wariness**2
        share = self.softness * (1 - tuning.caution_slip * caution) * (1 - tuning.wariness_slip * wariness)
        share *= 1.0 if exploring else tuning.careful_slip
        most = TRAVEL[1] * (1 - tuning.wariness_travel * wariness)
        return (
            share * tuning.front_slip,
            share * self.rear_slip,
            tuning.slip_taper + tuning.caution_taper * caution,
            tuning.caution_margin * caution,
            min(self.travel[0], most),
            min(self.travel[1], most),
            1 + tuning.caution_smoothing * caution + tuning.wariness_smoothing * wariness,
        )

    def observe(self, x: list[float], pedal: float, errors: list[float], noise: float, model: Model) -> None:
        """`errors` are the model's without sensor noise, and `noise` is the share of them that was noise."""
        self.steps += 1
        cornering = x[VX] * x[YAW_RATE]
        self.grip_seen = max(self.grip_seen, min(abs(cornering), self.grip_seen + 2 * self.chassis.dt))
        effort = min(abs(cornering) / self.cornering, 1.0) ** 2
        self.corner_speed += 0.02 * effort * (x[VX] - self.corner_speed)
        self.trust.observe(errors, cornering, noise, model.last is not None and model.last.changed)
        self._adjust_travel(pedal, errors[FORWARD], model.last.deviation.item(FORWARD) if model.last else 0.0)
        if self.steps % self.tuning.probe_every == 0:
            self.probe(model)
            if self.trust.wariness < SETTLED:
                self.best_cornering = max(self.best_cornering, self.cornering)

    def _adjust_travel(self, pedal: float, error: float, deviation: float) -> None:
        tuning, side, dt = self.tuning, int(pedal > 0), self.chassis.dt
        self.patience[side] += (1 - self.patience[side]) * dt / PATIENCE_TIME
        if abs(pedal) < 0.8 * min(self.travel[side], 1.0):
            return
        if abs(error) < tuning.slipping_error:
            rise = tuning.travel_rate * self.patience[side] * dt * (1 - self.trust.caution / 2)
            self.travel[side] = min(self.travel[side] + rise, TRAVEL[1])
        elif error * pedal < 0 and abs(error) > 2 * deviation:  # less force than asked, and not by ignorance
            cut = max((1 - tuning.travel_cut) * abs(pedal), TRAVEL[0])
            if cut < 0.9 * self.travel[side]:
                self.travel[side] = cut
                self.patience[side] *= tuning.travel_patience

    def settle(self, model: Model) -> None:
        """Find the limits of a model that is already right."""
        self.trust.wariness, self.grip_seen = 0.0, math.inf
        for _ in range(1000):
            before = self.softness
            self.probe(model)
            if abs(self.softness - before) < 1e-4:
                break

    def probe(self, model: Model) -> None:
        """Ask the model for a hard turn each way, for half of each, and for braking."""
        tuning, speed = self.tuning, self.corner_speed
        front, rear = (PROBED_SLIP * self.softness * slip for slip in (tuning.front_slip, self.rear_slip))
        steering = min(WHEELBASE * self.cornering / speed**2 + front - rear, self.chassis.max_steering)
        turns = [[speed, k * front, k * rear, k * steering, 0] for k in (1, -1, 0.5, -0.5)]
        brake = min(self.travel[0], 1.0)
        mean, variance = model.predict(
            np.array(turns + [[speed, 0, 0, 0, -k * brake] for k in PROBED_BRAKES])
        )
        # The prior's noise is that of one short step. A longer step averages more of it out.
        reach = (tuning.confidence * np.sqrt(variance * PERIOD / self.chassis.dt)).tolist()
        # A track turns mostly one way, so the better known side counts for more.
        left = (reach[1][SIDEWAYS] ** 2 + 1e-12) / (reach[0][SIDEWAYS] ** 2 + reach[1][SIDEWAYS] ** 2 + 2e-12)
        sideways = mean[:, SIDEWAYS].tolist()
        full, half = (left * sideways[row] - (1 - left) * sideways[row + 1] for row in (0, 2))
        doubt = math.sqrt(left) * reach[0][SIDEWAYS]
        # If the front gives less than the rear, the nose runs wide, and a steady turn gets only the front's.
        turning = left * mean.item(0, YAW) - (1 - left) * mean.item(1, YAW)
        steady = full + GYRATION * min(turning + math.sqrt(left) * reach[0][YAW] + BALANCED, 0.0)
        self.cornering = min(
            self._believe(tuning.first_grip, steady, doubt), tuning.grip_leap * self.grip_seen
        )
        guess = tuning.first_grip * brake
        self.braking = max(
            self._believe(guess, -mean.item(row, FORWARD), reach[row][FORWARD]) for row in (4, 5)
        )
        self._fit_tyres(full, half, doubt)

    @staticmethod
    def _believe(guess: float, mean: float, reach: float) -> float:
        """The value nearest `guess` that the model finds plausible."""
        return max(1.0, min(max(guess, mean - reach), mean + reach))

    def _fit_tyres(self, full: float, half: float, doubt: float) -> None:
        """Move the slip limits toward where the second half of the slip adds a set share of the force."""
        tuning = self.tuning
        if full <= doubt:
            return
        least, most = 1 - half / (full - doubt), 1 - half / (full + doubt)
        excess = max(least - tuning.slip_gain, 0.0) + min(most - tuning.slip_gain, 0.0)
        step = tuning.softness_rate * tuning.probe_every * self.chassis.dt * min(max(excess, -0.2), 0.2)
        self.softness = min(max(self.softness * (1 + step), SOFTNESS[0]), SOFTNESS[1])
