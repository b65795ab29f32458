"""An exact Gaussian process with an RBF kernel, on a bounded set of samples."""

import functools
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import cho_solve, cholesky, solve_triangular

from srfgp.agents.models.base import Predictions, in_blocks, one_thread, tamed
from srfgp.agents.models.fitting.evidence import rbf
from srfgp.agents.models.fitting.hyperparameters import Hyperparameters, check_given
from srfgp.agents.models.fitting.reservoir import Reservoir
from srfgp.agents.models.fitting.tuner import Tuner
from srfgp.agents.models.gp.features import feature_rows, make_basis
from srfgp.agents.models.records import RecordedModel
from srfgp.agents.models.snapshots import Draws, Function
from srfgp.support.checks import whole_number
from srfgp.support.jit import hot, kernel

MAX_BUDGET = 10_000  # a factor then takes 800 MB
MIN_RATIO = 1e-10  # least noise variance over signal variance, which keeps repeated inputs factorisable
MIN_VARIANCE = 1e-14  # of the signal's variance
BATCH = 16  # from this many rows on, factorising afresh beats updating row by row
DRAW_FEATURES = 512  # of the prior function behind each draw


@kernel
class ExactKernel(NamedTuple):
    centre: np.ndarray  # (in,)
    length_scale: np.ndarray  # (in,)
    offset: np.ndarray  # (out,)
    points: np.ndarray  # (n, in), scaled
    weights: np.ndarray  # (n, out)

    def mean(self, Z: np.ndarray, Y: np.ndarray) -> None:
        for k in range(len(Z)):
            for o in range(len(self.offset)):
                Y[k, o] = self.offset[o]
            for row in range(len(self.points)):
                distance = 0.0
                for i in range(len(self.centre)):
                    distance += ((Z[k, i] - self.centre[i]) / self.length_scale[i] - self.points[row, i]) ** 2
                similarity = np.exp(-0.5 * distance)
                for o in range(len(self.offset)):
                    Y[k, o] += similarity * self.weights[row, o]


@hot
def _delete_row(lower: np.ndarray, gone: int, rotations: np.ndarray) -> None:
    """Take a sample out of a Cholesky factor by Givens rotations. The last row is left to be written."""
    cosines, sines = rotations[0], rotations[1]
    for row in range(gone, len(lower) - 1):
        old, new = lower[row + 1], lower[row]
        for k in range(gone):
            new[k] = old[k]
        carried = old[gone]
        for k in range(gone, row):
            new[k] = cosines[k] * carried + sines[k] * old[k + 1]
            carried = cosines[k] * old[k + 1] - sines[k] * carried
        new[row] = np.hypot(carried, old[row + 1])
        cosines[row], sines[row] = carried / new[row], old[row + 1] / new[row]


