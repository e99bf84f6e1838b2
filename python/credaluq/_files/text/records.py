"""Splitting lines into records."""

from __future__ import annotations

import csv
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from credaluq._files.errors import FileProblem
from credaluq._files.limits import LONGEST_LINE, MOST_CELLS
from credaluq._set.axes import MOST_CLASSES

_UNCLOSED = "a cell opens a quote and does not close it, or is too long. The file may be truncated."
TOO_WIDE = (
    f"there are too many cells. The limit is {MOST_CLASSES:,} classes; check the delimiter and "
    "the line ends."
)


class Record(NamedTuple):
    """One row of a table, with its cells trimmed."""

    line: int
    cells: list[str]


class BadRecord(Exception):
    """The record that starts on this line cannot be split."""

    def __init__(self, line: int, reason: str) -> None:
        self.line, self.reason = line, reason

    def problem(self, path: str) -> FileProblem:
        """The same, for the user."""
        return FileProblem(f"{path}, line {self.line}: {self.reason}")


def records(lines: Iterable[str], delimiter: str, first_line: int) -> Iterator[Record]:
    """Every record, blank ones too. Raises `BadRecord` rather than swallow rows."""
    ended, line, length, delimiters = False, first_line, 0, 0

    def watched() -> Iterator[str]:
        nonlocal ended, length, delimiters
        for text in lines:
            length += len(text)
            # Counted before they are split, since a cell takes many times the room of its text.
            if length > MOST_CELLS:
                delimiters += _count(text, delimiter)
                if delimiters >= MOST_CELLS or length > LONGEST_LINE:
                    raise BadRecord(line, TOO_WIDE if length == len(text) else _UNCLOSED)
            yield text
        ended = True

    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE))
    reader = csv.reader(watched(), delimiter=delimiter, skipinitialspace=True)
    try:
        for cells in reader:
            # A record that needed a line after the last one was still inside quotes.
            if ended:
                raise BadRecord(line, _UNCLOSED)
            yield Record(line, [cell.strip() for cell in cells])
            line, length, delimiters = first_line + reader.line_num, 0, 0
    except csv.Error as error:
        raise BadRecord(line, _UNCLOSED) from error


def _count(line: str, delimiter: str) -> int:
    return len(line.split(None, MOST_CELLS)) if delimiter == " " else line.count(delimiter)
