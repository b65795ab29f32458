"""What planners ask of an SRFGP, in float32."""

from typing import NamedTuple

import numpy as np

from srfgp.agents.models.gp.features import Basis
from srfgp.agents.models.gp.function import (
    ROWS,
    FourierFunction,
    accumulate,
    fill_block,
    make_function,
    pull_to_inputs,
    row_of,
    store_rows,
    write_blocks,
    write_mean,
)
from srfgp.agents.models.gp.posterior import OFFSET, SIGNAL, Posterior, look, variance_seen
from srfgp.agents.models.gp.region import beyond, nearest, novelty
from srfgp.agents.models.gp.tiles import AREA, TILE, tile_index
from srfgp.support.arrays import copy
from srfgp.support.jit import formula, hot, kernel
from srfgp.support.simd import WIDE, aligned_zeros, lane, load, store, zeros

VARIANCE_FLOOR = 2e-8  # of the signal's variance: what rounding the covariance to float32 can cost


@kernel
class FourierSnapshot(NamedTuple):
    """A float32 copy of the posterior. Call `refresh` after changing that."""

    function: FourierFunction
    basis: Basis
    posterior: Posterior
    covariance: np.ndarray  # the groups' tiles, averaged
    stale: np.ndarray  # (1,), whether `covariance` has yet to catch up
    deviations: np.ndarray  # (WIDE,) scratch

    def mean(self, Z: np.ndarray, Y: np.ndarray) -> None:
        write_mean(self.function, Z, Y)

    def linearize(self, Z: np.ndarray, Y: np.ndarray, J: np.ndarray) -> None:
        write_blocks(self.function, Z, Y, J)

    def variance(self, Z: np.ndarray, V: np.ndarray) -> None:
        _write_variance(self, Z, V)

    def uncertainty(self, Z: np.ndarray, values: np.ndarray, gradients: np.ndarray) -> None:
        if self.stale[0]:
            _round_covariance(self.posterior.covariances, self.posterior.shares, self.covariance)
            self.stale[0] = False
        _write_uncertainty(self, Z, values, gradients)

    def refresh(self) -> None:
        refresh(self)


@formula
def refresh(snapshot: FourierSnapshot) -> None:
    function, posterior = snapshot.function, snapshot.posterior
    copy(function.weights[: len(function.offset)], posterior.weights)
    copy(function.offset, posterior.outputs[OFFSET])
    snapshot.stale[0] = True


def make_snapshot(basis: Basis, posterior: Posterior) -> FourierSnapshot:
    function = make_function(basis, len(posterior.group))
    covariance = aligned_zeros(posterior.covariances.shape[1:], np.float32)
    snapshot = FourierSnapshot(function, basis, posterior, covariance, np.ones(1, np.uint8), np.zeros(WIDE))
    snapshot.refresh()
    return snapshot


@hot
def _write_variance(snapshot: FourierSnapshot, Z: np.ndarray, V: np.ndarray) -> None:
    posterior = snapshot.posterior
    if len(posterior.shares) > 1 or len(posterior.region.distances):
        for row in range(len(Z)):
            look(snapshot.basis, posterior, Z[row])
            for o in range(V.shape[1]):
                V[row, o] = variance_seen(posterior, o)
        return
    for first in range(0, len(Z), WIDE):  # all outputs share the float32 covariance
        rows = Z[first : first + WIDE]
        snapshot.uncertainty(rows, snapshot.deviations, posterior.work[:0])
        for row in range(len(rows)):
            for o in range(V.shape[1]):
                V[first + row, o] = (snapshot.deviations[row] * posterior.outputs[SIGNAL, o]) ** 2


@hot
def _round_covariance(covariances: np.ndarray, shares: np.ndarray, rounded: np.ndarray) -> None:
    """Write the groups' covariances, averaged with weights `shares`, into the float32 tiles `rounded`."""
    for at in range(0, rounded.size, TILE):
        sums = load(covariances, at, TILE) * shares[0]
        for group in range(1, len(shares)):
            if shares[group]:
                sums = sums + load(covariances, group * rounded.size + at, TILE) * shares[group]
        store(rounded, at, sums)


@hot
def _write_uncertainty(
    snapshot: FourierSnapshot, X: np.ndarray, value: np.ndarray, gradient: np.ndarray
) -> None:
    """Fill `value` (n,) with √(φᵀPφ + novelty), and `gradient` (n, in) unless it is empty.

    The value alone needs only the lower triangle.
    """
    model, tiles, region = snapshot.function, snapshot.covariance, snapshot.posterior.region
    features, block, product = model.weights.shape[1], model.block, model.product
    empty, novel_share = zeros(block, WIDE), 0.0
    for o in range(len(region.variance)):
        novel_share += region.variance[o] / snapshot.posterior.outputs[SIGNAL, o] ** 2 / len(region.variance)
    for first in range(0, len(X), WIDE):
        rows = X[first : first + WIDE]
        fill_block(model, rows)
        variance = empty
        for row in range(0, features, ROWS):
            own, within = divmod(row, TILE)
            sums = (empty, empty, empty, empty)
            for other in range(own + 1):
                if other == own and not len(gradient):
                    sums = (sums[0] * 2.0, sums[1] * 2.0, sums[2] * 2.0, sums[3] * 2.0)
                at = tile_index(own, other) * AREA + within * TILE
                sums = accumulate(sums, tiles, at, TILE, 1, block, other * TILE, TILE)
            for other in range(own + 1, features // TILE if len(gradient) else 0):
                at = tile_index(other, own) * AREA + within
                sums = accumulate(sums, tiles, at, 1, TILE, block, other * TILE, TILE)
            store_rows(product, row, sums)
        for k in range(features):
            variance = variance + row_of(product, k) * row_of(block, k)
        if len(gradient):
            pull_to_inputs(model)  # half the variance's derivatives
        for row in range(len(rows)):
            box = nearest(region, rows[row], 1.0) if len(region.distances) else -1
            novel, growth = novelty(region, region.distances[box] if box >= 0 else 0.0)
            value[first + row] = np.sqrt(max(lane(variance, row), 0.0) + novel_share * novel + VARIANCE_FLOOR)
            for i in range(gradient.shape[1] if len(gradient) else 0):
                away = beyond(region, rows[row], i, box) * region.unit[i] ** 2 if novel else 0.0
                gradient[first + row, i] = (model.back[i, row] + novel_share * growth * away) / value[
                    first + row
                ]
