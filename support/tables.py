"""The one reader of tables: named columns of numbers from a text file, a block of rows at a time."""

import contextlib
import csv
import itertools
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TextIO

import numpy as np

from srfgp.support.cells import SPREADSHEET_ERRORS, decimal_mark, number, seconds
from srfgp.support.files import PathLike
from srfgp.support.units import find_unit, split_unit

DELIMITERS = ",;\t| "
HEADER_LINES = 200  # the header is among the first of these
BLOCK_CHARACTERS = 1 << 19


class Block(NamedTuple):
    values: np.ndarray  # (rows, columns), NaN where a cell is empty or says that it is missing
    lines: np.ndarray  # (rows,) line numbers in the file, from 1


@contextlib.contextmanager
def open_table(path: PathLike, names: Sequence[str]) -> Iterator["Table"]:
    """Open a table. Its header is the line that holds the most of `names`."""
    with open(path, encoding="utf-8-sig", errors="replace") as file:
        try:
            yield Table(file, str(path), names)
        except csv.Error as error:
            raise ValueError(f"{path} is not a table of text: {error}") from None


class Table:
    """Any separator and decimal mark, with titles, comments, blank rows and a row of units skipped."""

    def __init__(self, file: TextIO, path: str, names: Sequence[str]) -> None:
        self.path, self._file = path, file
        top = [line for _ in range(HEADER_LINES) if (line := file.readline(BLOCK_CHARACTERS))]
        if any("\0" in line for line in top):
            raise ValueError(f"{path} is not UTF-8 text; save it as 'CSV UTF-8'")
        if not any(map(str.strip, top)):
            raise ValueError(f"{path} is empty")
        self._line, self._delimiter, cells = _find_header(top, names)
        self._waiting, self.column_count = top[self._line :], len(cells)
        self.header = cells if self._line else []  # empty when the file starts with numbers
        self.units = self._find_units()  # as spelt, one for each column; "" for none
        self._mark: str | None = None
        self._started = False

    def _find_units(self) -> list[str]:
        """From each heading, or else from the row of text under the header that has the most known units."""
        rows = (_tidy(next(_rows([line.lstrip("#% ")], self._delimiter), [])) for line in self._waiting)
        texts = itertools.takewhile(lambda row: not any(map(_looks_numeric, row)), rows)
        under = max([[], *texts], key=lambda row: sum(find_unit(cell) is not None for cell in row))
        pairs = itertools.zip_longest(self.header, under, fillvalue="")
        units = [split_unit(heading)[1] or cell.strip("()[]- ") for heading, cell in pairs]
        return (units + [""] * self.column_count)[: self.column_count]

    def find(self, name: str) -> int | None:
        """The column called `name`, if need be in another case or with a unit: `x` finds `X (m)` and `x_ft`."""
        matches = _matches(self.header, name)
        if len(matches) > 1:
            found = ", ".join(f"{self.header[index]} (column {index + 1})" for index in matches)
            raise ValueError(f"{self.path} has several columns that {name!r} could mean: {found}")
        return matches[0] if matches else None

    def column(self, name: str) -> int:
        """`find`, for a column that must be there."""
        if (index := self.find(name)) is None:
            present = ", ".join(filter(None, self.header))
            cause = f"its columns are {present}" if present else "it has no header row"
            raise ValueError(f"{self.path} has no column {name!r}; {cause}")
        return index

    def blocks(self, columns: Sequence[int], times: Collection[int] = ()) -> Iterator[Block]:
        """Read the rest of the file. Those of `columns` in `times` may hold dates, which become seconds."""
        while lines := self._waiting + self._file.readlines(BLOCK_CHARACTERS):
            self._waiting = []
            block = self._read_plain(lines, columns) or self._read_cells(lines, columns, times)
            if len(block.lines):
                yield block

    def _read_plain(self, lines: list[str], columns: Sequence[int]) -> Block | None:
        """NumPy's fast parser, for a block in which every line is a full row of plain numbers."""
        text = "".join(lines)
        if self._mark is None and self._delimiter == "," and '"' not in text and "." in text:
            self._mark = "."  # no cell can hold a comma
        full = text.count(self._delimiter) == len(lines) * (self.column_count - 1)
        if self._mark is None or not full or lines[-1].count('"') % 2 or not text.strip():
            return None
        if self._mark == ",":
            lines = text.replace(".", "?").replace(",", ".").split("\n")[: len(lines)]
        try:
            values = np.loadtxt(
                lines, delimiter=self._delimiter, usecols=columns, comments=None, quotechar='"', ndmin=2
            )
        except ValueError:
            return None
        if len(values) != len(lines) or text.startswith("#") or "\n#" in text:
            return None
        self._line, self._started = self._line + len(lines), True
        return Block(values, np.arange(self._line - len(lines), self._line) + 1)

    def _read_cells(self, lines: list[str], columns: Sequence[int], times: Collection[int]) -> Block:
        rows, numbers = [], []
        reader = _rows(itertools.chain(lines, self._file), self._delimiter)  # a quoted cell may run on
        while reader.line_num < len(lines):
            line, row = self._line + reader.line_num + 1, next(reader)
            if self._is_data(row):
                if len(row) > self.column_count and "".join(row[self.column_count :]).strip():
                    raise ValueError(
                        f"{self.path}, line {line}: {len(row)} cells under {self.column_count} columns"
                    )
                rows.append(row + [""] * (self.column_count - len(row)))
                numbers.append(line)
        self._line += reader.line_num
        try:
            cells = (row[column] for row in rows for column in columns)
            self._mark = self._mark or decimal_mark(cells, self._delimiter)
        except ValueError as error:
            raise ValueError(f"{self.path}: {error}") from None
        values = np.empty((len(rows), len(columns)))
        for place, column in enumerate(columns):
            values[:, place] = self._convert([row[column] for row in rows], numbers, column, column in times)
        return Block(values, np.array(numbers, dtype=int))

    def _is_data(self, row: list[str]) -> bool:
        first = row[0].strip() if row else ""
        if first[:1].isdigit() and self._started:
            return True
        if not "".join(row).strip() or (first.startswith("#") and first.lower() not in SPREADSHEET_ERRORS):
            return False
        if self.header and first == self.header[0] and _tidy(row) == self.header:  # files were joined
            return False
        self._started = self._started or any(map(_looks_numeric, row))  # units come before any number
        return self._started

    def _convert(self, cells: list[str], lines: list[int], column: int, is_time: bool) -> list[float]:
        parse, values, comma = seconds if is_time else number, [], self._mark == ","
        for cell, line in zip(cells, lines, strict=True):
            try:
                values.append(float(cell.replace(".", "?").replace(",", ".") if comma else cell))
            except ValueError:
                try:
                    values.append(parse(cell, self._mark))
                except ValueError as error:
                    name = self.header[column] if self.header else column + 1
                    raise ValueError(f"{self.path}, line {line}, column {name}: {error}") from None
        return values


