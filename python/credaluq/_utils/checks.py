"""Checks of single arguments."""

from __future__ import annotations

import math
import numbers
from collections.abc import Collection

import numpy as np


def flag(value: object, name: str) -> bool:
    """Only a real boolean, since the text "False" is true."""
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False; got {value!r}.")
    return bool(value)


def integer(value: object, name: str, *, least: float, most: float = math.inf) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(f"{name} must be an integer; got {value!r}.")
    _check_range(int(value), name, least, most)
    return int(value)


def number(value: object, name: str, *, least: float, most: float = math.inf) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a number; got {value!r}.")
    _check_range(float(value), name, least, most)
    return float(value)


def _check_range(value: float, name: str, least: float, most: float) -> None:
    if not least <= value <= most:
        allowed = f"at least {least}" if most == math.inf else f"between {least} and {most}"
        raise ValueError(f"{name} must be {allowed}; got {value}.")


def one_of(value: object, kind: str, names: Collection[str]) -> str:
    """A name among `names`. The error offers the nearest."""
    if not isinstance(value, str):
        raise TypeError(f"A {kind} is given by name, such as {next(iter(names))!r}; got {value!r}.")
    if value in names:
        return value
    import difflib

    # A loss within a measure's name, as in "epistemic_log", is nearer than any spelling.
    within = [name for name in names if name in value.lower()] if len(names) < 8 else []
    (nearest,) = difflib.get_close_matches(value.lower(), within or names, n=1, cutoff=0)
    others = f" The choices are {', '.join(map(repr, names))}." if len(names) < 8 else ""
    raise ValueError(f"Unknown {kind} {value!r}. Did you mean {nearest!r}?{others}")
