"""The env's own car equations, behind the model interface of the racing task."""

from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from numba.np.unsafe.ndarray import to_fixed_tuple
from numpy.typing import ArrayLike

from srfgp.agents.models import Model
from srfgp.agents.models.snapshots import mean_of
from srfgp.agents.tasks import RacingTask
from srfgp.agents.tasks.racing.chassis import Chassis, accelerations, velocities
from srfgp.envs.simulation.car import DT, Car, advance
from srfgp.support.arrays import put
from srfgp.support.jit import hot, kernel

CAR_SIZE = len(Car._fields)


@kernel
class TrueForces(NamedTuple):
    car: np.ndarray  # the fields of a `Car`
    chassis: Chassis  # the task's, in its own units

    def mean(self, Z: np.ndarray, Y: np.ndarray) -> None:
        _write_means(self, Z, Y)


@hot
def _write_means(true: TrueForces, Z: np.ndarray, Y: np.ndarray) -> None:
    car, unit, dt = Car(*to_fixed_tuple(true.car, CAR_SIZE)), 1 / true.chassis.second, true.chassis.dt
    steps = int(np.ceil(dt * unit / DT - 0.01))
    for row in range(len(Z)):
        before = vx, vy, yaw_rate = velocities(true.chassis, Z[row])
        state = 0.0, 0.0, 0.0, vx * unit, vy * unit, yaw_rate / unit
        for _ in range(steps):
            state = advance(car, state, Z[row, 3], Z[row, 4], dt * unit / steps)
        put(Y[row], 0, accelerations(dt, before, (state[3] / unit, state[4] / unit, state[5] * unit)))


class TrueCar(Model):
    def __init__(self, env: gym.Env, task: RacingTask) -> None:
        super().__init__(task.input_dim, task.output_dim)
        self.env = env
        if self.core.plant is not None:
            raise ValueError("this agent needs the built-in car's equations, and the env has a plant instead")
        self.snapshot: TrueForces = TrueForces(np.array(self.core.true_car), task.chassis)

    @property
    def core(self) -> Any:
        return self.env.unwrapped

    def update(self, X: ArrayLike, Y: ArrayLike) -> None:
        """There is nothing to learn."""

    def predict(self, X: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        mean = mean_of(self.snapshot, self.check_inputs(X), self.output_dim)
        return mean, np.zeros_like(mean)
