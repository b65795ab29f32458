"""A log as chunks of evenly spaced rows, each marked by whether the next one follows straight on from it."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from srfgp.agents.logs import bags
from srfgp.agents.logs.clock import Blocks, find_clock, is_present
from srfgp.agents.logs.resample import Resampler
from srfgp.agents.logs.timing import Timing, UnusableTimes, even_timing, guess_unit
from srfgp.support.files import PathLike
from srfgp.support.tables import open_table
from srfgp.support.units import find_unit, si_factor

CHUNK = 256  # rows. It is fixed, so that results do not depend on how the file is spelt.
DEFAULT_HORIZON, MAX_HORIZON = 20, 10_000  # rows
MAX_UPSAMPLING = 100  # rows made from one


class LogReader:
    """Iterate for (values, linked): up to `CHUNK + horizon` rows, of which the first `CHUNK` are new."""

    def __init__(
        self,
        path: PathLike,
        state: Sequence[str],
        action: Sequence[str] = (),
        *,
        time: str | None = None,
        time_unit: str | None = None,
        period: float | None = None,
        above: Mapping[str, float] | None = None,
        horizon: int | None = None,
    ) -> None:
        self.path, self.columns, self.time, self.above = path, [*state, *action], time, above or {}
        self._states, self._is_bag = len(state), bags.is_bag(path)
        if time_unit and (self._is_bag or not time):
            raise ValueError("a time unit needs a table's time column")
        if period is not None and not (0 < period < np.inf and (time or self._is_bag)):
            raise ValueError(
                "a period must be a positive number of seconds, and needs a time column or a bag"
            )
        si_factor(time_unit or "", "s")
        self.time_unit = "s" if self._is_bag else time_unit  # of the log's times
        self.period = period  # s
        self.horizon = horizon or DEFAULT_HORIZON
        self._horizon_is_given = horizon is not None
        self._timing: Timing | None = None  # of the rows that come out, in the log's unit
        self.guessed_unit: str | None = None  # where nothing names one
        self.resampled = False
        self.rows = self.skipped = self.filtered = self.gaps = 0

    def __iter__(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        blocks = self._bag() if self._is_bag else self._table()
        if self.time or self._is_bag:
            blocks = self._on_one_clock(blocks)
        rows, linked, width = np.empty((0, len(self.columns))), np.empty(0, bool), len(self.columns)
        last_time = np.nan  # of the row before, if it is wanted
        for block in filter(len, blocks):
            links, last_time = self._links(block, last_time)
            rows, linked = np.hstack([rows.T, block.T[:width]]).T, np.concatenate([linked, links])
            ready = max(len(rows) - self.horizon, 0) // CHUNK * CHUNK
            yield from self._chunks(rows, linked, ready)
            rows, linked = rows[ready:], linked[ready:]
        yield from self._chunks(rows, linked, len(rows))

    def _chunks(
        self, rows: np.ndarray, to_previous: np.ndarray, end: int
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        to_next, size = np.append(to_previous[1:], False), CHUNK + self.horizon
        for first in range(0, end, CHUNK):
            yield rows[first : first + size], to_next[first : first + size]

    def _links(self, block: np.ndarray, last_time: float) -> tuple[np.ndarray, float]:
        """Whether each row follows on from the one before, and the last row's time. Counts the breaks."""
        wanted = whole = is_present(block).all(axis=1)
        for column, threshold in enumerate(self.above.values(), len(self.columns)):
            wanted = wanted & (block[:, column] > threshold)
        times = np.where(wanted, block[:, -1], np.nan)
        steps = np.diff(times, prepend=last_time)
        links = both = np.isfinite(steps)
        if self._timing:
            links = (steps >= self._timing.shortest) & (steps <= self._timing.longest)
        self.skipped += len(block) - int(np.count_nonzero(whole))
        self.filtered += int(np.count_nonzero(whole) - np.count_nonzero(wanted))
        self.gaps += int(np.count_nonzero(both) - np.count_nonzero(links))
        return links, times[-1]

    def _table(self) -> Blocks:
        names = [*self.columns, *self.above, *([self.time] if self.time else [])]
        with open_table(self.path, names) as table:
            places = [table.column(name) for name in names]
            self._refuse_repeats(places)
            for block in table.blocks(places, places[-1:] if self.time else ()):
                named = find_unit(table.units[places[-1]])
                if self.time and named and named.si == "s":
                    self.time_unit = self.time_unit or table.units[places[-1]]
                self.rows += len(block.lines)
                yield block.values

    def _bag(self) -> Blocks:
        self._refuse_repeats(self.columns)
        for block in bags.read_bag(self.path, [*self.columns, *self.above], self.time):
            self.rows += len(block)
            yield block

    def _refuse_repeats(self, columns: Sequence[object]) -> None:
        if len(set(columns[: len(self.columns)])) < len(self.columns):
            raise ValueError("the same column is named twice among the state and the action")

    def _on_one_clock(self, blocks: Blocks) -> Blocks:
        """Resample, unless the rows are whole and even."""
        try:
            clock, blocks = find_clock(blocks, self.columns[: self._states], staggered=self._is_bag)
        except UnusableTimes as error:
            raise ValueError(f"{self.path}: {error}") from None
        if clock is None:
            return blocks
        if not self.time_unit:
            self.time_unit = self.guessed_unit = guess_unit(clock.start, clock.timing.period)
        size, timing = si_factor(self.time_unit, "s"), clock.timing
        if self.period:
            if self.period * MAX_UPSAMPLING < (own := timing.period * size):
                raise ValueError(f"{self.path} has a row every {own:.3g} s, so the period is too short")
            timing = Timing(self.period / size, 0.0, np.inf, even=False)
        self._timing = timing if timing.even else even_timing(timing.period)
        self.period, self.resampled = float(f"{timing.period * size:.5g}"), clock.staggered or not timing.even
        if not self._horizon_is_given and 1 / MAX_HORIZON <= self.period < 1:
            self.horizon = round(1 / self.period)
        if not self.resampled:
            return blocks
        disorder = bags.MAX_LATENCY if self._is_bag else 0.0
        resampler = Resampler(timing, clock.lead, self._states, clock.pauses, disorder)
        return resampler(self._usable(blocks, clock.staggered))

    def _usable(self, blocks: Blocks, staggered: bool) -> Blocks:
        for block in blocks:
            present = is_present(block)
            usable = present[:, -1] if staggered else present.all(axis=1)
            self.skipped += len(block) - int(np.count_nonzero(usable))
            yield block if present.all() else np.where(present, block, np.nan)[usable]
