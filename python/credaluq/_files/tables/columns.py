"""Which of a table's columns are the id, the member and the classes."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from credaluq._files.errors import FileProblem, listed, quoted
from credaluq._files.options import Flags
from credaluq._files.rows import Watcher

SAMPLE_ROWS = 1000
_INDEX = re.compile(r"|unnamed:_0(\.\d+)?|__index_level_\d+__")
_ID = re.compile(r"index|idx|row|.*_(id|index|idx)")
_LABEL = re.compile(
    r"((true|actual|gold|pred|predicted)_?)?(labels?|class|target|y)|y_?(true|pred|hat)"
    r"|truth|ground_truth|pred|predicted|prediction|fold|split"
)


@dataclass(frozen=True)
class Column:
    """A column's name and its first cells."""

    name: str
    cells: Sequence[object]
    numbers: NDArray[np.float64] | None  # None unless it is a column of numbers

    @property
    def is_whole(self) -> bool:
        """Whether it holds whole numbers only, as labels and ids do."""
        if self.numbers is None:
            return False
        known = self.numbers[~np.isnan(self.numbers)]
        return bool(np.all(np.isfinite(known) & (known == np.floor(known))))


@dataclass(frozen=True)
class Roles:
    """Positions of columns."""

    id: int | None
    id_name: str | None
    member: int | None
    classes: list[int]
    landmarks: dict[str, int]
    percent: bool  # rows sum to 100


def folded(name: str) -> str:
    """A name without the differences that nobody means: case, spacing, form of accents."""
    return unicodedata.normalize("NFC", "_".join(name.casefold().split()))


def is_reserved(name: str) -> bool:
    """Whether only a header would hold this word."""
    return folded(name) in ("id", "member", "label")


def is_label(name: str) -> bool:
    """Whether a column of this name usually holds labels."""
    return _LABEL.fullmatch(folded(name)) is not None


def is_truth(name: str) -> bool:
    """Whether a column of this name usually holds true labels, and not a model's own."""
    return is_label(name) and not re.search("pred|hat|fold|split", folded(name))


def find_column(path: str, names: Sequence[str], wanted: str) -> int | None:
    """The column of this name. Case counts only where it tells two columns apart."""
    found = [n for n, name in enumerate(names) if name.strip() == wanted.strip()]
    found = found or [n for n, name in enumerate(names) if folded(name) == folded(wanted)]
    if len(found) > 1:
        raise FileProblem(f"{path} has more than one column named {quoted(wanted)}. Rename one.")
    if not found and folded(wanted) == "index":
        return next((n for n, name in enumerate(names) if is_index(n, name)), None)
    return found[0] if found else None


def require_column(path: str, names: Sequence[str], wanted: str, flag: str) -> int:
    """The column that a flag names."""
    found = find_column(path, names, wanted)
    if found is None:
        raise FileProblem(
            f"{path} has no column {quoted(wanted)} ({flag}). It has {listed(names)}."
        )
    return found


def find_id(path: str, columns: Sequence[Column], wanted: str | None) -> int | None:
    """The column of ids: the one asked for, one named `id`, or an index of text."""
    names = [column.name for column in columns]
    if wanted is not None:
        return require_column(path, names, wanted, "--id") if wanted else None
    found = find_column(path, names, "id")
    if found is not None:
        return found
    indexes = [n for n, name in enumerate(names) if is_index(n, name)]
    if len(indexes) == 1 and columns[indexes[0]].numbers is None and any(columns[indexes[0]].cells):
        return indexes[0]
    return None


def assign_roles(
    path: str,
    columns: Sequence[Column],
    options: Flags,
    watcher: Watcher,
    *,
    classes: bool = True,
) -> Roles:
    """Follow the flags and guess the rest. Without `classes`, the numbers are elsewhere."""
    names = [column.name for column in columns]
    id_ = find_id(path, columns, options.id)
    if options.member is None:
        member = find_column(path, names, "member")
        # A class may be called "member" too.
        if member is not None and columns[member].numbers is not None:
            member = member if columns[member].is_whole or id_ is not None else None
        if member is not None and folded(names[member]) in map(folded, options.class_columns or ()):
            member = None
    else:
        member = require_column(path, names, options.member, "--member")
    others = [n for n in range(len(names)) if n not in (id_, member)]

    taken: list[int] = []
    if classes and options.class_columns:
        counts = Counter(names)
        exact = {name: n for n, name in enumerate(names) if counts[name] == 1}
        taken = [
            exact[name] if name in exact else require_column(path, names, name, "--class-columns")
            for name in options.class_columns
        ]
        if id_ in taken or member in taken:
            raise FileProblem(f"{path}: --class-columns names the column of ids or of members.")
    elif classes:
        taken = _guess_classes(columns, others, options, watcher)
    if classes:
        _check_classes(path, [names[n] for n in taken], names)

    percent = not options.logits and bool(taken) and _share_summing_to(100, columns, taken) > 0.5
    if percent:
        watcher.note("Rows sum to 100, so they were read as percentages.")
    landmarks: dict[str, int] = {}
    if id_ is None and options.id is None:
        landmarks = _landmarks(columns, sorted(set(others) - set(taken)), taken)
    return Roles(
        id_, None if id_ is None else options.id or "id", member, taken, landmarks, percent
    )


