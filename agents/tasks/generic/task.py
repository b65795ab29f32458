"""Any env with vector observations: it learns the dynamics, the reward, the endings, a value and a policy."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import gymnasium as gym
import numpy as np

from srfgp.agents.models import SRFGP, Model, Surprise
from srfgp.agents.planners import CEM, Guided, Planner
from srfgp.agents.risk import Mean
from srfgp.agents.tasks.base import Task, Transition
from srfgp.agents.tasks.generic import scaling
from srfgp.agents.tasks.generic import world as w
from srfgp.agents.tasks.generic.controls import Controls
from srfgp.agents.tasks.generic.equations import GenericEquations
from srfgp.agents.tasks.generic.imagination import Imagination
from srfgp.agents.tasks.generic.model import WorldModel
from srfgp.agents.tasks.generic.training import BATCH, STARTS
from srfgp.agents.tasks.generic.tuning import tuned
from srfgp.agents.tasks.wrappers import flat_observations, real_actions
from srfgp.support.checks import whole_number

Function = Callable[[np.ndarray, np.ndarray, np.ndarray], Any]  # of rows (obs, action, next_obs)

MAX_OBSERVATIONS = 1000
HORIZON = 20  # steps, for planners that have no way to choose
RANDOM_STEPS = 10  # before there is anything to plan with
FEATURES = 128  # of an SRFGP for the other planners; twice as many for more than six inputs


class GenericTask(Task):
    """Learns the reward and the chance of an ending, and from those a value and a policy.

    reward, terminated: NumPy functions of rows (obs, action, next_obs) that return shape (n,), where known.
    effort: scales the training that each transition pays for.
    tuning: changes to `Tuning`, by name.
    seed: of the networks and their training. An agent that makes the task passes its own.
    """

    constrained, default_risk, default_planner, horizon = False, Mean(), Guided(), HORIZON

    def __init__(
        self,
        env: gym.Env,
        reward: Function | None = None,
        terminated: Function | None = None,
        *,
        effort: float = 1.0,
        tuning: Mapping[str, float] | None = None,
        seed: int = 0,
    ) -> None:
        space = flat_observations(env)
        self.functions = {"reward": reward, "terminated": terminated}
        for name, function in self.functions.items():
            if function is not None and not callable(function):
                raise ValueError(
                    f"{name} must be a function of rows (obs, action, next_obs), not {function!r}"
                )
        if space.shape[0] > MAX_OBSERVATIONS:
            raise ValueError(
                f"observations of size {space.shape[0]:,} are over the limit, {MAX_OBSERVATIONS:,}"
            )
        if not isinstance(effort, int | float) or not 0 < effort <= 1000:
            raise ValueError(f"effort must be above 0 and at most 1,000, not {effort!r}")
        self.controls, self.told = Controls(real_actions(env)), bool(reward or terminated)
        self.low, self.high = self.controls.low, self.controls.high
        self.output_dim, self.precise = space.shape[0], False
        self.input_dim = self.output_dim + self.controls.input_size
        declared = np.array([space.low, space.high], np.float64)
        chosen = tuned(tuning or {}, getattr(env.spec, "max_episode_steps", None) or math.inf)
        # Saved whole, with the hold's limit settled, so that a file owes nothing to defaults or a time limit.
        self._settings = {"effort": effort, "tuning": chosen._asdict() | {"least_decisions": 1}, "seed": seed}
        self.imagination = Imagination(
            declared, self.controls.kinds, chosen, effort, whole_number("seed", seed, 0)
        )
        self.world_model = WorldModel(self.imagination, self.controls)
        self.sampler = CEM(colour=0.5, finest=0.3) if self.controls.rounded else CEM()  # for any other model

    @property
    def unlearned(self) -> bool:  # type: ignore[override]
        return self.imagination.experience.count < RANDOM_STEPS

    @property
    def risk_weight(self) -> float:  # type: ignore[override]
        return float(self.imagination.world.payoffs[w.REWARD, w.SPREAD]) or 1.0

    def known(self, name: str, *rows: np.ndarray) -> np.ndarray:
        """What the user's function of that name says."""
        values = np.asarray(self.functions[name](*rows))  # type: ignore[misc]
        if values.shape != (len(rows[0]),) or values.dtype.kind not in "biuf":
            raise ValueError(
                f"the {name} function must return one number per row, shape {(len(rows[0]),)}, not "
                f"{values.dtype} {values.shape}: its arguments are rows, so index them as obs[:, 0]"
            )
        if not np.isfinite(values).all():
            row = np.argmin(np.isfinite(values))
            raise ValueError(
                f"the {name} function returned NaN or infinity at {rows[0][row]}, action {rows[1][row]}: "
                "it must be finite for any state that a plan might imagine, so clip its arguments"
            )
        return values

    def overrule(
        self, states: np.ndarray, levers: np.ndarray, after: np.ndarray, results: np.ndarray
    ) -> None:
        """Put what the user's functions say in `results`. A decision's steps are spaced evenly along it."""
        imagination, hold = self.imagination, self.imagination.hold
        first, last = (
            imagination.observations(each).reshape(-1, self.output_dim) for each in (states, after)
        )
        path = last - np.arange(hold, -1, -1)[:, None, None] / hold * imagination.experience.change(
            first, last
        )
        controls = np.tile(self.controls.from_levers(levers).reshape(len(first), -1), (hold, 1))
        rows = np.concatenate(path[:-1]), self.controls.actions(controls.T), np.concatenate(path[1:])
        shape = hold, *results.shape[:-1]
        if self.functions["reward"]:
            results[..., : w.ENDING] = self.known("reward", *rows).reshape(shape).mean(axis=0)[..., None]
        if self.functions["terminated"]:
            results[..., w.ENDING] = self.known("terminated", *rows).reshape(shape).any(axis=0)

    def _teach(self) -> None:
        """Fit the outcomes to the user's functions where practice has just been, which data may not reach."""
        imagination, world, trainer = self.imagination, self.imagination.world, self.imagination.trainer
        practice, (labels, weights) = trainer.rollouts, trainer.labels
        rows = slice(len(practice.states) - STARTS - BATCH, len(practice.states) - STARTS)
        self.overrule(practice.states[rows], practice.levers[rows], practice.states[-BATCH:], labels)
        trainer.outcomes.values[:BATCH] = world.outcomes.values[rows]
        weights[:] = [bool(self.functions[name]) for name in ("reward", "reward", "terminated")]
        if self.functions["reward"]:
            least, most = imagination.foreseen
            imagination.foreseen[:] = min(least, labels[:, 0].min()), max(most, labels[:, 0].max())
        world.now.endings = max(world.now.endings, bool(self.functions["terminated"]))
        imagination.fit_labels()

    def check(self, model: Model, planner: Planner) -> None:
        self.precise = planner.derivatives  # float32 is too coarse to be differenced
        if planner.derivatives and self.controls.rounded:
            raise ValueError(
                f"{type(planner).__name__} needs derivatives, which Discrete and integer actions lack: "
                "use CEM"
            )
        if planner.derivatives and self.functions["terminated"]:
            raise ValueError(
                f"{type(planner).__name__} cannot see a terminated function's jump: use CEM or MPPI"
            )
        if isinstance(planner, Guided):
            if model is not self.world_model:
                raise ValueError(
                    f"Guided plans in the task's own model, and not in a {type(model).__name__}: "
                    "leave the model out, or use CEM or MPPI"
                )
            self.horizon = int(self.imagination.tuning.most_depth * self.imagination.tuning.longest_hold)
        self.imagination.compile()

    def pose(
        self, observation: np.ndarray, model: Model, horizon: int, exploring: bool
    ) -> tuple[GenericEquations, np.ndarray]:
        return GenericEquations(self, model, observation, exploring), observation

    def limits(self) -> np.ndarray:
        """Of predicted observations, (2, size)."""
        experience = self.imagination.experience
        return experience.declared if self.unlearned else scaling.limits(experience)

    def policy(self, observation: np.ndarray) -> np.ndarray:
        """The policy's own action, with no planning."""
        return self.controls.actions(self.controls.from_levers(self.imagination.act(observation)))

    def sample(self, transition: Transition) -> tuple[np.ndarray, np.ndarray] | None:
        before, action, _, after, _ = transition
        for name, function in self.functions.items():
            if function and self.unlearned:  # a mistake should show at the first step
                self.known(name, *(np.array([row] * 2) for row in (before, action, after)))
        inputs = np.append(before, self.controls.inputs(self.controls.control(action)))
        return inputs, self.imagination.experience.change(before, after)

    def observe(self, transition: Transition, surprise: Surprise | None, learning: bool) -> None:
        if learning:
            before, action, reward, after, ended = transition
            self.imagination.learn(
                before, self.controls.levers(self.controls.control(action)), reward, after, ended
            )
            if self.told and self.imagination.trainer.counts[2]:
                self._teach()

    def action(self, start: np.ndarray, control: np.ndarray) -> Any:
        return self.controls.actions(control)

    def default_model(self, seed: int) -> Model:
        """For every planner but `Guided`, which has `world_model`."""
        features = FEATURES if self.input_dim <= 6 else 2 * FEATURES
        return SRFGP(self.input_dim, self.output_dim, features, seed=seed, linear=True, adapt=True)

    def settings(self) -> dict[str, Any]:
        return self._settings

    def state(self) -> dict[str, Any]:
        return {
            "given": [name for name, function in self.functions.items() if function],
            "bounds": self.controls.bounds,
            "size": self.output_dim,
            "imagination": self.imagination.state(),
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.check_saved(state)
        self.imagination.restore(state["imagination"])

    def check_saved(self, state: dict[str, Any]) -> None:
        if missing := [name for name in state["given"] if self.functions[name] is None]:
            raise ValueError(
                f"it was given a {missing[0]} function, which files do not hold: pass {missing[0]}="
            )
        if not np.array_equal(state["bounds"], self.controls.bounds) or state["size"] != self.output_dim:
            raise ValueError("it learned an env with other observations or actions than this one's")
