"""The one way into tables: named columns of numbers from text, gzip or Parquet, a block of rows at a time."""

import contextlib
import csv
import gzip
import io
import zlib
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from srfgp.support.files import PathLike
from srfgp.support.header import matches

if TYPE_CHECKING:  # Arrow is imported only when a table is opened
    from srfgp.support.cells import Cells


class Block(NamedTuple):
    values: np.ndarray  # (rows, columns), NaN where a cell is missing, and all along a row that lost a cell
    lines: np.ndarray  # (rows,) line numbers in the file, from 1


class Table(ABC):
    path: str
    header: list[str]  # empty when the file starts with numbers
    units: list[str]  # as spelt, one for each column; "" for none. Reading dates sets theirs to "s".
    column_count: int
    _mark: str | None = None  # of decimals, once a cell has shown it

    def find(self, name: str) -> int | None:
        """The column called `name`, if need be in another case or with a unit: `x` finds `X (m)`."""
        found = matches(self.header, name)
        if len(found) > 1:
            choices = (f"{name}#{k} for {self.header[i]} (column {i + 1})" for k, i in enumerate(found, 1))
            raise ValueError(
                f"{self.path} has several columns that {name!r} could mean: write {', '.join(choices)}"
            )
        return found[0] if found else None

    def column(self, name: str) -> int:
        """`find`, for a column that must be there."""
        if (index := self.find(name)) is None:
            present = ", ".join(filter(None, self.header))
            cause = f"its columns are {present}" if present else "it has no header row"
            raise ValueError(f"{self.path} has no column {name!r}; {cause}")
        return index

    @abstractmethod
    def blocks(self, columns: Sequence[int], times: Collection[int] = ()) -> Iterator[Block]:
        """Read the rest of the file. Those of `columns` in `times` may hold dates, which become seconds."""

    def _block(
        self, cells: Sequence["Cells"], lines: np.ndarray, columns: Sequence[int], times: Collection[int]
    ) -> Block:
        from srfgp.support.cells import BadCell, to_floats

        values = np.empty((len(lines), len(columns)), order="F")
        for place, column in enumerate(columns):
            try:
                values[:, place], were_dates = to_floats(cells[place], self._mark, column in times)
            except BadCell as error:
                name = self.header[column] if self.header else column + 1
                raise ValueError(f"{self.path}, line {lines[error.row]}, column {name}: {error}") from None
            self.units[column] = "s" if were_dates else self.units[column]
        return Block(values, lines)


@contextlib.contextmanager
def open_table(path: PathLike, names: Sequence[str]) -> Iterator[Table]:
    """Open a table. In text, its header is the line that holds the most of `names`."""
    with open(path, "rb") as file:  # once, since it may be a pipe
        start = file.peek()
        try:
            if start.startswith(b"PAR1\x15"):
                from srfgp.support.parquet_table import ParquetTable

                yield ParquetTable(file, str(path))
            else:
                from srfgp.support.text_table import TextTable

                stream = gzip.GzipFile(fileobj=file) if start.startswith(b"\x1f\x8b") else file
                with io.TextIOWrapper(stream, encoding="utf-8-sig", errors="replace") as text:
                    yield TextTable(text, str(path), names)
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise ValueError(f"{path} is truncated or damaged: {error}") from None
        except csv.Error as error:
            raise ValueError(f"{path} is in an unsupported format, not a table of text: {error}") from None
