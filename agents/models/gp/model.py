"""The sequential random Fourier feature Gaussian process."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from srfgp.agents.models.base import DEVIATION, ERROR, Updates, in_blocks, one_thread
from srfgp.agents.models.fitting.evidence import fourier_evidence
from srfgp.agents.models.fitting.hyperparameters import Hyperparameters, check_given
from srfgp.agents.models.fitting.reservoir import Reservoir
from srfgp.agents.models.fitting.tuner import GROWTH, Tuner
from srfgp.agents.models.gp import adaptation, tiles
from srfgp.agents.models.gp.adaptation import CHANGES, LAST_WIDENED, SEEN, TUNING
from srfgp.agents.models.gp.features import feature_rows, make_basis, write_slope_weights
from srfgp.agents.models.gp.learner import FourierLearner, learn_rows
from srfgp.agents.models.gp.posterior import NOISE, OFFSET, learn_block, make_prior, write_predictions
from srfgp.agents.models.gp.snapshot import FourierSnapshot, make_snapshot
from srfgp.agents.models.records import RecordedModel, copy_into
from srfgp.agents.models.snapshots import Draws, mean_of
from srfgp.support.checks import whole_number

MAX_FEATURES = 8192  # a covariance then takes 270 MB
RESERVOIR = 2048  # samples kept for refits
FIT_ROWS = 512  # of those, how many the likelihood is computed on
STRETCH = 16  # samples between looks at whether a refit is due, once that is rare
SETTLING = 100  # samples after adapting during which the mean's movement is put down to the change
REMOTE = 1e3  # learned length scales from the centre
FAULT = 8.0  # deviations: a sample this far out, in a region that is well known, is not stored


class SRFGP(RecordedModel):
    """Bayesian regression on random Fourier features of an RBF kernel, at a constant cost per sample.

    For each sample, with features φ, weights m and covariance P:
    S = φᵀPφ + σn², K = Pφ / S, m += α K (y − φᵀm), P −= α K φᵀP.

    Args:
        n_features: More follow finer detail; an update's time grows with their square. Rounded up to even.
        length_scale: One per input, or one for all, in the inputs' units. None learns it.
        signal_std: The prior deviation of each output, or one for all. None learns it.
        noise_std: The noise on each output, or one for all. None learns it. With `adapt` it is a floor.
        seed: Of the random frequencies.
        update_scale: α, in (0, 1]. 1 is exact Bayes.
        linear: Add the inputs and a constant as features. With `n_features=0` that is linear regression.
        adapt: Track the noise, follow drift and sudden change, and discount wild samples.
        buffer: How many recent samples can be relearned after a sudden change.
        least_noise: Learn hyperparameters as if each output had this share of its deviation as noise, at
            least. A few percent stops a kink in a noiseless function from shrinking every length scale.
        groups: Lists of input indices. The function is then a sum of one function of each group, and the
            groups share the features evenly. List a group twice to give it twice the share.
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
        linear: bool = False,
        adapt: bool = False,
        buffer: int = 100,
        least_noise: float = 0.0,
        groups: Sequence[Sequence[int]] | None = None,
    ) -> None:
        super().__init__(input_dim, output_dim)
        if not isinstance(update_scale, int | float) or not 0 < update_scale <= 1:
            raise ValueError(f"update_scale must be above 0 and at most 1, not {update_scale!r}")
        if not 0 <= least_noise < 1:
            raise ValueError(f"least_noise must be at least 0 and below 1, not {least_noise!r}")
        self.least_noise = float(least_noise)
        self.n_features = whole_number("n_features", n_features, 0 if linear else 1, MAX_FEATURES)
        self.seed, self.buffer = whole_number("seed", seed, 0), whole_number("buffer", buffer, 1, 100_000)
        self.update_scale, self.linear, self.adapt = float(update_scale), bool(linear), bool(adapt)
        self.given = check_given(input_dim, output_dim, length_scale, signal_std, noise_std)
        self.groups = None if groups is None else _check_groups(groups, self.input_dim, self.n_features)
        self.basis = make_basis(self.input_dim, self.n_features, self.linear, self.seed, self.groups)
        self.watch = adaptation.make_watch(input_dim, output_dim, len(self.basis.prior), self.buffer)
        self._tuner = None
        if not self.given.complete:
            reservoir = Reservoir(input_dim, output_dim, RESERVOIR)
            evidence = functools.partial(fourier_evidence, self.basis)
            self._tuner = Tuner(self.given, reservoir, evidence, FIT_ROWS, self.adapt, self.least_noise)
        self._adopt(self.given.initial(input_dim, output_dim))

    def _adopt(self, hyperparameters: Hyperparameters) -> None:
        """Go back to the prior, with these hyperparameters."""
        self.hyperparameters = centre, length_scale, offset, signal_std, noise_std = hyperparameters
        self.basis.centre[:], self.basis.inverse_length[:] = centre, 1 / length_scale
        outputs = np.array([offset, signal_std, noise_std**2])
        self.posterior = make_prior(self.basis, outputs, hyperparameters.groups)
        adaptation.restart(self.watch, outputs[NOISE])
        self._share()
        # The mean when the stored targets were last brought up to date, and how many had arrived by then.
        self._anchor, self._anchored = self.posterior.weights.copy(), 0

    def _share(self) -> None:
        """Give agents their views of the posterior as it now is."""
        self.snapshot: FourierSnapshot = make_snapshot(self.basis, self.posterior)
        self._learner = FourierLearner(self.snapshot, self.watch, TUNING, self.update_scale, self.adapt)
        self.learner = self._learner if self._tuner is None else _TunedUpdates(self)

    @property
    def changes(self) -> int:
        """How many sudden changes have been confirmed."""
        return int(self.watch.counters[CHANGES])

    def freeze_hyperparameters(self) -> None:
        """Stop refits for good. Updates and adaptation go on."""
        self._tuner = None
        self._share()

    def update(self, X: ArrayLike, Y: ArrayLike) -> None:
        X, Y = self.check_samples(X, Y)
        if len(X) > STRETCH and not self.adapt and self.update_scale == 1:
            self._learn_batch(X[:-1], Y[:-1])
            X, Y = X[-1:], Y[-1:]
        self._stream(X, Y)

    def stream(self, X: ArrayLike, Y: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """Predict each row and then learn it. Return the errors and predicted deviations, each (n, out)."""
        reports = self._stream(*self.check_samples(X, Y))
        return reports[:, ERROR], reports[:, DEVIATION]

    def _stream(self, X: np.ndarray, Y: np.ndarray) -> np.ndarray:
        reports = np.empty((len(X), 2, self.output_dim))
        if self._tuner is None:
            self._learn(X, Y, reports)
        else:
            self._learn_and_tune(self._tuner, X, Y, reports)
        return reports

    def _learn(self, X: np.ndarray, Y: np.ndarray, reports: np.ndarray) -> None:
        learn_rows(self._learner, X, Y, reports)

    def _learn_and_tune(self, tuner: Tuner, X: np.ndarray, Y: np.ndarray, reports: np.ndarray) -> None:
        """Go in stretches that end where the tuner has work, so that the result is that of single updates."""
        first = 0
        while first < len(X):
            seen = tuner.reservoir.seen
            room = 1 if tuner.search or seen < STRETCH**2 else STRETCH - seen % STRETCH
            rows = slice(first, first + room)
            first += room
            self._learn_if_near(X[rows], Y[rows], reports[rows])
            if not np.isfinite(self.posterior.weights.sum()):  # samples far beyond the scales fitted so far
                self._replay(self.hyperparameters, tuner.reservoir, tuner.trusted())
            kept: slice | np.ndarray = slice(None)
            if self.adapt:
                error = reports[rows, ERROR]
                deviation = np.maximum(reports[rows, DEVIATION], self.hyperparameters.noise_std)
                known = deviation < 2 * self.hyperparameters.noise_std
                kept = ~(known & (np.abs(error) > FAULT * deviation)).any(axis=1) | (seen < STRETCH**2)
            tuner.offer(X[rows][kept], Y[rows][kept])
            if tuner.reservoir.seen == seen + room:
                self._note_shifts(tuner.reservoir)
                if fitted := tuner.advance(self.hyperparameters):
                    self._replay(fitted, tuner.reservoir, tuner.trusted())

    def _learn_if_near(self, X: np.ndarray, Y: np.ndarray, reports: np.ndarray) -> None:
        """A jump in a near-constant input would overflow its linear feature, so it waits for a refit."""
        if not self.linear or self.given.length_scale is not None:
            self._learn(X, Y, reports)
            return
        distances = np.abs((X - self.basis.centre) * self.basis.inverse_length)
        if distances.max() < REMOTE:
            self._learn(X, Y, reports)
            return
        reports[:, ERROR], reports[:, DEVIATION] = Y - self.hyperparameters.offset, self.output_scale
        for row in np.flatnonzero(distances.max(axis=1) < REMOTE):
            self._learn(X[row : row + 1], Y[row : row + 1], reports[row : row + 1])

    def _note_shifts(self, reservoir: Reservoir) -> None:
        """While the model adapts, note how its mean moves at the stored samples, lest a refit undo that."""
        counters, weights = self.watch.counters, self.posterior.weights
        if counters[LAST_WIDENED] and counters[SEEN] - counters[LAST_WIDENED] < SETTLING:
            movement = self.snapshot.function._with(weights - self._anchor)
            older = reservoir.arrivals < self._anchored
            moved = mean_of(movement, reservoir.X, self.output_dim) - movement.offset
            reservoir.shifts[:] += np.where(older[:, None] & np.isfinite(moved), moved, 0.0)
        self._anchor[:], self._anchored = weights, reservoir.seen

    def _replay(self, fitted: Hyperparameters, reservoir: Reservoir, chosen: np.ndarray) -> None:
        self._adopt(fitted)
        self._learn_exactly(reservoir.X[chosen], reservoir.Y[chosen])
        self._anchor[:], self._anchored = self.posterior.weights, reservoir.seen

    def _learn_batch(self, X: np.ndarray, Y: np.ndarray) -> None:
        """A batch that is much of the data so far sets the hyperparameters before it is learned."""
        tuner = self._tuner
        if tuner is not None:
            seen = tuner.reservoir.seen
            if len(X) < GROWTH * seen:
                self._stream(X, Y)
                return
            tuner.offer_batch(X, Y)
            if fitted := tuner.refit(self.hyperparameters):
                self._replay(fitted, tuner.reservoir, tuner.reservoir.arrivals < seen)
        self._learn_exactly(X, Y)

    def _learn_exactly(self, X: np.ndarray, Y: np.ndarray) -> None:
        if len(X) < len(self.basis.prior):
            exact = self._learner._replace(update_scale=1.0, adapts=False)
            learn_rows(exact, X, Y, np.empty((len(X), 2, self.output_dim)))
            return
        with one_thread():
            learn_block(self.basis, self.posterior, X, Y)
        self.snapshot.refresh()

    def predict(self, X: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        X = self.check_inputs(X)
        mean, variance = np.empty((len(X), self.output_dim)), np.empty((len(X), self.output_dim))
        write_predictions(self.basis, self.posterior, X, mean, variance)
        return mean, variance

    def mean(self, X: ArrayLike) -> np.ndarray:
        return self._apply(self.posterior.weights, X) + self.posterior.outputs[OFFSET]

    def linearize(self, X: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        slopes = np.empty((self.output_dim, self.input_dim, len(self.basis.prior)))
        for o, i in np.ndindex(slopes.shape[:2]):
            write_slope_weights(self.basis.frequencies, self.posterior.weights[o], i, slopes[o, i])
        jacobian = self._apply(slopes.reshape(-1, slopes.shape[2]), X).reshape(-1, *slopes.shape[:2])
        return self.mean(X), jacobian * self.basis.inverse_length

    def _apply(self, weights: np.ndarray, X: ArrayLike) -> np.ndarray:
        return in_blocks(lambda rows: feature_rows(self.basis, rows) @ weights.T, self.check_inputs(X))

    @property
    def noise_variance(self) -> np.ndarray:
        return self.posterior.outputs[NOISE].copy()

    @property
    def output_scale(self) -> np.ndarray:
        return self.hyperparameters.signal_std.copy()

    def draws(self, count: int, rng: np.random.Generator) -> Draws:
        posterior = self.posterior
        spread = rng.standard_normal((whole_number("count", count), *posterior.weights.shape))
        with one_thread():
            for group, covariance in enumerate(posterior.covariances):
                root, members = tiles.square_root(covariance), posterior.group == group
                spread[:, members] = np.tensordot(spread[:, members, : root.shape[1]], root, (2, 1))
        weights = posterior.weights + spread * self.output_scale[:, None]
        return Draws([self.snapshot.function._with(draw) for draw in weights], self.output_dim)

    def settings(self) -> dict[str, Any]:
        names = ("n_features", "seed", "update_scale", "linear", "adapt", "buffer", "least_noise", "groups")
        return super().settings() | self.given.settings() | {name: getattr(self, name) for name in names}

    def _arrays(self) -> dict[str, np.ndarray]:
        posterior = {name: getattr(self.posterior, name) for name in ("weights", "covariances", "outputs")}
        return (
            posterior | self.watch._asdict() | {"frequencies": self.basis.frequencies, "anchor": self._anchor}
        )

    def state(self) -> dict[str, Any]:
        return {
            "hyperparameters": [values.copy() for values in self.hyperparameters],
            "arrays": {name: array.copy() for name, array in self._arrays().items()},
            "anchored": self._anchored,
            "tuner": self._tuner and self._tuner.state(),
        }

    def restore(self, state: dict[str, Any]) -> None:
        self._adopt(Hyperparameters(*map(np.array, state["hyperparameters"])))
        evidence = state["arrays"]["evidence"][: len(self.watch.evidence)]  # format 1 has one more row
        copy_into(self._arrays(), state["arrays"] | {"evidence": evidence})
        self._anchored = state["anchored"]
        if state["tuner"] is None:
            self._tuner = None
        elif self._tuner is not None:
            self._tuner.restore(state["tuner"])
        self._share()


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


class _TunedUpdates(Updates):
    def learn(self, z: np.ndarray, y: np.ndarray, report: np.ndarray, learning: bool) -> bool:
        if not learning:
            return super().learn(z, y, report, learning)
        changes = self.model.changes
        report[:] = self.model._stream(np.array([z]), np.array([y]))[0]
        return self.model.changes > changes
