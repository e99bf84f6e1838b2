"""True classes from a file, matched to the instances by id or else by position."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from credaluq._files.arrays.stored import Wanted
from credaluq._files.errors import FileProblem, blaming, counted, listed, quoted
from credaluq._files.inputs import ARRAY_FORMATS, format_of
from credaluq._files.match.ids import comparable
from credaluq._files.options import Flags
from credaluq._files.rows import BLOCK_ROWS, Watcher
from credaluq._files.tables.columns import (
    Column,
    find_column,
    find_id,
    folded,
    is_index,
    is_label,
    is_truth,
    require_column,
)
from credaluq._files.tables.parquet_table import ParquetTable, is_plain
from credaluq._files.text.cells import TextTable
from credaluq._files.text.numbers import is_integer, rough_value
from credaluq._report.summary import Summary


@dataclass(frozen=True)
class Labels:
    """A file's labels and ids, as text."""

    path: str
    values: pa.Array
    ids: pa.Array | None
    place: Callable[[int], str]

    def classes_for(self, summary: Summary, watcher: Watcher) -> NDArray[np.int64]:
        """Each instance's true class, as an index."""
        classes, n_instances = self._indices(summary), len(summary.predicted)
        if self.ids is not None and summary.id_name is not None:
            return self._by_id(classes, self.ids, summary.keys[summary.id_name].combine_chunks())
        if len(classes) != n_instances:
            raise FileProblem(
                f"{self.path} has {counted(len(classes), 'label')} for "
                f"{counted(n_instances, 'instance')}. Give one class index or name for each."
            )
        if self.ids is not None or summary.id_name is not None:
            watcher.note("Labels were matched by position, since only one side has ids.")
        return classes

    def _indices(self, summary: Summary) -> NDArray[np.int64]:
        encoded = self.values.dictionary_encode()
        words: list[str] = encoded.dictionary.to_pylist()
        names = summary.classes or ()
        by_name = {_word(name): n for n, name in enumerate(names)}
        by_name |= {name: n for n, name in enumerate(names)}
        found = [by_name.get(word, by_name.get(_word(word))) for word in words]
        # Where the classes are called 1, 2, 3, a label 2 is a name and never an index.
        numbered = any(is_integer(_word(name)) for name in names)
        if not numbered and all(index is None for index in found):
            by_index = {str(n): n for n in range(summary.n_classes)} | {"false": 0, "true": 1}
            found = [by_index.get(_word(word)) for word in words]
        if None in found:
            word = words[found.index(None)]
            known = listed(names) if names else f"0 to {summary.n_classes - 1}"
            raise FileProblem(
                f"{self.place(pc.index(self.values, word).as_py())}: the label {quoted(word)} is "
                f"not a class. The classes are {known}. If it is a header, pass --labels-key."
            )
        return np.asarray(pa.array(found).take(encoded.indices), np.int64)

    def _by_id(self, classes: NDArray[np.int64], ids: pa.Array, of: pa.Array) -> NDArray[np.int64]:
        # A table with a row for each member repeats its ids, which is fine if the labels agree.
        first = np.asarray(pc.index_in(ids, ids))
        if (differ := np.flatnonzero(classes != classes[first])).size:
            row = int(differ[0])
            raise FileProblem(
                f"{self.place(row)}: the id {quoted(ids[row].as_py())} is a duplicate of "
                f"{self.place(int(first[row]))}, with another label."
            )
        rows = pc.index_in(comparable(of), ids)
        if rows.null_count:
            missing = of[pc.index(rows.is_null(), True).as_py()].as_py()
            raise FileProblem(f"{self.path} has no label for the id {quoted(missing)}.")
        return np.asarray(classes.take(rows))


def _word(label: str) -> str:
    """One spelling for 3, 3.0 and 3.000e+00, and for Cat and cat."""
    value = rough_value(label)
    return str(int(value)) if value.is_integer() else folded(label)


def read_labels(path: str, key: str | None, options: Flags, watcher: Watcher) -> Labels:
    """Labels from an array, or from a table's column."""
    format_ = format_of(path)
    if format_ in ARRAY_FORMATS:
        return _from_array(path, format_, key)
    if format_ == "parquet":
        parquet = ParquetTable(path)
        wanted = _columns(path, parquet.sample(), key, options)
        if not all(is_plain(parquet.schema[n].type) for n in wanted):
            raise FileProblem(f"{path}: labels and ids must be text or numbers.")
        parts = [[chunk[n] for n in wanted] for chunk in parquet.chunks(wanted, BLOCK_ROWS)]
        return _labels(path, parts, lambda row: f"{path}, row {row}")
    known = is_label if key is None else lambda name: folded(name) == folded(key)
    # The flags that describe the predictions' text do not describe this file's.
    text = TextTable(path, Flags(encoding=options.encoding), watcher, known)
    wanted = _columns(path, text.columns, key, options)
    parts = [[cells.columns([n]) for n in wanted] for cells in text.chunks(1 << 22)]
    return _labels(path, parts, lambda row: f"{path}, line {text.line_of(row)}")


def _from_array(path: str, format_: str, key: str | None) -> Labels:
    stored = ARRAY_FORMATS[format_](
        path, Wanted(key, "--labels-key", lambda shape: len(shape) == 1)
    )
    if stored.dtype.kind not in "fiubUS" or not stored.shape or not stored.dtype.itemsize:
        raise FileProblem(f"{path} must hold a class index or name for each instance.")
    with blaming(path, ValueError):
        boxes = stored.boxes(range(len(stored.shape)), BLOCK_ROWS)
        parts = [[pa.array(box.reshape(-1).astype(str))] for box in boxes]
    return _labels(path, parts, lambda row: f"{path}, row {row}")


def _columns(path: str, columns: list[Column], key: str | None, options: Flags) -> list[int]:
    """The position of the labels, and of the ids if there are any."""
    names = [column.name for column in columns]
    id_ = find_column(path, names, options.id) if options.id else None
    if id_ is None and options.id != "":
        id_ = find_id(path, columns, None)
    if key is not None:
        found = [require_column(path, names, key, "--labels-key")]
    else:
        others = [n for n in range(len(names)) if n != id_ and not is_index(n, names[n])]
        likely = [n for n in others if is_truth(names[n])]
        exact = [n for n in likely if folded(names[n]) == "label"]
        found = exact or likely or others
        if not likely and any(is_label(names[n]) for n in found):
            found = []  # a model's own predictions, or folds
    if len(found) != 1:
        raise FileProblem(f"{path}: name the column of labels with --labels-key: {listed(names)}.")
    if options.id and id_ is None and len(names) > 1:
        raise FileProblem(f"{path} has no column {quoted(options.id)} to match labels by.")
    return found + ([] if id_ is None or id_ in found else [id_])


def _labels(path: str, parts: list[list[pa.Array]], place: Callable[[int], str]) -> Labels:
    if not parts:
        raise FileProblem(f"{path} holds no labels.")
    values, *ids = (
        pc.utf8_trim_whitespace(pa.concat_arrays(column).cast(pa.string()).fill_null(""))
        for column in zip(*parts, strict=True)
    )
    return Labels(path, values, comparable(ids[0]) if ids else None, place)
