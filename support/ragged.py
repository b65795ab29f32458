"""Telling rows that are merely untidy from those that would be misread."""

import re
from collections import Counter
from collections.abc import Collection, Sequence

from srfgp.support.cells import MISSING, WORDS
from srfgp.support.header import looks_numeric, split_line

REQUIRED = 0.9  # a column with a value in this share of rows may not be left off a row's end
SAMPLE = 256  # rows

_is_value = re.compile(r"\s*[+\-−.,]*(\d|inf|true|false)", re.IGNORECASE).match  # as against a note


def holds_rows(row: list[str], delimiter: str, columns: Sequence[int], times: Collection[int]) -> bool:
    """Whether a quoted cell of several lines has swallowed rows, and is not a note."""
    inner = (split_line(line, delimiter) for cell in row for line in cell.split("\n")[1:])
    return any(
        len(cells) > max(columns)
        and any(map(looks_numeric, cells))
        and all(k in times or looks_numeric(cells[k]) or cells[k].lower() in WORDS for k in columns)
        for cells in inner
    )


def fill_short_rows(rows: list[list[str]], width: int) -> list[list[str]]:
    """Pad a row that only leaves off optional columns. Blank any other, since its cells may have shifted."""
    if all(len(row) >= width for row in rows):
        return rows
    sample = rows[:: len(rows) // SAMPLE + 1]
    values = Counter(k for row in sample for k, cell in enumerate(row) if _is_value(cell))
    enough = max(min(REQUIRED * len(sample), len(sample) - 1), (len(sample) + 1) / 2)
    last = max((k for k, count in values.items() if count >= enough), default=0)
    usual = Counter(map(len, sample)).most_common(1)[0][0]

    def is_in_place(row: list[str]) -> bool:
        if len(row) <= last:
            return False
        return bool(_is_value(row[last])) or (len(row) == usual and row[last].strip().lower() in MISSING)

    return [row if len(row) >= width else (row if is_in_place(row) else []) + [""] * width for row in rows]
