"""The groups within which coverage holds."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence, Set, ValuesView
from typing import Any

import numpy as np
from numpy.typing import NDArray

from credaluq._interop.arrays import is_array
from credaluq._set import Batch
from credaluq._set.labels import per_instance
from credaluq._utils.errors import instance_name, position

_NAMED = 10


def plain_name(name: object) -> Any:
    """A class's or group's name as JSON can hold it."""
    if isinstance(name, np.generic):
        name = name.item()
    return name if type(name) in (str, int, float, bool) else str(name)


def listing(items: Sequence[Any], word: Callable[[Any], str]) -> str:
    """The first few in words, and a count of the others."""
    more = f", {len(items) - _NAMED:,} more" if len(items) > _NAMED else ""
    return ", ".join(map(word, items[:_NAMED])) + more


def grouped(batch: Batch, groups: Any) -> tuple[list[Any], NDArray[np.intp]]:
    """The groups' names in order, and each instance's position among them, 0 where masked."""
    given = _checked_groups(batch, groups)
    used = batch.unmasked(given)
    if used.dtype.kind == "O":
        # Objects of several types have no order, so they are numbered as they come.
        seen: dict[Any, int] = {}
        codes = np.fromiter((seen.setdefault(name, len(seen)) for name in used), np.intp, len(used))
        distinct = list(seen)
    else:
        values, codes = np.unique(used, return_inverse=True)
        # A day must have one name, whatever the unit of its array.
        distinct = list(values.astype("datetime64[us]") if values.dtype.kind == "M" else values)

    for code, name in enumerate(distinct):
        if _is_missing(name):
            row = batch.unmasked(np.arange(batch.size).reshape(batch.shape))[
                np.argmax(codes == code)
            ]
            raise ValueError(
                f"The group of {instance_name(position(row, batch.shape))} is missing: {name}. "
                'Give such instances a group of their own, as in groups.fillna("unknown").'
            )
    plain = [plain_name(name) for name in distinct]
    names = sorted(set(plain), key=lambda name: (isinstance(name, str), name))
    places = {name: place for place, name in enumerate(names)}
    indices = np.zeros(batch.size, np.intp)
    rows = slice(None) if batch.where is None else batch.where.ravel()
    indices[rows] = np.array([places[name] for name in plain], np.intp)[codes]
    return names, indices.reshape(batch.shape)


def _checked_groups(batch: Batch, groups: Any) -> NDArray[Any]:
    # NumPy would take any of these for one name, shared by every instance.
    if isinstance(groups, Iterator | Mapping | Set | ValuesView):
        raise TypeError(
            f"groups is a {type(groups).__name__}. Give a list or array, with one name or number "
            "per instance."
        )
    # NumPy would turn a list's 1 into "1" beside a string.
    given = per_instance(batch, groups, "groups") if is_array(groups) else np.array(groups, object)
    if given.shape not in (batch.shape, ()):
        raise ValueError(
            f"groups has shape {given.shape}, but the instances have shape {batch.shape}. Give one "
            "name or number per instance; join several columns into one name."
        )
    return np.broadcast_to(given, batch.shape)


def _is_missing(name: Any) -> bool:
    # NaN and NaT differ from themselves, and pandas' NA is neither equal nor different.
    same = name == name
    return name is None or not (isinstance(same, bool | np.bool_) and same)
