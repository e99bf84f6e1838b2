"""Finding the table in a text file: its delimiter, its header, and where its rows begin."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice

from credaluq._files.errors import FileProblem, quoted
from credaluq._files.options import Flags
from credaluq._files.tables.columns import SAMPLE_ROWS, is_reserved
from credaluq._files.text.numbers import (
    is_integer,
    is_missing,
    is_number,
    mostly_numbers,
    rough_value,
)
from credaluq._files.text.records import Record, Text, UnclosedQuote, open_text, records

# In order of preference: decimal commas make a comma look like a delimiter, never the reverse.
_DELIMITERS = "\t;|,"
_SAMPLE_CHARACTERS = 1 << 18
_SNIFFED_RECORDS = 60


@dataclass(frozen=True)
class Dialect:
    """How a text file holds its table."""

    delimiter: str
    names: list[str] | None  # None without a header; "" for a column without a name
    width: int
    lines_above: int  # the lines before the first row: titles, blank lines and the header
    sample: list[list[str]]  # the first rows, each `width` cells long
    guess: str | None = None  # what to tell the user, where the file did not make it certain


def find_layout(path: str, options: Flags, known: Callable[[str], bool] | None = None) -> Dialect:
    """Work out a file's layout from its first lines.

    The rows of numbers give it away. A table that may have none needs a `known` column name.
    """
    with open_text(path, options.encoding) as text:
        lines = _first_lines(text, options.header_line or 0)
    if any(line.count("\0") > len(line) / 4 or "\x01" in line for line in lines[:2]):
        raise FileProblem(
            f"{path} is not text. credaluq reads .npy, .npz, .safetensors, Parquet, CSV and TSV."
        )
    hint = re.fullmatch(r'"?sep=(.)"?\n', lines[0]) if lines else None
    skipped = max((options.header_line or 1) - 1, 1 if hint else 0)
    lines = lines[skipped:]
    delimiter = options.delimiter or (hint[1] if hint else _find_delimiter(lines, known))
    if delimiter == '"':
        raise FileProblem(f"{path}, line 1: a quote cannot be the delimiter. Pass --delimiter.")
    found = _sample(lines, delimiter, skipped + 1)
    if not found:
        raise FileProblem(f"{path} is empty{' from that line on' if options.header_line else ''}.")

    guess = None
    if options.header_line is not None:
        header = found[0] if options.header_line else None
    elif known is not None:
        header = next((r for r in found[:_SNIFFED_RECORDS] if any(map(known, r.cells))), None)
    else:
        header, guess = _find_header(path, found[:_SNIFFED_RECORDS])
    rows = [r.cells for r in found if header is None or r.line > header.line]
    rows = [cells for cells in rows if not is_comment(cells)]
    names = None if header is None else _names(header.cells, rows)
    width = len(names) if names else _usual([len(cells) for cells in rows] or [1])
    # The rows begin after the header's last line, which is not its first if a name has a break.
    above = skipped if header is None else header.line + "".join(header.cells).count("\n")
    sample = [(cells + [""] * width)[:width] for cells in rows]
    return Dialect(delimiter, names, width, above, sample, guess)


def is_comment(cells: list[str]) -> bool:
    """Whether a record is a remark or a Markdown fence, and not a row."""
    if len(cells) == 1:
        return cells[0].startswith(("#", "```")) and not cells[0][1:2].isdigit()
    return (cells[0] == "#" or cells[0].startswith("# ")) and not _is_row(cells)


def _first_lines(text: Text, header_line: int) -> list[str]:
    lines: list[str] = []
    size = 0
    while len(lines) < header_line + SAMPLE_ROWS and (line := text.read()):
        lines.append(line)
        size += len(line)
        if size > _SAMPLE_CHARACTERS and len(lines) > header_line + 8:
            break
    return lines


def _sample(lines: list[str], delimiter: str, first_line: int) -> list[Record]:
    found = []
    try:
        for record in records(lines, delimiter, first_line):
            if any(record.cells):
                found.append(record)
    except UnclosedQuote:
        pass  # The sample may end inside a quote. Reading the rows reports one that never closes.
    return found


def _find_delimiter(lines: list[str], known: Callable[[str], bool] | None) -> str:
    def merit(delimiter: str) -> tuple[bool, bool, int, int]:
        rows = [record.cells for record in _sample(lines[:_SNIFFED_RECORDS], delimiter, 1)]
        if known is not None:
            return any(known(cell) for cells in rows for cell in cells), False, 0, 0
        data = [n for n, cells in enumerate(rows) if _is_row(cells)]
        if not data:
            return False, False, 0, max(map(len, rows), default=0)
        fits_header = abs(len(rows[max(data[0] - 1, 0)]) - len(rows[data[0]])) <= 1
        return True, fits_header, sum(is_number(cell) for n in data for cell in rows[n]), 0

    best = max(_DELIMITERS, key=merit)
    return " " if known is None and not merit(best)[0] and merit(" ")[0] else best


def _find_header(path: str, found: list[Record]) -> tuple[Record | None, str | None]:
    """The header, or None if there is none; and a note if that is a guess."""
    data = [r for r in found if _is_row(r.cells) and not is_comment(r.cells)]
    if not data:
        return max(found, key=lambda record: _filled(record.cells)), None
    width = _usual([_filled(record.cells) for record in data])
    first, *rest = [record for record in data if _filled(record.cells) == width]
    rest = rest or [first]
    numeric = [c for c in range(width) if mostly_numbers([record.cells[c] for record in rest])]

    above = [record for record in found if record.line < first.line]
    candidates = [record for record in above if _could_name(record.cells, numeric, width)]
    has_names = any(map(is_reserved, first.cells)) and _could_name(first.cells, numeric, width)
    if has_names or (len(numeric) > 2 and _numbers_the_classes(first, rest, numeric)):
        candidates.append(first)
    preferences: tuple[Callable[[list[str]], bool], ...] = (
        lambda cells: not cells[0].startswith("#"),
        lambda cells: len({cell for cell in cells if cell}) == sum(map(bool, cells)),
        lambda cells: any(map(is_reserved, cells)),
    )
    for preferred in preferences:
        candidates = [record for record in candidates if preferred(record.cells)] or candidates
    if len(candidates) > 1:
        raise FileProblem(
            f"{path}: line {candidates[0].line} and line {candidates[1].line} both look like the "
            "header. Name the one that is with --header-line, and keep only rows below it."
        )
    if candidates:
        return candidates[0], None
    return _first_row_as_header(path, above, first, rest, numeric)


def _first_row_as_header(
    path: str, above: list[Record], first: Record, rest: list[Record], numeric: list[int]
) -> tuple[Record | None, str | None]:
    """Decide whether a row of numbers, with no header above it, names the columns."""
    named = [first.cells[c] for c in numeric]
    could_name = _could_name(first.cells, numeric, _filled(first.cells))
    if could_name and not all(is_number(cell) or is_missing(cell) for cell in named):
        return first, None
    if could_name and not first.cells[0] and all(record.cells[0] for record in rest):
        return first, None
    if _numbers_the_classes(first, rest, numeric):
        guess = f"Line {first.line} was read as the header. If it is a row, pass --header-line 0."
        return first, guess
    titles = [record for record in above if not is_comment(record.cells)]
    values = [rough_value(cell) for cell in named]
    if (could_name and len(set(named)) == len(named)) or _counts_up(values):
        raise FileProblem(
            f"{path}, line {first.line}: these numbers may name the classes or be a row. "
            f"Pass --header-line {first.line} if they name them, or --header-line 0 if not."
        )
    if titles:
        raise FileProblem(
            f"{path}, line {titles[-1].line}: {quoted(' '.join(titles[-1].cells))} does not name "
            f"each of the {_filled(first.cells)} columns of line {first.line}. Mend the header, "
            "or say how to read the file with --header-line and --delimiter."
        )
    return None, "A table has no header, so its columns are numbered from 0."


def _numbers_the_classes(first: Record, rest: list[Record], numeric: list[int]) -> bool:
    """Whether a record is 0, 1, 2, ..., as pandas names columns, above rows of fractions."""
    named = [first.cells[c] for c in numeric if first.cells[c]]
    return (
        all(map(is_integer, named))
        and _counts_up([float(cell) for cell in named])
        and not any(all(is_integer(record.cells[c]) for c in numeric) for record in rest)
    )


def _counts_up(values: list[float]) -> bool:
    return len(values) > 1 and any(values == list(range(s, s + len(values))) for s in (0, 1))


def _could_name(cells: list[str], numeric: list[int], width: int) -> bool:
    # pandas leaves the first name empty, and R leaves it out.
    names = ([""] * (_filled(cells) == width - 1) + cells + [""] * width)[:width]
    named = [names[c] for c in numeric if c or names[c]]
    fractions = any(is_number(name) and not is_integer(name) for name in named)
    return (
        _filled(cells) >= width - 1
        and all(named)
        and not all(map(is_missing, named or ["name"]))
        and (not fractions or any(map(is_reserved, cells)))
    )


def _names(cells: list[str], rows: list[list[str]]) -> list[str]:
    names = cells[: _filled(cells)]
    if names[0].startswith("# ") or names[0] == "#":  # np.savetxt writes its header as a remark
        first = names[0][1:].strip()
        names = [first, *names[1:]] if first or not _shorter(names, rows) else names[1:]
    row_names = [cells[0] for cells in rows]
    if (
        rows
        and _usual([_filled(cells) for cells in rows]) == len(names) + 1
        and len(set(row_names)) == len(rows)
        and all(is_integer(name) or not is_number(name) for name in row_names)
    ):
        names = ["", *names]
    return names or [""]


def _shorter(names: list[str], rows: list[list[str]]) -> bool:
    return bool(rows) and _filled(rows[0]) < len(names)


def _is_row(cells: list[str]) -> bool:
    return len(list(islice(filter(is_number, cells), 2))) == 2


def _filled(cells: list[str]) -> int:
    """A record's width without the empty cells at its end."""
    return max((n + 1 for n, cell in enumerate(cells) if cell), default=0)


def _usual(widths: list[int]) -> int:
    counts = Counter(widths)
    return max(counts, key=lambda width: (counts[width], width))
