"""An exact Gaussian process with an RBF kernel, on a bounded set of samples."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import cho_solve, cholesky, qr_delete, solve_triangular

from srfgp.agents.models.base import Draws, differentiate, in_blocks, one_thread, whole_number
from srfgp.agents.models.evidence import exact_evidence, rbf
from srfgp.agents.models.features import feature_rows, make_basis
from srfgp.agents.models.hyperparameters import Hyperparameters, check_given
from srfgp.agents.models.records import RecordedModel
from srfgp.agents.models.reservoir import Reservoir
from srfgp.agents.models.tuner import Tuner
from srfgp.support.jit import kernel

MAX_BUDGET = 10_000  # a factor then takes 800 MB
FIT_ROWS = 256  # samples that the likelihood is computed on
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

    def evaluate(self, z: np.ndarray, y: np.ndarray) -> None:
        for o in range(len(self.offset)):
            y[o] = self.offset[o]
        for row in range(len(self.points)):
            distance = 0.0
            for i in range(len(self.centre)):
                distance += ((z[i] - self.centre[i]) / self.length_scale[i] - self.points[row, i]) ** 2
            similarity = np.exp(-0.5 * distance)
            for o in range(len(self.offset)):
                y[o] += similarity * self.weights[row, o]


class ExactGP(RecordedModel):
    """Each sample extends a Cholesky factor, so an update's time grows with the square of the samples held.

    It holds at most `budget` samples. After that it keeps those that best cover the inputs. The
    hyperparameters are those of `SRFGP`, and any left as None are learned in the same way.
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
        self._tuner = Tuner(self.given, self._samples, exact_evidence, FIT_ROWS)
        self._factorise(self.given.initial(input_dim, output_dim))
        self._solve()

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
        self._factors = [cholesky(similarity + ratio * identity) for _, ratio in self._groups()]

    def _insert(self, slot: int) -> None:
        """Put the sample in `slot` last in the factors, and take out the one it replaced."""
        replaced = np.flatnonzero(self._order == slot)
        self._order = np.append(np.delete(self._order, replaced), slot)
        points = self._scaled(self._samples.X[self._order])
        similarity = rbf(points[:-1], points[-1:])[:, 0]
        for group, (_, ratio) in enumerate(self._groups()):
            factor = self._factors[group]
            if len(replaced):
                identity = np.eye(len(factor), order="F")
                _, factor = qr_delete(identity, factor, replaced[0], 1, "col", True, check_finite=False)
                factor = np.asfortranarray(factor[:-1])
            column = solve_triangular(factor, similarity, trans="T", check_finite=False)
            self._factors[group] = grown = np.zeros((len(points), len(points)), order="F")
            grown[:-1, :-1], grown[:-1, -1] = factor, column
            grown[-1, -1] = np.sqrt(max(1 - column @ column, 0.0) + ratio)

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
        mean, moments = self.mean(X), weights[:, :, None] * points[:, None]
        pull = in_blocks(lambda rows: np.tensordot(self._similarity(rows), moments, 1), X)
        return mean, (pull - (mean - offset)[:, :, None] * self._scaled(X)[:, None]) / length_scale

    def uncertainty_gradient(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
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

    @property
    def kernel(self) -> ExactKernel:
        return self._kernel

    def draws(self, count: int, rng: np.random.Generator) -> Draws:
        return _PathwiseDraws(self, whole_number("count", count), rng)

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


class _PathwiseDraws:
    """Functions from the prior, each corrected by the posterior mean of its disagreement with the samples."""

    def __init__(self, model: ExactGP, count: int, rng: np.random.Generator) -> None:
        self.kernel = model.kernel
        self.basis = make_basis(model.input_dim, DRAW_FEATURES, False, int(rng.integers(2**32)))
        scale = np.sqrt(self.basis.prior)[:, None] * model.output_scale
        self.prior = rng.standard_normal((count, *scale.shape)) * scale
        seen = feature_rows(self.basis, self.kernel.points) @ self.prior
        seen += rng.standard_normal(seen.shape) * model.hyperparameters.noise_std
        self.weights = self.kernel.weights - model._solved(seen.swapaxes(0, 1)).swapaxes(0, 1)

    def mean(self, X: np.ndarray) -> np.ndarray:
        centre, length_scale, offset, points, _ = self.kernel
        parts = zip((X - centre) / length_scale, self.prior, self.weights, strict=True)
        return offset + np.array(
            [
                feature_rows(self.basis, rows) @ prior + rbf(rows, points) @ weights
                for rows, prior, weights in parts
            ]
        )

    def linearize(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return differentiate(self.mean, X)
