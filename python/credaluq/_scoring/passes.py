"""Computes measures: in one pass of the core, and one more for each loss function."""

from __future__ import annotations

import math
import numbers
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from credaluq._engine import Findings, Request, Sampling, core
from credaluq._interop.arrays import Floats
from credaluq._losses import Loss, checked_loss
from credaluq._losses.functions import evaluate
from credaluq._set import Batch
from credaluq._utils.progress import progress_bar

MOST_CLASSES_EXACT_BY_DEFAULT = 16
DEFAULT_ORDERS = 1024


def request(family: str, loss: Loss, batch: Batch, base: float | None) -> Request:
    checked = checked_loss(loss, batch)
    if refusal := batch.refusal(family, checked):
        raise ValueError(refusal)
    if base is None:
        return Request(family, checked, 1.0)
    if not (isinstance(base, numbers.Real) and 1 < base < math.inf):
        raise ValueError(f"base must be a finite number above 1, such as 2 for bits; got {base!r}.")
    is_log = isinstance(checked, str) and checked in core.LOGARITHMIC_LOSSES
    return Request(family, checked, 1 / math.log(base) if is_log else 1.0)


def default_sampling(batch: Batch) -> Sampling | None:
    """None stands for the exact sum."""
    return None if batch.n_classes <= MOST_CLASSES_EXACT_BY_DEFAULT else Sampling(DEFAULT_ORDERS, 0)


def compute(
    batch: Batch,
    requests: Sequence[Request],
    sampling: Sampling | None = None,
    progress: bool = False,
) -> tuple[list[Floats], Findings]:
    outputs, native, shape = [], True, batch.shape
    for _, loss, _ in requests:
        outputs.append(np.empty(shape))
        native &= not callable(loss)
    if native and not progress:
        return outputs, batch.run(core.score, requests, sampling, outputs)

    passes: dict[int | None, list[int]] = {}
    for at, (_, loss, _) in enumerate(requests):
        passes.setdefault(id(loss) if callable(loss) else None, []).append(at)
    size, found = batch.size, []
    with progress_bar(size * len(passes), progress) as advance:
        for positions in passes.values():
            report = _reporter(advance)
            mine, theirs = [requests[at] for at in positions], [outputs[at] for at in positions]
            if callable(loss := mine[0].loss):
                wanted = [(family, out) for (family, _, _), out in zip(mine, theirs, strict=True)]
                found.append(evaluate(batch, loss, wanted, report))
            else:
                found.append(batch.run(core.score, mine, sampling, theirs, report=report))
            report(size)
    # Every pass meets the same invalid instances.
    return outputs, replace(sum(found, Findings()), invalid=found[0].invalid)


def _reporter(advance: Callable[[int], object]) -> Callable[[int], None]:
    """Turns running totals into the steps that a bar takes."""
    shown = 0

    def report(done: int) -> None:
        nonlocal shown
        advance(done - shown)
        shown = done

    return report
