"""A task holds all that is known about a problem apart from its dynamics."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from srfgp.agents.models import SRFGP, Model
from srfgp.agents.planners import ILQR, Plan, Planner, Problem
from srfgp.agents.risk import Risk, VariancePenalty


class Transition(NamedTuple):
    observation: np.ndarray
    action: np.ndarray
    reward: float
    next_observation: np.ndarray
    terminated: bool


class Equations(ABC):
    """One stage of a plan: x is the state, u the control, y the model's output and t the stage.

    Index the arguments (`x[0]`), use NumPy ufuncs and return tuples. The same source then serves one point
    and, with arguments of shape (size, n), many at once. A `@kernel` named tuple with the first five methods
    is compiled instead, and only ever sees one point.
    """

    continuous = False  # True if the model gives derivatives in time, and `advance` is one Euler step of them

    @abstractmethod
    def inputs(self, x: Any, u: Any) -> tuple[Any, ...]:
        """The model's input."""

    @abstractmethod
    def advance(self, x: Any, u: Any, y: Any) -> tuple[Any, ...]:
        """The next state."""

    def cost(self, x: Any, u: Any, y: Any, after: Any) -> Any:
        """A cost of any form for the step to `after`, such as minus a reward."""
        return 0.0

    def residuals(self, x: Any, u: Any, t: int) -> tuple[Any, ...]:
        """Each costs half its square. At t = horizon, u is zero."""
        return ()

    def constraints(self, x: Any, t: int) -> tuple[Any, ...]:
        """Each should be at most 0. Planners without hard constraints charge half the excess squared."""
        return ()

    def bonus(self, Z: np.ndarray) -> Any:
        """What sampling planners take off each candidate's price, (n,), for its model inputs (nz, T, n)."""
        return 0.0


class Task(ABC):
    """Write `pose` and `sample`, and set the sizes and bounds. The rest is optional."""

    input_dim: int  # of the model
    output_dim: int
    low: np.ndarray  # bounds of the control
    high: np.ndarray
    horizon = 30  # steps, unless the planner names one
    risk_weight = 1.0  # `VariancePenalty`'s default, in units of the cost
    careful_risk = 1.0  # times that, when the agent is not exploring
    risk_stride = 1  # stages that share one look at the model's uncertainty, where it changes slowly
    constrained = True  # False if its equations never have constraints
    worst_price = np.inf  # a plan that costs more counts as a failed solve
    term_names: Sequence[str] = ()  # of the residuals and then the constraints, for diagnostics

    @abstractmethod
    def pose(
        self, observation: np.ndarray, model: Model, horizon: int, exploring: bool
    ) -> tuple[Any, np.ndarray]:
        """This step's `Equations` and the state to plan from. It changes nothing."""

    @abstractmethod
    def sample(self, transition: Transition) -> tuple[np.ndarray, np.ndarray] | None:
        """The model's input and output for one transition, or None if it should not learn from this one."""

    def check(self, planner: Planner) -> None:  # noqa: B027
        """Raise a ValueError, with the reason, if this task cannot work with `planner`."""

    def learn(self, transition: Transition) -> None:  # noqa: B027
        """Train any models of the task's own. Unlike `observe`, this stops when the agent's learning does."""

    def observe(self, transition: Transition, model: Model) -> None:  # noqa: B027
        """Learn anything else, after the model has seen the transition."""

    def action(self, start: np.ndarray, control: np.ndarray) -> Any:
        """The env's action for a control."""
        return control

    def guess(self, equations: Any, start: np.ndarray, horizon: int) -> Plan:
        """A safe plan that needs no model: it starts a cold solve, and stands in for a failed one."""
        rest = np.clip(0.0, self.low, self.high)
        return Plan.open_loop(
            np.tile(start, (horizon + 1, 1)), np.tile(rest, (horizon, 1)).astype(np.float64)
        )

    def carry(self, plan: Plan, start: np.ndarray) -> None:  # noqa: B027
        """Move a shifted plan, in place, into this step's coordinates."""

    def override(self, problem: Problem) -> np.ndarray | None:
        """A control to use in place of planning, such as while the model has seen nothing."""
        return None

    def show(self, env: Any, problem: Problem, plan: Plan) -> None:  # noqa: B027
        """Hand the plan to the env's renderer, if it has one."""

    def default_model(self, seed: int) -> Model:
        return SRFGP(self.input_dim, self.output_dim, seed=seed, adapt=True)

    def default_planner(self) -> Planner:
        return ILQR()

    def default_risk(self) -> Risk:
        return VariancePenalty()

    def settings(self) -> dict[str, Any]:
        """The constructor's keywords after the env, for saving."""
        return {}

    def state(self) -> dict[str, Any]:
        """What `observe` has learned, as arrays and JSON values."""
        return {}

    def restore(self, state: dict[str, Any]) -> None:  # noqa: B027
        """Go on from `state`."""
