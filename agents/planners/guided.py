"""Sampling around a learned policy, with a learned value at the plan's end."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from srfgp.agents.planners.base import Plan, Planner, PlanningError
from srfgp.agents.planners.problem import Problem
from srfgp.agents.planners.sampling import MAX_SAMPLES, waves
from srfgp.support.checks import whole_number


class Tries(NamedTuple):
    """Rollouts of a policy, in its own units."""

    states: np.ndarray  # (decisions + 1, n, nx)
    levers: np.ndarray  # (decisions, n, levers), within ±1
    returns: np.ndarray  # (n,)


class Guide(Protocol):
    """What `Guided` needs of a task's equations."""

    hold: int  # steps in a decision
    levers: int
    unit: float  # the deviation of the value over the states

    def decisions(self, steps: int | None) -> int:
        """How many cover `steps` or, for None, are worth planning."""

    def follow_policy(self, nudges: np.ndarray) -> Tries:
        """Roll the policy out with each of `nudges` (decisions, n, levers) added to it."""

    def plain(self, states: np.ndarray, levers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Rows of those as the problem's states and controls."""


@dataclass(frozen=True)
class Guided(Planner):
    """Each candidate is the task's policy plus a sequence of nudges, so it has the policy's feedback.

    The nudges move to a weighted mean of the best candidates'. The task says how long an action is held.

    samples: candidates per iteration.
    iterations: per decision. 0 follows the policy alone.
    noise: the deviation of the boldest candidate's nudges, as a share of half of each control's range.
    finest: the mildest candidate's, as a share of that.
    colour: β of the noise's power spectrum 1/f^β along the horizon.
    elites: the share of the candidates that are averaged.
    toll: the cost of a full nudge for one decision, in deviations of the value. The plan then leaves the
        policy only for a gain that is unlikely to be the model's error.
    dither: the deviation of the noise on an exploring agent's action, in the same units as `noise`.
    """

    samples: int = 48
    iterations: int = 2
    noise: float = 1.5
    finest: float = 0.08
    colour: float = 0.5
    elites: float = 0.15
    toll: float = 0.005
    dither: float = 0.1

    def __post_init__(self) -> None:
        super().__post_init__()
        whole_number("samples", self.samples, 4, MAX_SAMPLES)
        whole_number("iterations", self.iterations, 0)
        if not (0 < self.noise < math.inf and 0 < self.finest <= 1 and 0 <= self.colour <= 10):
            raise ValueError("noise must be above 0, finest above 0 and at most 1, and colour from 0 to 10")
        if not (0 < self.elites <= 0.5 and 0 <= self.toll < math.inf and 0 <= self.dither < math.inf):
            raise ValueError("elites must be above 0 and at most 0.5, and toll and dither at least 0")

    def plan(self, problem: Problem, previous: Plan | None) -> Plan:
        guide: Any = problem.equations
        if previous is not None and previous.age < previous.memory.get("until", 0):
            return previous
        depth = guide.decisions(self.horizon) if self.iterations else 1
        centre = np.zeros((depth, 1, guide.levers))
        chosen, weights = np.zeros(1, int), np.ones(1)
        if not self.iterations:
            tries = guide.follow_policy(centre)
        for iteration in range(self.iterations):
            nudges = centre + self._noise(problem.rng, depth, guide.levers) / (1 + iteration)
            nudges[:, 0], nudges[:, 1] = 0.0, centre[:, 0]
            tries = guide.follow_policy(nudges)
            chosen, weights = self._weigh(
                tries.returns - self.toll * guide.unit * (nudges**2).mean(axis=2).sum(axis=0)
            )
            centre = (weights @ nudges[:, chosen])[:, None]
        if not np.isfinite(cost := -tries.returns[chosen] @ weights):
            raise PlanningError("the model's predictions are not finite")
        levers = weights @ tries.levers[:, chosen]
        if problem.step.exploring:
            levers[0] = np.clip(levers[0] + problem.rng.normal(0, self.dither, guide.levers), -1, 1)
        X, U = guide.plain(weights @ tries.states[:, chosen], levers)
        stages = np.arange(problem.horizon + 1) // guide.hold
        X, U = X[np.minimum(stages, depth)], U[np.minimum(stages[:-1], depth - 1)]
        until = guide.hold + (previous.age if previous else 0)
        return Plan.open_loop(X, U, cost, until=until)

    def _noise(self, rng: np.random.Generator, depth: int, levers: int) -> np.ndarray:
        rows = waves(depth, self.colour)
        noise = rows.T @ rng.standard_normal((len(rows), self.samples * levers))
        sizes = self.noise * self.finest ** (np.arange(self.samples) / self.samples)
        return noise.reshape(depth, self.samples, levers) * sizes[:, None]

    def _weigh(self, returns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The elites, and weights that fall by e² across their returns, whatever the units."""
        chosen = np.argsort(-returns, kind="stable")[: max(round(self.elites * self.samples), 2)]
        shortfalls = returns[chosen[0]] - returns[chosen]
        weights = np.exp(-2 * shortfalls / (shortfalls[-1] + 1e-100))
        return chosen, weights / weights.sum()
