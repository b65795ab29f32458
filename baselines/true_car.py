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
from srfgp.support.jit import formula, hot, kernel
from srfgp.support.simd import lane, with_lane, zeros

CAR_SIZE = len(Car._fields)
LANES, NUDGE = 8, 1e-6


@kernel
class TrueForces(NamedTuple):
    car: np.ndarray  # the fields of a `Car`
    chassis: Chassis  # the task's, in its own units

    def mean(self, Z: np.ndarray, Y: np.ndarray) -> None:
        _write_means(self, Z, Y)

    def linearize(self, Z: np.ndarray, Y: np.ndarray, J: np.ndarray) -> None:
        _write_slopes(self, Z, Y, J)


@formula
def _mean(true: TrueForces, z: Any) -> tuple[Any, Any, Any]:
    """Of five numbers, or of five vectors."""
    car, unit, dt = Car(*to_fixed_tuple(true.car, CAR_SIZE)), 1 / true.chassis.second, true.chassis.dt
    steps = int(np.ceil(dt * unit / DT - 0.01))
    before = vx, vy, yaw_rate = velocities(true.chassis, z)
    state = 0.0 * vx, 0.0 * vx, 0.0 * vx, vx * unit, vy * unit, yaw_rate / unit
    for _ in range(steps):
        state = advance(car, state, z[3], z[4], dt * unit / steps)
    return accelerations(dt, before, (state[3] / unit, state[4] / unit, state[5] * unit))


@hot
def _write_means(true: TrueForces, Z: np.ndarray, Y: np.ndarray) -> None:
    for row in range(len(Z)):
        put(Y[row], 0, _mean(true, Z[row]))


@formula
def _nudged(z: np.ndarray, i: int) -> Any:
    return with_lane(zeros(z, LANES) + z[i], 1 + i, z[i] + NUDGE)


@hot
def _write_slopes(true: TrueForces, Z: np.ndarray, Y: np.ndarray, J: np.ndarray) -> None:
    """Forward differences, with the point in a vector's first lane and its nudges in the next five."""
    for row in range(len(Z)):
        z = Z[row]
        means = _mean(true, (_nudged(z, 0), _nudged(z, 1), _nudged(z, 2), _nudged(z, 3), _nudged(z, 4)))
        for o in range(3):
            Y[row, o] = lane(means[o], 0)
            for i in range(5):
                J[row, o, i] = (lane(means[o], 1 + i) - Y[row, o]) * (1 / NUDGE)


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
