"""From input files to blocks of whole instances."""

from __future__ import annotations

from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa

from credaluq._files import rows
from credaluq._files.errors import FileProblem, counted, listed, quoted
from credaluq._files.inputs import open_reader
from credaluq._files.match.buckets import Buckets
from credaluq._files.match.by_id import MatchById
from credaluq._files.match.by_position import match_by_position
from credaluq._files.match.ids import bucket_by_id, codes, require_filled
from credaluq._files.options import Flags
from credaluq._files.rows import Block, Reader, Watcher, row_keys
from credaluq._files.tables.columns import class_order, is_truth
from credaluq._set.axes import MOST_CLASSES, MOST_MEMBERS


@dataclass(frozen=True)
class Shard:
    """Some instances with all their members: one file, or a file for each member."""

    paths: tuple[str, ...]
    name: str  # what the output's `source` column says


def shards_of(paths: Sequence[str], options: Flags) -> list[Shard]:
    """The shards that the given files make."""
    if options.per_member:
        return [Shard(tuple(paths), paths[0])]
    return [Shard((path,), path) for path in paths]


def read_blocks(
    shards: Sequence[Shard], options: Flags, watcher: Watcher
) -> Generator[Block, None, None]:
    """All instances, with the same columns, members and classes. There is at least one block."""
    # Every header is checked first, so that a truncated last shard does not cost a whole run.
    opened = [[_open(path, options, watcher) for path in shard.paths] for shard in shards]
    first = None
    with _UniqueIds() as unique:
        for shard, readers in zip(shards, opened, strict=True):
            start = 0
            for block in _shard_blocks(shard.name, readers, options, watcher):
                if first is None:
                    first = replace(block, predictions=block.predictions[:0].copy())
                    if block.predictions.shape[1] == 1:
                        watcher.note("There is one member only, so epistemic uncertainty is 0.")
                block = _conformed(block, first)
                if block.ids is not None and (len(shards) > 1 or block.reader.n_members):
                    unique.add(block, start)
                start += len(block.predictions)
                yield block
        unique.check()
    if first is None:
        yield _empty_block(shards[0].name, opened[0][0])


def _open(path: str, options: Flags, watcher: Watcher) -> Reader:
    reader = open_reader(path, options, watcher)
    n_members = 1 if reader.n_members is None else reader.n_members
    if not (1 <= n_members <= MOST_MEMBERS and 2 <= reader.n_classes <= MOST_CLASSES):
        raise FileProblem(
            f"{path} has {counted(n_members, 'member')} and {counted(reader.n_classes, 'class')}, "
            f"but there must be 1 to {MOST_MEMBERS:,} members and 2 to {MOST_CLASSES:,} classes. "
            "Check --member-axis and --class-axis; members that come first need --member-axis 0."
        )
    if options.per_member:
        if reader.n_members is not None:
            raise FileProblem(f"{path} holds several members in each row, so drop --per-member.")
        reader.has_member_column = False  # the file is the member, whatever it calls itself
    elif reader.n_members is None and not reader.has_member_column:
        raise FileProblem(
            f"{path} has no column 'member', so it holds one model's predictions. Give a file for "
            "each member and --per-member, or name the column with --member."
        )
    elif reader.n_members is None and reader.id_name is None:
        likely = [name for name in reader.landmarks if not is_truth(name)]
        guess = f", perhaps one of {listed(likely)}" if likely else ""
        raise FileProblem(
            f"{path} has a column of members but no column 'id' to say which rows belong "
            f"together. Name it with --id{guess}."
        )
    return reader


def _shard_blocks(
    name: str, readers: list[Reader], options: Flags, watcher: Watcher
) -> Iterator[Block]:
    first = readers[0]
    if first.n_members is not None:
        return _whole_rows(name, first, watcher)
    named = next((reader for reader in readers if reader.classes), first)
    orders = [_class_order(reader, reader.classes, named, named.classes) for reader in readers]
    if named.classes and not all(reader.classes for reader in readers):
        watcher.note("Some members do not name their classes, so those are matched by position.")
    for reader in readers:
        if (reader.id_name is None) != (first.id_name is None):
            has, lacks = (reader, first) if reader.id_name else (first, reader)
            raise FileProblem(
                f"{has.path} has ids but {lacks.path} has none, so their rows cannot be matched. "
                "Add the ids, or pass --no-id to match rows by position."
            )
    if first.id_name is None:
        return match_by_position(name, readers, orders, named.classes, watcher, rows.BLOCK_BYTES)
    return MatchById(readers, orders, named.classes, watcher).blocks(rows.BLOCK_BYTES)


