"""Bring columns that were sampled at different or uneven times to one clock, in flat memory."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from srfgp.agents.logs.timing import Timing
from srfgp.support.jit import direct, formula

TURNS = 2 * np.pi, 360.0
WRAP = 0.1  # of a turn: a jump this close to a whole turn is an angle that wraps
ROUNDING = 0.01  # by which a written angle may pass the end of its range
SAME_TIME = 1e-3  # of the period: closer times differ only by rounding
MAX_TICKS = 1 << 15  # in one block


class Resampler:
    """Takes blocks of rows that end in their time, with NaN where a column has no sample.

    States are interpolated. Other columns are commands: each sample holds until the next, and a row gets
    their mean over its step. A row is left out, which makes a gap, where any column has paused.
    """

    def __init__(
        self, clock: Timing, lead: int, states: int, pauses: Sequence[float], disorder: float
    ) -> None:
        """clock: if even, rows fall on the samples of column `lead`; if not, a period apart among them.
        pauses: for each column, the longest time between samples that is bridged.
        disorder: how far out of order rows may be. A longer step back is a restart.
        """
        self._clock, self._lead, self._states, self._pauses = clock, lead, states, pauses
        self._disorder = disorder + pauses[lead]
        self._wait = self._disorder + clock.period + max(pauses[:states])  # for a row's later samples
        self._restart()

    def _restart(self) -> None:
        self._samples = [np.empty((2, 0)) for _ in self._pauses]  # times, then values
        self._done = self._latest = -np.inf  # the times up to which rows are made, and samples seen
        self._origin, self._count = 0.0, 0  # of the ticks since the last pause

    def __call__(self, blocks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        for block in blocks:
            back = np.flatnonzero(np.diff(block[:, -1], prepend=self._latest) < -self._disorder)
            for count, rows in enumerate(np.split(block, back)):
                if count:
                    yield from self._rows_until(np.inf)
                    self._restart()
                if len(rows):
                    self._add(rows)
            yield from self._rows_until(self._latest - self._wait)
        yield from self._rows_until(np.inf)

    def _add(self, rows: np.ndarray) -> None:
        self._latest = rows[-1, -1]
        for column, kept in enumerate(self._samples):
            present = np.isfinite(rows[:, column])
            new = np.stack([rows[:, -1], rows[:, column]])
            both = np.hstack([kept, new if present.all() else new[:, present]])
            if not np.all(both[0, 1:] > both[0, :-1]):
                both = both[:, np.argsort(both[0], kind="stable")]
                both = both[:, np.diff(both[0], append=np.inf) > 0]  # the last of those that share a time
            self._samples[column] = np.ascontiguousarray(both)

    def _rows_until(self, end: float) -> Iterator[np.ndarray]:
        if all(each.size for each in self._samples):
            for ticks in self._ticks(end):
                rows = np.empty((len(ticks), len(self._samples) + 1), order="F")
                rows[:, -1] = ticks
                for column, ((times, values), pause) in enumerate(
                    zip(self._samples, self._pauses, strict=True)
                ):
                    if column < self._states:
                        rows[:, column] = _interpolate(times, values, ticks, pause)
                    else:
                        rows[:, column] = _hold(times, values, ticks, pause, self._clock.period)
                usable = np.isfinite(rows).all(axis=1)
                yield rows if usable.all() else rows[usable]
        reach = end - self._clock.period - self._pauses[self._lead]  # the next tick is later than this
        self._samples = [each[:, max(np.searchsorted(each[0], reach) - 1, 0) :] for each in self._samples]

    def _ticks(self, end: float) -> Iterator[np.ndarray]:
        times, period, pause = self._samples[self._lead][0], self._clock.period, self._pauses[self._lead]
        if self._clock.even:
            if len(ticks := times[(times > self._done) & (times <= end)]):
                self._done = ticks[-1]
                yield ticks
            return
        for run in np.split(times, np.flatnonzero(np.diff(times) > pause) + 1):
            if run[0] > end or run[-1] < self._done:
                continue
            if run[0] > self._done:  # after a pause, start again on a sample
                self._origin, self._count = run[0], 0
            self._done = min(run[-1], end)
            stop = int((self._done - self._origin) / period + SAME_TIME) + 1
            for first in range(self._count, stop, MAX_TICKS):
                self._count = min(first + MAX_TICKS, stop)
                yield np.minimum(self._origin + period * np.arange(first, self._count), run[-1])


@direct()
def _interpolate(times: np.ndarray, values: np.ndarray, ticks: np.ndarray, pause: float) -> np.ndarray:
    result, after = np.full(len(ticks), np.nan), 0
    for row, tick in enumerate(ticks):
        while after < len(times) - 1 and times[after] < tick:
            after += 1
        if times[after] == tick:
            result[row] = values[after]
        elif after and tick < times[after] <= times[after - 1] + pause:
            share = (tick - times[after - 1]) / (times[after] - times[after - 1])
            result[row] = _between(values[after - 1], values[after], share)
    return result


@formula
def _between(first: float, second: float, share: float) -> float:
    """Along a line, except that an angle which wraps goes the short way round."""
    change = second - first
    for turn in TURNS:
        if abs(abs(change) - turn) < WRAP * turn:
            low = -turn / 2 if min(first, second) < 0 else 0.0
            if min(first, second) > low - ROUNDING and max(first, second) < low + turn + ROUNDING:
                return (first + share * (change - np.sign(change) * turn) - low) % turn + low
    return first + share * change


@direct()
def _hold(
    times: np.ndarray, values: np.ndarray, ticks: np.ndarray, pause: float, period: float
) -> np.ndarray:
    result, held = np.full(len(ticks), np.nan), 0
    for row, tick in enumerate(ticks):
        while held < len(times) - 1 and times[held + 1] <= tick + SAME_TIME * period:
            held += 1
        if -SAME_TIME * period <= tick - times[held] <= pause:
            result[row], later = values[held], held + 1
            while later < len(times) and times[later] < tick + (1 - SAME_TIME) * period:
                result[row] += (1 - (times[later] - tick) / period) * (values[later] - values[later - 1])
                later += 1
    return result
