"""Scoring blocks, with reading, scoring and writing side by side."""

from __future__ import annotations

import re
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, nullcontext
from typing import BinaryIO, TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

import credaluq as cq
from credaluq._errors import InvalidPrediction, collected_warnings
from credaluq._files.errors import FileProblem, listed, quoted, with_flags
from credaluq._files.options import Options
from credaluq._files.rows import Block, Watcher, as_arrow
from credaluq._files.shards import Shard, read_blocks
from credaluq._files.writers import WRITERS
from credaluq._findings import Findings
from credaluq._scoring import score_quietly

METADATA_FORMAT = 1
T = TypeVar("T")


class Scorer:
    """Scores the blocks of a run, and adds up what it notices."""

    def __init__(self, options: Options, threads: int | None, watcher: Watcher) -> None:
        self._options, self._threads, self._watcher = options, threads, watcher
        self.findings = Findings()
        self.n_rows = 0

    def write(self, shards: Sequence[Shard], file: BinaryIO, format_: str) -> None:
        """Write a row of scores for each instance of the shards."""
        about = {
            "format": METADATA_FORMAT,
            "version": cq.build_info()["version"],
            "options": self._options.as_json(),
        }
        with closing(self._ahead(self._batches(shards))) as batches:
            WRITERS[format_](batches, file, about)

    def blocks(self, shards: Sequence[Shard]) -> Generator[Block, None, None]:
        """The shards' instances, read one block ahead."""
        return self._ahead(read_blocks(shards, self._options, self._watcher))

    def score(self, block: Block) -> tuple[cq.CredalSet, dict[str, NDArray[np.float64]]]:
        """A block's sets and their scores."""
        options = self._options
        with collected_warnings() as doubts:
            sets = cq.CredalSet(block.predictions, member_axis=1, **options.for_credal_set())
        sets._axes = block.reader.axes  # so that an error's advice counts the file's axes
        if not self.n_rows:
            for message in doubts:
                self._watcher.note(with_flags(message))
        try:
            with nullcontext() if self._threads is None else cq.threads(self._threads):
                scores, findings = score_quietly(sets, options.measures, base=options.base)
        except InvalidPrediction as error:
            raise self._restated(error, block) from None
        self.findings += findings
        self.n_rows += len(block.predictions)
        return sets, scores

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

    def _restated(self, error: InvalidPrediction, block: Block) -> FileProblem:
        """The library's error, with the file's place and the command line's mends."""
        (instance,), problem = error.index, with_flags(error.problem)
        if classes := block.classes:
            problem = re.sub(
                r"\bclass (\d+)", lambda m: f"class {quoted(classes[int(m[1])])}", problem
            )
            if "sum" in problem:
                problem += f" The classes are {listed(classes)}; --class-columns takes others."
        return FileProblem(f"{block.place(instance, error.member)}: {problem}")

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
