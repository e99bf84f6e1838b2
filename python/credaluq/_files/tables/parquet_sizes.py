"""What a Parquet file's footer says about the memory that reading it takes."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from credaluq._files.errors import FileProblem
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


def cell_bytes(
    column: str, metadata: Any, first_leaf: int, type_: pa.DataType, *, regular: bool
) -> int:
    """The size of a cell, in the row group where they are largest. Huge ones are refused.

    Arrow reads no less than a row, and a few bytes can stand for a list of any length. `regular`
    says that the cells are predictions, which all have one length.
    """
    most = MOST_CLASSES if regular and depth_of(type_) == 1 else MOST_ROW_NUMBERS
    largest = start = 0
    for group in row_groups(metadata):
        rows = max(group.num_rows, 1)
        leaves = [group.column(first_leaf + n) for n in range(count_leaves(type_))]
        count = max(leaf.num_values for leaf in leaves)
        size = sum(max(leaf.total_uncompressed_size, 8 * leaf.num_values) for leaf in leaves)
        where = f"{column}, in rows {start:,} to {start + rows - 1:,},"
        if count > most * rows:
            raise FileProblem(
                f"{where} has lists of {count // rows:,} numbers; the limit is {most:,}. Check "
                "--key, and that each row is one instance."
            )
        if size > LARGEST_CELL * rows:
            raise FileProblem(f"{where} has cells above the limit of {LARGEST_CELL >> 20} MiB.")
        if regular and count > MOST_ROW_NUMBERS and _is_ragged(leaves[0], rows, type_):
            raise FileProblem(
                f"{where} is ragged: {count:,} numbers do not make {rows:,} lists of one length. "
                "Every row needs the same members and classes."
            )
        largest, start = max(largest, size // rows), start + rows
    return int(largest)


def _is_ragged(leaf: Any, rows: int, type_: pa.DataType) -> bool:
    """Whether it cannot be regular, even if the nulls are whole rows."""
    if is_spark_vector(type_) or not leaf.num_values % rows:
        return False
    nulls = (leaf.is_stats_set and leaf.statistics.null_count) or 0
    return bool(nulls >= rows or (leaf.num_values - nulls) % (rows - nulls))
