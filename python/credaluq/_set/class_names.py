"""The classes' names, and labels given by name."""

from __future__ import annotations

from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from credaluq._interop.arrays import as_array, is_array


def checked_names(classes: Any, columns: list[Any] | None, count: int) -> NDArray[Any] | None:
    """The names given, or else the data frames' columns, as a read-only array."""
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
    if columns is None or names is None:
        return
    listed = names.tolist()
    if columns != listed and set(columns) == set(listed):
        raise ValueError(
            f"{owner} has the columns {columns!s:.200}: the classes {listed!s:.200} in another "
            "order. Reorder them, as in frame[classes]."
        )


def _as_names(names: Any) -> NDArray[Any]:
    if is_array(names):
        return as_array(names).copy()
    items = list(names)
    # NumPy would turn 1 into "1" beside a string, and tuples into rows.
    if len({type(item) for item in items}) == 1 and np.isscalar(items[0]):
        return np.array(items)
    return np.fromiter(items, dtype=object, count=len(items))


def encode(
    labels: Any, names: NDArray[Any] | None, where: NDArray[np.bool_] | None
) -> NDArray[np.int64]:
    if names is None:
        raise ValueError("These sets have no class names. Pass CredalSet(..., classes=names).")
    given = as_array(labels) if is_array(labels) else np.array(labels, dtype=object)
    positions = {name: index for index, name in enumerate(names.tolist())}
    found = (positions.get(label, -1) for label in given.ravel().tolist())
    indices = np.fromiter(found, dtype=np.int64, count=given.size).reshape(given.shape)
    unknown = indices < 0
    if where is not None and where.shape == given.shape:
        unknown = unknown & where
    if unknown.any():
        first = int(unknown.argmax())
        raise ValueError(
            f"Label {first} is {given.ravel().tolist()[first]!r}, which is not among the classes "
            f"{names.tolist()!s:.200}."
        )
    return indices
