"""Arrow columns as NumPy arrays, through their buffers and without a loop over rows."""

from __future__ import annotations

from typing import Any, Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from credaluq._interop.arrow_shapes import (
    BadCell,
    Shape,
    common_length,
    lengths_of,
    of_shape,
    one_length,
)
from credaluq._interop.arrow_types import (
    is_list,
    is_pairs,
    is_spark_vector,
    is_text,
    leaf_of,
    tensor_shape,
)

__all__ = ["BadCell", "Vectors", "as_numbers", "dtype_of", "joined", "read_vectors"]

_LONGEST_SPARSE = 2**20  # a few bytes could otherwise ask for gigabytes


class Vectors(NamedTuple):
    """A column's numbers, (rows, …), and the names along the last axis if it has any."""

    values: NDArray[Any]
    classes: tuple[Any, ...] | None = None

    def form(self) -> Vectors:
        """Its shape, type and names without its rows, for `like`."""
        return Vectors(self.values[:0].copy(), self.classes)


def as_numbers(cells: pa.Array) -> NDArray[Any]:
    """A flat column as floats. Nulls become NaN, which is how pandas stores a NaN."""
    if not pa.types.is_floating(cells.type):
        cells = cells.cast(pa.float64(), safe=False)
    values: NDArray[Any] = cells.to_numpy(zero_copy_only=False)
    return values


def joined(cells: pa.Array | pa.ChunkedArray) -> pa.Array:
    """One array, which is copied only if there are several chunks."""
    if not isinstance(cells, pa.ChunkedArray):
        return cells
    return cells.chunk(0) if cells.num_chunks == 1 else cells.combine_chunks()


def read_vectors(
    cells: pa.Array | pa.ChunkedArray,
    *,
    labels: pa.Array | pa.ChunkedArray | None = None,
    like: Vectors | None = None,
    nulls: Literal["raise", "nan"] = "raise",
) -> Vectors:
    """A column for which `nested_kind` is not None, borrowed where it is regular.

    `labels` names each row's numbers in that row's order. Every row must have the shape and the
    classes of `like`, or else of the first row, and named numbers are put in that order.

    >>> scores, labels = pa.array([[0.9, 0.1], [0.6, 0.4]]), pa.array([["a", "b"], ["b", "a"]])
    >>> read_vectors(scores, labels=labels).values
    array([[0.9, 0.1],
           [0.4, 0.6]])
    """
    shape, classes = (None, None) if like is None else (like.values.shape[1:], like.classes)
    reader = _Reader(classes, nulls == "nan")
    values = reader.read(joined(cells), shape, None if labels is None else joined(labels))
    return Vectors(values, reader.classes)


