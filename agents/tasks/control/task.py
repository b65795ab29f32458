"""A task made from rough physics, a cost and limits, as plain functions."""

import copy
from collections.abc import Callable
from typing import Any, Self

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike

from srfgp.agents.models import SRFGP, Model
from srfgp.agents.models.gp.posterior import NOISE
from srfgp.agents.models.records import copy_into
from srfgp.agents.planners import Planner
from srfgp.agents.planners.base import MAX_HORIZON
from srfgp.agents.risk import Caution
from srfgp.agents.tasks.base import CompiledTask
from srfgp.agents.tasks.control.equations import AWAITED, CLOCK, STATUS, STATUSES, STEP, make_equations
from srfgp.agents.tasks.control.functions import Functions
from srfgp.agents.tasks.control.preview import Preview, reference_at
from srfgp.agents.tasks.control.record import BIAS, TRUST, UNIT, Tuning, make_record, write_noise
from srfgp.agents.tasks.control.scales import survey
from srfgp.agents.tasks.control.stepper import Sampler, Stepper
from srfgp.agents.tasks.wrappers import BareEnv, real_actions
from srfgp.support.checks import whole_number
from srfgp.support.programs import outputs

MAX_SIZE = 64  # states and controls together
FEATURES = 64
PROBING = 0.15  # of each control's range, either way, for the first samples where there is no physics
Numbers = ArrayLike  # a number, or a sequence of them


