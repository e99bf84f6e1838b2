"""A Parquet file's cells, streamed."""

from __future__ import annotations

from collections import Counter
from collections.abc import Container, Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import cached_property
from itertools import accumulate
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from credaluq._files.cells import decoded, plain_type
from credaluq._files.errors import FileProblem, blaming, quoted
from credaluq._files.rows import rows_per_block
from credaluq._files.source import Source
from credaluq._files.tables.parquet_sizes import (
    BUFFER_BYTES,
    ColumnSizes,
    columns_at_once,
    count_leaves,
)
from credaluq._files.tables.parquet_wide import in_strips
from credaluq._files.tables.table import Chunk, Request, Table, as_matrix
from credaluq._interop.arrow_types import declared_index, is_list, is_number, nested_kind
from credaluq._interop.columns import SAMPLE_ROWS, Column

_SAMPLE_CELLS, _SAMPLE_BYTES = 100_000, 4 << 20
_WIDE = 1024  # from so many columns on, opening them costs more than keeping a few rows


class ParquetTable(Table):
    """A Parquet file."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self._footer: Any = None
        self._first: dict[int, pa.Array] = {}
        self._cell_bytes: dict[int, int] = {}
        self._whole: tuple[list[int], NDArray[Any]] | None = None
        with self._open() as parquet:
            schema, self._footer = parquet.schema_arrow, parquet.metadata
            self._n_rows, self._n_stored = self._footer.num_rows, len(schema)
            self.names, self._stored_types = schema.names, schema.types
            self._declared = declared_index(schema)
            self._index = _range_index(schema, self._n_rows)
        plain = {type_: plain_type(type_) for type_ in set(filter(_is_flat, self._stored_types))}
        self.types = [plain[type_] if _is_flat(type_) else type_ for type_ in self._stored_types]
        if self._index is not None:
            self.names.append(self._index[0])
            self.types.append(pa.int64())
            self._declared.add(self._index[0])
        self.is_empty = not self._n_rows
        self._repeated = {name for name, count in Counter(self.names).items() if count > 1}

    @contextmanager
    def _open(self) -> Iterator[pq.ParquetFile]:
        with self.source.open(pa.ArrowException, ValueError) as file:
            # Without the first two options Arrow reads whole row groups, which may be the file.
            yield pq.ParquetFile(
                file,
                pre_buffer=False,
                buffer_size=BUFFER_BYTES,
                page_checksum_verification=True,
                metadata=self._footer,
            )

    @property
    def _metadata(self) -> Any:
        if self._footer is None:
            with self._open() as parquet:
                self._footer = parquet.metadata
        return self._footer

    def _names_of(self, positions: Sequence[int]) -> list[str]:
        names = [self.names[n] for n in positions]
        if repeated := self._repeated.intersection(names):
            raise FileProblem(
                f"{self.path}: the column {quoted(min(repeated))} is a duplicate. Rename one."
            )
        return names

    def sample(self, only: Container[int] | None = None) -> list[Column]:
        stored = self._stored_types
        numeric = {t for t in set(filter(_is_flat, stored)) if is_number(t) and t != pa.bool_()}
        at = [n for n, type_ in enumerate(stored) if _is_flat(type_) and type_ in numeric]
        at = at if only is None else [n for n in at if n in only]
        count = min(self._n_rows, SAMPLE_ROWS, max(8, _SAMPLE_CELLS // max(len(at), 1)))
        values = np.empty((count, len(at)))
        step = columns_at_once(self._metadata, _SAMPLE_BYTES * 4)
        with self._open() as parquet:
            for start in range(0, len(at) if count else 0, step):
                names = self._names_of(at[start : start + step])
                batches = parquet.iter_batches(count, columns=names, use_threads=False)
                for batch in _at_least(batches, count):
                    values[:, start : start + step] = as_matrix(batch)
        if count == self._n_rows and len(at) >= _WIDE:
            self._whole = at, values
        numbers = dict(zip(at, values.T, strict=True))
        if self._index is not None:
            numbers[self._n_stored] = np.array(self._index[1][:count], np.float64)
        return [
            Column(name, (), numbers.get(n), name in self._declared)
            for n, name in enumerate(self.names)
        ]

    def first_cells(self, position: int) -> pa.Array:
        if position not in self._first:
            parts, count, size = [pa.nulls(0, self.types[position])], 0, 0
            largest = self._size_of(position, regular=nested_kind(self.types[position]) is not None)
            step = max(1, min(16, _SAMPLE_BYTES // max(largest, 1)))
            with closing(self._chunks(Request([position]), step, 0)) as chunks:
                for chunk in chunks:
                    parts.append(chunk.cells[position])
                    count, size = count + len(parts[-1]), size + parts[-1].nbytes
                    if count >= SAMPLE_ROWS or size >= _SAMPLE_BYTES:
                        break
            # The footer counts a repeated text once.
            self._cell_bytes[position] = size // max(count, 1)
            self._first[position] = pa.concat_arrays(parts[1:] or parts)
        return self._first[position]

    def forget_sample(self) -> None:
        super().forget_sample()
        self._first, self._footer = {}, None

    @cached_property
    def _first_leaves(self) -> list[int]:
        return [0, *accumulate(map(count_leaves, self._stored_types))]

    def _size_of(self, position: int, *, regular: bool) -> int:
        if position == self._n_stored:
            return 8
        (name,), type_ = self._names_of([position]), self.types[position]
        with blaming(self.path, pa.ArrowException, IndexError, ValueError):
            sizes = ColumnSizes(
                self.path, name, self._metadata, self._first_leaves[position], type_
            )
        largest = sizes.largest(regular=regular)
        if regular and sizes.has_many and is_list(type_):
            with closing(self._chunks(Request([position]), 1, 0)) as chunks:
                first = pc.list_flatten(next(chunks).cells[position], recursive=True)
            sizes.largest(regular=True, width=len(first))
        return max(largest, self._cell_bytes.get(position, 0))

    def chunks(self, request: Request, block_bytes: int) -> Iterator[Chunk]:
        cells = sum(self._size_of(n, regular=n == request.vectors) for n in request.cells)
        # Arrow holds two 16-bit levels beside each value, and the value twice.
        row_bytes = max(3 * request.row_bytes, cells)
        yield from self._chunks(request, rows_per_block(row_bytes, block_bytes), block_bytes)
        self._footer = None

    def _chunks(
        self, request: Request, n_rows: int, block_bytes: int
    ) -> Generator[Chunk, None, None]:
        if self._n_stored in request.classes:
            raise FileProblem(f"{self.path}: {quoted(self.names[-1])} is the index, not a class.")
        stored = [n for n in request.cells if n < self._n_stored]
        seen = 0
        for numbers, batch in self._batches(request.classes, stored, n_rows, block_bytes):
            count = len(numbers)
            cells = {n: decoded(batch[self.names[n]]) for n in stored}
            if self._index is not None and self._n_stored in request.cells:
                part = self._index[1][seen : seen + count]
                cells[self._n_stored] = pa.array(part.start + part.step * np.arange(count))
            seen += count
            if count:
                yield Chunk(numbers, cells, self.source.size * count / max(self._n_rows, 1))
        if seen != self._n_rows:
            raise FileProblem(f"{self.path} is damaged: it has {seen:,} rows of {self._n_rows:,}.")

    def _batches(
        self, classes: Sequence[int], others: Sequence[int], n_rows: int, block_bytes: int
    ) -> Iterator[tuple[NDArray[Any], pa.RecordBatch]]:
        names, other_names = self._names_of(classes), self._names_of(others)
        with self._open() as parquet:
            if classes and self._whole is not None and set(classes) <= set(self._whole[0]):
                at, values = self._whole
                batches = parquet.iter_batches(self._n_rows, columns=other_names, use_threads=False)
                numbers = values[:, np.searchsorted(at, classes)]
                pairs: Any = ((numbers, batch) for batch in _at_least(batches, self._n_rows))
            elif len(classes) > (step := columns_at_once(self._metadata, block_bytes)):
                pairs = in_strips(parquet, names, other_names, step, n_rows)
            else:
                wanted = list(dict.fromkeys(names + other_names))
                batches = parquet.iter_batches(n_rows, columns=wanted, use_threads=False)
                pairs = ((as_matrix(batch.select(names)), batch) for batch in batches)
            with closing(pairs):
                for numbers, batch in pairs:
                    batch.validate(full=True)
                    yield numbers, batch


def _is_flat(type_: pa.DataType) -> bool:
    return not (type_.num_fields or isinstance(type_, pa.BaseExtensionType))


def _at_least(batches: Iterator[pa.RecordBatch], count: int) -> Iterator[pa.RecordBatch]:
    """The first `count` rows as one batch."""
    held: list[pa.RecordBatch] = []
    for batch in batches:
        held.append(batch)
        if sum(map(len, held)) >= count:
            whole = (
                held
                if len(held) == 1
                else pa.Table.from_batches(held).combine_chunks().to_batches()
            )
            yield whole[0] if len(whole[0]) == count else whole[0].slice(0, count)
            return
    raise ValueError("it has fewer rows than its footer says")


def _range_index(schema: pa.Schema, n_rows: int) -> tuple[str, range] | None:
    """pandas stores an evenly spaced index, such as that of reversed rows, in metadata alone."""
    match schema.pandas_metadata:
        case {"index_columns": [{"start": int(start), "stop": int(stop), "step": int(step)} as i]}:
            name, values = str(i.get("name") or "__index_level_0__"), range(start, stop, step)
            # Other tools keep the metadata when they filter the rows.
            if len(values) == n_rows and name not in schema.names:
                return name, values
    return None
