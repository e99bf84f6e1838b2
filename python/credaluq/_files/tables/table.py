"""What a table in any format gives: its first rows, and then the columns that are wanted."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Container, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from credaluq._files.source import Source
from credaluq._interop.arrow import as_numbers
from credaluq._interop.columns import Column, folded


class Request(NamedTuple):
    """Positions of the columns to read. No other is parsed."""

    cells: Sequence[int]  # as they are stored
    classes: Sequence[int] = ()  # as one array of numbers
    vectors: int | None = None  # the one of `cells` that holds the predictions
    row_bytes: int = 0  # what a row of predictions takes in memory


class Chunk(NamedTuple):
    """Consecutive rows."""

    numbers: NDArray[Any]  # (rows, classes)
    cells: dict[int, pa.Array]
    size: float  # how many of the file's bytes they stand for


class Table(ABC):
    """The cells of a file's table, whatever they mean."""

    source: Source
    names: list[str]
    types: list[pa.DataType]  # of the cells that `chunks` gives
    has_header = True
    has_types = True  # else every cell is text, which may read as a number
    is_empty: bool

    @property
    def path(self) -> str:
        """The file."""
        return self.source.path

    @cached_property
    def folded_names(self) -> list[str]:
        """The names without the differences that nobody means."""
        return [folded(name) for name in self.names]

    @abstractmethod
    def sample(self, only: Container[int] | None = None) -> list[Column]:
        """Every column, without its `cells`. Those in `only`, or all, have their first numbers."""

    @abstractmethod
    def first_cells(self, position: int) -> pa.Array:
        """The first cells of any column."""

    def forget_sample(self) -> None:
        """Free what only opening needs. A run may have thousands of tables."""
        vars(self).pop("folded_names", None)

    @abstractmethod
    def chunks(self, request: Request, block_bytes: int) -> Iterator[Chunk]:
        """Every row, about `block_bytes` at a time."""

    def place(self, row: int) -> str:
        """A row as an error message names it."""
        return f"{self.path}, row {row}"


def as_matrix(batch: pa.RecordBatch) -> NDArray[Any]:
    """Columns of numbers as (rows, columns), with NaN for null."""
    if not batch.num_columns:
        return np.empty((len(batch), 0))
    if set(batch.schema.types) in ({pa.float32()}, {pa.float64()}):
        return np.asarray(batch.to_tensor(null_to_nan=True).to_numpy())
    return np.stack([as_numbers(cells) for cells in batch.columns], axis=1)
