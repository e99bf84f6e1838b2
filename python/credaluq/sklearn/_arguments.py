"""Checks of the arguments that the function and the estimator share."""

from __future__ import annotations

import math
from numbers import Integral, Real
from typing import Any

__all__: list[str] = []


def is_count(value: Any) -> bool:
    """Whether this is a whole number from 1 up."""
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= 1


def check_pseudo_count(pseudo_count: Any) -> None:
    if not (isinstance(pseudo_count, Real) and 0 <= float(pseudo_count) < math.inf):
        raise ValueError(
            f"pseudo_count must be a finite number, 0 or more; got {pseudo_count!r}. "
            "Pass 0 to leave the trees' leaves as they are."
        )
