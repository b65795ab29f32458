"""An ensemble's networks as NumPy arrays, which is how planners evaluate them."""

from typing import Any, NamedTuple

import numpy as np

from srfgp.agents.models.base import BLOCK
from srfgp.agents.models.snapshots import Draws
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
def _bias_and_gate(values: np.ndarray, layer: np.ndarray) -> None:
    for member in range(len(values)):
        bias = layer[member, -1]
        for row in values[member]:
            for k in range(len(bias)):
                row[k] = gate(row[k] + bias[k])


@kernel
class Networks(NamedTuple):
    """Each layer is (members, inputs + 1, outputs), with its bias as the last row."""

    centre: np.ndarray  # (in,)
    spread: np.ndarray  # (in,)
    offset: np.ndarray  # (out,)
    scale: np.ndarray  # (out,)
    layers: tuple[np.ndarray, ...]  # the last gives the means, then the raw log variances
    scratch: np.ndarray  # (2, widest layer)

    def mean(self, Z: np.ndarray, Y: np.ndarray) -> None:
        for row in range(len(Z)):
            _evaluate(self, Z[row], Y[row])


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


def heads(networks: Networks, X: np.ndarray, dtype: type) -> np.ndarray:
    """Every member's last layer, (members, n, 2 * out), at rows X (n, in) or at its own, (members, n, in)."""
    scaled, blocks = ((X - networks.centre) / networks.spread).astype(dtype), []
    for first in range(0, max(X.shape[-2], 1), BLOCK):
        values = scaled[..., first : first + BLOCK, :]
        for layer in networks.layers[:-1]:
            values = values @ layer[:, :-1]
            _bias_and_gate(values, layer)
        blocks.append(values @ networks.layers[-1][:, :-1] + networks.layers[-1][:, -1:])
    return np.concatenate(blocks, axis=1)


def member_means(networks: Networks, X: np.ndarray, dtype: type) -> np.ndarray:
    return networks.offset + heads(networks, X, dtype)[..., : len(networks.offset)] * networks.scale


def linearize_members(networks: Networks, X: np.ndarray, dtype: type) -> tuple[np.ndarray, np.ndarray]:
    """Means (members, n, out) and Jacobians (members, n, out, in), for X as in `heads`."""
    values: np.ndarray = ((X - networks.centre) / networks.spread).astype(dtype)
    slopes: np.ndarray = np.diag(1 / networks.spread).astype(dtype)  # (members, n, in, width)
    for layer in networks.layers[:-1]:
        sums = values @ layer[:, :-1] + layer[:, -1:]
        values, slopes = gate(sums), slopes @ layer[:, None, :-1] * gate_slope(sums)[:, :, None]
    last = networks.layers[-1][..., : len(networks.offset)] * networks.scale
    means = networks.offset + values @ last[:, :-1] + last[:, -1:]
    return means, (slopes @ last[:, None, :-1]).swapaxes(2, 3)


class NetworkSnapshot:
    """The members' mean and disagreement. NumPy is quicker for many points, and `kernel` for one."""

    def __init__(self, networks: Networks) -> None:
        self.kernel = networks

    def mean(self, Z: np.ndarray, Y: np.ndarray) -> None:
        Y[:] = member_means(self.kernel, Z, np.float32).mean(axis=0)

    def linearize(self, Z: np.ndarray, Y: np.ndarray, J: np.ndarray) -> None:
        Y[:], J[:] = (values.mean(axis=0) for values in linearize_members(self.kernel, Z, np.float32))

    def variance(self, Z: np.ndarray, V: np.ndarray) -> None:
        V[:] = member_means(self.kernel, Z, np.float32).var(axis=0, ddof=1)

    def uncertainty(self, Z: np.ndarray, values: np.ndarray, gradients: np.ndarray) -> None:
        if len(gradients):
            means, jacobians = linearize_members(self.kernel, Z, np.float32)
        else:
            means = member_means(self.kernel, Z, np.float32)
        apart = means - means.mean(axis=0)
        pull = apart / self.kernel.scale**2 / ((len(means) - 1) * means.shape[2])
        values[:] = np.sqrt(np.sum(apart * pull, axis=(0, 2)) + 1e-30)
        if len(gradients):
            gradients[:] = np.einsum("mno,mnoi->ni", pull, jacobians) / values[:, None]


class MemberDraws(Draws):
    """Draw `i` is the member `chosen[i]`."""

    def __init__(self, networks: Networks, chosen: np.ndarray) -> None:
        def members(rows: Any) -> Networks:
            return networks._replace(layers=tuple(layer[rows] for layer in networks.layers))

        super().__init__([NetworkSnapshot(members([member])) for member in chosen], len(networks.offset))
        self._together = members(chosen)

    def mean(self, X: np.ndarray) -> np.ndarray:
        return member_means(self._together, X, np.float32)
