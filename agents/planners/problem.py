"""One step's optimal control problem, as planners and risk measures written in Python see it."""

import functools
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from srfgp.agents.models import snapshots
from srfgp.agents.models.base import Model
from srfgp.agents.models.snapshots import Snapshot
from srfgp.agents.planners import derivatives, stages, work
from srfgp.agents.planners import equations as eq
from srfgp.agents.planners.base import Plan
from srfgp.agents.planners.interior import Limits
from srfgp.agents.planners.riccati import Workspace
from srfgp.agents.planners.stages import RESIDUALS, RISK, Paths, Shaping, Sizes
from srfgp.support.jit import is_compilable, record

if TYPE_CHECKING:
    from srfgp.agents.risk import Risk
    from srfgp.agents.tasks import AnyTask

STRIDE = 5  # stages between a candidate's looks at the uncertainty, which costs ten times the mean


class Rollouts(NamedTuple):
    X: np.ndarray  # (nx, T + 1, n)
    U: np.ndarray  # (nu, T, n)
    Z: np.ndarray  # (nz, T, n)
    costs: np.ndarray  # (n,)


class Problem:
    """An agent keeps one, and renews `equations` and `start` at each step. Copy any array that you keep."""

    observation: np.ndarray  # that the agent posed it from

    def __init__(
        self, task: "AnyTask", model: Model, risk: "Risk", horizon: int, equations: Any, start: np.ndarray
    ) -> None:
        self.task, self.model, self.risk, self.horizon = task, model, risk, horizon
        self.equations, self.start = equations, np.array(start, np.float64)
        self.snapshot = model.snapshot
        self.step = record(exploring=0.0, risk_weight=1.0)  # the weight is the task's, for this step
        self.entropy: tuple[int, ...] = (0,)
        self.bounds = np.array([task.low, task.high], np.float64)  # (2, nu)
        self.nx, self.nu = len(self.start), self.bounds.shape[1]
        self.n_residuals, self.n_constraints, of_state = self._count_terms()
        self.strict: bool = getattr(equations, "strict", False)
        nx, nu, nz, terms = self.nx, self.nu, model.input_dim, 1 + self.n_residuals + self.n_constraints
        self.sizes = sizes = Sizes(*((0,) * size for size in (nx, nu, nx + nu, model.output_dim, terms)))
        # As arrays, sizes are not part of a type: one compiled form then serves plain equations of any size.
        self._roll_sizes = sizes if is_compilable(equations) else Sizes._make(map(np.array, sizes))
        self.unshaped, shaping = (
            Shaping(np.zeros(horizon), np.zeros((horizon, nz)), np.zeros((horizon + 1, self.n_constraints)))
            for _ in range(2)
        )
        self.work = work.Work(
            sizes,
            self.bounds,
            1 / np.maximum(self.bounds[1] - self.bounds[0], 1e-9) ** 2,
            self._paths(),
            self._paths(),
            shaping,
            work.Expansion.of(sizes, horizon, nz, eq.has_curved_cost(equations)),
            Workspace.of(sizes),
            work.make_course(horizon, nx, nu),
            *work.make_course(horizon, nx, nu)[1:],
            np.zeros(1),
            Limits.of(sizes, horizon, self.n_constraints, of_state) if self.strict else None,
        )

    def _count_terms(self) -> tuple[int, int, int]:
        """Residuals, constraints, and those of the state alone. It checks shapes, as compiled code won't."""
        equations, x, owner = self.equations, self.start, type(self.equations).__name__
        u, y = self.bounds.mean(axis=0), np.zeros(self.model.output_dim)
        if self.start.ndim != 1 or self.bounds.ndim != 2 or (self.bounds[0] > self.bounds[1]).any():
            raise ValueError("a task's start, low and high must be vectors, with low at most high")

        def size(name: str, function: Any, *arguments: Any, shape: tuple[int, ...] | None = None) -> int:
            try:
                with np.errstate(all="ignore"):
                    found = np.shape(function(*arguments))
            except (IndexError, ValueError) as error:
                sizes = f"{len(x)} states, {len(u)} controls and {len(y)} model outputs"
                raise ValueError(f"{owner}.{name} does not fit {sizes}: {error}") from error
            if found != (found[:1] or (1,) if shape is None else shape):
                wanted = "a tuple" if shape is None else f"{shape[0]} numbers" if shape else "one number"
                raise ValueError(f"{owner}.{name} must return {wanted}, not shape {found}")
            return found[0] if found else 1

        for name in ("inputs", "advance"):
            if not hasattr(equations, name):
                raise ValueError(f"{owner} needs the method {name}, as in Equations")
        size("inputs", equations.inputs, x, u, shape=(self.model.input_dim,))
        size("advance", equations.advance, x, u, y, shape=x.shape)
        size("cost", eq.cost, equations, x, u, y, x, shape=())
        size("terminal_cost", eq.terminal_cost, equations, x, shape=())
        of_state = size("constraints", eq.constraints, equations, x, 0)
        limits = of_state + size("control_constraints", eq.control_constraints, equations, x, u, 0)
        return size("residuals", eq.residuals, equations, x, u, 0), limits, of_state

    def reseed(self, *entropy: int) -> None:
        self.entropy = entropy
        self.__dict__.pop("rng", None)

    @functools.cached_property
    def rng(self) -> np.random.Generator:
        """This step's random numbers, which depend on nothing that a save or a reset would lose."""
        return np.random.default_rng(self.entropy)

    def _paths(self, count: int = 1) -> Paths:
        return work.make_paths(self.sizes, self.horizon, self.model.input_dim, count)

    def guess(self) -> Plan:
        """The task's cautious plan, for a cold start."""
        course = work.make_course(self.horizon, self.nx, self.nu)
        work.write_guess(self.equations, self.start, course)
        return Plan(course.X, np.clip(course.U, *self.bounds), course.gains)

    def rollout(self, plan: Plan, change: np.ndarray | None = None) -> Paths:
        """What the model's mean predicts for `plan` and its feedback, with `change` added to its controls."""
        path = self._paths()
        path.X[0], path.U[:-1] = self.start, plan.U if change is None else plan.U + change
        self._roll(snapshots.pointwise(self.snapshot), plan, True, path)
        return path

    def evaluate(self, X: np.ndarray, U: np.ndarray) -> Paths:
        """Each stage's outputs at the given states and controls, whether or not they join up."""
        path = self._paths()
        path.X[:], path.U[:-1] = X, U
        self._roll(snapshots.pointwise(self.snapshot), Plan.open_loop(X, U), False, path)
        return path

    def simulate(
        self,
        reference: Plan,
        candidates: np.ndarray,
        snapshot: Snapshot | None = None,
        shaping: Shaping | None = None,
    ) -> Rollouts:
        """Apply each of `candidates` (n, T, nu) in place of `reference.U`, under the reference's feedback."""
        count, costs = len(candidates), np.empty(len(candidates))
        paths = self._paths(count)
        X, U, Z = (rows.reshape(-1, count, rows.shape[1]) for rows in paths[:3])
        X[0], U[:-1] = self.start, candidates.swapaxes(0, 1)
        self._roll(self.snapshot if snapshot is None else snapshot, reference, True, paths)
        stages.total_costs(paths, shaping or self.unshaped, costs)
        X, U, Z = (rows.transpose(2, 0, 1) for rows in (X, U[:-1], Z))
        costs -= eq.bonus(self.equations, Z)
        return Rollouts(X, U, Z, np.where(np.isfinite(costs), costs, np.inf))

    def _roll(self, snapshot: Snapshot, reference: Plan, chained: bool, paths: Paths) -> None:
        equations, count = self.equations, len(paths.X) - len(paths.Z)
        if count > 1 and is_compilable(snapshot):
            equations = getattr(equations, "step_kernel", equations)  # of `inputs` and `advance` alone
        with np.errstate(all="ignore"):  # a trajectory that diverges is merely a bad one
            stages.rollout(
                self._roll_sizes, equations, snapshot, reference.course, self.bounds, chained, paths
            )
            if equations is not self.equations:
                stages.score(self.equations, count, paths)

    def cost(self, path: Paths, shaping: Shaping) -> float:
        return stages.total_costs(path, shaping, self.work.costs)

    def linearize(self, path: Paths, shaping: Shaping) -> np.ndarray:
        """d(stage outputs)/d(x, u) along `path`, (T + 1, stage outputs, nx + nu)."""
        work.linearize(self.sizes, self.equations, self.snapshot, path, shaping, self.work.expansion)
        return self.work.expansion.slopes

    def disturbances(self, path: Paths) -> np.ndarray:
        """d(next state)/d(model output) along `path`, (T, nx, ny)."""
        slopes = np.empty((self.horizon, self.nx, self.model.output_dim))
        derivatives.differentiate_by_output(self.equations, path, slopes)
        return slopes

    def expand(self, path: Paths, shaping: Shaping, curved: bool = True) -> tuple[np.ndarray, ...]:
        """`linearize`, and each stage's gradient and Gauss-Newton Hessian. `path` must have been costed.

        Unless `curved`, the Hessians leave out the curvature of `cost`, which is slow to measure.
        """
        out = self.work.expansion if curved else self.work.expansion._replace(wide=None)
        work.expand(self.sizes, self.equations, self.snapshot, path, shaping, out)
        return out[:3]

    def cost_terms(self, path: Paths, shaping: Shaping) -> dict[str, float]:
        """The cost of a costed `path`, split by the task's names for its terms."""
        columns = path.outputs[:, self.nx :].copy()
        limits = columns[:, RESIDUALS + self.n_residuals :]
        limits[:] = 0.0 if self.strict else stages.hinge(limits + shaping.margins)
        columns[:, RISK:] = 0.5 * columns[:, RISK:] ** 2
        own = self.task.term_names or ["residuals"] * self.n_residuals + ["constraints"] * self.n_constraints
        terms: dict[str, float] = {}
        for name, total in zip(["cost", "risk", *own], columns.sum(axis=0), strict=True):
            terms[name] = terms.get(name, 0.0) + float(total)
        return terms


def uncertainties(snapshot: Snapshot, Z: np.ndarray, sparser: int = 1) -> tuple[np.ndarray, float]:
    """The uncertainty at some stages of the inputs, (looks, n), and the stages that each stands for."""
    stride = STRIDE * sparser
    looks = Z[:, (Z.shape[1] - 1) % stride :: stride]
    rows = np.nan_to_num(np.ascontiguousarray(looks.reshape(len(Z), -1).T), posinf=0.0, neginf=0.0)
    values = np.empty(len(rows))
    snapshots.uncertainty(snapshot, rows, values, snapshots.NO_GRADIENTS)
    return values.reshape(looks.shape[1:]), Z.shape[1] / looks.shape[1]
