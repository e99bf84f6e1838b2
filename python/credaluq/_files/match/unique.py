"""Finding an id that two instances share, where matching the members could not have."""

from __future__ import annotations

import numpy as np
import pyarrow as pa

from credaluq._files.cells import quoted_cell
from credaluq._files.errors import FileProblem
from credaluq._files.match.buckets import Buckets
from credaluq._files.match.ids import bucket_by_id, codes
from credaluq._files.rows import Block, Reader


class UniqueIds(Buckets):
    """The ids of all shards so far."""

    def __init__(self) -> None:
        super().__init__(bucket_by_id)
        self._readers: list[Reader] = []

    def add_block(self, block: Block, start: int) -> None:
        """`start` is the block's first row in its shard."""
        if not start:
            self._readers.append(block.reader)
        count = len(block.predictions)
        shards = np.full(count, len(self._readers) - 1, np.int32)
        positions = np.arange(start, start + count)
        self.add(pa.table({"id": block.ids, "shard": shards, "position": positions}))

    def check(self) -> None:
        """Refuse the first repeat."""
        for table in self:
            numbers = codes(ids := table["id"].combine_chunks())
            # Ids are numbered as they first appear, so the first repeat breaks the count.
            if (repeats := np.flatnonzero(numbers != np.arange(len(numbers)))).size:
                later, earlier = int(repeats[0]), int(numbers[repeats[0]])
                mend = "Drop one, or pass --no-id."
                if table["shard"][later] != table["shard"][earlier]:
                    mend = (
                        "If each file is a member, pass --per-member. If they are unrelated, "
                        "score them with --output-dir."
                    )
                raise FileProblem(
                    f"{self._place(table, later)}: the id {quoted_cell(ids, later)} is a "
                    f"duplicate of one in {self._place(table, earlier)}. {mend}"
                )

    def _place(self, table: pa.Table, row: int) -> str:
        reader = self._readers[int(table["shard"][row].as_py())]
        return reader.place(table["position"][row].as_py()) if reader.n_members else reader.path
