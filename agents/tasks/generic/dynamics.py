"""The generic task's `inputs` and `advance` for one point, so that candidates roll out in compiled code."""

from typing import NamedTuple

import numpy as np

from srfgp.support.columns import take
from srfgp.support.jit import kernel

TURN = 2 * np.pi
MAX_INPUTS = 64  # past which the tuples are slow to compile, and Python's share of the time is small


@kernel
class Dynamics(NamedTuple):
    low: np.ndarray  # to which states are held
    high: np.ndarray
    angles: np.ndarray  # the coordinates that wrap
    origins: np.ndarray  # where each coordinate's turn would start
    owners: np.ndarray  # as in `Controls`, like the next two
    options: np.ndarray
    rounded: bool
    input_size: tuple[int, ...]  # as the length of a tuple, like the next
    state_size: tuple[int, ...]
    scratch: np.ndarray  # (inputs, 1)

    def inputs(self, x: np.ndarray, u: np.ndarray) -> tuple[float, ...]:
        z = self.scratch[:, 0]
        for i in range(len(z)):
            if i < len(x):
                z[i] = x[i]
            elif len(self.options):
                z[i] = np.rint(u[self.owners[i - len(x)]]) == self.options[i - len(x)]
            else:
                z[i] = np.rint(u[i - len(x)]) if self.rounded else u[i - len(x)]
        return take(self.scratch, 0, self.input_size, 0)

    def advance(self, x: np.ndarray, u: np.ndarray, y: np.ndarray) -> tuple[float, ...]:
        after = self.scratch[:, 0]
        for i in range(len(x)):
            after[i] = x[i] + y[i]
        for i in self.angles:
            after[i] = self.origins[i] + (after[i] - self.origins[i]) % TURN
        for i in range(len(x)):
            after[i] = np.minimum(np.maximum(after[i], self.low[i]), self.high[i])
        return take(self.scratch, 0, self.state_size, 0)
