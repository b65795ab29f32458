"""What agents and planners ask of a model. Rows are points, and arrays are float64."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike

from srfgp.agents.models.snapshots import Draws, Function, Snapshot, linearized
from srfgp.support.checks import whole_number
from srfgp.support.files import PathLike

if TYPE_CHECKING:
    from matplotlib.figure import Figure

BLOCK = 512  # rows
MAX_VALUE = 1e100  # larger samples would overflow when squared and summed
FAR = 1e30  # stands in for an input that a diverged plan has made infinite
ERROR, DEVIATION = range(2)  # rows of a sample's report, (2, out)


class Surprise(NamedTuple):
    """How the last sample compared with what the model predicted before learning it."""

    error: np.ndarray  # (out,), the sample less the prediction
    deviation: np.ndarray  # (out,), predicted standard deviation of that error: epistemic and noise
    changed: bool  # whether this sample confirmed a sudden change


class Columns(NamedTuple):
    """The names of a model's inputs and outputs, in order."""

    inputs: tuple[str, ...]
    outputs: tuple[str, ...]


class Learner(Protocol):
    """How an agent feeds a model. A `@kernel` one is compiled into the agent's step."""

    def learn(self, z: np.ndarray, y: np.ndarray, report: np.ndarray, learning: bool) -> bool:
        """Write the surprise at one finite sample into `report`, and then learn it if `learning`.

        Return whether it confirmed a sudden change.
        """


class Model(ABC):
    """A regression from `input_dim` inputs to `output_dim` outputs that learns as samples arrive.

    A subclass writes `update` and `predict`. The other methods have defaults built on those, which it can
    replace with faster or more exact ones.
    """

    columns: Columns | None = None  # set for a model fitted to a log, and saved with it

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
        return linearized(Function(self.mean), self.check_inputs(X), self.output_dim)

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

    def draws(self, count: int, rng: np.random.Generator) -> Draws:
        """`count` functions. By default each lies a fixed number of deviations from the mean."""

        def shifted(shift: np.ndarray, X: np.ndarray) -> np.ndarray:
            mean, variance = self.predict(tamed(X))
            return mean + shift * np.sqrt(variance)

        shifts = rng.standard_normal((whole_number("count", count), self.output_dim))
        return Draws([Function(functools.partial(shifted, shift)) for shift in shifts], self.output_dim)

    @functools.cached_property
    def snapshot(self) -> Snapshot:
        """All that planners see of this model. Fetch it anew after an update."""
        return Predictions(self)

    @functools.cached_property
    def learner(self) -> Learner:
        """Fetch it anew whenever `snapshot` is another object."""
        return Updates(self)

    def samples(self) -> tuple[np.ndarray, np.ndarray]:
        """The inputs and outputs of any samples that the model keeps."""
        return np.empty((0, self.input_dim)), np.empty((0, self.output_dim))

    def plot(
        self,
        path: PathLike | None = None,
        X: ArrayLike | None = None,
        Y: ArrayLike | None = None,
        *,
        inputs: Sequence[int] | None = None,
        outputs: Sequence[int] | None = None,
        at: ArrayLike | None = None,
    ) -> "Figure":
        """Draw each output along each input, with its 95% interval and the samples nearest the slice.

        Args:
            path: Where to save the picture, if anywhere.
            X, Y: Samples to show. By default they are those that the model keeps.
            inputs, outputs: Indices to draw. By default they are the first six.
            at: The point that the slices pass through. By default it is the most typical sample.
        """
        from srfgp.agents.models.picture import draw_slices

        if (X is None) != (Y is None):
            raise ValueError("give both X and Y, or neither")
        X, Y = self.samples() if X is None or Y is None else self.check_samples(X, Y)
        return draw_slices(
            self, X, Y, path, inputs, outputs, None if at is None else self.check_inputs(at)[0]
        )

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


class Predictions:
    """A plain snapshot that asks the model's public methods."""

    def __init__(self, model: Any) -> None:
        self.model = model

    def mean(self, Z: np.ndarray, Y: np.ndarray) -> None:
        Y[:] = self.model.mean(tamed(Z))

    def linearize(self, Z: np.ndarray, Y: np.ndarray, J: np.ndarray) -> None:
        Y[:], J[:] = self.model.linearize(tamed(Z))

    def variance(self, Z: np.ndarray, V: np.ndarray) -> None:
        V[:] = self.model.predict(tamed(Z))[1]

    def uncertainty(self, Z: np.ndarray, values: np.ndarray, gradients: np.ndarray) -> None:
        if len(gradients):
            values[:, None], gradients[:, None] = linearized(Function(self._deviation), Z, 1)
        else:
            values[:, None] = self._deviation(Z)

    def _deviation(self, Z: np.ndarray) -> np.ndarray:
        shares = self.model.predict(tamed(Z))[1] / self.model.output_scale**2
        return np.sqrt(shares.mean(axis=1, keepdims=True))


class Updates:
    """A plain learner that asks the model's public methods."""

    def __init__(self, model: Any) -> None:
        self.model = model

    def learn(self, z: np.ndarray, y: np.ndarray, report: np.ndarray, learning: bool) -> bool:
        Z = np.array([z])
        mean, variance = self.model.predict(Z)
        report[ERROR], report[DEVIATION] = y - mean[0], np.sqrt(variance[0] + self.model.aleatoric(Z)[0])
        if learning:
            self.model.update(z.copy(), y.copy())
        return False


def tamed(Z: np.ndarray) -> np.ndarray:
    """Inputs that `check_inputs` accepts."""
    return np.fmax(np.fmin(Z, FAR), -FAR)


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


@functools.cache
def _thread_pools() -> Any:
    import scipy.linalg  # noqa: F401  # loads SciPy's BLAS, which the controller must find
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def one_thread() -> Any:
    """A context in which BLAS keeps to one thread, which is faster at our sizes and repeats exactly."""
    return _thread_pools().limit(limits=1, user_api="blas")
