"""A table of text. Arrow reads it, and only a block with stray or ragged lines is first sorted row by row."""

import csv
import io
import itertools
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TextIO

import numpy as np
import pyarrow as pa
import pyarrow.csv

from srfgp.support.cells import MISSING, SPREADSHEET_ERRORS, decimal_mark
from srfgp.support.header import find_header, find_units, looks_numeric, matches, split_line
from srfgp.support.ragged import fill_short_rows, holds_rows
from srfgp.support.tables import Block, Table

HEADER_LINES = 200  # the header is among the first of these
BLOCK_CHARACTERS = 1 << 19

_MARKUP = re.compile(r'\s*(<[?!\w]|[\[\s]*{\s*"|\[\s*\[|%PDF)')  # how XML, JSON and PDF start


class TextTable(Table):
    """Any separator and decimal mark, with titles, comments, blank rows and rows of units skipped."""

    def __init__(self, file: TextIO, path: str, names: Sequence[str]) -> None:
        self.path, self._file = path, file
        top = [line for _ in range(HEADER_LINES) if (line := file.readline(BLOCK_CHARACTERS))]
        _check_is_text(path, "".join(top))
        self._line, self._delimiter, cells = find_header(top, names)
        if _MARKUP.match("".join(top)) and not any(matches(cells, name) for name in names):
            raise _unsupported(path)
        self.header = cells if self._line else []
        under, first = self._skip_to_numbers(top[self._line :])
        if self._delimiter == " " and len(first) < len(self.header):  # `x [m]` is one heading
            joined = re.findall(r"\S+(?: [(\[].*?[)\]](?!\S))?", " ".join(self.header))
            self.header = joined if len(joined) == len(first) else self.header
        self.column_count = len(self.header or cells)
        self.units = find_units(self.header or [""] * self.column_count, under)
        self._width = max(len(first), self.column_count)  # rows may end in a separator
        self._types: dict[str, pa.DataType] = {}  # the last block's, which saves inferring them

    def _skip_to_numbers(self, top: list[str]) -> tuple[list[list[str]], list[str]]:
        """The rows of units and the like that come before any number, and the first row with one."""
        under: list[list[str]] = []
        rest, self._waiting = iter(top), ""
        lines, again = itertools.tee(itertools.chain(rest, self._file))
        for line, row in self._rows(lines):
            text = "".join(itertools.islice(again, self._line - line + 1))
            swallows = holds_rows(row, self._delimiter, [0], times=[0])  # left for `blocks` to refuse
            if swallows or (self._is_data(row) and any(map(looks_numeric, row))):
                self._line, self._waiting = line - 1, text + "".join(rest)
                return under, row
            if len(under) < HEADER_LINES:
                under.append(split_line(text.lstrip("#% "), self._delimiter))
        return under, []

    def _rows(self, lines: Iterable[str]) -> Iterator[tuple[int, list[str]]]:
        """Each row after the line that it starts on. `self._line` follows the last line read."""
        if self._delimiter == " ":
            lines = (line.strip() + "\n" for line in lines)
        reader, before = csv.reader(lines, delimiter=self._delimiter, skipinitialspace=True), self._line
        try:
            for row in reader:
                line, self._line = self._line + 1, before + reader.line_num
                yield line, row
        except csv.Error:  # a cell has passed the reader's limit of 131,072 characters
            raise self._unclosed(self._line + 1) from None

    def _unclosed(self, line: int) -> ValueError:
        return ValueError(f"{self.path}, line {line}: a quote is not closed; close or remove it")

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
            strings_can_be_null=True,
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
            any(column not in times or ":" not in str(each[0]) for column, each in spelt)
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
        end = self._line + len(lines)
        for line, row in self._rows(itertools.chain(lines, self._file)):  # a cell may run past the block
            if self._line > line and holds_rows(row, self._delimiter, columns, times):
                raise self._unclosed(line)
            if self._is_data(row):
                if len(row) > self.column_count and "".join(row[self.column_count :]).strip():
                    raise ValueError(
                        f"{self.path}, line {line}: {len(row)} cells under {self.column_count} columns"
                    )
                rows.append(row)
                places.append(line)
            if self._line >= end:
                break
        rows = fill_short_rows(rows, self.column_count)
        try:
            self._mark = self._mark or decimal_mark(
                (row[k] for row in rows for k in columns), self._delimiter
            )
        except ValueError as error:
            raise ValueError(f"{self.path}: {error}") from None
        return self._block([[row[k] for row in rows] for k in columns], np.array(places, int), columns, times)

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


def _check_is_text(path: str, top: str) -> None:
    if re.match("\ufffd\ufffd.?\0|(?:[^\0]\0){8}", top):
        raise ValueError(f"{path} is UTF-16, not UTF-8 text; save it as 'CSV UTF-8'")
    if "\0" in top:
        raise _unsupported(path)
    if not top.strip():
        raise ValueError(f"{path} is empty")


def _unsupported(path: str) -> ValueError:
    suffix = Path(path).suffix.lower()
    kind = "not a table of text" if suffix in ("", ".csv", ".tsv", ".txt") else suffix
    return ValueError(f"{path} is in an unsupported format ({kind}); tables are CSV, gzipped CSV or Parquet")
