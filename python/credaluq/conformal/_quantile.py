"""The order statistic of split conformal prediction, in exact arithmetic."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from credaluq._scoring.ranking import checked_scores
from credaluq._utils.errors import warn
from credaluq._utils.shares import exact_share

# A score that ties with the threshold must stay covered when rounding moves it.
TIE = 1e-12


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
    return warned_quantile(values, coverage, "the threshold is inf")


def conformal_quantile(scores: NDArray[np.float64], coverage: Any) -> float:
    """The ⌈(n + 1)·coverage⌉-th smallest of n scores, or +inf where that exceeds n."""
    rank = math.ceil((len(scores) + 1) * exact_share(coverage, "coverage"))
    return math.inf if rank > len(scores) else float(np.partition(scores, rank - 1)[rank - 1])


def points_needed(coverage: Any) -> int:
    """The least n with ⌈(n + 1)·coverage⌉ ≤ n."""
    level = exact_share(coverage, "coverage")
    return math.ceil(level / (1 - level))


def warned_quantile(scores: NDArray[np.float64], coverage: float, consequence: str) -> float:
    """`conformal_quantile`, with a warning where the scores are too few."""
    if len(scores) < (needed := points_needed(coverage)):
        warn(
            f"Coverage {coverage} needs at least {needed:,} calibration points, and got "
            f"{len(scores):,}, so {consequence}. Add points or lower the coverage."
        )
    return conformal_quantile(scores, coverage)
