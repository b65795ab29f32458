"""The reference along a plan."""

from collections.abc import Callable
from typing import Any

import numpy as np

from srfgp.support import tracing


def reference_at(reference: Callable[[int], Any], k: int, last: list[float] | None) -> list[float]:
    """`last` is the one before, which a table that has ended holds."""
    try:
        returned = reference(k)
        values = np.array(returned, np.float64).ravel().tolist()
    except Exception as error:
        if last is not None and isinstance(error, IndexError):
            return last
        raise ValueError(f"reference({k}) fails: {error}{tracing.blame(reference, error)}") from error
    if not abs(sum(values)) < np.inf or (last is not None and len(values) != len(last)):
        wanted = "finite numbers" if last is None else f"{len(last)} finite numbers, as before"
        raise ValueError(f"reference({k}) must return {wanted}, not {returned!r}{tracing.blame(reference)}")
    return values


class Preview:
    """Keeps `rows` (T + 1, nr) at the references from a step on, with two calls for each new step."""

    def __init__(self, reference: Callable[[int], Any], rows: np.ndarray) -> None:
        self.reference, self.rows, self.step = reference, rows, -2
        self.show(0)

    def show(self, k: int) -> None:
        rows, known = self.rows, self.step >= 0
        ahead = rows[min(k - self.step, 1) if k >= self.step else 0].tolist() if known else None
        now = reference_at(self.reference, k, ahead)
        if k == self.step + 1 and now == ahead:  # otherwise it has been changed, as by an operator
            rows[-1], rows[:-1] = (
                reference_at(self.reference, k + len(rows) - 1, rows[-1].tolist()),
                rows[1:].copy(),
            )
        else:
            values = [now]
            for t in range(1, len(rows)):
                values.append(reference_at(self.reference, k + t, values[-1]))
            rows[:] = values
        self.step = k
