"""Gathering each instance's members by id, wherever their rows stand.

Rows may come in any order, so this is a sort on disk. The numbers wait in a temporary file.
Their ids are dealt into buckets by hash, each bucket is matched alone, and the matches are dealt
again to come out in the order in which the ids first appeared.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from credaluq._files.cells import as_arrow, common_type, converted, quoted_cell
from credaluq._files.errors import FileProblem, quoted
from credaluq._files.match import buckets
from credaluq._files.match.buckets import Buckets, RowStore
from credaluq._files.match.ids import bucket_by_id, codes, comparable, require_filled
from credaluq._files.match.parts import Parts
from credaluq._files.rows import Block, Reader, Rows, Watcher, rows_per_block
from credaluq._set.axes import MOST_MEMBERS


class LacksMember(FileProblem):
    """An id has no row for one of the members."""


class MatchById:
    """A file for each member, or one file with a column that names the member."""

    def __init__(
        self,
        readers: Sequence[Reader],
        class_orders: Sequence[list[int] | None],
        watcher: Watcher,
    ) -> None:
        self._readers, self._class_orders, self._watcher = readers, class_orders, watcher
        self._by_column = readers[0].has_member_column
        self._members: dict[str, int] = {}  # the values of the member column, numbered
        self._starts: list[int] = []  # each file's first row, counting through all files
        self._size = 0.0
        self._id_type = common_type(reader.id_type for reader in readers)
        self._has_mask = any(reader.has_mask for reader in readers)
        # Each column to keep comes from the first file that has it.
        self._owners = {name: n for n in reversed(range(len(readers))) for name in readers[n].kept}

    def blocks(self, block_bytes: int) -> Iterator[Block]:
        """The instances in order of first appearance. All input is read before the first."""
        first = self._readers[0]
        dtype = np.result_type(*(reader.dtype for reader in self._readers))
        with RowStore(first.n_classes, dtype) as store, Buckets(bucket_by_id) as by_hash:
            self._read(store, by_hash, block_bytes)
            n_members = len(self._members) if self._by_column else len(self._readers)
            # A match takes a row number for each member, and what was stored for one of its rows.
            match_bytes = 8 * n_members + by_hash.nbytes // max(len(store), 1)
            span = max(1, buckets.MEMORY_BYTES // (match_bytes + 16))
            with Buckets(lambda matches: matches["first"].to_numpy() // span) as in_order:
                for table in by_hash:
                    in_order.add(self._match(table, n_members))
                limit = rows_per_block(n_members * store.row_bytes, block_bytes)
                for table in in_order:
                    for batch in _in_order(table).to_batches(limit):
                        rows = batch["rows"].flatten().to_numpy().reshape(-1, n_members)
                        keys = {str(first.id_name): batch["id"]}
                        place = partial(self._place_of_member, batch["id"], rows)
                        mask = np.asarray(batch["mask"]) if self._has_mask else None
                        kept = {name: batch[f"kept {name}"] for name in self._owners}
                        yield Block(store.take(rows), keys, first, place, mask, kept)
                        self._watcher.advance(self._size / 2 * rows.size / len(store))

    def _read(self, store: RowStore, by_hash: Buckets, block_bytes: int) -> None:
        for number, (reader, order) in enumerate(
            zip(self._readers, self._class_orders, strict=True)
        ):
            self._starts.append(len(store))
            for batch in reader.batches(block_bytes):
                assert batch.ids is not None
                start, count = len(store), len(batch.values)
                require_filled(batch.ids, "id", reader, start - self._starts[-1])
                members = np.full(count, number, np.int32)
                if self._by_column:
                    require_filled(batch.members, "member", reader, start)
                    members = self._numbered(batch.members)
                columns = {
                    "id": converted(batch.ids, self._id_type),
                    "member": as_arrow(members),
                    "row": as_arrow(np.arange(start, start + count)),
                }
                by_hash.add(pa.table(columns | self._beside(batch, number)))
                store.add(batch.values if order is None else batch.values[:, order])
                self._size += batch.size
                self._watcher.advance(batch.size / 2)

    def _beside(self, batch: Rows, number: int) -> dict[str, pa.Array]:
        """The mask and the columns to keep, with stand-ins where this file does not give them."""
        count, columns = len(batch.values), {}
        for name, owner in self._owners.items():
            blank = pa.nulls(count, self._readers[owner].kept[name])
            columns[f"kept {name}"] = batch.kept[name] if owner == number else blank
        if self._has_mask:
            columns["mask"] = pa.array(np.ones(count, bool) if batch.mask is None else batch.mask)
        return columns

    def _numbered(self, members: pa.Array) -> NDArray[np.int32]:
        encoded = comparable(members).dictionary_encode()
        names = encoded.dictionary.to_pylist()
        numbers = [self._members.setdefault(name, len(self._members)) for name in names]
        if len(self._members) > MOST_MEMBERS:
            raise FileProblem(
                f"{self._readers[0].path} names over {MOST_MEMBERS:,} members. Check --member."
            )
        return np.asarray(np.take(numbers, encoded.indices), np.int32)

    def _match(self, table: pa.Table, n_members: int) -> pa.Table:
        """For each id of a bucket: its first row, and the row of each member."""
        ids = table["id"].combine_chunks()
        rows, instances = table["row"].to_numpy(), codes(ids)
        slots = instances * n_members + table["member"].to_numpy()
        # Where all is well, each slot has one row, and no sort is needed.
        order = np.full(len(slots), -1)
        if (instances.max() + 1) * n_members == len(slots):
            order[slots] = np.arange(len(slots))
        if order.min() < 0:
            raise self._mismatch(table, instances, n_members)
        by_member = order.reshape(-1, n_members)
        first = by_member.min(axis=1)
        columns = {
            "first": as_arrow(rows[first]),
            "id": ids.take(as_arrow(first)),
            "rows": pa.FixedSizeListArray.from_arrays(as_arrow(rows[order]), n_members),
        }
        for name, owner in self._owners.items():
            taken = first if self._by_column else by_member[:, owner]
            columns[f"kept {name}"] = table[f"kept {name}"].take(taken)
        if self._has_mask:
            columns["mask"] = pa.array(table["mask"].to_numpy()[by_member].all(axis=1))
        return pa.table(columns)

    def _mismatch(
        self, table: pa.Table, instances: NDArray[np.int64], n_members: int
    ) -> FileProblem:
        """Name the first id that has a member twice, or else one that lacks a member."""
        ids = table["id"].combine_chunks()
        members, rows = table["member"].to_numpy(), table["row"].to_numpy()
        slots = instances * n_members + members
        order = np.argsort(slots, kind="stable")
        if (repeats := np.flatnonzero(np.diff(slots[order]) == 0)).size:
            pair = repeats[np.argmin(order[repeats + 1])]
            earlier, later = order[pair], order[pair + 1]
            whose = f" for {self._member_name(members[later])}" if self._by_column else ""
            return FileProblem(
                f"{self._place(rows[later])}: the id {quoted_cell(ids, later)}{whose} is a "
                f"duplicate of {self._place(rows[earlier])}. Drop one, or pass another --id."
            )
        (present,) = np.nonzero(instances == np.argmax(np.bincount(instances) < n_members))
        absent = np.setdiff1d(np.arange(n_members), members[present])[0]
        split = " If a table is split over files, score them together, with -o."
        return LacksMember(
            f"{self._place(rows[present[0]])}: the id {quoted_cell(ids, present[0])} is missing "
            f"from {self._member_name(absent)}. Every id needs a row for every member."
            + (split if self._by_column and not isinstance(self._readers[0], Parts) else "")
        )

    def _member_name(self, member: int) -> str:
        if self._by_column:
            return f"member {quoted(list(self._members)[member])}"
        return self._readers[member].path

    def _place(self, row: int) -> str:
        file = bisect_right(self._starts, row) - 1
        return self._readers[file].place(int(row) - self._starts[file])

    def _place_of_member(
        self, ids: pa.Array, rows: NDArray[np.int64], instance: int, member: int
    ) -> str:
        whose = f", {self._member_name(member)}" if self._by_column else ""
        return f"{self._place(rows[instance, member])} (id {quoted_cell(ids, instance)}{whose})"


def _in_order(matches: pa.Table) -> pa.Table:
    first = matches["first"].to_numpy()
    if (first[1:] < first[:-1]).any():
        matches = matches.take(as_arrow(first.argsort(kind="stable")))
    return matches.combine_chunks()
