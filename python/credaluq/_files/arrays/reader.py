"""Predictions stored as one array: which axis is which, and the instances in order."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator

import numpy as np

from credaluq._files.arrays.stored import StoredArray
from credaluq._files.errors import FileProblem, blaming
from credaluq._files.options import Flags
from credaluq._files.rows import Reader, Rows, Watcher, rows_per_block
from credaluq._set.axis_rules import Axes, UnclearAxes, members_seem_first, resolve_axes

_ADVICE = {
    "out_of_range": "{has}, so {flag} {axis} is out of range.",
    "too_few": "{has}, but predictions are (instances, members, classes), or (instances, classes) "
    "with --per-member. For a binary model, save p and 1 - p as two classes.",
    "two_axes": "{has}. If that is one model's output, give a file for each member and "
    "--per-member. If it is the members of one instance, pass --member-axis 0.",
    "many_axes": "{has}. Above three axes, pass both --member-axis and --class-axis.",
    "member_with_many_axes": "{has}, but one member's predictions are (instances, classes). Pass "
    "--class-axis if the other axes all index instances, or drop --per-member.",
    "same_axis": "{has}, and axis {axis} cannot hold both members and classes. Pass another "
    "--member-axis or --class-axis.",
}


def axes_of(path: str, shape: tuple[int, ...], options: Flags) -> Axes:
    try:
        # In a file, one axis is a binary model's output far more often than one instance's.
        if len(shape) < 2:
            raise UnclearAxes("too_few")
        return resolve_axes(
            len(shape), options.member_axis, options.class_axis, one_member=options.per_member
        )
    except UnclearAxes as unclear:
        raise FileProblem(unclear.worded(_ADVICE, has=f"{path} has the shape {shape}")) from None


class ArrayReader(Reader):
    """An array of predictions in any layout."""

    def __init__(self, stored: StoredArray, options: Flags, watcher: Watcher) -> None:
        self.path, self._stored = stored.path, stored
        shape = stored.shape
        if stored.dtype.kind not in "fiub":
            raise FileProblem(
                f"{self.path} holds {stored.dtype}, but predictions are real numbers."
            )
        if options.id or options.member or options.class_columns:
            raise FileProblem(
                f"{self.path} is an array, but --id, --member and --class-columns name the "
                "columns of a table."
            )
        axes = axes_of(self.path, shape, options)
        self._instance_axes = [axis for axis in range(len(shape)) if axis not in axes]
        self._set_axes = [axis for axis in axes if axis is not None]
        self.instance_shape = tuple(shape[axis] for axis in self._instance_axes)
        self.dtype = np.dtype(np.float32) if stored.bfloat16 else stored.dtype.newbyteorder("=")
        self.n_classes = shape[axes.classes]
        self.axes = (self._instance_axes[0] if len(self._instance_axes) == 1 else None, *axes)
        if axes.member is not None:
            self.n_members = shape[axes.member]
            n_instances = math.prod(self.instance_shape)
            if options.member_axis is None and members_seem_first(n_instances, self.n_members):
                watcher.note(
                    f"{self.path} was read as {n_instances:,} instances of {self.n_members:,} "
                    "members. If the members come first, pass --member-axis 0."
                )

    def batches(self, block_bytes: int) -> Iterator[Rows]:
        set_shape = [self._stored.shape[axis] for axis in self._set_axes]
        limit = rows_per_block(math.prod(set_shape) * self.dtype.itemsize, block_bytes)
        with blaming(self.path):
            bytes_per_value = os.path.getsize(self.path) / max(math.prod(self._stored.shape), 1)
            for box in self._stored.boxes(self._instance_axes, limit):
                values = box.transpose(self._instance_axes + self._set_axes).reshape(-1, *set_shape)
                yield Rows(values, values.size * bytes_per_value)

    def place(self, row: int) -> str:
        shape = self.instance_shape or ()
        if len(shape) < 2:
            return super().place(row)
        return f"{self.path}, row {tuple(int(i) for i in np.unravel_index(row, shape))}"
