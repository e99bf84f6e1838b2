"""Comparing ids: across files of different types, and in bounded memory."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from credaluq._files.errors import FileProblem
from credaluq._files.rows import Reader


def comparable(ids: pa.Array) -> pa.Array:
    """Ids as text in one Unicode form, so that Parquet's 7 matches CSV's 7, but not 007."""
    text = ids.cast(pa.string())
    ascii_only = pc.all(pc.string_is_ascii(text), min_count=0).as_py()
    return text if ascii_only else pc.utf8_normalize(text, "NFD")


def codes(ids: pa.Array) -> NDArray[np.int64]:
    """Each id's number, counting distinct ids in order of first appearance."""
    return np.asarray(comparable(ids).dictionary_encode().indices, np.int64)


def require_filled(cells: pa.Array, what: str, reader: Reader, first_row: int) -> None:
    """Refuse an id or a member that is null or empty."""
    empty = pc.is_null(cells, nan_is_null=True)
    if cells.type == pa.string():
        empty = pc.or_kleene(empty, pc.equal(cells, ""))
    if (row := pc.index(empty, True).as_py()) >= 0:
        raise FileProblem(f"{reader.place(first_row + row)} has no {what}. Fill or drop the row.")


def bucket_by_id(table: pa.Table) -> NDArray[Any]:
    """One of 256 buckets for each row, the same for equal ids. Arrow offers no hash function."""
    data, offsets = text_bytes(comparable(table["id"].combine_chunks()))
    place = np.arange(len(data), dtype=np.int32) - np.repeat(offsets[:-1], np.diff(offsets))
    mixed = (place.view(np.uint32) * np.uint32(0x9E3779B1) + data) * np.uint32(0x85EBCA6B)
    mixed = (mixed ^ (mixed >> 15)) * np.uint32(0xC2B2AE35)
    sums = np.concatenate([np.zeros(1, np.uint32), np.cumsum(mixed, dtype=np.uint32)])
    return np.diff(sums[offsets]) >> 24


def text_bytes(text: pa.Array) -> tuple[NDArray[np.uint8], NDArray[np.int32]]:
    """The bytes of a string array end to end, and where each string starts and the last ends."""
    _, offsets_buffer, data = text.buffers()
    offsets = np.frombuffer(offsets_buffer, np.int32, len(text) + 1, 4 * text.offset)
    return np.frombuffer(data or b"", np.uint8)[offsets[0] : offsets[-1]], offsets - offsets[0]
