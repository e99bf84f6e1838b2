"""Scoring blocks, with reading, scoring and writing side by side."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import BinaryIO, TypeVar

import numpy as np
import pyarrow as pa

from credaluq._engine import core
from credaluq._engine.findings import Findings
from credaluq._files.advice import binary_note, check_guessed_classes, padding_note, restated
from credaluq._files.cells import as_arrow
from credaluq._files.datasets import Shard
from credaluq._files.errors import FileProblem, listed, with_flags
from credaluq._files.options import Flags
from credaluq._files.output.writers import WRITERS, check_kept
from credaluq._files.rows import Block, Watcher
from credaluq._files.shards import read_blocks
from credaluq._scoring import DEFAULT_MEASURES, score
from credaluq._scoring.blocks import BlockScorer, Scored
from credaluq._set import Batch, CredalSet, batch_of
from credaluq._set.intervals import MOST_FREE_CLASSES
from credaluq._utils.errors import InvalidPrediction
from credaluq.evaluate._inputs import available

METADATA_FORMAT = 1
T = TypeVar("T")


class Scorer:
    """Scores the blocks of a run, and adds up what it notices.

    The measures of an envelope depend on its classes. Where none is named, `defaults` picks them.
    """

    def __init__(
        self,
        options: Flags,
        threads: int | None,
        watcher: Watcher,
        defaults: Callable[[Batch], tuple[str, ...]] = lambda b: available(DEFAULT_MEASURES, b),
    ) -> None:
        self._options, self._threads, self._watcher = options, threads, watcher
        self._defaults = defaults
        self._scorer: BlockScorer | None = None
        self._has_padding = False
        self.findings = Findings()
        self.n_rows = 0

    def write(self, shards: Sequence[Shard], file: BinaryIO, format_: str) -> None:
        """Write a row of scores for each instance of the shards."""
        about = {
            "format": METADATA_FORMAT,
            "version": core.VERSION,
            "options": self._options.as_json(),
        }
        with closing(self._ahead(self._batches(shards, format_))) as batches:
            WRITERS[format_](batches, file, about)

    def blocks(self, shards: Sequence[Shard]) -> Generator[Block, None, None]:
        """The shards' instances, read one block ahead."""
        return self._ahead(read_blocks(shards, self._options, self._watcher))

    def score(self, block: Block) -> Scored:
        """A block's sets and their scores."""
        options = self._options
        self._scorer = self._scorer or BlockScorer(
            self._envelope_measures(block) if options.envelope else options.measures,
            options.base,
            options.for_credal_set(),
            self._threads,
            binary=options.binary,
            envelope=options.envelope,
        )
        try:
            scored = self._scorer.score(block.predictions, where=block.mask, axes=block.reader.axes)
        except InvalidPrediction as error:
            place = block.place(error.index[0], error.member or 0)
            raise FileProblem(f"{place}: {restated(error, block, options)}") from None
        if not self.n_rows:
            check_guessed_classes(block, options)
            for message in filter(None, [*scored.doubts, binary_note(block, options)]):
                self._watcher.note(with_flags(message))
        if not self._has_padding and (note := padding_note(block, options)):
            self._has_padding = True
            self._watcher.note(note)
        self.findings += scored.findings
        self.n_rows += len(block.predictions)
        return scored

    def _envelope_measures(self, block: Block) -> tuple[str, ...]:
        """Those that the widest envelope has, since every block must give the same columns."""
        n_classes = max(block.predictions.shape[2], 2)
        widest = CredalSet.from_intervals(np.zeros((1, n_classes)), np.ones((1, n_classes)))
        measures = self._options.measures or self._defaults(batch_of(widest))
        if refused := [name for name in measures if not available((name,), batch_of(widest))]:
            try:
                score(widest, refused[0])
            except ValueError as error:
                raise FileProblem(f"{block.reader.path}: {with_flags(str(error))}") from None
        if not self._options.measures and n_classes > MOST_FREE_CLASSES:
            self._watcher.note(
                f"Past {MOST_FREE_CLASSES} classes an envelope has no epistemic or total measure "
                "under the log, Brier or spherical loss. Use entropy_gap or epistemic_zero_one."
            )
        return measures

    def _batches(
        self, shards: Sequence[Shard], format_: str
    ) -> Generator[pa.RecordBatch, None, None]:
        with closing(self.blocks(shards)) as blocks:
            for block in blocks:
                scores = {n: as_arrow(values) for n, values in self.score(block).scores.items()}
                if clash := set(scores) & set(block.keys):
                    raise FileProblem(f"The id column cannot be named {listed(clash)}: a score is.")
                names = [name for name in self._options.keep if name != block.reader.id_name]
                if clash := {*scores, *block.keys}.intersection(names):
                    raise FileProblem(
                        f"--keep names {listed(clash)}, which the output has already."
                    )
                kept = {name: block.kept[name] for name in names}
                check_kept(kept, format_)
                columns = block.keys | kept | scores
                # Parquet writes a column that cannot be null several times faster.
                fields = [pa.field(n, cells.type, n in kept) for n, cells in columns.items()]
                yield pa.record_batch(list(columns.values()), schema=pa.schema(fields))

    def _ahead(self, items: Generator[T, None, None]) -> Generator[T, None, None]:
        """The same items, each made on another thread while the one before it is used."""
        with closing(items):
            if self._threads == 1:
                yield from items
                return
            with ThreadPoolExecutor(1) as helper:
                coming = helper.submit(_next, items)
                while (item := coming.result()) is not None:
                    coming = helper.submit(_next, items)
                    yield item


def _next(items: Iterator[T]) -> T | None:
    return next(items, None)
