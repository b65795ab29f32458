"""A table of text. Arrow reads it, and only a block with stray or ragged lines is first sorted row by row."""

import csv
import io
import itertools
import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import TextIO

import numpy as np
import pyarrow as pa
import pyarrow.csv

from srfgp.support.cells import MISSING, SPREADSHEET_ERRORS, WORDS, decimal_mark
from srfgp.support.header import find_header, find_units, looks_numeric, matches, split_line
from srfgp.support.tables import Block, Table

HEADER_LINES = 200  # the header is among the first of these
BLOCK_CHARACTERS = 1 << 19
OPTIONAL = 0.1  # a column that has no number in more than this share of rows may be left off their end


class TextTable(Table):
    """Any separator and decimal mark, with titles, comments, blank rows and rows of units skipped."""

    def __init__(self, file: TextIO, path: str, names: Sequence[str]) -> None:
        self.path, self._file = path, file
        top = [line for _ in range(HEADER_LINES) if (line := file.readline(BLOCK_CHARACTERS))]
        _check_is_text(path, "".join(top))
        self._line, self._delimiter, cells = find_header(top, names)
        if not any(matches(cells, name) for name in names) and re.match(
            r'\s*(<[?!\w]|[\[\s]*{\s*"|\[\s*\[|%PDF)', "".join(top)
        ):
            raise _unsupported(path)
        self.header, under, first = cells if self._line else [], [], cells
        rest, self._waiting = iter(top[self._line :]), ""
        for line in itertools.chain(rest, file):  # units and the like come before any number
            if self._is_data(row := split_line(line, self._delimiter)) and any(map(looks_numeric, row)):
                first, self._waiting = row, line + "".join(rest)
                break
            under += [split_line(line.lstrip("#% "), self._delimiter)] if len(under) < HEADER_LINES else []
            self._line += 1
        if self._delimiter == " " and len(first) < len(self.header):  # `x [m]` is one heading
            joined = re.findall(r"\S+(?: [(\[].*?[)\]](?!\S))?", " ".join(self.header))
            self.header = joined if len(joined) == len(first) else self.header
        self.column_count = len(self.header or cells)
        self.units = find_units(self.header or [""] * self.column_count, under)
        self._width = max(len(first), self.column_count)  # rows may end in a separator
        self._types: dict[str, pa.DataType] = {}  # the last block's, which saves inferring them

    def blocks(self, columns: Sequence[int], times: Collection[int] = ()) -> Iterator[Block]:
        while text := self._waiting + self._file.read(BLOCK_CHARACTERS) + self._file.readline():
            self._waiting, text = "", text if text.endswith("\n") else text + "\n"
            block = self._read_regular(text, columns, times) or self._read_ragged(text, columns, times)
            if len(block.lines):
                yield block

    def _read_regular(self, text: str, columns: Sequence[int], times: Collection[int]) -> Block | None:
        """None unless every line is a full row, in spellings that Arrow knows."""
        if self._delimiter == " " and any(gap in "\n" + text for gap in ("  ", " \n", "\n ")):  # aligned
            text = "".join(" ".join(line.split()) + "\n" for line in text[:-1].split("\n"))
        data, names = text.encode(), [str(column) for column in range(self._width)]
        beyond = dict.fromkeys(names[self.column_count :], pa.null())
        options = pyarrow.csv.ConvertOptions(
            include_columns=[*{names[column] for column in columns}, *beyond],
            column_types=self._types | beyond,
            decimal_point=self._mark or ".",
            null_values=[spell(word) for word in MISSING for spell in (str, str.upper, str.title)],
        )
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(data),
                pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
                pyarrow.csv.ParseOptions(delimiter=self._delimiter, ignore_empty_lines=False),
                options,
            )
        except pa.ArrowInvalid:
            self._types = {}
            return None
        cells = [table[names[column]].chunk(0) for column in columns]
        spelt = [(k, each) for k, each in zip(columns, cells, strict=True) if each.type == pa.string()]
        if (
            any(column not in times or ":" not in each[0].as_py() for column, each in spelt)
            or (all(each.null_count for each in cells) and re.search(r'\n[\t ,;|"]*\n', "\n" + text))
            or ("#" in text and re.search(r'\n[ "]*#', "\n" + text))
            or ('"' in text and not _quotes_are_plain(text, len(table), self._delimiter))
        ):
            return None
        if pa.float64() in table.schema.types and "." in text:
            self._mark = self._mark or "."
        self._types = {
            each.name: each.type
            for each in table.schema
            if each.type == pa.float64() or getattr(each.type, "unit", "") == "ns"
        }
        self._line += len(table)
        return self._block(cells, np.arange(self._line - len(table), self._line) + 1, columns, times)

    def _read_ragged(self, text: str, columns: Sequence[int], times: Collection[int]) -> Block:
        lines, rows, places = io.StringIO(text).readlines(), [], []
        source: Iterator[str] = itertools.chain(lines, self._file)  # a quoted cell may run past the block
        source = (line.strip() + "\n" for line in source) if self._delimiter == " " else source
        reader = csv.reader(source, delimiter=self._delimiter, skipinitialspace=True)
        while reader.line_num < len(lines):
            line = self._line + reader.line_num + 1
            try:
                row = next(reader)
            except csv.Error:  # a cell has passed the reader's limit of 131,072 characters
                row = None
            if row is None or (self._line + reader.line_num > line and self._holds_rows(row, columns, times)):
                raise ValueError(f"{self.path}, line {line}: a quote is not closed; close or remove it")
            if self._is_data(row):
                if len(row) > self.column_count and "".join(row[self.column_count :]).strip():
                    raise ValueError(
                        f"{self.path}, line {line}: {len(row)} cells under {self.column_count} columns"
                    )
                rows.append(row)
                places.append(line)
        self._line += reader.line_num
        rows = _fill_short_rows(rows, self.column_count)
        try:
            self._mark = self._mark or decimal_mark(
                (row[k] for row in rows for k in columns), self._delimiter
            )
        except ValueError as error:
            raise ValueError(f"{self.path}: {error}") from None
        return self._block([[row[k] for row in rows] for k in columns], np.array(places, int), columns, times)

    def _holds_rows(self, row: list[str], columns: Sequence[int], times: Collection[int]) -> bool:
        """Whether a cell of several lines has swallowed rows, and is not a note."""
        inner = (split_line(line, self._delimiter) for cell in row for line in cell.split("\n")[1:])
        return any(
            len(cells) > max(columns)
            and any(map(looks_numeric, cells))
            and all(k in times or looks_numeric(cells[k]) or cells[k].lower() in WORDS for k in columns)
            for cells in inner
        )

    def _is_data(self, row: list[str]) -> bool:
        first = row[0].strip() if row else ""
        if first.startswith("#"):
            return first.lower() in SPREADSHEET_ERRORS
        if self.header and first == self.header[0]:  # files may have been joined
            return " ".join(row).split() != " ".join(self.header).split()
        return bool(first or "".join(row).strip())


