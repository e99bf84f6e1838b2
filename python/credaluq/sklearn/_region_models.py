"""Where each kind of fitted classifier keeps its logits, features and penalty."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV, SGDClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline
from sklearn.utils import check_array
from sklearn.utils.extmath import safe_sparse_dot

from credaluq._interop.arrays import Floats
from credaluq.learn._inputs import two_classes
from credaluq.sklearn._labels import OnCodes
from credaluq.sklearn._members import packages, transformed, unwrap

_LINEAR = (LogisticRegression, LogisticRegressionCV, SGDClassifier, LinearDiscriminantAnalysis)
_ACTIVATIONS: dict[str, Any] = {
    "identity": np.asarray,
    "logistic": special.expit,
    "relu": lambda values: np.maximum(values, 0),
    "tanh": np.tanh,
}
_LEAST_PROBABILITY = 1e-9
# A share of votes is 0 or above this. A softmax that underflows passes through smaller values.
_LEAST_SHARE = 1e-6


def is_frozen(estimator: Any) -> bool:
    """Whether `fit` leaves the classifier itself as it is."""
    if isinstance(estimator, Pipeline):
        return is_frozen(estimator.steps[-1][1])
    return isinstance(estimator, FrozenEstimator)


def model_and_inputs(estimator: Any, X: Any) -> tuple[Any, Any]:
    """The classifier inside any wrappers, and X as it arrives there."""
    transformers, model = unwrap(estimator)
    X = transformed(transformers, X)
    return model_and_inputs(model.estimator_, X) if isinstance(model, OnCodes) else (model, X)


def has_linear_head(model: Any) -> bool:
    return isinstance(model, (*_LINEAR, MLPClassifier))


def head_inputs(model: Any, X: Any) -> Any:
    """What the last linear map of such a model takes."""
    values = check_array(X, accept_sparse="csr", dtype=[np.float64, np.float32])
    if isinstance(model, MLPClassifier):
        for weights, biases in zip(model.coefs_[:-1], model.intercepts_[:-1], strict=True):
            values = _ACTIVATIONS[model.activation](safe_sparse_dot(values, weights) + biases)
    return values


def floor_of(model: Any, logits: Floats) -> float:
    """What a logit is raised to, given those of `logits_of` on the rows that the region fits.

    Trees and neighbours count votes, and their 0 means only that none was cast. N rows support no
    less than about 1/N, and a far lower floor would leave a unanimous vote certain anywhere.
    """
    raised = np.isclose(logits, np.log(_LEAST_PROBABILITY), rtol=1e-12)
    least = float(np.exp(logits[~raised].min(initial=0)))
    # A model that is certain of every row has memorised them, which a high floor would hide.
    if has_linear_head(model) or not raised.any() or not _LEAST_SHARE < least < 1:
        return -np.inf
    return float(np.log(min(1 / len(logits), least / 2)))


def logits_of(model: Any, X: Any) -> Floats:
    """(rows, classes), whose softmax is the model's ``predict_proba``. No shift could move a 0."""
    probabilities = np.asarray(model.predict_proba(X), dtype=np.float64)
    if probabilities.ndim != 2 or probabilities.shape[1] != len(model.classes_):
        raise ValueError(
            f"{type(model).__name__} has {len(model.classes_)} classes_ but gave probabilities of "
            f"shape {probabilities.shape}. It needs one output, with a column for each class."
        )
    logits = np.log(np.maximum(probabilities, _LEAST_PROBABILITY))
    if (probabilities < _LEAST_PROBABILITY).any() and (raw := _raw_scores(model, X)) is not None:
        raw = two_classes(raw.reshape(-1, 1)) if raw.size == len(logits) else raw
        # Not every model's probabilities are the softmax of its scores.
        if raw.shape == logits.shape:
            exact = special.log_softmax(raw, axis=1)
            agree = np.isclose(np.exp(exact), probabilities, rtol=1e-4, atol=1e-12).all(axis=1)
            logits[agree] = exact[agree]
    return logits


def _raw_scores(model: Any, X: Any) -> NDArray[Any] | None:
    """The scores from before the softmax, which keep what tiny probabilities lose."""
    if isinstance(model, MLPClassifier):
        scores = safe_sparse_dot(head_inputs(model, X), model.coefs_[-1]) + model.intercepts_[-1]
    elif hasattr(model, "decision_function"):
        scores = model.decision_function(X)
    else:
        return None
    return np.asarray(scores, dtype=np.float64)


def penalty_of(model: Any, n_rows: int) -> float:
    """λ in summed log loss + λ‖w‖²/2, for the weights on `head_inputs`."""
    if isinstance(model, LogisticRegression | LogisticRegressionCV):
        return _inverse_of_c(model) * _share_of_l2(model)
    if isinstance(model, SGDClassifier):
        return float(model.alpha * n_rows * _share_of_l2(model))
    if isinstance(model, MLPClassifier):
        # It divides alpha by the rows of each batch, and so adds it once a batch.
        batch = 200 if model.batch_size == "auto" else model.batch_size
        return float(model.alpha * (1 if model.solver == "lbfgs" else max(1, n_rows / batch)))
    return 0.0


def _inverse_of_c(model: Any) -> float:
    # From scikit-learn 1.10 it is called alpha, but a C that is given still overrides it.
    if isinstance(model, LogisticRegressionCV):
        return float(np.mean(model.alpha_) if hasattr(model, "alpha_") else 1 / np.mean(model.C_))
    given = getattr(model, "C", "deprecated")
    return float(model.alpha if isinstance(given, str) else 1 / given)


def _share_of_l2(model: Any) -> float:
    # From scikit-learn 1.8, l1_ratio alone says which penalty a logistic regression has.
    kind = getattr(model, "penalty", "elasticnet")
    if kind in (None, "l1", "l2"):
        return float(kind == "l2")
    ratios = np.ravel(model.l1_ratio_ if hasattr(model, "l1_ratio_") else model.l1_ratio)
    return 1 - float(np.mean([ratio or 0 for ratio in ratios]))


def categorical_columns(model: Any) -> list[int]:
    """The columns whose numbers a boosted model was told to read as categories."""
    marks: Any = getattr(model, "is_categorical_", None)
    if "catboost" in packages(model):
        return list(model.get_cat_feature_indices())
    if "lightgbm" in packages(model):
        columns = model.booster_.dump_model(num_iteration=1)["feature_infos"]
        marks = [bool(columns.get(name, {}).get("values")) for name in model.feature_name_]
    elif "xgboost" in packages(model):
        marks = [kind == "c" for kind in model.get_booster().feature_types or ()]
    return [] if marks is None else np.flatnonzero(marks).tolist()
