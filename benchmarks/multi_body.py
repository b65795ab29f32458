"""CommonRoad's multi-body car as in examples/commonroad_plant.py, with the library's own source compiled."""

import dataclasses
import inspect
from collections import namedtuple

import numba
import numpy as np
from numba.extending import register_jitable
from vehiclemodels import vehicle_dynamics_mb as library

from examples.commonroad_plant import BMW, CommonRoadPlant


def _frozen(parameters):
    """Numba reads named tuples, and the library's parameters are nested dataclasses."""
    if not dataclasses.is_dataclass(parameters):
        return float(parameters)
    given = {name: _frozen(value) for name, value in vars(parameters).items() if value is not None}
    given = {name: value for name, value in given.items() if value != ()}
    return namedtuple("Parameters", given)(**given)


PARAMETERS = _frozen(BMW)
for module in (library, library.tireModel):
    for _, function in inspect.getmembers(module, inspect.isfunction):
        register_jitable(function)


@numba.njit(cache=True)
def _euler(state, steering_rate, acceleration, substep, count):
    for _ in range(count):
        rates = library.vehicle_dynamics_mb(state, (steering_rate, acceleration), PARAMETERS)
        for index in range(len(state)):
            state[index] += rates[index] * substep


class MultiBodyPlant(CommonRoadPlant):
    """Like the plain one, it raises `ZeroDivisionError` in a spin, which the model cannot follow."""

    def __init__(self):
        super().__init__("multi-body")

    def integrate(self, inputs, substep, count):
        self.state = np.asarray(self.state, dtype=float)
        _euler(self.state, *inputs, substep, count)
