"""An invalid prediction, in the command line's terms."""

from __future__ import annotations

from collections.abc import Sequence

from credaluq._files.errors import listed, quoted
from credaluq._files.options import Flags
from credaluq._set.diagnosis import describe_fault
from credaluq._utils.errors import InvalidPrediction

_SKIP = "Mend the model's output, or score the rest with --on-invalid nan."
_LOGITS = "If these are logits or log-probabilities, pass --logits."

_MENDS = {
    "negative": _LOGITS,
    "above_one": _LOGITS,
    "sum": f"{_LOGITS} For counts or percentages pass --tolerance inf.",
    "zero_sum": _SKIP,
}
_ABOUT_SUMS = ("sum", "zero_sum", "unscalable_sum", "class_axis")


def restated(error: InvalidPrediction, classes: Sequence[str] | None, options: Flags) -> str:
    """What is wrong, with the class by its name, and the flags that mend it."""
    index, value = error.class_index, error.value
    finding = describe_fault(
        error.reason,
        options.logits,
        quoted(classes[index]) if classes and index is not None else index,
        value,
    )
    mend = _MENDS.get(error.reason, _SKIP)
    if error.reason == "class_axis":
        mend = f"Axis {error.axis} does sum to 1: pass --class-axis {error.axis}."
    if error.reason in ("sum", "zero_sum", "class_axis"):
        finding += f", not to 1 within --tolerance {options.tolerance}"
    if classes and error.reason in _ABOUT_SUMS:
        mend += f" The classes are {listed(classes)}; --class-columns takes others."
    return f"{finding}. {mend}"
