"""How hard the car can be driven, read off the model as it learns."""

from typing import Any

import numpy as np

from srfgp.agents.models import Model
from srfgp.agents.tasks.racing.equations import FORWARD, SIDEWAYS, VX, YAW_RATE, Chassis
from srfgp.agents.tasks.racing.tuning import WHEELBASE, Tuning

LEARNED = ("steps", "cornering", "braking", "corner_speed")


class Envelope:
    def __init__(self, chassis: Chassis, top_speed: float, tuning: Tuning) -> None:
        self.chassis, self.top_speed, self.tuning = chassis, top_speed, tuning
        self.steps = 0
        self.cornering = self.braking = tuning.first_grip  # m/s²
        self.corner_speed = 15.0  # m/s, typical of late: the model is asked where it has data

    def profile_limits(self) -> tuple[float, float, float]:
        tuning = self.tuning
        cap = min(tuning.first_cap + tuning.cap_rise * self.chassis.dt * self.steps, 2 * self.top_speed)
        return tuning.cornering_share * self.cornering, tuning.braking_share * self.braking, cap

    def plan_limits(self) -> tuple[float, float, float]:
        return self.tuning.front_slip, self.tuning.rear_slip, 0.0

    def observe(self, x: np.ndarray, model: Model) -> None:
        self.steps += 1
        effort = min(abs(x[VX] * x[YAW_RATE]) / self.cornering, 1.0) ** 2
        self.corner_speed += float(0.02 * effort * (x[VX] - self.corner_speed))
        if self.steps % self.tuning.probe_every == 0:
            self.probe(model)

    def settle(self, model: Model) -> None:
        """Find the limits of a model that is already right."""
        for _ in range(3):
            self.probe(model)

    def probe(self, model: Model) -> None:
        """Ask the model for a hard turn each way and for full braking."""
        tuning, speed = self.tuning, self.corner_speed
        front, rear = 0.85 * tuning.front_slip, 0.85 * tuning.rear_slip
        steering = min(WHEELBASE * self.cornering / speed**2 + front - rear, self.chassis.max_steering)
        points = [
            [speed, front, rear, steering, 0],
            [speed, -front, -rear, -steering, 0],
            [speed, 0, 0, 0, -1],
        ]
        mean, variance = model.predict(np.array(points))
        left, right, self.braking = (
            self._believe(sign * mean[row, output], variance[row, output])
            for row, (output, sign) in enumerate([(SIDEWAYS, 1), (SIDEWAYS, -1), (FORWARD, -1)])
        )
        self.cornering = (left + right) / 2

    def _believe(self, mean: float, variance: float) -> float:
        """The value nearest the first guess that the model finds plausible."""
        reach = self.tuning.confidence * variance**0.5
        return float(max(1.0, min(max(self.tuning.first_grip, mean - reach), mean + reach)))

    def state(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in LEARNED}

    def restore(self, state: dict[str, Any]) -> None:
        for name in LEARNED:
            setattr(self, name, state[name])
