"""A log as chunks of rows, each row marked by whether the next one follows straight on from it."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from srfgp.support.files import PathLike
from srfgp.support.tables import open_table

CHUNK = 256  # rows. It is fixed, so that results do not depend on how the file is spelt.
FIRST_ROWS = 2048  # from which the period is found
JITTER = 0.5  # of the period: a step further off than this is a gap or a restart
DEFAULT_HORIZON, MAX_HORIZON = 20, 10_000  # rows


class LogReader:
    """Iterate for (values, linked): up to `CHUNK + horizon` rows, of which the first `CHUNK` are new."""

    def __init__(
        self,
        path: PathLike,
        columns: Sequence[str],
        time: str | None,
        above: Mapping[str, float],
        horizon: int | None,
    ) -> None:
        self.path, self.columns, self.time, self.above = path, columns, time, above
        self.horizon = horizon or DEFAULT_HORIZON
        self._horizon_is_given = horizon is not None
        self.period: float | None = None  # in the time column's unit
        self.rows = self.skipped = self.filtered = self.gaps = 0

    def __iter__(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        names = [*self.columns, *self.above, *([self.time] if self.time else [])]
        with open_table(self.path, names) as table:
            places = [table.column(name) for name in names]
            if len(set(places[: len(self.columns)])) < len(self.columns):
                raise ValueError("the same column is named twice among the state and the action")
            waiting = np.empty((0, len(names)))
            for block in table.blocks(places, places[-1:] if self.time else ()):
                waiting = np.vstack([waiting, block.values])
                while len(waiting) > FIRST_ROWS + self.horizon:
                    yield self._chunk(waiting)
                    waiting = waiting[CHUNK:]
        for first in range(0, len(waiting), CHUNK):
            yield self._chunk(waiting[first:])

    def _chunk(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if self.time and self.period is None:
            self._find_period(rows[:FIRST_ROWS, -1])
        rows, width = rows[: CHUNK + self.horizon], len(self.columns)
        whole = (np.abs(rows) < 1e50).all(axis=1)
        wanted = whole & (rows[:, width : width + len(self.above)] > list(self.above.values())).all(axis=1)
        linked = wanted[:-1] & wanted[1:]
        if self.period:
            with np.errstate(invalid="ignore"):
                gaps = linked & (np.abs(np.diff(rows[:, -1]) / self.period - 1) > JITTER)
            linked, self.gaps = linked & ~gaps, self.gaps + int(gaps[:CHUNK].sum())
        self.rows += len(rows[:CHUNK])
        self.skipped += int(np.sum(~whole[:CHUNK]))
        self.filtered += int(np.sum((whole & ~wanted)[:CHUNK]))
        return rows[:, :width], np.append(linked, False)

    def _find_period(self, times: np.ndarray) -> None:
        steps = np.diff(times[np.isfinite(times)])
        if not len(steps):
            return
        self.period = float(np.median(steps))
        if self.period <= 0:
            raise ValueError(
                f"{self.path}: {self.time!r} does not rise from most rows to the next. Sort the log oldest "
                "first, and give times finer than its sampling period, or leave the time column out"
            )
        if not self._horizon_is_given and 1 / MAX_HORIZON <= self.period < 1:  # or its unit is not seconds
            self.horizon = round(1 / self.period)
