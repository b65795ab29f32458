"""Stream a log through an SRFGP and a linear model, predicting each row before learning it."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from srfgp.agents.logs.ahead import Forecaster, windows
from srfgp.agents.logs.reader import CHUNK, MAX_HORIZON, LogReader
from srfgp.agents.logs.scores import LEVELS, PREDICTORS, WIDTHS, Errors, plot_scores
from srfgp.agents.logs.transitions import Transitions
from srfgp.agents.models import SRFGP, Columns
from srfgp.support.checks import whole_number
from srfgp.support.files import PathLike

MAX_COLUMNS, MAX_HISTORY = 200, 10
TRIAL_CHUNKS, TRIAL_FEATURES, TRIAL_HISTORY = 8, 64, 2  # with which the need for history is judged
HELPFUL = 0.85  # history must bring errors down to this share,
EXACT = 0.02  # where they are above this share of the changes
FULL_EFFORT, LEAST_EFFORT = 20_000, 0.05  # samples, after which training eases off, and to what


class LogFit:
    """`model` maps a row's state, action and any history to the change of the state by the next row."""

    def __init__(
        self, reader: LogReader, state: Sequence[str], history: int, n_features: int, seed: int
    ) -> None:
        sizes = len(reader.columns) + history * len(state), len(state)
        self.reader, self.state, self.history, self.samples = reader, list(state), history, 0
        self.model, self._linear = SRFGP(*sizes, n_features, seed=seed, adapt=True), SRFGP(*sizes, 0)
        earlier = [f"change of {name}, {lag + 1} back" for lag in range(history) for name in state]
        self.model.columns = Columns((*reader.columns, *earlier), tuple(state))
        self._transitions, self._actions = (
            Transitions(len(state), history),
            slice(len(state), len(reader.columns)),
        )
        self.forecaster = Forecaster(
            self.model, self._linear, self._transitions, len(reader.columns) - len(state), reader.horizon
        )
        self._one_step, self._long = Errors(len(state), 3), Errors(len(state), 4)
        self._inside = np.zeros((2, len(state), len(LEVELS)))

    def learn(self, number: int, rows: np.ndarray, linked: np.ndarray) -> None:
        """Predict a chunk with models that have seen none of it, and then learn it."""
        chunk, horizon = self._transitions(rows, linked), self.reader.horizon
        starts, actions, truth = windows(chunk, horizon, self._actions)
        inputs, first = chunk.inputs[starts], not self.samples
        if len(starts) and not first:
            forecast, parts = self.forecaster.predict(inputs, actions)
            self._long.add(number, [truth - each for each in (forecast, parts[..., 1], 0, parts[..., 0])])
        self.set_effort(max(FULL_EFFORT / max(self.samples, FULL_EFFORT), LEAST_EFFORT))
        X, changes = chunk.samples
        reports = [model.stream(X, changes) for model in (self.model, self._linear)]
        self._one_step.add(number, [reports[0][0], reports[1][0], changes])
        for inside, (errors, deviations) in zip(self._inside, reports, strict=True):
            inside += np.sum(np.abs(errors / deviations)[:, :, None] < WIDTHS, axis=0)
        if len(starts):
            if first:  # not scored, but it shows whether rollouts diverge
                parts = self.forecaster.predict(inputs, actions)[1]
            self.forecaster.expect(
                number * CHUNK + starts + horizon, inputs, actions, np.dstack([parts, truth])
            )
        self.forecaster.learn((number + 1) * CHUNK)
        self.samples += len(X)

    def set_effort(self, effort: float) -> None:
        for model in (self.model, self._linear, self.forecaster.direct):
            model.effort = effort

    def predict_ahead(self, inputs: ArrayLike, actions: ArrayLike) -> np.ndarray:
        """The change of state over the horizon, (n, states), as `horizon_rmse` scores it.

        `inputs` (n, in) are rows as `model` takes them, and `actions` is (n, horizon, action columns).
        """
        inputs, actions = self.model.check_inputs(inputs), np.asarray(actions, float)
        shape = len(inputs), self.reader.horizon, len(self.reader.columns) - len(self.state)
        if actions.shape != shape:
            raise ValueError(f"actions must have shape {shape}, not {actions.shape}")
        return self.forecaster.predict(inputs, actions)[0]

    def summary(self) -> dict[str, Any]:
        """What `srfgp fit --json` prints. Errors are keyed by state column."""
        reader, coverage = self.reader, self._inside[:, :, list(LEVELS).index(0.95)] / self.samples
        summary: dict[str, Any] = {
            name: getattr(reader, name)
            for name in ("rows", "skipped", "filtered", "gaps", "resampled", "period", "horizon")
        }
        angles = list(itertools.compress(self.state, self._transitions.turn))
        summary |= {"samples": self.samples, "history": self.history, "angles": angles}
        for name, values in {"rmse": self._one_step.rmse(), "horizon_rmse": self._long.rmse()}.items():
            for k, predictor in enumerate(PREDICTORS[: 3 if name == "rmse" else None]):
                key = f"{name}_{predictor.replace(' ', '_')}" if k else name
                summary[key] = None if values is None else self._by_column(values[k])
        return summary | {
            "coverage": self._by_column(coverage[0]),
            "coverage_linear": self._by_column(coverage[1]),
        }

    def _by_column(self, values: np.ndarray) -> dict[str, float]:
        return dict(zip(self.state, values.tolist(), strict=True))

    def plot(self, path: PathLike) -> None:
        errors = {"one row ahead": self._one_step, f"{self.reader.horizon} rows ahead": self._long}
        plot_scores(path, self.state, errors, self._inside / self.samples, CHUNK)


