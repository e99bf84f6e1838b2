"""How well uncertainty scores find mistakes and unfamiliar data.

Higher scores mean more uncertain. Only their order matters, and `inf` is a score like any other.
The order of the instances never changes a result.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from credaluq._scoring.ranking import checked_correct, checked_sample

__all__ = ["OODMetrics", "RejectionCurve", "ood_metrics", "rejection_curve"]


@dataclass(frozen=True, eq=False)
class RejectionCurve:
    """Accuracy as the k most uncertain of n instances are rejected, for k = 0 … n − 1.

    Attributes
    ----------
    rejected
        (n,), the share k/n.
    accuracy
        (n,), on the n − k instances kept. Where the cut falls inside a group of tied scores, it is
        the expectation over all ways to break the tie.
    thresholds
        (n,), the highest score kept. "Accept at or below" keeps the whole of a tied group, so it
        gives the first point that has this threshold.
    area
        The mean of `accuracy`.
    """

    rejected: NDArray[np.float64]
    accuracy: NDArray[np.float64]
    thresholds: NDArray[np.float64]
    area: float


@dataclass(frozen=True)
class OODMetrics:
    """How well scores flag out-of-distribution data, which is the positive class throughout.

    Attributes
    ----------
    auroc
        The chance that an out-of-distribution score is above an in-distribution one, with a tie
        counted as half.
    aupr
        Average precision. Chance level is the share of out-of-distribution data.
    fpr95
        The share of in-distribution data at or above the highest threshold that flags 95% of the
        out-of-distribution data. Lower is better. Work that takes in-distribution as positive
        reports another number under this name.
    """

    auroc: float
    aupr: float
    fpr95: float


def rejection_curve(scores: ArrayLike, correct: ArrayLike) -> RejectionCurve:
    """The accuracy-rejection curve, in O(n log n).

    Parameters
    ----------
    scores
        One uncertainty per instance, of any shape. NaN is an error.
    correct
        Whether each instance's prediction was right, of the same shape.

    Examples
    --------
    >>> curve = rejection_curve([0.1, 0.9, 0.4, 0.4], [True, False, True, False])
    >>> curve.rejected
    array([0.  , 0.25, 0.5 , 0.75])
    >>> curve.accuracy.round(2)
    array([0.5 , 0.67, 0.75, 1.  ])
    >>> curve.thresholds
    array([0.9, 0.4, 0.4, 0.1])
    """
    values = checked_sample(scores, "scores")
    right = checked_correct(correct, values.shape)
    levels, counts = np.unique(values, return_counts=True)
    right_through = np.searchsorted(np.sort(values[right]), levels, side="right")

    # A tied group's right answers are spread evenly over it, so the expected number among those
    # kept is linear between the groups' ends.
    kept = np.arange(values.size, 0, -1)
    accuracy = np.interp(kept, np.r_[0, counts.cumsum()], np.r_[0, right_through]) / kept
    return RejectionCurve(
        rejected=np.arange(values.size) / values.size,
        accuracy=accuracy,
        # Adding 0 turns −0.0 into 0.0; which of them names their group depends on row order.
        thresholds=np.repeat(levels[::-1] + 0, counts[::-1]),
        area=float(accuracy.mean()),
    )


def ood_metrics(scores_in: ArrayLike, scores_out: ArrayLike) -> OODMetrics:
    """AUROC, average precision and FPR95 for flagging out-of-distribution data, in O(n log n).

    Out-of-distribution is the positive class: a threshold flags every score at or above it.

    Parameters
    ----------
    scores_in
        The uncertainty of in-distribution instances, of any shape. NaN is an error.
    scores_out
        That of out-of-distribution instances.

    Examples
    --------
    >>> ood_metrics([0.1, 0.2, 0.3, 0.6], [0.5, 0.9])
    OODMetrics(auroc=0.875, aupr=0.8333333333333333, fpr95=0.25)
    >>> ood_metrics([0.1, np.inf], [np.inf, np.inf]).auroc
    0.75
    """
    inside, outside = _comparable(
        checked_sample(scores_in, "scores_in"), checked_sample(scores_out, "scores_out")
    )
    inside = np.sort(inside, axis=None)
    # Recall moves only at an out-of-distribution score, so no other threshold matters.
    levels, counts = np.unique(outside, return_counts=True)
    in_below = np.searchsorted(inside, levels, side="left")
    in_through = np.searchsorted(inside, levels, side="right")
    false_flags = inside.size - in_below
    true_flags = counts[::-1].cumsum()[::-1]

    precision = true_flags / (true_flags + false_flags)
    highest_with_recall = np.count_nonzero(100 * true_flags >= 95 * outside.size) - 1
    half_wins = (counts * (in_below + in_through).astype(np.float64)).sum()
    return OODMetrics(
        auroc=float(half_wins / (2 * inside.size * outside.size)),
        aupr=float((counts * precision).sum() / outside.size),
        fpr95=float(false_flags[highest_with_recall] / inside.size),
    )


def _comparable(first: NDArray[Any], second: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """NumPy would compare huge integers with floats in float64, which rounds them together."""
    if first.dtype == second.dtype:
        return first, second
    return first.astype(np.longdouble), second.astype(np.longdouble)
