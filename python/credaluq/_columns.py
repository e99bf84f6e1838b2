"""Computes result columns: in one pass of the core, and one more for each loss function."""

from __future__ import annotations

import math
import numbers
from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from credaluq import _core, _engine
from credaluq._arrays import Floats
from credaluq._findings import Findings
from credaluq._loss_functions import evaluate
from credaluq._losses import CheckedLoss, Loss, checked_loss
from credaluq._progress import progress_bar
from credaluq._set import CredalSet

MOST_CLASSES_EXACT_BY_DEFAULT = 16
DEFAULT_ORDERS = 1024

# The kind of measure, its loss, and a factor on the result.
Column: TypeAlias = tuple[str, CheckedLoss, float]
# Hartley's number of random orders and their seed; None for the exact sum.
Sampling: TypeAlias = tuple[int, int] | None


def column(kind: str, loss: Loss, sets: CredalSet, base: float | None) -> Column:
    checked = checked_loss(loss, sets)
    if base is None:
        return kind, checked, 1.0
    if not (isinstance(base, numbers.Real) and 1 < base < math.inf):
        raise ValueError(f"base must be a finite number above 1, such as 2 for bits; got {base!r}.")
    is_log = isinstance(checked, str) and checked == "log"
    return kind, checked, 1 / math.log(base) if is_log else 1.0


def default_sampling(sets: CredalSet) -> Sampling:
    return None if sets.n_classes <= MOST_CLASSES_EXACT_BY_DEFAULT else (DEFAULT_ORDERS, 0)


def compute(
    sets: CredalSet, columns: Sequence[Column], sampling: Sampling = None, progress: bool = False
) -> tuple[list[Floats], Findings]:
    outputs, native = [], True
    for _, loss, _ in columns:
        outputs.append(np.empty(sets.shape))
        native &= not callable(loss)
    if native and not progress:
        return outputs, _engine.run(_core.score, sets, columns, sampling, outputs)

    passes: dict[int | None, list[int]] = {}
    for at, (_, loss, _) in enumerate(columns):
        passes.setdefault(id(loss) if callable(loss) else None, []).append(at)
    size, found = math.prod(sets.shape), []
    with progress_bar(size * len(passes), progress) as advance:
        for positions in passes.values():
            report = _reporter(advance)
            mine, theirs = [columns[at] for at in positions], [outputs[at] for at in positions]
            if callable(loss := mine[0][1]):
                wanted = [(kind, out) for (kind, _, _), out in zip(mine, theirs, strict=True)]
                found.append(evaluate(sets, loss, wanted, report))
            else:
                found.append(_engine.run(_core.score, sets, mine, sampling, theirs, report=report))
            report(size)
    # Every pass meets the same invalid instances, and only the core's finds anything else.
    return outputs, max(found, key=lambda findings: (findings.infinite, findings.unclosed))


def _reporter(advance: Callable[[int], object]) -> Callable[[int], None]:
    """Turns running totals into the steps that a bar takes."""
    shown = 0

    def report(done: int) -> None:
        nonlocal shown
        advance(done - shown)
        shown = done

    return report
