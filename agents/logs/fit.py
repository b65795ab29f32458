"""Stream a log through an SRFGP and a linear model, predicting each row before learning it."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from srfgp.agents.logs.reader import CHUNK, MAX_HORIZON, LogReader
from srfgp.agents.logs.scores import LEVELS, PREDICTORS, WIDTHS, Errors, plot_scores
from srfgp.agents.models import SRFGP, Columns
from srfgp.agents.models.snapshots import mean_of
from srfgp.support.checks import whole_number
from srfgp.support.files import PathLike

STARTS = 32  # of long predictions in each chunk
MAX_COLUMNS, MAX_HISTORY = 200, 10


class LogFit:
    """`model` maps a row's state, action and any history to the change of the state by the next row."""

    def __init__(
        self, reader: LogReader, state: Sequence[str], history: int, n_features: int, seed: int
    ) -> None:
        sizes = len(reader.columns) + history * len(state), len(state)
        self._earlier = np.zeros(history * len(state))  # the changes that led to the next chunk, latest first
        self.reader, self.state, self.samples = reader, list(state), 0
        self.model = SRFGP(*sizes, n_features, seed=seed, linear=True, adapt=True)
        earlier = [f"change of {name}, {lag + 1} back" for lag in range(history) for name in state]
        self.model.columns = Columns((*reader.columns, *earlier), tuple(state))
        self._models = self.model, SRFGP(*sizes, 0, linear=True)
        self._one_step, self._long = Errors(len(state)), Errors(len(state))
        self._inside = np.zeros((2, len(state), len(LEVELS)))

    def learn(self, chunk: int, rows: np.ndarray, linked: np.ndarray) -> None:
        rows = self._with_history(rows, linked)
        if self.samples:
            self._predict_ahead(chunk, rows, linked)
        taken, size = np.flatnonzero(linked[:CHUNK]), len(self.state)
        changes = rows[taken + 1, :size] - rows[taken, :size]
        reports = [model.stream(rows[taken], changes) for model in self._models]
        self._one_step.add(chunk, [reports[0][0], reports[1][0], changes])
        for inside, (errors, deviations) in zip(self._inside, reports, strict=True):
            inside += np.sum(np.abs(errors / deviations)[:, :, None] < WIDTHS, axis=0)
        self.samples += len(taken)

    def _with_history(self, rows: np.ndarray, linked: np.ndarray) -> np.ndarray:
        """Append the changes that led to each row. Those before a break count as zero."""
        size, length = len(self.state), len(self._earlier)
        earlier = np.zeros((len(rows) + 1, length))
        earlier[0] = self._earlier
        for row in np.flatnonzero(linked[:CHUNK]) if length else ():
            earlier[row + 1] = np.append(rows[row + 1, :size] - rows[row, :size], earlier[row])[:length]
        self._earlier = earlier[min(CHUNK, len(rows))]
        return np.hstack([rows, earlier[:-1]])

    def _predict_ahead(self, chunk: int, rows: np.ndarray, linked: np.ndarray) -> None:
        """Roll the logged actions out from some rows, with models that have seen none of this chunk."""
        horizon, size = self.reader.horizon, len(self.state)
        breaks = np.append(0, np.cumsum(~linked))
        starts = np.arange(0, min(CHUNK, len(rows) - horizon), CHUNK // STARTS)
        starts = starts[breaks[starts + horizon] == breaks[starts]]
        ends, width = [], len(self.reader.columns)
        for model in self._models:
            inputs = rows[starts]
            for step in range(horizon if len(starts) else 0):
                inputs[:, size:width] = rows[starts + step, size:width]
                change = np.clip(mean_of(model.snapshot, inputs, model.output_dim), -1e12, 1e12)
                inputs[:, :size] += change
                inputs[:, width:] = np.hstack([change, inputs[:, width:]])[:, : len(self._earlier)]
            ends.append(np.nan_to_num(inputs[:, :size]))
        self._long.add(chunk, [rows[starts + horizon, :size] - end for end in (*ends, rows[starts, :size])])

    def summary(self) -> dict[str, Any]:
        """What `srfgp fit --json` prints. Errors are keyed by state column."""
        reader, coverage = self.reader, self._inside[:, :, list(LEVELS).index(0.95)] / self.samples
        summary: dict[str, Any] = {
            name: getattr(reader, name)
            for name in ("rows", "skipped", "filtered", "gaps", "resampled", "period", "horizon")
        }
        summary["samples"] = self.samples
        for name, values in {"rmse": self._one_step.rmse(), "horizon_rmse": self._long.rmse()}.items():
            for k, predictor in enumerate(PREDICTORS):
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
    history: int = 0,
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
    history: also give the model this many of the latest changes of state, from which it can tell noise.
    progress: called with the number of rows in each chunk.
    """
    if isinstance(state, str) or isinstance(action, str) or not state:
        raise ValueError("state and action are lists of column names, and state needs at least one")
    if len(state) + len(action) > MAX_COLUMNS:
        raise ValueError(f"{len(state) + len(action)} columns are too many; the limit is {MAX_COLUMNS}")
    if horizon is not None:
        whole_number("horizon", horizon, 1, MAX_HORIZON)
    reader = LogReader(
        path, state, action, time=time, time_unit=time_unit, period=period, above=above, horizon=horizon
    )
    fit = LogFit(reader, state, whole_number("history", history, 0, MAX_HISTORY), n_features, seed)
    for chunk, (rows, linked) in enumerate(reader):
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
    return fit
