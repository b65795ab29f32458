"""One step's optimal control problem, with the operations that planners share."""

import functools
from typing import Any

import numpy as np

from srfgp.agents.models.base import Model
from srfgp.agents.planners import riccati, stages
from srfgp.agents.planners.base import Plan
from srfgp.agents.planners.stages import RESIDUALS, RISK, Shaping, Trajectory


class Problem:
    """An agent keeps one, and calls `pose` at each step. Its arrays are reused: copy what you keep."""

    def __init__(self, task: Any, model: Model, risk: Any, horizon: int) -> None:
        self.task, self.model, self.risk, self.horizon = task, model, risk, horizon
        self.bounds = np.array([task.low, task.high], np.float64)  # (2, nu)
        self.stiffness = 1 / np.maximum(self.bounds[1] - self.bounds[0], 1e-9) ** 2  # makes damping unit-free
        self.nu, self.nx = self.bounds.shape[1], 0

    def pose(self, observation: np.ndarray, exploring: bool = False, entropy: tuple[int, ...] = (0,)) -> None:
        self.equations, self.start = self.task.pose(observation, self.model, self.horizon, exploring)
        self.observation, self.exploring = observation, exploring
        self._entropy, self._kernel = entropy, self.model.kernel
        self.__dict__.pop("rng", None)
        if not self.nx:
            self._allocate()

    @functools.cached_property
    def rng(self) -> np.random.Generator:
        """This step's random numbers, which depend on nothing that a save or a reset would lose."""
        return np.random.default_rng(self._entropy)

    def _allocate(self) -> None:
        T, nx, nu, nz = self.horizon, len(self.start), self.nu, self.model.input_dim
        u, y = np.zeros(nu), np.zeros(self.model.output_dim)
        self.n_residuals = len(self.equations.residuals(self.start, u, 0))
        self.n_constraints = len(self.equations.constraints(self.start, 0))
        terms = 1 + self.n_residuals + self.n_constraints
        self.sizes = stages.Sizes(*((0,) * size for size in (nx, nu, nx + nu, len(y), terms)))
        self.workspace = riccati.Workspace.of(self.sizes)
        self.unshaped = Shaping(np.zeros(T), np.zeros((T, nz)), np.zeros((T + 1, self.n_constraints)))
        self._shapes = (T + 1, nx), (T, nu), (T, nz), (T + 1, nx + RISK + terms)
        self._no_change, self._weights = np.zeros((T, nu)), np.zeros(terms)
        self._rollout_scratch = y, u
        points = nx + nu + 1
        self._slope_scratch = tuple(
            map(np.zeros, [(points, nx + nu), (points, len(y)), (nx + RISK + terms, points)])
        )
        self._slopes = np.zeros((T + 1, nx + RISK + terms, nx + nu))
        self._gradients, self._hessians = np.zeros((T + 1, nx + nu)), np.zeros((T + 1, nx + nu, nx + nu))
        self.nx = nx

    def guess(self) -> Plan:
        """The task's cautious plan, for a cold start."""
        return self.task.guess(self.equations, self.start, self.horizon)

    def control(self, plan: Plan) -> np.ndarray:
        """What `plan` asks for in the present state, feedback included."""
        return np.clip(plan.U[0] + plan.gains[0] @ (self.start - plan.X[0]), *self.bounds)

    def safe_control(self) -> np.ndarray:
        return self.control(self.guess())

    def rollout(self, plan: Plan, change: np.ndarray | None = None, fraction: float = 1.0) -> Trajectory:
        """What the model's mean predicts for `plan`, feedback included, with `fraction · change` added."""
        return self._follow(self.start, True, plan, self._no_change if change is None else change, fraction)

    def evaluate(self, X: np.ndarray, U: np.ndarray) -> Trajectory:
        """Each stage's outputs at the given states and controls, whether or not they join up."""
        return self._follow(X[0], False, Plan.open_loop(X, U), self._no_change, 0.0)

    def _follow(
        self, start: np.ndarray, chained: bool, plan: Plan, change: np.ndarray, fraction: float
    ) -> Trajectory:
        path, reference = Trajectory(*map(np.zeros, self._shapes)), (plan.X, plan.U, plan.gains)
        parts = self.sizes, self.equations, self._kernel
        stages.rollout(
            *parts, start, chained, reference, change, fraction, self.bounds, self._rollout_scratch, path
        )
        return path

    def linearize(self, path: Trajectory, shaping: Shaping) -> np.ndarray:
        """d(stage outputs)/d(x, u) along `path`, (T + 1, stage outputs, nx + nu)."""
        means, jacobians = self.model.fast_linearize(path.Z)
        stages.differentiate(
            self.sizes, self.equations, path, shaping, means, jacobians, self._slope_scratch, self._slopes
        )
        return self._slopes

    def disturbances(self, path: Trajectory) -> np.ndarray:
        """d(next state)/d(model output) along `path`, (T, nx, ny)."""
        slopes = np.empty((self.horizon, self.nx, self.model.output_dim))
        stages.differentiate_by_output(self.equations, path, self.model.fast_mean(path.Z), slopes)
        return slopes

    def expand(self, path: Trajectory, shaping: Shaping) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """`linearize`, and each stage's gradient and Gauss-Newton Hessian. `path` must have been priced."""
        slopes = self.linearize(path, shaping)
        riccati.quadratize(self.sizes, path, shaping, slopes, self._weights, self._gradients, self._hessians)
        return slopes, self._gradients, self._hessians

    def cost_terms(self, plan: Plan) -> dict[str, float]:
        """The price of `plan` split by the task's names for its terms."""
        path = self.rollout(plan)
        shaping = self.risk.shape(self, path)
        stages.price(path, shaping)
        columns = path.outputs[:, self.nx :].copy()
        limits = columns[:, RESIDUALS + self.n_residuals :]
        limits[:] = stages.hinge(limits + shaping.margins)
        columns[:, RISK:] = 0.5 * columns[:, RISK:] ** 2
        own = self.task.term_names or ["residuals"] * self.n_residuals + ["constraints"] * self.n_constraints
        terms: dict[str, float] = {}
        for name, total in zip(["cost", "risk", *own], columns.sum(axis=0), strict=True):
            terms[name] = terms.get(name, 0.0) + float(total)
        return terms
