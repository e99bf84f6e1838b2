"""From input files to blocks of whole instances."""

from __future__ import annotations

from collections.abc import Generator, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa

from credaluq._files import rows
from credaluq._files.cells import quoted_cell, recast
from credaluq._files.datasets import Shard
from credaluq._files.errors import FileProblem, NoRows, counted, listed, quoted
from credaluq._files.finding import is_part
from credaluq._files.match.by_id import LacksMember, MatchById
from credaluq._files.match.by_position import match_by_position
from credaluq._files.match.classes import order_like
from credaluq._files.match.ids import require_filled
from credaluq._files.match.parts import Parts
from credaluq._files.match.unique import UniqueIds
from credaluq._files.opening import open_members
from credaluq._files.options import Flags
from credaluq._files.rows import Block, Reader, Watcher, row_keys
from credaluq._files.source import Source

_MUST_AGREE = "Shards of one output must agree; --output-dir scores each alone."


def read_blocks(
    shards: Sequence[Shard], options: Flags, watcher: Watcher
) -> Generator[Block, None, None]:
    """All instances, with the same columns, members and classes. There is at least one block."""
    sources: list[Source] = []
    # Every header is checked first, so that a truncated last shard does not cost a whole run.
    opened = _open(shards, sources, options, watcher)
    first = None
    for block in _all_blocks(opened, watcher):
        if first is None:
            first = replace(block, predictions=block.predictions[:0].copy())
            if block.predictions.shape[1] == 1:
                watcher.note("There is one member only, so epistemic uncertainty is 0.")
        yield _conformed(block, first)
    for source in sources:
        source.check()
    if first is None:
        yield _empty_block(*opened[0])


def _open(
    shards: Sequence[Shard], sources: list[Source], options: Flags, watcher: Watcher
) -> list[tuple[str, list[Reader]]]:
    opened: list[tuple[str, list[Reader]]] = []
    for shard in shards:
        members = [[Source(path) for path in paths] for paths in shard.members]
        sources += [source for parts in members for source in parts]
        try:
            readers = open_members(members, options, watcher)
        except NoRows:
            # Spark leaves an empty file for a partition without rows.
            if is_part(shard.name) and (opened or shard is not shards[-1]):
                continue
            raise
        if options.mask_key and not shard.may_lack_mask and not any(r.has_mask for r in readers):
            raise FileProblem(
                f"{readers[0].path} has no column or array {quoted(options.mask_key)} (--mask-key)."
            )
        opened.append((shard.name, readers))
    return opened


def _all_blocks(opened: list[tuple[str, list[Reader]]], watcher: Watcher) -> Iterator[Block]:
    filled = [readers[0] for _, readers in opened if not readers[0].is_empty]
    if len(filled) < 2 or not all(reader.has_member_column for reader in filled):
        yield from _shard_by_shard(opened, watcher)
        return
    try:
        # The rows of one id may lie in several shards.
        yield from _shard_blocks("", [Parts(filled)], watcher)
    except LacksMember as lack:
        try:
            # Or each shard is whole, and has its own names for the members.
            yield from _shard_by_shard(opened, watcher)
        except FileProblem:
            raise lack from None


def _shard_by_shard(opened: list[tuple[str, list[Reader]]], watcher: Watcher) -> Iterator[Block]:
    first = None
    with UniqueIds() as unique:
        for name, readers in opened:
            start = 0
            for block in _shard_blocks(name, readers, watcher):
                first = first or replace(block, predictions=block.predictions[:0].copy())
                block = _conformed(block, first)
                if block.ids is not None and (len(opened) > 1 or block.reader.n_members):
                    unique.add_block(block, start)
                start += len(block.predictions)
                yield block
        unique.check()


def _shard_blocks(name: str, readers: list[Reader], watcher: Watcher) -> Iterator[Block]:
    first = readers[0]
    if first.n_members is not None:
        yield from _whole_rows(name, first, watcher)
        return
    named = next((reader for reader in readers if reader.classes), first)
    orders = [order_like(reader, reader.classes, named, named.classes) for reader in readers]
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
        blocks = match_by_position(name, readers, orders, watcher, rows.BLOCK_BYTES)
    else:
        blocks = MatchById(readers, orders, watcher).blocks(rows.BLOCK_BYTES)
    has_order = named.has_class_order and not any(orders)
    for block in blocks:
        yield replace(block, classes=named.classes, has_class_order=has_order)


def _whole_rows(name: str, reader: Reader, watcher: Watcher) -> Iterator[Block]:
    def place(start: int, ids: pa.Array | None, instance: int, member: int) -> str:
        which = "" if ids is None else f" (id {quoted_cell(ids, instance)})"
        return f"{reader.place(start + instance)}{which}, member {member}"

    start = 0
    for batch in reader.batches(rows.BLOCK_BYTES):
        if reader.id_name is None:
            keys = row_keys(name, reader, start, len(batch.values))
        else:
            require_filled(batch.ids, "id", reader, start)
            keys = {reader.id_name: batch.ids}
        where = partial(place, start, batch.ids)
        named = reader.classes, reader.has_class_order
        yield Block(batch.values, keys, reader, where, batch.mask, batch.kept, *named)
        watcher.advance(batch.size)
        start += len(batch.values)


def _conformed(block: Block, first: Block) -> Block:
    """A block with the first block's order of classes and types of columns."""
    reader, other = block.reader, first.reader
    if reader is other:
        return block
    members, expected = block.predictions.shape[1], first.predictions.shape[1]
    if members != expected:
        raise FileProblem(
            f"{reader.path} has {counted(members, 'member')}, but {other.path} has {expected:,}. "
            f"{_MUST_AGREE} If the members come first, pass --member-axis 0."
        )
    if list(block.keys) != list(first.keys):
        raise FileProblem(
            f"{reader.path} identifies its rows by {listed(block.keys)}, but {other.path} by "
            f"{listed(first.keys)}. {_MUST_AGREE}"
        )
    if (order := order_like(reader, block.classes, other, first.classes)) is not None:
        predictions = block.predictions[:, :, order]
        block = replace(
            block, predictions=predictions, classes=first.classes, has_class_order=False
        )

    def like(ours: dict[str, pa.Array], theirs: dict[str, pa.Array]) -> dict[str, pa.Array]:
        return {n: recast(ours[n], theirs[n].type, n, reader.path, other.path) for n in theirs}

    return replace(block, keys=like(block.keys, first.keys), kept=like(block.kept, first.kept))


def _empty_block(name: str, readers: list[Reader]) -> Block:
    reader = readers[0]
    keys = row_keys(name, reader, 0, 0)
    if reader.id_name is not None:
        keys = {reader.id_name: pa.nulls(0, reader.id_type)}
    kept = {n: pa.nulls(0, type_) for each in readers[::-1] for n, type_ in each.kept.items()}
    predictions = np.empty((0, reader.n_members or 1, reader.n_classes))
    return Block(predictions, keys, reader, lambda instance, member: name, None, kept)
