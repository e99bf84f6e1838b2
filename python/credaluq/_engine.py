"""The one way into the Rust core."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from credaluq import _core
from credaluq._diagnosis import allowed_error, invalid_prediction
from credaluq._findings import Findings
from credaluq._runtime import chosen_threads

if TYPE_CHECKING:
    from credaluq._set import CredalSet

_NOTHING = Findings()


def run(
    task: Callable[..., tuple[int, int, int, float]],
    sets: CredalSet,
    *arguments: Any,
    strict: bool = False,
    report: Callable[[int], object] | None = None,
) -> Findings:
    """Run a function of `_core`. If `strict`, an invalid instance raises whatever `sets` says."""
    logits, binary, convex, smoothing, _, on_invalid = sets._options
    skip_invalid = on_invalid == "nan" and not strict
    call = (
        sets._blocks,
        None if sets._where is None else sets._where.view(np.uint8),
        (logits, binary, convex, smoothing, allowed_error(sets), skip_invalid),
        chosen_threads.get(),
        report,
    )
    try:
        counts = task(call, *arguments)
    except _core.InvalidInstance as error:
        (first,) = error.args
    else:
        return Findings(*counts) if any(counts) else _NOTHING
    # Raised out here so that no private exception, which would not pickle, becomes its context.
    raise invalid_prediction(sets, first)
