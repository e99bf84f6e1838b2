"""The format version in a fitted object's pickle."""

from __future__ import annotations

from typing import Any

__all__: list[str] = []

FORMAT = 1


def check_format(owner: object, state: dict[str, Any]) -> None:
    """Refuse a state that a later release wrote, rather than misread it."""
    if state.get("format") != FORMAT:
        raise ValueError(
            f"This {type(owner).__name__} was saved in format {state.get('format')!r}, and this "
            f"release of credaluq reads format {FORMAT}. Upgrade credaluq to load it."
        )
