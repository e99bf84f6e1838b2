"""Reading labels from an array, a table's column, or a folder of parts."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import accumulate
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from credaluq._files.arrays.stored import Wanted
from credaluq._files.cells import as_text, is_plain
from credaluq._files.errors import FileProblem, NoRows, blaming, listed, quoted
from credaluq._files.inputs import ARRAY_FORMATS, format_of, open_table
from credaluq._files.labels import Labels
from credaluq._files.match.ids import comparable
from credaluq._files.match.parts import name_of
from credaluq._files.options import Flags
from credaluq._files.rows import BLOCK_BYTES, Watcher, rows_per_block
from credaluq._files.source import Source
from credaluq._files.tables.columns import find_column, find_id, require_column
from credaluq._files.tables.table import Request, Table
from credaluq._interop.columns import folded, is_index, is_label, is_truth


class _Part(NamedTuple):
    columns: list[pa.Array]  # the labels, and the ids if there are any
    place: Callable[[int], str]


def read_labels(
    paths: Sequence[str], key: str | None, ignored: str | None, options: Flags, watcher: Watcher
) -> Labels:
    """The labels of these files, end to end."""
    name, sources, parts = name_of(paths), [Source(path) for path in paths], []
    for source in sources:
        with suppress(NoRows):
            parts.append(_read(source, key, options, watcher))
    if not parts:
        raise FileProblem(f"{name} holds no labels.")
    if len({len(part.columns) for part in parts}) > 1:
        raise FileProblem(f"{name}: some files have ids, and others have none.")
    values, *ids = map(pa.concat_arrays, zip(*(part.columns for part in parts), strict=True))
    starts = [0, *accumulate(len(part.columns[0]) for part in parts)]

    def place(row: int) -> str:
        part = bisect_right(starts, row) - 1
        return parts[part].place(row - starts[part])

    keys = comparable(ids[0]) if ids else None
    return Labels(name, sources, values.dictionary_encode(), keys, place, ignored)


def _read(source: Source, key: str | None, options: Flags, watcher: Watcher) -> _Part:
    path, format_ = source.path, format_of(source)
    if format_ in ARRAY_FORMATS:
        wanted = Wanted(key, "--labels-key", lambda shape: len(shape) == 1, [options.mask_key])
        stored = ARRAY_FORMATS[format_](source, wanted)
        if not stored.shape:
            raise FileProblem(f"{path} must hold a class index or name for each instance.")
        limit = rows_per_block(stored.dtype.itemsize, BLOCK_BYTES)
        batches = ([cells] for cells in stored.cells(limit))
        return _Part(_joined(path, batches), lambda row: f"{path}, row {row}")
    known = is_label if key is None else lambda name: folded(name) == folded(key)
    # The flags that describe the predictions' text do not describe this file's.
    table = open_table(source, format_, Flags(encoding=options.encoding), watcher, known)
    positions = _columns(table, key, options)
    table.forget_sample()
    chunks = table.chunks(Request(positions), BLOCK_BYTES)
    batches = ([chunk.cells[n] for n in positions] for chunk in chunks)
    return _Part(_joined(path, batches), table.place)


def _joined(path: str, batches: Iterator[list[pa.Array]]) -> list[pa.Array]:
    """Columns as trimmed text."""
    with blaming(path, pa.ArrowException):
        columns = [
            pc.utf8_trim_whitespace(as_text(pa.concat_arrays(column)).fill_null(""))
            for column in zip(*batches, strict=True)
        ]
    if not columns:
        raise NoRows(path)
    return columns


def _columns(table: Table, key: str | None, options: Flags) -> list[int]:
    """The position of the labels, and of the ids if there are any."""
    path, names = table.path, table.names
    id_ = find_column(table, options.id) if options.id else None
    if id_ is None and options.id != "":
        id_ = find_id(table, table.sample(), None)
    if key is not None:
        found = [require_column(table, key, "--labels-key")]
    else:
        others = [n for n in range(len(names)) if n != id_ and not is_index(n, names[n])]
        likely = [n for n in others if is_truth(names[n]) and is_plain(table.types[n])]
        exact = [n for n in likely if folded(names[n]) == "label"]
        found = exact or likely or others
        if not likely and any(is_label(names[n]) for n in found):
            found = []  # a model's own predictions, or folds
    if len(found) != 1:
        raise FileProblem(f"{path}: name the column of labels with --labels-key: {listed(names)}.")
    if options.id and id_ is None and len(names) > 1:
        raise FileProblem(f"{path} has no column {quoted(options.id)} to match labels by.")
    found += [] if id_ is None or id_ in found else [id_]
    if not all(is_plain(table.types[n]) for n in found):
        raise FileProblem(f"{path}: labels and ids must be text or numbers.")
    return found
