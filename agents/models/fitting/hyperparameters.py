"""A Gaussian process's hyperparameters: those that a user gives, and those in use."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

DEFAULT_NOISE = 0.1  # of the signal's deviation, before there is data to say
MAX_GROUPS = 4  # covariances for learned noise levels: each costs as much to update as the first


class Hyperparameters(NamedTuple):
    centre: np.ndarray  # (in,), where linear features are zero
    length_scale: np.ndarray  # (in,)
    offset: np.ndarray  # (out,), the prior mean
    signal_std: np.ndarray  # (out,)
    noise_std: np.ndarray  # (out,)

    @property
    def groups(self) -> np.ndarray:
        """A number for each output, equal for those whose noise-to-signal ratios are."""
        ratios = np.log(self.noise_std / self.signal_std)
        first_alike = np.argmax(np.abs(ratios[:, None] - ratios) < 1e-9, axis=1)
        return np.unique(first_alike, return_inverse=True)[1]


class Given(NamedTuple):
    """None stands for a value to learn."""

    length_scale: np.ndarray | None
    signal_std: np.ndarray | None
    noise_std: np.ndarray | None

    @property
    def complete(self) -> bool:
        return all(value is not None for value in self)

    def settings(self) -> dict[str, Any]:
        return {name: None if value is None else value.tolist() for name, value in self._asdict().items()}

    def initial(self, input_dim: int, output_dim: int) -> Hyperparameters:
        length = np.ones(input_dim) if self.length_scale is None else self.length_scale
        signal = self.signal_std
        if signal is None:
            signal = np.ones(output_dim) if self.noise_std is None else self.noise_std / DEFAULT_NOISE
        noise = DEFAULT_NOISE * signal if self.noise_std is None else self.noise_std
        return Hyperparameters(np.zeros(input_dim), length, np.zeros(output_dim), signal, noise)


def check_given(
    input_dim: int,
    output_dim: int,
    length_scale: ArrayLike | None,
    signal_std: ArrayLike | None,
    noise_std: ArrayLike | None,
) -> Given:
    return Given(
        _positive("length_scale", length_scale, input_dim),
        _positive("signal_std", signal_std, output_dim),
        _positive("noise_std", noise_std, output_dim),
    )


def _positive(name: str, value: ArrayLike | None, size: int) -> np.ndarray | None:
    if value is None:
        return None
    try:
        values = np.broadcast_to(np.asarray(value, np.float64), size).copy()
        if np.all((values > 1e-100) & (values < 1e100)):
            return values
    except (TypeError, ValueError):
        pass
    raise ValueError(f"{name} must be None, a positive number or {size} of them, not {value!r}")


def standardise(values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each column's mean and deviation, and the columns in those terms. A constant one becomes all zero."""
    mean, deviation = values.mean(axis=0), values.std(axis=0)
    varies = deviation > np.maximum(1e-12 * np.abs(mean), 1e-100)
    deviation = np.where(varies, deviation, np.maximum(np.abs(mean), 1.0))
    return mean, deviation, (values - mean) / deviation * varies
