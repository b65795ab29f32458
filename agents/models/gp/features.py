"""Random Fourier features, in float64.

Each frequency gives a cosine and a sine, which is the usual cos(wᵀx + b) with phases a quarter turn apart.
Pairs approximate the kernel better, and make a function's derivative another weighting of the same features.
A feature vector is [cosines, sines, scaled inputs, 1], the last two only with linear features. Each block is
padded to whole SIMD vectors with features whose prior variance is zero.
"""

from collections.abc import Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from srfgp.agents.models.gp.tiles import TILE, add_scaled
from srfgp.support.jit import formula, hot
from srfgp.support.lanes import cos_sin
from srfgp.support.simd import aligned_zeros, load, store, zeros

FREQUENCY_BLOCK = 32  # the widest vector of any machine, so that saved models open on all


class Basis(NamedTuple):
    centre: np.ndarray  # (in,)
    inverse_length: np.ndarray  # (in,)
    frequencies: np.ndarray  # (in, padded pairs), radians per length scale
    prior: np.ndarray  # (features,), each weight's variance for a signal of deviation 1


def make_basis(
    input_dim: int, n_features: int, linear: bool, seed: int, groups: Sequence[Sequence[int]] | None = None
) -> Basis:
    """A basis with unit length scales. A group's frequencies are a normal Latin hypercube sample."""
    pairs, rng = -(-n_features // 2), np.random.default_rng(seed)
    padded = -(-pairs // FREQUENCY_BLOCK) * FREQUENCY_BLOCK
    frequencies, groups = aligned_zeros((input_dim, padded)), groups or [range(input_dim)]
    for group, share in zip(groups, np.array_split(np.arange(pairs), len(groups)), strict=True):
        quantiles = [NormalDist().inv_cdf((k + 0.5) / len(share)) for k in range(len(share))]
        frequencies[np.ix_(group, share)] = rng.permuted(np.tile(quantiles, (len(group), 1)), axis=1)
    prior = np.zeros(2 * padded + linear * (input_dim // TILE + 1) * TILE)
    prior[:pairs] = prior[padded : padded + pairs] = 1 / max(pairs, 1)
    prior[2 * padded : 2 * padded + input_dim + 1] = 1.0
    return Basis(np.zeros(input_dim), np.ones(input_dim), frequencies, prior)


@hot
def write_features(basis: Basis, x: np.ndarray, features: np.ndarray) -> None:
    inputs, pairs = basis.frequencies.shape
    for k in range(0, len(features), TILE):
        store(features, k, zeros(features, TILE))
    for i in range(inputs):
        scaled = (x[i] - basis.centre[i]) * basis.inverse_length[i]
        add_scaled(features[:pairs], basis.frequencies[i], scaled)
        if len(features) > 2 * pairs:
            features[2 * pairs + i], features[2 * pairs + inputs] = scaled, 1.0
    for k in range(0, pairs, TILE):
        cosine, sine = cos_sin(load(features, k, TILE))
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


@formula
def write_slope_weights(frequencies: np.ndarray, weights: np.ndarray, i: int, slope: np.ndarray) -> None:
    """The weights of a function's derivative along scaled input `i`, from the function's own."""
    inputs, pairs = frequencies.shape
    for k in range(pairs):
        slope[k] = frequencies[i, k] * weights[np.uintp(pairs + k)]
    for k in range(pairs):
        slope[np.uintp(pairs + k)] = -frequencies[i, k] * weights[k]
    if len(slope) > 2 * pairs:
        for k in range(2 * pairs, len(slope)):
            slope[k] = 0.0
        slope[2 * pairs + inputs] = weights[2 * pairs + i]
