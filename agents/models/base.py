"""What agents and planners ask of a model. Rows are points, and arrays are float64."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike

from srfgp.support.files import PathLike

STEP = 1e-5  # of central differences, relative to an input's size where that exceeds 1
BLOCK = 512  # rows
MAX_VALUE = 1e100  # larger samples would overflow when squared and summed


class Draws(Protocol):
    """Fixed functions drawn from a posterior. Draw `i` is applied to the rows `X[i]`."""

    def mean(self, X: np.ndarray) -> np.ndarray:
        """(count, n, in) to (count, n, out)."""

    def linearize(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(count, n, in) to (count, n, out) and (count, n, out, in)."""


class Surprise(NamedTuple):
    """How the last sample compared with what the model predicted before learning it."""

    error: np.ndarray  # (out,), the sample less the prediction
    deviation: np.ndarray  # (out,), predicted standard deviation of that error: epistemic and noise
    changed: bool  # whether this sample confirmed a sudden change


class Model(ABC):
    """A regression from `input_dim` inputs to `output_dim` outputs that learns as samples arrive.

    A subclass writes `update` and `predict`. The other methods have defaults built on those, which it can
    replace with faster or more exact ones.
    """

    last: Surprise | None = None  # models that watch their own errors set these two
    changes: int = 0

    def __init__(self, input_dim: int, output_dim: int) -> None:
        self.input_dim = whole_number("input_dim", input_dim)
        self.output_dim = whole_number("output_dim", output_dim)

    @abstractmethod
    def update(self, X: ArrayLike, Y: ArrayLike) -> None:
        """Learn one sample, or rows of them. `check_samples` refuses bad ones."""

    @abstractmethod
    def predict(self, X: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the epistemic variance, each (n, out)."""

    def mean(self, X: ArrayLike) -> np.ndarray:
        return self.predict(X)[0]

    def linearize(self, X: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """The mean (n, out) and its Jacobian (n, out, in)."""
        return differentiate(self.mean, self.check_inputs(X))

    @property
    def noise_variance(self) -> np.ndarray:
        """The typical variance of a sample about the true function, (out,)."""
        return np.zeros(self.output_dim)

    def aleatoric(self, X: ArrayLike) -> np.ndarray:
        """The noise variance at each row, (n, out)."""
        return np.tile(self.noise_variance, (len(self.check_inputs(X)), 1))

    @property
    def output_scale(self) -> np.ndarray:
        """The standard deviation of each output before any data, (out,)."""
        return np.ones(self.output_dim)

    # Planners call the methods from here to `kernel` with float64 rows. They need not check them, and may be
    # only as accurate as float32.

    def fast_mean(self, X: np.ndarray) -> np.ndarray:
        return self.mean(X)

    def fast_linearize(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.linearize(X)

    def uncertainty(self, X: np.ndarray) -> np.ndarray:
        """The epistemic deviation over `output_scale`, as a root mean square across outputs, (n,)."""
        return np.sqrt(np.mean(self.predict(X)[1] / self.output_scale**2, axis=1))

    def uncertainty_gradient(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`uncertainty` (n,) and its gradient (n, in)."""
        return differentiate(self.uncertainty, X)

    def draws(self, count: int, rng: np.random.Generator) -> Draws:
        """`count` functions. By default each lies a fixed number of deviations from the mean."""
        return _ShiftedMeans(self, rng.standard_normal((count, 1, self.output_dim)))

    @property
    def kernel(self) -> Any:
        """An object whose `evaluate(z, y)` writes the mean at one point. Fetch it anew after an update."""
        return _PythonKernel(self)

    def settings(self) -> dict[str, Any]:
        """The constructor's keywords."""
        return {"input_dim": self.input_dim, "output_dim": self.output_dim}

    def state(self) -> dict[str, Any]:
        """A copy of all that was learned, as nested dicts of arrays and JSON values."""
        raise ValueError(f"{type(self).__name__} cannot be saved: give it state() and restore(state) methods")

    def restore(self, state: dict[str, Any]) -> None:
        """Go on from `state`, which came from a model with the same settings."""
        raise ValueError(f"{type(self).__name__} cannot be loaded: give it a restore(state) method")

    def save(self, path: PathLike) -> None:
        from srfgp.agents.models.records import save_model

        save_model(self, path)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Open a saved model, or the model inside a saved agent."""
        from srfgp.agents.models.records import load_model

        return load_model(cls, path)

    def check_inputs(self, X: ArrayLike) -> np.ndarray:
        """`X` as finite float64 rows, (n, in)."""
        return _rows("X", X, self.input_dim)

    def check_samples(self, X: ArrayLike, Y: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """`X` and `Y` as finite float64 rows, (n, in) and (n, out)."""
        inputs, outputs = _rows("X", X, self.input_dim), _rows("Y", Y, self.output_dim)
        if len(inputs) != len(outputs):
            raise ValueError(f"X has {len(inputs)} rows and Y has {len(outputs)}; each sample needs both")
        return inputs, outputs


def whole_number(name: str, value: Any, least: int = 1, most: int | None = None) -> int:
    if not isinstance(value, int | np.integer) or value < least or (most is not None and value > most):
        span = f"of at least {least}" if most is None else f"from {least} to {most:,}"
        raise ValueError(f"{name} must be a whole number {span}, not {value!r}")
    return int(value)


def _rows(name: str, values: ArrayLike, width: int) -> np.ndarray:
    try:
        rows = np.array(values, np.float64, order="C", copy=None, ndmin=1)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be an array of numbers ({error})") from None
    if rows.ndim == 1 and width in (1, len(rows)):
        rows = rows.reshape(-1, width)
    if rows.ndim != 2 or rows.shape[1] != width:
        raise ValueError(f"{name} must have shape ({width},) or (n, {width}), not {rows.shape}")
    if not np.vdot(rows, rows) < MAX_VALUE**2:
        row = np.argmax(np.abs(np.nan_to_num(rows, nan=np.inf)).max(axis=1))
        raise ValueError(f"{name} holds NaN, infinity or a number too large to use, in row {row}")
    return rows


def in_blocks(function: Callable[[np.ndarray], np.ndarray], X: np.ndarray) -> np.ndarray:
    """A row-wise function of X, computed a block at a time so that what it makes on the way stays small."""
    return np.concatenate([function(X[first : first + BLOCK]) for first in range(0, max(len(X), 1), BLOCK)])


def differentiate(
    function: Callable[[np.ndarray], np.ndarray], X: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A row-wise function's value at X (..., n, in), and its central differences along a new last axis."""
    *batch, count, width = X.shape
    steps = STEP * np.maximum(np.abs(X), 1.0)
    signs = np.vstack([np.zeros(width), np.eye(width), -np.eye(width)])
    values = function((X[..., None, :] + steps[..., None, :] * signs).reshape(*batch, -1, width))
    output_shape = values.shape[X.ndim - 1 :]
    values = np.moveaxis(values.reshape(*batch, count, len(signs), *output_shape), X.ndim - 1, -1)
    steps = steps.reshape(*batch, count, *[1] * len(output_shape), width)
    return values[..., 0].copy(), (values[..., 1 : 1 + width] - values[..., 1 + width :]) / (2 * steps)


@functools.cache
def _thread_pools() -> Any:
    import scipy.linalg  # noqa: F401  # loads SciPy's BLAS, which the controller must find
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def one_thread() -> Any:
    """A context in which BLAS keeps to one thread, which is faster at our sizes and repeats exactly."""
    return _thread_pools().limit(limits=1, user_api="blas")


class _PythonKernel:
    def __init__(self, model: Model) -> None:
        self.model = model

    def evaluate(self, z: np.ndarray, y: np.ndarray) -> None:
        y[:] = self.model.fast_mean(np.array(z, np.float64, ndmin=2))[0]


class _ShiftedMeans:
    def __init__(self, model: Model, shifts: np.ndarray) -> None:
        self.model, self.shifts = model, shifts

    def mean(self, X: np.ndarray) -> np.ndarray:
        mean, variance = self.model.predict(X.reshape(-1, X.shape[-1]))
        shape = (*X.shape[:2], -1)
        return mean.reshape(shape) + self.shifts * np.sqrt(variance).reshape(shape)

    def linearize(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return differentiate(self.mean, X)