class ExactGP(RecordedModel):
    """Each sample extends a Cholesky factor, so an update's time grows with the square of the samples held.

    It holds at most `budget` samples. After that it keeps those that best cover the inputs. The
    hyperparameters are those of `SRFGP`, and any left as None are learned by marginal likelihood.
    """

    def __init__(
        self,
        input_dim: int,
        output_dim: int,
        length_scale: ArrayLike | None = None,
        signal_std: ArrayLike | None = None,
        noise_std: ArrayLike | None = None,
        *,
        budget: int = 1000,
    ) -> None:
        super().__init__(input_dim, output_dim)
        self.budget = whole_number("budget", budget, 2, MAX_BUDGET)
        self.given = check_given(input_dim, output_dim, length_scale, signal_std, noise_std)
        self._samples = Reservoir(input_dim, output_dim, self.budget)
        self._tuner = Tuner(self.given, self._samples)
        self._factorise(self.given.initial(input_dim, output_dim))
        self._solve()
        self.snapshot = _ExactSnapshot(self)

    def _scaled(self, X: np.ndarray) -> np.ndarray:
        return (X - self.hyperparameters.centre) / self.hyperparameters.length_scale

    def _groups(self) -> list[tuple[np.ndarray, float]]:
        """Each factor's outputs, and their noise-to-signal ratio."""
        groups = self.hyperparameters.groups
        ratios = np.maximum((self.hyperparameters.noise_std / self.output_scale) ** 2, MIN_RATIO)
        return [(groups == group, ratios[groups == group][0]) for group in range(groups.max() + 1)]

    def _factorise(self, hyperparameters: Hyperparameters) -> None:
        self.hyperparameters = hyperparameters
        self._order = np.arange(len(self._samples))  # the slot behind each row of the factors
        points = self._scaled(self._samples.X)
        similarity, identity = rbf(points, points), np.eye(len(points))
        self._factors = [
            np.asfortranarray(cholesky(similarity + ratio * identity)) for _, ratio in self._groups()
        ]

    def _insert(self, slot: int) -> None:
        """Put the sample in `slot` last in the factors, and take out the one it replaced."""
        replaced = np.flatnonzero(self._order == slot)
        self._order = np.append(np.delete(self._order, replaced), slot)
        points = self._scaled(self._samples.X[self._order])
        similarity = rbf(points[:-1], points[-1:])[:, 0]
        for group, (_, ratio) in enumerate(self._groups()):
            factor = self._factors[group]
            if len(replaced):
                _delete_row(factor.T, replaced[0], np.empty((2, len(factor))))
            else:
                self._factors[group] = np.zeros((len(points), len(points)), order="F")
                self._factors[group][:-1, :-1], factor = factor, self._factors[group]
            factor[:, -1], factor[-1, -1] = 0.0, 1.0  # so that the whole factor can be solved with, uncopied
            column = solve_triangular(factor, np.append(similarity, 0.0), trans="T", check_finite=False)[:-1]
            factor[:-1, -1], factor[-1, -1] = column, np.sqrt(max(1 - column @ column, 0.0) + ratio)

    def _solved(self, targets: np.ndarray) -> np.ndarray:
        """(K + ratio I)⁻¹ times `targets` (n, ..., out)."""
        solved = np.zeros(targets.shape)
        for factor, (members, _) in zip(self._factors, self._groups(), strict=True):
            if len(factor):
                part = targets[..., members]
                flat = cho_solve((factor, False), part.reshape(len(part), -1), check_finite=False)
                solved[..., members] = flat.reshape(part.shape)
        return solved

    def _solve(self) -> None:
        centre, length_scale, offset, _, _ = self.hyperparameters
        points = self._scaled(self._samples.X[self._order])
        weights = self._solved(self._samples.Y[self._order] - offset)
        self._kernel = ExactKernel(centre, length_scale, offset, points, weights)

    def update(self, X: ArrayLike, Y: ArrayLike) -> None:
        X, Y = self.check_samples(X, Y)
        tuner, learns = self._tuner, not self.given.complete
        with one_thread():
            if len(X) >= BATCH:
                tuner.offer_batch(X, Y)
                fitted = tuner.refit(self.hyperparameters) if learns and tuner.due else None
                self._factorise(fitted or self.hyperparameters)
            for row in range(len(X) if len(X) < BATCH else 0):
                if not learns:
                    tuner.spread = self.hyperparameters.length_scale
                slot = tuner.offer(X[row : row + 1], Y[row : row + 1])[0]
                if learns and (fitted := tuner.advance(self.hyperparameters)):
                    self._factorise(fitted)
                elif slot >= 0:
                    self._insert(slot)
            self._solve()

    def _similarity(self, X: np.ndarray) -> np.ndarray:
        return rbf(self._scaled(X), self._kernel.points)

    def predict(self, X: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        return self.mean(X), in_blocks(self._variance, self.check_inputs(X))

    def _variance(self, X: np.ndarray) -> np.ndarray:
        similarity, variance = self._similarity(X), np.empty((len(X), self.output_dim))
        for factor, (members, _) in zip(self._factors, self._groups(), strict=True):
            explained = solve_triangular(factor, similarity.T, trans="T", check_finite=False)
            variance[:, members] = np.maximum(1 - np.sum(explained**2, axis=0), MIN_VARIANCE)[:, None]
        return variance * self.output_scale**2

    def mean(self, X: ArrayLike) -> np.ndarray:
        _, _, offset, _, weights = self._kernel
        return offset + in_blocks(lambda rows: self._similarity(rows) @ weights, self.check_inputs(X))

    def linearize(self, X: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        X = self.check_inputs(X)
        _, length_scale, offset, points, weights = self._kernel
        moments = weights[:, :, None] * np.column_stack([np.ones(len(points)), points])[:, None]
        sums = in_blocks(lambda rows: np.tensordot(self._similarity(rows), moments, 1), X)
        return offset + sums[..., 0], (
            sums[..., 1:] - sums[..., :1] * self._scaled(X)[:, None]
        ) / length_scale

    def _uncertainty(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        similarity, points = self._similarity(X), self._kernel.points
        pull = np.zeros(similarity.shape)
        for factor, (members, _) in zip(self._factors, self._groups(), strict=True):
            if len(factor):
                solved = cho_solve((factor, False), similarity.T, check_finite=False)
                pull += members.mean() * solved.T * similarity
        explained = pull.sum(axis=1)
        value = np.sqrt(np.maximum(1 - explained, MIN_VARIANCE))
        slope = explained[:, None] * self._scaled(X) - pull @ points
        return value, slope / self.hyperparameters.length_scale / value[:, None]

    @property
    def noise_variance(self) -> np.ndarray:
        return self.hyperparameters.noise_std**2

    @property
    def output_scale(self) -> np.ndarray:
        return self.hyperparameters.signal_std.copy()

    def draws(self, count: int, rng: np.random.Generator) -> Draws:
        """Functions from the prior, each corrected by the posterior mean of its gap to the samples."""
        centre, length_scale, offset, points, weights = self._kernel
        basis = make_basis(self.input_dim, DRAW_FEATURES, False, int(rng.integers(2**32)))
        scale = np.sqrt(basis.prior)[:, None] * self.output_scale
        priors = rng.standard_normal((whole_number("count", count), *scale.shape)) * scale
        seen = feature_rows(basis, points) @ priors
        seen += rng.standard_normal(seen.shape) * self.hyperparameters.noise_std
        corrections = weights - self._solved(seen.swapaxes(0, 1)).swapaxes(0, 1)

        def draw(prior: np.ndarray, correction: np.ndarray, X: np.ndarray) -> np.ndarray:
            rows = (X - centre) / length_scale
            return offset + feature_rows(basis, rows) @ prior + rbf(rows, points) @ correction

        pairs = zip(priors, corrections, strict=True)
        return Draws([Function(functools.partial(draw, *pair)) for pair in pairs], self.output_dim)

    def samples(self) -> tuple[np.ndarray, np.ndarray]:
        return self._samples.X, self._samples.Y.copy()

    def settings(self) -> dict[str, Any]:
        return super().settings() | self.given.settings() | {"budget": self.budget}

    def state(self) -> dict[str, Any]:
        return {
            "hyperparameters": [values.copy() for values in self.hyperparameters],
            "tuner": self._tuner.state(),
            "order": self._order.copy(),
            "factors": [factor.copy("F") for factor in self._factors],
        }

    def restore(self, state: dict[str, Any]) -> None:
        self._tuner.restore(state["tuner"])
        self.hyperparameters = Hyperparameters(*map(np.array, state["hyperparameters"]))
        self._order, self._factors = state["order"].copy(), [factor.copy("F") for factor in state["factors"]]
        with one_thread():
            self._solve()


class _ExactSnapshot(Predictions):
    @property
    def kernel(self) -> ExactKernel:
        return self.model._kernel

    def uncertainty(self, Z: np.ndarray, values: np.ndarray, gradients: np.ndarray) -> None:
        if len(gradients):
            values[:], gradients[:] = self.model._uncertainty(tamed(Z))
        else:
            values[:] = np.sqrt(np.mean(self.model._variance(tamed(Z)) / self.model.output_scale**2, axis=1))

    def variance(self, Z: np.ndarray, V: np.ndarray) -> None:
        V[:] = in_blocks(self.model._variance, tamed(Z))
