"""The order statistic of split conformal prediction, in exact arithmetic."""

from __future__ import annotations

import math
from decimal import Decimal
from fractions import Fraction
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

__all__: list[str] = []


def exact_coverage(coverage: Any) -> Fraction:
    """The coverage as it was typed: 100 × 0.55 exceeds 55 in floats."""
    if not isinstance(coverage, Real | Decimal):
        raise TypeError(f"coverage must be a number such as 0.9; got {coverage!r}.")
    if not 0 < float(coverage) < 1:
        raise ValueError(
            f"coverage must lie strictly between 0 and 1; got {coverage!r}. For 90%, pass 0.9."
        )
    return Fraction(str(coverage))


def conformal_quantile(scores: NDArray[np.float64], coverage: Any) -> float:
    """The ⌈(n + 1)·coverage⌉-th smallest of n scores, or +inf where that exceeds n."""
    rank = math.ceil((len(scores) + 1) * exact_coverage(coverage))
    return math.inf if rank > len(scores) else float(np.partition(scores, rank - 1)[rank - 1])


def points_needed(coverage: Any) -> int:
    """The least n with ⌈(n + 1)·coverage⌉ ≤ n."""
    level = exact_coverage(coverage)
    return math.ceil(level / (1 - level))