def _guess_classes(
    columns: Sequence[Column], others: list[int], options: Flags, watcher: Watcher
) -> list[int]:
    numeric = [
        n for n in others if columns[n].numbers is not None and not is_index(n, columns[n].name)
    ]
    whole = {n for n in numeric if columns[n].is_whole}
    named = {
        n for n in whole if is_label(columns[n].name) or _ID.fullmatch(folded(columns[n].name))
    }
    # A class that is never predicted is all zeros, so only other whole numbers can be strays.
    strays = {n for n in whole if np.any(columns[n].numbers)} - named
    taken = [n for n in numeric if n not in named]
    if options.logits or options.tolerance > Flags.tolerance:
        surprising = True
    else:
        choices = [taken, numeric, [n for n in taken if n not in strays]]
        best = max(
            choices, key=lambda c: max(_share_summing_to(total, columns, c) for total in (1, 100))
        )
        # A sum cannot reveal a column of zeros or a tiny constant, and NaN would hide the sum.
        constant = any(len(set(columns[n].cells)) == 1 < len(columns[n].cells) for n in best)
        # And zeros called "y" or "target" may be a class that the first rows never predict.
        doubtful = any(not np.any(columns[n].numbers) for n in named if columns[n].cells)
        surprising = best != taken or constant or doubtful or options.on_invalid != "raise"
        taken = best
        if (small := _small_stray(columns, taken)) is not None:
            watcher.note(
                f"The column {quoted(columns[small].name)} was taken as a class, but the rows sum "
                "to 1 without it. If it is none, name the classes with --class-columns."
            )
    if surprising and len(taken) > 1:
        odd = [columns[n].name for n in taken if n in whole]
        doubt = f" Whole numbers only: {listed(odd)}." if 0 < len(odd) < len(taken) else ""
        left = [columns[n].name for n in sorted(set(others) - set(taken))]
        doubt += f" Left out: {listed(left)}." if left else ""
        watcher.note(
            f"Took {len(taken):,} columns as classes: "
            f"{listed((columns[n].name for n in taken), 120)}.{doubt} "
            "To take others, pass --class-columns."
        )
    return taken


def _small_stray(columns: Sequence[Column], taken: list[int]) -> int | None:
    """A column that the tolerance hides: one that is itself the rows' excess over 1."""
    numbers = np.array([columns[n].numbers for n in taken], np.float64)
    if len(taken) < 3 or not (numbers := numbers[:, np.isfinite(numbers).all(axis=0)]).size:
        return None
    with np.errstate(all="ignore"):
        sums = numbers.sum(axis=0)
        excess = sums - np.where(sums > 50, 100, 1)
        left = np.abs(excess - numbers).mean(axis=1)
        stands_out = np.abs(excess).mean() > max(10 * left.min(), 1e-6)
    return taken[left.argmin()] if stands_out else None


def _share_summing_to(total: float, columns: Sequence[Column], chosen: list[int]) -> float:
    numbers = [values for n in chosen if (values := columns[n].numbers) is not None]
    if len(numbers) < 2 or not len(numbers[0]):
        return 0.0
    with np.errstate(all="ignore"):
        return float(np.mean(np.abs(np.sum(numbers, axis=0) / total - 1) <= Flags.tolerance))


def _check_classes(path: str, taken: list[str], names: Sequence[str]) -> None:
    if len(taken) < 2:
        raise FileProblem(
            f"{path} needs a column of numbers for each class, so two or more (p and 1 - p for a "
            f"binary model), but gives {len(taken)} among {listed(names)}. Name them with "
            "--class-columns, or say how to read the file with --delimiter and --header-line."
        )
    if "" in taken:
        raise FileProblem(
            f"{path} has a column of numbers without a name. Name it, or leave it out with "
            "--class-columns."
        )
    name, count = Counter(unicodedata.normalize("NFC", n.strip()) for n in taken).most_common(1)[0]
    if count > 1:
        raise FileProblem(f"{path}: the class {quoted(name)} is a duplicate. Rename one column.")


def _landmarks(columns: Sequence[Column], unused: list[int], taken: list[int]) -> dict[str, int]:
    class_names = {folded(columns[n].name) for n in taken}
    found: dict[str, int] = {}
    for n in unused:
        column = columns[n]
        cells = {folded(str(cell)) for cell in column.cells}
        # A few repeats are allowed: a list of file names often has some.
        distinct = len(cells) >= max(2, 0.9 * len(column.cells)) and not cells <= class_names
        discrete = column.numbers is None or column.is_whole
        if is_index(n, column.name):
            found.setdefault("index", n)
        elif _ID.fullmatch(folded(column.name)) or (
            discrete and (is_truth(column.name) if is_label(column.name) else distinct)
        ):
            found[folded(column.name)] = n
    return found


def is_index(position: int, name: str) -> bool:
    """Whether this is the column that pandas writes for a frame's unnamed index."""
    return _INDEX.fullmatch(folded(name)) is not None and (position == 0 or bool(name.strip()))


def class_order(
    path: str, classes: Sequence[str], first_path: str, first: Sequence[str]
) -> list[int] | None:
    """Where `classes` has each of `first`'s, or None if their order is the same."""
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
