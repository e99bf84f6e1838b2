"""Coverage guarantees for credal sets, by split conformal prediction.

Each guarantee is marginal: it holds on average over calibration sets and new instances. It
assumes that these are exchangeable, and that the members were trained and chosen without the
calibration set.
"""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from credaluq._interop.arrays import as_array
from credaluq._scoring import distance
from credaluq._scoring.ranking import checked_scores
from credaluq._set import Bounds, CredalSet, as_sets, batch_of
from credaluq._set.labels import checked_labels
from credaluq._utils.checks import flag
from credaluq._utils.errors import warn
from credaluq._utils.stored import Format
from credaluq.conformal._quantile import conformal_quantile, exact_coverage, points_needed

__all__ = ["CredalRegion", "LabelSets", "threshold"]

# A score that ties with the threshold must stay covered when rounding moves it.
_TIE = 1e-12
_CLASSES_NAMED = 10
_LABEL_SETS, _CREDAL_REGION = Format("LabelSets"), Format("CredalRegion")


def threshold(scores: ArrayLike, coverage: float) -> float:
    """The ⌈(n + 1)·coverage⌉-th smallest of n calibration scores, of shape (n,).

    A new score that is exchangeable with them is at or below it with probability at least
    ``coverage``. With fewer than coverage / (1 − coverage) scores it is ``inf``, with a warning.

    >>> threshold(range(1, 20), 0.9)
    18.0
    """
    values = checked_scores(scores, "scores").astype(np.float64)
    if values.ndim != 1:
        raise ValueError(
            f"scores must have one axis, with a score for each calibration point; got shape "
            f"{values.shape}. If each entry is a point, pass scores.ravel()."
        )
    return _threshold(values, coverage, "the threshold is inf")


