"""CSV and TSV files of predictions."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from credaluq._files.errors import FileProblem, quoted
from credaluq._files.options import Flags
from credaluq._files.rows import Reader, Rows, Watcher
from credaluq._files.tables.columns import assign_roles
from credaluq._files.text.cells import TextTable
from credaluq._files.text.numbers import BadNumber, NumberParser
from credaluq._files.text.totals import Totals


class DelimitedReader(Reader):
    """A table with a column for each class."""

    def __init__(self, path: str, options: Flags, watcher: Watcher) -> None:
        self.path = path
        self._decimal, self._watcher = options.decimal, watcher
        self._table = TextTable(path, options, watcher)
        self._roles = roles = assign_roles(path, self._table.columns, options, watcher)
        self._table.columns.clear()
        self._others = sorted(set(range(len(self._table.names))) - set(roles.classes))
        if not self._others:  # else an id or an index would show that the row is an instance
            self._table.empty_rows = "keep" if options.on_invalid == "nan" else "note"
        self.dtype = np.dtype(np.float64)
        self.n_classes = len(roles.classes)
        if self._table.has_header:
            self.classes = tuple(self._table.names[n] for n in roles.classes)
        self.id_name = roles.id_name
        self.has_member_column = roles.member is not None
        self.landmarks = tuple(roles.landmarks)

    def batches(self, block_bytes: int) -> Iterator[Rows]:
        roles, parser = self._roles, NumberParser(self._decimal, self._table.delimiter)
        totals = Totals(self.path, self.n_classes)
        # Text exists several times over while it is parsed.
        for chunk in self._table.chunks(max(block_bytes // 4, 1)):
            cells, lines = chunk.columns(roles.classes), chunk.lines
            try:
                values = parser.parse(cells).reshape(self.n_classes, -1).T
            except BadNumber as error:
                column, row = divmod(error.position, len(lines))
                raise FileProblem(
                    f"{self.path}, line {lines[row]}, column "
                    f"{quoted(self._table.names[roles.classes[column]])}: "
                    f"{quoted(cells[error.position].as_py().strip())} {error.problem}"
                ) from None
            totals.add(values, chunk.columns(self._others) if self._others else None, lines)
            yield Rows(
                np.ascontiguousarray(values / 100 if roles.percent else values),
                chunk.size,
                chunk.trimmed(roles.id),
                chunk.trimmed(roles.member),
                {name: chunk.trimmed(n) for name, n in roles.landmarks.items()},
            )
        totals.finish(self._watcher)

    def place(self, row: int) -> str:
        return f"{self.path}, line {self._table.line_of(row)}"
