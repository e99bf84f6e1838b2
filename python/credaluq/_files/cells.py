"""Arrow's columns as text, and as the plainest types that hold them."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from credaluq._files.errors import FileProblem, quoted
from credaluq._interop.arrow_types import is_number, is_text

_HEX_DIGITS = np.frombuffer(b"0123456789abcdef", np.uint8)


def is_uuid(type_: pa.DataType) -> bool:
    """Older versions of Arrow read a UUID as its 16 bytes."""
    return type_ in (pa.uuid(), pa.binary(16))


def is_plain(type_: pa.DataType) -> bool:
    """Whether values of this type read as short text."""
    type_ = plain_type(type_)
    is_time = pa.types.is_date(type_) or pa.types.is_timestamp(type_)
    return is_time or is_text(type_) or is_number(type_) or is_uuid(type_)


def plain_type(type_: pa.DataType) -> pa.DataType:
    """The type that `decoded` gives."""
    type_ = type_.value_type if pa.types.is_dictionary(type_) else type_
    return pa.string() if is_text(type_) or pa.types.is_null(type_) else type_


def decoded(cells: pa.Array) -> pa.Array:
    """Cells without a dictionary, and with one type for all text."""
    if pa.types.is_dictionary(cells.type):
        cells = cells.dictionary_decode()
    return converted(cells, plain_type(cells.type))


def converted(cells: pa.Array, type_: pa.DataType) -> pa.Array:
    """Arrow's cast, but a UUID as text is spelt as usual."""
    if cells.type == type_:
        return cells
    if type_ != pa.string() or not is_uuid(cells.type):
        return cells.cast(type_)
    stored = pa.concat_arrays([getattr(cells, "storage", cells)])  # starts at its first byte
    valid, data = stored.buffers()
    octets = np.frombuffer(data or b"", np.uint8, 16 * len(cells)).reshape(-1, 16)
    digits = _HEX_DIGITS[np.stack([octets >> 4, octets & 15], axis=2).reshape(-1, 32)]
    text = np.ascontiguousarray(np.insert(digits, [8, 12, 16, 20], ord("-"), axis=1))
    ends = np.arange(0, text.size + 1, 36, dtype=np.int32)
    return pa.StringArray.from_buffers(len(cells), pa.py_buffer(ends), pa.py_buffer(text), valid)


def common_type(types: Iterable[pa.DataType]) -> pa.DataType:
    """The type for a column whose files do not all agree."""
    distinct = set(types)
    if len(distinct) == 1:
        return distinct.pop()
    if pa.uint64() not in distinct and all(map(pa.types.is_integer, distinct)):
        return pa.int64()
    return pa.float64() if all(map(pa.types.is_floating, distinct)) else pa.string()


def recast(cells: pa.Array, type_: pa.DataType, name: str, path: str, other: str) -> pa.Array:
    """A column of the file `path` in the type that it has in `other`, if nothing is lost."""
    if cells.type == type_:
        return cells
    if type_ == pa.string() or (is_number(cells.type) and is_number(type_)):
        with suppress(pa.ArrowException):
            return converted(cells, type_)
    raise FileProblem(
        f"{path} has {quoted(name)} of type {cells.type}, but {other} has {type_}. The files of "
        "one output must agree."
    )


def as_text(cells: pa.Array) -> pa.Array:
    """Cells of a plain type as text."""
    return converted(cells, pa.string())


def quoted_cell(cells: pa.Array, row: int) -> str:
    """One cell, for a message."""
    return quoted(as_text(cells.slice(int(row), 1))[0].as_py())


def as_arrow(numbers: NDArray[Any]) -> pa.Array:
    """A view, like `pa.array`, without its look at every value."""
    data = pa.py_buffer(np.ascontiguousarray(numbers))
    return pa.Array.from_buffers(pa.from_numpy_dtype(numbers.dtype), len(numbers), [None, data])


def text_bytes(text: pa.Array) -> tuple[NDArray[np.uint8], NDArray[np.int32]]:
    """The bytes of a string array end to end, and where each string starts and the last ends."""
    _, offsets_buffer, data = text.buffers()
    offsets = np.frombuffer(offsets_buffer, np.int32, len(text) + 1, 4 * text.offset)
    return np.frombuffer(data or b"", np.uint8)[offsets[0] : offsets[-1]], offsets - offsets[0]


def may_start_with(text: pa.Array, characters: bytes) -> NDArray[np.bool_]:
    """Which cells begin with one of these, or are empty, padded or not ASCII.

    It spares nearly all cells a regular expression, which takes ten times as long.
    """
    data, offsets = text_bytes(text)
    suspect = np.ones(256, np.bool_)
    suspect[ord("!") : 128] = False
    suspect[list(characters)] = True
    is_empty = offsets[1:] == offsets[:-1]
    first = data.take(offsets[:-1], mode="clip") if len(data) else 0
    return np.asarray(is_empty | suspect.take(first))
