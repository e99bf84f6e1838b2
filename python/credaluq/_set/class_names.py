"""The classes' names, and labels given by name."""

from __future__ import annotations

from collections import Counter
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray

from credaluq._interop.arrays import as_array, is_array
from credaluq._interop.class_columns import UnclearColumns, choose_classes
from credaluq._interop.columns import SAMPLE_ROWS, Column, Sample, folded
from credaluq._interop.label_matching import match_labels
from credaluq._interop.nested import first_leaf
from credaluq._set.names import Names
from credaluq._set.options import Options

# A name alone does not rule these out: they are plausible classes too.
_ORDINARY_WORDS = ("y", "target", "class", "row", "fold", "split", "truth")
_CELLS_TO_SAMPLE = 100_000

# Indices look like any labels, so those that are known to be indices are remembered.
_encoded: WeakValueDictionary[int, NDArray[np.int64]] = WeakValueDictionary()


def checked_names(classes: Any, own: Names | None, count: int) -> NDArray[Any] | None:
    """The names given, or else the data's own, as a read-only array."""
    columns = None if own is None else own.classes
    if classes is None and columns is None:
        return None
    if isinstance(classes, str | set | frozenset) or np.isscalar(classes):
        raise TypeError(f"classes must list a name per class, in order; got {classes!r}.")
    names = _as_names(columns if classes is None else classes)
    if names.shape != (count,):
        raise ValueError(f"classes has {names.size} names, but there are {count} classes.")
    name, uses = Counter(names.tolist()).most_common(1)[0]
    if uses > 1:
        raise ValueError(f"The class name {name!r} appears {uses} times. Make the names distinct.")
    check_column_order("Each member", columns, names)
    names.flags.writeable = False
    return names


def check_column_order(owner: str, columns: list[Any] | None, names: NDArray[Any] | None) -> None:
    """Columns are read by position, which would misread ones that name the classes otherwise."""
    if columns is None or names is None or columns == (listed := names.tolist()):
        return
    if columns == [f"column_{n}" for n in range(len(columns))]:
        return  # Polars' names for columns that have none
    found = match_labels(listed, columns, len(columns), "names").indices
    moved = [name for n, name in enumerate(listed) if found[n] not in (None, n)]
    # Numbers overlap by chance, as when columns count from 0 and classes from 1.
    telling = None not in found or not all(str(name).isdigit() for name in moved)
    if set(columns) == set(listed) or (moved and telling):
        raise ValueError(
            f"{owner} has the columns {columns!s:.200}: classes of {listed!s:.200} in another "
            "order. Reorder them, as in frame[classes]."
        )


def check_only_classes(own: Names, options: Options) -> None:
    """Refuse data frames that seem to have other columns beside the classes."""
    if not own.tables or own.classes is None:
        return
    rows = min(SAMPLE_ROWS, max(8, _CELLS_TO_SAMPLE // (len(own.classes) * len(own.tables))))
    tables = [as_array(table[:rows]).astype(np.float64) for table in own.tables]
    with np.errstate(all="ignore"):
        if not options.logits and all((abs(t.sum(1) - 1) <= 0.01).all() for t in tables):
            return
    names = [str(name) for name in own.classes]
    first, *peers = (
        Sample([Column(name, (), numbers) for name, numbers in zip(names, table.T, strict=True)])
        for table in tables
    )
    try:
        choice = choose_classes(first, peers, logits=options.logits, tolerance=options.tolerance)
    except UnclearColumns as unclear:
        cause, guess = unclear.cause(first), unclear.guess
    else:
        guess = choice.classes
        strays = [
            names[n]
            for n in sorted(set(range(len(names))) - set(guess))
            if first.columns[n].is_whole
            and (choice.left_out.get(n) != "name" or folded(names[n]) not in _ORDINARY_WORDS)
        ]
        if not strays:
            return
        cause = f"these seem to be ids or labels: {strays!s:.200}"
    columns = f"{[own.classes[n] for n in guess]!s:.2000}" if guess else "[...]"
    raise ValueError(
        f"Every column would be read as a class, but {cause}. Name the classes, as in "
        f"CredalSet.from_frame(frames, columns={columns}). If all are classes, say so with "
        "classes=frame.columns."
    )


def _as_names(names: Any) -> NDArray[Any]:
    if is_array(names):
        return as_array(names).copy()
    items = list(names)
    # NumPy would turn 1 into "1" beside a string, and tuples into rows.
    if len({type(item) for item in items}) == 1 and np.isscalar(items[0]):
        return np.array(items)
    return np.fromiter(items, dtype=object, count=len(items))


def as_encoded(indices: NDArray[np.int64]) -> NDArray[np.int64]:
    """A copy of class indices which, like its slices, is never suspected of being names."""
    indices = np.array(indices)
    _encoded[id(indices)] = indices
    return indices


def is_encoded(labels: object) -> bool:
    return id(labels) in _encoded or id(getattr(labels, "base", None)) in _encoded


def encode(
    labels: Any, names: NDArray[Any] | None, where: NDArray[np.bool_] | None
) -> NDArray[np.int64]:
    if names is None:
        raise ValueError("These sets have no class names. Pass CredalSet(..., classes=names).")
    first_leaf(labels)
    given = as_array(labels) if is_array(labels) else np.array(labels, dtype=object)
    words, read = given.ravel().tolist(), np.ones(given.size, bool)
    if where is not None and where.shape == given.shape:
        read = where.ravel()
    positions = {name: index for index, name in enumerate(names.tolist())}
    used = list(dict.fromkeys(given.ravel()[read].tolist()))
    if not positions.keys() >= set(used):
        found = match_labels(used, names.tolist(), len(names), "names").indices
        positions = {w: n for w, n in zip(used, found, strict=True) if n is not None} | positions
    indices = np.fromiter((positions.get(word, -1) for word in words), np.int64, given.size)
    if (unknown := (indices < 0) & read).any():
        first = int(unknown.argmax())
        raise ValueError(
            f"Label {first} is {words[first]!r}, which is not among the classes "
            f"{names.tolist()!s:.200}."
        )
    return as_encoded(indices.reshape(given.shape))