def _whole_rows(name: str, reader: Reader, watcher: Watcher) -> Iterator[Block]:
    def place(start: int, ids: pa.Array | None, instance: int, member: int) -> str:
        which = "" if ids is None else f" (id {quoted(ids[instance].as_py())})"
        return f"{reader.place(start + instance)}{which}, member {member}"

    start = 0
    for batch in reader.batches(rows.BLOCK_BYTES):
        if reader.id_name is None:
            keys = row_keys(name, reader, start, len(batch.values))
        else:
            require_filled(batch.ids, "id", reader, start)
            keys = {reader.id_name: batch.ids}
        yield Block(batch.values, keys, reader, partial(place, start, batch.ids))
        watcher.advance(batch.size)
        start += len(batch.values)


def _class_order(
    reader: Reader, classes: tuple[str, ...] | None, first: Reader, wanted: tuple[str, ...] | None
) -> list[int] | None:
    if classes and wanted:
        return class_order(reader.path, classes, first.path, wanted)
    if reader.n_classes != first.n_classes:
        raise FileProblem(
            f"{reader.path} has {reader.n_classes:,} classes, but {first.path} has "
            f"{first.n_classes:,}."
        )
    return None


def _conformed(block: Block, first: Block) -> Block:
    """A block with the first block's order of classes and type of ids."""
    reader, other = block.reader, first.reader
    if reader is other:
        return block
    mend = "Shards of one output must agree; --output-dir scores each alone."
    members, expected = block.predictions.shape[1], first.predictions.shape[1]
    if members != expected:
        raise FileProblem(
            f"{reader.path} has {counted(members, 'member')}, but {other.path} has {expected:,}. "
            f"{mend} If the members come first, pass --member-axis 0."
        )
    if list(block.keys) != list(first.keys):
        raise FileProblem(
            f"{reader.path} identifies its rows by {listed(block.keys)}, but {other.path} by "
            f"{listed(first.keys)}. {mend}"
        )
    order = _class_order(reader, block.classes, other, first.classes)
    if order is not None:
        block = replace(block, predictions=block.predictions[:, :, order], classes=first.classes)
    if block.ids is None or first.ids is None or block.ids.type == first.ids.type:
        return block
    types = block.ids.type, first.ids.type
    problem = f"{reader.path} has ids of type {types[0]}, but {other.path} has {types[1]}. {mend}"
    if types[1] != pa.string() and not all(map(pa.types.is_integer, types)):
        raise FileProblem(problem)
    try:
        return replace(block, keys={str(reader.id_name): block.ids.cast(types[1])})
    except pa.ArrowInvalid:
        raise FileProblem(problem) from None


def _empty_block(name: str, reader: Reader) -> Block:
    keys = row_keys(name, reader, 0, 0)
    if reader.id_name is not None:
        keys = {reader.id_name: pa.array([], reader.id_type)}
    predictions = np.empty((0, reader.n_members or 1, reader.n_classes))
    return Block(predictions, keys, reader, lambda instance, member: name, reader.classes)


class _UniqueIds(Buckets):
    """Finds an id that two instances share, where matching the members could not have."""

    def __init__(self) -> None:
        super().__init__(bucket_by_id)
        self._readers: list[Reader] = []

    def add(self, block: Block, start: int) -> None:  # type: ignore[override]
        if not start:
            self._readers.append(block.reader)
        count = len(block.predictions)
        shards = np.full(count, len(self._readers) - 1, np.int32)
        positions = np.arange(start, start + count)
        super().add(pa.table({"id": block.ids, "shard": shards, "position": positions}))

    def check(self) -> None:
        for table in self:
            numbers = codes(table["id"].combine_chunks())
            # Ids are numbered as they first appear, so the first repeat breaks the count.
            if (repeats := np.flatnonzero(numbers != np.arange(len(numbers)))).size:
                later, earlier = table.take([repeats[0], numbers[repeats[0]]]).to_pylist()
                apart = later["shard"] != earlier["shard"]
                raise FileProblem(
                    f"{self._place(later)}: the id {quoted(later['id'])} is a duplicate of one in "
                    f"{self._place(earlier)}. "
                    + (
                        "If each file is a member, pass --per-member. If they are unrelated, "
                        "score them with --output-dir."
                        if apart
                        else "Drop one, or pass --no-id."
                    )
                )

    def _place(self, entry: dict[str, int]) -> str:
        reader = self._readers[entry["shard"]]
        return reader.place(entry["position"]) if reader.n_members else reader.path
