"""The generic task's problem for one step: as equations for any planner, and as rollouts of its policy."""

import functools
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import expit

from srfgp.agents.models import Model
from srfgp.agents.models.learning.perceptron import evaluate
from srfgp.agents.planners import Equations
from srfgp.agents.planners.guided import Tries
from srfgp.agents.planners.problem import uncertainties
from srfgp.agents.tasks.generic import world as w
from srfgp.agents.tasks.generic.dynamics import MAX_INPUTS, TURN, Dynamics
from srfgp.agents.tasks.generic.imagination import BLOCK
from srfgp.agents.tasks.generic.tuning import DEEPEST

if TYPE_CHECKING:
    from srfgp.agents.tasks.generic.task import GenericTask


class GenericEquations(Equations):
    """A stage is one env step. An ending is charged at every stage past it, so plans need not recall it."""

    linear_cost = True  # rewards have kinks, and may be undefined past the bounds: their curvature misleads

    def __init__(self, task: "GenericTask", model: Model, start: np.ndarray, exploring: bool) -> None:
        self.task, self.model, self.start, self.exploring = task, model, start, exploring
        self.imagination = task.imagination

    # What `Guided` asks for.

    @property
    def hold(self) -> int:
        return self.imagination.hold

    @property
    def levers(self) -> int:
        return self.task.controls.kinds.shape[1]

    @property
    def unit(self) -> float:
        return self.hold * self.imagination.world.worths[w.EARNED, w.SPREAD]

    def decisions(self, steps: int | None) -> int:
        return self.imagination.depth if steps is None else min(-(-steps // self.hold), DEEPEST)

    def follow_policy(self, nudges: np.ndarray) -> Tries:
        parts = [self._follow(nudges[:, at : at + BLOCK]) for at in range(0, nudges.shape[1], BLOCK)]
        return parts[0] if len(parts) == 1 else Tries(*map(np.hstack, zip(*parts, strict=True)))

    def _follow(self, nudges: np.ndarray) -> Tries:
        imagination, (depth, count, _) = self.imagination, nudges.shape
        world, rows = imagination.world, count + -count % 4
        states, written, levers, results = (
            array[: (depth + 1) * rows].reshape(depth + 1, rows, -1)[:, :count]
            for array in imagination.rollouts[:4]
        )
        states[0], written[:-1] = imagination.states(self.start), nudges
        imagination.run(w.ROLL, count, depth)
        if self.task.told:
            self.task.overrule(states[:-1], levers[:-1], states[1:], results[:-1])
            imagination.run(w.SUM, count, depth)
        curiosity = world.now.novelty * self.exploring
        returns = imagination.rollouts.returns[:count] @ (1.0, curiosity)
        return Tries(states.copy(), levers[:-1].copy(), self.hold * returns)

    def plain(self, states: np.ndarray, levers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.imagination.observations(states), self.task.controls.from_levers(levers)

    # What the other planners ask for.

    @functools.cached_property
    def _limits(self) -> np.ndarray:
        return self.task.limits()

    @functools.cached_property
    def step_kernel(self) -> Any:
        task, experience = self.task, self.imagination.experience
        if task.input_dim > MAX_INPUTS:
            return self
        limits = *self._limits, np.flatnonzero(experience.wraps), experience.declared[0]
        sizes = (0,) * task.input_dim, (0,) * task.output_dim, np.empty((task.input_dim, 1))
        return Dynamics._make(
            [*limits, task.controls.owners, task.controls.options, task.controls.rounded, *sizes]
        )

    def inputs(self, x: Any, u: Any) -> Any:
        return np.concatenate((x, self.task.controls.inputs(u)))

    def advance(self, x: Any, u: Any, y: Any) -> Any:
        after, experience = (x + y).T, self.imagination.experience
        for i in np.flatnonzero(experience.wraps):
            first = experience.declared[0, i]
            after[..., i] = first + (after[..., i] - first) % TURN
        return np.minimum(np.maximum(after, self._limits[0]), self._limits[1]).T

    def cost(self, x: Any, u: Any, y: Any, after: Any) -> Any:
        task, imagination, world = self.task, self.imagination, self.imagination.world
        X, U, Y, following = (np.atleast_2d(columns.T) for columns in (x, u, y, after))
        reward: Any = 0.0
        last = ending = reward
        if not task.functions["reward"] or (world.now.endings and not task.functions["terminated"]):
            changes = (Y - world.scales[w.CHANGE_CENTRE]) * world.scales[w.CHANGE_INVERSE]
            inputs = np.hstack([imagination.states(following), changes, task.controls.levers(U)])
            outputs = self._evaluate(world.outcomes, inputs)
            reward, last = _unscaled(world.payoffs, outputs[:, : w.ENDING]).T
            ending, last = expit(outputs[:, w.ENDING]) / self.hold * bool(world.now.endings), self.hold * last
        rows = X, task.controls.actions(U.T), following
        if task.functions["reward"]:
            reward, last = task.known("reward", *rows).astype(np.float64), 0.0
        if task.functions["terminated"]:
            ending = task.known("terminated", *rows).astype(bool)
        cost = ending * (self._worth - last) - reward
        return cost[0] if x.ndim == 1 else cost

    @functools.cached_property
    def _worth(self) -> float:
        """What an ending forfeits."""
        return -self.terminal_cost(self.start)

    def terminal_cost(self, x: Any) -> Any:
        world = self.imagination.world
        outputs = self._evaluate(world.value, self.imagination.states(np.atleast_2d(x.T)))
        cost = -self.hold * _unscaled(world.worths, outputs) @ (1.0, self.exploring * world.now.novelty)
        return cost[0] if x.ndim == 1 else cost

    def _evaluate(self, net: Any, inputs: np.ndarray) -> np.ndarray:
        return evaluate(net, inputs if self.task.precise else inputs.astype(np.float32)).astype(np.float64)

    def bonus(self, Z: np.ndarray) -> Any:
        if not self.exploring:
            return 0.0
        deviations, stages = uncertainties(self.model.snapshot, Z)
        noise = np.mean(self.model.noise_variance / self.model.output_scale**2) + 1e-8
        nats = np.minimum(0.5 * np.log1p(deviations**2 / noise), 1.0)  # or plans chase what is furthest out
        return 0.3 * self.imagination.world.now.novelty * stages * nats.sum(axis=0)


def _unscaled(table: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    return np.clip(table[:, w.MEAN] + table[:, w.SPREAD] * outputs, table[:, w.LEAST], table[:, w.MOST])
