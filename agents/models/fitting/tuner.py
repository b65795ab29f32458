"""An exact GP's hyperparameters: when to refit, and a search that advances a little with each sample."""

import copy
from typing import Any

import numpy as np

from srfgp.agents.models.base import one_thread
from srfgp.agents.models.fitting.evidence import RATIOS, Problem, exact_evidence
from srfgp.agents.models.fitting.hyperparameters import (
    DEFAULT_NOISE,
    MAX_GROUPS,
    Given,
    Hyperparameters,
    standardise,
)
from srfgp.agents.models.fitting.reservoir import Reservoir

GROWTH = 0.2  # a refit is due when this share of the stored samples is new
STRAY = 0.5  # a sample this many ranges outside those fitted is a stray,
STRAYS_DUE = 4  # and this many strays make a refit due
RESTARTS = (1.0, 0.3, 0.1)  # multiples of the usual length scale, tried beside the last fit's
DESCENT_STEPS = 12
FIRST_STEP, MAX_STEP = 0.25, 1.0  # in log length scale
LENGTH_PRIOR = 1.5  # deviation of a log length scale about the usual one
LENGTH_REACH = 6.0  # the furthest that it goes from there
WORK = 128**2  # rows squared, summed over the evaluations made for one sample; there is always one
# Nats per sample and output that a refit must gain once the reservoir is full.
WORTHWHILE = 0.05
FIT_ROWS = 256  # samples that the likelihood is computed on


