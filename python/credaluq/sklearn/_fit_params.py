"""The keywords of `fit`, on their way to an estimator that sees only some of the rows."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing, indexable  # Documented and public, despite its name.

from credaluq._interop.arrays import Floats, as_floats

# These describe columns or other data, though they may happen to be as long as the training set.
_NOT_OF_THE_ROWS = re.compile(r"(^|_)(eval|val|features?|callbacks|classes)(_|$)")


def addressed(estimator: Any, params: dict[str, Any]) -> dict[str, Any]:
    """A pipeline refuses a keyword that names no step. Those go to its last."""
    if not isinstance(estimator, Pipeline):
        return params
    name, last = estimator.steps[-1]
    plain = {key: value for key, value in params.items() if "__" not in key}
    named = {key: value for key, value in params.items() if "__" in key}
    for key in plain:
        if key != "sample_weight" and len(estimator.steps) > 1:
            raise ValueError(
                f"The estimator is a pipeline, so say which step takes {key}, as in {name}__{key}. "
                "It reaches that step as it is: the steps before do not transform it."
            )
    return {f"{name}__{key}": value for key, value in addressed(last, plain).items()} | named


def params_of_rows(params: dict[str, Any], n_rows: int, rows: NDArray[np.intp]) -> dict[str, Any]:
    """The keywords for a fit on `rows`: what has an entry for each of `n_rows` follows them."""
    return {
        key: _safe_indexing(indexable(value)[0], rows) if _is_by_row(key, value, n_rows) else value
        for key, value in params.items()
    }


def row_weights(params: dict[str, Any], n_rows: int) -> Floats | None:
    """The checked sample weights among the keywords, if there are any."""
    key = next((key for key in params if keyword(key) == "sample_weight"), None)
    if key is None or params[key] is None:
        return None
    weights = as_floats(params[key], key)
    if weights.shape not in ((), (n_rows,)):
        raise ValueError(
            f"{key} has shape {weights.shape}, but X has {n_rows} rows. Give one weight for each."
        )
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
        raise ValueError(
            f"{key} must be finite, not negative and not all zero; got {weights.min()} to "
            f"{weights.max()}."
        )
    return np.broadcast_to(weights, n_rows)


def keyword(key: str) -> str:
    """The key without the names of a pipeline's steps."""
    return key.rpartition("__")[2]


def _is_by_row(key: str, value: Any, n_rows: int) -> bool:
    if isinstance(value, str | Mapping) or _NOT_OF_THE_ROWS.search(keyword(key)):
        return False
    if hasattr(value, "shape"):
        return tuple(value.shape[:1]) == (n_rows,)
    return isinstance(value, list | tuple) and len(value) == n_rows