def _rows(lines: Iterable[str], delimiter: str) -> Any:
    return csv.reader(
        map(str.strip, lines) if delimiter == " " else lines, delimiter=delimiter, skipinitialspace=True
    )


def _tidy(row: list[str]) -> list[str]:
    return [" ".join(cell.split()) for cell in row]


def _looks_numeric(cell: str) -> bool:
    return re.fullmatch(r"\s*[+\-−]?[.,]?\d[\d.,:\s]*(?:[eE][+-]?\d+)?\s*", cell) is not None


def _matches(header: list[str], name: str) -> list[int]:
    """The columns that equal `name` by the strictest comparison that any passes."""

    def folded(text: str) -> str:
        return re.sub(r"[\s_#()\[\]-]", "", text.casefold())

    wanted = folded(name)
    for same in (
        lambda cell: cell == name.strip(),
        lambda cell: folded(cell) == wanted,
        lambda cell: folded(re.sub(r"[(\[].*", "", cell)) == wanted,
        lambda cell: folded(split_unit(cell)[0]) == wanted,
    ):
        if found := [index for index, cell in enumerate(header) if cell and same(cell)]:
            return found
    return []


def _find_header(top: list[str], names: Sequence[str]) -> tuple[int, str, list[str]]:
    """The header's line number, delimiter and cells. With no header: 0, and the first row's cells."""
    best, best_score = (0, ",", [""]), (False, False, -1, 0)
    for line, text in enumerate(top, 1):
        readings = {mark: _tidy(next(_rows([text.lstrip("#% ")], mark), [])) for mark in DELIMITERS}
        numeric = {mark: sum(map(_looks_numeric, cells)) for mark, cells in readings.items()}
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
                found = sum(bool(_matches(cells, name)) for name in names)
                score = (
                    found == len(names),
                    delimiter != " " and filled > 1,
                    found,
                    filled - numeric[delimiter],
                )
                if score > best_score:
                    best, best_score = (line, delimiter, cells), score
        if all(best_score[:2]):
            break
    return best