class Tuner:
    """Fits hyperparameters to a reservoir by marginal likelihood, with resilient gradient descent."""

    def __init__(self, given: Given, reservoir: Reservoir) -> None:
        self.given, self.reservoir = given, reservoir
        inputs, outputs = reservoir.X.shape[1], reservoir.Y.shape[1]
        self.spread = np.ones(inputs)
        self.bounds = np.zeros((2, inputs + outputs))  # outside them a sample is a stray
        self.fresh = self.strays = 0  # since the last refit began
        self.search: dict[str, Any] | None = None

    def offer(self, X: np.ndarray, Y: np.ndarray) -> np.ndarray:
        """Offer samples to the reservoir, and return their slots."""
        slots = self.reservoir.offer(X, Y, self.spread)
        samples = np.concatenate([X, Y], axis=1)
        self.fresh += int(np.count_nonzero(slots >= 0))
        self.strays += int(
            np.count_nonzero(((samples < self.bounds[0]) | (samples > self.bounds[1])).any(axis=1))
        )
        return slots

    def offer_batch(self, X: np.ndarray, Y: np.ndarray) -> None:
        """Offer so many samples that they must have a say in how distances are measured."""
        self.spread = standardise(np.vstack([self.reservoir.X, X]))[1]
        self.offer(X, Y)

    @property
    def due(self) -> bool:
        return self.fresh >= max(GROWTH * len(self.reservoir), 1) or self.strays >= STRAYS_DUE

    def advance(self, current: Hyperparameters) -> Hyperparameters | None:
        """Do one sample's work. Return hyperparameters when a refit ends with some worth adopting."""
        if self.search is None:
            if not self.due:
                return None
            self._begin(current)
        return self._work(current, max(WORK // min(len(self.reservoir), FIT_ROWS) ** 2, 1))

    def refit(self, current: Hyperparameters) -> Hyperparameters | None:
        """Make a whole refit now."""
        self._begin(current)
        return self._work(current, 4 * DESCENT_STEPS, 3 * DESCENT_STEPS)

    def _begin(self, current: Hyperparameters) -> None:
        X, Y = self.reservoir.X, self.reservoir.Y
        samples = np.hstack([X, Y])
        margin = STRAY * np.ptp(samples, axis=0)
        self.bounds = np.array([samples.min(axis=0) - margin, samples.max(axis=0) + margin])
        self.fresh = self.strays = 0
        centre, self.spread, inputs = standardise(X)
        offset, scale, targets = standardise(Y)
        scale[~targets.any(axis=0)] /= len(Y)  # confidence in a constant grows with its samples
        chosen = np.linspace(0, len(X) - 1, min(len(X), FIT_ROWS)).astype(int)
        usual = np.log(self.spread * np.sqrt(X.shape[1]))
        start = np.log(current.length_scale)
        if self.given.length_scale is None:
            start = np.clip(start, usual - LENGTH_REACH, usual + LENGTH_REACH) if len(X) > 2 else usual
        self.search = {
            "X": inputs[chosen] * self.spread,
            "Y": targets[chosen],
            "centre": centre,
            "offset": offset,
            "scale": scale,
            "usual": usual,
            "evaluations": 0,
            "point": start,
            "steps": np.full(len(usual), FIRST_STEP),
            "direction": np.zeros(len(usual)),
            "best": None,
        }

    def _work(
        self, current: Hyperparameters, evaluations: int, steps: int = DESCENT_STEPS
    ) -> Hyperparameters | None:
        search = self.search
        assert search is not None
        fixed = self.given.length_scale is not None or len(search["X"]) <= 2
        with one_thread():
            for _ in range(evaluations):
                if search["evaluations"] == (1 if fixed else 1 + len(RESTARTS) + steps):
                    self.search = None
                    return self._conclude(search, current)
                self._evaluate(search)
        return None

    def _evaluate(self, search: dict[str, Any]) -> None:
        """Score the current point and choose the next: the restarts first, then descent from the best."""
        signal, noise = (None if std is None else (std / search["scale"]) ** 2 for std in self.given[1:])
        point, done = search["point"], search["evaluations"]
        costs, signals, gradient = exact_evidence(
            Problem(search["X"], search["Y"], signal, noise), np.exp(point)
        )
        unusual = (point - search["usual"]) / LENGTH_PRIOR
        cost = float(costs.min(axis=1).sum() + unusual @ unusual / 2)
        gradient = gradient + unusual / LENGTH_PRIOR
        if done == 0:
            search["first_cost"] = cost
        if done == 0 or cost < search["best"]["cost"]:
            search["best"] = {
                "cost": cost,
                "point": point,
                "gradient": gradient,
                "costs": costs,
                "signals": signals.copy(),
            }
        search["evaluations"] += 1
        if done < len(RESTARTS):
            search["point"] = search["usual"] + np.log(RESTARTS[done])
            return
        if done == len(RESTARTS):
            point, gradient = search["best"]["point"], search["best"]["gradient"]
        direction = -np.sign(gradient.round(9))
        agreement = direction * search["direction"]
        search["steps"] = np.minimum(
            search["steps"] * np.choose(agreement.astype(int) + 1, [0.5, 1, 1.3]), MAX_STEP
        )
        search["direction"] = np.where(agreement < 0, 0.0, direction)
        moved = point + direction * search["steps"]
        search["point"] = np.clip(moved, search["usual"] - LENGTH_REACH, search["usual"] + LENGTH_REACH)

    def _conclude(self, search: dict[str, Any], current: Hyperparameters) -> Hyperparameters | None:
        best, given, scale = search["best"], self.given, search["scale"]
        varies = search["Y"].any(axis=0)
        chosen = _share_ratios(best["costs"], varies)
        signal = np.where(varies, np.sqrt(best["signals"][np.arange(len(scale)), chosen]), 1.0) * scale
        if given.signal_std is not None:
            signal = given.signal_std
        elif given.noise_std is not None:
            signal = given.noise_std / np.sqrt(RATIOS[chosen])
        noise = signal * np.sqrt(RATIOS[chosen]) if given.noise_std is None else given.noise_std
        if self.reservoir.seen > self.reservoir.capacity:
            noise_change = np.log(current.noise_std / noise)[varies]
            gain = (search["first_cost"] - best["cost"]) / len(search["Y"]) + np.sum(noise_change**2) / 4
            if gain < WORTHWHILE * max(varies.sum(), 1):
                return None
        length = np.exp(best["point"]) if given.length_scale is None else given.length_scale
        return Hyperparameters(search["centre"], length, search["offset"], signal, noise)

    def state(self) -> dict[str, Any]:
        own = {name: getattr(self, name) for name in ("spread", "bounds", "fresh", "strays", "search")}
        return {"reservoir": self.reservoir.state(), "own": copy.deepcopy(own)}

    def restore(self, state: dict[str, Any]) -> None:
        self.reservoir.restore(state["reservoir"])
        for name in self.state()["own"]:
            setattr(self, name, copy.deepcopy(state["own"][name]))


def _share_ratios(costs: np.ndarray, varies: np.ndarray) -> np.ndarray:
    """An index into the ratios for each output, with at most MAX_GROUPS distinct ones."""
    chosen = costs.argmin(axis=1)
    if not varies.any():
        return chosen + min(np.searchsorted(RATIOS, DEFAULT_NOISE**2), costs.shape[1] - 1)
    while len(levels := np.unique(chosen[varies])) > MAX_GROUPS:
        closest = np.diff(levels).argmin()
        merged = varies & np.isin(chosen, levels[closest : closest + 2])
        chosen[merged] = costs[merged].sum(axis=0).argmin()
    return np.where(varies, chosen, levels[0])
