"""Learn then Test: which thresholds exact binomial tests certify.

Thresholds are tested from the lowest score up, and each test that passes hands its significance
to the next. One failure would end that sequence, so it starts afresh at a few ranks, which share
the significance between them. `docs/guarantees.md` says why that is valid.
"""

from __future__ import annotations

import math
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

# Of 2, 3 and 4, this accepted the most over a range of simulated risks and sizes.
_RANK_RATIO = 4


def most_errors(rows: int, max_error: float, significance: float) -> int:
    """The most errors among the lowest `rows` scores that pass the test; −1 if not even 0 does.

    The last row set the threshold, so it is no random draw from below it, and is no trial.
    """
    trials = rows - 1
    mean = trials * max_error
    # By Chernoff's bound, less than e^−100 lies further from the mean than this.
    reach = 15 * math.sqrt(mean) + 100
    first = max(0, math.floor(mean - reach))
    counts = np.arange(first, min(trials, math.ceil(mean + reach)))
    log_odds = math.log(max_error) - math.log1p(-max_error)
    log_ways = math.lgamma(trials + 1) - math.lgamma(first + 1) - math.lgamma(trials - first + 1)
    log_first = log_ways + first * log_odds + trials * math.log1p(-max_error)
    steps = np.log((trials - counts) / (counts + 1)) + log_odds
    at_most = np.exp(log_first + np.r_[0, steps.cumsum()]).cumsum()
    return first + int(np.searchsorted(at_most, significance, side="right")) - 1


def rows_needed(max_error: float, significance: float) -> int:
    """The fewest rows that pass the test, which they do if none is an error."""
    rows = 1 + math.ceil(math.log(significance) / math.log1p(-max_error))
    return rows + (most_errors(rows, max_error, significance) < 0)  # a tie that rounding broke


def last_certified(
    rows: NDArray[np.int64], errors: NDArray[np.int64], max_error: float, significance: float
) -> int | None:
    """The position of the highest threshold that is certified, if any is.

    `rows` and `errors` count what lies at or below each threshold, in ascending order.
    """
    ranks = _starts(int(rows[-1]), max_error, significance)
    stretches = pairwise([*np.searchsorted(rows, ranks).tolist(), len(rows)])
    last, held = None, 0.0
    for at, stop in stretches:
        held += significance / len(ranks)
        while at < stop:
            allowed = most_errors(int(rows[at]), max_error, held)
            if errors[at] > allowed:
                held = 0.0
                break
            # More rows never allow fewer errors, so all pass until there are more than these.
            at = min(int(np.searchsorted(errors, allowed, side="right")), stop)
            last = at - 1
    return last


def _starts(size: int, max_error: float, significance: float) -> list[int]:
    """The ranks at which a sequence starts. They must not depend on the errors."""
    count = max(1, math.ceil(math.log(size / rows_needed(max_error, significance), _RANK_RATIO)))
    first = rows_needed(max_error, significance / count)
    return [min(size, first * _RANK_RATIO**step) for step in range(count)]
