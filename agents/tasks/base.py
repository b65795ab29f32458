"""A task holds all that is known about a problem apart from its dynamics."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from srfgp.agents.models import SRFGP, Model, Surprise
from srfgp.agents.planners import ILQR, Equations, Planner
from srfgp.agents.risk import Risk, VariancePenalty


class Transition(NamedTuple):
    observation: np.ndarray
    action: np.ndarray
    reward: float
    next_observation: np.ndarray
    terminated: bool


class AnyTask(ABC):
    """What a `Task` and a `CompiledTask` share: sizes, bounds, defaults and saving."""

    input_dim: int  # of the model
    output_dim: int
    low: np.ndarray  # bounds of the control
    high: np.ndarray
    horizon = 30  # steps, unless the planner names one
    risk_weight = 1.0  # `VariancePenalty`'s default, in units of the cost
    risk_stride = 1  # stages that share one look at the model's uncertainty, where it changes slowly
    constrained = True  # False if its equations never have constraints
    counts_steps = False  # True if its memory holds the time, and so must last through random steps
    doubts = False  # True if its equations say how far each step may stray, which `Caution` needs
    worst_cost = np.inf  # a plan that costs more counts as a failed solve
    term_names: Sequence[str] = ()  # of the residuals and then the constraints, for diagnostics
    default_planner: Planner = ILQR()
    default_risk: Risk = VariancePenalty()
    # What it carries between observations. An agent keeps a copy for each row, and zeroes it at a reset.
    memory: np.ndarray = np.empty(0)

    def default_model(self, seed: int) -> Model:
        return SRFGP(self.input_dim, self.output_dim, seed=seed, adapt=True)

    def for_agent(self) -> Self:
        """What a new agent is to use: this task, or a copy of one that serves another agent already."""
        return self

    def check(self, model: Model, planner: Planner) -> None:  # noqa: B027
        """Raise a ValueError, with the reason, if this task cannot work with those parts."""

    def preparer(self) -> Callable[[np.ndarray, bool], None] | None:
        """A function to call first with each observation and whether it is to be acted on,
        for what only Python can do."""
        return None

    def settings(self) -> dict[str, Any]:
        """The constructor's keywords after the env, for saving."""
        return {}

    def state(self) -> dict[str, Any]:
        """What it has learned, as arrays and JSON values."""
        return {}

    def restore(self, state: dict[str, Any]) -> None:  # noqa: B027
        """Go on from `state`."""


class Task(AnyTask):
    """Write `pose` and `target`, and set the sizes and bounds. The rest is optional."""

    model: Model  # the agent's
    unlearned = False  # while True, an exploring agent takes random controls

    @abstractmethod
    def pose(
        self, observation: np.ndarray, model: Model, horizon: int, exploring: bool
    ) -> tuple[Equations, np.ndarray]:
        """This step's `Equations` and the state to plan from. It changes nothing."""

    def target(self, transition: Transition) -> np.ndarray | None:
        """The model's output for one transition, or None if it should not learn from this one."""
        raise ValueError(f"{type(self).__name__} needs the method target, which gives the model's output")

    def sample(self, transition: Transition) -> tuple[np.ndarray, np.ndarray] | None:
        """The model's input and output. Replace it if the action is not the control; it is then checked."""
        if (target := self.target(transition)) is None:
            return None
        equations, start = self.pose(transition.observation, self.model, self.horizon, False)
        return np.array(equations.inputs(start, np.ravel(transition.action).astype(np.float64))), target

    def action(self, start: np.ndarray, control: np.ndarray) -> Any:
        """The env's action for a control."""
        return control

    def observe(self, transition: Transition, surprise: Surprise | None, learning: bool) -> None:
        """Take note of a transition after the model has. Train models of your own only if `learning`."""


class CompiledTask(AnyTask):
    """A task whose whole step is a `@kernel`, with these members. All arrays are written in place.

    equations                                            a kernel, which `pose` renews
    pose(observation, model, exploring, start)           return this step's risk weight
    override(start, exploring, control)                  return whether `control` replaces planning
    command(start, control, action)
    sample(before, action, after, model, z, y)           return whether there is a sample
    observe(model, report, sampled, changed, learning)

    The last two may instead belong to its member `sampler`. Tasks whose samplers have one type then share
    the compiled form of the model's learning, which is slow to make.
    """

    state_dim: int

    @abstractmethod
    def kernel(self, horizon: int) -> Any:
        """One that shares this task's arrays."""
