"""What a Parquet file's footer says about the memory that reading it takes."""

from __future__ import annotations

import io
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from credaluq._files.errors import FileProblem, quoted
from credaluq._files.limits import LARGEST_CELL, MOST_ROW_NUMBERS
from credaluq._interop.arrow_types import depth_of, is_spark_vector
from credaluq._set.axes import MOST_CLASSES

BUFFER_BYTES = 1 << 16
_PAGE_BYTES = 1 << 20  # what writers make by default
_FEWEST_COLUMNS = 32


def row_groups(metadata: Any) -> Iterator[Any]:
    """The footer's entry for each row group."""
    return map(metadata.row_group, range(metadata.num_row_groups))


def columns_at_once(metadata: Any, block_bytes: int) -> int:
    """How many columns to have open. Each holds a dictionary and a page, packed and unpacked."""
    largest = max((group.total_byte_size for group in row_groups(metadata)), default=0)
    each = 3 * min(max(largest, 0) // max(metadata.num_columns, 1), _PAGE_BYTES) + BUFFER_BYTES
    return int(max(_FEWEST_COLUMNS, 8 * block_bytes // each))


def count_leaves(type_: pa.DataType) -> int:
    """How many of Parquet's own columns a column of this type is stored in."""
    type_ = getattr(type_, "storage_type", type_)
    return sum(count_leaves(type_.field(n).type) for n in range(type_.num_fields)) or 1


class _Reading(Exception):
    """Arrow has accepted the footer, and goes on to the data."""


class _NoData(io.BytesIO):
    """A file of any size that cannot be read."""

    def seek(self, offset: int, whence: int = 0, /) -> int:
        return self.tell()

    def tell(self) -> int:
        return 1 << 60

    def read(self, size: int | None = -1) -> bytes:
        raise _Reading


class ColumnSizes:
    """The size of a column's cells. Arrow reads no less than a row, however huge."""

    def __init__(self, path: str, name: str, metadata: Any, first_leaf: int, type_: pa.DataType):
        self._column, self._type = f"{path}: {quoted(name)}", type_
        self._groups = []
        # A damaged or encrypted entry kills the process when Python asks for it, but is an error
        # when Arrow's reader meets it. So the reader goes first.
        trial = pq.ParquetFile(_NoData(), metadata=metadata, pre_buffer=False, buffer_size=64)
        for number, group in enumerate(row_groups(metadata)):
            if group.num_rows > 0:
                with suppress(_Reading):
                    next(trial.iter_batches(1, [number], [name], use_threads=False), None)
                leaves = [group.column(first_leaf + n) for n in range(count_leaves(type_))]
                self._groups.append((group.num_rows, leaves))
        self.has_many = any(leaves[0].num_values > MOST_ROW_NUMBERS for _, leaves in self._groups)

    def largest(self, *, regular: bool, width: int | None = None) -> int:
        """A cell's bytes, in the row group where they are most. Huge cells are refused.

        `regular` cells are predictions, which all have the first one's `width`.
        """
        most = MOST_CLASSES if regular and depth_of(self._type) == 1 else MOST_ROW_NUMBERS
        regular = regular and not is_spark_vector(self._type)
        largest = start = 0
        for rows, leaves in self._groups:
            count = max(leaf.num_values for leaf in leaves)
            size = sum(max(leaf.total_uncompressed_size, 8 * leaf.num_values) for leaf in leaves)
            where = f"{self._column}, in rows {start:,} to {start + rows - 1:,},"
            if count > most * rows:
                raise FileProblem(
                    f"{where} has lists of {count // rows:,} numbers; the limit is {most:,}. Check "
                    "--key, and that each row is one instance."
                )
            if size > LARGEST_CELL * rows:
                raise FileProblem(f"{where} has cells above the limit of {LARGEST_CELL >> 20} MiB.")
            if regular and count > MOST_ROW_NUMBERS and _is_ragged(leaves[0], rows, width):
                raise FileProblem(
                    f"{where} is ragged: {count:,} numbers do not make {rows:,} lists like the "
                    "first. Every row needs the same members and classes."
                )
            largest, start = max(largest, size // rows), start + rows
        return int(largest)


def _is_ragged(leaf: Any, rows: int, width: int | None) -> bool:
    """Whether it may hide a huge list, even if the nulls are whole rows."""
    if width:
        return bool(leaf.num_values > width * rows + MOST_ROW_NUMBERS)
    if not leaf.num_values % rows:
        return False
    nulls = (leaf.is_stats_set and leaf.statistics.null_count) or 0
    return bool(nulls >= rows or (leaf.num_values - nulls) % (rows - nulls))
