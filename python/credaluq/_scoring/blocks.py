"""Scoring data that comes a block at a time, as from Dask or from files."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

from credaluq._engine import Findings
from credaluq._engine.runtime import threads
from credaluq._interop.arrays import Floats
from credaluq._scoring.measures import score_quietly
from credaluq._set import CredalSet, batch_of, sets_of
from credaluq._utils.errors import InvalidPrediction, collected_warnings


@dataclass(frozen=True)
class Scored:
    """One block's sets and scores, with the warnings that are left to the caller to issue."""

    sets: CredalSet
    scores: dict[str, Floats]
    findings: Findings
    doubts: list[str]  # about the input as a whole, so only the first block's are worth telling


@dataclass(frozen=True)
class BlockScorer:
    """The same measures for each block. It pickles, and so can travel to a worker."""

    measures: tuple[str, ...]
    base: float | None
    options: Mapping[str, Any]  # the keywords of `CredalSet` that say what the numbers mean
    threads: int | None = None
    binary: bool = False  # a block's last axis holds one number, for class 1 of two
    envelope: bool = False  # score the intervals around the members

    def score(
        self,
        predictions: Any,
        *,
        where: Any = None,
        start: tuple[int, ...] | None = None,
        axes: tuple[int | None, ...] | None = None,
    ) -> Scored:
        """Score a block of shape (…, members, classes).

        An error counts positions from `start`, and axes by their numbers in the whole, `axes`.
        """
        options: dict[str, Any] = {**self.options, "where": where}
        with collected_warnings() as doubts:
            if self.binary:
                options.update(member_axis=-1)
                sets = CredalSet.from_binary(predictions[..., 0], **options)
            else:
                options.update(member_axis=-2, class_axis=-1)
                sets = CredalSet(predictions, **options)
        sets = sets_of(batch_of(sets).changed(axes=axes))
        return self.score_sets(sets, doubts, start)

    def score_sets(
        self, sets: CredalSet, doubts: list[str], start: tuple[int, ...] | None = None
    ) -> Scored:
        """Score a block whose sets are made already, with the warnings that making them gave."""
        try:
            with nullcontext() if self.threads is None else threads(self.threads):
                if self.envelope:
                    sets = sets.envelope()
                scores, findings = score_quietly(sets, self.measures, base=self.base)
        except InvalidPrediction as error:
            if start is not None:
                error.index = tuple(a + b for a, b in zip(start, error.index, strict=True))
            raise
        return Scored(sets, scores, findings, doubts)
