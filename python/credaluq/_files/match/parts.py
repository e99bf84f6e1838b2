"""Several files, read as one table."""

from __future__ import annotations

import os
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from credaluq._files.cells import common_type, recast
from credaluq._files.match.classes import order_like
from credaluq._files.rows import Reader, Rows


class Parts(Reader):
    """Tables with one member in each row, end to end, with the first one's order of classes."""

    def __init__(self, parts: Sequence[Reader]) -> None:
        first = parts[0]
        self._parts = parts
        self._orders = [order_like(part, part.classes, first, first.classes) for part in parts]
        self._starts: list[int] = []
        self.path = name_of([part.path for part in parts])
        self.dtype = np.result_type(*{part.dtype for part in parts})
        self.n_classes, self.classes = first.n_classes, first.classes
        self.has_class_order = first.has_class_order and not any(self._orders)
        self.id_name, self.id_type = first.id_name, common_type(part.id_type for part in parts)
        self.has_member_column, self.has_mask = first.has_member_column, first.has_mask
        self.landmarks, self.has_class_columns = first.landmarks, first.has_class_columns
        self.kept = {name: common_type(part.kept[name] for part in parts) for name in first.kept}

    def batches(self, block_bytes: int) -> Iterator[Rows]:
        row = 0
        for part, order in zip(self._parts, self._orders, strict=True):
            self._starts.append(row)
            for rows in part.batches(block_bytes):
                values = rows.values if order is None else rows.values[:, order]
                row += len(values)
                kept = {
                    name: recast(rows.kept[name], type_, name, part.path, self.path)
                    for name, type_ in self.kept.items()
                }
                yield replace(rows, values=values.astype(self.dtype, copy=False), kept=kept)

    def place(self, row: int) -> str:
        part = bisect_right(self._starts, row) - 1
        return self._parts[part].place(row - self._starts[part])


def name_of(paths: Sequence[str]) -> str:
    """What to call a table that is in these files."""
    if len(paths) == 1:
        return paths[0]
    with suppress(ValueError):  # they are on several drives, or only some are absolute
        return os.path.commonpath(paths) or os.curdir
    return f"{paths[0]} and the files after it"