class _Reader:
    """Goes down a column's levels. The innermost one fixes the classes."""

    def __init__(self, classes: tuple[Any, ...] | None, fill: bool) -> None:
        self.classes, self._fill = classes, fill

    def read(self, cells: pa.Array, shape: Shape, labels: pa.Array | None = None) -> NDArray[Any]:
        type_ = cells.type
        if not (pa.types.is_nested(type_) or isinstance(type_, pa.BaseExtensionType)):
            return as_numbers(cells)
        if cells.null_count:
            return self._around_nulls(cells, shape, labels)
        if isinstance(type_, pa.FixedShapeTensorType):
            values = self.read(cells.storage, None).reshape(len(cells), *type_.shape)
            order = type_.permutation or range(len(type_.shape))
            return of_shape(values.transpose(0, *(1 + axis for axis in order)), shape)
        if isinstance(type_, pa.BaseExtensionType):
            if (known := tensor_shape(type_)) is None:
                return self.read(cells.storage, shape, labels)
            return of_shape(self.read(cells.storage, None).reshape(len(cells), *known), shape)
        if is_spark_vector(type_):
            return self._spark(cells, shape)
        if pa.types.is_struct(type_):
            return self._record(cells, shape)
        if pa.types.is_map(type_):
            cells = cells.cast(pa.list_(pa.struct([type_.key_field, type_.item_field])))
        return self._list(cells, shape, labels)

    def _around_nulls(self, cells: pa.Array, shape: Shape, labels: pa.Array | None) -> NDArray[Any]:
        valid = cells.is_valid()
        if not self._fill:
            raise BadCell("null", pc.index(valid, False).as_py())
        rows = np.flatnonzero(valid.to_numpy(zero_copy_only=False))
        try:
            known = self.read(cells.take(rows), shape, labels and labels.take(rows))
        except BadCell as bad:
            bad.row = int(rows[bad.row])
            raise
        values = np.full((len(cells), *known.shape[1:]), np.nan, known.dtype)
        values[rows] = known
        return values

    def _list(self, cells: pa.Array, shape: Shape, labels: pa.Array | None) -> NDArray[Any]:
        size = common_length(cells, shape)
        items, names = cells.flatten(), None
        if labels is not None:
            common_length(labels, (size,))
            names = labels.flatten()
        if is_pairs(cells.type):
            names, items = sorted(
                items.flatten(), key=lambda field: pa.types.is_floating(field.type)
            )
        try:
            values = self.read(items, shape and shape[1:], names if is_list(items.type) else None)
        except BadCell as bad:
            bad.row //= size
            raise
        values = values.reshape(len(cells), size, *values.shape[1:])
        return values if names is None or values.ndim > 2 else self._in_order(values, names)

    def _in_order(self, values: NDArray[Any], names: pa.Array) -> NDArray[Any]:
        n_rows, size = values.shape
        if not n_rows:
            return values
        names = names.dictionary_decode() if pa.types.is_dictionary(names.type) else names
        names = names.cast(pa.large_string()) if is_text(names.type) else names
        if self.classes is None:
            # Sorted, since the first row's order is often that of its scores.
            self.classes = tuple(sorted(names[:size].drop_null().unique().to_pylist()))
        places = pc.index_in(names, pa.array(self.classes).cast(names.type)).fill_null(-1)
        places = places.to_numpy().reshape(n_rows, size)
        order = places.argsort(axis=1)
        wrong = (np.take_along_axis(places, order, 1) != np.arange(size)).any(axis=1)
        if wrong.any():
            row = int(wrong.argmax())
            found = names[row * size : (row + 1) * size].to_pylist()
            raise BadCell("labels", row, f"{found!s:.200}", f"{list(self.classes)!s:.200}")
        return np.take_along_axis(values, order, 1)

    def _record(self, cells: pa.Array, shape: Shape) -> NDArray[Any]:
        fields = dict(zip((field.name for field in cells.type), cells.flatten(), strict=True))
        self.classes = self.classes or tuple(fields)
        if set(self.classes) != set(fields):
            raise BadCell("labels", 0, f"{list(fields)!s:.200}", f"{list(self.classes)!s:.200}")
        return of_shape(np.array([as_numbers(fields[name]) for name in self.classes]).T, shape)

    def _spark(self, cells: pa.Array, shape: Shape) -> NDArray[Any]:
        kinds, sizes, indices, numbers = map(cells.field, ("type", "size", "indices", "values"))
        sparse = as_numbers(kinds) == 0
        if not sparse.any():
            return self.read(numbers, shape)
        counts = lengths_of(numbers)
        size = one_length(np.where(sparse, sizes.fill_null(-1).to_numpy(), counts), shape)
        if size > _LONGEST_SPARSE:
            raise BadCell("too_long", 0, size, _LONGEST_SPARSE)
        if (unequal := sparse & ((counts != lengths_of(indices)) | (counts < 0))).any():
            raise BadCell("sparse", int(unequal.argmax()))
        rows = np.repeat(np.arange(len(cells)), counts)
        columns = np.arange(len(rows)) - (counts.cumsum() - counts)[rows]
        columns[sparse[rows]] = indices.filter(sparse).flatten().fill_null(-1).to_numpy()
        disordered = (np.diff(columns, prepend=-1) <= 0) & (np.diff(rows, prepend=-1) == 0)
        if (outside := (columns < 0) | (columns >= size) | disordered).any():
            raise BadCell("sparse", int(rows[outside.argmax()]))
        values = np.zeros((len(cells), size), dtype_of(numbers.type))
        values[rows, columns] = as_numbers(numbers.flatten())
        return values


def dtype_of(type_: pa.DataType) -> np.dtype[Any]:
    """The narrowest of float32 and float64 that holds a column's numbers."""
    return np.dtype(np.float32 if leaf_of(type_) in (pa.float16(), pa.float32()) else np.float64)
