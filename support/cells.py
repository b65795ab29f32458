"""Numbers and times as people and spreadsheets spell them."""

import functools
import math
import re
from collections.abc import Iterable
from datetime import UTC, datetime

SPREADSHEET_ERRORS = frozenset({"#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"})
MISSING = SPREADSHEET_ERRORS | {"", "-", "--", "?", "na", "n/a", "nan", "null", "none"}

_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}(?:[.,'’\s]\d{3})+")  # could be a whole number in thousands
_NUMBER = re.compile(r"[+\-−]?[\d.,'’\s]+(?:[eE][+-]?\d+)?")
_CLOCK = re.compile(r"(?<![\d:])(\d+):(\d\d)(?::(\d\d))?([.,]\d+)?")


def decimal_mark(cells: Iterable[str], delimiter: str) -> str | None:
    """The decimal mark that these cells use, or None if they are all whole numbers."""
    unsure: dict[str, str] = {}
    for cell in map(str.strip, cells):
        last = max(cell.rfind("."), cell.rfind(","))
        if last >= 0 and _NUMBER.fullmatch(cell):
            if ("." in cell and "," in cell) or not _GROUPED.fullmatch(cell):
                return cell[last]
            unsure.setdefault(cell[last], cell)
    if "," in unsure and (delimiter != ";" or "." in unsure):
        raise ValueError(
            f"the comma in {unsure[',']!r} could mark decimals or thousands; save it with decimal points"
        )
    return next(iter(unsure), None)


def number(cell: str, mark: str | None) -> float:
    """The value of a cell in a file whose decimal mark is `mark`. NaN if it is missing."""
    text = cell.strip().replace("−", "-")
    if text.lower() in MISSING:
        return math.nan
    if text.lower() in ("true", "false"):
        return float(text.lower() == "true")
    whole, point, decimals = text.partition(mark or ".")
    if _GROUPED.fullmatch(whole):
        whole = re.sub(r"[^\d+-]", "", whole)
    elif "." in whole:
        raise ValueError(f"{cell!r} has a decimal point where other rows have a decimal comma")
    try:
        return float(f"{whole}.{decimals}" if point else whole)
    except ValueError:
        raise ValueError(f"{cell!r} is not a number") from None


def seconds(cell: str, mark: str | None) -> float:
    """A number as it is, a clock time in seconds since midnight, or a date in seconds since 1970."""
    clock = _CLOCK.search(cell)
    if clock is None:
        return number(cell, mark)
    hours, minutes, whole, decimals = clock.groups()
    before, after = cell[: clock.start()].strip(), cell[clock.end() :].strip()
    fraction = float(f"0.{decimals[1:]}") if decimals else 0.0
    if decimals and not whole:  # spreadsheets show fractions of a second as mm:ss.0
        hours, minutes, whole = "0", hours, minutes
    try:
        start = _hour_start(before, hours, after) if before or after else 3600.0 * int(hours)
    except (ValueError, OverflowError):
        raise ValueError(f"{cell!r} is not a number, a time or a date") from None
    return start + 60 * int(minutes) + int(whole or 0) + fraction


@functools.lru_cache(maxsize=64)
def _hour_start(date: str, hour: str, zone: str) -> float:
    """Parsing a free-form date is slow, and a log's rows share theirs for an hour."""
    from dateutil import parser

    day_first = re.match(r"\d\d?\.", date) is not None
    moment = parser.parse(
        f"{date.removesuffix('T')} {hour}:00 {zone}", default=datetime(1970, 1, 1), dayfirst=day_first
    )
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
