"""The names that predictions bring along, and the check that members agree on them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from credaluq._interop.arrays import column_names, is_frame
from credaluq._interop.naming import Dim, dims_of, is_pandas, is_xarray

_ALIGN = "CredalSet.from_frame matches them by name"


class Names(NamedTuple):
    """What the data itself calls its classes, instances and instance axes."""

    classes: list[Any] | None = None
    ids: NDArray[Any] | None = None
    dims: tuple[Dim, ...] | None = None
    # The values of data frames, whose columns nobody has declared to be classes.
    tables: Sequence[NDArray[Any]] = ()


def names_of(
    parts: Sequence[Any],
    arrays: Sequence[NDArray[Any]],
    axes: tuple[int | None, ...],
    titles: Sequence[str] = (),
) -> Names | None:
    """The names in one array or in each member's. `axes` is that of a `Layout`."""
    named = [(n, part) for n, part in enumerate(parts) if type(part) is not np.ndarray]
    if not named:
        return None
    titled = [(titles[n] if titles else f"member {n}", part) for n, part in named]
    class_axis, columns = axes[-1], _shared_columns(titled)
    _check_row_order([(title, part.index) for title, part in titled if is_pandas(part)])
    classes = columns if class_axis == arrays[0].ndim - 1 else None
    frames = [arrays[n] for n, part in named if is_frame(part)] if classes and not titles else []
    dims = _best_dims([part for _, part in named])
    if dims is None:
        return Names(classes, tables=frames)
    labels = dims[class_axis].labels if class_axis is not None and class_axis < len(dims) else None
    if labels is not None and classes is None and len(set(labels.tolist())) == len(labels):
        classes = labels.tolist()  # labels that repeat do not name the classes
    # A pandas column of lists has more axes than it names.
    own = tuple(dims[a] if a is not None and a < len(dims) else Dim() for a in axes[:-2])
    ids = own[0].labels if len(own) == 1 else None
    return Names(classes, ids, own if any(_says_anything(dim) for dim in own) else None, frames)


def _says_anything(dim: Dim) -> bool:
    return dim.name is not None or dim.labels is not None


def _best_dims(parts: Sequence[Any]) -> tuple[Dim, ...] | None:
    first = max(filter(is_xarray, parts), key=lambda part: len(part.indexes), default=None)
    return dims_of(next(filter(is_pandas, parts), None) if first is None else first)


def _shared_columns(titled: Sequence[tuple[str, Any]]) -> list[Any] | None:
    named = [(title, names) for title, part in titled if (names := column_names(part)) is not None]
    for title, names in named[1:]:
        if names != named[0][1]:
            raise ValueError(
                f"{title} has the columns {names!s:.200}, but {named[0][0]} has "
                f"{named[0][1]!s:.200}. Give each the same columns in the same order; {_ALIGN}."
            )
    return named[0][1] if named else None


def _check_row_order(indexes: Sequence[tuple[str, Any]]) -> None:
    """pandas would align shuffled rows by their index, so matching them by position misreads."""
    for title, index in indexes[1:]:
        first = indexes[0][1]
        if (
            not first.equals(index)
            and (first.isin(index) & (first.to_numpy() != index.to_numpy())).any()
        ):
            raise ValueError(
                f"{title} has rows of {indexes[0][0]} in another order. Align them with "
                ".reindex(), or pass .to_numpy() to match rows by position."
            )


def taken_dims(dims: tuple[Dim, ...] | None, key: tuple[Any, ...]) -> tuple[Dim, ...] | None:
    """The axes that are left after indexing, as far as they keep their meaning."""
    if dims is None:
        return None
    at = next(n for n, part in enumerate(key) if part is Ellipsis)
    key = (*key[:at], *[slice(None)] * (len(dims) - len(key) + 1), *key[at + 1 :])
    others = [part for part in key if not isinstance(part, slice)]
    whole = [part for part in others if np.ndim(part) == 0 and np.asarray(part).dtype.kind in "iu"]
    plain = len(whole) == len(others) or (len(others) == 1 and np.ndim(others[0]) == 1)
    if len(key) != len(dims) or not plain:
        return None
    return tuple(
        Dim(name, *(None if values is None else values[part] for values in labels))
        for (name, *labels), part in zip(dims, key, strict=True)
        if isinstance(part, slice) or np.ndim(part) == 1
    )
