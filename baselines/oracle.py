"""The racing MPC with the true car in place of a learned model."""

import math
from typing import Any

import gymnasium as gym
import numpy as np

from srfgp.agents.loop import Loop
from srfgp.agents.mpc import MPCAgent
from srfgp.agents.planners import Planner
from srfgp.agents.risk import Mean
from srfgp.agents.tasks import RacingTask
from srfgp.agents.tasks.racing.probe import probe
from srfgp.baselines.true_car import TrueCar
from srfgp.support.files import PathLike

# Where the learner's tuning only pays for what it does not know.
TUNING = {
    "dither_steps": 0,
    "first_seen": 100.0,
    "unproven_share": 1.0,
    "first_cap": 1000.0,
    "first_travel": 1.3,
    "slip_gain": 0.22,
    "slip_taper": 0.0,
    "careful_slip": 1.0,
    "near_margin": 0.22,
    "far_margin": 0.5,
    "speed_warp": 0.0,
    "rescue": 8,  # the learner's is cut short for the sake of its slowest step
}


class OracleAgent(MPCAgent):
    """The yardstick. It reads the car, changes and lags included, from the env that it is built with.

    It takes `MPCAgent`'s `planner` and `seed`, and `RacingTask`'s `tuning`.
    """

    _avoids = True
    task: RacingTask
    model: TrueCar

    def __init__(
        self,
        env: gym.Env,
        *,
        planner: Planner | None = None,
        seed: int = 0,
        tuning: dict[str, Any] | None = None,
    ) -> None:
        task, self._car = RacingTask(env, tuning=TUNING | (tuning or {})), None
        task.avoids &= self._avoids
        super().__init__(env, model=TrueCar(env, task), planner=planner, risk=Mean(), task=task, seed=seed)

    def _act(self, loop: Loop, exploring: bool) -> np.ndarray:
        if (car := self.model.core.true_car) != self._car:
            self._car = self.model.snapshot.car[:] = car
            self._read_limits(car)
        return super()._act(loop, exploring)

    def _read_limits(self, car: Any) -> None:
        racer, chassis = self.task.racer, self.task.chassis
        known, found = racer.known, racer.lags.found
        lags = self.model.core.latency, car.steering_lag, car.pedal_lag
        found.latency, found.steering, found.pedal = (lag * chassis.second for lag in lags)
        known.wariness, known.deviation = 0.0, racer.tuning.noise_std
        known.slip_seen = math.inf
        for _ in range(1000):
            before = known.softness
            probe(known, racer.tuning, chassis, self.model.snapshot, racer.Z, racer.Y, racer.V)
            if abs(known.softness - before) < 1e-4:
                break

    def _absorb(self, loop: Loop) -> None:
        self.num_timesteps += 1

    def save(self, path: PathLike) -> None:
        raise ValueError("the oracle learns nothing, so there is nothing to save")
