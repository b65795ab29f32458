"""The float32 copy of an SRFGP's posterior that planners use, with the scratch that its loops need."""

import numpy as np

from srfgp.agents.models.features import Basis
from srfgp.agents.models.planning import ROWS, FourierKernel, round_covariance, write_means, write_uncertainty
from srfgp.agents.models.posterior import OFFSET, Posterior
from srfgp.support.lanes import TURN
from srfgp.support.simd import WIDE, aligned_zeros

_NO_JACOBIAN = np.empty((0, 0, 0))


class RoundedCopy:
    def __init__(self, basis: Basis, posterior: Posterior) -> None:
        self.posterior = posterior
        (outputs, features), inputs = posterior.weights.shape, len(basis.centre)
        self.kernel = FourierKernel(
            basis.centre.copy(),
            basis.inverse_length.copy(),
            posterior.outputs[OFFSET].copy(),
            _rounded(basis.frequencies / TURN),
            _rounded(posterior.weights),
            aligned_zeros((features + inputs, WIDE), np.float32),
        )
        rows = outputs * (1 + inputs) + ROWS
        self._matrix = aligned_zeros((rows, features), np.float32)
        self._product = aligned_zeros((max(rows, features + ROWS), WIDE), np.float32)
        self._covariance = aligned_zeros(posterior.covariances.shape[1:], np.float32)
        self._shares = np.bincount(posterior.group) / outputs
        self._covariance_is_stale = True

    def refresh(self) -> None:
        """Catch up with the posterior. The covariance waits until it is asked for."""
        self.kernel.weights[:] = self.posterior.weights
        self._covariance_is_stale = True

    def variant(self, weights: np.ndarray, offset: np.ndarray) -> FourierKernel:
        """Another function on the same features."""
        return self.kernel._replace(weights=_rounded(weights), offset=offset)

    def mean(self, function: FourierKernel, X: np.ndarray) -> np.ndarray:
        mean = np.empty((len(X), len(function.offset)))
        write_means(
            function, np.ascontiguousarray(X, np.float64), mean, _NO_JACOBIAN, self._matrix, self._product
        )
        return mean

    def linearize(self, function: FourierKernel, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        mean = np.empty((len(X), len(function.offset)))
        jacobian = np.empty((*mean.shape, len(function.centre)))
        write_means(
            function, np.ascontiguousarray(X, np.float64), mean, jacobian, self._matrix, self._product
        )
        return mean, jacobian

    def uncertainty(self, X: np.ndarray, gradient: np.ndarray) -> np.ndarray:
        """Also fill `gradient`, unless it is empty."""
        if self._covariance_is_stale:
            round_covariance(self.posterior.covariances, self._shares, self._covariance)
            self._covariance_is_stale = False
        value = np.empty(len(X))
        X = np.ascontiguousarray(X, np.float64)
        write_uncertainty(self.kernel, self._covariance, X, value, gradient, self._product)
        return value


class RoundedDraws:
    def __init__(self, copy: RoundedCopy, weights: np.ndarray) -> None:
        self.copy = copy
        self.functions = [copy.variant(draw, copy.kernel.offset) for draw in weights]

    def mean(self, X: np.ndarray) -> np.ndarray:
        return np.array([self.copy.mean(*pair) for pair in zip(self.functions, X, strict=True)])

    def linearize(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        results = [self.copy.linearize(*pair) for pair in zip(self.functions, X, strict=True)]
        return np.array([mean for mean, _ in results]), np.array([jacobian for _, jacobian in results])


def _rounded(values: np.ndarray) -> np.ndarray:
    copy = aligned_zeros(values.shape, np.float32)
    copy[:] = values
    return copy
