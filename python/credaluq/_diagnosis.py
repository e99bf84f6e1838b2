"""Says what is wrong with the numbers, and the likely mend."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from credaluq._arrays import Floats, as_floats
from credaluq._errors import InvalidPrediction, warn

if TYPE_CHECKING:
    from credaluq._set import CredalSet

_SKIP = 'Mend the model\'s output, or score the rest with on_invalid="nan".'
_LOGITS = "If these are logits or log-probabilities, pass CredalSet(..., logits=True)."
_ROWS_TO_GLANCE_AT = 4


def allowed_error(sets: CredalSet) -> float:
    """The tolerance plus rounding, so that (.33, .33, .33) lies within 0.01 of summing to 1."""
    for block in sets._blocks:
        if block.itemsize < 8 and block.dtype.kind in "fV":
            return sets._options.tolerance + 1e-6
    return sets._options.tolerance + 1e-14


def position(flat: int, shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(int(index) for index in np.unravel_index(flat, shape))


def invalid_prediction(sets: CredalSet, flat: int) -> InvalidPrediction:
    """The error for an instance that the core found invalid."""
    index = position(flat, sets.shape)
    rows = (row for block in sets._blocks for row in block[index])
    errors = []
    with np.errstate(all="ignore"):
        for member, stored in enumerate(rows):
            row = as_floats(stored, "predictions")
            if problem := _bad_value(row, sets._options.logits, sets._options.binary):
                return InvalidPrediction(index, member, problem)
            total = float(row.sum())
            usable = np.finfo(np.float64).tiny <= total < math.inf
            errors.append((abs(total - 1) if usable else math.nan, total))
            summed = not (sets._options.logits or sets._options.binary)
            if summed and not errors[-1][0] <= allowed_error(sets):
                break
        else:
            # The core summed in another order, and found a row just past the tolerance.
            member = errors.index(max(errors))
        return InvalidPrediction(index, member, _bad_sum(sets, index, errors[member][1]))


def _bad_value(row: Floats, logits: bool, binary: bool) -> str | None:
    bad = ~(row < math.inf)
    if not logits:
        bad |= (row < 0) | (binary & (row > 1))
    if not bad.any():
        if logits and not binary and row.max() == -math.inf:
            return f"every logit is -inf, so no class is possible. {_SKIP}"
        return None
    column = int(bad.argmax())
    value = float(row[column])
    found = f"the {'logit' if logits else 'probability'} of class {1 if binary else column} is"
    if math.isnan(value):
        return f"{found} NaN. {_SKIP}"
    if value == math.inf:
        return f"{found} +inf. {_SKIP}"
    return f"{found} {value:.6g}, which is {'negative' if value < 0 else 'above 1'}. {_LOGITS}"


def _bad_sum(sets: CredalSet, index: tuple[int, ...], total: float) -> str:
    tolerance = sets._options.tolerance
    found = f"the probabilities sum to {total:.9g}"
    if not np.finfo(np.float64).tiny <= total < math.inf and tolerance >= 1:
        return f"{found}, which cannot be scaled to 1. {_SKIP}"
    found = f"{found}, not to 1 within tolerance={tolerance}."
    axis = _axis_that_sums_to_one(sets, index)
    if axis is not None:
        return f"{found} Axis {axis} does sum to 1: pass CredalSet(..., class_axis={axis})."
    if total == 0:
        return f"{found} If this is padding, leave it out with CredalSet(..., where=mask)."
    return (
        f"{found} {_LOGITS} For counts or percentages pass tolerance=inf; for independent "
        "probabilities of class 1, use CredalSet.from_binary."
    )


def _axis_that_sums_to_one(sets: CredalSet, index: tuple[int, ...]) -> int | None:
    block = sets._blocks[0]
    for at, axis in reversed(list(enumerate((sets._axes or ())[:-1]))):
        if axis is not None and 1 < block.shape[at] <= 2**20:
            key: list[int | slice] = [*index, 0, slice(_ROWS_TO_GLANCE_AT)]
            key[at] = slice(None)
            if _are_distributions(as_floats(block[tuple(key)], "predictions").T):
                return axis
    return None


def _are_distributions(rows: Floats) -> bool:
    return bool(
        (rows >= 0).all() and (rows <= 1.01).all() and (abs(rows.sum(-1) - 1) <= 0.01).all()
    )


def warn_if_probabilities(sets: CredalSet) -> None:
    """Softmax of probabilities is valid and nearly uniform, so nothing later would notice."""
    count = math.prod(sets.shape)
    start = 0 if sets._where is None or count == 0 else int(sets._where.argmax())
    looked = False
    for flat in range(start, min(count, start + _ROWS_TO_GLANCE_AT)):
        index = position(flat, sets.shape)
        if sets._where is None or sets._where[index]:
            for block in sets._blocks[:_ROWS_TO_GLANCE_AT]:
                rows = as_floats(block[index][:_ROWS_TO_GLANCE_AT], "predictions")
                if not _are_distributions(rows):
                    return
            looked = True
    if looked:
        warn(
            "logits=True, but the first rows are non-negative and sum to 1. If these are "
            "probabilities, drop logits=True: a second softmax flattens them."
        )
