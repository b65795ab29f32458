"""What every speed benchmark shares: a result row, and timers that measure rivals side by side."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import NamedTuple


class Row(NamedTuple):
    what: str
    seconds: float
    peer: str = ""
    peer_seconds: float | None = None


def timed(call: Callable[[], object]) -> float:
    """Wall seconds of one call."""
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def side_by_side(*calls: Callable[[], object], seconds: float = 1.0, rounds: int = 5) -> list[float]:
    """Median seconds per call of each. They take turns, so that a drifting clock speed hits all alike."""
    samples: list[list[float]] = [[] for _ in calls]
    for call in calls:
        call()  # compiles and fills caches
    for _ in range(rounds):
        for call, times in zip(calls, samples, strict=True):
            count, start = 0, time.perf_counter()
            while (elapsed := time.perf_counter() - start) < seconds / rounds / len(calls) or not count:
                call()
                count += 1
            times.append(elapsed / count)
    return [statistics.median(times) for times in samples]


def python_seconds(code: str, *arguments: str, repeats: int = 3) -> float:
    """Median wall time of `code` in a new interpreter."""
    run = partial(subprocess.run, [sys.executable, "-c", code, *arguments], check=True, capture_output=True)
    return statistics.median(timed(run) for _ in range(repeats))


def command_seconds(*arguments: str, repeats: int = 3) -> float:
    """Median wall time of `srfgp ARGUMENTS`."""
    return python_seconds("from srfgp.cli import main; main()", *arguments, repeats=repeats)
