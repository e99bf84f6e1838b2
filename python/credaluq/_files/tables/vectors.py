"""A column whose cells hold a member's predictions, or a whole ensemble's."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from credaluq._files.errors import FileProblem, quoted
from credaluq._files.options import Flags
from credaluq._files.tables.table import Table
from credaluq._files.tables.vector_text import BadVector, parse_names, parse_vectors
from credaluq._interop.arrow import BadCell, Vectors, read_vectors
from credaluq._interop.arrow_types import is_list, leaf_of
from credaluq._interop.label_lists import labels_beside
from credaluq._interop.naming import CLASSES, MEMBERS, find_dim


class VectorColumn:
    """Reads every row in the form of the first, and with its classes in one order."""

    classes: tuple[str, ...] | None
    has_class_order: bool

    def __init__(self, table: Table, position: int, options: Flags) -> None:
        self._table, self._position, self._options = table, position, options
        self._is_text = table.types[position] == pa.string()
        self._form: Vectors | None = None
        with self._blaming(0):
            first = self._parsed(table.first_cells(position))
        self._labels = self._find_labels(first)
        self.positions = [position] if self._labels is None else [position, self._labels]
        # One row only, since a sparse one may be far longer than it looks.
        row = max(pc.index(first.is_valid(), True).as_py(), 0)
        self.first_row = self.read(
            {n: table.first_cells(n)[row : row + 1] for n in self.positions}, row
        )
        assert self._form is not None
        self.classes = None if self._form.classes is None else tuple(map(str, self._form.classes))
        # A record's fields have an order; labels that come with each row have none.
        self.has_class_order = self.classes is None or pa.types.is_struct(first.type)

    @property
    def has_classes_first(self) -> bool:
        """Whether a cell is a tensor that calls its axes (classes, members)."""
        type_ = self._table.types[self._position]
        if not isinstance(type_, pa.FixedShapeTensorType) or len(type_.dim_names or ()) != 2:
            return False
        dims = [type_.dim_names[axis] for axis in type_.permutation or (0, 1)]
        return find_dim(dims, CLASSES) == 0 or find_dim(dims, MEMBERS) == 1

    def read(self, cells: Mapping[int, pa.Array], first_row: int) -> NDArray[Any]:
        """The numbers of consecutive rows."""
        options = self._options
        # Such a row is NaN, which is refused later unless it is masked.
        may_be_null = options.on_invalid == "nan" or options.mask_key is not None
        with self._blaming(first_row):
            vectors = read_vectors(
                self._parsed(cells[self._position]),
                labels=None if self._labels is None else self._names(cells[self._labels]),
                like=self._form,
                nulls="nan" if may_be_null else "raise",
            )
        self._form = self._form or vectors.form()
        return vectors.values

    def _parsed(self, cells: pa.Array) -> pa.Array:
        return parse_vectors(cells, self._options.decimal) if self._is_text else cells

    @staticmethod
    def _names(cells: pa.Array) -> pa.Array:
        return parse_names(cells) if cells.type == pa.string() else cells

    def _find_labels(self, first: pa.Array) -> int | None:
        table, found = self._table, {}
        for n, type_ in enumerate(table.types):
            is_text = self._is_text and type_ == pa.string()
            if n == self._position or not (is_text or is_list(type_)):
                continue
            with suppress(FileProblem):  # a column that cannot be read names nothing
                if not pa.types.is_floating(leaf_of(type_)):
                    cells = table.first_cells(n)
                    if (
                        not is_text
                        or pc.all(pc.match_substring_regex(cells, r"^([\[({]|$)")).as_py()
                    ):
                        found[table.names[n]] = self._names(cells)
        name = table.names[self._position]
        try:
            labels = labels_beside(found | {name: first}, name)
        except ValueError as several:
            raise FileProblem(f"{table.path}: {several}") from None
        return None if labels is None else table.names.index(labels)

    @contextmanager
    def _blaming(self, first_row: int) -> Iterator[None]:
        try:
            yield
        except (BadCell, BadVector) as bad:
            mend = ""
            if isinstance(bad, BadCell):
                mend = " Every row needs the same members and classes."
                if bad.reason == "null":
                    mend = " Drop or fill the row, or pass --on-invalid nan."
            name = quoted(self._table.names[self._position])
            place = self._table.place(first_row + bad.row)
            raise FileProblem(f"{place}: {name} {bad.problem}.{mend}") from None
