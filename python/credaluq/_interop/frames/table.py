"""One data frame in memory, whatever its library."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from credaluq._interop import arrays, arrow
from credaluq._interop.arrow_types import declared_index, is_list, is_number, leaf_of, nested_kind
from credaluq._interop.columns import SAMPLE_ROWS, Column
from credaluq._interop.naming import is_pandas, row_labels
from credaluq._interop.nested import first_leaf, is_missing

_CELLS_TO_SAMPLE = 100_000


def lazy_kind(frame: object) -> str | None:
    """ "polars", "dask" or "spark", if it is a lazy frame of that library."""
    marks = {"polars": "sink_parquet", "dask": "map_partitions", "spark": "mapInArrow"}
    kinds = (kind for kind, method in marks.items() if hasattr(type(frame), method))
    return next(kinds, None) if arrays.is_frame(frame) else None


class Table:
    """A frame's columns by name. The levels of a pandas index count among them."""

    def __init__(self, native: Any, title: str = "The frame") -> None:
        self.title = title
        self.native = pa.Table.from_batches([native]) if type(native) is pa.RecordBatch else native
        in_memory = arrays.is_frame(native) and lazy_kind(native) is None
        names = arrays.column_names(self.native) if in_memory else None
        name, count = (Counter(names or ()).most_common(1) or [("", 0)])[0]
        if count > 1:
            raise ValueError(f"{title} has {count} columns named {name!r}. Rename all but one.")
        if not in_memory or not isinstance(self.frame, nw.DataFrame):
            raise TypeError(
                f"{title} is of type {type(native).__name__}, not a pandas, Polars or Arrow frame "
                "in memory. Lazy Polars, Dask and Spark frames go to cq.score_frame, and arrays "
                "to cq.CredalSet. Convert anything else to Arrow."
            )
        self._levels = _index_levels(self.native)
        self.names: list[Hashable] = [*self.frame.columns, *self._levels]
        self.index: list[Hashable] = list(self._levels)
        if isinstance(self.native, pa.Table):
            declared = declared_index(self.native.schema)
            self.index = [name for name in self.names if name in declared]
        # The columns whose type says that they hold one number in each cell
        self.numeric = {name for name, dtype in self.frame.schema.items() if dtype.is_numeric()}
        self.sample_size = min(SAMPLE_ROWS, max(8, _CELLS_TO_SAMPLE // max(len(self.names), 1)))
        self.matches: dict[Hashable, NDArray[np.intp]] = {}  # what `long_rows` has worked out
        self._cells: dict[Hashable, Any] = {}

    def __len__(self) -> int:
        return len(self.native)

    def __getitem__(self, rows: slice | NDArray[np.intp]) -> Table:
        """Some rows, under the same names and types."""
        part = object.__new__(Table)
        own = {"frame", "head", "native", "matches", "_cells"}
        vars(part).update({key: value for key, value in vars(self).items() if key not in own})
        part.matches, part._cells = {}, {}
        if is_pandas(self.native):
            part.native = self.native.iloc[rows]
        else:
            part.native = self.native[rows] if type(rows) is slice else self.frame[rows].to_native()
        if type(rows) is slice:
            part._cells = {name: cells[rows] for name, cells in self._cells.items()}
        return part

    @cached_property
    def frame(self) -> Any:
        """Its Narwhals frame."""
        return nw.from_native(self.native, pass_through=True)

    @cached_property
    def head(self) -> Table:
        """As many rows as it takes to judge the columns."""
        return self[: self.sample_size]

    def require(self, names: Sequence[Hashable], argument: str) -> None:
        known = set(self.names)
        if missing := [name for name in names if name not in known]:
            raise ValueError(
                f"{self.title} has no column {missing[0]!r} ({argument}=). It has "
                f"{self.names!s:.300}."
            )

    def cells(self, name: Hashable) -> Any:
        """A column as an Arrow array, which may be chunked."""
        if name not in self._cells:
            self._cells[name] = self._as_arrow(name)
        return self._cells[name]

    def level(self, name: Hashable) -> Any:
        """One level of a pandas index."""
        return self.native.index.get_level_values(self._levels[name])

    def _as_arrow(self, name: Hashable) -> Any:
        if isinstance(self.native, pa.Table):
            return self.native[name]
        if name in self._levels:
            return _from_pandas(self.level(name), name)
        if is_pandas(self.native):
            return _from_pandas(self.native[name], name)
        series = self.frame.get_column(name)
        if self.frame.implementation.is_polars() and series.dtype.is_nested() and len(series):
            # Polars would join the chunks, which copies them.
            return pa.chunked_array([part.to_arrow() for part in series.to_native().get_chunks()])
        return series.to_arrow()

    def matrix(self, names: Sequence[Hashable]) -> NDArray[Any]:
        """Columns of numbers side by side, with NaN for nulls."""
        if is_pandas(self.native) and len(names) > 1 and self.numeric.issuperset(names):
            return arrays.as_numbers(self.native[list(names)], self.title)
        columns = []
        for name in names:
            cells = self.cells(name)
            if not (is_number(cells.type) or pa.types.is_null(cells.type)):
                raise TypeError(
                    f"{self.title} has {cells.type} in the column {name!r}. columns= takes "
                    "columns of numbers, or columns of lists of numbers. If Dask has made text of "
                    "lists, set its dataframe.convert-string to false."
                )
            columns.append(arrow.as_numbers(cells))
        return np.array(columns).T

    def columns(self) -> list[Column]:
        """Each of `names`, as the chooser wants it."""
        numeric = [name for name in self.names if name in self.numeric]
        numbers: dict[Hashable, Any] = dict(
            zip(numeric, self.matrix(numeric).astype(float).T, strict=True)
        )
        columns = []
        for name in self.names:
            type_ = pa.float64() if name in numbers else self.type_of(name)
            if is_number(type_) and name not in numbers and not pa.types.is_boolean(type_):
                numbers[name] = self.matrix([name])[:, 0].astype(float)
            declared = name in self.index
            columns.append(Column(str(name), (), numbers.get(name), declared, nested_kind(type_)))
        return columns

    def may_list_labels(self, name: Hashable) -> bool:
        """Whether it holds lists of text or integers, or has no rows to tell by."""
        if name in self.numeric or name in self.index:
            return False
        type_ = self.type_of(name)
        return type_ == pa.null() or (is_list(type_) and not pa.types.is_floating(leaf_of(type_)))

    def type_of(self, name: Hashable) -> pa.DataType:
        """A column's Arrow type, which is null for objects that Arrow has no type for."""
        try:
            return self.cells(name).type
        except TypeError:
            return pa.null()


def _index_levels(native: Any) -> dict[Hashable, int]:
    if not is_pandas(native) or (native.index.nlevels == 1 and _only_counts(native)):
        return {}
    names = native.index.names
    # pandas' own names for them in reset_index
    unnamed = ["index"] if len(names) == 1 else [f"level_{n}" for n in range(len(names))]
    called = [unnamed[n] if name is None else name for n, name in enumerate(names)]
    return {name: n for n, name in enumerate(called) if name not in native.columns}


def _only_counts(native: Any) -> bool:
    return native.index.dtype.kind == "i" and row_labels(native) is None


def _from_pandas(column: Any, name: Hashable) -> Any:
    first = None
    if column.dtype == object:
        first = next((cell for cell in column if not is_missing(cell)), None)
        first_leaf(first)
    try:
        if hasattr(first, "toArray"):  # Spark's vectors, after toPandas
            column = column.map(lambda vector: vector.toArray(), na_action="ignore")
        elif arrays.is_array(first) and (type(first) is not np.ndarray or first.ndim > 1):
            values = arrays.as_array(arrays.as_numbers(column, f"The column {name!r}"))
            return pa.FixedShapeTensorArray.from_numpy_ndarray(np.ascontiguousarray(values))
        return pa.array(column, from_pandas=True)
    except (pa.ArrowException, ValueError, OverflowError) as error:
        raise TypeError(
            f"The column {name!r} holds objects of no single form. {error!s:.200}"
        ) from error
