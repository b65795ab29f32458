"""Random Fourier features, in float64.

Each frequency gives a cosine and a sine, which is the usual cos(wᵀx + b) with phases a quarter turn apart.
Pairs approximate the kernel better, and make a function's derivative another weighting of the same features.
A feature vector is [cosines, sines, scaled inputs, 1], the last two only with linear features. Each block is
padded to whole SIMD vectors with features whose prior variance is zero.

Learned features have a layer before them. Its units are √(1 + a²) of affine functions a of the scaled inputs,
and the frequencies apply to the inputs and the units together.
"""

from collections.abc import Sequence
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from srfgp.agents.models.gp.tiles import TILE
from srfgp.support.arrays import clamp
from srfgp.support.jit import formula, hot
from srfgp.support.lanes import cos_sin
from srfgp.support.simd import aligned_zeros, element, load, store, zeros

FREQUENCY_BLOCK = 32  # the widest vector of any machine, so that saved models open on all
BEND = 1.4  # taken off each unit, which leaves it about centred


class Basis(NamedTuple):
    centre: np.ndarray  # (in,)
    inverse_length: np.ndarray  # (in,)
    reach: np.ndarray  # (in,), in length scales. Further from the centre, the function stands still.
    layer: np.ndarray  # (1 + in, units), with the biases first
    width: np.ndarray  # (1,), how many units are in use
    frequencies: np.ndarray  # (in + units, padded pairs), radians per length scale
    prior: np.ndarray  # (features,), each weight's variance for a signal of deviation 1
    lifted: np.ndarray  # (1 + in + units,) scratch: 1, the scaled inputs and the units


def make_basis(
    input_dim: int,
    n_features: int,
    linear: bool,
    seed: int,
    groups: Sequence[Sequence[int]] | None = None,
    units: int = 0,
    scales: Sequence[Sequence[float]] | None = None,
) -> Basis:
    """A basis with unit length scales. A group's frequencies are a normal Latin hypercube sample."""
    pairs, rng = -(-n_features // 2), np.random.default_rng(seed)
    padded = -(-pairs // FREQUENCY_BLOCK) * FREQUENCY_BLOCK
    frequencies, groups = aligned_zeros((input_dim + units, padded)), groups or [range(input_dim)]
    prior = np.zeros(2 * padded + linear * (input_dim // TILE + 1) * TILE)
    lengths, sizes = np.transpose(scales or [(1.0, 1.0)] * len(groups))
    shares, sizes = np.array_split(np.arange(pairs), len(groups)), sizes**2 / np.mean(sizes**2)
    for group, share, length, size in zip(groups, shares, lengths, sizes, strict=True):
        quantiles = [NormalDist().inv_cdf((k + 0.5) / len(share)) / length for k in range(len(share))]
        frequencies[np.ix_(np.array(group), share)] = rng.permuted(
            np.tile(quantiles, (len(group), 1)), axis=1
        )
        prior[share] = prior[padded + share] = size / max(pairs, 1)
    prior[2 * padded : 2 * padded + input_dim + 1] = 1.0
    layer, width = aligned_zeros((1 + input_dim, units)), np.zeros(1, np.int64)
    lifted = np.ones(1 + input_dim + units)
    return Basis(
        np.zeros(input_dim),
        np.ones(input_dim),
        np.full(input_dim, np.inf),
        layer,
        width,
        frequencies,
        prior,
        lifted,
    )


@formula
def scaled(basis: Any, value: float, i: int) -> float:
    """Input `i` in length scales, for a basis or a function."""
    return clamp((value - basis.centre[i]) * basis.inverse_length[i], -basis.reach[i], basis.reach[i])


@formula
def _weighted_rows(matrix: np.ndarray, k: int, weights: np.ndarray, first: int, count: int) -> Any:
    """TILE columns from `k` on of the first `count` rows, weighted by the `weights` from `first` on."""
    sums = zeros(matrix, TILE)
    for i in range(count):
        sums = sums + load(matrix, i * matrix.shape[1] + k, TILE) * element(weights, first + i)
    return sums


@hot
def write_features(basis: Basis, x: np.ndarray, features: np.ndarray) -> None:
    inputs, pairs, lifted = len(x), basis.frequencies.shape[1], basis.lifted
    for k in range(2 * pairs, len(features), TILE):
        store(features, k, zeros(features, TILE))
    for i in range(inputs):
        lifted[1 + i] = scaled(basis, x[i], i)
        if len(features) > 2 * pairs:
            features[2 * pairs + i], features[2 * pairs + inputs] = lifted[1 + i], 1.0
    for k in range(0, basis.width[0], TILE):
        sums = _weighted_rows(basis.layer, k, lifted, 0, 1 + inputs)
        store(lifted, 1 + inputs + k, np.sqrt(1.0 + sums * sums) - BEND)
    for k in range(0, pairs, TILE):
        cosine, sine = cos_sin(_weighted_rows(basis.frequencies, k, lifted, 1, inputs + basis.width[0]))
        store(features, k, cosine)
        store(features, pairs + k, sine)


@hot
def _write_rows(basis: Basis, X: np.ndarray, features: np.ndarray) -> None:
    for row in range(len(X)):
        write_features(basis, X[row], features[row])


def feature_rows(basis: Basis, X: np.ndarray) -> np.ndarray:
    """The features of each row of X, (n, features)."""
    features = np.empty((len(X), len(basis.prior)))
    _write_rows(basis, np.ascontiguousarray(X), features)
    return features


def jacobian(basis: Basis, weights: np.ndarray, X: np.ndarray) -> np.ndarray:
    """Of the features times `weights` (out, features), at each row of X, (n, out, in)."""
    inputs, width, pairs = X.shape[1], basis.width[0], basis.frequencies.shape[1]
    cosines, sines, _ = np.split(feature_rows(basis, X), [pairs, 2 * pairs], axis=1)
    layer, frequencies = basis.layer[:, :width], basis.frequencies[: inputs + width]
    points = (X - basis.centre) * basis.inverse_length
    sums = layer[0] + np.clip(points, -basis.reach, basis.reach) @ layer[1:]
    slopes, result = sums / np.hypot(1, sums), np.empty((len(X), len(weights), inputs))
    for o, own in enumerate(weights):
        lifted = (cosines * own[pairs : 2 * pairs] - sines * own[:pairs]) @ frequencies.T
        direct = own[2 * pairs : 2 * pairs + inputs] if len(own) > 2 * pairs else 0.0
        result[:, o] = direct + lifted[:, :inputs] + lifted[:, inputs:] * slopes @ layer[1:].T
    return result * (basis.inverse_length * (np.abs(points) < basis.reach))[:, None]


@formula
def write_slope_weights(basis: Basis, weights: np.ndarray, i: int, slope: np.ndarray) -> None:
    """The weights of a function's derivative along scaled input `i`, with any learned units held still."""
    frequencies, inputs, pairs = basis.frequencies, len(basis.centre), basis.frequencies.shape[1]
    for k in range(pairs):
        slope[k] = frequencies[i, k] * weights[np.uintp(pairs + k)]
    for k in range(pairs):
        slope[np.uintp(pairs + k)] = -frequencies[i, k] * weights[k]
    if len(slope) > 2 * pairs:
        for k in range(2 * pairs, len(slope)):
            slope[k] = 0.0
        slope[2 * pairs + inputs] = weights[2 * pairs + i]
