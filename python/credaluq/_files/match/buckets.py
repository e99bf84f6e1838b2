"""Temporary storage, so that matching ids needs disk and not memory."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from credaluq._files.scratch import Scratch

MEMORY_BYTES = 16 << 20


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
        if self._held_bytes > MEMORY_BYTES:
            self._spill()

    def __iter__(self) -> Iterator[pa.Table]:
        if self._held and not self._pieces:
            yield pa.concat_tables(self._held).combine_chunks()
        elif self._held:
            self._spill()
        for _, pieces in sorted(self._pieces.items()):
            batches = [pa.ipc.read_record_batch(self.read(*at), self._schema) for at in pieces]
            yield pa.Table.from_batches(batches).combine_chunks()

    def _spill(self) -> None:
        buckets = np.concatenate([self._bucket_of(table) for table in self._held])
        table = pa.concat_tables(self._held).combine_chunks()
        self._held, self._held_bytes = [], 0
        for bucket, rows in _groups(buckets):
            for batch in table.take(rows).to_batches():
                piece = batch.serialize()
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
        """The given rows, with shape (*rows.shape, width)."""
        flat = rows.reshape(-1)
        values = np.empty((len(flat), self._width), self._dtype)
        # One window is mapped at a time, since mapped pages count as resident memory.
        window = max(1, MEMORY_BYTES // self.row_bytes)
        for number, wanted in _groups(flat // window):
            first = number * window
            shape = (min(window, len(self) - first), self._width)
            mapped = np.memmap(self.file, self._dtype, "r", first * self.row_bytes, shape)
            values[wanted] = mapped.take(flat[wanted] - first, axis=0)
        return values.reshape(*rows.shape, self._width)


def _groups(numbers: NDArray[Any]) -> Iterator[tuple[int, NDArray[np.intp]]]:
    """Each distinct number, with the positions that hold it in ascending order."""
    # NumPy's stable sort is a radix sort for small types.
    order = np.argsort(numbers.astype(np.min_scalar_type(numbers.max())), kind="stable")
    for positions in np.split(order, np.flatnonzero(np.diff(numbers[order])) + 1):
        yield int(numbers[positions[0]]), positions
