"""Which measure does best on the user's data, and whether that is more than chance."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from credaluq._interop.arrays import as_array
from credaluq._scoring import DEFAULT_MEASURES, MEASURES, score
from credaluq._scoring.ranking import table_keys, unmasked_scores
from credaluq._scoring.vocabulary import measure_names
from credaluq._set import Batch, Sets, batch_of, sets_of
from credaluq._utils.checks import integer, one_of
from credaluq._utils.shares import exact_share
from credaluq.evaluate._bootstrap import aurocs, rejection_areas
from credaluq.evaluate._comparison import Comparison, tabulated
from credaluq.evaluate._inputs import (
    BASELINE,
    PLAIN_MEASURES,
    available,
    check_same_model,
    is_correct,
    scored_rows,
)

_COMPARED = (*PLAIN_MEASURES, *DEFAULT_MEASURES, "entropy_gap", "mutual_information")


def compare(
    sets: Sets,
    *,
    labels: ArrayLike | None = None,
    ood: Sets | None = None,
    measures: str | Iterable[str] | None = None,
    scores: Mapping[str, Any] | None = None,
    baseline: str = "least_confidence",
    resamples: int = 1000,
    confidence: float = 0.95,
    seed: int = 0,
) -> Comparison:
    """How well each measure finds mistakes and unfamiliar data, beside a plain baseline.

    The intervals are bootstrap percentiles. Every measure gets the same resamples, so the interval
    of a gain is often far narrower than those of the two values. Each interval stands by itself:
    among many measures, one may clear 0 by chance. Masked and invalid instances are left out.

    Parameters
    ----------
    sets
        Credal sets of any kind, on familiar data.
    labels
        Their class indices or names. Adds the task "rejection": the area of `rejection_curve`, for
        the mean prediction.
    ood
        The same model's sets on unfamiliar data. Adds "detection": the AUROC of `ood_metrics`.
    measures
        Names from `MEASURES`. By default the three plain measures, `DEFAULT_MEASURES`,
        "entropy_gap" and "mutual_information", as far as the sets have them.
    scores
        Scores of your own by name, higher where more uncertain: an array of shape `sets.shape`,
        which takes part in rejection alone, or a (familiar, unfamiliar) pair.
    baseline
        The measure, or the name in `scores`, that gains are taken from. It is always in the table.
    resamples, confidence, seed
        The number of resamples, the level of the intervals, and what draws the resamples.

    Examples
    --------
    >>> import credaluq as cq
    >>> data = cq.load_example()
    >>> clothes = cq.CredalSet(data["test_logits"], logits=True)
    >>> digits = cq.CredalSet(data["mnist_logits"], logits=True)
    >>> table = compare(clothes, ood=digits, measures="epistemic_log")
    >>> table.columns["measure"].tolist(), bool(table.columns["gain_low"][0] > 0)
    (['epistemic_log', 'least_confidence'], True)
    """
    resamples = integer(resamples, "resamples", least=1)
    level = float(exact_share(confidence, "confidence", 0.95))
    seed = integer(seed, "seed", least=0)
    if labels is None and ood is None:
        raise ValueError(
            "There is nothing to compare the measures on. Pass labels= for rejection, ood= for "
            "detection, or both."
        )
    batch, other = batch_of(sets), None if ood is None else batch_of(ood)
    if other is not None:
        check_same_model(batch, other)
    own = _own_scores(scores, len(batch.shape))
    names = _measures((batch, other), measures, baseline, own)
    for name, sides in own.items():
        if len(sides) == 1 and other is not None and (labels is None or name == baseline):
            raise ValueError(
                f"scores[{name!r}] has no scores for the unfamiliar data. Give it as a pair, "
                "(familiar, unfamiliar)."
            )

    batch, familiar = _columns(batch, "sets", names, {name: own[name][0] for name in own})
    tasks = {}
    if labels is not None:
        tasks["rejection"] = rejection_areas(familiar, is_correct(batch, labels), resamples, seed)
    if other is not None:
        second = {name: sides[1] for name, sides in own.items() if len(sides) == 2}
        _, unfamiliar = _columns(other, "ood", names, second)
        pairs = {name: (familiar[name], values) for name, values in unfamiliar.items()}
        tasks["detection"] = aurocs(pairs, resamples, seed)
    return tabulated(tasks, baseline, level)


def _own_scores(scores: Any, n_axes: int) -> dict[str, tuple[Any, ...]]:
    """For each name, its familiar scores and perhaps its unfamiliar ones."""
    names = [] if scores is None else table_keys(scores)
    if names is None or not all(isinstance(name, str) for name in names):
        raise TypeError('scores must name each of your own scores, as in {"energy": values}.')
    own = {}
    for name in names:
        given = scores[name]
        # `Bounds` is a tuple too, and the two rows of one image may be a list.
        two = isinstance(given, tuple | list) and len(given) == 2 and not hasattr(given, "upper")
        own[name] = tuple(given) if two and as_array(given[0]).ndim == n_axes else (given,)
    return own


def _measures(
    batches: tuple[Batch, Batch | None],
    measures: str | Iterable[str] | None,
    baseline: str,
    own: Mapping[str, Any],
) -> tuple[str, ...]:
    """The measures to compute, with the baseline unless that is the user's own."""
    if measures is None:
        names = available(_COMPARED, *batches)
    else:
        wanted = [measures] if isinstance(measures, str) else list(measures)
        names = measure_names(wanted) if wanted or not own else ()
    if taken := [name for name in own if name in names]:
        raise ValueError(f"scores has {taken[0]!r}, which names a measure here. Rename yours.")
    try:
        one_of(baseline, "baseline", [*MEASURES, *own])
    except ValueError as error:
        raise ValueError(f"{error} Max softmax is {BASELINE!r}.") from None
    return names if baseline in (*names, *own) else (baseline, *names)


def _columns(
    batch: Batch, argument: str, measures: tuple[str, ...], own: Mapping[str, Any]
) -> tuple[Batch, dict[str, NDArray[Any]]]:
    """The sets without their invalid instances, and every score of those that remain."""
    scored = score(sets_of(batch), measures or BASELINE)
    batch = scored_rows(batch, scored)
    if not np.any(batch.where):
        raise ValueError(f"{argument} has no valid instance to compare the measures on.")
    columns = {name: batch.unmasked(scored[name]) for name in measures}
    columns |= {name: unmasked_scores(batch, own[name], f"scores[{name!r}]") for name in own}
    return batch, columns