def _quotes_are_plain(text: str, rows: int, delimiter: str) -> bool:
    """Whether every quoted cell ends on its own line, and starts at its separator as Arrow needs."""
    closed = text.count('"', text.rfind("\n", 0, -1) + 1) % 2 == 0
    return closed and text.count("\n") == rows and f'{delimiter} "' not in text


def _fill_short_rows(rows: list[list[str]], width: int) -> list[list[str]]:
    """Pad a row that only leaves off optional columns. Blank any other, since its cells may have shifted."""
    if all(len(row) >= width for row in rows):
        return rows
    sample = rows[:: len(rows) // 256 + 1]

    def numeric(row: list[str], column: int) -> bool:
        return column < len(row) and looks_numeric(row[column])

    allowed = max(OPTIONAL * len(sample), 1)
    needed = (k for k in reversed(range(width)) if sum(not numeric(row, k) for row in sample) <= allowed)
    last = next(needed, 0)
    return [row if len(row) >= width else (row if numeric(row, last) else []) + [""] * width for row in rows]


def _check_is_text(path: str, top: str) -> None:
    if re.match("\ufffd\ufffd.?\0|(?:[^\0]\0){8}", top):
        raise ValueError(f"{path} is UTF-16, not UTF-8 text; save it as 'CSV UTF-8'")
    if "\0" in top:
        raise _unsupported(path)
    if not top.strip():
        raise ValueError(f"{path} is empty")


def _unsupported(path: str) -> ValueError:
    suffix = Path(path).suffix.lower()
    kind = (
        "not a table of text, despite its name"
        if suffix in (".csv", ".tsv", ".txt")
        else suffix or "not text"
    )
    return ValueError(f"{path} is in an unsupported format ({kind}); tables are CSV, gzipped CSV or Parquet")
