"""What a reader of any format gives, and what the scorer takes."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from credaluq._files.cells import as_arrow

# A few blocks are in flight at once. The cap on rows bounds the scores of narrow inputs.
BLOCK_BYTES = 16 << 20
BLOCK_ROWS = 1 << 17


def rows_per_block(row_bytes: int, block_bytes: int) -> int:
    """How many rows of this size to handle at once."""
    return max(1, min(BLOCK_ROWS, block_bytes // max(row_bytes, 1)))


class Watcher:
    """Hears how a run goes. This one only keeps the notes; the console also shows them."""

    def __init__(self) -> None:
        self.notes: dict[str, None] = {}

    def note(self, message: str) -> None:
        """Something that was decided for the user, or deserves a look. Repeats are dropped."""
        self.notes[message] = None

    def advance(self, size: float) -> None:
        """So many more bytes of the input files are dealt with."""


@dataclass(frozen=True)
class Rows:
    """Consecutive rows of one file."""

    values: NDArray[Any]  # (rows, classes), or (rows, members, classes) from a whole ensemble
    size: float  # how many of the file's bytes they stand for
    ids: pa.Array | None = None
    members: pa.Array | None = None
    # Other columns that tell rows apart. They reveal files whose rows are in different orders.
    landmarks: dict[str, pa.Array] = field(default_factory=dict)
    mask: NDArray[np.bool_] | None = None
    kept: dict[str, pa.Array] = field(default_factory=dict)  # the columns that --keep names


class Reader(ABC):
    """One input file or table of parts, whose header has been read and checked."""

    path: str
    dtype: np.dtype[Any]
    n_classes: int  # 1 with --binary
    classes: tuple[str, ...] | None = None
    has_class_order = True  # not where each row names its classes anew
    has_class_columns = False  # a table with a column for each class
    n_members: int | None = None  # set where each row holds a whole ensemble
    instance_shape: tuple[int, ...] | None = None  # known for arrays
    # The file's own numbers for a block's three axes, where it has them.
    axes: tuple[int | None, ...] | None = None
    id_name: str | None = None
    id_type: pa.DataType = pa.string()
    has_member_column = False
    landmarks: tuple[str, ...] = ()
    has_mask = False
    is_empty = False  # known for tables
    kept: dict[str, pa.DataType]

    @abstractmethod
    def batches(self, block_bytes: int) -> Iterator[Rows]:
        """The file from its first row to its last, about `block_bytes` at a time."""

    def place(self, row: int) -> str:
        """A row as an error message names it."""
        return f"{self.path}, row {row}"

    def places_from(self, start: int) -> Callable[[int], str]:
        """The same for the rows of a batch."""
        return lambda row: self.place(start + row)


@dataclass(frozen=True)
class Block:
    """Consecutive instances, with their members matched."""

    predictions: NDArray[Any]  # (instances, members, classes)
    keys: dict[str, pa.Array]  # the output's first columns: the ids, or the source and the row
    reader: Reader  # the file, or the first member's
    place: Callable[[int, int], str]  # where an instance's member stands in the input
    mask: NDArray[np.bool_] | None = None
    kept: dict[str, pa.Array] = field(default_factory=dict)
    classes: tuple[str, ...] | None = None
    has_class_order: bool = True  # the input has one order of classes, which indices can count in

    @property
    def ids(self) -> pa.Array | None:
        """The instances' ids, where the input has them."""
        return None if self.reader.id_name is None else self.keys[self.reader.id_name]


def row_keys(name: str, reader: Reader, start: int, count: int) -> dict[str, pa.Array]:
    """The columns that identify instances without ids."""
    # A file's name need not be valid Unicode, but Arrow's text must be.
    text = name.encode(errors="backslashreplace")
    ends = pa.py_buffer(np.array([0, len(text)], np.int32))
    names = pa.StringArray.from_buffers(1, ends, pa.py_buffer(text))
    keys = {"source": pa.DictionaryArray.from_arrays(as_arrow(np.zeros(count, np.int32)), names)}
    indices: Sequence[NDArray[Any]] = [np.arange(start, start + count)]
    if len(shape := reader.instance_shape or ()) > 1:
        indices = np.unravel_index(indices[0], shape) if count else [*indices] * len(shape)
    return keys | {f"index_{n}" if n else "row": as_arrow(i) for n, i in enumerate(indices)}
