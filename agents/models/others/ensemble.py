"""A bootstrapped ensemble of probabilistic neural networks, as PETS uses."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from srfgp.agents.models.fitting.hyperparameters import standardise
from srfgp.agents.models.others.networks import (
    MemberDraws,
    Networks,
    NetworkSnapshot,
    gate,
    heads,
    linearize_members,
    log_variance,
    member_means,
)
from srfgp.agents.models.records import RecordedModel
from srfgp.agents.models.snapshots import Draws
from srfgp.support.checks import whole_number
from srfgp.support.imports import require

LEARNING_RATE = 3e-3
WEIGHT_DECAY = 1e-2
AVERAGING = 0.05  # per step: planners use a running average of the weights, which is free of Adam's jitter
FIRST_NOISE = 1.0  # raw: the noise starts large and even, or the first steps would heed only a few samples
BATCH = 64  # samples per member and step
MAX_STEPS = 3000  # in one update, however many rows it brings
RESCALE_GROWTH = 1.05  # the data is standardised anew each time it has grown by this factor
NOISE_ROWS = 256  # latest samples over which `noise_variance` averages


class Ensemble(RecordedModel):
    """Each member predicts a mean and a noise variance. Their disagreement is the epistemic variance.

    Members train together in torch, each on its own Poisson resampling of the data.

    Args:
        members: How many networks.
        hidden: The width of each hidden layer.
        steps: Adam steps for each new sample.
        capacity: Samples kept. Past it the oldest go.
        device: Where torch trains. Predictions come from a NumPy copy of the weights.
    """

    def __init__(
        self,
        input_dim: int,
        output_dim: int,
        members: int = 5,
        hidden: Sequence[int] = (64, 64),
        seed: int = 0,
        *,
        steps: int = 4,
        capacity: int = 100_000,
        device: str = "cpu",
    ) -> None:
        super().__init__(input_dim, output_dim)
        self.members, self.seed = whole_number("members", members, 2, 1000), whole_number("seed", seed, 0)
        if not isinstance(hidden, Sequence) or not hidden:
            raise ValueError(f"hidden must list one or more layer widths, such as (64, 64), not {hidden!r}")
        self.hidden = [whole_number("a hidden layer's width", width, 1, 4096) for width in hidden]
        self.steps, self.capacity = whole_number("steps", steps), whole_number("capacity", capacity)
        self.device, self._rng = str(device), np.random.default_rng(seed)
        widths = [self.input_dim, *self.hidden, 2 * self.output_dim]
        self._shapes = [(self.members, left + 1, right) for left, right in itertools.pairwise(widths)]
        layers = [self._rng.normal(0, shape[1] ** -0.5, shape) for shape in self._shapes]
        layers[-1][:, :-1, self.output_dim :], layers[-1][:, -1, self.output_dim :] = 0.0, FIRST_NOISE
        torch = self._torch = require("torch", "torch")
        try:
            self._weights = self._tensor(np.concatenate(layers, axis=None)).requires_grad_()
        except (RuntimeError, AssertionError) as error:  # the second comes from a build without CUDA
            raise ValueError(f"torch cannot use the device {device!r}: {error}") from None
        self._average = self._weights.detach().clone()
        self._optimiser = torch.optim.AdamW([self._weights], LEARNING_RATE, weight_decay=WEIGHT_DECAY)
        # Each row holds a sample's inputs, its outputs, and how often each member counts it.
        self._data = np.zeros((self.capacity, self.input_dim + self.output_dim + self.members))
        self._seen = self._rescaled_at = 0
        self._centre, self._spread = np.zeros(input_dim + output_dim), np.ones(input_dim + output_dim)
        self._copy_weights()

    def _tensor(self, values: np.ndarray) -> Any:
        return self._torch.tensor(values, dtype=self._torch.float32, device=self.device)

    def _layers(self, weights: Any) -> list[Any]:
        parts = weights.split([math.prod(shape) for shape in self._shapes])
        return [part.view(shape) for part, shape in zip(parts, self._shapes, strict=True)]

    def _copy_weights(self) -> None:
        layers = tuple(layer.cpu().numpy().copy() for layer in self._layers(self._average))
        (centre, offset), (spread, scale) = (
            np.split(row, [self.input_dim]) for row in (self._centre, self._spread)
        )
        scratch = np.zeros((2, max(max(shape[1:]) for shape in self._shapes)), np.float32)
        self._networks = Networks(centre, spread, offset, scale, layers, scratch)
        self.snapshot = NetworkSnapshot(self._networks)

    def update(self, X: ArrayLike, Y: ArrayLike) -> None:
        X, Y = self.check_samples(X, Y)
        if not len(X):
            return
        rows = np.hstack([X, Y, self._rng.poisson(1.0, (len(X), self.members))])
        self._data[(self._seen + np.arange(len(X)))[-self.capacity :] % self.capacity] = rows[
            -self.capacity :
        ]
        self._seen += len(X)
        data = self._data[: self._seen]
        if self._seen >= min(RESCALE_GROWTH * self._rescaled_at, self._rescaled_at + self.capacity):
            self._centre, self._spread, _ = standardise(data[:, : -self.members])
            self._rescaled_at = self._seen
        threads = self._torch.get_num_threads()
        self._torch.set_num_threads(1)  # faster at this size, and the same result on any number of cores
        try:
            with self._torch.enable_grad():
                for _ in range(min(self.steps * len(X), MAX_STEPS)):
                    self._train(data[self._rng.integers(len(data), size=(self.members, BATCH))])
        finally:
            self._torch.set_num_threads(threads)
        self._copy_weights()

    def _train(self, batch: np.ndarray) -> None:
        """One step on `batch` (members, BATCH, columns)."""
        members = np.arange(self.members)
        counts = self._tensor(batch[members, :, members - self.members, None])
        samples = self._tensor(
            np.clip((batch[..., : -self.members] - self._centre) / self._spread, -1e3, 1e3)
        )
        values, targets = samples.split([self.input_dim, self.output_dim], dim=2)
        for depth, layer in enumerate(self._layers(self._weights)):
            values = self._torch.baddbmm(layer[:, -1:], gate(values) if depth else values, layer[:, :-1])
        mean, raw = values.chunk(2, dim=2)
        log_noise = log_variance(raw)
        # Weighting the likelihood by the noise's deviation stops hard samples being written off as noise.
        emphasis = counts * (log_noise.detach() / 2).exp()
        self._optimiser.zero_grad()
        (emphasis * ((mean - targets) ** 2 * (-log_noise).exp() + log_noise)).mean().backward()
        self._optimiser.step()
        self._average.lerp_(self._weights.detach(), AVERAGING)

    def predict(self, X: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        means = member_means(self._networks, self.check_inputs(X), np.float64)
        return means.mean(axis=0), means.var(axis=0, ddof=1)

    def linearize(self, X: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        means, jacobians = linearize_members(self._networks, self.check_inputs(X), np.float64)
        return means.mean(axis=0), jacobians.mean(axis=0)

    def aleatoric(self, X: ArrayLike) -> np.ndarray:
        X = self.check_inputs(X)
        raw = heads(self._networks, X, np.float64)
        return np.exp(log_variance(raw[..., self.output_dim :])).mean(axis=0) * self.output_scale**2

    @property
    def noise_variance(self) -> np.ndarray:
        latest = np.arange(max(self._seen - NOISE_ROWS, 0), max(self._seen, 1)) % self.capacity
        return self.aleatoric(self._data[latest, : self.input_dim]).mean(axis=0)

    @property
    def output_scale(self) -> np.ndarray:
        return self._networks.scale.copy()

    def draws(self, count: int, rng: np.random.Generator) -> Draws:
        """Members in random order, each as often as any other."""
        chosen = np.resize(rng.permutation(self.members), whole_number("count", count))
        return MemberDraws(self._networks, rng.permutation(chosen))

    def samples(self) -> tuple[np.ndarray, np.ndarray]:
        rows = self._data[: self._seen, : -self.members].copy()
        return rows[:, : self.input_dim], rows[:, self.input_dim :]

    def settings(self) -> dict[str, Any]:
        names = ("members", "hidden", "seed", "steps", "capacity", "device")
        return super().settings() | {name: getattr(self, name) for name in names}

    def state(self) -> dict[str, Any]:
        def arrays(tensors: dict[str, Any]) -> dict[str, np.ndarray]:
            return {name: tensor.detach().cpu().numpy().copy() for name, tensor in tensors.items()}

        return arrays({"weights": self._weights, "average": self._average}) | {
            "optimiser": arrays(self._optimiser.state[self._weights]),
            "data": self._data[: self._seen].copy(),
            "counts": [self._seen, self._rescaled_at],
            "scales": np.array([self._centre, self._spread]),
            "rng": self._rng.bit_generator.state,
        }

    def restore(self, state: dict[str, Any]) -> None:
        self._weights.data.copy_(self._tensor(state["weights"].reshape(self._weights.shape)))
        self._average = self._tensor(state["average"].reshape(self._weights.shape))
        moments = {name: self._torch.tensor(values) for name, values in state["optimiser"].items()}
        self._optimiser.load_state_dict(
            self._optimiser.state_dict() | {"state": {0: moments} if moments else {}}
        )
        self._seen, self._rescaled_at = state["counts"]
        self._data[: self._seen] = state["data"]
        self._centre, self._spread = state["scales"].copy()
        self._rng.bit_generator.state = state["rng"]
        self._copy_weights()
