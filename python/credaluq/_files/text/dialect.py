"""Finding the table in a text file: its delimiter, its header, and where its rows begin."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass

from credaluq._files.errors import FileProblem, NoRows
from credaluq._files.limits import MOST_CELLS
from credaluq._files.options import Flags
from credaluq._files.source import Source
from credaluq._files.tables.vector_text import is_vector
from credaluq._files.text.header import column_names, find_header, is_comment, is_row, usual
from credaluq._files.text.lines import Text, open_text
from credaluq._files.text.numbers import (
    is_number,
)
from credaluq._files.text.records import TOO_WIDE, BadRecord, Record, records
from credaluq._interop.columns import SAMPLE_ROWS, is_id, is_label
from credaluq._set.axes import MOST_CLASSES

# In order of preference: decimal commas make a comma look like a delimiter, never the reverse.
_DELIMITERS = "\t;|,"
_SAMPLE_CHARACTERS, _MOST_SAMPLE_CHARACTERS = 1 << 18, 1 << 24
_SNIFFED_RECORDS = 60


@dataclass(frozen=True)
class Dialect:
    """How a text file holds its table."""

    delimiter: str
    names: list[str] | None  # None without a header; "" for a column without a name
    width: int
    lines_above: int  # the lines before the first row: titles, blank lines and the header
    sample: list[list[str]]  # the first rows, each `width` cells long
    is_empty: bool
    guess: str | None = None  # what to tell the user, where the file did not make it certain


def find_layout(
    source: Source, options: Flags, known: Callable[[str], bool] | None = None
) -> Dialect:
    """Work out a file's layout from its first lines.

    The rows of numbers give it away. A table that may have none needs a `known` column name.
    """
    path, least = source.path, 1 if options.binary else 2
    with open_text(source, options.encoding) as text:
        lines = _first_lines(text, options)
    if any(line.count("\0") > len(line) / 4 or "\x01" in line for line in lines[:2]):
        raise FileProblem(
            f"{path} is not text. credaluq reads .npy, .npz, .safetensors, Parquet, CSV, TSV and "
            "JSON Lines."
        )
    hint = re.fullmatch(r'"?sep=(.)"?\n', lines[0]) if lines else None
    skipped = max((options.header_line or 1) - 1, 1 if hint else 0)
    lines = lines[skipped:]
    delimiter = options.delimiter or (hint[1] if hint else _find_delimiter(lines, known, least))
    if delimiter == '"':
        raise FileProblem(f"{path}, line 1: a quote cannot be the delimiter. Pass --delimiter.")
    found, bad = _sample(lines, delimiter, skipped + 1)
    # The sample may end inside a quote. Reading the rows reports one that never closes.
    if bad and (not found or bad.reason == TOO_WIDE):
        raise bad.problem(path)
    if not found:
        raise NoRows(f"{path} is empty{' from that line on' if options.header_line else ''}.")

    guess = None
    if options.header_line is not None:
        header = found[0] if options.header_line else None
    elif known is not None:
        header = next((r for r in found[:_SNIFFED_RECORDS] if any(map(known, r.cells))), None)
    else:
        header, guess = find_header(path, found[:_SNIFFED_RECORDS], least)
    rows = [r.cells for r in found if header is None or r.line > header.line]
    rows = [cells for cells in rows if not is_comment(cells)]
    names = None if header is None else column_names(header.cells, rows)
    width = len(names) if names else usual([len(cells) for cells in rows] or [1])
    # The rows begin after the header's last line, which is not its first if a name has a break.
    above = skipped if header is None else header.line + "".join(header.cells).count("\n")
    sample = [(cells + [""] * width)[:width] for cells in rows]
    is_empty = len(lines) < _SNIFFED_RECORDS and not any(map(str.strip, lines[above - skipped :]))
    return Dialect(delimiter, names, width, above, sample, is_empty, guess)


def _first_lines(text: Text, options: Flags) -> list[str]:
    lines: list[str] = []
    size, header_line = 0, options.header_line or 0
    while len(lines) < header_line + SAMPLE_ROWS and (line := text.line()):
        if len(line) > MOST_CLASSES and len(lines) >= header_line - 1 and size < MOST_CLASSES:
            _check_width(text, line, options)
        lines.append(line)
        size += len(line)
        enough = 1 if size > _MOST_SAMPLE_CHARACTERS else 8
        if size > _SAMPLE_CHARACTERS and len(lines) > header_line + enough:
            break
    return lines


def _check_width(text: Text, line: str, options: Flags) -> None:
    """Refuse too many classes from the first long line, since sniffing them would take minutes."""
    marks = options.delimiter or _DELIMITERS + " "
    delimiter = next((mark for mark in marks if 2 * line.count(mark) >= MOST_CLASSES), None)
    if delimiter is None or options.class_columns or options.key:
        return
    cells = line.split(None if delimiter == " " else delimiter, MOST_CELLS)
    ends = (cell.strip(' "\n') for cell in cells[:512] + cells[512:][-512:])
    others = sum(not n or is_id(n) or is_label(n) or n.casefold() == "member" for n in ends)
    if len(cells) - others - bool(options.id) - bool(options.member) > MOST_CLASSES:
        raise BadRecord(text.lines_read, TOO_WIDE).problem(text.path)


def _sample(
    lines: list[str], delimiter: str, first_line: int
) -> tuple[list[Record], BadRecord | None]:
    found = []
    try:
        for record in records(lines, delimiter, first_line):
            if any(record.cells):
                found.append(record)
    except BadRecord as bad:
        return found, bad
    return found, None


def _find_delimiter(lines: list[str], known: Callable[[str], bool] | None, least: int) -> str:
    def merit(delimiter: str) -> tuple[bool, bool, int, int]:
        rows = [record.cells for record in _sample(lines[:_SNIFFED_RECORDS], delimiter, 1)[0]]
        if known is not None:
            return any(known(cell) for cells in rows for cell in cells), False, 0, 0
        data = [n for n, cells in enumerate(rows) if is_row(cells, least)]
        if not data:
            return False, False, 0, max(map(len, rows), default=0)
        fits_header = abs(len(rows[max(data[0] - 1, 0)]) - len(rows[data[0]])) <= 1
        if least == 1 and not is_row(rows[max(data[0] - 1, 0)], least):
            # A decimal comma in a lone column is no delimiter.
            fits_header = fits_header and (delimiter != "," or len(rows[data[0] - 1]) > 1)
        return True, fits_header, sum(_count_numbers(rows[n]) for n in data), 0

    best = max(_DELIMITERS, key=merit)
    return " " if known is None and not merit(best)[0] and merit(" ")[0] else best


def _count_numbers(cells: list[str]) -> int:
    """A vector counts as two, unless it is all there is: it may be a line of a longer cell."""
    return sum(is_number(cell) or 2 * (len(cells) > 1 and is_vector(cell)) for cell in cells)
