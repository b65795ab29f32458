"""Checks on the numbers that users pass."""

import numbers
from typing import Any


def whole_number(name: str, value: Any, least: int = 1, most: int | None = None) -> int:
    if (
        not isinstance(value, numbers.Integral)
        or int(value) < least
        or (most is not None and int(value) > most)
    ):
        span = f"of at least {least}" if most is None else f"from {least} to {most:,}"
        raise ValueError(f"{name} must be a whole number {span}, not {value!r}")
    return int(value)
