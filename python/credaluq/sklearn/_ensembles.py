"""Where each kind of fitted ensemble keeps its members."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, is_regressor
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import (
    AdaBoostClassifier,
    BaggingClassifier,
    ExtraTreesClassifier,
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
    VotingClassifier,
)
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from credaluq._utils.errors import warn
from credaluq.sklearn._base import BaseCredalClassifier
from credaluq.sklearn._labels import OnCodes
from credaluq.sklearn._mean_check import check_mean
from credaluq.sklearn._members import (
    Ensemble,
    Member,
    labelled_members,
    packages,
    transformed,
    unwrap,
)

_FORESTS = (RandomForestClassifier, ExtraTreesClassifier)
_BOOSTERS = (AdaBoostClassifier, GradientBoostingClassifier, HistGradientBoostingClassifier)
_BOOSTING_PACKAGES = {"catboost", "lightgbm", "xgboost"}
_VIRTUAL_ENSEMBLES = (
    " If it was trained with posterior_sampling=True, z = model.virtual_ensembles_predict(X) are "
    "members too: use CredalSet(z, logits=True), or for two classes "
    "CredalSet.from_binary(z[..., 0], member_axis=1, logits=True)."
)


def has_members(estimator: Any) -> bool:
    """Whether `predict_credal` will find credal sets in this estimator once it is fitted."""
    final = unwrap(estimator)[1]
    if hasattr(final, "refit") and hasattr(final, "estimator"):  # A search, not yet fitted.
        return has_members(final.estimator)
    if isinstance(final, CalibratedClassifierCV):
        return final.ensemble is not False and not isinstance(final.estimator, FrozenEstimator)
    return isinstance(final, (*_FORESTS, BaggingClassifier, VotingClassifier, BaseCredalClassifier))


def read_ensemble(fitted: Any, X: Any) -> Ensemble:
    """The members of `fitted`, ready to predict on X."""
    if isinstance(fitted, list | tuple):
        return _listed(fitted, X)
    if isinstance(fitted, OnCodes):
        transformers, final = unwrap(fitted.estimator_)
        return replace(read_ensemble(final, transformed(transformers, X)), classes=fitted.classes_)
    if isinstance(fitted, _FORESTS):
        ensemble = _forest(fitted, X)
    elif isinstance(fitted, BaggingClassifier):
        ensemble = _bagging(fitted, X)
    elif isinstance(fitted, CalibratedClassifierCV):
        ensemble = _calibrated(fitted, X)
    elif isinstance(fitted, VotingClassifier):
        ensemble = _voting(fitted, X)
        if _has_unequal_weights(fitted):
            warn(
                "A credal set has no weights, so this VotingClassifier's are ignored: every voter "
                "is a member, and the set's mean differs from predict_proba."
            )
            return ensemble
    else:
        raise TypeError(_refusal(fitted))
    check_mean(fitted, X, ensemble)
    return ensemble


def _forest(forest: Any, X: Any) -> Ensemble:
    _check_classifier(forest, f"This {type(forest).__name__}")
    # No public method gives X as the trees take it, with the forest's codes for categories.
    X = forest._validate_X_predict(X)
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


def _calibrated(calibrated: Any, X: Any) -> Ensemble:
    check_is_fitted(calibrated)
    columns = np.arange(len(calibrated.classes_))
    folds = [Member(fold, columns) for fold in calibrated.calibrated_classifiers_]
    return Ensemble(folds, calibrated.classes_, X)


def _voting(voting: Any, X: Any) -> Ensemble:
    check_is_fitted(voting)
    if voting.voting != "soft":
        raise ValueError(
            f"This VotingClassifier has voting={voting.voting!r}, which ignores its members' "
            'probabilities. Call set_params(voting="soft") on it; it needs no refit.'
        )
    for index, member in enumerate(voting.estimators_):
        _check_classifier(member, f"Member {index} ({type(member).__name__})")
    members = [_voter(member, voting.classes_) for member in voting.estimators_]
    return Ensemble(members, voting.classes_, X)


def _has_unequal_weights(voting: Any) -> bool:
    if voting.weights is None:
        return False
    voters = zip(voting.estimators, voting.weights, strict=True)
    return len({weight for (_, voter), weight in voters if voter != "drop"}) > 1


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
    members = labelled_members(classifiers, classes)
    if all(len(member.columns) < len(classes) for member in members):
        first = set(members[0].columns)
        other = next(at for at, member in enumerate(members) if set(member.columns) - first)
        shown = [classes[members[at].columns][:5].tolist() for at in (0, other)]
        warn(
            f"No member knows all the classes: of {len(classes)}, member 0 has {shown[0]} and "
            f"member {other} has {shown[1]}. Each gives the others probability 0. If these are two "
            "codings of the same classes, as when XGBoost was fitted on 0 to K − 1, fit every "
            "member on the same labels."
        )
    return Ensemble(members, classes, X)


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
    if isinstance(fitted, BaseEstimator) and is_regressor(fitted):
        return f"{name} is a regressor; credal sets need classifiers."
    mends = (
        "For credal sets from one model, use RegionClassifier(model).fit(X, y), with "
        "FrozenEstimator(model) if it is fitted already. To train several, use "
        "CredalClassifier(model).fit(X, y)."
    )
    if "catboost" in packages(fitted):
        mends += _VIRTUAL_ENSEMBLES
    if isinstance(fitted, _BOOSTERS) or packages(fitted) & _BOOSTING_PACKAGES:
        return (
            f"{name} is a boosted model. Each stage corrects those before it, so the stages are "
            f"parts of one prediction, not members that could each be right. {mends}"
        )
    return (
        "Expected a fitted random forest, extra trees, bagging, soft voting, calibrated or credal "
        "classifier, a pipeline or refitted search that ends in one, or a list of classifiers; "
        f"got {name}. {mends}"
    )
