"""One pass over the predictions, keeping a few numbers for each instance."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from credaluq._engine.findings import Findings
from credaluq._files.errors import FileProblem
from credaluq._files.options import Flags
from credaluq._files.rows import Watcher
from credaluq._files.scoring import Scorer
from credaluq._files.shards import shards_of
from credaluq._scoring import predict


@dataclass(frozen=True)
class Summary:
    """What the report knows of a data set. Arrays have a row for each instance."""

    paths: Sequence[str]
    key: str | None
    n_members: int
    n_classes: int
    classes: tuple[str, ...] | None
    id_name: str | None
    keys: pa.Table
    scores: dict[str, NDArray[np.float64]]
    predicted: NDArray[np.int64]  # the top class of the members' mean; -1 where invalid
    lower: NDArray[np.float64]  # that class's probability, from the least sure member
    upper: NDArray[np.float64]  # and from the surest
    findings: Findings

    @property
    def valid(self) -> NDArray[np.bool_]:
        """Which instances have scores."""
        return self.predicted >= 0

    def class_name(self, index: int) -> str:
        """A class as the input names it."""
        return self.classes[index] if self.classes else str(index)


def summarise(
    paths: Sequence[str], options: Flags, threads: int | None, watcher: Watcher
) -> Summary:
    """Score the files and predict each instance's class."""
    scorer = Scorer(options, threads, watcher)
    keys, scores, decisions = [], [], []
    with closing(scorer.blocks(shards_of(paths, options))) as blocks:
        for block in blocks:
            sets, scored = scorer.score(block)
            valid = ~np.isnan(scored[options.measures[0]])
            sets = sets.replace(where=valid)
            predicted = predict(sets).astype(np.int64)
            bounds = [side[np.arange(len(valid)), predicted] for side in sets.bounds()]
            keys.append(pa.table(block.keys))
            scores.append(scored)
            decisions.append((predicted, *bounds))
    predicted, lower, upper = map(np.concatenate, zip(*decisions, strict=True))
    if not np.any(predicted >= 0):
        raise FileProblem(f"{paths[0]} has no valid instance to report on.")
    return Summary(
        paths,
        options.key,
        sets.n_members,
        sets.n_classes,
        block.classes,
        block.reader.id_name,
        pa.concat_tables(keys),
        {name: np.concatenate([part.pop(name) for part in scores]) for name in options.measures},
        predicted,
        lower,
        upper,
        scorer.findings,
    )
