"""Temporary storage, so that matching ids needs disk and not memory."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from credaluq._files.cells import as_arrow
from credaluq._files.scratch import Scratch

MEMORY_BYTES = 16 << 20
_PATIENCE = 5  # so many times that much is held before the disk is used at all


class Buckets(Scratch):
    """Rows, dealt into numbered buckets that come back one at a time, in order.

    Rows keep their order within a bucket. So few that they fit in memory come back as one table.
    """

    def __init__(self, bucket_of: Callable[[pa.Table], NDArray[Any]]) -> None:
        super().__init__()
        self._bucket_of = bucket_of
        self._held: list[pa.Table] = []
        self._held_bytes = self.nbytes = 0
        self._pieces: dict[int, list[tuple[int, int]]] = defaultdict(list)

    def add(self, table: pa.Table) -> None:
        """Take more rows. Every table has the same schema."""
        if not len(table):
            return
        self._schema = table.schema
        self._held.append(table)
        self._held_bytes += table.nbytes
        self.nbytes += table.nbytes
        if self._held_bytes > MEMORY_BYTES * (1 if self._pieces else _PATIENCE):
            self._spill()

    def __iter__(self) -> Iterator[pa.Table]:
        if self._held and not self._pieces:
            held, self._held = self._held, []
            yield pa.concat_tables(held)
        elif self._held:
            self._spill()
        for _, pieces in sorted(self._pieces.items()):
            batches = [pa.ipc.read_record_batch(self.read(*at), self._schema) for at in pieces]
            yield pa.Table.from_batches(batches)

    def _spill(self) -> None:
        while self._held:
            tables = [self._held.pop(0)]
            size = tables[0].nbytes
            while self._held and size <= MEMORY_BYTES:
                tables.append(self._held.pop(0))
                size += tables[-1].nbytes
            self._deal(tables)
        self._held_bytes = 0

    def _deal(self, tables: list[pa.Table]) -> None:
        order, groups = _grouped(np.concatenate([self._bucket_of(table) for table in tables]))
        (batch,) = pa.concat_tables(tables).take(as_arrow(order)).combine_chunks().to_batches()
        for bucket, part in groups:
            piece = batch[part].serialize()
            self._pieces[bucket].append((self.size, piece.size))
            self.append(piece)


class RowStore(Scratch):
    """Rows of numbers, appended in order and fetched in any."""

    def __init__(self, width: int, dtype: np.dtype[Any]) -> None:
        super().__init__()
        self._width, self._dtype = width, dtype
        self.row_bytes = width * dtype.itemsize

    def __len__(self) -> int:
        return self.size // self.row_bytes

    def add(self, values: NDArray[Any]) -> None:
        """Append (rows, width) values."""
        self.append(np.ascontiguousarray(values, self._dtype).reshape(-1).view(np.uint8))

    def take(self, rows: NDArray[np.int64]) -> NDArray[Any]:
        """The rows of each instance and member, with shape (*rows.shape, width)."""
        # Most tables are in order, by id or by member, and then are read in long runs.
        if (np.diff(rows.reshape(-1)) == 1).all():
            return self._runs(rows[:1, 0], rows.size).reshape(*rows.shape, self._width)
        if (np.diff(rows, axis=0) == 1).all():
            return self._runs(rows[0], len(rows)).swapaxes(0, 1)
        return self._scattered(rows.reshape(-1)).reshape(*rows.shape, self._width)

    def _runs(self, starts: NDArray[np.int64], length: int) -> NDArray[Any]:
        values = np.empty((len(starts), length, self._width), self._dtype)
        for start, run in zip(starts.tolist(), values, strict=True):
            self.read_into(start * self.row_bytes, run.reshape(-1).view(np.uint8))
        return values

    def _scattered(self, flat: NDArray[np.int64]) -> NDArray[Any]:
        values = np.empty((len(flat), self._width), self._dtype)
        whole_rows = values.view(f"V{self.row_bytes}")[:, 0]  # NumPy moves those faster
        # One window is mapped at a time, since mapped pages count as resident memory.
        window = max(1, MEMORY_BYTES // self.row_bytes)
        order, groups = _grouped(flat // window)
        for number, part in groups:
            wanted = order[part]
            first = number * window
            count = min(window, len(self) - first)
            mapped = np.memmap(self.file, whole_rows.dtype, "r", first * self.row_bytes, (count,))
            whole_rows[wanted] = np.asarray(mapped).take(flat[wanted] - first)
        return values


def _grouped(numbers: NDArray[Any]) -> tuple[NDArray[np.intp], list[tuple[int, slice]]]:
    """The positions in a stable order of their numbers, and each distinct number's part of it."""
    # NumPy's stable sort is a radix sort for small types.
    small = numbers.astype(np.min_scalar_type(numbers.max()), copy=False)
    order = np.argsort(small, kind="stable")
    ordered = small.take(order)
    ends = [0, *(np.flatnonzero(ordered[1:] != ordered[:-1]) + 1).tolist(), len(order)]
    return order, [(int(ordered[start]), slice(start, end)) for start, end in pairwise(ends)]
