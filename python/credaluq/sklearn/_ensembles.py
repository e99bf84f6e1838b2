"""Where each kind of fitted ensemble keeps its members."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, is_regressor
from sklearn.ensemble import (
    AdaBoostClassifier,
    BaggingClassifier,
    ExtraTreesClassifier,
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
    VotingClassifier,
)
from sklearn.utils.validation import check_is_fitted, validate_data

from credaluq._utils.errors import warn
from credaluq.sklearn._members import Ensemble, Member, labelled_members

__all__: list[str] = []

_BOOSTERS = (AdaBoostClassifier, GradientBoostingClassifier, HistGradientBoostingClassifier)
_BOOSTING_PACKAGES = {"catboost", "lightgbm", "xgboost"}


def read_ensemble(fitted: Any, X: Any) -> Ensemble:
    """The members of `fitted`, ready to predict on X."""
    if isinstance(fitted, list | tuple):
        return _listed(fitted, X)
    if isinstance(fitted, RandomForestClassifier | ExtraTreesClassifier):
        return _forest(fitted, X)
    if isinstance(fitted, BaggingClassifier):
        return _bagging(fitted, X)
    if isinstance(fitted, VotingClassifier):
        return _voting(fitted, X)
    raise TypeError(_refusal(fitted))


def _forest(forest: Any, X: Any) -> Ensemble:
    _check_classifier(forest, f"This {type(forest).__name__}")
    X = validate_data(
        forest, X, reset=False, dtype=np.float32, accept_sparse="csr", ensure_all_finite=False
    )
    # The trees know which values they accept. One checks for all, which costs a pass over X.
    forest.estimators_[0].apply(X)
    trees = [Member(tree, _codes(tree), check_input=False) for tree in forest.estimators_]
    return Ensemble(trees, forest.classes_, X, forest.n_jobs)


def _bagging(bagging: Any, X: Any) -> Ensemble:
    check_is_fitted(bagging)
    X = validate_data(
        bagging, X, reset=False, dtype=None, accept_sparse=["csr", "csc"], ensure_all_finite=False
    )
    everything = np.arange(X.shape[1])
    members = [
        Member(member, _codes(member), None if np.array_equal(features, everything) else features)
        for member, features in zip(bagging.estimators_, bagging.estimators_features_, strict=True)
    ]
    return Ensemble(members, bagging.classes_, X, bagging.n_jobs)


def _voting(voting: Any, X: Any) -> Ensemble:
    check_is_fitted(voting)
    if voting.voting != "soft":
        raise ValueError(
            f"This VotingClassifier has voting={voting.voting!r}, which ignores its members' "
            'probabilities. Call set_params(voting="soft") on it; it needs no refit.'
        )
    for index, member in enumerate(voting.estimators_):
        _check_classifier(member, f"Member {index} ({type(member).__name__})")
    if voting.weights is not None:
        voters = zip(voting.estimators, voting.weights, strict=True)
        if len({weight for (_, voter), weight in voters if voter != "drop"}) > 1:
            warn(
                "A credal set has no weights, so this VotingClassifier's are ignored: every voter "
                "is a member, and the set's mean differs from predict_proba."
            )
    members = [_voter(member, voting.classes_) for member in voting.estimators_]
    return Ensemble(members, voting.classes_, X)


def _voter(voter: Any, classes: NDArray[Any]) -> Member:
    """A frozen voter was not refitted on class indices, so it may keep the labels themselves."""
    own = np.asarray(voter.classes_).tolist()
    if own == list(range(len(classes))):
        return Member(voter, _codes(voter))
    if not set(own) <= set(classes.tolist()):
        raise ValueError(
            f"A voter has the classes {own[:5]}, but the VotingClassifier has "
            f"{classes.tolist()[:5]}. Fit them on the same labels."
        )
    return labelled_members([voter], classes)[0]


def _listed(classifiers: Sequence[Any], X: Any) -> Ensemble:
    if not classifiers:
        raise ValueError("The list of classifiers is empty; a credal set needs a member.")
    names: set[Any] = set()
    for index, classifier in enumerate(classifiers):
        _check_classifier(classifier, f"Member {index} ({type(classifier).__name__})")
        own = np.asarray(classifier.classes_).tolist()
        if names and isinstance(own[0], str) != isinstance(next(iter(names)), str):
            raise ValueError(
                f"Member {index} has the classes {own[:5]}, but those before it have "
                f"{sorted(names)[:5]}. Fit them all on labels of one kind, strings or numbers."
            )
        names.update(own)
    classes = np.array(sorted(names))
    return Ensemble(labelled_members(classifiers, classes), classes, X)


def _codes(member: Any) -> NDArray[np.intp]:
    """Ensembles fit their members on class indices; forests store those as floats."""
    return np.asarray(member.classes_, dtype=np.intp)


def _check_classifier(classifier: Any, subject: str) -> None:
    if not hasattr(classifier, "predict_proba"):
        raise TypeError(
            f"{subject} has no predict_proba. Members are fitted probabilistic classifiers; "
            "CalibratedClassifierCV makes one from a classifier that has only scores."
        )
    if not hasattr(classifier, "classes_"):
        if isinstance(classifier, BaseEstimator):
            check_is_fitted(classifier, msg=f"{subject} is not fitted. Call its fit first.")
        raise TypeError(f"{subject} has no classes_, which say what its columns mean.")
    if np.ndim(classifier.classes_[0]) > 0:
        raise ValueError(
            f"{subject} was fitted on {len(classifier.classes_)} outputs. "
            "Fit one ensemble for each column of y."
        )


def _refusal(fitted: Any) -> str:
    name = type(fitted).__name__
    packages = {base.__module__.partition(".")[0] for base in type(fitted).__mro__}
    if isinstance(fitted, BaseEstimator) and is_regressor(fitted):
        return f"{name} is a regressor; credal sets need classifiers."
    if isinstance(fitted, _BOOSTERS) or packages & _BOOSTING_PACKAGES:
        return (
            f"{name} is a boosted model. Each stage corrects those before it, so the stages are "
            "parts of one prediction, not members that could each be right. Train several whole "
            f"models with CredalClassifier({name}()), or pass a list of fitted ones."
        )
    return (
        "Expected a fitted random forest, extra trees, bagging, soft voting or CredalClassifier, "
        f"a pipeline or refitted search that ends in one, or a list of classifiers; got {name}. "
        "To make an ensemble from one classifier, use CredalClassifier(classifier).fit(X, y)."
    )