class ControlTask(CompiledTask):
    """Control of a plant from rough physics. The model learns what that gets wrong.

    `x` is the observation and `u` the action, both as vectors. The functions are plain Python and NumPy.

    Args:
        physics: `physics(x, u)` is roughly the next `x`. None learns everything.
        residuals: Each of `residuals(x, u, r)` costs half its square at each step.
        constraints: Each of `constraints(x, u)` should be at most 0, in any units.
        reference: `reference(k)` is `r` at step k since the agent's `reset`. Without one, `r` is empty.
        horizon: The steps that each plan looks ahead.
        rest: The action that the first plan starts from, and the last resort. By default, mid-range.
    """

    doubts = counts_steps = True
    default_risk = Caution()
    risk_stride = 4
    tuning = Tuning()

    def __init__(
        self,
        env: gym.Env,
        physics: Callable[[np.ndarray, np.ndarray], Numbers] | None = None,
        residuals: Callable[[np.ndarray, np.ndarray, np.ndarray], Numbers] | None = None,
        constraints: Callable[[np.ndarray, np.ndarray], Numbers] | None = None,
        reference: Callable[[int], Numbers] | None = None,
        *,
        horizon: int = 30,
        rest: Numbers | None = None,
    ) -> None:
        if residuals is None:
            raise ValueError("a ControlTask needs residuals. Files hold no code, so pass task= to load one")
        states, self._bounds = _bounds(env)
        self.env, self.reference, (self.low, self.high) = env, reference, self._bounds
        self.horizon = whole_number("horizon", horizon, 1, MAX_HORIZON)
        self.rest = self._bounds.mean(axis=0) if rest is None else np.array(rest, np.float64).ravel()
        if self.rest.shape != self.low.shape or not np.all(
            (self.low <= self.rest) & (self.rest <= self.high)
        ):
            raise ValueError(f"rest must be an action between {self.low} and {self.high}, not {rest!r}")
        self._first = np.array([] if reference is None else reference_at(reference, 0, None))
        self.functions = Functions(physics, residuals, constraints, states, self._bounds, self._first)
        self.state_dim = self.output_dim = states.shape[1]
        self.input_dim = self.state_dim + len(self.low) + self.functions.extras
        residual_count, *limits = self.functions.counts
        self.constrained = any(limits)
        self.term_names = [f"residual {i}" for i in range(residual_count)] + ["constraints"] * sum(limits)
        self._blind, self._restored = physics is None, dict[str, Any]()
        self._start_afresh()

    @classmethod
    def from_bounds(cls, states: int, low: Numbers, high: Numbers, **options: Any) -> Self:
        """For a plant with no env, with `states` numbers in its observation. Give agents the task's `env`."""
        return cls(BareEnv(whole_number("states", states), low, high), **options)

    @property
    def status(self) -> str:
        """Of the last action: "ok", "infeasible" if its plan passes a constraint, or "failed" for none."""
        return STATUSES[int(self.memory[STATUS])]

    @property
    def trust(self) -> np.ndarray:
        """For each state, the share of the model's correction that has proved real, and that plans use."""
        return self._record.outputs[TRUST].copy()

    def next_state(self, x: Numbers, u: Numbers) -> np.ndarray:
        """What the physics and all that has been learned predict for one state and action."""
        x, u, means = np.array(x, np.float64), np.array(u, np.float64).ravel(), self._record.outputs
        if x.shape != (self.state_dim,) or u.shape != self.low.shape:
            raise ValueError(
                f"x must have {self.state_dim} numbers and u {len(self.low)}, not {x.shape, u.shape}"
            )
        after = np.array(outputs(self.functions.physics, 0, (0,) * (self.input_dim - len(u)), x, u, ()))
        if self._model is None or not self._record.samples[0]:
            return after[: len(x)]
        z = (np.concatenate([x, u, after[len(x) :]]) - self._record.scales[0]) * self._record.scales[1]
        return after[: len(x)] + means[UNIT] * (means[BIAS] + means[TRUST] * self._model.mean(z)[0])

    def default_model(self, seed: int) -> Model:
        """With physics, the inputs and outputs come scaled, so the prior is fixed. Without, it is learned."""
        sizes = self.input_dim, self.output_dim, FEATURES
        if self._blind:
            return SRFGP(*sizes, seed=seed, adapt=True)
        noise = 0.01 + 1e-8 * np.arange(self.output_dim)  # unequal, for a covariance each
        return SRFGP(*sizes, np.sqrt(self.input_dim), 1.0, noise, seed, linear=True, adapt=True)

    def _start_afresh(self) -> None:
        self._model: Any = None
        self._record = make_record(self.state_dim, self.input_dim, self._blind, self.tuning)
        self.memory = np.zeros(CLOCK)

    def for_agent(self) -> Self:
        own = self if self._model is None else copy.copy(self)
        restored, self._restored = self._restored, {}
        own._restored = {}
        own._start_afresh()
        if restored:
            copy_into(own._learned(), restored)
        return own

    def check(self, model: Model, planner: Planner) -> None:
        if self.constrained and not planner.strict:
            raise ValueError(
                f"{type(planner).__name__} only charges for a constraint, and cannot keep one in your "
                "units: plan with ILQR or Collocation"
            )
        if model.columns is not None:
            raise ValueError(
                "this model was fitted to a log's columns, and a ControlTask learns the physics's errors: "
                "leave model out, and give recorded transitions to warm"
            )
        self._model = model

    def kernel(self, horizon: int) -> Stepper:
        self.memory = np.zeros(CLOCK + horizon * self.state_dim)
        record, levels = self._record, np.zeros((NOISE + 1, self.output_dim))
        self._equations = own = make_equations(self.functions, horizon, self.rest, record, self.memory)
        if type(self._model) is SRFGP and not self._blind and self._is_default(self._model):
            levels = self._model.posterior.outputs
            write_noise(record, levels[NOISE])
        shape = (2 * self.input_dim + 8) * self._blind, len(self.low)
        probes = self.rest + PROBING * (self.high - self.low) * np.random.default_rng(0).uniform(-1, 1, shape)
        sampler = Sampler(own.physics, record, own.clock, np.zeros(self.output_dim), levels)
        return Stepper(own, sampler, np.clip(probes, self.low, self.high))

    def _is_default(self, model: SRFGP) -> bool:
        return model.settings() == self.default_model(model.seed).settings()

    def preparer(self) -> Callable[[np.ndarray, bool], None]:
        clock, checked = self._equations.clock, False
        preview = None if self.reference is None else Preview(self.reference, self._equations.preview[:, :-1])

        def prepare(observation: np.ndarray, acting: bool) -> None:
            nonlocal checked
            if not checked:
                self.meet(observation)
                checked = True
            if acting and preview:
                preview.show(int(clock[STEP] + clock[AWAITED]))

        return prepare

    def meet(self, observation: np.ndarray) -> None:
        """Check the functions at the plant's first observation, and take the model's scales from it."""
        record, functions = self._record, self.functions
        if not record.samples[0]:
            functions.check_finite(observation, self._bounds, self._first)
        if not record.scales.any():
            centre, spread, record.outputs[UNIT] = survey(functions, observation, self._bounds, self.horizon)
            record.scales[:] = centre, 1 / spread

    def _learned(self) -> dict[str, np.ndarray]:
        return {name: getattr(self._record, name) for name in ("outputs", "scales", "samples")}

    def state(self) -> dict[str, Any]:
        return copy.deepcopy(self._learned())

    def restore(self, state: dict[str, Any]) -> None:
        """For the next agent that is given this task, since one that has it already must not be disturbed."""
        copy_into(self.state(), state)
        self._restored = state


def _bounds(env: gym.Env) -> tuple[np.ndarray, np.ndarray]:
    """Of the observation and of the action, each (2, size)."""
    if not isinstance(env, gym.Env):
        raise ValueError(f"a ControlTask needs a Gymnasium env, not {env!r}: without one, use from_bounds")
    states, actions = env.observation_space, real_actions(env)
    if not isinstance(states, gym.spaces.Box) or len(states.shape) != 1:
        raise ValueError(f"a ControlTask needs observations that are a vector, not {states}")
    if not isinstance(actions, gym.spaces.Box) or not actions.is_bounded():
        raise ValueError(f"a ControlTask needs actions that are a Box with finite bounds, not {actions}")
    if states.low.size + actions.low.size > MAX_SIZE:
        raise ValueError(f"a ControlTask takes at most {MAX_SIZE} states and controls together")
    first, second = (np.array([box.low.ravel(), box.high.ravel()], np.float64) for box in (states, actions))
    return first, second
