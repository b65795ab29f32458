"""The expected cost over functions drawn from the model's posterior."""

import copy
import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np

from srfgp.agents.models.snapshots import Draws
from srfgp.agents.planners.base import Plan, Planner
from srfgp.agents.planners.problem import Problem, Rollouts
from srfgp.agents.risk.base import Judge, Risk
from srfgp.support.checks import whole_number

MAX_DRAWS = 10_000


@dataclass(frozen=True)
class MonteCarlo(Risk):
    """Average a plan's cost over draws. Within a step, every candidate meets the same random numbers.

    draws: particles per candidate. Each follows one function: for an `Ensemble`, one member (PETS's TS∞).
    redraw: give each particle another function at every stage (TS1).
    noise: also add the model's aleatoric noise at every stage.
    """

    draws: int = 8
    redraw: bool = False
    noise: bool = False

    def __post_init__(self) -> None:
        whole_number("draws", self.draws, 1, MAX_DRAWS)

    def check(self, task: Any, planner: Planner) -> None:
        name = type(planner).__name__
        if planner.derivatives and not planner.averages:
            raise ValueError(
                f"MonteCarlo averages over many trajectories, and {name} improves only one: "
                "plan with CEM, MPPI or LBFGS, or use VariancePenalty or ChanceConstraint"
            )
        if planner.derivatives and (self.redraw or self.noise):
            raise ValueError(f"{name} needs one smooth function per draw: redraw and noise need CEM or MPPI")

    def judge(self, problem: Problem, reference: Plan) -> Judge:
        model, rng, count, T = problem.model, problem.rng, self.draws, problem.horizon
        functions = model.draws(count, rng)
        orders = rng.permuted(np.tile(np.arange(count), (T, 1)), axis=1)
        noise = np.zeros((T, 1))
        if self.noise:
            noise = rng.standard_normal((T, count, 1, model.output_dim)) * np.sqrt(model.noise_variance)

        particles = _Particles(functions, orders if self.redraw else None, noise)

        def expected(candidates: np.ndarray) -> Rollouts:
            rollouts = problem.simulate(reference, np.tile(candidates, (count, 1, 1)), particles)
            with np.errstate(all="ignore"):
                return Rollouts(*(a.reshape(*a.shape[:-1], count, -1).mean(axis=-2) for a in rollouts))

        return expected

    def scenarios(self, problem: Problem) -> list[Problem]:
        scenarios = [copy.copy(problem) for _ in range(self.draws)]
        for scenario, draw in zip(
            scenarios, problem.model.draws(self.draws, problem.rng).snapshots, strict=True
        ):
            scenario.snapshot = draw
        return scenarios


class _Particles:
    """A snapshot for rollouts, which ask it once a stage. An equal share of the rows follows each draw."""

    def __init__(self, draws: Draws, orders: np.ndarray | None, noise: np.ndarray) -> None:
        self.draws, self.orders, self.noise = draws, orders, noise
        self.stages = itertools.cycle(range(len(noise)))

    def mean(self, Z: np.ndarray, Y: np.ndarray) -> None:
        t, count = next(self.stages), len(self.draws.snapshots)
        order = slice(None) if self.orders is None else self.orders[t]
        shares = Y.reshape(count, -1, Y.shape[1])
        shares[order] = self.draws.mean(Z.reshape(count, -1, Z.shape[1])[order])
        shares += self.noise[t]
