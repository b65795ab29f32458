"""One stage of a `ControlTask`'s plan: the user's physics, corrected by the model as far as it is trusted."""

import copy
from typing import Any, NamedTuple

import numpy as np

from srfgp.agents.models import snapshots
from srfgp.agents.planners.stages import RESIDUALS, RISK, Paths, Shaping, Sizes
from srfgp.agents.tasks.control.functions import Functions
from srfgp.agents.tasks.control.record import BIAS, MISS, STEERING, SURPRISE, TRUST, UNIT, Record
from srfgp.support.arrays import put
from srfgp.support.columns import take
from srfgp.support.jit import formula, hot, kernel, when_compiled
from srfgp.support.programs import Program, outputs, push_forward, update
from srfgp.support.simd import load, store

OK, INFEASIBLE, FAILED = range(3)
STATUSES = "ok", "infeasible", "failed"
LOOKS = (0, 2, 5, 10)  # stages at which to ask for the model's variance
STEP, AWAITED, STATUS, CLOCK = range(
    4
)  # the clock's entries and size. A step is awaited between its action and outcome.


class Counts(NamedTuple):
    """As the lengths of tuples."""

    states: tuple[int, ...]
    inputs: tuple[int, ...]  # of the model
    extras: tuple[int, ...]  # its inputs after the state and the control
    residuals: tuple[int, ...]
    of_state: tuple[int, ...]  # constraints
    of_control: tuple[int, ...]


@kernel
class ControlEquations(NamedTuple):
    counts: Counts
    physics: Program
    terms: Program
    preview: np.ndarray  # (T + 1, nr + 1), each stage's reference and whether it has a control
    rest: np.ndarray  # (nu,), the controls of a cold start
    record: Record
    clock: np.ndarray
    anchors: np.ndarray  # (T, nz), the model's inputs along the last plan
    ahead: np.ndarray  # (T, nx), the part of its correction that is read there, and not along the new plan
    lags: np.ndarray  # (T, nx), by which that falls short of the model's present word
    looks: np.ndarray
    points: np.ndarray  # (looks, nz) scratch
    variances: np.ndarray  # (looks, nx) scratch
    tangents: np.ndarray  # (2, places, nw) scratch, for each program
    scratch: np.ndarray  # (nz, 1)

    @property
    def strict(self) -> bool:
        return True

    def inputs(self, x: Any, u: Any) -> Any:
        extras = outputs(self.physics, 0, self.counts.extras, x, u, self.rest[:0])
        return _scaled(self.record.scales, self.scratch, self.counts.inputs, x, u, extras)

    def advance(self, x: Any, u: Any, y: Any) -> Any:
        return self.advance_at(x, u, y, 0)

    def advance_at(self, x: Any, u: Any, y: Any, t: int) -> Any:
        after = outputs(self.physics, len(self.counts.extras), self.counts.states, x, u, self.rest[:0])
        return _corrected(self.record.outputs, self.scratch, after, y, self.ahead[t])

    def residuals(self, x: Any, u: Any, t: int) -> Any:
        skip = len(self.counts.of_state) + len(self.counts.of_control)
        return outputs(self.terms, skip, self.counts.residuals, x, u, self.preview[t])

    def constraints(self, x: Any, t: int) -> Any:
        skip = len(self.counts.of_control)
        return outputs(self.terms, skip, self.counts.of_state, x, self.rest[:0], self.rest[:0])

    def control_constraints(self, x: Any, u: Any, t: int) -> Any:
        return outputs(self.terms, 0, self.counts.of_control, x, u, self.rest[:0])

    def guess(self, start: np.ndarray, X: np.ndarray, U: np.ndarray, gains: np.ndarray) -> None:
        for t in range(len(X)):
            put(X[t], 0, start)
        for t in range(len(U)):
            put(U[t], 0, self.rest)

    def anchor(self, model: Any, start: np.ndarray, X: np.ndarray, U: np.ndarray, warm: bool) -> None:
        for t in range(len(U)):
            put(self.anchors[t], 0, self.inputs(X[t] if warm and t else start, U[t] if warm else self.rest))
        model.mean(self.anchors, self.lags)
        _follow(self.record, self.lags, self.ahead, warm)

    def planned(self, usable: bool, failed: bool) -> None:
        self.clock[STATUS] = (INFEASIBLE if failed else OK) if usable else FAILED

    def write_slopes(
        self, sizes: Sizes, path: Paths, shaping: Shaping, J: np.ndarray, near: Any, slopes: np.ndarray
    ) -> None:
        _write_slopes(self, sizes, path, shaping.slope, J, slopes)

    def doubt(self, model: Any, Z: np.ndarray, fresh: np.ndarray, lasting: np.ndarray) -> None:
        """Write the deviations, each (T, nx), of the errors that are new at each step and those that last."""
        for look in range(len(self.looks)):
            put(self.points[look], 0, Z[self.looks[look]])
        snapshots.variance(model, self.points, self.variances)
        _write_doubt(self.record, self.looks, self.variances, self.lags, fresh, lasting)


def make_equations(
    functions: Functions, horizon: int, rest: np.ndarray, record: Record, memory: np.ndarray
) -> ControlEquations:
    """`memory` is to hold the clock and `ahead`."""
    nx, nz, nw = record.outputs.shape[1], record.scales.shape[1], record.outputs.shape[1] + len(rest)
    physics, terms = copy.deepcopy((functions.physics, functions.terms))
    preview, looks = (
        np.zeros((horizon + 1, functions.references + 1)),
        np.array([t for t in LOOKS if t < horizon]),
    )
    tangents = np.zeros((2, max(len(physics.values), len(terms.values)), nw))
    preview[:-1, -1], tangents[:, :nw] = 1.0, np.eye(nw)
    return ControlEquations(
        Counts(*((0,) * count for count in (nx, nz, functions.extras, *functions.counts))),
        physics,
        terms,
        preview,
        rest.copy(),
        record,
        memory[:CLOCK],
        np.zeros((horizon, nz)),
        memory[CLOCK:].reshape(horizon, nx),
        np.zeros((horizon, nx)),
        looks,
        np.zeros((len(looks), nz)),
        np.zeros((len(looks), nx)),
        tangents,
        np.zeros((nz, 1)),
    )


