"""Levels of coverage, confidence and error."""

from __future__ import annotations

from decimal import Decimal
from fractions import Fraction
from numbers import Real
from typing import Any


def exact_share(share: Any, name: str, example: float = 0.9) -> Fraction:
    """A share as it was typed: 100 × 0.55 exceeds 55 in floats."""
    if not isinstance(share, Real | Decimal):
        raise TypeError(f"{name} must be a number such as {example}; got {share!r}.")
    if not 0 < float(share) < 1:
        raise ValueError(
            f"{name} must lie strictly between 0 and 1; got {share!r}. For {example:.0%}, pass "
            f"{example}."
        )
    return Fraction(str(share))
