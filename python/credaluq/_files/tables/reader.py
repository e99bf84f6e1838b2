"""Predictions in a table of any format."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from credaluq._files.arrays.reader import axes_of
from credaluq._files.errors import FileProblem, quoted
from credaluq._files.masks import as_mask
from credaluq._files.options import Flags
from credaluq._files.rows import Reader, Rows, rows_per_block
from credaluq._files.tables.roles import Roles
from credaluq._files.tables.table import Request, Table
from credaluq._files.tables.vectors import VectorColumn
from credaluq._interop.arrow_types import is_number


class TableReader(Reader):
    """A column for each class, a column of vectors, or a column with all members in each cell."""

    def __init__(self, table: Table, roles: Roles, options: Flags) -> None:
        self.path, self._table, self._roles, self._options = table.path, table, roles, options
        self._vectors, self._swapped = None, False
        if roles.predictions.vectors is None:
            self._describe_columns()
        else:
            self._vectors = VectorColumn(table, roles.predictions.vectors, options)
            self._describe_vectors(self._vectors, table.names[roles.predictions.vectors])
        has_other_axes = options.member_axis is not None or options.class_axis not in (None, 1, -1)
        if self.n_members is None and has_other_axes:
            raise FileProblem(
                f"{self.path} is a table, so --member-axis and --class-axis do not apply."
            )
        if roles.id is not None:
            self.id_name, self.id_type = options.id or "id", table.types[roles.id]
        is_long = self.n_members is None and not options.per_member
        self.has_member_column = is_long and roles.member is not None
        self.is_empty = table.is_empty
        self.has_mask = roles.mask is not None
        self.kept = {name: table.types[n] for name, n in roles.kept.items()}
        self.landmarks = tuple(roles.landmarks)
        table.forget_sample()

    def _describe_columns(self) -> None:
        table, (classes, _, percent) = self._table, self._roles.predictions
        types = {table.types[n]: n for n in classes}
        for type_, n in types.items():
            if table.has_types and not is_number(type_):
                raise FileProblem(
                    f"{self.path}: the column {quoted(table.names[n])} holds {type_}, not numbers."
                )
        narrow = set(types) <= {pa.float16(), pa.float32()}
        self.dtype = np.dtype(np.float32 if narrow and not percent else np.float64)
        self.n_classes, self.has_class_columns = len(classes), True
        if table.has_header and not self._options.binary:
            self.classes = tuple(table.names[n].strip() for n in classes)

    def _describe_vectors(self, vectors: VectorColumn, name: str) -> None:
        options, first = self._options, vectors.first_row
        self.dtype = np.promote_types(first.dtype, np.float32)
        self.classes, self.has_class_order = vectors.classes, vectors.has_class_order
        shape = first.shape[1:]
        if len(shape) > 2:
            raise FileProblem(
                f"{self.path}: {quoted(name)} nests lists {len(shape)} deep. A row holds one list "
                "of classes, or a list of members' lists."
            )
        if options.binary:
            self.classes = None
            if len(shape) == 1 and not options.per_member and self._roles.member is None:
                self.n_members, self.n_classes = shape[0], 1
                return
            shape = shape if len(first) else (*shape[:-1], 1)
        if len(shape) == 2:
            if vectors.has_classes_first and options.member_axis is options.class_axis is None:
                options = replace(options, class_axis=1)
            axes = axes_of(self.path, (len(first), *shape), options)
            if 0 in (axes.member, axes.classes):
                raise FileProblem(f"{self.path}: axis 0 is a table's rows, which are instances.")
            self.axes, self._swapped = (None, *axes), axes.classes == 1
            if self._swapped and self.classes:
                raise FileProblem(
                    f"{self.path} names the classes on axis 2, so drop the axis flags."
                )
            self.n_members = shape[self._swapped]
        self.n_classes = shape[0 if self._swapped else -1]

    def batches(self, block_bytes: int) -> Iterator[Rows]:
        roles, vectors = self._roles, self._vectors
        member = roles.member if self.has_member_column else None
        landmarks = {name: roles.landmarks[name] for name in self.landmarks}
        wanted = {roles.id, member, roles.mask, *roles.kept.values(), *landmarks.values()}
        wanted.update(vectors.positions if vectors else ())
        row_bytes = (self.n_members or 1) * self.n_classes * self.dtype.itemsize
        others = sorted(n for n in wanted if n is not None)
        request = Request(others, roles.predictions.classes, roles.predictions.vectors, row_bytes)
        row = 0
        for chunk in self._table.chunks(request, block_bytes):
            self._table.source.check()
            # Sparse vectors take far more room as numbers than in the file.
            count = len(chunk.numbers)
            step = rows_per_block(row_bytes, block_bytes) if vectors else count
            for start in range(0, count, step):
                cells = {n: column[start : start + step] for n, column in chunk.cells.items()}
                values = self._arranged(vectors.read(cells, row) if vectors else chunk.numbers)
                mask = None
                if roles.mask is not None:
                    mask = as_mask(cells[roles.mask], self._options, self.places_from(row))
                yield Rows(
                    values,
                    chunk.size * len(values) / count,
                    None if roles.id is None else cells[roles.id],
                    None if member is None else cells[member],
                    {name: cells[n] for name, n in landmarks.items()},
                    mask,
                    {name: cells[n] for name, n in roles.kept.items()},
                )
                row += len(values)

    def _arranged(self, values: NDArray[Any]) -> NDArray[Any]:
        values = values.astype(self.dtype, copy=False)
        if self.n_members is not None and values.ndim == 2:
            return values[..., None]
        values = values.swapaxes(1, 2) if self._swapped else values
        return values / 100 if self._roles.predictions.percent else values

    def place(self, row: int) -> str:
        return self._table.place(row)
