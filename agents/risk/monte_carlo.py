"""The expected price over functions drawn from the model's posterior."""

import copy
from dataclasses import dataclass
from typing import Any

import numpy as np

from srfgp.agents.models.base import Draws, Model, whole_number
from srfgp.agents.models.rounded import RoundedDraws
from srfgp.agents.planners.base import Plan
from srfgp.agents.planners.problem import Problem
from srfgp.agents.planners.rollouts import Rollouts, simulate
from srfgp.agents.risk.base import Judge, Risk

MAX_DRAWS = 10_000


@dataclass(frozen=True)
class MonteCarlo(Risk):
    """Average a plan's price over draws. Within a step, every candidate meets the same random numbers.

    draws: particles per candidate. Each follows one function: for an `Ensemble`, one member (PETS's TS∞).
    redraw: give each particle another function at every stage (TS1).
    noise: also add the model's aleatoric noise at every stage.
    """

    draws: int = 8
    redraw: bool = False
    noise: bool = False

    def __post_init__(self) -> None:
        whole_number("draws", self.draws, 1, MAX_DRAWS)

    def check(self, task: Any, planner: Any) -> None:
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

        def predict(t: int, Z: np.ndarray) -> np.ndarray:
            Z = Z.reshape(count, -1, model.input_dim)
            Y = functions.mean(Z[orders[t]])[np.argsort(orders[t])] if self.redraw else functions.mean(Z)
            return (Y + noise[t]).reshape(-1, model.output_dim)

        def expected(candidates: np.ndarray) -> Rollouts:
            particles = simulate(problem, reference, np.tile(candidates, (count, 1, 1)), predict)
            with np.errstate(all="ignore"):
                return Rollouts(*(a.reshape(*a.shape[:-1], count, -1).mean(axis=-2) for a in particles))

        return expected

    def scenarios(self, problem: Problem) -> list[Problem]:
        rng = problem.rng
        scenarios = [copy.copy(problem) for _ in range(self.draws)]
        for scenario in scenarios:
            scenario.model = _Drawn(problem.model, problem.model.draws(1, rng))
            scenario._kernel = scenario.model.kernel
        return scenarios


class _Drawn(Model):
    """One draw, as a model that is certain of it."""

    def __init__(self, model: Model, draw: Draws) -> None:
        super().__init__(model.input_dim, model.output_dim)
        self.draw = draw

    def update(self, X: Any, Y: Any) -> None:
        raise ValueError("a draw from a posterior cannot learn")

    def predict(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        mean = self.draw.mean(X[None])[0]
        return mean, np.zeros_like(mean)

    def fast_linearize(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        mean, jacobian = self.draw.linearize(X[None])
        return mean[0], jacobian[0]

    @property
    def kernel(self) -> Any:
        return self.draw.functions[0] if isinstance(self.draw, RoundedDraws) else super().kernel