@hot
def _write_doubt(
    record: Record,
    looks: np.ndarray,
    variances: np.ndarray,
    lags: np.ndarray,
    fresh: np.ndarray,
    lasting: np.ndarray,
) -> None:
    means, look, share = record.outputs, 0, 1.0
    for t in range(len(fresh)):
        look += t > looks[look] and look + 1 < len(looks)
        for o in range(fresh.shape[1]):
            fresh[t, o] = means[UNIT, o] * np.sqrt(means[MISS, o])
            variance = means[UNIT, o] ** 2 * variances[look, o] * max(means[SURPRISE, o], 1.0)
            lasting[t, o] = share * np.sqrt(variance + lags[t, o] ** 2)
        share *= record.tuning.foresight


@hot
def _follow(record: Record, lags: np.ndarray, ahead: np.ndarray, warm: bool) -> None:
    """Shift `ahead`, and move it toward the model's outputs in `lags`. Leave its lag there."""
    means, tuning = record.outputs, record.tuning
    for t in range(len(ahead)):
        share = tuning.following if t else 1.0
        for o in range(ahead.shape[1]):
            goal = means[UNIT, o] * (means[BIAS, o] + (means[TRUST, o] - means[STEERING, o]) * lags[t, o])
            lags[t, o] = (1 - share) * (goal - ahead[min(t + 1, len(ahead) - 1), o]) if warm else 0.0
            ahead[t, o] = goal - lags[t, o]


def _scaled(
    scales: np.ndarray, scratch: np.ndarray, count: tuple[int, ...], x: Any, u: Any, extras: Any
) -> Any:
    return tuple((z - centre) * unit for z, centre, unit in zip((*x, *u, *extras), *scales, strict=True))


@when_compiled(_scaled)
def _compiled_scaled(scales: Any, scratch: Any, count: Any, x: Any, u: Any, extras: Any) -> Any:
    def scale(
        scales: np.ndarray, scratch: np.ndarray, count: tuple[int, ...], x: Any, u: Any, extras: Any
    ) -> Any:
        write_inputs(scales, x, u, extras, scratch[:, 0])
        return take(scratch, 0, count, 0)

    return scale


@formula
def write_inputs(scales: np.ndarray, x: Any, u: Any, extras: Any, z: np.ndarray) -> None:
    put(z, 0, x)
    put(z, len(x), u)
    put(z, len(x) + len(u), extras)
    for i in range(len(z)):
        z[i] = (z[i] - scales[0, i]) * scales[1, i]


def _corrected(means: np.ndarray, scratch: np.ndarray, after: Any, y: Any, ahead: np.ndarray) -> Any:
    return tuple(_correct(means, after, y, ahead, i) for i in range(len(after)))


@when_compiled(_corrected)
def _compiled_corrected(means: Any, scratch: Any, after: Any, y: Any, ahead: Any) -> Any:
    def correct(means: np.ndarray, scratch: np.ndarray, after: Any, y: Any, ahead: np.ndarray) -> Any:
        for i in range(len(after)):
            scratch[i, 0] = _correct(means, after, y, ahead, i)
        return take(scratch, 0, after, 0)

    return correct


@formula
def _correct(means: np.ndarray, after: Any, y: Any, ahead: np.ndarray, i: int) -> Any:
    return after[i] + ahead[i] + means[UNIT, i] * means[STEERING, i] * y[i]


@formula
def _through_inputs(
    sizes: Sizes, slope: np.ndarray, scales: np.ndarray, tangents: np.ndarray, first: int
) -> Any:
    """A slope along the model's inputs, as one along the state and the control."""
    nw, total = len(sizes.both), load(slope, 0, sizes.both) * load(scales, len(slope), sizes.both)
    for i in range(nw, len(slope)):
        total = total + load(tangents, (first + i - nw) * nw, sizes.both) * (slope[i] * scales[1, i])
    return total


@hot
def _write_slopes(
    own: ControlEquations, sizes: Sizes, path: Paths, risk: np.ndarray, J: np.ndarray, slopes: np.ndarray
) -> None:
    """Exactly, so that no step size ties them to the user's units."""
    nx, nw, terms, both = len(sizes.states), len(sizes.both), len(sizes.terms) - 1, sizes.both
    physics, costs, means, scales = own.tangents[0], own.tangents[1], own.record.outputs, own.record.scales
    extras, first = len(own.physics.values) - len(own.counts.extras), len(own.terms.values) - terms
    for t in range(len(slopes)):
        update(own.terms, path.X[t], path.U[t], own.preview[t])
        push_forward(own.terms, both, costs)
        for k in range(terms):
            store(slopes[t], (nx + RESIDUALS + k) * nw, load(costs, (first + k) * nw, both))
        if t < len(J):
            update(own.physics, path.X[t], path.U[t], own.rest[:0])
            push_forward(own.physics, both, physics)
            for i in range(nx):
                learned = _through_inputs(sizes, J[t, i], scales, physics, extras) * (
                    means[UNIT, i] * means[STEERING, i]
                )
                store(slopes[t], i * nw, load(physics, (extras - nx + i) * nw, both) + learned)
            store(slopes[t], (nx + RISK) * nw, _through_inputs(sizes, risk[t], scales, physics, extras))
