"""Gathering members whose files have no ids: the nth row of each is the nth instance."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from credaluq._files.errors import FileProblem, counted, quoted
from credaluq._files.match.ids import comparable
from credaluq._files.rows import Block, Reader, Rows, Watcher, row_keys
from credaluq._interop.columns import is_truth


def match_by_position(
    name: str,
    readers: Sequence[Reader],
    class_orders: Sequence[list[int] | None],
    watcher: Watcher,
    block_bytes: int,
) -> Iterator[Block]:
    """Read the members' files side by side."""
    shaped = [reader for reader in readers if reader.instance_shape is not None]
    for reader in shaped:
        if reader.instance_shape != shaped[0].instance_shape:
            raise FileProblem(
                f"{reader.path} has rows of shape {reader.instance_shape}, but {shaped[0].path} "
                f"has {shaped[0].instance_shape}. Every member needs the same instances."
            )
    share = max(block_bytes // len(readers), min(block_bytes, 1 << 16))
    cursors = [_Cursor(reader.batches(share), watcher) for reader in readers]
    start = 0
    while any(ready := [cursor.ready() for cursor in cursors]):
        if not all(ready):
            raise FileProblem(
                f"{readers[ready.index(0)].path} ends after {counted(start, 'row')}, but "
                f"{readers[ready.index(max(ready))].path} has more. Every member needs the same "
                "instances."
            )
        count = min(ready)
        parts = [cursor.take(count) for cursor in cursors]
        _check_landmarks(readers, parts, start)
        members = [
            part.values if order is None else part.values[:, order]
            for part, order in zip(parts, class_orders, strict=True)
        ]
        keys = row_keys(name, readers[0], start, count)
        place = partial(_place, readers, start)
        masks = [part.mask for part in parts if part.mask is not None]
        mask = np.logical_and.reduce(masks) if masks else None
        kept = {name: cells for part in parts[::-1] for name, cells in part.kept.items()}
        # Stacking whole members and viewing them crosswise is far faster than interleaving rows.
        yield Block(np.stack(members).swapaxes(0, 1), keys, readers[0], place, mask, kept)
        start += count


def _place(readers: Sequence[Reader], start: int, instance: int, member: int) -> str:
    return readers[member].place(start + instance)


class _Cursor:
    """Hands out a file's rows in whatever counts the other files allow."""

    def __init__(self, batches: Iterator[Rows], watcher: Watcher) -> None:
        self._batches, self._watcher = batches, watcher
        self._rows = Rows(np.empty(0), 0)
        self._taken = 0

    def ready(self) -> int:
        """How many rows can be taken now; 0 at the end of the file."""
        if self._taken == len(self._rows.values) and (rows := next(self._batches, None)):
            self._rows, self._taken = rows, 0
            self._watcher.advance(rows.size)
        return len(self._rows.values) - self._taken

    def take(self, count: int) -> Rows:
        part = slice(self._taken, self._taken + count)
        self._taken += count
        rows = self._rows
        return Rows(
            rows.values[part],
            0,
            landmarks={name: cells[part] for name, cells in rows.landmarks.items()},
            mask=None if rows.mask is None else rows.mask[part],
            kept={name: cells[part] for name, cells in rows.kept.items()},
        )


def _check_landmarks(readers: Sequence[Reader], parts: Sequence[Rows], start: int) -> None:
    """Refuse files whose other columns say that their rows are not the same instances."""
    seen: dict[str, tuple[Reader, pa.Array]] = {}
    for reader, part in zip(readers, parts, strict=True):
        for name, cells in part.landmarks.items():
            text = comparable(cells).fill_null("")
            first, expected = seen.setdefault(name, (reader, text))
            if (row := pc.index(pc.not_equal(text, expected), True).as_py()) >= 0:
                mend = f"Pass --id {quoted(name)} to match rows by that column"
                if is_truth(name):
                    mend = "If these are true labels, the rows are in different orders. Add ids"
                raise FileProblem(
                    f"{reader.place(start + row)} has {quoted(text[row].as_py())} in the column "
                    f"{quoted(name)}, but {first.place(start + row)} has "
                    f"{quoted(expected[row].as_py())}. {mend}, or pass --no-id to match rows by "
                    "position."
                )
