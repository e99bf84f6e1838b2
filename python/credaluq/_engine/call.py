"""Calls a task of the core on a batch of sets."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from credaluq._engine.findings import Findings
from credaluq._engine.runtime import chosen_threads

Task: TypeAlias = Callable[..., tuple[int, int, int, float]]

_NOTHING = Findings()


class Input(Protocol):
    """What the core reads of a batch."""

    arrays: tuple[NDArray[Any], ...]
    where: NDArray[np.bool_] | None
    options: Any

    @property
    def kind(self) -> str: ...

    @property
    def allowed_error(self) -> float: ...


def run(
    task: Task,
    batch: Input,
    arguments: tuple[Any, ...],
    *,
    skip_invalid: bool,
    report: Callable[[int], object] | None,
) -> Findings:
    """Run a function of the core, which raises its `InvalidInstance` unless `skip_invalid`."""
    options = batch.options
    call = (
        batch.arrays,
        None if batch.where is None else batch.where.view(np.uint8),
        (
            options.logits,
            options.binary,
            options.convex,
            options.smoothing,
            batch.allowed_error,
            skip_invalid,
        ),
        chosen_threads.get(),
        report,
    )
    counts = task(call, *arguments)
    return Findings(*counts) if any(counts) else _NOTHING
