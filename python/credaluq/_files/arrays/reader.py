"""Predictions stored as one array: which axis is which, and the instances in order."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
import pyarrow as pa

from credaluq._files.arrays.stored import StoredArray
from credaluq._files.errors import FileProblem, quoted
from credaluq._files.masks import as_mask
from credaluq._files.options import Flags
from credaluq._files.rows import Reader, Rows, Watcher, rows_per_block
from credaluq._files.source import Source
from credaluq._set.axis_rules import Axes, UnclearAxes, members_seem_first, resolve_axes

_ADVICE = {
    "out_of_range": "{has}, so {flag} {axis} is out of range.",
    "too_few": "{has}, but predictions are (instances, members, classes), or (instances, classes) "
    "with --per-member. If each number is a binary model's output, pass --binary.",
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


def _with_class_axis(stored: StoredArray, options: Flags) -> tuple[StoredArray, Flags]:
    """A binary model's output, with an axis for its one class."""
    ndim, member = len(stored.shape), options.member_axis
    least = 2 if options.per_member or member is not None else 3
    is_member_last = member in (-1, ndim - 1)
    if options.class_axis is not None:
        return stored, options
    if ndim >= least and stored.shape[-1] == 1 and not is_member_last:
        return stored, replace(options, class_axis=-1)
    if member is None and (stored.shape[1:] == (2,) if options.per_member else ndim != 2):
        raise FileProblem(
            f"{stored.path} has the shape {stored.shape}, but --binary takes (instances, members), "
            "or (instances,) with --per-member. If it has an axis of classes, drop --binary. If "
            "several axes index instances, pass --member-axis."
        )
    if member is not None and not 0 <= member < ndim:
        member -= 1 if member < 0 else -1  # it counts without the new axis
    stored = replace(stored, shape=(*stored.shape, 1))
    return stored, replace(options, member_axis=member, class_axis=-1)


class ArrayReader(Reader):
    """An array of predictions in any layout. `beside` has its mask and the arrays to keep."""

    def __init__(
        self,
        source: Source,
        stored: StoredArray,
        beside: Mapping[str, StoredArray],
        options: Flags,
        watcher: Watcher,
    ) -> None:
        if options.binary:
            stored, options = _with_class_axis(stored, options)
        self.path, self._source, self._stored = source.path, source, stored
        self._beside, self._options = beside, options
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
        for name, array in beside.items():
            if array.shape != self.instance_shape:
                raise FileProblem(
                    f"{self.path}: {quoted(name)} has the shape {array.shape}, but the instances "
                    f"have {self.instance_shape}. It needs one value for each."
                )
        types = {name: array.cell_type(quoted(name)) for name, array in beside.items()}
        self.has_mask = options.mask_key in beside
        self.kept = {name: types[name] for name in options.keep if name in beside}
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
        row_bytes = math.prod(set_shape) * self.dtype.itemsize
        row_bytes += sum(array.dtype.itemsize for array in self._beside.values())
        limit = rows_per_block(row_bytes, block_bytes)
        bytes_per_value = self._source.size / max(math.prod(self._stored.shape), 1)
        # Of the same shape and with the same limit, the arrays are cut in the same places.
        beside = [array.cells(limit) for array in self._beside.values()]
        row = 0
        for box, *others in zip(
            self._stored.boxes(self._instance_axes, limit), *beside, strict=True
        ):
            self._source.check()
            values = box.transpose(self._instance_axes + self._set_axes).reshape(-1, *set_shape)
            cells: dict[str | None, pa.Array] = dict(zip(self._beside, others, strict=True))
            mask = None
            if self.has_mask:
                mask = as_mask(cells[self._options.mask_key], self._options, self.places_from(row))
            kept = {name: cells[name] for name in self.kept}
            yield Rows(values, values.size * bytes_per_value, mask=mask, kept=kept)
            row += len(values)

    def place(self, row: int) -> str:
        shape = self.instance_shape or ()
        if len(shape) < 2:
            return super().place(row)
        return f"{self.path}, row {tuple(int(i) for i in np.unravel_index(row, shape))}"
