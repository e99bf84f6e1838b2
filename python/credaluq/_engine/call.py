"""Calls a task of the core on a batch of sets."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from credaluq._engine.findings import Findings
from credaluq._engine.runtime import chosen_threads

Task: TypeAlias = Callable[..., dict[str, Any] | None]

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


@dataclass(slots=True)
class Call:
    """What every task is given first. The core reads these by name."""

    kind: str
    # Each of shape (instances…, rows, classes).
    arrays: tuple[NDArray[Any], ...]
    mask: NDArray[np.uint8] | None
    logits: bool
    binary: bool
    convex: bool
    smoothing: float
    tolerance: float
    skip_invalid: bool
    threads: int | None
    progress: Callable[[int], object] | None


class Request(NamedTuple):
    """One result of `score`: a family of measure, its loss, and a factor."""

    family: str
    loss: Any
    scale: float


class Sampling(NamedTuple):
    """How Hartley is estimated."""

    orders: int
    seed: int


class WitnessArrays(NamedTuple):
    """What `explain` fills: the fields of a `Witness`."""

    value: NDArray[np.float64]
    gap: NDArray[np.float64]
    action: NDArray[np.int64]
    truth: NDArray[np.float64]
    prediction: NDArray[np.float64] | None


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
    call = Call(
        kind=batch.kind,
        arrays=batch.arrays,
        mask=None if batch.where is None else batch.where.view(np.uint8),
        logits=options.logits,
        binary=options.binary,
        convex=options.convex,
        smoothing=options.smoothing,
        tolerance=batch.allowed_error,
        skip_invalid=skip_invalid,
        threads=chosen_threads.get(),
        progress=report,
    )
    counts = task(call, *arguments)
    return _NOTHING if counts is None else Findings(**counts)
