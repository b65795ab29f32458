"""Model predictive path integral control (Williams et al., 2017)."""

import math
from dataclasses import dataclass

import numpy as np

from srfgp.agents.planners.base import Plan
from srfgp.agents.planners.problem import Problem
from srfgp.agents.planners.sampling import SamplingPlanner, blend, ranking


@dataclass(frozen=True)
class MPPI(SamplingPlanner):
    """Move the plan to the mean of the candidates, weighted by exp(−cost / λ).

    temperature: λ, as a share of the gap from the best cost to the lower quartile. So the cost's units do
        not matter.

    See `SamplingPlanner` for the other settings.
    """

    temperature: float = 0.15

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 < self.temperature < math.inf:
            raise ValueError(f"temperature must be above 0, not {self.temperature!r}")

    def plan(self, problem: Problem, previous: Plan | None) -> Plan:
        reference, cautious, iterations = self.begin(problem, previous)
        judge, centre = problem.risk.judge(problem, reference), reference.U
        for _ in range(iterations):
            candidates = self.perturb(problem, centre)
            candidates[1] = cautious
            rollouts = judge(candidates)
            order = ranking(rollouts)
            excess = rollouts.costs[order] - rollouts.costs[order[0]]
            weights = np.exp(-excess / (self.temperature * excess[len(order) // 4] + 1e-100))
            weights /= weights.sum()
            centre = np.tensordot(weights, candidates[order], 1)
        return blend(rollouts, order, weights, reference.gains)
