"""An ensemble's networks as NumPy arrays, which is how planners evaluate them."""

from typing import Any, NamedTuple

import numpy as np

from srfgp.agents.models.base import in_blocks
from srfgp.support.jit import formula, hot, kernel

HALF, ONE = np.float32(0.5), np.float32(1.0)  # Python's floats would make compiled float32 code use float64
LOG_VARIANCE_RANGE = (-12.0, 1.0)  # of the noise, in the output's variance


@formula
def gate(x: Any) -> Any:
    """The activation: shaped like SiLU, but with no exponential to slow it. For numbers and tensors."""
    return x * HALF * (ONE + x / (ONE + x * x) ** HALF)


def gate_slope(x: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * x * (2 + x * x) / np.sqrt(1 + x * x) ** 3


def log_variance(raw: Any) -> Any:
    """Squash a network's raw output into LOG_VARIANCE_RANGE. For arrays and tensors."""
    low, high = LOG_VARIANCE_RANGE
    return (low + high) / 2 + (high - low) / 2 * raw / (1 + raw * raw) ** 0.5


@hot
def _bias_and_gate(values: np.ndarray, bias: np.ndarray) -> None:
    for row in range(len(values)):
        for k in range(len(bias)):
            values[row, k] = gate(values[row, k] + bias[k])


@kernel
class Networks(NamedTuple):
    """Each layer is (members, inputs + 1, outputs), with its bias as the last row."""

    centre: np.ndarray  # (in,)
    spread: np.ndarray  # (in,)
    offset: np.ndarray  # (out,)
    scale: np.ndarray  # (out,)
    layers: tuple[np.ndarray, ...]  # the last gives the means, then the raw log variances
    scratch: np.ndarray  # (2, widest layer)

    def evaluate(self, z: np.ndarray, y: np.ndarray) -> None:
        _evaluate(self, z, y)


@hot
def _evaluate(networks: Networks, z: np.ndarray, y: np.ndarray) -> None:
    values, sums, members = networks.scratch[0], networks.scratch[1], len(networks.layers[0])
    for o in range(len(networks.offset)):
        y[o] = networks.offset[o]
    for member in range(members):
        for i in range(len(networks.centre)):
            values[i] = (z[i] - networks.centre[i]) / networks.spread[i]
        for layer in networks.layers:
            _, rows, width = layer.shape
            values[rows - 1] = 1.0
            for k in range(width):
                sums[k] = 0.0
            for row in range(rows):
                value = values[row]
                for k in range(width):
                    sums[k] += value * layer[member, row, k]
            for k in range(width):
                values[k] = gate(sums[k])
        for o in range(len(networks.offset)):
            y[o] += sums[o] * networks.scale[o] / members


def heads(networks: Networks, member: int, X: np.ndarray, dtype: type) -> np.ndarray:
    """One member's last layer at the rows X, (n, 2 * out), computed in `dtype`."""

    def forward(values: np.ndarray) -> np.ndarray:
        for layer in networks.layers[:-1]:
            values = values @ layer[member, :-1]
            _bias_and_gate(values, layer[member, -1])
        return values @ networks.layers[-1][member, :-1] + networks.layers[-1][member, -1]

    return in_blocks(forward, ((X - networks.centre) / networks.spread).astype(dtype))


def member_mean(networks: Networks, member: int, X: np.ndarray, dtype: type) -> np.ndarray:
    return networks.offset + heads(networks, member, X, dtype)[:, : len(networks.offset)] * networks.scale


def member_linearize(
    networks: Networks, member: int, X: np.ndarray, dtype: type
) -> tuple[np.ndarray, np.ndarray]:
    values: np.ndarray = ((X - networks.centre) / networks.spread).astype(dtype)
    slopes: np.ndarray = np.diag(1 / networks.spread).astype(dtype)[None]  # (n, in, width)
    for layer in networks.layers[:-1]:
        sums = values @ layer[member, :-1] + layer[member, -1]
        values, slopes = gate(sums), slopes @ layer[member, :-1] * gate_slope(sums)[:, None]
    last = networks.layers[-1][member, :, : len(networks.offset)] * networks.scale
    return networks.offset + values @ last[:-1] + last[-1], (slopes @ last[:-1]).swapaxes(1, 2)


class MemberDraws:
    """Draw `i` is the member `chosen[i]`."""

    def __init__(self, networks: Networks, chosen: np.ndarray) -> None:
        self.networks = networks
        self.draws = {int(member): np.flatnonzero(chosen == member) for member in np.unique(chosen)}

    def mean(self, X: np.ndarray) -> np.ndarray:
        mean = np.empty((*X.shape[:2], len(self.networks.offset)))
        for member, draws in self.draws.items():
            rows = X[draws].reshape(-1, X.shape[2])
            mean[draws] = member_mean(self.networks, member, rows, np.float32).reshape(-1, *mean.shape[1:])
        return mean

    def linearize(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        mean = np.empty((*X.shape[:2], len(self.networks.offset)))
        jacobian = np.empty((*mean.shape, X.shape[2]))
        for member, draws in self.draws.items():
            parts = member_linearize(self.networks, member, X[draws].reshape(-1, X.shape[2]), np.float32)
            for target, part in zip((mean, jacobian), parts, strict=True):
                target[draws] = part.reshape(-1, *target.shape[1:])
        return mean, jacobian
