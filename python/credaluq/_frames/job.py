"""What `score_frame` does to the rows that it has in memory: a frame, a block or a partition."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from credaluq._engine import Findings
from credaluq._frames.workers import warn_user
from credaluq._interop.arrays import Floats
from credaluq._interop.evidence import TOLERANCE
from credaluq._interop.frames.matching import Rows, key_at
from credaluq._interop.frames.reading import Reader
from credaluq._interop.frames.roles import Roles, assign_roles
from credaluq._interop.frames.table import Table
from credaluq._scoring.blocks import BlockScorer, Scored
from credaluq._scoring.measures import score_quietly
from credaluq._scoring.vocabulary import measure_names
from credaluq._set import sets_of
from credaluq._set.from_frame import meaning_of, members_from
from credaluq._utils.errors import InvalidPrediction, collected_warnings

# Smaller chunks are quicker joined than scored one by one.
_BYTES_PER_BLOCK = 1 << 21


class Arguments(NamedTuple):
    """The arguments of `score_frame`."""

    scorer: BlockScorer
    columns: Any
    id: Any
    member: Any

    @classmethod
    def checked(
        cls,
        measures: str | Iterable[str] | None,
        columns: Any,
        id_: Any,
        member: Any,
        base: float | None,
        options: Mapping[str, Any],
    ) -> Arguments:
        """Wrong options raise now, and not when a lazy frame is computed."""
        names = measure_names(measures)
        meaning_of(options)
        if base is not None:
            score_quietly(np.empty((0, 1, 2)), names, base=base)
        return cls(BlockScorer(names, base, options), columns, id_, member)

    @property
    def has_sum(self) -> bool:
        """Whether a sum of 1 can vouch for a choice of columns."""
        meaning = meaning_of(self.scorer.options)
        return not (meaning.logits or meaning.binary) and meaning.tolerance <= TOLERANCE

    def job(self, tables: Sequence[Table], *, alone: bool, whole: bool = True) -> Job:
        """Settle the columns, from the tables or from their first rows."""
        roles = assign_roles(tables, *self[1:], self.scorer.options, alone=alone, whole=whole)
        kept = roles.id if roles.member is not None else tables[0].names
        if taken := [name for name in self.scorer.measures if name in kept]:
            raise ValueError(f"The frame has a column {taken[0]!r} already. Drop or rename it.")
        return Job(self.scorer, roles, alone, whole)


@dataclass(frozen=True)
class Job:
    """It pickles, and so can travel to a worker."""

    scorer: BlockScorer
    roles: Roles
    alone: bool
    whole: bool  # it is given all rows at once, not a partition

    def on_one_thread(self) -> Job:
        """For engines that already run a task on each core."""
        return replace(self, scorer=replace(self.scorer, threads=1))

    def inputs(self, table: Table) -> list[Any]:
        """The columns to read. Beside lists of predictions, other lists may hold their labels."""
        columns, id_, member = self.roles
        names = [*id_, member, *columns, self.scorer.options.get("where")]
        if columns[0] not in table.numeric:
            names += [name for name in table.names if table.may_list_labels(name)]
        return [name for name in dict.fromkeys(names) if name is not None]

    def score(
        self, tables: Sequence[Table], n_members: int | None = None
    ) -> tuple[dict[str, Floats], Rows]:
        """The scores, and for a long table the first row of each instance."""
        if not any(map(len, tables)):
            return {name: np.empty(0) for name in self.scorer.measures}, np.empty(0, np.intp)
        reader, blocks, firsts = Reader(self.roles), [], np.empty(0, np.intp)
        edges = self._edges(tables)
        for start, stop in pairwise(edges):
            part = tables if len(edges) == 2 else [tables[0][start:stop]]
            block, firsts = self._score_block(reader, part, start, n_members)
            blocks.append(block)
        findings = sum((block.findings for block in blocks), Findings())
        for message in blocks[0].doubts + findings.messages():
            warn_user(message)
        if len(blocks) == 1:
            return blocks[0].scores, firsts
        names = self.scorer.measures
        return {name: np.concatenate([b.scores[name] for b in blocks]) for name in names}, firsts

    def _edges(self, tables: Sequence[Table]) -> list[int]:
        """Where blocks begin and end, so that a column's large chunks are read where they lie."""
        table, column = tables[0], self.roles.columns[0]
        edges, where = [0], self.scorer.options.get("where")
        by_row = len(tables) == 1 and self.roles.member is None
        if by_row and column not in table.numeric and (where is None or isinstance(where, str)):
            row = size = 0
            for chunk in getattr(table.cells(column), "chunks", [])[:-1]:
                row, size = row + len(chunk), size + chunk.nbytes
                if size >= _BYTES_PER_BLOCK and row < len(table):
                    edges, size = [*edges, row], 0
        return [*edges, len(table)]

    def _score_block(
        self, reader: Reader, tables: Sequence[Table], start: int, n_members: int | None
    ) -> tuple[Scored, Rows]:
        table = tables[0]
        with collected_warnings() as doubts:
            predictions = reader.read(tables, start=start, n_members=n_members)
            options = self.scorer.options
            batch = members_from(predictions, table, self.roles, options, alone=self.alone)
        if len(batch.shape) > 1:
            raise ValueError(
                f"Each row holds instances of shape {batch.shape[1:]}, but a column takes one "
                "score for each row. Use cq.score(CredalSet.from_frame(...))."
            )
        firsts = np.empty(0, np.intp) if predictions.rows is None else predictions.rows[:, 0]
        try:
            return self.scorer.score_sets(sets_of(batch), doubts, (start,)), firsts
        except InvalidPrediction as error:
            row = error.index[0] - start
            error.problem += self._place(table, firsts[row] if len(firsts) else row)
            raise

    def _place(self, table: Table, row: int) -> str:
        ids: list[Hashable] = [name for name in self.roles.id if name in table.names]
        place = f" Its id is {key_at(table, ids, row)}." if ids else ""
        return place if self.whole else f"{place} Instances are counted within one partition."
