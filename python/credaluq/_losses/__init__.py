"""What a user can pass as a loss: a name, a matrix of costs, or a function."""

from credaluq._losses.accepted import LOSSES, CheckedLoss, Loss, LossFunction, checked_loss
from credaluq._losses.costs import CostMatrix, checked_costs

__all__ = [
    "LOSSES",
    "CheckedLoss",
    "CostMatrix",
    "Loss",
    "LossFunction",
    "checked_costs",
    "checked_loss",
]
