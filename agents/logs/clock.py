"""Choose, from a log's first rows, the one clock that all its columns are brought to."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from srfgp.agents.logs.timing import JITTER, PAUSE, RARE, Timing, UnusableTimes, measure

FIRST_ROWS = 2048  # from which the timing is found
FIRST_SAMPLES = 64  # of each state, at least, where they are on different rows
LARGEST = 1e50  # loggers write larger numbers for "no value"

Blocks = Iterator[np.ndarray]  # of rows: the states, the other columns, and last the time


class Clock(NamedTuple):
    """In the unit of the log's times."""

    start: float
    timing: Timing  # of the lead
    lead: int  # the slowest state, so that no state is made up between its samples
    pauses: list[float]  # for each column, the longest time between samples that is bridged
    staggered: bool  # the columns' samples are on different rows, as a bag's are


def is_present(values: np.ndarray) -> np.ndarray:
    return (values < LARGEST) & (values > -LARGEST)


def find_clock(blocks: Blocks, states: Sequence[str], staggered: bool) -> tuple[Clock | None, Blocks]:
    """The clock, which is None with under two times, and all the blocks again."""
    count = len(states)
    first, blocks = _peek(blocks, lambda rows: is_present(rows[:, -1]).sum() >= FIRST_ROWS // 2)
    if staggered := staggered or bool(_is_staggered(is_present(first))):
        first, blocks = _peek(blocks, lambda rows: is_present(rows[:, :count]).sum(0).min() >= FIRST_SAMPLES)
    first = first[is_present(first[:, -1])]
    if len(first) < 2:
        return None, blocks
    times, present = first[:, -1], is_present(first)
    if not staggered:
        timing = measure(times, np.where(present, first, 0)[:, :count])
        return Clock(times[0], timing, 0, [timing.longest] * (first.shape[1] - 1), False), blocks
    if rare := [name for name, rows in zip(states, present.T, strict=False) if rows.sum() < 2]:
        raise UnusableTimes(f"{rare[0]!r} has fewer than two values")
    timings = [measure(times[present[:, k]], first[present[:, k], k : k + 1]) for k in range(count)]
    lead = int(np.argmax([each.period for each in timings]))
    pauses = [max(each.longest, PAUSE * each.period * (k != lead)) for k, each in enumerate(timings)]
    pauses += [_longest_hold(times[rows]) for rows in present.T[count:-1]]
    return Clock(times[0], timings[lead], lead, pauses, True), blocks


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


def _is_staggered(present: np.ndarray) -> bool:
    """Whether every column has values, but hardly two rows in a row have them all."""
    whole, fewest = np.flatnonzero(present.all(axis=1)), present.sum(axis=0).min()
    return len(present) > FIRST_SAMPLES and fewest > 1 and np.sum(np.diff(whole) == 1) < RARE * fewest


def _longest_hold(times: np.ndarray) -> float:
    """A command that is sent at a steady rate lapses when it stops. One sent only on a change never does."""
    steps = np.diff(times)
    if len(steps) < 10 or np.mean(np.abs(steps - np.median(steps)) <= JITTER * np.median(steps)) < 0.8:
        return np.inf
    return PAUSE * float(np.quantile(steps, 0.9))
