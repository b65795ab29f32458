"""A log as chunks of evenly spaced rows, each marked by whether the next one follows straight on from it."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np

from srfgp.agents.logs import bags
from srfgp.agents.logs.resample import Resampler
from srfgp.agents.logs.timing import JITTER, PAUSE, RARE, Timing, even_timing, guess_unit, measure
from srfgp.support.files import PathLike
from srfgp.support.tables import open_table
from srfgp.support.units import find_unit, si_factor

CHUNK = 256  # rows. It is fixed, so that results do not depend on how the file is spelt.
FIRST_ROWS = 2048  # from which the timing is found
FIRST_SAMPLES = 64  # of each state, at least, where they are on different rows
DEFAULT_HORIZON, MAX_HORIZON = 20, 10_000  # rows
MAX_UPSAMPLING = 100  # rows made from one
LARGEST = 1e50  # loggers write larger numbers for "no value"

Blocks = Iterator[np.ndarray]  # of rows: the state, the action, the thresholds' columns and any time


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
        wanted = whole = ((block < LARGEST) & (block > -LARGEST)).all(axis=1)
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
        """Find the timing from the first rows, and resample unless they are whole and even."""
        first, blocks = _peek(
            blocks, lambda rows: np.count_nonzero(np.isfinite(rows[:, -1])) >= FIRST_ROWS // 2
        )
        present = np.abs(first) < LARGEST
        whole, each_varies = present.all(axis=1), (present.sum(axis=0) > 1).all()
        staggered = self._is_bag or (
            each_varies
            and np.sum(whole[1:] & whole[:-1]) < RARE * np.sum(present, axis=0).min()
            and len(first) > FIRST_SAMPLES
        )
        if staggered:
            first, blocks = _peek(
                blocks, lambda rows: np.isfinite(rows[:, : self._states]).sum(axis=0).min() >= FIRST_SAMPLES
            )
        first = np.where(np.abs(first) < LARGEST, first, np.nan)
        first = first[np.isfinite(first[:, -1])]
        if len(first) < 2:
            return blocks
        if staggered:
            timings = [self._measure(first[np.isfinite(first[:, k])], [k]) for k in range(self._states)]
        else:
            timings = [self._measure(first, list(range(self._states)))] * self._states
        lead = int(np.argmax([each.period for each in timings]))  # the slowest, so that no state is made up
        clock = timings[lead]
        size = self._unit_size(first[0, -1], clock.period)
        if self.period:
            if self.period * MAX_UPSAMPLING < clock.period * size:
                raise ValueError(
                    f"{self.path} has a row every {clock.period * size:.3g} s, so the period is too short"
                )
            clock = Timing(self.period / size, 0.0, np.inf, even=False)
        self._timing = clock if clock.even else even_timing(clock.period)
        self.period, self.resampled = float(f"{clock.period * size:.5g}"), bool(staggered or not clock.even)
        if not self._horizon_is_given and 1 / MAX_HORIZON <= self.period < 1:
            self.horizon = round(1 / self.period)
        if not self.resampled:
            return blocks
        pauses = [
            each.longest if k == lead or not staggered else max(each.longest, PAUSE * each.period)
            for k, each in enumerate(timings)
        ]
        for column in first.T[self._states : -1]:
            pauses.append(_longest_hold(first[np.isfinite(column), -1]) if staggered else pauses[lead])
        resampler = Resampler(clock, lead, self._states, pauses, bags.MAX_LATENCY if self._is_bag else 0.0)
        return resampler(self._timed(blocks, staggered))

    def _timed(self, blocks: Blocks, staggered: bool) -> Blocks:
        for block in blocks:
            present = np.abs(block) < LARGEST
            usable = present[:, -1] if staggered else present.all(axis=1)
            self.skipped += len(block) - int(np.count_nonzero(usable))
            yield block if present.all() else np.where(present, block, np.nan)[usable]

    def _measure(self, rows: np.ndarray, states: list[int]) -> Timing:
        if len(rows) < 2:
            raise ValueError(f"{self.path} has fewer than two values of {self.columns[states[0]]!r}")
        if timing := measure(rows[:, -1], np.nan_to_num(rows[:, states])):
            return timing
        if self._is_bag:
            raise ValueError(
                f"{self.path}: the times of {self.columns[states[0]]!r} do not rise; try the time 'recorded'"
            )
        raise ValueError(
            f"{self.path}: {self.time!r} does not rise from most rows to the next. Sort the log oldest "
            "first, and give times finer than its sampling period, or leave the time column out"
        )

    def _unit_size(self, start: float, period: float) -> float:
        if not self.time_unit:
            self.time_unit = self.guessed_unit = guess_unit(start, period)
        return si_factor(self.time_unit, "s")


def _peek(blocks: Blocks, enough: Callable[[np.ndarray], bool]) -> tuple[np.ndarray, Blocks]:
    """The first `FIRST_ROWS` rows, doubled until they are `enough`, and all the blocks again."""
    seen, count, size = [], 0, FIRST_ROWS
    for block in blocks:
        seen.append(block)
        count += len(block)
        while count >= size:
            seen = [np.concatenate(seen)]
            if enough(seen[0][:size]):
                return seen[0][:size], itertools.chain(seen, blocks)
            size *= 2
    return np.concatenate(seen) if seen else np.empty((0, 1)), iter(seen)


def _longest_hold(times: np.ndarray) -> float:
    """A command that is sent at a steady rate lapses when it stops. One sent only on a change never does."""
    steps = np.diff(times)
    if len(steps) < 10 or np.mean(np.abs(steps - np.median(steps)) <= JITTER * np.median(steps)) < 0.8:
        return np.inf
    return PAUSE * float(np.quantile(steps, 0.9))
