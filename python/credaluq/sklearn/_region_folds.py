"""Out-of-fold logits, for a classifier that tends to memorise its rows."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing  # Documented and public, despite its name.

from credaluq._interop.arrays import Floats
from credaluq.sklearn._fit_params import keyword, params_of_rows
from credaluq.sklearn._labels import OnCodes
from credaluq.sklearn._region_models import logits_of, model_and_inputs
from credaluq.sklearn._training import fitted_copy

_FOLDS = 5
_MOST_HALVINGS = 6


def out_of_fold(fitted: Any, X: Any, y: Any, params: dict[str, Any], own: Floats) -> Floats:
    """Each row's logits from a copy that was trained without it. `own` are those of `fitted`.

    A class with too few rows is in no fold, and so in every training set.
    """
    template, params = _without_searches(fitted, params)
    codes = np.unique(y, return_inverse=True)[1]
    order = np.lexsort([np.random.default_rng(0).permutation(len(codes)), codes])
    folds = np.empty_like(codes)
    folds[order] = np.arange(len(codes)) % _FOLDS
    folds[np.bincount(codes)[codes] < _FOLDS] = -1
    logits = own.copy()
    for fold in np.unique(folds[folds >= 0]):
        kept, held = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
        keywords = params_of_rows(params, len(codes), kept)
        trained = fitted_copy(template, _safe_indexing(X, kept), y[kept], keywords)
        _predict_into(logits, held, trained, X, _MOST_HALVINGS)
    return logits


def _predict_into(logits: Floats, rows: NDArray[np.intp], trained: Any, X: Any, left: int) -> None:
    """A copy may refuse a row whose category only that fold has. A few rows then keep their own."""
    try:
        logits[rows] = logits_of(*model_and_inputs(trained, _safe_indexing(X, rows)))
    except (ValueError, LookupError):
        if left and len(rows) > 1:
            for half in np.array_split(rows, 2):
                _predict_into(logits, half, trained, X, left - 1)


def _without_searches(fitted: Any, params: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """A search has made its choice, and its splits and groups would not fit a fold's rows."""
    if isinstance(fitted, OnCodes):
        return _without_searches(fitted.estimator_, params)
    if isinstance(fitted, Pipeline):
        *steps, (name, last) = fitted.steps
        last, params = _without_searches(last, params)
        return copy.copy(fitted).set_params(steps=[*steps, (name, last)]), params
    if hasattr(fitted, "best_estimator_"):
        others = {key: value for key, value in params.items() if keyword(key) != "groups"}
        return _without_searches(fitted.best_estimator_, others)
    return fitted, params
