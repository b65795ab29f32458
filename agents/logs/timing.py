"""What a column of times says: its unit, its period, and whether its rows are evenly spaced."""

from typing import NamedTuple

import numpy as np

JITTER = 0.5  # of the period: among even rows, a step further off than this is a gap or a restart
PAUSE = 2.5  # among uneven rows, a step this many times the 95th percentile is a gap
ON_BEAT = 0.1  # of the period: a step within this of a whole number of periods is regular
LOST_ROWS = 3.5  # periods: a longer step among even rows is a pause, which may end off the beat
MOST_LOST = 0.3  # if a larger share of the steps skips a beat, the rows are uneven
RARE = 0.05  # a smaller share of the steps does not change what kind of clock this is
TIME_UNITS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
EPOCH = 9.5e8, 4.1e9  # s since 1970: the years 2000 to 2099
SERIAL_DAYS = 36526, 73050  # the same years, as spreadsheets count them
NOT_RISING = (
    "its time does not rise from most rows to the next. Sort the log oldest first, and give times finer than "
    "its sampling period, or leave the time column out. For a bag, give the time 'recorded'"
)


class Timing(NamedTuple):
    """In the unit of the times. A step outside `shortest` to `longest` is a gap or a restart."""

    period: float
    shortest: float
    longest: float
    even: bool  # the rows were sampled a period apart, however roughly their times were written


class UnusableTimes(ValueError):
    """Its message lacks the name of the file."""


def even_timing(period: float) -> Timing:
    return Timing(period, (1 - JITTER) * period, (1 + JITTER) * period, True)


def measure(times: np.ndarray, states: np.ndarray) -> Timing:
    """The timing of (rows,) finite times of (rows, columns) states."""
    steps = np.diff(times)
    if np.sum(steps > 0) <= np.sum(steps < 0):
        raise UnusableTimes(NOT_RISING)
    if rounded := _rounded(times):
        return rounded
    typical = float(np.quantile(steps[steps > 0], 0.5, method="lower"))
    typical = float(np.mean(steps[np.abs(steps / typical - 1) < 0.01]))  # floats round times since 1970
    beats = steps[steps >= 0] / typical
    odd = np.abs(beats - 1) > JITTER  # gaps, if the rows are even
    off_beat = np.where(beats < LOST_ROWS, np.abs(beats - np.maximum(np.round(beats), 1)), 0) > ON_BEAT
    if np.sum(off_beat | odd) <= max(RARE * len(steps), 2):
        return even_timing(typical)
    if np.median(steps) <= 0:
        raise UnusableTimes(NOT_RISING)
    longest = PAUSE * float(np.quantile(steps, 1 - RARE))
    mean = float(np.mean(steps[(steps >= 0) & (steps <= longest)]))
    by_row, by_time = _misfits(times, states, longest)
    if odd.mean() <= RARE:
        if by_time >= 0.9 * by_row:  # the rows pass as even, and the states do not say otherwise
            return even_timing(typical)
    elif by_row < 0.5 * by_time or _runs_on(states, steps / typical):
        return Timing(mean, 0.0, longest, True)  # the states show that even rows were stamped on arrival
    elif off_beat.mean() <= RARE and np.mean(odd & (beats < LOST_ROWS)) <= MOST_LOST:
        return even_timing(typical)  # with pauses and lost rows
    nominal = typical > mean / 2 and np.mean(np.abs(beats - 1) < 0.01) > 0.25
    return Timing(typical if nominal else mean, 0.0, longest, False)


def _rounded(times: np.ndarray) -> Timing | None:
    """An even clock written with too few digits takes steps of two sizes, in a regular pattern."""
    steps = np.diff(times)
    low, high = np.quantile(steps, [0.02, 0.98], method="nearest")
    if low < 0 or high - low <= ON_BEAT * high:
        return None
    digit = 10 ** np.round(np.log10(high - low))
    usual = (steps > low - digit / 10) & (steps < high + digit / 10)
    long = steps[usual] > low + digit / 2
    spacing = np.diff(np.flatnonzero(long if long.mean() < 0.5 else ~long))  # of the rarer size
    if abs((high - low) / digit - 1) > 0.01 or len(spacing) < 3:
        return None
    if np.mean(np.abs(spacing - np.median(spacing)) <= 1) < 0.9:  # lost rows come at random
        return None
    run = max(np.split(times, np.flatnonzero(~usual) + 1), key=len)
    period = np.polyfit(np.arange(len(run)), run - run[0], 1)[0] if len(run) > 100 else np.mean(steps[usual])
    return Timing(float(period), float(low - digit / 10), float(high + digit / 10), True)


def _misfits(times: np.ndarray, states: np.ndarray, longest: float) -> tuple[float, float]:
    """How far rows lie from the line between their neighbours, if spaced evenly and if by their times."""
    steps, changes = np.diff(times), np.diff(states, axis=0)
    inside = (steps > 0) & (steps <= longest)
    middle = np.flatnonzero(inside[:-1] & inside[1:])
    share = (steps[middle] / (steps[middle] + steps[middle + 1]))[:, None]
    before, across = changes[middle], changes[middle] + changes[middle + 1]
    by_row, by_time = (np.sqrt(np.abs(before - each * across)).sum(axis=0) ** 2 for each in (0.5, share))
    scale = by_row + by_time + np.finfo(float).tiny  # roots above, so that a wrap or an outlier counts little
    return float(np.sum(by_row / scale)), float(np.sum(by_time / scale))


def _runs_on(states: np.ndarray, beats: np.ndarray) -> bool:
    """Whether frequent long pauses change the states no more than one step does, as between bursts."""
    changes, paused = np.abs(np.diff(states, axis=0)), beats > 10 * LOST_ROWS
    return bool(paused.mean() > RARE and np.all(changes[paused].mean(0) < 2 * changes[~paused].mean(0)))


def guess_unit(start: float, period: float) -> str:
    """The unit that makes `start` a date, or else the one that makes the rate 0.7 to 700 Hz."""
    if SERIAL_DAYS[0] < start < SERIAL_DAYS[1] and period < 2e-5:  # as seconds, over 50 kHz
        return "days"
    for unit, size in TIME_UNITS.items():
        plausible = period * size < 1000 or period * size % 900 == 0  # slower logs go by quarter hours
        if EPOCH[0] < start * size < EPOCH[1] and plausible:
            return unit
    return next((unit for k, unit in enumerate(TIME_UNITS) if period <= 1.5 * 1000**k), "ns")
