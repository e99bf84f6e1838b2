"""A Parquet file's cells, streamed, and the kinds of column that it may have."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from credaluq._files.errors import FileProblem, blaming, quoted
from credaluq._files.tables.columns import SAMPLE_ROWS, Column


class ParquetTable:
    """The cells of a Parquet file, whatever they mean."""

    def __init__(self, path: str) -> None:
        self._path = path
        with blaming(path, pa.ArrowException, ValueError), open(path, "rb") as file:
            parquet = pq.ParquetFile(file)
            self.schema, self.n_rows = parquet.schema_arrow, parquet.metadata.num_rows
            self._n_stored = len(self.schema)
            self._index = _range_index(self.schema, self.n_rows)
            if self._index is not None:
                self.schema = self.schema.append(pa.field(self._index[0], pa.int64()))
            self.names: list[str] = self.schema.names
        name, count = (Counter(self.names).most_common(1) or [("", 0)])[0]
        if count > 1:
            raise FileProblem(f"{path}: the column {quoted(name)} is a duplicate. Rename one.")

    def sample(self) -> list[Column]:
        """Every column, with its first cells unless they are lists or bytes."""
        flat = [n for n, field in enumerate(self.schema) if is_plain(field.type)]
        count = min(SAMPLE_ROWS, max(8, 100_000 // max(len(flat), 1)))
        first = next(self.chunks(flat, count), {}) if flat else {}
        columns = []
        for n, field in enumerate(self.schema):
            cells = first.get(n, pa.array([], field.type if n in flat else pa.null()))
            numeric = is_number(field.type) and not pa.types.is_boolean(field.type)
            with blaming(self._path, pa.ArrowException, ValueError):
                text = cells.cast(pa.string()).to_pylist()
            columns.append(
                Column(field.name, text, as_numbers(cells).astype(float) if numeric else None)
            )
        return columns

    def chunks(self, wanted: list[int], n_rows: int) -> Iterator[dict[int, pa.Array]]:
        """The wanted columns, by position, so many rows at a time."""
        stored = {n: self.names[n] for n in wanted if n < self._n_stored}
        seen = 0
        with blaming(self._path, pa.ArrowException, ValueError), open(self._path, "rb") as file:
            # Without these two options Arrow reads whole row groups, which may be the whole file.
            parquet = pq.ParquetFile(
                file, pre_buffer=False, buffer_size=1 << 16, page_checksum_verification=True
            )
            for batch in parquet.iter_batches(
                n_rows, columns=[*stored.values()], use_threads=False
            ):
                batch.validate(full=True)
                chunk = {n: decoded(batch[name]) for n, name in stored.items()}
                if self._index is not None and self._n_stored in wanted:
                    part = self._index[1][seen : seen + len(batch)]
                    chunk[self._n_stored] = pa.array(part.start + part.step * np.arange(len(batch)))
                seen += len(batch)
                if len(batch):
                    yield chunk
        if seen != self.n_rows:
            raise FileProblem(f"{self._path} is damaged: it has {seen:,} rows of {self.n_rows:,}.")


def _range_index(schema: pa.Schema, n_rows: int) -> tuple[str, range] | None:
    """pandas stores an evenly spaced index, such as that of reversed rows, in metadata alone."""
    match schema.pandas_metadata:
        case {"index_columns": [{"start": int(start), "stop": int(stop), "step": int(step)} as i]}:
            name, values = str(i.get("name") or "__index_level_0__"), range(start, stop, step)
            # Other tools keep the metadata when they filter the rows.
            if len(values) == n_rows and name not in schema.names:
                return name, values
    return None


def as_numbers(cells: pa.Array) -> NDArray[Any]:
    """Nulls become NaN, which is how pandas stores a NaN."""
    if not pa.types.is_floating(cells.type):
        cells = cells.cast(pa.float64(), safe=False)
    values: NDArray[Any] = cells.to_numpy(zero_copy_only=False)
    return values


def decoded(cells: pa.Array) -> pa.Array:
    """Cells in the plainest type that holds them."""
    if pa.types.is_dictionary(cells.type):
        cells = cells.dictionary_decode()
    text = cells.type in (pa.large_string(), pa.string_view(), pa.null())
    return cells.cast(pa.string()) if text else cells


def nesting(type_: pa.DataType) -> tuple[int, pa.DataType]:
    """How many levels of lists a type has, and what the last holds."""
    if isinstance(type_, pa.FixedShapeTensorType):
        return len(type_.shape), type_.value_type
    depth = 0
    while is_list(type_):
        depth, type_ = depth + 1, type_.value_type
    return depth, type_


def is_list(type_: pa.DataType) -> bool:
    return isinstance(type_, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def is_numeric_list(type_: pa.DataType) -> bool:
    depth, leaf = nesting(type_)
    return depth > 0 and is_number(leaf)


def is_number(type_: pa.DataType) -> bool:
    kinds = (pa.types.is_floating, pa.types.is_integer, pa.types.is_decimal, pa.types.is_boolean)
    return any(is_kind(type_) for is_kind in kinds)


def is_plain(type_: pa.DataType) -> bool:
    """Whether values of this type read as short text."""
    type_ = type_.value_type if pa.types.is_dictionary(type_) else type_
    text = type_ in (pa.string(), pa.large_string(), pa.string_view(), pa.null())
    return text or is_number(type_) or pa.types.is_date(type_) or pa.types.is_timestamp(type_)
