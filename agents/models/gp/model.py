"""The sequential random Fourier feature Gaussian process."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from srfgp.agents.models.base import DEVIATION, ERROR, in_blocks, one_thread
from srfgp.agents.models.fitting.hyperparameters import Hyperparameters, check_given
from srfgp.agents.models.gp import adaptation
from srfgp.agents.models.gp import state as saving
from srfgp.agents.models.gp.adaptation import CHANGES, TUNING
from srfgp.agents.models.gp.draws import draw
from srfgp.agents.models.gp.features import feature_rows, jacobian, make_basis
from srfgp.agents.models.gp.function import take_basis
from srfgp.agents.models.gp.learner import FourierLearner, learn_rows
from srfgp.agents.models.gp.posterior import NOISE, OFFSET, SIGNAL, learn_block, make_prior, write_predictions
from srfgp.agents.models.gp.snapshot import FourierSnapshot, make_snapshot
from srfgp.agents.models.learning import assembly
from srfgp.agents.models.learning import learner as learning
from srfgp.agents.models.records import RecordedModel
from srfgp.agents.models.snapshots import Draws
from srfgp.support.binding import Bound
from srfgp.support.checks import whole_number

MAX_FEATURES = 8192  # a covariance then takes 270 MB
BATCH = 16  # rows, beyond which `update` takes them together


class SRFGP(RecordedModel):
    """Bayesian regression on random Fourier features of an RBF kernel, at a constant cost per sample.

    For each sample, with features φ, weights m and covariance P:
    S = φᵀPφ + σn², K = Pφ / S, m += α K (y − φᵀm), P −= α K φᵀP.

    Args:
        n_features: More follow finer detail; an update's time grows with their square. Rounded up to even.
        length_scale: One per input, or one for all, in the inputs' units. None learns the features.
        signal_std: The prior deviation of each output, or one for all. None learns it.
        noise_std: The noise on each output, or one for all. None learns it. With `adapt` it is a floor.
        seed: Of the random frequencies.
        update_scale: α, in (0, 1]. 1 is exact Bayes.
        linear: Add the inputs and a constant as features. With `n_features=0` that is linear regression.
            By default they are added when the length scales are learned.
        adapt: Track the noise, follow drift and sudden change, and discount wild samples.
        buffer: How many recent samples can be relearned after a sudden change.
        least_noise: Learn hyperparameters as if each output had this share of its deviation as noise, at
            least. A few percent stops a kink in a noiseless function from shrinking every length scale.
        groups: Lists of input indices. The function is then a sum of one function of each group, and the
            groups share the features evenly. List a group twice to give it twice the share.
        group_scales: A pair for each group: a multiple of the length scales, and its size beside the others.
            Small, short groups then add detail to a broad one, which carries further from the data.
    """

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
        linear: bool | None = None,
        adapt: bool = False,
        buffer: int = 100,
        least_noise: float = 0.0,
        groups: Sequence[Sequence[int]] | None = None,
        group_scales: Sequence[Sequence[float]] | None = None,
    ) -> None:
        super().__init__(input_dim, output_dim)
        if not isinstance(update_scale, int | float) or not 0 < update_scale <= 1:
            raise ValueError(f"update_scale must be above 0 and at most 1, not {update_scale!r}")
        if not 0 <= least_noise < 1:
            raise ValueError(f"least_noise must be at least 0 and below 1, not {least_noise!r}")
        self.least_noise = float(least_noise)
        linear = length_scale is None if linear is None else linear
        self.n_features = whole_number("n_features", n_features, 0 if linear else 1, MAX_FEATURES)
        self.seed, self.buffer = whole_number("seed", seed, 0), whole_number("buffer", buffer, 1, 100_000)
        self.update_scale, self.linear, self.adapt = float(update_scale), bool(linear), bool(adapt)
        self.given = check_given(input_dim, output_dim, length_scale, signal_std, noise_std)
        self.groups = None if groups is None else _check_groups(groups, self.input_dim, self.n_features)
        self.group_scales = None if group_scales is None else _check_scales(group_scales, self.groups)
        units = assembly.units(self.n_features) if length_scale is None and groups is None else 0
        self.basis = make_basis(
            self.input_dim, self.n_features, self.linear, self.seed, self.groups, units, self.group_scales
        )
        first = self.given.initial(input_dim, output_dim)
        self.basis.inverse_length[:] = 1 / first.length_scale
        outputs = np.array([first.offset, first.signal_std, first.noise_std**2])
        self.learner: Any
        if self.given.complete:
            self.posterior = make_prior(self.basis, outputs, first.groups)
            self.watch = adaptation.make_watch(input_dim, output_dim, len(self.basis.prior), self.buffer)
            self.watch.evidence[adaptation.NOISE_FLOOR] = outputs[NOISE]
            snapshot = make_snapshot(self.basis, self.posterior)
            self.learner = FourierLearner(snapshot, self.watch, TUNING, self.update_scale, self.adapt)
        else:
            self.learner = assembly.make_learner(self, outputs, first.groups)
            self.posterior, self.watch = self.learner.belief.posterior, self.learner.belief.watch
        self.snapshot: FourierSnapshot = self.learner.snapshot

    @property
    def hyperparameters(self) -> Hyperparameters:
        """Those in use. For trained features, a length scale is the one with the same mean frequency."""
        basis, outputs = self.basis, self.posterior.outputs
        length, noise = 1 / basis.inverse_length, np.sqrt(self.watch.evidence[adaptation.NOISE_FLOOR])
        if width := basis.width[0]:
            direct, through = np.split(basis.frequencies[:, : -(-self.n_features // 2)], [self.input_dim])
            length /= np.sqrt(np.mean(direct**2 + (basis.layer[1:, :width] @ through) ** 2 / 4, axis=1))
        length = length if self.given.length_scale is None else self.given.length_scale
        return Hyperparameters(basis.centre.copy(), length, outputs[OFFSET].copy(), self.output_scale, noise)

    @property
    def changes(self) -> int:
        """How many sudden changes have been confirmed."""
        return int(self.watch.counters[CHANGES])

    @property
    def effort(self) -> float:
        """The training done with each sample, as a multiple of the usual. It may be set."""
        return 0.0 if self.given.complete else float(self.learner.refit.now.effort)

    @effort.setter
    def effort(self, effort: float) -> None:
        if self.given.complete or not 0.01 <= effort <= 1000:
            raise ValueError(f"effort is from 0.01 to 1,000, for a model that trains, not {effort!r}")
        self.learner.refit.now.effort = effort

    def freeze_hyperparameters(self) -> None:
        """Stop refits for good. Updates and adaptation go on."""
        if not self.given.complete:
            self.learner.refit.now.frozen = True

    def update(self, X: ArrayLike, Y: ArrayLike) -> None:
        X, Y = self.check_samples(X, Y)
        if not self.given.complete:
            self._stream(X, Y, assembly.refits_after(self.learner, len(X)) if len(X) > BATCH else 0)
        elif len(X) >= len(self.basis.prior) and not self.adapt and self.update_scale == 1:
            with one_thread():
                learn_block(self.basis, self.posterior, X, Y)
            self.snapshot.refresh()
        else:
            self._stream(X, Y)

    def stream(self, X: ArrayLike, Y: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """Predict each row and then learn it. Return the errors and predicted deviations, each (n, out)."""
        reports = self._stream(*self.check_samples(X, Y))
        return reports[:, ERROR], reports[:, DEVIATION]

    def _stream(self, X: np.ndarray, Y: np.ndarray, refits: int = 0) -> np.ndarray:
        reports = np.empty((len(X), 2, self.output_dim))
        if self.given.complete:
            learn_rows(self.learner, X, Y, reports)
            return reports
        inputs, outputs, written = self._bound.parts[1:]
        for first in range(0, len(X), len(inputs)):
            rows, count = slice(first, first + len(inputs)), min(len(inputs), len(X) - first)
            inputs[:count], outputs[:count] = X[rows], Y[rows]
            self._bound.call(count)
            reports[rows] = written[:count]
        for _ in range(refits):
            self._bound.call(0)
        return reports

    @functools.cached_property
    def _bound(self) -> Bound:
        """Describing the learner's many arrays anew would take longer than an update."""
        shapes = (self.input_dim,), (self.output_dim,), (2, self.output_dim)
        return Bound(learning.learn_rows, self.learner, *(np.zeros((BATCH, *shape)) for shape in shapes))

    def predict(self, X: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        X = self.check_inputs(X)
        mean, variance = np.empty((len(X), self.output_dim)), np.empty((len(X), self.output_dim))
        write_predictions(self.basis, self.posterior, X, mean, variance)
        return mean, variance

    def mean(self, X: ArrayLike) -> np.ndarray:
        means = in_blocks(
            lambda rows: feature_rows(self.basis, rows) @ self.posterior.weights.T, self.check_inputs(X)
        )
        return means + self.posterior.outputs[OFFSET]

    def linearize(self, X: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        X = self.check_inputs(X)
        return self.mean(X), in_blocks(lambda rows: jacobian(self.basis, self.posterior.weights, rows), X)

    @property
    def noise_variance(self) -> np.ndarray:
        return self.posterior.outputs[NOISE].copy()

    @property
    def output_scale(self) -> np.ndarray:
        return self.posterior.outputs[SIGNAL].copy()

    def draws(self, count: int, rng: np.random.Generator) -> Draws:
        return draw(self.snapshot, whole_number("count", count), rng)

    def settings(self) -> dict[str, Any]:
        names = (
            "n_features",
            "seed",
            "update_scale",
            "linear",
            "adapt",
            "buffer",
            "least_noise",
            "groups",
            "group_scales",
        )
        return super().settings() | self.given.settings() | {name: getattr(self, name) for name in names}

    def samples(self) -> tuple[np.ndarray, np.ndarray]:
        """Those kept for refits, less repeats and faults. With every hyperparameter given, none are."""
        rows = (
            np.empty((0, self.input_dim + self.output_dim))
            if self.given.complete
            else assembly.samples(self.learner)
        )
        return rows[:, : self.input_dim], rows[:, self.input_dim :]

    def state(self) -> dict[str, Any]:
        return saving.save(self)

    def restore(self, state: dict[str, Any]) -> None:
        saving.restore(self, state)
        take_basis(self.snapshot.function, self.basis)
        self.snapshot.refresh()


def _check_groups(groups: Sequence[Sequence[int]], inputs: int, n_features: int) -> list[list[int]]:
    try:
        lists = [[whole_number("an input in groups", i, 0, inputs - 1) for i in group] for group in groups]
    except TypeError:
        lists = []
    if not lists or not all(0 < len(group) == len(set(group)) for group in lists):
        raise ValueError(f"groups must be lists of distinct inputs, such as [[0, 1], [2]], not {groups!r}")
    if 4 * len(lists) > n_features:
        raise ValueError(f"{len(lists)} groups need {4 * len(lists)} features or more, not {n_features}")
    return lists


def _check_scales(scales: Sequence[Sequence[float]], groups: list[list[int]] | None) -> list[list[float]]:
    pairs = np.array(scales, float)
    if pairs.shape != (len(groups or ()), 2) or not np.all((pairs > 0) & (pairs < np.inf)):
        raise ValueError(f"group_scales needs a pair of positive numbers for each of groups, not {scales!r}")
    return pairs.tolist()
