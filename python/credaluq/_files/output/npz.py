"""Scores as .npz: an array for each column, which loads without pickle."""

from __future__ import annotations

import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import chain, pairwise
from typing import IO, Any, BinaryIO

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from credaluq._files.cells import as_text, is_uuid
from credaluq._files.errors import FileProblem, blaming, quoted

_PIECE_BYTES = 16 << 20
# NumPy pads text to the longest, at four bytes a character. Past both limits that is a mistake.
_MOST_PADDED_BYTES, _MOST_PADDING = 4 << 30, 20


def write_npz(batches: Iterator[pa.RecordBatch], file: BinaryIO, about: dict[str, Any]) -> None:
    """A zip file takes its arrays one by one, so the columns wait on disk."""
    first = next(batches)
    with ExitStack() as stack:
        columns = [
            _Spill(field, stack.enter_context(tempfile.TemporaryFile())) for field in first.schema
        ]
        for batch in chain([first], batches):
            for column, cells in zip(columns, batch.columns, strict=True):
                column.append(cells)
        with zipfile.ZipFile(file, "w") as archive:
            for column in columns:
                column.move_to(archive)


class _Spill:
    """One column on disk. Text is padded only as it leaves, a bounded piece at a time."""

    def __init__(self, field: pa.Field, file: IO[bytes]) -> None:
        self._name, self._file = field.name, file
        self._dtype: np.dtype[Any] | None = None
        self._n_rows = self._n_parts = self._n_characters = 0

    def append(self, cells: pa.Array) -> None:
        if cells.null_count and (pa.types.is_integer(cells.type) or cells.type == pa.bool_()):
            raise FileProblem(
                f"{quoted(self._name)} has nulls, which NumPy's {cells.type} cannot hold. Write "
                "Parquet or CSV."
            )
        cells = as_text(cells) if is_uuid(cells.type) else cells
        if pa.types.is_dictionary(cells.type):
            values = cells.dictionary.to_numpy(zero_copy_only=False).take(cells.indices)
        else:
            values = cells.to_numpy(zero_copy_only=False)
        parts, dtype = [values], values.dtype
        if dtype.hasobject:
            texts = ["" if value is None else str(value) for value in values]
            lengths = np.fromiter(map(len, texts), np.int64, len(texts))
            parts = [lengths, np.frombuffer("".join(texts).encode(), np.uint8)]
            dtype = np.dtype(f"U{lengths.max(initial=1)}")
            self._n_characters += int(lengths.sum())
        self._dtype = dtype if self._dtype is None else np.promote_types(self._dtype, dtype)
        self._n_rows, self._n_parts = self._n_rows + len(values), self._n_parts + 1
        padded = self._n_rows * self._dtype.itemsize
        if dtype.kind == "U":
            self._check_padding(padded, self._dtype.itemsize // 4)
        with blaming(tempfile.gettempdir()):
            for part in parts:
                np.save(self._file, part)

    def _check_padding(self, padded: int, longest: int) -> None:
        if padded > max(_MOST_PADDED_BYTES, _MOST_PADDING * 4 * self._n_characters):
            raise FileProblem(
                f"In .npz every cell of {self._name!r} is padded to the longest, which has "
                f"{longest:,} characters, so it would load as {padded / 1e9:,.0f} GB or more. "
                "Write Parquet, which pads nothing."
            )

    def move_to(self, archive: zipfile.ZipFile) -> None:
        assert self._dtype is not None
        entry = zipfile.ZipInfo(f"{self._name}.npy")
        is_text = self._dtype.kind == "U"
        entry.compress_type = zipfile.ZIP_DEFLATED if is_text else zipfile.ZIP_STORED
        header = {"descr": self._dtype.str, "fortran_order": False, "shape": (self._n_rows,)}
        self._file.seek(0)
        with archive.open(entry, "w", force_zip64=True) as out:
            np.lib.format.write_array_header_1_0(out, header)
            for _ in range(self._n_parts):
                for piece in self._padded(self._dtype) if is_text else [np.load(self._file)]:
                    out.write(piece.astype(self._dtype, copy=False).tobytes())
        self._file.close()

    def _padded(self, dtype: np.dtype[Any]) -> Iterator[NDArray[Any]]:
        ends = [0, *np.load(self._file).cumsum().tolist()]
        joined = np.load(self._file).tobytes().decode()
        texts = [joined[start:end] for start, end in pairwise(ends)]
        step = max(1, _PIECE_BYTES // dtype.itemsize)
        for start in range(0, len(texts), step):
            yield np.array(texts[start : start + step], dtype)
