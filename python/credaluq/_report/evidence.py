"""What the data support: which measures are ahead, and which thresholds are certified."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from decimal import ROUND_CEILING, Context, Decimal
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from credaluq._interop.arrays import Floats
from credaluq._scoring.ranking import tally
from credaluq.conformal._binomial import last_certified, rows_needed
from credaluq.evaluate._bootstrap import Resampled
from credaluq.evaluate._comparison import Comparison, tabulated
from credaluq.evaluate._inputs import BASELINE

RESAMPLES, CONFIDENCE = 1000, 0.95
RULE_CONFIDENCE = 0.9
# With fewer instances of either sort, resamples of them say little about new ones.
FEWEST = 10
_MAX_ERRORS = (0.001, 0.01, 0.02, 0.05, 0.1, 0.2)


@dataclass(frozen=True)
class Standing:
    """How the measures do at one task."""

    task: str
    table: Comparison
    fewest: int  # the instances of the rarer sort: right or wrong, familiar or unfamiliar
    winners: list[str]  # clearly ahead of the baseline and clearly behind none, the highest first


def standing(task: str, found: Resampled, fewest: int) -> Standing:
    table = tabulated({task: found}, BASELINE, CONFIDENCE)
    ahead = _clearly_ahead(found) & (fewest >= FEWEST)
    wins = ahead[:, found.names.index(BASELINE)] & ~ahead.any(axis=0)
    ranked = table.columns["measure"].tolist()
    return Standing(task, table, fewest, [name for name in ranked if wins[found.names.index(name)]])


def _clearly_ahead(found: Resampled) -> NDArray[np.bool_]:
    """Whether measure i beats measure j, by intervals that hold for all pairs at once.

    The highest of many values is partly luck, so one pair's own interval would not do.
    """
    gaps = found.values[:, None] - found.values
    draws = found.draws[:, :, None] - found.draws[:, None]
    spread = np.maximum(draws.std(axis=0), 1e-12)
    reach = np.quantile((abs(draws - gaps) / spread).max(axis=(1, 2)), CONFIDENCE)
    own_low = np.quantile(draws, (1 - CONFIDENCE) / 2, axis=0)
    return np.asarray((gaps > reach * spread) & (own_low > 1e-12))


class Rule(NamedTuple):
    """Accept what `measure` scores at or below `threshold`, which is this share of the input."""

    measure: str
    threshold: str
    share: float


def certified(
    scores: Mapping[str, Floats], correct: NDArray[np.bool_]
) -> dict[float, dict[str, Rule]]:
    """For each error rate worth showing, the measures that have a certified rule.

    The reader picks a measure by these very rows, so the measures share the significance: half
    for the baseline, which is hard to beat, and half for the others.
    """
    whole, others = 1 - RULE_CONFIDENCE, len(scores) - 1
    for_baseline = whole / 2 if others else whole
    rates = [rate for rate in _MAX_ERRORS if rows_needed(rate, for_baseline) <= len(correct)]
    rules: dict[float, dict[str, Rule]] = {rate: {} for rate in rates}
    for name in sorted(scores, key=lambda name: name != BASELINE):
        thresholds, rows, errors = tally(scores[name], ~correct)
        significance = for_baseline if name == BASELINE else whole / 2 / others
        for rate in rates:
            if (last := last_certified(rows, errors, rate, significance)) is not None:
                text = _short(*thresholds[last : last + 2].tolist())
                rules[rate][name] = Rule(name, text, int(rows[last]) / len(correct))
    # Once a rule accepts everything, a higher error rate has nothing to add.
    full = [rate for rate in rates if any(rule.share == 1 for rule in rules[rate].values())]
    return {rate: rules[rate] for rate in rates if not full or rate <= full[0]}


def _short(threshold: float, following: float = np.inf) -> str:
    """A short number that accepts the same rows, and so has the same guarantee."""
    for digits in range(3, 17):
        rounded = float(Context(digits, ROUND_CEILING).plus(Decimal(threshold)))
        # Rounding must not bring the next score in.
        if rounded < (threshold + following) / 2:
            return repr(rounded)
    return repr(threshold)
