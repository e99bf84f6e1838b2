"""Parquet files: a column for each class, a column of lists, or a column of lists of lists."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from credaluq._files.arrays.reader import axes_of
from credaluq._files.errors import FileProblem, counted, listed, quoted
from credaluq._files.options import Flags
from credaluq._files.rows import Reader, Rows, Watcher, rows_per_block
from credaluq._files.tables.columns import assign_roles, require_column
from credaluq._files.tables.parquet_table import (
    ParquetTable,
    as_numbers,
    decoded,
    is_list,
    is_number,
    is_numeric_list,
    is_plain,
    nesting,
)


class ParquetReader(Reader):
    """A Parquet file of predictions."""

    def __init__(self, path: str, options: Flags, watcher: Watcher) -> None:
        self.path = path
        self._table = table = ParquetTable(path)
        self._list = self._list_column(options)
        self._roles = roles = assign_roles(
            path, table.sample(), options, watcher, classes=self._list is None
        )
        for n in (roles.id, roles.member):
            if n is not None and not is_plain(table.schema[n].type):
                raise FileProblem(
                    f"{path}: the column {quoted(table.names[n])} holds {table.schema[n].type}, "
                    "not text, numbers or dates. Pass --id, --no-id or --member."
                )
        if self._list is None:
            self._describe_columns()
        else:
            self._describe_lists(self._list, options)
        self.id_name = roles.id_name
        if roles.id is not None:
            self.id_type = decoded(pa.nulls(0, table.schema[roles.id].type)).type
        self.has_member_column = roles.member is not None and self.n_members is None
        self.landmarks = tuple(
            n for n, c in roles.landmarks.items() if is_plain(table.schema[c].type)
        )

    def _list_column(self, options: Flags) -> int | None:
        schema, names = self._table.schema, self._table.names
        lists = [n for n, field in enumerate(schema) if is_numeric_list(field.type)]
        if options.key is not None:
            found = require_column(self.path, names, options.key, "--key")
            if found not in lists:
                raise FileProblem(
                    f"{self.path}: --key takes a column of lists of numbers, but "
                    f"{quoted(options.key)} holds {schema[found].type}."
                )
            return found
        if options.class_columns or not lists:
            return None
        if len(lists) > 1 or sum(pa.types.is_floating(field.type) for field in schema) > 1:
            raise FileProblem(
                f"{self.path}: the predictions could be in several places. Pass --key for a "
                f"column of lists ({listed(names[n] for n in lists)}), or --class-columns."
            )
        return lists[0]

    def _describe_columns(self) -> None:
        fields = [self._table.schema[n] for n in self._roles.classes]
        for field in fields:
            if not is_number(field.type):
                raise FileProblem(
                    f"{self.path}: the column {quoted(field.name)} holds {field.type}, not numbers."
                )
        narrow = all(field.type in (pa.float16(), pa.float32()) for field in fields)
        self.dtype = np.dtype(np.float32 if narrow and not self._roles.percent else np.float64)
        self.classes = tuple(field.name.strip() for field in fields)
        self.n_classes = len(fields)

    def _describe_lists(self, column: int, options: Flags) -> None:
        first = next(self._table.chunks([column], 1), None)
        depth, leaf = nesting(self._table.schema[column].type)
        if depth > 2:
            raise FileProblem(
                f"{self.path}: {quoted(self._table.names[column])} nests lists {depth} deep. A row "
                "holds one list of classes, or a list of members' lists."
            )
        self.dtype = np.dtype(np.float32 if leaf in (pa.float16(), pa.float32()) else np.float64)
        self._shape: tuple[int, ...] | None = None
        self._shape = (1, 2)[-depth:] if first is None else self._unnest(first[column], 0).shape[1:]
        self._swapped = False
        if depth == 2:
            axes = axes_of(self.path, (self._table.n_rows, *self._shape), options)
            if 0 in (axes.member, axes.classes):
                raise FileProblem(f"{self.path}: axis 0 is a table's rows, which are instances.")
            self.axes = (None, *axes)
            self._swapped = axes.classes == 1 and first is not None
            self.n_members = self._shape[self._swapped]
        self.n_classes = self._shape[0 if self._swapped else -1]

    def _unnest(self, lists: pa.Array, first_row: int) -> NDArray[Any]:
        """Lists as an array, if none is null and all are as long as the file's first."""
        if isinstance(lists.type, pa.FixedShapeTensorType):
            tensor = lists.type
            values = self._flattened(lists.storage, first_row, None).reshape(-1, *tensor.shape)
            return values.transpose(
                0, *(1 + np.array(tensor.permutation or range(values.ndim - 1)))
            )
        return self._flattened(lists, first_row, self._shape)

    def _flattened(
        self, lists: pa.Array, first_row: int, expected: tuple[int, ...] | None
    ) -> NDArray[Any]:
        shape = [len(lists)]
        while is_list(lists.type):
            lengths = pc.list_value_length(lists).fill_null(-1).to_numpy()
            size = expected[len(shape) - 1] if expected else max(int(lengths[0]), 1)
            if (wrong := np.flatnonzero(lengths != size)).size:
                row = first_row + int(wrong[0]) // (len(lists) // shape[0])
                length = int(lengths[wrong[0]])
                found = f"a list of {counted(length, 'item')}" if length > 0 else "an empty list"
                raise FileProblem(
                    f"{self.place(row)} has a null in place of a list. Drop or fill the row."
                    if length < 0
                    else f"{self.place(row)} is ragged: it has {found} where "
                    f"{f'the first has {size}' if expected or length else 'numbers belong'}. "
                    "Every row needs the same members and classes."
                )
            shape.append(size)
            lists = lists.flatten()
        return as_numbers(lists).reshape(shape)

    def batches(self, block_bytes: int) -> Iterator[Rows]:
        roles, table = self._roles, self._table
        landmarks = {name: roles.landmarks[name] for name in self.landmarks}
        wanted = {roles.id, roles.member, self._list, *roles.classes, *landmarks.values()}
        # Arrow holds two 16-bit levels beside each value, and the value twice.
        row_bytes = (self.n_members or 1) * self.n_classes * (2 * self.dtype.itemsize + 4)
        bytes_per_row = os.path.getsize(self.path) / max(table.n_rows, 1)
        row = 0
        for chunk in table.chunks(
            sorted(n for n in wanted if n is not None), rows_per_block(row_bytes, block_bytes)
        ):
            if self._list is None:
                values = np.stack([as_numbers(chunk[n]) for n in roles.classes], axis=1)
            else:
                values = self._unnest(chunk[self._list], row)
                values = values.swapaxes(1, 2) if self._swapped else values
            values = values.astype(self.dtype, copy=False)
            row += len(values)
            yield Rows(
                values / 100 if roles.percent else values,
                len(values) * bytes_per_row,
                None if roles.id is None else chunk[roles.id],
                None if roles.member is None else chunk[roles.member],
                {name: chunk[n] for name, n in landmarks.items()},
            )
