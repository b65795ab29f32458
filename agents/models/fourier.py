"""The sequential random Fourier feature Gaussian process."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from srfgp.agents.models import planning, tiles
from srfgp.agents.models.base import Draws, Model, Surprise, one_thread, whole_number
from srfgp.agents.models.features import make_basis
from srfgp.agents.models.planning import FourierKernel
from srfgp.agents.models.posterior import (
    DEVIATION,
    ERROR,
    GAIN,
    NOISE,
    OFFSET,
    SIGNAL,
    Posterior,
    learn_rows,
    write_predictions,
)
from srfgp.agents.models.records import copy_into
from srfgp.agents.models.simd import WIDE, aligned_zeros

_NO_JACOBIAN, _NO_GRADIENT = np.empty((0, 0, 0)), np.empty((0, 0))


class SRFGP(Model):
    def __init__(
        self,
        input_dim: int,
        output_dim: int,
        n_features: int = 256,
        length_scale: ArrayLike | None = None,
        signal_std: ArrayLike | None = None,
        noise_std: ArrayLike | None = None,
        seed: int = 0,
        *,
        update_scale: float = 1.0,
        linear: bool = False,
        adapt: bool = False,
    ) -> None:
        super().__init__(input_dim, output_dim)
        self._settings = dict(
            n_features=n_features,
            length_scale=length_scale,
            signal_std=signal_std,
            noise_std=noise_std,
            seed=seed,
            update_scale=update_scale,
            linear=linear,
            adapt=adapt,
        )
        self.update_scale = float(update_scale)
        self._basis = basis = make_basis(input_dim, whole_number("n_features", n_features, 0), linear, seed)
        basis.inverse_length[:] = 1 / np.asarray(1.0 if length_scale is None else length_scale)
        size = len(basis.prior)
        outputs = np.zeros((5, output_dim))
        outputs[SIGNAL] = 1.0 if signal_std is None else signal_std
        outputs[NOISE] = np.square(0.05 if noise_std is None else noise_std)
        _, group = np.unique(np.log(outputs[NOISE] / outputs[SIGNAL] ** 2).round(9), return_inverse=True)
        groups, prior = group.max() + 1, tiles.pack(np.diag(basis.prior))
        self._posterior = Posterior(
            aligned_zeros((output_dim, size)),
            aligned_zeros((groups, *prior.shape)),
            group,
            outputs,
            aligned_zeros((GAIN + groups, size)),
            aligned_zeros((tiles.AREA + groups,)),
        )
        self._posterior.covariances[:] = prior
        self._shares = np.bincount(group) / output_dim
        turns = aligned_zeros(basis.frequencies.shape, np.float32)
        turns[:] = basis.frequencies / planning.TURN
        self._kernel = FourierKernel(
            basis.centre,
            basis.inverse_length,
            outputs[OFFSET],
            turns,
            aligned_zeros((output_dim, size), np.float32),
            aligned_zeros((size + input_dim, WIDE), np.float32),
        )
        rows = output_dim * (1 + input_dim) + planning.ROWS
        self._matrix = aligned_zeros((rows, size), np.float32)
        self._product = aligned_zeros((max(rows, size + planning.ROWS), WIDE), np.float32)
        self._rounded, self._stale = aligned_zeros(prior.shape, np.float32), True

    def update(self, X: ArrayLike, Y: ArrayLike) -> None:
        X, Y = self.check_samples(X, Y)
        learn_rows(self._basis, self._posterior, X, Y, self.update_scale, self._kernel.weights)
        self._stale = True
        outputs = self._posterior.outputs
        self.last = Surprise(outputs[ERROR].copy(), outputs[DEVIATION].copy(), False)

    def predict(self, X: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        X = self.check_inputs(X)
        mean, variance = np.empty((len(X), self.output_dim)), np.empty((len(X), self.output_dim))
        write_predictions(self._basis, self._posterior, X, mean, variance)
        return mean, variance

    @property
    def noise_variance(self) -> np.ndarray:
        return self._posterior.outputs[NOISE].copy()

    @property
    def output_scale(self) -> np.ndarray:
        return self._posterior.outputs[SIGNAL].copy()

    @property
    def kernel(self) -> FourierKernel:
        return self._kernel

    def fast_mean(self, X: np.ndarray) -> np.ndarray:
        mean = np.empty((len(X), self.output_dim))
        planning.write_means(self._kernel, X, mean, _NO_JACOBIAN, self._matrix, self._product)
        return mean

    def fast_linearize(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        mean, jacobian = (
            np.empty((len(X), self.output_dim)),
            np.empty((len(X), self.output_dim, self.input_dim)),
        )
        planning.write_means(self._kernel, X, mean, jacobian, self._matrix, self._product)
        return mean, jacobian

    def uncertainty(self, X: np.ndarray) -> np.ndarray:
        return self._uncertainty(X, _NO_GRADIENT)

    def uncertainty_gradient(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        gradient = np.empty(X.shape)
        return self._uncertainty(X, gradient), gradient

    def _uncertainty(self, X: np.ndarray, gradient: np.ndarray) -> np.ndarray:
        if self._stale:
            planning.round_covariance(self._posterior.covariances, self._shares, self._rounded)
            self._stale = False
        value = np.empty(len(X))
        planning.write_uncertainty(self._kernel, self._rounded, X, value, gradient, self._product)
        return value

    def draws(self, count: int, rng: np.random.Generator) -> Draws:
        posterior, prior = self._posterior, self._basis.prior
        normal = rng.standard_normal((count, *posterior.weights.shape))
        with one_thread():
            for group, covariance in enumerate(posterior.covariances):
                factor = np.linalg.cholesky(tiles.unpack(covariance) + np.diag(1e-10 * prior + 1e-30))
                normal[:, posterior.group == group] = normal[:, posterior.group == group] @ factor.T
        weights = (posterior.weights + normal * posterior.outputs[SIGNAL, :, None]).astype(np.float32)
        return _FourierDraws(self, weights)

    def settings(self) -> dict[str, Any]:
        return super().settings() | self._settings

    def _arrays(self) -> dict[str, np.ndarray]:
        return {name: getattr(self._posterior, name) for name in ("weights", "covariances", "outputs")}

    def state(self) -> dict[str, Any]:
        return {name: array.copy() for name, array in self._arrays().items()}

    def restore(self, state: dict[str, Any]) -> None:
        copy_into(self._arrays(), state)
        self._kernel.weights[:], self._stale = self._posterior.weights, True


class _FourierDraws:
    def __init__(self, model: SRFGP, weights: np.ndarray) -> None:
        self.kernels = [model.kernel._replace(weights=draw) for draw in weights]
        self.scratch, self.outputs = (model._matrix, model._product), model.output_dim

    def mean(self, X: np.ndarray) -> np.ndarray:
        mean = np.empty((*X.shape[:2], self.outputs))
        for draw, rows, out in zip(self.kernels, np.ascontiguousarray(X), mean, strict=True):
            planning.write_means(draw, rows, out, _NO_JACOBIAN, *self.scratch)
        return mean

    def linearize(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        mean, jacobian = (
            np.empty((*X.shape[:2], self.outputs)),
            np.empty((*X.shape[:2], self.outputs, X.shape[2])),
        )
        for draw, rows, out, slopes in zip(
            self.kernels, np.ascontiguousarray(X), mean, jacobian, strict=True
        ):
            planning.write_means(draw, rows, out, slopes, *self.scratch)
        return mean, jacobian
