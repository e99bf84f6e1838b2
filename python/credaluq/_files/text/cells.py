"""Splitting a chunk of a text table's lines into cells: by Arrow where it can be trusted."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from itertools import chain
from operator import length_hint
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy.typing import NDArray

from credaluq._files.cells import may_start_with
from credaluq._files.errors import FileProblem, counted, quoted
from credaluq._files.text.dialect import Dialect
from credaluq._files.text.header import is_comment
from credaluq._files.text.lines import Text
from credaluq._files.text.records import BadRecord, records
from credaluq._interop.arrow import joined

# Arrow's cost for each column outweighs its speed for each cell in a wider table.
_WIDEST_FOR_ARROW = 4096
# Before version 20, Arrow writes past its buffer on a row of too many cells.
_ARROW_OVERRUNS = pa.cpp_version_info.major < 20


class Cells(NamedTuple):
    """Consecutive rows, as text."""

    text: pa.Array  # one whole column after another
    lines: NDArray[np.int64]

    def columns(self, positions: Sequence[int]) -> pa.Array:
        """These columns' cells, end to end."""
        runs = np.split(positions, np.flatnonzero(np.diff(positions) != 1) + 1)
        count = len(self.lines)
        parts = [self.text.slice(run[0] * count, len(run) * count) for run in runs]
        return parts[0] if len(parts) == 1 else pa.concat_arrays(parts)


def split_plainly(
    chunk: bytearray, n_lines: int, dialect: Dialect, floats: Collection[int] = ()
) -> list[pa.Array] | None:
    """The columns, if each line is one full row and those in `floats` are plain numbers."""
    delimiter, width = dialect.delimiter, dialect.width
    if delimiter == " " or not delimiter.isascii() or width > _WIDEST_FOR_ARROW:
        return None
    has_quotes = b'"' in chunk
    # Arrow keeps the quotes of a padded cell, and drops a byte-order mark from any chunk.
    if (has_quotes and b' "' in chunk) or chunk.startswith("\ufeff".encode()):
        return None
    extra = 0
    if chunk.endswith(f"{delimiter}\n".encode()):
        extra = chunk.count(delimiter.encode(), 0, chunk.index(b"\n")) + 1 - width
    n_columns = width + min(max(extra, 0), _WIDEST_FOR_ARROW)
    if _ARROW_OVERRUNS and (has_quotes or _most_cells(chunk, delimiter) > n_columns):
        return None
    types = {str(n): pa.float64() if n in floats else pa.string() for n in range(n_columns)}
    try:
        if has_quotes:
            list(records([chunk[chunk.rfind(b"\n", 0, -1) + 1 :].decode()], delimiter, 0))
        table = pyarrow.csv.read_csv(
            pa.BufferReader(chunk),
            pyarrow.csv.ReadOptions(
                use_threads=False, block_size=len(chunk) + 1, column_names=list(types)
            ),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter, quote_char=has_quotes and '"', newlines_in_values=has_quotes
            ),
            pyarrow.csv.ConvertOptions(check_utf8=False, column_types=types, null_values=[]),
        )
    except (pa.ArrowInvalid, BadRecord):
        return None
    columns = [joined(column) for column in table.columns]
    if len(table) != n_lines or any(pc.max(pc.binary_length(c)).as_py() for c in columns[width:]):
        return None
    return columns[:width] if 0 in floats or not _may_be_no_row(columns[0]) else None


def _most_cells(chunk: bytearray, delimiter: str) -> int:
    data = np.frombuffer(chunk, np.uint8)
    marks = data[(data == ord(delimiter)) | (data == ord("\n"))]
    return int(np.diff(np.flatnonzero(marks == ord("\n")), prepend=-1).max())


def _may_be_no_row(first_cells: pa.Array) -> bool:
    """Blank rows and remarks show in the first cell."""
    suspects = first_cells.take(np.flatnonzero(may_start_with(first_cells, b"#`")))
    trimmed = pc.utf8_trim_whitespace(suspects)
    return bool(pc.match_substring_regex(trimmed, "^([#`]|$)").true_count)


def split_any(
    chunk: bytearray, line: int, text: Text, dialect: Dialect, keeps_empty: Callable[[], bool]
) -> Cells:
    """The general reading. It takes more lines from `text` if the chunk ends inside quotes."""
    width, delimiter = dialect.width, dialect.delimiter
    in_chunk = iter([part + "\n" for part in chunk.decode().split("\n")[:-1]])
    rows, lines = [], []
    try:
        for record in records(chain(in_chunk, iter(text.line, "")), delimiter, line):
            cells = record.cells
            if not is_comment(cells) if any(cells) else len(cells) >= width and keeps_empty():
                if len(cells) < width or any(cells[width:]):
                    raise FileProblem(
                        f"{text.path}, line {record.line} has {counted(len(cells), 'cell')}, "
                        f"but the table has {counted(width, 'column')}: "
                        f"{quoted(delimiter.join(cells))}. Mend or remove the "
                        "line; if it is the last, the file may be truncated."
                    )
                rows.append(cells[:width])
                lines.append(record.line)
            if not length_hint(in_chunk):
                break
    except BadRecord as error:
        raise error.problem(text.path) from None
    by_column = list(chain.from_iterable(zip(*rows, strict=True)))
    return Cells(pa.array(by_column, pa.string()), np.array(lines, np.int64))
