"""How to fit the user's learner, and how to get credal sets from it."""

from __future__ import annotations

import copy
import sys
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

from numpy.typing import NDArray

from credaluq._set import CredalSet, as_sets
from credaluq.evaluate._inputs import PLAIN_MEASURES

Predictor = Callable[[Any, Any], CredalSet]


class Learner:
    """A copy of the user's learner, checked to give what `measure` needs.

    Attributes
    ----------
    predict
        From a fitted copy and rows to their credal sets; None where the choice is random.
    """

    def __init__(self, learner: Any, measure: object) -> None:
        if isinstance(learner, type):
            raise TypeError(f"learner is a class; pass an instance, {learner.__name__}().")
        if not _has(learner, "fit"):
            raise TypeError(f"learner ({type(learner).__name__}) has no fit method.")
        self.predict = None if measure == "random" else _predictor(learner, measure)
        self._template = _fresh(learner)

    def fitted(self, X: Any, y: NDArray[Any]) -> Any:
        learner = _fresh(self._template)
        if _uses_sklearn():
            from credaluq.sklearn._labels import for_labels

            learner = for_labels(learner, y)
        learner.fit(X, y)
        return learner


def is_refusal(error: Exception) -> bool:
    """Whether a learner may answer so to labels of one class."""
    return isinstance(error, ValueError) or type(error).__name__ == "CatBoostError"


def _predictor(learner: Any, measure: object) -> Predictor:
    if _has(learner, "predict_credal"):
        return lambda fitted, X: as_sets(fitted.predict_credal(X))
    subject = f"learner ({type(learner).__name__})"
    if not _has(learner, "predict_proba"):
        raise TypeError(
            f"{subject} has no predict_credal method and no predict_proba. scikit-learn's "
            "CalibratedClassifierCV gives probabilities to a classifier that has only scores."
        )
    if measure not in PLAIN_MEASURES and _uses_sklearn():
        from credaluq.sklearn import predict_credal
        from credaluq.sklearn._ensembles import has_members

        if has_members(learner):
            return predict_credal
    if measure in PLAIN_MEASURES or callable(measure):
        return lambda fitted, X: CredalSet([fitted.predict_proba(X)])
    raise TypeError(
        f"{subject} has no predict_credal method and no members, which {measure!r} needs. Pass "
        'measure="margin", "least_confidence" or "predictive_entropy", or wrap the learner in '
        "credaluq.sklearn.CredalClassifier or RegionClassifier."
    )


def _fresh(learner: Any) -> Any:
    """scikit-learn's clone also forgets an earlier fit, which a warm start would build on."""
    clone = getattr(learner, "__sklearn_clone__", None)
    return copy.deepcopy(learner) if clone is None else clone()


def _has(learner: Any, method: str) -> bool:
    return callable(getattr(learner, method, None))


def _uses_sklearn() -> bool:
    """Whether the program has loaded a scikit-learn that the adapter can work with."""
    return sys.modules.get("sklearn") is not None and find_spec("sklearn.frozen") is not None
