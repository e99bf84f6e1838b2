"""An invalid prediction, in the command line's terms.

--logits and --tolerance inf make nearly any numbers pass, so each is offered only where the
other rows bear it out.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from credaluq._files.errors import FileProblem, listed, quoted
from credaluq._files.options import Flags
from credaluq._files.rows import Block
from credaluq._files.tables.predictions import class_columns_flag
from credaluq._set.diagnosis import describe_fault
from credaluq._utils.errors import InvalidPrediction

_SKIP = "Mend the model's output, or score the rest with --on-invalid nan."
_PADDING = "If this is padding, name the array or column that says so with --mask-key."
_ABOUT_SUMS = ("sum", "zero_sum", "unscalable_sum", "class_axis")
_GLANCE = 1 << 20  # numbers
_PAD_LOGIT = -100  # what Hugging Face's Trainer pads predictions with


def restated(error: InvalidPrediction, block: Block, options: Flags) -> str:
    """What is wrong, with the class by its name, and the flags that mend it."""
    index, classes = error.class_index, block.classes
    name = quoted(classes[index]) if classes and index is not None else index
    finding = describe_fault(error.reason, options.logits, name, error.value)
    if error.reason in ("sum", "zero_sum", "class_axis"):
        finding += f", not to 1 within --tolerance {options.tolerance}"
    with np.errstate(all="ignore"):
        mend = _mend(error, block, options)
    if classes and error.reason in _ABOUT_SUMS:
        mend += f" The classes are {listed(classes)}; --class-columns takes others."
    return f"{finding}. {mend}"


def _mend(error: InvalidPrediction, block: Block, options: Flags) -> str:
    if error.reason == "class_axis":
        return f"Axis {error.axis} does sum to 1: pass --class-axis {error.axis}."
    instance = block.predictions[error.index[0]]
    if instance.size > 1 and instance.flat[0] in (0, _PAD_LOGIT) and not np.ptp(instance * 1.0):
        return f"{_PADDING} {_SKIP}"
    if error.reason not in ("negative", "above_one", "sum"):
        return _SKIP
    # The member at fault, around the row at fault.
    rows = block.predictions[:, error.member or 0]
    count = max(1, _GLANCE // rows.shape[1])
    rows = rows[max(error.index[0] - count, 0) : error.index[0] + count].astype(np.float64)
    rows = rows[~np.isnan(rows).any(axis=1)]
    if not len(rows):
        return _SKIP
    return _mend_binary(rows) if options.binary else _mend_rows(rows, block, options)


def _mend_binary(values: NDArray[Any]) -> str:
    if np.mean((values > -1e-3) & (values < 1 + 1e-3)) > 0.9:
        return _SKIP
    if values.min() < 0:
        return "If these are logits, pass --logits."
    return "Percentages must be divided by 100, or have a % sign. Logits need --logits."


def _mend_rows(rows: NDArray[Any], block: Block, options: Flags) -> str:
    sums = rows.sum(axis=1)
    errors = np.abs(sums - 1)
    are_sound = (errors <= max(options.tolerance, 1e-6)) & (rows.min(axis=1) > -1e-3)
    if np.mean(are_sound) >= 0.5 and (rows.min() < 0 or not errors.max() < 0.1):
        return _SKIP
    if rows.min() < 0:
        return "If these are logits or log-probabilities, pass --logits."
    if errors.max() < 0.1:
        wider = math.ceil(errors.max() * 100 + 0.1) / 100
        return f"If they were rounded, and no class is missing, pass --tolerance {wider}."
    if np.ptp(sums) <= Flags.tolerance * sums.mean() and (len(rows) > 1 or abs(sums[0] - 100) < 1):
        return "So does every row. If these are percentages or counts, pass --tolerance inf."
    if np.all(rows == np.floor(rows)):
        # Among counts, nothing would give away a column of ids.
        first = "name their columns with --class-columns, and " if block.classes else ""
        return f"If these are counts of votes, {first}pass --tolerance inf."
    if rows.max() <= 1:
        return (
            "A class may be missing, a number may be no class, or each may be the probability of "
            "a label of its own, which --binary scores one at a time."
        )
    return "If every one of these numbers is a logit, pass --logits."


def check_guessed_classes(block: Block, options: Flags) -> None:
    """Refuse a feature among the classes. A long table's first rows may hold one member only."""
    values, names = block.predictions, block.classes
    guessed = block.reader.has_class_columns and not (options.class_columns or options.has_sum)
    if not (guessed and names and len(values) > 1):
        return
    same = (values == values[:, :1]).all(axis=(0, 1))
    shared = same & (values != values[:1]).any(axis=(0, 1))
    if not same.all() and 1 < len(rest := [names[n] for n in np.flatnonzero(~shared)]) < len(names):
        raise FileProblem(
            f"{block.reader.path}: what is the same for every member may be a feature "
            f"({listed(names[n] for n in np.flatnonzero(shared))}). Pass "
            f"{class_columns_flag(rest)} if that guess is right, or name others."
        )


def padding_note(block: Block, options: Flags) -> str | None:
    """A remark on instances that are scored although they look like padding."""
    values = block.predictions
    if not options.logits or not len(values):
        return None
    # Only logits can be one number throughout, and still be valid.
    first = values[:, 0, 0]
    suspects = first == (_PAD_LOGIT if options.binary else values[:, -1, -1])
    if block.mask is not None:
        suspects &= block.mask
    rows = np.flatnonzero(suspects)
    rows = rows[
        (values[rows] == first[rows, None, None]).all(axis=(1, 2)) & np.isfinite(first[rows])
    ]
    if not rows.size:
        return None
    return (
        f"{block.place(int(rows[0]), 0)}: every logit of the instance is {first[rows[0]]:g}, as in "
        "padding, yet it was scored. Leave padding out with --mask-key; if that names labels, add "
        "--ignore-label."
    )


def binary_note(block: Block, options: Flags) -> str | None:
    """A remark on members whose probabilities sum to 1, as only classes do."""
    values = block.predictions
    if not options.binary or options.logits or min(values.shape[:2]) < 2:
        return None
    with np.errstate(all="ignore"):
        if not np.all(np.abs(values.sum(axis=1, dtype=np.float64) - 1) < 1e-3):
            return None
    return (
        f"{block.reader.path}: each row's {values.shape[1]:,} numbers were read as members, but "
        "they sum to 1. If they are classes, drop --binary."
    )
