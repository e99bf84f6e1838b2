"""A table with gaps and categories, as numbers on one scale."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import _safe_indexing  # Documented and public, despite its name.
from sklearn.utils.sparsefuncs import min_max_axis

from credaluq._interop.arrays import Floats, column_names
from credaluq._utils.stored import State

# Of one column. The rarer ones share an indicator.
_MOST_CATEGORIES = 64


def fitted_encoding(X: Any, categorical: Collection[int]) -> State:
    """What `encoded` needs, as plain data. `categorical` adds columns that hold codes."""
    if sparse.issparse(X):
        low, high = min_max_axis(_without_gaps(X), axis=0)
        largest = np.maximum(-low, high)
        return {"scales": np.where(largest > 0, largest, 1)}
    return {
        "columns": [
            _fitted_categories(values) if named or index in categorical else _fitted_numbers(values)
            for index, (values, named) in enumerate(_columns(X))
        ]
    }


def encoded(X: Any, encoding: State) -> Any:
    """Numbers are standardised, and a gap is their mean. Gaps and categories get indicators.

    A category that `fit` never saw has none, and a gap where it saw none is counted in a last
    column. Either is then a direction that the data never took.
    """
    if "scales" in encoding:
        return _without_gaps(X) @ sparse.diags(1 / encoding["scales"])
    parts: list[NDArray[Any]] = []
    new_gaps: Any = 0.0
    columns = _columns(X)
    if len(columns) != len(encoding["columns"]):  # CatBoost ignores those that it has no use for.
        raise ValueError(
            f"X has {len(columns)} columns, but had {len(encoding['columns'])} in fit. Pass the "
            "same columns."
        )
    for (values, _), column in zip(columns, encoding["columns"], strict=True):
        if "codes" in column:
            codes = np.array([column["codes"].get(key, -1) for key in _keys(values)])
            parts.append(codes == np.arange(column["width"])[:, None])
            continue
        numbers = _numbers(values)
        gaps = ~np.isfinite(numbers)
        parts.append(np.where(gaps, 0, (numbers - column["mean"]) / column["scale"])[None])
        if column["has_gaps"]:
            parts.append(gaps[None])
        else:
            new_gaps = new_gaps + gaps
    return np.concatenate([*parts, np.broadcast_to(new_gaps, (1, parts[0].shape[1]))]).T


def _fitted_numbers(values: NDArray[Any]) -> State:
    numbers = _numbers(values)
    known = numbers[np.isfinite(numbers)]
    varies = known.size and known.min() < known.max()
    return {
        "mean": known.mean() if known.size else 0.0,
        "scale": known.std() if varies else 1.0,
        "has_gaps": known.size < numbers.size,
    }


def _fitted_categories(values: NDArray[Any]) -> State:
    by_use = Counter(_keys(values)).most_common()
    codes = {key: min(rank, _MOST_CATEGORIES) for rank, (key, _) in enumerate(by_use)}
    return {"codes": codes, "width": max(codes.values()) + 1}


def _columns(X: Any) -> list[tuple[NDArray[Any], bool]]:
    """Each column's values, and whether they are categories."""
    if sparse.issparse(X):
        X = X.toarray()
    if (names := column_names(X)) is not None:
        columns = [_safe_indexing(X, index, axis=1) for index in range(len(names))]
    else:
        # NumPy would turn the numbers of a nested list into text, beside text.
        table = np.asarray(X, dtype=object if isinstance(X, list | tuple) else None)
        if table.ndim != 2:
            raise ValueError(
                f"The classifier's input has shape {table.shape}, so its columns cannot be the "
                "features. Pass RegionClassifier(..., features=transformer) to make some from X."
            )
        columns = list(table.T)
    return [(np.asarray(column), _holds_categories(column)) for column in columns]


def _holds_categories(column: Any) -> bool:
    declared = str(getattr(column, "dtype", getattr(column, "type", ""))).lower()
    if declared.startswith(("categor", "enum", "dictionary")):
        return True
    values = np.asarray(column)
    if values.dtype.kind != "O":
        return values.dtype.kind not in "fiubmM"
    return not all(key is None or isinstance(key, Real | Decimal) for key in _keys(values))


def _keys(values: NDArray[Any]) -> list[Any]:
    """The values, with None for every kind of gap. pandas.NA is neither equal nor unequal."""
    items = (item.item() if isinstance(item, np.generic) else item for item in values.tolist())
    return [item if (item == item) is True else None for item in items]


def _numbers(values: NDArray[Any]) -> Floats:
    if values.dtype.kind in "mM":
        seconds = (values - np.zeros((), values.dtype)) / np.timedelta64(1, "s")
        return np.asarray(seconds)
    return np.array(_keys(values) if values.dtype.kind == "O" else values, dtype=np.float64)


def _without_gaps(X: Any) -> Any:
    X = sparse.csr_matrix(X, dtype=np.float64, copy=True)
    X.data[~np.isfinite(X.data)] = 0
    return X
