"""The names that arrays give their axes and rows, and alignment by them."""

from __future__ import annotations

import re
import sys
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from credaluq._interop.columns import folded
from credaluq._utils.errors import warn


class Dim(NamedTuple):
    """An axis's name and the labels along it, as far as they are known."""

    name: Hashable | None = None
    labels: NDArray[Any] | None = None
    # Where the labels come from a frame's column: its index, which its other columns share.
    frame_index: NDArray[Any] | None = None


def _words(words: str) -> re.Pattern[str]:
    return re.compile(rf"(.*_)?({words})s?(_(id|idx|index|name|dim))?")


# In each list, a name that fits an earlier pattern wins.
MEMBERS = (
    _words("member|model|ensemble|estimator|realization|network|concat|(mc|posterior)_sample"),
    _words("seed|fold|run|draw|chain|tree|net|checkpoint|number|particle"),
)
CLASSES = (_words("class|classe|category|categorie"), _words("label|target|outcome|vocab"))
INSTANCES = (
    _words("instance|sample|row|obs|observation|example|item|id|index|batch|image|case|time|dim_0"),
    _words("x|y|i|n|data|input|point|pixel|token|position|patient|subject|user|query|document"),
)


def find_dim(dims: Sequence[Hashable], patterns: Sequence[re.Pattern[str]]) -> int | None:
    """The one axis whose name fits."""
    for pattern in patterns:
        if found := [n for n, dim in enumerate(dims) if pattern.fullmatch(folded(str(dim)))]:
            return found[0] if len(found) == 1 else None
    return None


def is_xarray(value: object) -> bool:
    xarray = sys.modules.get("xarray")
    return xarray is not None and isinstance(value, xarray.DataArray)


def is_pandas(value: object) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(value, pandas.Series | pandas.DataFrame)


def row_labels(value: Any) -> NDArray[Any] | None:
    """A pandas index, unless it only counts the rows, as every new frame's does."""
    if not is_pandas(value):
        return None
    index = value.index
    counts = index.name is None and index.equals(sys.modules["pandas"].RangeIndex(len(index)))
    return None if counts else np.asarray(index)


def dims_of(value: Any) -> tuple[Dim, ...] | None:
    """Each axis of an xarray or pandas object."""
    if is_xarray(value):
        indexes = value.indexes
        return tuple(Dim(d, np.asarray(indexes[d]) if d in indexes else None) for d in value.dims)
    if is_pandas(value):
        return (Dim(labels=row_labels(value)), Dim())[: value.ndim]
    return None


def aligned(value: Any, like: Any, name: str) -> Any:
    """`value` in the order of `like` where both name their axes or rows."""
    if is_pandas(value) and is_pandas(like) and row_labels(like) is None:
        given = row_labels(value)
        if given is not None and len(given) == len(like) and like.index.isin(given).all():
            _warn_of_position(name)
    return in_order(value, dims_of(like), name)


def in_order(value: Any, dims: Sequence[Dim] | None, name: str) -> Any:
    """`value` with the axes and labels of `dims`. What has no names stays as it is."""
    if dims is None or getattr(value, "ndim", None) != len(dims) or not dims:
        return value
    if is_pandas(value):
        rows = _pandas_rows(value, dims[0], name)
        return value if rows is None else value.iloc[rows]
    if not is_xarray(value):
        return value
    known = [dim.name if dim.name in value.dims else None for dim in dims]
    others = (dim for dim in value.dims if dim not in known)
    value = value.transpose(*(next(others) if dim is None else dim for dim in known))
    for (_, wanted, _), (dim, given, _) in zip(dims, dims_of(value) or (), strict=True):
        if wanted is not None and given is not None:
            rows = _places(wanted, given)
            if rows is not None and (rows < 0).any():
                rows = _loose_places(wanted, given, rows)
            if rows is not None:
                _require_all(rows, wanted, f"{name}, along {dim!r},", ".values")
                value = value.isel({dim: rows})
    return value


def _loose_places(
    wanted: NDArray[Any], given: NDArray[Any], exact: NDArray[np.intp]
) -> NDArray[np.intp] | None:
    """`_places` for labels that are spelt otherwise: 7 and "7", or float32 and float64."""
    both = (wanted, given)
    if all(labels.dtype.kind == "f" for labels in both):
        ours, theirs = (labels.astype(np.float32) for labels in both)
    else:
        ours, theirs = (np.array([folded(str(label)) for label in labels]) for labels in both)
    if len(np.unique(ours)) < len(ours):
        return exact
    rows = _places(ours, theirs)
    # Beside words, numbers that only count are no names.
    has_words = any(labels.dtype.kind in "OUT" for labels in both)
    counts = any(np.array_equal(labels, np.arange(len(wanted))) for labels in both)
    unrelated = rows is not None and len(wanted) == len(given) and (rows == _ABSENT).all()
    return None if unrelated and has_words and counts else rows


def _pandas_rows(value: Any, dim: Dim, name: str) -> NDArray[np.intp] | None:
    wanted = dim.labels
    if wanted is None:
        return None
    given = np.asarray(value.index)
    if (rows := _places(wanted, given)) is None:
        return None
    if dim.frame_index is not None and value.index.name is None:
        if (own := _places(dim.frame_index, given)) is None:
            return None
        if (own >= 0).all() and row_labels(value) is not None:
            if (rows >= 0).all() and (rows != own).any():
                raise ValueError(
                    f"The index of {name} could hold the ids or the frame's own index. If it holds "
                    "ids, name it with .rename_axis(); if not, pass .loc[frame.index]."
                )
            return own
    by_position = len(given) == len(wanted)
    if by_position and row_labels(value) is None:
        in_doubt = bool((np.sort(rows) == np.arange(len(rows))).all())
    elif by_position and (rows == _ABSENT).all():
        in_doubt = (given.dtype.kind in "iuf") == (wanted.dtype.kind in "iuf")
    else:
        _require_all(rows, wanted, f"The index of {name}", ".to_numpy()")
        return rows
    if in_doubt:
        _warn_of_position(name)
    return None


def _warn_of_position(name: str) -> None:
    warn(
        f"{name} was matched by position, but its index differs from the instances'. If that is "
        "right, pass its .to_numpy(); if not, align it first with .reindex()."
    )


_ABSENT, _REPEATED = -1, -2


def _places(wanted: NDArray[Any], given: NDArray[Any]) -> NDArray[np.intp] | None:
    """Where `given` has each of `wanted`; None if the two are the same. xarray brings pandas."""
    index = sys.modules["pandas"].Index
    ours, theirs = (index(labels, tupleize_cols=False) for labels in (wanted, given))
    if ours.equals(theirs):
        return None
    once = np.flatnonzero(~theirs.duplicated(keep=False))
    found = theirs[once].get_indexer(ours)
    places = np.append(once, _ABSENT)[found]
    if len(once) < len(theirs):
        places[(found < 0) & ours.isin(theirs)] = _REPEATED
    return np.asarray(places)


def _require_all(rows: NDArray[np.intp], wanted: NDArray[Any], owner: str, strip: str) -> None:
    if (rows < 0).any():
        at = int((rows < 0).argmax())
        fault = "lacks" if rows[at] == _ABSENT else "repeats"
        raise ValueError(
            f"{owner} {fault} {wanted[at : at + 1].tolist()[0]!r}, so it cannot be aligned by "
            f"name. Give it the same labels, or pass its {strip} to match by position."
        )
