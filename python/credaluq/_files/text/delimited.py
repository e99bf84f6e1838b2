"""CSV and TSV files."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import suppress
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from credaluq._files.errors import FileProblem, quoted
from credaluq._files.options import Flags
from credaluq._files.rows import Watcher
from credaluq._files.source import Source
from credaluq._files.tables.table import Chunk, Request, Table, as_matrix
from credaluq._files.tables.vector_text import is_vector
from credaluq._files.text.cells import Cells, split_any, split_plainly
from credaluq._files.text.dialect import find_layout
from credaluq._files.text.lines import WINDOWS_NOTE, Text, open_text
from credaluq._files.text.numbers import (
    BadNumber,
    NumberParser,
    is_number,
    mostly_numbers,
    rough_value,
)
from credaluq._files.text.totals import Totals
from credaluq._interop.columns import Column

_Lines = NDArray[np.int64]


class TextTable(Table):
    """A table whose cells are text. One that may hold no numbers needs a `known` column name."""

    has_types = False

    def __init__(
        self,
        source: Source,
        options: Flags,
        watcher: Watcher,
        known: Callable[[str], bool] | None = None,
    ) -> None:
        self.source, self._options, self._watcher = source, options, watcher
        self._layout = layout = find_layout(source, options, known)
        if layout.guess:
            watcher.note(layout.guess)
        self.has_header, self.is_empty = layout.names is not None, layout.is_empty
        self.names = layout.names or [str(n) for n in range(layout.width)]
        self.types = [pa.string()] * layout.width
        # pandas writes a row of NaN as nothing but delimiters, and a spreadsheet a blank line.
        self._empty_rows: Literal["skip", "note", "keep"] = "skip"

    def sample(self, only: Container[int] | None = None) -> list[Column]:
        by_column = list(zip(*self._layout.sample, strict=True)) or [()] * len(self.names)
        return [
            _column(name, by_column[n]) if only is None or n in only else Column(name, (), None)
            for n, name in enumerate(self.names)
        ]

    def first_cells(self, position: int) -> pa.Array:
        return pa.array([row[position] for row in self._layout.sample], pa.string())

    def forget_sample(self) -> None:
        super().forget_sample()
        self._layout.sample.clear()

    def chunks(self, request: Request, block_bytes: int) -> Iterator[Chunk]:
        # Any other column, such as an id or an index, would show that the row is an instance.
        if len(request.classes) + (request.vectors is not None) == len(self.names):
            self._empty_rows = "keep" if self._options.on_invalid == "nan" else "note"
        totals = Totals(self.path, len(request.classes))
        # Text exists several times over while it is parsed.
        for chunk, lines in self._rows(request.classes, request.cells, max(block_bytes // 4, 1)):
            if request.classes:
                totals.add(chunk.numbers, chunk.cells.values(), lines)
            cells = {n: pc.utf8_trim_whitespace(chunk.cells[n]) for n in request.cells}
            yield chunk._replace(cells=cells)
        totals.finish(self._watcher)

    def place(self, row: int) -> str:
        """It reads the file again, so it is for errors only."""
        for _, lines in self._rows((), (), 1 << 22):
            if row < len(lines):
                return f"{self.path}, line {lines[row]}"
            row -= len(lines)
        return self.path

    def _rows(
        self, classes: Sequence[int], wanted: Sequence[int], size: int
    ) -> Iterator[tuple[Chunk, _Lines]]:
        """Every row that is not blank. Beside classes, all other columns come as text."""
        layout, floats = self._layout, set(classes)
        others = sorted({*wanted, *(set(range(layout.width)) - floats if classes else ())})
        parser = NumberParser(self._options.decimal, layout.delimiter)
        is_direct = bool(classes) and floats.isdisjoint(wanted)
        with open_text(self.source, self._options.encoding) as text:
            while text.lines_read < layout.lines_above and text.read():
                pass
            position, line = 0, text.lines_read + 1
            while data := text.read(size):
                lines = np.arange(line, text.lines_read + 1)
                columns = None
                if is_direct and parser.takes_points():
                    columns = split_plainly(data, len(lines), layout, floats)
                if columns is not None:
                    parser.saw_plain(data)
                    batch = pa.record_batch([columns[n] for n in classes], [""] * len(classes))
                    numbers, cells = as_matrix(batch), {n: columns[n] for n in others}
                else:
                    split = self._split(data, lines, text)
                    numbers, lines = self._numbers(split, classes, parser), split.lines
                    cells = {n: split.columns([n]) for n in others}
                if len(lines):
                    yield Chunk(numbers, cells, text.position() - position), lines
                    position = text.position()
                line = text.lines_read + 1
            if text.guessed_windows:
                self._watcher.note(WINDOWS_NOTE)

    def _split(self, data: bytearray, lines: _Lines, text: Text) -> Cells:
        if (columns := split_plainly(data, len(lines), self._layout)) is not None:
            return Cells(pa.concat_arrays(columns), lines)
        return split_any(data, int(lines[0]), text, self._layout, self._keeps_empty)

    def _numbers(
        self, split: Cells, classes: Sequence[int], parser: NumberParser
    ) -> NDArray[np.float64]:
        if not (classes and len(split.lines)):
            return np.empty((len(split.lines), len(classes)))
        cells = split.columns(classes)
        try:
            return np.ascontiguousarray(parser.parse(cells).reshape(len(classes), -1).T)
        except BadNumber as error:
            column, row = divmod(error.position, len(split.lines))
            raise FileProblem(
                f"{self.path}, line {split.lines[row]}, column "
                f"{quoted(self.names[classes[column]])}: "
                f"{quoted(cells[error.position].as_py().strip())} {error.problem}"
            ) from None

    def _keeps_empty(self) -> bool:
        if self._empty_rows == "note":
            self._watcher.note(
                f"{self.path} has rows of empty cells, which were skipped as blank lines. If they "
                "are missing predictions, later rows have moved up: pass --on-invalid nan."
            )
        return self._empty_rows == "keep"


def _column(name: str, cells: Sequence[str]) -> Column:
    if cells and is_number(cells[0]):
        with suppress(ValueError):
            return Column(name, (), np.array(cells, np.float64))
    if cells and (is_vector(cells[0]) or not mostly_numbers(cells)):
        return Column(name, (), None)
    return Column(name, (), np.array([rough_value(cell) for cell in cells]))
