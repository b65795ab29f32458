"""The env's own car equations, behind the model interface of the racing task."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from srfgp.agents.models import Model
from srfgp.agents.tasks.racing.equations import accelerations, velocities
from srfgp.envs.simulation.car import Car, advance
from srfgp.support.jit import hot, kernel

STEP = 1e-6  # of forward differences


@kernel
class TrueKernel(NamedTuple):
    car: Car
    chassis: Any  # the task's, in its own units
    unit: float  # m/s in the task's unit of speed, and s in its unit of time

    def evaluate(self, z: np.ndarray, y: np.ndarray) -> None:
        unit, dt = self.unit, self.chassis.dt
        before = vx, vy, yaw_rate = velocities(self.chassis, z)
        state = advance(
            self.car, (0.0, 0.0, 0.0, vx * unit, vy * unit, yaw_rate / unit), z[3], z[4], dt * unit
        )
        y[0], y[1], y[2] = accelerations(dt, before, (state[3] / unit, state[4] / unit, state[5] * unit))


@hot
def _write_means(true: TrueKernel, Z: np.ndarray, Y: np.ndarray) -> None:
    for row in range(len(Z)):
        true.evaluate(Z[row], Y[row])


class TrueCar(Model):
    def __init__(self, env: Any, task: Any) -> None:
        super().__init__(task.input_dim, task.output_dim)
        if env.unwrapped.plant is not None:
            raise ValueError("this agent needs the built-in car's equations, and the env has a plant instead")
        self.env = env
        self._kernel = TrueKernel(env.unwrapped.true_car, task.chassis, float(task.units[0]))
        self._offsets = STEP * np.eye(self.input_dim + 1, self.input_dim, -1)

    def refresh(self) -> Car:
        """Take up, and return, the car that the env will use in its next step."""
        self._kernel = self._kernel._replace(car=self.env.unwrapped.true_car)
        return self._kernel.car

    @property
    def kernel(self) -> TrueKernel:
        return self._kernel

    def update(self, X: ArrayLike, Y: ArrayLike) -> None:
        """There is nothing to learn."""

    def predict(self, X: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        mean = self.fast_mean(self.check_inputs(X))
        return mean, np.zeros_like(mean)

    def fast_mean(self, X: np.ndarray) -> np.ndarray:
        mean = np.empty((len(X), self.output_dim))
        _write_means(self._kernel, X, mean)
        return mean

    def fast_linearize(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        points = (X[:, None] + self._offsets).reshape(-1, self.input_dim)
        means = self.fast_mean(points).reshape(len(X), -1, self.output_dim)
        slopes = (means[:, 1:] - means[:, :1]) / STEP
        return means[:, 0].copy(), slopes.transpose(0, 2, 1).copy()
