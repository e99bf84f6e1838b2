"""The names that data frames and labelled arrays give their columns and rows."""

from __future__ import annotations

from typing import Any

import numpy as np

from credaluq._interop.arrays import column_names
from credaluq._interop.naming import Dim, dims_of, is_xarray
from credaluq._set import CredalSet
from credaluq._utils.errors import collected_warnings


def plain_names(value: Any) -> list[Any] | None:
    """The names along the last axis, in types that can be saved without a pickle."""
    if is_xarray(value):
        names = value.indexes.get(value.dims[-1]) if value.ndim > 1 else None
    else:
        names = column_names(value)
    if names is None:
        return None
    items = (name.item() if isinstance(name, np.generic) else name for name in names)
    return [name if isinstance(name, str | int | float) else str(name) for name in items]


def are_positions(names: list[Any] | None) -> bool:
    """No names, or the 0, 1, 2… of a frame that was given none."""
    return names is None or names == list(range(len(names)))


def column_order(title: str, own: list[Any] | None, fitted: list[Any] | None) -> list[int] | None:
    """Where each column that `fit` saw is now; None if they are to be read by position."""
    if own is None or fitted is None or own == fitted:
        return None
    places = {name: place for place, name in enumerate(own)}
    if len(places) == len(own) == len(fitted) and set(own) == set(fitted):
        return [places[name] for name in fitted]
    if are_positions(own) or are_positions(fitted):
        return None
    missing = [name for name in fitted if name not in places]
    unknown = sorted(set(own) - set(fitted), key=places.__getitem__)
    raise ValueError(
        f"The columns of {title} differ from those in fit: {missing!s:.200} are missing and "
        f"{unknown!s:.200} are new. Pass the same columns, each once, or an array to match them "
        "by position."
    )


def check_only_logits(frame: Any) -> None:
    """An id or a label beside the logits would be read as a class."""
    try:
        with collected_warnings():
            CredalSet([frame], logits=True)
    except ValueError as error:
        cause = str(error).partition(". ")[0]
        raise ValueError(
            f"{cause}. Pass only the columns of logits, or an array if all are classes."
        ) from None


def instance_dims(value: Any, count: int) -> tuple[Dim, ...] | None:
    """The first `count` axes of a pandas or xarray object, if they have any names or labels."""
    dims = (dims_of(value) or ())[:count]
    known = any(dim.name is not None or dim.labels is not None for dim in dims)
    return dims if known and len(dims) == count else None


def check_row_order(
    first: tuple[Dim, ...] | None, second: tuple[Dim, ...] | None, titles: str
) -> None:
    """Rows are paired by position, which would misread the same names in different orders."""
    for one, other in zip(first or (), second or (), strict=False):
        if one.name not in (None, other.name) and one.name in [dim.name for dim in second or ()]:
            raise ValueError(
                f"{titles} have the dimension {one.name!r} in different places. Transpose one, or "
                "pass arrays to pair the axes by position."
            )
        if _are_reordered(one.labels, other.labels):
            raise ValueError(
                f"{titles} have the same index in different orders. Align them, as in "
                "second.loc[first.index], or pass arrays to pair the rows by position."
            )


def _are_reordered(one: Any, other: Any) -> bool:
    if one is None or other is None:
        return False
    import pandas as pd  # Only its objects and xarray's have labels.

    one, other = (pd.Index(labels, tupleize_cols=False) for labels in (one, other))
    return not one.equals(other) and bool(one.isin(other).all())
