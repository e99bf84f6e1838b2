"""What the numbers of a `CredalSet` mean."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from credaluq._interop.arrays import as_array
from credaluq._utils.checks import flag, number, one_of


class Options(NamedTuple):
    logits: bool = False
    binary: bool = False
    convex: bool = True
    smoothing: float = 0.0
    tolerance: float = 0.01
    on_invalid: str = "raise"


DEFAULTS = Options()


def checked_options(options: tuple[Any, ...]) -> Options:
    logits, binary, convex, smoothing, tolerance, on_invalid = options
    # Nearly every call leaves these alone, and a single instance is scored in microseconds.
    plain = logits is binary is False and convex is True and type(smoothing) is float
    if plain and type(tolerance) is float and options == DEFAULTS:
        return DEFAULTS
    return Options(
        flag(logits, "logits"),
        binary,
        flag(convex, "convex"),
        number(smoothing, "smoothing", least=0, most=1),
        number(tolerance, "tolerance", least=0),
        one_of(on_invalid, "on_invalid", ("raise", "nan")),
    )


def checked_mask(where: Any, shape: tuple[int, ...]) -> NDArray[np.bool_] | None:
    """Zeros and ones pass too: that is how tokenizers give their attention masks."""
    if where is None:
        return None
    mask = as_array(where)
    if mask.shape != shape:
        raise ValueError(
            f"where has shape {mask.shape}, but the instances have shape {shape}. Give one "
            "boolean per instance, without the member and class axes."
        )
    if mask.dtype.kind != "b" and mask.size and not _zeros_and_ones(mask):
        raise TypeError(
            f"where must be a boolean mask; got values of type {mask.dtype}. Compare first, as in "
            "labels != -100; to take instances by position, use sets[indices]."
        )
    return np.asarray(mask, dtype=np.bool_, order="C")


def _zeros_and_ones(mask: NDArray[Any]) -> bool:
    return mask.dtype.kind in "iu" and bool(mask.min() >= 0 and mask.max() <= 1)
