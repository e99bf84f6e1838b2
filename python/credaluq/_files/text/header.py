"""Telling a text table's header from its titles, remarks and rows."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from itertools import islice

from credaluq._files.errors import FileProblem, quoted
from credaluq._files.tables.vector_text import is_vector
from credaluq._files.text.numbers import (
    is_integer,
    is_missing,
    is_number,
    mostly_numbers,
    rough_value,
)
from credaluq._files.text.records import Record
from credaluq._interop.columns import folded


def is_comment(cells: list[str]) -> bool:
    """Whether a record is a remark or a Markdown fence, and not a row."""
    if len(cells) == 1:
        return cells[0].startswith(("#", "```")) and not cells[0][1:2].isdigit()
    return (cells[0] == "#" or cells[0].startswith("# ")) and not is_row(cells)


def find_header(path: str, found: list[Record], least: int) -> tuple[Record | None, str | None]:
    """The header, or None if there is none; and a note if that is a guess."""
    data = [r for r in found if is_row(r.cells, least) and not is_comment(r.cells)]
    if not data:
        return max(found, key=lambda record: _filled(record.cells)), None
    width = usual([_filled(record.cells) for record in data])
    first, *rest = [record for record in data if _filled(record.cells) == width]
    rest = rest or [first]
    numeric = [c for c in range(width) if mostly_numbers([record.cells[c] for record in rest])]

    above = [record for record in found if record.line < first.line]
    candidates = [record for record in above if _could_name(record.cells, numeric, width)]
    has_names = any(map(_is_reserved, first.cells)) and _could_name(first.cells, numeric, width)
    if has_names or (len(numeric) > 2 and _numbers_the_classes(first, rest, numeric)):
        candidates.append(first)
    preferences: tuple[Callable[[list[str]], bool], ...] = (
        lambda cells: not cells[0].startswith("#"),
        lambda cells: len({cell for cell in cells if cell}) == sum(map(bool, cells)),
        lambda cells: any(map(_is_reserved, cells)),
        lambda cells: width > 2 or _filled(cells) > 1,  # else any title could name one column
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
        and (not fractions or any(map(_is_reserved, cells)))
    )


def column_names(cells: list[str], rows: list[list[str]]) -> list[str]:
    """The names in a header, with an empty one for row names that it leaves out."""
    names = cells[: _filled(cells)]
    if names[0].startswith("# ") or names[0] == "#":  # np.savetxt writes its header as a remark
        first = names[0][1:].strip()
        names = [first, *names[1:]] if first or not _shorter(names, rows) else names[1:]
    row_names = [cells[0] for cells in rows]
    if (
        rows
        and usual([_filled(cells) for cells in rows]) == len(names) + 1
        and len(set(row_names)) == len(rows)
        and all(is_integer(name) or not is_number(name) for name in row_names)
    ):
        names = ["", *names]
    return names or [""]


def _shorter(names: list[str], rows: list[list[str]]) -> bool:
    return bool(rows) and _filled(rows[0]) < len(names)


def _is_reserved(name: str) -> bool:
    """Whether only a header would hold this word."""
    return folded(name) in ("id", "member", "label")


def is_row(cells: list[str], least: int = 2) -> bool:
    """Whether a record has so many numbers, or a vector."""
    if len(list(islice(filter(is_number, cells), least))) == least:
        return True
    # Under a wrong delimiter, a whole line of numbers looks like a vector without brackets.
    return any(is_vector(cell) and (len(cells) > 1 or cell[-1] in "])}") for cell in cells)


def _filled(cells: list[str]) -> int:
    """A record's width without the empty cells at its end."""
    return max((n + 1 for n, cell in enumerate(cells) if cell), default=0)


def usual(widths: list[int]) -> int:
    """The most common width, and the larger of a tie."""
    counts = Counter(widths)
    return max(counts, key=lambda width: (counts[width], width))
