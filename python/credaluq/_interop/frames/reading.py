"""A frame's predictions as arrays, borrowed where their layout allows."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from credaluq._interop.arrow import BadCell, Vectors, joined, read_vectors
from credaluq._interop.arrow_types import holds_pairs, is_list, nested_kind
from credaluq._interop.frames.matching import Rows, check_positions, long_rows, member_rows
from credaluq._interop.frames.roles import Roles
from credaluq._interop.frames.table import Table
from credaluq._interop.label_lists import labels_beside


class Predictions(NamedTuple):
    """Each part has a row for each instance, and holds one member or several."""

    parts: list[NDArray[Any]]
    classes: list[Any] | None
    dims: list[str] | None  # the names of a tensor column's axes
    rows: Rows | None  # of a long table: the row of each instance and member


class Reader:
    """Reads tables, or one block of them after another. Each must have the form of the first."""

    def __init__(self, roles: Roles) -> None:
        self.roles = roles
        self._form: Vectors | None = None
        self._labels: dict[tuple[str, Hashable], Any] = {}
        self._unordered = self._bare = ""  # columns with and without names in each row

    def read(
        self, tables: Sequence[Table], *, start: int = 0, n_members: int | None = None
    ) -> Predictions:
        """`start` is the number of a block's first row."""
        columns, id_, member = self.roles
        first, rows = tables[0], None
        if member is not None:
            rows = long_rows(first, id_, member, n_members)
            parts = [_gathered(part, rows) for part in self._parts(first, start)]
        else:
            places = member_rows(tables, id_) if len(tables) > 1 else [None]
            if len(tables) > 1 and not id_:
                check_positions(tables, columns)
            parts = [
                part if order is None else part[order]
                for table, order in zip(tables, places, strict=True)
                for part in self._parts(table, start)
            ]
        if self._form is None:
            return Predictions(parts, columns, None, rows)
        classes = None if self._form.classes is None else list(self._form.classes)
        dims = _dim_names(first.cells(columns[0]).type) if rows is None else None
        return Predictions(parts, classes, dims, rows)

    def _parts(self, table: Table, start: int) -> list[NDArray[Any]]:
        columns = self.roles.columns
        others = [name for name in columns if name not in table.numeric]
        nested = [name for name in others if nested_kind(table.cells(name).type)]
        if not nested:
            return [table.matrix(columns)]
        if len(nested) < len(columns):
            raise TypeError(
                f"{table.title} has lists of numbers in {nested!s:.200}, but not in all of "
                f"{columns!s:.200}. Name a column for each class, or columns of lists alone."
            )
        return [self._vectors(table, name, start) for name in columns]

    def _vectors(self, table: Table, name: Hashable, start: int) -> NDArray[Any]:
        if (table.title, name) not in self._labels:
            self._labels[table.title, name] = _labels_of(table, name, self.roles.columns)
        beside = self._labels[table.title, name]
        labels = None if beside is None else table.cells(beside)
        self._check_naming(table, name, labels is not None)
        try:
            vectors = read_vectors(table.cells(name), labels=labels, like=self._form, nulls="nan")
        except BadCell as bad:
            raise ValueError(
                f"{table.title}, in row {start + bad.row} of {name!r}, {bad.problem}. Every "
                "instance needs the same members, and every member the same classes."
            ) from None
        self._form = vectors.form()
        return vectors.values

    def _check_naming(self, table: Table, name: Hashable, has_labels: bool) -> None:
        cells, place = table.cells(name), f"{name!r} of {table.title.lower()}"
        if has_labels or holds_pairs(cells.type):
            self._unordered = place
        elif nested_kind(cells.type) == "vector" and cells.null_count < len(cells):
            self._bare = place
        if self._unordered and self._bare and self._unordered != self._bare:
            raise ValueError(
                f"The column {self._unordered} has its classes named row by row, but {self._bare} "
                "does not, so they cannot be matched. Add the names."
            )


def _labels_of(table: Table, scores: Hashable, columns: list[Hashable]) -> Hashable | None:
    others = [name for name in table.names if name not in table.numeric and name not in columns]
    if not others:
        return None
    head = table.head
    lists = {str(n): n for n in others if head.may_list_labels(n) and is_list(head.type_of(n))}
    if not lists:
        return None
    rows = {title: joined(head.cells(n)) for title, n in (lists | {str(scores): scores}).items()}
    return lists.get(labels_beside(rows, str(scores)) or "")


def _dim_names(type_: pa.DataType) -> list[str] | None:
    if not isinstance(type_, pa.FixedShapeTensorType) or not type_.dim_names:
        return None
    return [type_.dim_names[axis] for axis in type_.permutation or range(len(type_.shape))]


def _gathered(values: NDArray[Any], rows: Rows) -> NDArray[Any]:
    """`values[rows]`, as a view if the table is sorted by instance or by member."""
    counting = np.arange(rows.size)
    if np.array_equal(rows, counting.reshape(rows.shape)):
        return values.reshape(*rows.shape, *values.shape[1:])
    if np.array_equal(rows.T, counting.reshape(rows.T.shape)):
        return values.reshape(*rows.T.shape, *values.shape[1:]).swapaxes(0, 1)
    return values[rows]
