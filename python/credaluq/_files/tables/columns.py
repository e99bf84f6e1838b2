"""Finding a table's columns by name, and those that tell its rows apart."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from contextlib import suppress

import pyarrow as pa

from credaluq._files.cells import as_text, is_plain
from credaluq._files.errors import FileProblem, listed, quoted
from credaluq._files.tables.table import Table
from credaluq._files.tables.vector_text import is_vector
from credaluq._interop.columns import Column, folded, is_id, is_index, is_label, is_truth


def find_column(table: Table, wanted: str) -> int | None:
    """The column of this name. Case counts only where it tells two columns apart."""
    names, exact, loose = table.names, wanted.strip(), folded(wanted)
    found = [n for n, name in enumerate(names) if name.strip() == exact]
    found = found or [n for n, name in enumerate(table.folded_names) if name == loose]
    if len(found) > 1:
        raise FileProblem(
            f"{table.path} has more than one column named {quoted(wanted)}. Rename one."
        )
    if not found and loose == "index":
        return next((n for n, name in enumerate(names) if is_index(n, name)), None)
    return found[0] if found else None


def require_column(table: Table, wanted: str, flag: str) -> int:
    """The column that a flag names."""
    found = find_column(table, wanted)
    if found is None:
        raise FileProblem(
            f"{table.path} has no column {quoted(wanted)} ({flag}). It has {listed(table.names)}."
        )
    return found


def first_text(table: Table, position: int) -> list[str]:
    """A column's first cells as text. There are none if they cannot be read so."""
    if is_plain(table.types[position]):
        with suppress(FileProblem, pa.ArrowException):
            return [cell or "" for cell in as_text(table.first_cells(position)).to_pylist()]
    return []


def find_id(table: Table, columns: Sequence[Column], wanted: str | None) -> int | None:
    """The column of ids: the one asked for, one named `id`, or an index of text."""
    if wanted is not None:
        return require_column(table, wanted, "--id") if wanted else None
    found = find_column(table, "id")
    if found is not None:
        return found
    indexes = [n for n, c in enumerate(columns) if c.numbers is None and is_index(n, c.name)]
    if len(indexes) == 1 and any(first_text(table, indexes[0])):
        others = (n for n, name in enumerate(table.names) if n != indexes[0] and is_index(n, name))
        return indexes[0] if next(others, None) is None else None
    return None


def find_landmarks(
    table: Table, columns: Sequence[Column], unused: Sequence[int], classes: Collection[str]
) -> dict[str, int]:
    """The columns that should be the same in every member's file, if rows match by position."""
    class_names = set(map(folded, classes))
    found: dict[str, int] = {}
    for n in unused:
        column = columns[n]
        is_key = is_id(folded(column.name)) or is_index(n, column.name)
        if column.numbers is None:
            text = first_text(table, n)
        else:
            text = [f"{x:.17g}" for x in column.numbers] if is_key or column.is_whole else []
        # A list, such as the labels beside a member's scores, is that member's own.
        if not text or (not is_key and (text[0].startswith("[") or is_vector(text[0]))):
            continue
        cells = set(map(folded, text))
        # A few repeats are allowed: a list of file names often has some.
        distinct = len(cells) >= max(2, 0.9 * len(text)) and not cells <= class_names
        if is_index(n, column.name):
            found.setdefault("index", n)
        elif is_key or (is_truth(column.name) if is_label(column.name) else distinct):
            found[folded(column.name)] = n
    return found
