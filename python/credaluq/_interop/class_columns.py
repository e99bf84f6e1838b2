"""Which of a table's columns hold the predictions. Files and frames follow the same rules.

A sum of 1 vouches for a choice. Without one, a column is left out only on evidence, and where
doubt remains the choice is the user's.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from credaluq._interop.columns import Sample, folded, is_id, is_label, is_score
from credaluq._interop.evidence import TOLERANCE, Evidence, share_summing_to

_FEW_INSTANCES = 8  # so few may be typed by hand, and whole by chance
_LEAST_LABEL = -1  # a whole logit below it is a floor or a mask
_BYSTANDER = re.compile(r"(.*_)?(weight|loss|entropy|confidence|time|seconds|latency|age|amount)")
_NEVER_A_CLASS = re.compile(
    r"(.*_)?(confidence|entropy|uncertainty|latency)|(val|test|eval|train|log)_loss|nll"
)
_SCORE_PREFIX = re.compile(r"(.*[\W_])?(logits?|prob(s|a|ability)?|scores?|pred(iction)?)[\W_]?")
_NOT_PREDICTIONS = re.compile(r".*(embed|feature|hidden|token|input|mask|pixel|bbox).*|labels?")

_CAUSES = {
    "several_places": "the predictions could be in several places ({suspects})",
    "unlikely_vector": "the one column of lists, {suspects}, is not named like predictions",
    "several_columns": "a binary prediction is one number, but there are several ({suspects})",
    "part_sums": "some columns are a distribution without the others ({suspects})",
    "other_names": "some columns are not named like the classes ({suspects})",
    "whole": "whole numbers among fractions may be ids or labels ({suspects})",
    "constant": "one number throughout may be a setting ({suspects})",
    "derived": "a column seems to be worked out from the others ({suspects})",
    "shared": "what is the same for every member may be a feature ({suspects})",
}


class UnclearColumns(Exception):
    """The rules give no sure answer. Each caller offers the guess in its own terms.

    `guess` and `suspects` are positions in the sample. The guess may be empty.
    """

    def __init__(self, reason: str, guess: Sequence[int], suspects: Sequence[int]) -> None:
        super().__init__(reason)
        self.reason, self.guess, self.suspects = reason, list(guess), list(suspects)

    def cause(self, sample: Sample) -> str:
        """The reason as a clause, without the mend."""
        names = [repr(sample.columns[n].name) for n in self.suspects[:8]]
        more = ", …" if len(self.suspects) > len(names) else ""
        return _CAUSES[self.reason].format(suspects=", ".join(names) + more)


@dataclass(frozen=True)
class Choice:
    """Positions in the sample. The caller checks that there are enough classes."""

    classes: list[int]
    # Columns of numbers that are no class, and why: "name", "sum", "shared" or "top_class".
    left_out: dict[int, str] = field(default_factory=dict)
    percent: bool = False  # rows sum to 100
    vouched: bool = False  # a sum confirms the choice, and nothing in it would surprise
    small: int | None = None  # a class without which the rows sum to 1 more exactly


def choose_nested(sample: Sample, *, logits: bool = False, binary: bool = False) -> int | None:
    """The column of lists, vectors or records to read; None if each class has its own column."""
    columns = sample.columns
    nested = [n for n in sample.free() if columns[n].nested]
    if not nested:
        return None
    with np.errstate(all="ignore"):
        evidence = Evidence(sample, ())
        fractions = np.flatnonzero(~evidence.whole).tolist()
        summing = not (logits or binary) and evidence.share_summing(fractions) > 0.5
    flat = [evidence.positions[n] for n in fractions] if len(fractions) > (not binary) else []
    named = [n for n in nested if is_score(columns[n].name)]
    vectors = [] if summing else [n for n in nested if columns[n].nested == "vector"]
    places = sorted({*named, *vectors}) or ([] if flat else nested)
    if not places:
        return None
    likely = [n for n in places if not _NOT_PREDICTIONS.fullmatch(folded(columns[n].name))]
    if len(places) > 1 or flat:
        word = "logit|raw" if logits else "prob|softmax"
        best = [n for n in places if re.search(word, folded(columns[n].name))] or named or likely
        guess = best if len(best) == 1 else [] if best else flat
        raise UnclearColumns("several_places", guess, places + flat)
    if logits and not likely and not named:
        raise UnclearColumns("unlikely_vector", [], places)
    return places[0]


def choose_classes(
    sample: Sample,
    peers: Sequence[Sample] = (),
    *,
    logits: bool = False,
    tolerance: float = TOLERANCE,
    binary: bool = False,
) -> Choice:
    """The columns that are classes. `peers` are the other members, where each has a table."""
    with np.errstate(all="ignore"):
        evidence = Evidence(sample, peers)
        at = evidence.positions
        if not at:
            return Choice([])
        by_sum = not (logits or binary) and tolerance <= TOLERANCE
        try:
            left = _by_sum(evidence) if by_sum else _without_sum(evidence, logits, binary)
        except UnclearColumns as unclear:
            guess, suspects = ([at[n] for n in part] for part in (unclear.guess, unclear.suspects))
            raise UnclearColumns(unclear.reason, guess, suspects) from None
        taken = _without(range(len(at)), left)
        small = evidence.small_stray(taken) if by_sum else None
        return Choice(
            [at[n] for n in taken],
            {at[n]: reason for n, reason in left.items()},
            percent=not logits and share_summing_to(100, evidence.own[:, taken]) > 0.5,
            vouched=by_sum and not _would_surprise(evidence, taken, left),
            small=None if small is None else at[small],
        )


def _named(evidence: Evidence) -> dict[int, str]:
    whole = np.flatnonzero(evidence.whole).tolist()
    return {n: "name" for n in whole if is_label(evidence.names[n]) or is_id(evidence.names[n])}


def _by_sum(evidence: Evidence) -> dict[int, str]:
    every, named = range(len(evidence.names)), _named(evidence)
    # A class that is never predicted is all zeros, so only other whole numbers can be strays.
    strays = np.flatnonzero(evidence.whole & evidence.values.any(axis=0)).tolist()
    choices = [named, {}, dict.fromkeys(strays, "sum") | named]
    left = max(choices, key=lambda choice: evidence.share_summing(_without(every, choice)))
    taken = _without(every, left)
    if evidence.share_summing(taken) <= 0.5 and (part := evidence.summing_part(taken, TOLERANCE)):
        raise UnclearColumns("part_sums", part, _without(taken, part))
    return left


def _would_surprise(evidence: Evidence, taken: list[int], left: dict[int, str]) -> bool:
    """A sum cannot reveal a constant column, and zeros called "y" may be a class after all."""
    own, named = evidence.own, _named(evidence)
    constant = len(own) > 1 and (own[:, taken] == own[0, taken]).all(axis=0).any()
    zeros = len(own) > 0 and not evidence.values[:, list(named)].any(axis=0).all()
    return bool(left != named or constant or zeros)


def _without_sum(evidence: Evidence, logits: bool, binary: bool) -> dict[int, str]:
    left, doubtful = _named(evidence), []
    fractions = np.flatnonzero(~evidence.whole).tolist()
    if not fractions and evidence.n_instances > 1 and not np.ptp(evidence.values.sum(axis=1)):
        left = {n: why for n, why in left.items() if not evidence.varies[n]}  # counts of votes
    for n in np.flatnonzero(evidence.whole).tolist() if fractions else ():
        if evidence.varies[n] and evidence.shared[n]:
            left[n] = "shared"
        elif evidence.varies[n] and evidence.is_top_class(n, fractions, logits):
            left[n] = "top_class"
        elif n not in left and not _passes_for_a_class(evidence, n, fractions):
            doubtful.append(n)
    taken = _without(range(len(evidence.names)), [*left, *doubtful])
    reason, guess = _better_guess(evidence, taken, logits, binary) or ("whole", taken)
    if doubtful or guess != taken:
        raise UnclearColumns(reason, guess, _without(taken, guess) or doubtful)
    return left


def _passes_for_a_class(evidence: Evidence, column: int, fractions: list[int]) -> bool:
    values, others = evidence.values[:, column], evidence.values[:, fractions]
    values, others = values[~np.isnan(values)], others[np.isfinite(others)]
    if not values.any() or not others.size:
        return True  # the reference class, or one that is never predicted
    if (values[values != 0] < _LEAST_LABEL).all():
        return True
    if evidence.n_instances > (_FEW_INSTANCES if evidence.varies[column] else 1):
        return False
    margin = max(np.ptp(others), 3)
    return bool(others.min() - margin <= values.min() and values.max() <= others.max() + margin)


def _better_guess(
    evidence: Evidence, taken: list[int], logits: bool, binary: bool
) -> tuple[str, list[int]] | None:
    """A reason to think that only some of these columns are classes, and those columns."""
    names, values = evidence.names, evidence.values[:, taken]
    differing = [n for n in taken if not (evidence.shared[n] and evidence.varies[n])]
    if binary:
        likely = [n for n in differing if is_score(names[n])] or differing
        return ("several_columns", likely if len(likely) == 1 else []) if len(taken) > 1 else None
    sums = (np.exp(values) if logits else values).sum(axis=1)
    sums = sums[np.isfinite(sums)]
    several = evidence.n_instances > 1 and evidence.varies[taken].any()
    if len(taken) < 3 or (several and sums.size and np.ptp(sums) < TOLERANCE * abs(sums.mean())):
        return None if logits or len(taken) < 3 else _beside_a_distribution(evidence, taken, False)
    if several and (found := _beside_a_distribution(evidence, taken, logits)):
        return found
    if evidence.n_instances > _FEW_INSTANCES and (odd := _odd_ones(evidence, taken, logits)):
        return odd[0], _without(taken, odd[1])
    plausible = [n for n in taken if not _NEVER_A_CLASS.fullmatch(folded(names[n]))]
    if 1 < len(plausible) < len(taken):
        return "other_names", plausible
    families = evidence.families(taken)
    for start in sorted(families, key=lambda start: ("logit" in start) != logits):
        rest = _without(taken, families[start])
        if start and all(folded(names[n]).startswith(start) for n in rest):
            continue  # as `prob_other` beside `prob1`
        numbered = all(names[n].strip()[-1].isdigit() for n in families[start])
        bystanders = numbered and all(_BYSTANDER.fullmatch(folded(names[n])) for n in rest)
        if rest and (_SCORE_PREFIX.fullmatch(start) or bystanders):
            return "other_names", families[start]
    is_clear = evidence.shared[taken].all() or not 1 < len(differing) < len(taken)
    return None if is_clear else ("shared", differing)


def _odd_ones(evidence: Evidence, taken: list[int], logits: bool) -> tuple[str, list[int]] | None:
    """Columns that the others give, or that hold one positive number as no logit does."""
    if (derived := evidence.derived(taken, logits)) is not None:
        return "derived", [derived]
    constant = [n for n in taken if not evidence.varies[n] and (evidence.values[:, n] > 0).all()]
    return ("constant", constant) if logits and 0 < len(constant) < len(taken) - 1 else None


def _beside_a_distribution(
    evidence: Evidence, taken: list[int], logits: bool
) -> tuple[str, list[int]] | None:
    if evidence.whole[taken].all() or evidence.share_summing(taken) > 0.5:
        return None
    # No error would follow, so the sum must be too exact for chance.
    if logits and (part := evidence.summing_part(taken, 1e-3, exponentiate=True)):
        return "part_sums", part
    if part := evidence.summing_part(taken, 1e-3):
        rest = _without(taken, part)
        return "part_sums", (rest if len(rest) == len(part) else []) if logits else part
    return None


def _without(columns: Sequence[int], others: Sequence[int] | dict[int, str]) -> list[int]:
    unwanted = set(others)
    return [n for n in columns if n not in unwanted]
