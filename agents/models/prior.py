"""A known function beneath a model, which then learns only what that gets wrong."""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numba.core.errors import NumbaError
from numpy.typing import ArrayLike

from srfgp.agents.models.base import Model
from srfgp.agents.models.snapshots import Draws, Snapshot, add, linearized, mean_of
from srfgp.support.arrays import put
from srfgp.support.functions import as_formula
from srfgp.support.jit import composed, hot, kernel


class PriorMean(Model):
    """`model` plus `prior`, a function of one input row that returns a tuple of the outputs.

    The function may use NumPy ufuncs and call other such functions. It is compiled into the planner, so the
    sum is nearly as quick as `model` alone. `prior` may also be a snapshot.
    """

    def __init__(self, model: Model, prior: Callable[[np.ndarray], Sequence[float]] | Snapshot) -> None:
        super().__init__(model.input_dim, model.output_dim)
        self.model, self._given, self._inner = model, prior, None
        self.columns = model.columns
        self.prior: Any = _compiled(prior) if inspect.isfunction(prior) else prior
        if inspect.isfunction(prior) and np.shape(prior(np.ones(self.input_dim))) != (self.output_dim,):
            raise ValueError(f"the prior must return {self.output_dim} numbers, one for each output")
        try:
            self._prior_mean(np.ones(self.input_dim))
        except NumbaError as error:
            raise ValueError(
                "the prior cannot be compiled: write it with indexing and NumPy ufuncs"
            ) from error

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.model, self._given)

    def _prior_mean(self, X: ArrayLike) -> np.ndarray:
        return mean_of(self.prior, self.check_inputs(X), self.output_dim)

    def update(self, X: ArrayLike, Y: ArrayLike) -> None:
        X, Y = self.check_samples(X, Y)
        self.model.update(X, Y - self._prior_mean(X))

    def predict(self, X: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        mean, variance = self.model.predict(X)
        return mean + self._prior_mean(X), variance

    def linearize(self, X: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        mean, jacobian = self.model.linearize(X)
        known, slopes = linearized(self.prior, self.check_inputs(X), self.output_dim)
        return mean + known, jacobian + slopes

    def aleatoric(self, X: ArrayLike) -> np.ndarray:
        return self.model.aleatoric(X)

    @property
    def noise_variance(self) -> np.ndarray:
        return self.model.noise_variance

    @property
    def output_scale(self) -> np.ndarray:
        return self.model.output_scale

    def _plus_prior(self, snapshot: Snapshot) -> Snapshot:
        return add(snapshot, self.prior, self.input_dim, self.output_dim)

    def draws(self, count: int, rng: np.random.Generator) -> Draws:
        return Draws(list(map(self._plus_prior, self.model.draws(count, rng).snapshots)), self.output_dim)

    @property
    def snapshot(self) -> Snapshot:
        if self.model.snapshot is not self._inner:
            self._inner, self._sum = self.model.snapshot, self._plus_prior(self.model.snapshot)
        return self._sum

    @property
    def learner(self) -> Any:
        parts = self.model.learner, self.prior, np.zeros((1, self.input_dim)), np.zeros((1, self.output_dim))
        return composed(_Remainder(*parts))

    def samples(self) -> tuple[np.ndarray, np.ndarray]:
        X, Y = self.model.samples()
        return X, Y + self._prior_mean(X)

    def settings(self) -> dict[str, Any]:
        return self.model.settings()

    def state(self) -> dict[str, Any]:
        return self.model.state()

    def restore(self, state: dict[str, Any]) -> None:
        self.model.restore(state)


@functools.cache
def _compiled(function: Callable[..., Any]) -> Snapshot:
    point = as_formula(function)

    @hot
    def write(Z: np.ndarray, Y: np.ndarray) -> None:
        for row in range(len(Z)):
            put(Y[row], 0, point(Z[row]))

    class Prior(NamedTuple):
        spare: int = 0  # Numba cannot call the methods of an empty tuple

        def mean(self, Z: np.ndarray, Y: np.ndarray) -> None:
            write(Z, Y)

    Prior.__name__ = f"Prior{id(Prior)}"  # Numba tells named tuples apart by name
    Prior.__module__ = write.__wrapped__.__module__ = "users"  # type: ignore[attr-defined]  # so never cached
    return kernel(Prior)()


@kernel
class _Remainder(NamedTuple):
    learner: Any
    prior: Any
    Z: np.ndarray  # (1, in) scratch
    Y: np.ndarray  # (1, out) scratch

    def learn(self, z: np.ndarray, y: np.ndarray, report: np.ndarray, learning: bool) -> bool:
        put(self.Z[0], 0, z)
        self.prior.mean(self.Z, self.Y)
        for o in range(len(y)):
            self.Y[0, o] = y[o] - self.Y[0, o]
        return self.learner.learn(z, self.Y[0], report, learning)
