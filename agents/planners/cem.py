"""The cross-entropy method, with coloured noise and kept elites (Pinneri et al., 2020)."""

from dataclasses import dataclass

import numpy as np

from srfgp.agents.planners.base import Plan
from srfgp.agents.planners.problem import Problem
from srfgp.agents.planners.sampling import SamplingPlanner, blend, ranking

WIDENING = 2.0  # the boldest candidate's deviation over the elites'
MEMORY = 0.2  # share of the deviation that an iteration keeps, lest the search collapse


@dataclass(frozen=True)
class CEM(SamplingPlanner):
    """Fit a Gaussian to the best candidates, sample again, and act on the best one seen.

    elites: the share of the candidates that it fits to.
    kept: the share of those that the next iteration, and the next step, try again.

    One iteration is random shooting. See `SamplingPlanner` for the other settings.
    """

    elites: float = 0.1
    kept: float = 0.3

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (0 < self.elites <= 0.5 and 0 <= self.kept <= 1):
            raise ValueError("elites must be above 0 and at most 0.5, and kept from 0 to 1")

    def plan(self, problem: Problem, previous: Plan | None) -> Plan:
        reference, cautious, iterations = self.begin(problem, previous)
        judge, age = problem.risk.judge(problem, reference), previous.age if previous else 0
        centre, deviation = reference.U, self.noise * np.ptp(problem.bounds, axis=0)
        retried = cautious[None]
        if previous is not None and "kept" in previous.memory:
            stages = np.arange(problem.horizon) + age - previous.memory["age"]
            retried = np.concatenate([retried, previous.memory["kept"].take(stages, axis=1, mode="clip")])
        count = max(round(self.elites * self.samples), 2)
        kept = round(self.kept * count)
        for _ in range(iterations):
            candidates = self.perturb(problem, centre, deviation, cautious if reference.gains.any() else None)
            candidates[1 : 1 + len(retried)] = retried
            rollouts = judge(candidates)
            order = ranking(rollouts)
            elites = candidates[order[:count]]
            centre, retried = elites.mean(axis=0), elites[: max(kept, 1)]
            deviation = MEMORY * deviation + (1 - MEMORY) * WIDENING * elites.std(axis=0)
        plan = blend(rollouts, order[:1], np.ones(1), reference.gains)
        plan.memory = {"kept": rollouts.U.T[order[1 : 1 + kept]], "age": age}
        return plan
