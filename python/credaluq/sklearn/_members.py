"""Members' probabilities, on the ensemble's classes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.parallel import Parallel, delayed

from credaluq._utils.checks import number


@dataclass(frozen=True)
class Member:
    """A fitted classifier, and its place in an ensemble."""

    estimator: Any
    #: For each of the estimator's classes, its index among the ensemble's.
    columns: NDArray[np.intp]
    #: The columns of X that it was trained on, if not all of them in order.
    features: NDArray[np.intp] | None = None
    #: False where a forest has checked X once for all its trees.
    check_input: bool = True

    @property
    def is_tree(self) -> bool:
        return isinstance(unwrap(self.estimator)[1], DecisionTreeClassifier)

    def probabilities(self, X: Any, n_classes: int, pseudo_count: float) -> NDArray[np.float64]:
        """(instances, n_classes), with 0 or a share of the pseudo-count for unseen classes."""
        if self.features is not None:
            X = X[:, self.features]
        if self.is_tree:
            return self._leaf_probabilities(X, n_classes, pseudo_count)
        if hasattr(self.estimator, "predict_proba"):
            return self._aligned(self.estimator.predict_proba(X), n_classes)
        # Only bagging admits such a member, and counts its prediction as a vote.
        votes = np.asarray(self.estimator.predict(X))[:, None] == self.estimator.classes_
        return self._aligned(votes, n_classes)

    def _leaf_probabilities(
        self, X: Any, n_classes: int, pseudo_count: float
    ) -> NDArray[np.float64]:
        transformers, classifier = unwrap(self.estimator)
        leaves = classifier.apply(transformed(transformers, X), check_input=self.check_input)
        tree = classifier.tree_
        shares = self._aligned(tree.value[leaves, 0], n_classes)
        if not pseudo_count:
            return shares
        # A row counts at least once, or sample weights that sum to 1 would drown in the prior.
        size = np.maximum(tree.weighted_n_node_samples[leaves], tree.n_node_samples[leaves])
        size = size[:, None]
        return np.asarray((shares * size + pseudo_count / n_classes) / (size + pseudo_count))

    def _aligned(self, own: Any, n_classes: int) -> NDArray[np.float64]:
        own = np.asarray(own)
        if own.ndim != 2 or own.shape[1] != len(self.columns):
            raise ValueError(
                f"A member of type {type(self.estimator).__name__} has {len(self.columns)} "
                f"classes_ but gave probabilities of shape {own.shape}. It needs one column for "
                "each class; refit it on data with at least two classes."
            )
        aligned = np.zeros((len(own), n_classes))
        aligned[:, self.columns] = own
        return aligned


@dataclass(frozen=True)
class Ensemble:
    """Members, their common classes, and the input in the form that they take."""

    members: Sequence[Member]
    classes: NDArray[Any]
    X: Any
    n_jobs: int | None = None

    def probabilities(self, n_groups: int, pseudo_count: float) -> NDArray[np.float64]:
        """(instances, n_groups, classes): member i is averaged into group i mod n_groups."""
        groups = Parallel(n_jobs=self.n_jobs, require="sharedmem")(
            delayed(self._mean)(self.members[first::n_groups], pseudo_count)
            for first in range(n_groups)
        )
        return np.stack(groups, axis=1)

    def _mean(self, members: Sequence[Member], pseudo_count: float) -> NDArray[np.float64]:
        # One member at a time, so that memory does not grow with the size of a forest.
        each = (member.probabilities(self.X, len(self.classes), pseudo_count) for member in members)
        total = next(each)
        for probabilities in each:
            total += probabilities
        total /= len(members)
        return total


def check_pseudo_count(pseudo_count: Any) -> None:
    if number(pseudo_count, "pseudo_count", least=0) == np.inf:
        raise ValueError("pseudo_count must be finite; got inf.")


def labelled_members(estimators: Sequence[Any], classes: NDArray[Any]) -> list[Member]:
    """Members from classifiers that were fitted on the labels themselves, not on codes."""
    column = {name: index for index, name in enumerate(classes.tolist())}
    return [
        Member(each, np.array([column[name] for name in np.asarray(each.classes_).tolist()]))
        for each in estimators
    ]


def unwrap(estimator: Any) -> tuple[list[Any], Any]:
    """The transformers before, and the estimator inside, pipelines, searches and freezers."""
    transformers: list[Any] = []
    while True:
        if isinstance(estimator, FrozenEstimator):
            estimator = estimator.estimator
        elif isinstance(estimator, Pipeline):
            *steps, estimator = (step for _, step in estimator.steps)
            transformers += filter(_acts_in_prediction, steps)
        elif hasattr(estimator, "best_estimator_"):
            estimator = estimator.best_estimator_
        else:
            return transformers, estimator


def packages(estimator: Any) -> set[str]:
    """The packages that its class comes from, found without importing any."""
    return {base.__module__.partition(".")[0] for base in type(estimator).__mro__}


def transformed(transformers: Sequence[Any], X: Any) -> Any:
    for transformer in transformers:
        X = transformer.transform(X)
    return X


def _acts_in_prediction(step: Any) -> bool:
    # imbalanced-learn's pipelines hold samplers, which act in fitting alone.
    return not (step is None or isinstance(step, str) or hasattr(step, "fit_resample"))
