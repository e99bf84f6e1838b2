"""JSON Lines. Python's parser types the first lines, and Arrow's reads the wanted fields."""

from __future__ import annotations

import json
import re
from collections.abc import Container, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.json

from credaluq._files.errors import FileProblem, NoRows, quoted
from credaluq._files.limits import MOST_JSON_VALUES
from credaluq._files.options import Flags
from credaluq._files.rows import Watcher
from credaluq._files.source import Source
from credaluq._files.tables.table import Chunk, Request, Table, as_matrix
from credaluq._files.text.json_types import MIXED, is_numeric, typed, widened
from credaluq._files.text.lines import WINDOWS_NOTE, open_text
from credaluq._interop.arrow import as_numbers, joined
from credaluq._interop.columns import SAMPLE_ROWS, Column

_SAMPLE_BYTES, _SAMPLE_CELLS = 1 << 18, 1 << 21
_BARE = "predictions"  # the name of the one column, where each line is a list


class JsonTable(Table):
    """A JSON object on each line, or a list of numbers."""

    def __init__(self, source: Source, options: Flags, watcher: Watcher) -> None:
        self.source, self._encoding, self._watcher = source, options.encoding, watcher
        rows = self._first_rows()
        if not rows:
            raise NoRows(f"{self.path} is empty.")
        self.is_empty, self._is_bare = False, isinstance(rows[0], list)
        rows = [{_BARE: row} if isinstance(row, list) else row for row in rows]
        self.names = list({name: None for row in rows for name in row})
        rows = rows[: max(2, _SAMPLE_CELLS // max(len(self.names), 1))]
        self._first = [typed([row.get(name) for row in rows]) for name in self.names]
        self.types = [cells.type for cells in self._first]

    def _first_rows(self) -> list[Any]:
        rows: list[Any] = []
        size = 0
        with open_text(self.source, self._encoding) as text:
            while len(rows) < SAMPLE_ROWS and (line := text.read()):
                if not line.isspace():
                    self._check_size(line, text.lines_read)
                    rows.append(self._parsed(line, text.lines_read))
                    size += len(line)
                if size > _SAMPLE_BYTES * (1 if len(rows) >= 8 else 16):
                    break
        return rows

    def _parsed(self, line: bytes | bytearray, number: int) -> Any:
        try:
            row = json.loads(line)
            if isinstance(row, dict) or (isinstance(row, list) and not _holds_records(row)):
                return row
            problem = "it is no object"
        except (ValueError, RecursionError) as error:
            problem = getattr(error, "msg", "it cannot be read")
        raise FileProblem(
            f"{self.path}, line {number} is not one row of JSON Lines ({problem}). Write an "
            "object on each line, as to_json(orient='records', lines=True) does."
        )

    def _check_size(self, lines: bytearray, last: int) -> None:
        """Only a chunk's last line can be much longer than the chunk was meant to be."""
        start = lines.rfind(b"\n", 0, -1) + 1
        if sum(lines.count(mark, start) for mark in b",[{") > MOST_JSON_VALUES:
            raise FileProblem(
                f"{self.path}, line {last} is above the limit of {MOST_JSON_VALUES:,} values. "
                "If it does hold predictions, save them as .npy or safetensors."
            )

    def sample(self, only: Container[int] | None = None) -> list[Column]:
        return [
            Column(name, (), as_numbers(cells) if is_numeric(cells.type) else None)
            for name, cells in zip(self.names, self._first, strict=True)
        ]

    def first_cells(self, position: int) -> pa.Array:
        return self._first[position]

    def forget_sample(self) -> None:
        super().forget_sample()
        self._first = []

    def chunks(self, request: Request, block_bytes: int) -> Iterator[Chunk]:
        fractions = {*request.classes, request.vectors}
        types = {
            self.names[n]: widened(self.types[n]) if n in fractions else self.types[n]
            for n in (*request.classes, *request.cells)
        }
        for name, type_ in types.items():
            if type_ == MIXED:
                raise FileProblem(f"{self.path}: {quoted(name)} holds values of several types.")
        classes, position = [self.names[n] for n in request.classes], 0
        with open_text(self.source, self._encoding) as text:
            line = 1
            while data := text.read(max(block_bytes // 4, 1)):
                self._check_size(data, text.lines_read)
                if not data.isspace():
                    table = self._read(bytes(data), pa.schema(types), line)
                    cells = {n: joined(table[self.names[n]]) for n in request.cells}
                    numbers = np.empty((len(table), 0))
                    if classes:
                        numbers = as_matrix(table.select(classes).combine_chunks().to_batches()[0])
                    yield Chunk(numbers, cells, text.position() - position)
                    position = text.position()
                line = text.lines_read + 1
            if text.guessed_windows:
                self._watcher.note(WINDOWS_NOTE)

    def _read(self, data: bytes, schema: pa.Schema, first_line: int) -> pa.Table:
        try:
            return self._read_by_arrow(data, schema)
        except (ValueError, TypeError, OverflowError, RecursionError, pa.ArrowException) as error:
            detail = re.sub(r"^JSON parse error: | in row \d+$", "", str(error))[:200].rstrip(".")
        lines = data.splitlines(keepends=True)
        if len(lines) > 1:
            # Arrow counts rows and not lines, so halving finds the first bad one.
            half = len(lines) // 2
            for start, part in ((0, lines[:half]), (half, lines[half:])):
                if not (joined_lines := b"".join(part)).isspace():
                    self._read(joined_lines, schema, first_line + start)
        self._parsed(lines[0], first_line)
        raise FileProblem(f"{self.path}, line {first_line} is not like the first lines: {detail}.")

    def _read_by_arrow(self, data: bytes, schema: pa.Schema) -> pa.Table:
        rows = list(filter(None, map(bytes.strip, data.splitlines())))
        if self._is_bare:
            rows = [b'{"%s":%s}' % (_BARE.encode(), row) for row in rows]
            data = b"\n".join(rows)
        # Arrow's reader can crash on a value that is no object.
        if not all(row.startswith(b"{") for row in rows):
            raise ValueError("it is no object")
        try:
            table = pyarrow.json.read_json(
                pa.BufferReader(data),
                pyarrow.json.ReadOptions(use_threads=False, block_size=len(data) + 1),
                pyarrow.json.ParseOptions(schema, unexpected_field_behavior="ignore"),
            )
        except pa.ArrowException:
            # Python writes these words, which are no JSON. Some versions of Arrow refuse them.
            if b"NaN" not in data and b"Infinity" not in data:
                raise
            table = pa.Table.from_pylist([json.loads(row) for row in rows], schema)
        if len(table) != len(rows):
            raise ValueError("it is not one object")
        return table

    def place(self, row: int) -> str:
        """It reads the file again, so it is for errors only."""
        with open_text(self.source, self._encoding) as text:
            first = 1
            while data := text.read(1 << 22):
                lines = [n for n, line in enumerate(data.splitlines(), first) if line.strip()]
                if row < len(lines):
                    return f"{self.path}, line {lines[row]}"
                row, first = row - len(lines), text.lines_read + 1
        return self.path


def _holds_records(row: list[Any]) -> bool:
    """Whether a list is a whole table, and not one row's labels with their scores."""
    return bool(row) and isinstance(row[0], dict) and set(row[0]) != {"label", "score"}
