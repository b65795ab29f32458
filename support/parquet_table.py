"""A Parquet file as a table."""

import contextlib
from collections.abc import Collection, Iterator, Sequence
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from srfgp.support.header import find_units
from srfgp.support.tables import Block, Table

BLOCK_ROWS = 1 << 15


class ParquetTable(Table):
    """A struct's fields are columns named like `pose.x`. Rows count as lines."""

    def __init__(self, file: BinaryIO, path: str) -> None:
        self.path = path
        with self._reading():  # these options read a row group piece by piece
            self._file = pyarrow.parquet.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
        self.header = _flat(self._file.schema_arrow.empty_table()).column_names
        self.units, self.column_count = find_units(self.header), len(self.header)

    def blocks(self, columns: Sequence[int], times: Collection[int] = ()) -> Iterator[Block]:
        names, done = [self.header[column] for column in columns], 0
        twins = [self.header[:column].count(self.header[column]) for column in columns]
        with self._reading():
            for batch in self._file.iter_batches(BLOCK_ROWS, columns=list(set(names)), use_threads=False):
                table = _flat(pa.Table.from_batches([batch]))
                places = map(table.schema.get_all_field_indices, names)
                cells = [
                    table.column(found[twin]).chunk(0) for found, twin in zip(places, twins, strict=True)
                ]
                yield self._block(cells, np.arange(len(table)) + done + 1, columns, times)
                done += len(table)

    @contextlib.contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (pa.ArrowException, OSError) as error:
            cause = str(error).partition("\n")[0]
            raise ValueError(f"{self.path} is truncated or damaged: {cause}") from None


def _flat(table: pa.Table) -> pa.Table:
    return _flat(table.flatten()) if any(map(pa.types.is_struct, table.schema.types)) else table
