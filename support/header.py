"""Which line of a table names its columns, which column a name means, and the columns' units."""

import csv
import functools
import itertools
import re
from collections.abc import Sequence

from srfgp.support.units import find_unit, split_unit

DELIMITERS = ",;\t| "


def split_line(line: str, delimiter: str) -> list[str]:
    line = line.strip() if delimiter == " " else line
    cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    return [" ".join(cell.split()) for cell in cells]


def looks_numeric(cell: str) -> bool:
    return re.fullmatch(r"\s*[+\-−]?[.,]?\d[\d.,:\s]*(?:[eE][+-]?\d+)?\s*", cell) is not None


def matches(header: Sequence[str], name: str, endings: bool = True) -> list[int]:
    """The columns that equal `name` by the strictest comparison that any passes.

    `speed#2` is the second that `speed` matches. With `endings`, `x` also matches `x_ft`.
    """
    if found := [index for index, cell in enumerate(header) if cell and cell == name.strip()]:
        return found
    if (nth := re.fullmatch(r"(.+)#([1-9]\d*)", name)) and len(twins := matches(header, nth[1])) > 1:
        return twins[int(nth[2]) - 1 :][:1]
    wanted = _spellings(name)[0]
    for level in range(3 if endings else 2):
        if found := [
            index for index, cell in enumerate(header) if cell and _spellings(cell)[level] == wanted
        ]:
            return found
    return []


@functools.lru_cache(maxsize=4096)
def _spellings(heading: str) -> list[str]:
    """Without case or punctuation: whole, without brackets, and without a unit. rostopic writes `%time`."""
    forms = heading, re.sub(r"[(\[].*", "", heading), split_unit(heading)[0]
    return [re.sub(r"^%(?=.)|[\s_#()\[\]-]", "", form.casefold()) for form in forms]


def find_units(header: Sequence[str], under: Sequence[list[str]] = ()) -> list[str]:
    """From each heading, or else from that row of text `under` the header which has the most known units."""
    row = max([[], *under], key=lambda row: sum(find_unit(cell) is not None for cell in row))
    pairs = zip(header, itertools.chain(row, itertools.repeat("")), strict=False)
    return [split_unit(heading)[1] or cell.strip("()[]- ") for heading, cell in pairs]


def find_header(top: list[str], names: Sequence[str]) -> tuple[int, str, list[str]]:
    """The header's line number, delimiter and cells. With no header: 0, and the first row's cells."""
    best, best_score = (0, ",", [""]), (False, False, -1, 0, 0)
    for line, text in enumerate(top, 1):
        readings = {mark: split_line(text.lstrip("#% "), mark) for mark in DELIMITERS}
        numeric = {mark: sum(map(looks_numeric, cells)) for mark, cells in readings.items()}
        is_data = any(numeric[mark] > max(1, sum(map(bool, readings[mark])) - 1) for mark in DELIMITERS)
        if is_data and not text.startswith("#"):
            if not best[0]:  # a semicolon or a tab, if there is one, outranks decimal commas
                delimiter = next(mark for mark in ";\t|, " if len(readings[mark]) > 1)
                return 0, delimiter, readings[delimiter]
            break
        for delimiter, cells in readings.items():
            if filled := sum(map(bool, cells)):
                if cells[0].startswith("#"):
                    cells[0] = cells[0].lstrip("# ")
                found = sum(bool(matches(cells, name, endings=False)) for name in names)
                score = (
                    found == len(names),
                    delimiter != " " and filled > 1,
                    found,
                    sum(bool(matches(cells, name)) for name in names),
                    filled - numeric[delimiter],
                )
                if score > best_score:
                    best, best_score = (line, delimiter, cells), score
        if all(best_score[:2]):
            break
    return best