class LabelSets:
    """Sets of classes that hold the true label with probability at least ``coverage``.

    A class's score is 1 − its upper probability, the most that any member gives it. A set holds
    the classes whose score is within the calibrated `threshold`; it may be empty.

    With ``per_class=True`` each class has its own threshold, and the guarantee holds within each
    class. A class with too few calibration points is then in every set.

    >>> import credaluq as cq
    >>> data = cq.load_example()
    >>> sets, labels = cq.CredalSet(data["test_logits"], logits=True), data["test_labels"]
    >>> LabelSets(0.95).fit(sets[:500], labels[:500]).predict(sets[500:]).shape
    (500, 10)
    """

    def __init__(self, coverage: float = 0.9, *, per_class: bool = False) -> None:
        self.coverage = float(exact_coverage(coverage))
        self.per_class = flag(per_class, "per_class")
        self._thresholds: list[float] = []
        self._calibrated_on: dict[str, Any] | None = None

    def fit(self, sets: Any, labels: ArrayLike) -> Self:
        """Calibrate on held-out sets and their class indices, of shape ``sets.shape``."""
        sets = _strict(sets)
        indices = checked_labels(batch_of(sets), labels)
        upper = np.take_along_axis(sets.bounds().upper, indices[..., None], axis=-1)[..., 0]
        scores = 1 - batch_of(sets).unmasked(upper)
        if self.per_class:
            self._thresholds = self._by_class(sets, scores, batch_of(sets).unmasked(indices))
        else:
            shared = _threshold(scores, self.coverage, "every set holds every class")
            self._thresholds = [shared] * sets.n_classes
        self._calibrated_on = _description(sets)
        return self

    def predict(self, sets: Any) -> NDArray[np.bool_]:
        """Which classes each set holds: bool (…, K). A masked instance holds none."""
        sets = _like_calibration(self, sets)
        return np.asarray(1 - sets.bounds().upper <= np.add(self._thresholds, _TIE))

    def _by_class(
        self, sets: CredalSet, scores: NDArray[np.float64], labels: NDArray[np.int64]
    ) -> list[float]:
        counts = np.bincount(labels, minlength=sets.n_classes)
        groups = np.split(scores[np.argsort(labels)], np.cumsum(counts)[:-1])
        needed = points_needed(self.coverage)
        if short := np.flatnonzero(counts < needed).tolist():
            names = _plain_classes(sets) or range(sets.n_classes)
            listed = [f"class {names[k]!r} has {counts[k]}" for k in short[:_CLASSES_NAMED]]
            if len(short) > _CLASSES_NAMED:
                listed.append(f"{len(short) - _CLASSES_NAMED:,} more have too few")
            warn(
                f"Coverage {self.coverage} needs at least {needed:,} calibration points of each "
                f"class, but {', '.join(listed)}. Every set holds those classes."
            )
        return [conformal_quantile(group, self.coverage) for group in groups]

    def __repr__(self) -> str:
        return f"LabelSets(coverage={self.coverage}, per_class={self.per_class})"

    def __getstate__(self) -> dict[str, Any]:
        return {
            "format": _LABEL_SETS.version,
            "coverage": self.coverage,
            "per_class": self.per_class,
            "thresholds": self._thresholds,
            "calibrated_on": self._calibrated_on,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = _LABEL_SETS.read(state)
        self.coverage = state["coverage"]
        self.per_class = state["per_class"]
        self._thresholds = state["thresholds"]
        self._calibrated_on = state["calibrated_on"]


class CredalRegion:
    """Credal sets widened to hold the true distribution with probability at least ``coverage``.

    The score is the total-variation `distance` from the true distribution to the credal set. The
    region is every distribution within the calibrated ``radius_`` of the set. Calibration needs
    distributions, such as the shares of many votes on each instance, not single labels.

    >>> sets = CredalSet(np.tile([[0.6, 0.4], [0.7, 0.3]], (9, 1, 1)))
    >>> first = np.linspace(0.55, 0.8, 9)
    >>> region = CredalRegion(0.9).fit(sets, np.column_stack([first, 1 - first]))
    >>> round(region.radius_, 6)
    0.1
    >>> region.bounds(sets[:1]).upper.round(6)
    array([[0.8, 0.5]])
    """

    def __init__(self, coverage: float = 0.9) -> None:
        self.coverage = float(exact_coverage(coverage))
        self._radius = np.inf
        self._calibrated_on: dict[str, Any] | None = None

    @property
    def radius_(self) -> float:
        """The calibrated distance, from 0 to 1; ``inf`` after too few calibration points."""
        if self._calibrated_on is None:
            raise AttributeError("This CredalRegion has no radius_ yet. Call its fit first.")
        return self._radius

    def fit(self, sets: Any, distributions: ArrayLike) -> Self:
        """Calibrate on held-out sets and their true distributions, of shape (…, K)."""
        sets = _strict(sets)
        distributions = as_array(distributions)
        if distributions.shape != (expected := (*sets.shape, sets.n_classes)):
            raise ValueError(
                f"Expected a distribution for each instance, of shape {expected}; got shape "
                f"{distributions.shape}. To calibrate on class labels, use LabelSets."
            )
        scores = batch_of(sets).unmasked(distance(sets, distributions))
        self._radius = _threshold(scores, self.coverage, "the region holds every distribution")
        self._calibrated_on = _description(sets) | {"convex": bool(batch_of(sets).options.convex)}
        return self

    def contains(self, sets: Any, distributions: ArrayLike) -> NDArray[np.bool_]:
        """Whether each region holds its distribution: bool of ``sets.shape``, False if masked."""
        sets = _like_calibration(self, sets)
        return np.asarray(distance(sets, distributions) <= self._radius + _TIE)

    def bounds(self, sets: Any) -> Bounds:
        """Each class's least and greatest probability over the region: (…, K), NaN if masked.

        These are the set's own bounds, moved out by the radius and clipped to [0, 1].
        """
        lower, upper = _like_calibration(self, sets).bounds()
        return Bounds(np.maximum(lower - self._radius, 0), np.minimum(upper + self._radius, 1))

    def __repr__(self) -> str:
        return f"CredalRegion(coverage={self.coverage})"

    def __getstate__(self) -> dict[str, Any]:
        return {
            "format": _CREDAL_REGION.version,
            "coverage": self.coverage,
            "radius": self._radius,
            "calibrated_on": self._calibrated_on,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = _CREDAL_REGION.read(state)
        self.coverage = state["coverage"]
        self._radius = state["radius"]
        self._calibrated_on = state["calibrated_on"]


def _threshold(scores: NDArray[np.float64], coverage: float, consequence: str) -> float:
    if len(scores) < (needed := points_needed(coverage)):
        warn(
            f"Coverage {coverage} needs at least {needed:,} calibration points, and got "
            f"{len(scores):,}, so {consequence}. Add points or lower the coverage."
        )
    return conformal_quantile(scores, coverage)


def _strict(sets: Any) -> CredalSet:
    """Sets that raise for an invalid row: skipping it would bias the coverage."""
    return as_sets(sets).replace(on_invalid="raise")


def _plain_classes(sets: CredalSet) -> list[Any] | None:
    if sets.classes is None:
        return None
    names = (name.item() if isinstance(name, np.generic) else name for name in sets.classes)
    return [name if type(name) in (str, int, float, bool) else str(name) for name in names]


def _description(sets: CredalSet) -> dict[str, Any]:
    """What later sets must share with these, for their scores to be comparable."""
    return {
        "n_classes": int(sets.n_classes),
        "classes": _plain_classes(sets),
        "n_members": int(sets.n_members),
        "smoothing": float(batch_of(sets).options.smoothing),
    }


def _like_calibration(fitted: LabelSets | CredalRegion, sets: Any) -> CredalSet:
    name = type(fitted).__name__
    if fitted._calibrated_on is None:
        raise ValueError(f"This {name} is not calibrated yet. Call its fit first.")
    checked = _strict(sets)
    now = _description(checked) | {"convex": batch_of(checked).options.convex}
    for part, before in fitted._calibrated_on.items():
        if before is not None and now[part] is not None and before != now[part]:
            raise ValueError(
                f"This {name} was calibrated on sets with {part}={before!r}, and these have "
                f"{part}={now[part]!r}, so its guarantee would not hold. Build the sets in the "
                "same way, or call fit again."
            )
    return checked
