"""A text table's cells, read a chunk of lines at a time."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from operator import length_hint
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy.typing import NDArray

from credaluq._files.errors import FileProblem, counted, quoted
from credaluq._files.options import Flags
from credaluq._files.rows import Watcher
from credaluq._files.tables.columns import Column
from credaluq._files.text.dialect import find_layout, is_comment
from credaluq._files.text.numbers import mostly_numbers, rough_value
from credaluq._files.text.records import Text, UnclosedQuote, open_text, records

# Arrow's cost for each column outweighs its speed for each cell in a wider table.
_WIDEST_FOR_ARROW = 4096


class Cells(NamedTuple):
    """Consecutive rows, as text."""

    text: pa.Array  # one whole column after another
    lines: NDArray[np.int64]
    size: int

    def columns(self, positions: Sequence[int]) -> pa.Array:
        """These columns' cells, end to end."""
        runs = np.split(positions, np.flatnonzero(np.diff(positions) != 1) + 1)
        count = len(self.lines)
        parts = [self.text.slice(run[0] * count, len(run) * count) for run in runs]
        return parts[0] if len(parts) == 1 else pa.concat_arrays(parts)

    def trimmed(self, position: int | None) -> pa.Array | None:
        """One column without its padding, or None for no column."""
        return None if position is None else pc.utf8_trim_whitespace(self.columns([position]))


class TextTable:
    """The cells of a text file's table, whatever they mean."""

    def __init__(
        self,
        path: str,
        options: Flags,
        watcher: Watcher,
        known: Callable[[str], bool] | None = None,
    ) -> None:
        self._path, self._encoding, self._watcher = path, options.encoding, watcher
        self._layout = layout = find_layout(path, options, known)
        if layout.guess:
            watcher.note(layout.guess)
        self.delimiter = layout.delimiter
        self.has_header = layout.names is not None
        self.names = layout.names or [str(n) for n in range(layout.width)]
        self.columns = [
            _column(name, [row[n] for row in layout.sample]) for n, name in enumerate(self.names)
        ]
        layout.sample.clear()
        # pandas writes a row of NaN as nothing but delimiters, and a spreadsheet a blank line.
        self.empty_rows: Literal["skip", "note", "keep"] = "skip"

    def chunks(self, characters: int) -> Iterator[Cells]:
        """Every row below the header, without the blank ones."""
        with open_text(self._path, self._encoding) as text:
            while text.lines_read < self._layout.lines_above and text.read():
                pass
            position = 0
            while True:
                first_line = text.lines_read + 1
                chunk = text.read(characters)
                if not chunk:
                    break
                lines = np.arange(first_line, text.lines_read + 1)
                cells = self._plain_rows(chunk, len(lines))
                if cells is None:
                    cells, lines = self._any_rows(chunk, first_line, text)
                if len(lines):
                    yield Cells(cells, lines, text.position() - position)
                    position = text.position()
            if text.guessed_windows:
                self._watcher.note(
                    "Text that is not UTF-8 was read as Windows-1252. If ids look wrong, pass "
                    "--encoding."
                )

    def line_of(self, row: int) -> int:
        """The line on which a row starts. It reads the file again, so it is for errors only."""
        for cells in self.chunks(1 << 22):
            if row < len(cells.lines):
                return int(cells.lines[row])
            row -= len(cells.lines)
        raise FileProblem(f"{self._path} changed while it was read.")

    def _plain_rows(self, chunk: str, n_lines: int) -> pa.Array | None:
        """Arrow's fast reading, if each line is one full row and Arrow can be trusted with it."""
        delimiter = self.delimiter
        # Arrow keeps the quotes of a padded cell, and drops a byte-order mark from any chunk.
        if ' "' in chunk or chunk[0] == "\ufeff" or delimiter == " " or not delimiter.isascii():
            return None
        if (width := self._layout.width) > _WIDEST_FOR_ARROW:
            return None
        data = chunk.encode()
        extra = chunk[: chunk.index("\n")].count(delimiter) + 1 - width
        extra = max(extra, 0) if chunk.endswith(delimiter + "\n") else 0
        names = [str(n) for n in range(width + extra)]
        try:
            list(records([chunk[chunk.rfind("\n", 0, -1) + 1 :]], delimiter, 0))
            table = pyarrow.csv.read_csv(
                pa.BufferReader(data),
                pyarrow.csv.ReadOptions(
                    use_threads=False, block_size=len(data) + 1, column_names=names
                ),
                pyarrow.csv.ParseOptions(delimiter=delimiter, newlines_in_values=True),
                pyarrow.csv.ConvertOptions(
                    check_utf8=False, column_types=dict.fromkeys(names, pa.string())
                ),
            )
        except (pa.ArrowInvalid, UnclosedQuote):
            return None
        columns = [column.combine_chunks() for column in table.columns]
        if len(table) != n_lines or any(
            pc.max(pc.binary_length(c)).as_py() for c in columns[width:]
        ):
            return None
        # Blank rows and remarks show in the first cell.
        first = pc.utf8_trim_whitespace(columns[0])
        suspects = pc.or_(pc.equal(first, ""), pc.match_substring_regex(first, "^[#`]"))
        return None if pc.any(suspects).as_py() else pa.concat_arrays(columns[:width])

    def _any_rows(self, chunk: str, line: int, text: Text) -> tuple[pa.Array, NDArray[np.int64]]:
        """The general reading. It takes more lines from `text` if the chunk ends inside quotes."""
        width = self._layout.width
        in_chunk = iter([part + "\n" for part in chunk.split("\n")[:-1]])
        rows, lines = [], []
        try:
            for record in records(chain(in_chunk, iter(text.read, "")), self.delimiter, line):
                cells = record.cells
                if not is_comment(cells) if any(cells) else self._keeps_empty(len(cells)):
                    if len(cells) < width or any(cells[width:]):
                        raise FileProblem(
                            f"{self._path}, line {record.line} has {counted(len(cells), 'cell')}, "
                            f"but the table has {counted(width, 'column')}: "
                            f"{quoted(self.delimiter.join(cells))}. Mend or remove the "
                            "line; if it is the last, the file may be truncated."
                        )
                    rows.append(cells[:width])
                    lines.append(record.line)
                if not length_hint(in_chunk):
                    break
        except UnclosedQuote as error:
            raise error.problem(self._path) from None
        by_column = list(chain.from_iterable(zip(*rows, strict=True)))
        return pa.array(by_column, pa.string()), np.array(lines, np.int64)

    def _keeps_empty(self, n_cells: int) -> bool:
        if n_cells < self._layout.width:
            return False
        if self.empty_rows == "note":
            self._watcher.note(
                f"{self._path} has rows of empty cells, which were skipped as blank lines. If they "
                "are missing predictions, later rows have moved up: pass --on-invalid nan."
            )
        return self.empty_rows == "keep"


def _column(name: str, cells: list[str]) -> Column:
    if cells and not mostly_numbers(cells):
        return Column(name, cells, None)
    return Column(name, cells, np.array([rough_value(cell) for cell in cells]))
