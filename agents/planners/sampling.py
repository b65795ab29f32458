"""What CEM and MPPI share: their noise, their warm start, and the plan that they return."""

import functools
import math
from dataclasses import dataclass

import numpy as np

from srfgp.agents.planners.base import Plan, Planner, PlanningError
from srfgp.agents.planners.problem import Problem, Rollouts
from srfgp.support.checks import whole_number

MAX_SAMPLES = 100_000
MAX_WAVES = 64  # frequencies in the noise, so that its cost grows no faster than the horizon
HANDOVERS = 12  # one in this many candidates goes over to the task's guess, if that has feedback
COLD_ITERATIONS = 3  # times `iterations`, when there is no plan to start from


@dataclass(frozen=True)
class SamplingPlanner(Planner):
    """Tries many control sequences at once, so it needs no derivatives and can leave a local minimum.

    samples: candidates per iteration.
    iterations: per step. The plan goes on improving over the following steps.
    noise: the deviation of the boldest candidate's changes, as a share of each control's range.
    finest: the mildest candidate's, as a share of that. Those between are spaced geometrically, so one
        setting both finds new manoeuvres and refines the present one. 1 gives all the same noise.
    colour: β of the noise's power spectrum 1/f^β along the horizon. 0 is white, and larger is smoother.

    Candidates run under the feedback of the task's guess, if it has any, which keeps them near the plan.
    Some of them then hand over to the guess at a random stage, which renews a tail that has gone bad.
    """

    samples: int = 96
    iterations: int = 2
    noise: float = 0.8
    finest: float = 0.03
    colour: float = 2.0

    def __post_init__(self) -> None:
        super().__post_init__()
        whole_number("samples", self.samples, 4, MAX_SAMPLES)
        whole_number("iterations", self.iterations)
        if not (0 < self.noise < math.inf and 0 < self.finest <= 1 and 0 <= self.colour <= 10):
            raise ValueError("noise must be above 0, finest above 0 and at most 1, and colour from 0 to 10")

    def begin(self, problem: Problem, previous: Plan | None) -> tuple[Plan, np.ndarray, int]:
        """The plan to search around, the task's guess as a candidate beside it, and how many iterations."""
        guess = problem.guess()
        if previous is None:
            return guess, guess.U, COLD_ITERATIONS * self.iterations
        cautious = guess.U + np.einsum("tji,ti->tj", guess.gains, (previous.X - guess.X)[:-1])
        return Plan(previous.X, previous.U, guess.gains), cautious, self.iterations

    def perturb(
        self, problem: Problem, centre: np.ndarray, deviation: np.ndarray, guide: np.ndarray | None
    ) -> np.ndarray:
        """Candidates (samples, T, nu) about `centre`, within the bounds. The first is `centre` itself.

        `guide` is the guess's controls, where those have feedback.
        """
        (low, high), rng = problem.bounds, problem.rng
        rows = waves(problem.horizon, self.colour)
        weights = rng.standard_normal((self.samples * problem.nu, len(rows)))
        noise = (weights @ rows).reshape(self.samples, problem.nu, -1)  # stages last, for long inner loops
        sizes = self.finest ** np.linspace(1, 0, self.samples)[:, None, None]
        sizes[0] = 0.0
        noise *= sizes * np.broadcast_to(deviation, centre.shape).T
        if guide is not None:
            # Most change one control alone, or the touchiest would veto every bold change of the others.
            alone = np.flatnonzero(np.arange(self.samples) % 4)
            noise[alone] *= np.eye(problem.nu)[rng.integers(problem.nu, size=len(alone)), :, None]
            handing = noise[HANDOVERS - 1 :: HANDOVERS]
            stages, shares = rng.random((2, len(handing), 1, 1))
            handing[:] = (
                (np.arange(problem.horizon) + 1 > stages * problem.horizon) * shares * (guide - centre).T
            )
        noise += np.ascontiguousarray(centre.T)
        return np.clip(noise, low[:, None], high[:, None], out=noise).swapaxes(1, 2)


@functools.lru_cache(maxsize=16)
def waves(length: int, colour: float) -> np.ndarray:
    """Rows that, with independent normal weights, sum to noise of that colour and of variance 1."""
    frequencies = np.arange(min(length // 2 + 1, MAX_WAVES))[:, None]
    angles = frequencies * np.arange(length) * (2 * np.pi / length)
    amplitudes = np.maximum(frequencies, 1) ** (-colour / 2)
    return np.vstack([amplitudes * np.cos(angles), amplitudes * np.sin(angles)]) / np.linalg.norm(amplitudes)


def ranking(rollouts: Rollouts) -> np.ndarray:
    """The candidates with a finite cost, best first."""
    order = np.argsort(rollouts.costs, kind="stable")[: np.isfinite(rollouts.costs).sum()]
    if not len(order):
        raise PlanningError("the model's predictions are not finite")
    return order


def blend(rollouts: Rollouts, chosen: np.ndarray, weights: np.ndarray, gains: np.ndarray) -> Plan:
    """The weighted mean of some rollouts."""
    X, U = (np.ascontiguousarray((rows[..., chosen] @ weights).T) for rows in (rollouts.X, rollouts.U))
    return Plan(X, U, gains, float(rollouts.costs[chosen] @ weights))
