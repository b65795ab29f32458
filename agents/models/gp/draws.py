"""Functions drawn from an SRFGP's posterior."""

from typing import NamedTuple

import numpy as np

from srfgp.agents.models.base import one_thread
from srfgp.agents.models.gp import tiles
from srfgp.agents.models.gp.function import FourierFunction
from srfgp.agents.models.gp.posterior import SIGNAL
from srfgp.agents.models.gp.region import Region, distance, novelty
from srfgp.agents.models.gp.snapshot import FourierSnapshot
from srfgp.agents.models.snapshots import Draws, Snapshot, add
from srfgp.support.jit import hot, kernel


@kernel
class Departure(NamedTuple):
    """What a draw adds far from the samples."""

    region: Region
    factors: np.ndarray  # (out,), of the root of the novelty

    def mean(self, Z: np.ndarray, Y: np.ndarray) -> None:
        _depart(self.region, self.factors, Z, Y)


@hot
def _depart(region: Region, factors: np.ndarray, Z: np.ndarray, Y: np.ndarray) -> None:
    for row in range(len(Z)):
        size = np.sqrt(novelty(region, distance(region, Z[row]))[0])
        for o in range(len(factors)):
            Y[row, o] = size * factors[o]


def draw(snapshot: FourierSnapshot, count: int, rng: np.random.Generator) -> Draws:
    posterior, region = snapshot.posterior, Region(*map(np.copy, snapshot.posterior.region))
    spread, inputs, outputs = (
        rng.standard_normal((count, *posterior.weights.shape)),
        len(region.unit),
        len(region.variance),
    )
    with one_thread():
        for group in np.flatnonzero(posterior.shares):
            root, members = tiles.square_root(posterior.covariances[group]), posterior.group == group
            spread[:, members] = np.tensordot(spread[:, members, : root.shape[1]], root, (2, 1))
    weights, function = posterior.weights + spread * posterior.outputs[SIGNAL, :, None], snapshot.function
    if not len(region.distances):
        return Draws([function._with(each) for each in weights], outputs)
    function = FourierFunction(*map(np.copy, function))  # a refit would change its features
    factors = rng.standard_normal((count, outputs)) * np.sqrt(region.variance)
    pairs = zip(weights, factors, strict=True)
    sums: list[Snapshot] = [add(function._with(w), Departure(region, f), inputs, outputs) for w, f in pairs]
    return Draws(sums, outputs)