def _history_needed(chunks: Sequence[tuple[np.ndarray, np.ndarray]], states: int, seed: int) -> int:
    """Some, if small models predict the later half of these chunks clearly better with it."""
    errors = []
    for history in (0, TRIAL_HISTORY):
        transitions = Transitions(states, history)
        X, Y = map(np.vstack, zip(*(transitions(*chunk).samples for chunk in chunks), strict=True))
        if len(X) < 10 * X.shape[1] + 50:
            return 0
        model = SRFGP(X.shape[1], states, TRIAL_FEATURES, seed=seed, adapt=True)
        late, exact = (
            np.abs(values[len(X) // 2 :]).mean(axis=0) for values in (model.stream(X, Y)[0], EXACT * Y)
        )
        errors.append(np.log(late + exact + 1e-300).mean())
    return TRIAL_HISTORY if errors[1] < errors[0] + np.log(HELPFUL) else 0


def fit_log(
    path: PathLike,
    state: Sequence[str],
    action: Sequence[str] = (),
    *,
    time: str | None = None,
    time_unit: str | None = None,
    period: float | None = None,
    above: Mapping[str, float] | None = None,
    horizon: int | None = None,
    history: int | None = None,
    n_features: int = 256,
    seed: int = 0,
    progress: Callable[[int], Any] | None = None,
) -> LogFit:
    """Learn how the `state` columns change from each row to the next.

    path: a table (CSV, gzipped CSV or Parquet) or a ROS bag, whose columns are named TOPIC.FIELD.
    time: a column of numbers, clock times or dates. Uneven steps are resampled, and nothing is learned
        across a gap or a restart. A bag needs none, but takes "stamp" or "recorded".
    time_unit: such as "ms". By default it is the column's own, or else is judged from the numbers.
    period: resample to rows this many seconds apart. By default it is the log's, or its slowest state's.
    above: use only rows whose named columns exceed these values.
    horizon: rows that the long prediction covers. By default one second, or 20 rows with no time.
    history: also give the model this many of the latest changes of state, from which it can tell noise and
        hidden state. By default it gets two if they help over the first 2,048 rows, and otherwise none.
    progress: called with the number of rows in each chunk.
    """
    if isinstance(state, str) or isinstance(action, str) or not state:
        raise ValueError("state and action are lists of column names, and state needs at least one")
    if len(state) + len(action) > MAX_COLUMNS:
        raise ValueError(f"{len(state) + len(action)} columns are too many; the limit is {MAX_COLUMNS}")
    if horizon is not None:
        whole_number("horizon", horizon, 1, MAX_HORIZON)
    if history is not None:
        whole_number("history", history, 0, MAX_HISTORY)
    reader = LogReader(
        path, state, action, time=time, time_unit=time_unit, period=period, above=above, horizon=horizon
    )
    chunks = iter(reader)
    first = list(itertools.islice(chunks, TRIAL_CHUNKS))
    if history is None:
        history = _history_needed(first, len(state), seed) if first else 0
    fit = LogFit(reader, state, history, n_features, seed)
    for chunk, (rows, linked) in enumerate(itertools.chain(first, chunks)):
        fit.learn(chunk, rows, linked)
        if progress:
            progress(len(rows[:CHUNK]))
    if not fit.samples and reader.resampled and not reader.filtered:
        raise ValueError(f"{path} has no two steps in a row in which all of these columns were logged")
    if not fit.samples:
        raise ValueError(
            f"{path} has no two usable rows in a row: of its {reader.rows}, {reader.skipped} lack a value, "
            f"{reader.filtered} are filtered out and {reader.gaps} come before a gap"
        )
    fit.set_effort(1.0)
    return fit
