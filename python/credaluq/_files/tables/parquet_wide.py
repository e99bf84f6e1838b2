"""Reading more Parquet columns than can be open at once, by way of a temporary file."""

from __future__ import annotations

from collections.abc import Generator, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from credaluq._files.scratch import Scratch
from credaluq._files.tables.parquet_sizes import row_groups
from credaluq._files.tables.table import as_matrix

_BATCH_CELLS = 1 << 19


class _Strip(NamedTuple):
    """Neighbouring columns, which lie in the temporary file row by row."""

    offset: int
    width: int
    dtype: np.dtype[Any]


def in_strips(
    parquet: pq.ParquetFile, classes: Sequence[str], others: Sequence[str], width: int, n_rows: int
) -> Generator[tuple[NDArray[Any], pa.RecordBatch], None, None]:
    """The numbers of `classes`, read `width` columns at a time, and the same rows of `others`."""
    for groups in _spans(parquet.metadata, n_rows):
        with Scratch() as scratch:
            strips = [
                _store(parquet, groups, classes[start : start + width], scratch)
                for start in range(0, len(classes), width)
            ]
            row = 0
            for batch in parquet.iter_batches(n_rows, groups, list(others), use_threads=False):
                parts = [_load(scratch, strip, row, len(batch)) for strip in strips]
                yield np.concatenate(parts, axis=1), batch
                row += len(batch)


def _spans(metadata: Any, n_rows: int) -> Iterator[list[int]]:
    """Runs of row groups, each but the last with at least so many rows."""
    span, count = [], 0
    for number, group in enumerate(row_groups(metadata)):
        span.append(number)
        count += group.num_rows
        if count >= n_rows:
            yield span
            span, count = [], 0
    if count:
        yield span


def _store(
    parquet: pq.ParquetFile, groups: list[int], names: Sequence[str], scratch: Scratch
) -> _Strip:
    offset, dtype = scratch.size, np.dtype(np.float64)
    n_rows = max(1, _BATCH_CELLS // len(names))
    for batch in parquet.iter_batches(n_rows, groups, list(names), use_threads=False):
        values = as_matrix(batch)
        scratch.append(values.reshape(-1).view(np.uint8))
        dtype = values.dtype
    return _Strip(offset, len(names), dtype)


def _load(scratch: Scratch, strip: _Strip, row: int, count: int) -> NDArray[Any]:
    row_bytes = strip.width * strip.dtype.itemsize
    data = scratch.read(strip.offset + row * row_bytes, count * row_bytes)
    return np.frombuffer(data, strip.dtype).reshape(count, strip.width)
