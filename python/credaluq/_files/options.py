"""Everything that decides what a result file holds."""

from __future__ import annotations

from dataclasses import dataclass, fields
from typing import Any


@dataclass(frozen=True, kw_only=True)
class Flags:
    """The flags of a run, by their names. Result files store these names, so they stay."""

    measures: tuple[str, ...] = ()
    base: float | None = None

    logits: bool = False
    binary: bool = False
    envelope: bool = False
    convex: bool = True
    smoothing: float = 0.0
    tolerance: float = 0.01
    on_invalid: str = "raise"

    per_member: bool = False
    member_axis: int | None = None
    class_axis: int | None = None
    key: str | None = None
    id: str | None = None
    member: str | None = None
    class_columns: tuple[str, ...] | None = None
    mask_key: str | None = None
    ignore_label: str | None = None  # the value of `mask_key` that is padding, if it holds labels

    encoding: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    header_line: int | None = None

    keep: tuple[str, ...] = ()
    raw_text: bool = False

    @property
    def has_sum(self) -> bool:
        """Whether a row must sum to 1, so that a column taken or left in error would show."""
        return not (self.logits or self.binary) and self.tolerance <= Flags.tolerance

    def for_credal_set(self) -> dict[str, Any]:
        """The keywords of `CredalSet` that say what the numbers mean."""
        names = ("logits", "convex", "smoothing", "tolerance", "on_invalid")
        return {name: getattr(self, name) for name in names}

    def as_json(self) -> dict[str, Any]:
        """Every option, in types that strict JSON has."""
        return {field.name: _as_json(getattr(self, field.name)) for field in fields(self)}

    def matches(self, stored: dict[str, Any]) -> bool:
        """Whether `as_json` gave `stored`, in this release or in one that had fewer options."""
        return Flags().as_json() | stored == self.as_json()


def _as_json(value: object) -> object:
    if isinstance(value, tuple):
        return list(value)
    return "inf" if value == float("inf") else value
