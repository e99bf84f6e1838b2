"""Putting one file's classes in another's order."""

from __future__ import annotations

from collections.abc import Sequence

from credaluq._files.errors import FileProblem, listed
from credaluq._files.rows import Reader
from credaluq._interop.columns import folded


def class_order(
    path: str, classes: Sequence[str], first_path: str, first: Sequence[str]
) -> list[int] | None:
    """Where `classes` has each of `first`'s, or None if their order is the same."""
    if classes == first:
        return None
    for form in (str.strip, folded):
        position = {form(name): n for n, name in enumerate(classes)}
        if len(position) == len(classes) == len(first) and set(position) == set(map(form, first)):
            order = [position[form(name)] for name in first]
            return None if order == sorted(order) else order
    ours, theirs = set(classes), set(first)
    raise FileProblem(
        f"{path} and {first_path} name different classes. Only in the first: "
        f"{listed(sorted(ours - theirs))}. Only in the second: {listed(sorted(theirs - ours))}. "
        "Rename the columns, or choose them with --class-columns."
    )


def order_like(
    reader: Reader, classes: tuple[str, ...] | None, first: Reader, wanted: tuple[str, ...] | None
) -> list[int] | None:
    """The same where either side may lack names, and then goes by position."""
    if classes and wanted:
        return class_order(reader.path, classes, first.path, wanted)
    if reader.n_classes != first.n_classes:
        raise FileProblem(
            f"{reader.path} has {reader.n_classes:,} classes, but {first.path} has "
            f"{first.n_classes:,}."
        )
    if (classes or wanted) and not (reader.has_class_order and first.has_class_order):
        named, bare = (reader, first) if classes else (first, reader)
        raise FileProblem(
            f"{named.path} names its classes row by row, in no fixed order, but {bare.path} does "
            "not name its own, so they cannot be matched. Add the names."
        )
    return None
