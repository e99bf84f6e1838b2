"""What a user can pass as a loss."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias

from credaluq._engine import core
from credaluq._interop.arrays import Floats
from credaluq._losses.costs import CostMatrix, checked_costs
from credaluq._set import Batch
from credaluq._utils.checks import one_of

LOSSES = tuple(core.LOSSES)


LossFunction: TypeAlias = Callable[[Floats], Any]
Loss: TypeAlias = str | CostMatrix | LossFunction
# A name or an array of costs, which the core takes, or else a function.
CheckedLoss: TypeAlias = str | Floats | LossFunction


def checked_loss(loss: object, batch: Batch) -> CheckedLoss:
    if isinstance(loss, str):
        return one_of(loss, "loss", LOSSES)
    if isinstance(loss, CostMatrix):
        return checked_costs(loss, batch)
    if not callable(loss):
        raise TypeError(
            f"A loss is one of {', '.join(map(repr, LOSSES))}, a function, or "
            f"CostMatrix(action_by_class=costs); got {type(loss).__name__}."
        )
    if batch.options.convex:
        raise ValueError(
            batch.refusal("epistemic", loss)
            or "A loss function needs CredalSet(..., convex=False), since nothing says where its "
            "optima lie in a hull. A CostMatrix is exact over the hull."
        )
    return loss
