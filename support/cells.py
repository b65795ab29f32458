"""Columns as floats: Arrow's types, and the local spellings of numbers and times that it leaves as text."""

import functools
import re
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa

SPREADSHEET_ERRORS = frozenset({"#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"})
MISSING = SPREADSHEET_ERRORS | {"", "-", "--", "?", "na", "n/a", "nan", "null", "none"}
WORDS = dict.fromkeys(MISSING, np.nan) | {"true": 1.0, "false": 0.0}
Cells = pa.Array | list[str]

_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}(?:[.,'’\s]\d{3})+")  # could be a whole number in thousands
_NUMBER = re.compile(r"[+\-−]?[\d.,'’\s]+(?:[eE][+-]?\d+)?")
_CLOCK = re.compile(r"(?<![\d:])(\d+):(\d\d)(?::(\d\d))?([.,]\d+)?")


class BadCell(ValueError):
    def __init__(self, row: int, cause: object) -> None:
        super().__init__(str(cause))
        self.row = row


def to_floats(cells: Cells, mark: str | None, is_time: bool) -> tuple[np.ndarray, bool]:
    """The values, NaN where missing, and whether they were clock times or dates and so are now seconds."""
    if isinstance(cells, list):
        return _from_text(cells, mark, is_time)
    kind = cells.type
    if kind in (pa.string(), pa.large_string(), pa.string_view()) or pa.types.is_dictionary(kind):
        return _from_text(cells.cast(pa.string()).fill_null("").to_pylist(), mark, is_time)
    if hasattr(kind, "unit") and is_time:
        ticks = cells.view(pa.int64() if kind.bit_width == 64 else pa.int32()).to_numpy(zero_copy_only=False)
        rate = 1000 ** ("s", "ms", "us", "ns").index(kind.unit)
        whole = ticks // rate  # apart, since a float does not hold every nanosecond since 1970
        return whole + (ticks - whole * rate) / rate, True
    if not cells.null_count and (pa.types.is_floating(kind) or pa.types.is_integer(kind)):
        return np.from_dlpack(cells), False  # `to_numpy` would import pandas, where that is installed
    try:
        floats = cells.cast(pa.float64(), safe=False)
    except pa.ArrowNotImplementedError:
        raise BadCell(0, f"a {kind} is not a number") from None
    return floats.to_numpy(zero_copy_only=False), False


def _from_text(cells: Sequence[str], mark: str | None, is_time: bool) -> tuple[np.ndarray, bool]:
    parse, values = seconds if is_time else number, []
    for row, cell in enumerate(cells):
        try:
            values.append(float(cell.replace(".", "?").replace(",", ".") if mark == "," else cell))
        except ValueError:
            try:
                values.append(parse(cell, mark))
            except ValueError as error:
                raise BadCell(row, error) from None
    return np.array(values), is_time and any(":" in cell for cell in cells)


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
    if text.lower() in WORDS:
        return WORDS[text.lower()]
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
