"""Scoring blocks, with reading, scoring and writing side by side."""

from __future__ import annotations

from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import BinaryIO, TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from credaluq._engine import core
from credaluq._engine.findings import Findings
from credaluq._files.advice import restated
from credaluq._files.errors import FileProblem, listed, with_flags
from credaluq._files.options import Flags
from credaluq._files.output.writers import WRITERS
from credaluq._files.rows import Block, Watcher, as_arrow
from credaluq._files.shards import Shard, read_blocks
from credaluq._scoring.blocks import BlockScorer
from credaluq._set import CredalSet
from credaluq._utils.errors import InvalidPrediction

METADATA_FORMAT = 1
T = TypeVar("T")


class Scorer:
    """Scores the blocks of a run, and adds up what it notices."""

    def __init__(self, options: Flags, threads: int | None, watcher: Watcher) -> None:
        self._options, self._threads, self._watcher = options, threads, watcher
        self._scorer = BlockScorer(
            options.measures, options.base, options.for_credal_set(), threads
        )
        self.findings = Findings()
        self.n_rows = 0

    def write(self, shards: Sequence[Shard], file: BinaryIO, format_: str) -> None:
        """Write a row of scores for each instance of the shards."""
        about = {
            "format": METADATA_FORMAT,
            "version": core.VERSION,
            "options": self._options.as_json(),
        }
        with closing(self._ahead(self._batches(shards))) as batches:
            WRITERS[format_](batches, file, about)

    def blocks(self, shards: Sequence[Shard]) -> Generator[Block, None, None]:
        """The shards' instances, read one block ahead."""
        return self._ahead(read_blocks(shards, self._options, self._watcher))

    def score(self, block: Block) -> tuple[CredalSet, dict[str, NDArray[np.float64]]]:
        """A block's sets and their scores."""
        try:
            scored = self._scorer.score(block.predictions, axes=block.reader.axes)
        except InvalidPrediction as error:
            place = block.place(error.index[0], error.member or 0)
            raise FileProblem(f"{place}: {restated(error, block.classes, self._options)}") from None
        if not self.n_rows:
            for message in scored.doubts:
                self._watcher.note(with_flags(message))
        self.findings += scored.findings
        self.n_rows += len(block.predictions)
        return scored.sets, scored.scores

    def _batches(self, shards: Sequence[Shard]) -> Generator[pa.RecordBatch, None, None]:
        with closing(self.blocks(shards)) as blocks:
            for block in blocks:
                _, scores = self.score(block)
                if clash := set(scores) & set(block.keys):
                    raise FileProblem(f"The id column cannot be named {listed(clash)}: a score is.")
                columns = block.keys | {name: as_arrow(values) for name, values in scores.items()}
                # Parquet writes a column that cannot be null several times faster.
                fields = [pa.field(n, cells.type, nullable=False) for n, cells in columns.items()]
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
