"""Which class a label names. Files and Python follow the same rules."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from credaluq._interop.columns import folded

# Where a prefix such as `p`, `.pred_` or `Prob` may end. Never inside a number or a word.
_BOUNDARY = re.compile(
    r"^|$|(?<=[\W_])(?<!\d\.)|(?=[\W_])(?!\.\d)|(?<=[^\W\d])(?=\d)|(?<=[a-z])(?=[A-Z])|(?<=^p)"
)


class Match(NamedTuple):
    """Each label's class, or None where it is no class."""

    indices: list[int | None]
    read_as: Literal["names", "indices"]
    # False if the labels could be read the other way too, and would then be other classes.
    sure: bool = True


def match_labels(
    labels: Sequence[object],
    classes: Sequence[object] | None,
    n_classes: int,
    read_as: Literal["names", "indices"] | None = None,
) -> Match:
    """Match the distinct labels, without any padding, by name where that is sure.

    >>> match_labels(["1", "0"], ["p1", "p0"], 2)
    Match(indices=[0, 1], read_as='names', sure=True)
    >>> match_labels([1, 2], ["V1", "V2", "V3"], 3).sure
    False
    """
    by_index = [_index(spelling(label), n_classes) for label in labels]
    if read_as == "indices" or (not classes and read_as is None):
        return Match(by_index, "indices")
    names = [str(name) for name in classes or ()]
    whole = _find(labels, names)
    # Where the classes are called 1, 2, 3, a label 2 is a name and never an index.
    if None not in whole or any(_is_integer(spelling(name)) for name in names):
        return Match(whole, "names")
    stems = list(_stems(names))
    by_name = min([whole, *(_find(labels, s) for s in stems)], key=lambda found: found.count(None))
    if read_as == "names" or any(index is not None for index in whole):
        return Match(by_name, "names")
    numbers = next((found for s in stems if (found := _numbers(s))), None)
    from_zero = numbers is not None and sorted(numbers) == list(range(n_classes))
    if None not in by_name:
        return Match(by_name, "names", from_zero or None in by_index or by_index == by_name)
    if from_zero or by_name.count(None) < by_index.count(None):
        return Match(by_name, "names")
    # Indices count the columns, which is in doubt if their own numbers run otherwise.
    counting = numbers is not None and max(numbers) - min(numbers) == n_classes - 1
    return Match(by_index, "indices", not counting or numbers == sorted(numbers or ()))


def spelling(label: object) -> str:
    """One spelling for 3, 3.0 and 3.000e+00, for true and 1, and for Cat and cat."""
    word = folded(str(label))
    if _is_integer(word):
        return str(int(word))
    try:
        value = float(word.replace(",", ".")) if "_" not in word else 0.5
    except ValueError:
        return {"false": "0", "true": "1"}.get(word, word)
    return str(int(value)) if value.is_integer() else word


def _is_integer(word: str) -> bool:
    return re.fullmatch(r"[-+]?\d{1,100}", word) is not None


def _index(word: str, n_classes: int) -> int | None:
    return int(word) if _is_integer(word) and 0 <= int(word) < n_classes else None


def _numbers(stems: list[str]) -> list[int] | None:
    words = [spelling(stem) for stem in stems]
    return [int(word) for word in words] if all(map(_is_integer, words)) else None


def _find(labels: Sequence[object], names: list[str]) -> list[int | None]:
    exact = {name: n for n, name in enumerate(names)}
    loose: dict[str, int | None] = {}
    for n, name in enumerate(names):
        word = spelling(name)
        loose[word] = None if word in loose else n
    return [exact.get(str(label), loose.get(spelling(label))) for label in labels]


def _stems(names: list[str]) -> Iterator[list[str]]:
    """The names without what they all begin and end with, cut in each way that makes sense."""
    if not names:
        return
    cuts = [{found.start() for found in _BOUNDARY.finditer(name)} for name in names]
    starts = set.intersection(*cuts)
    ends = set.intersection(*({len(n) - c for c in at} for n, at in zip(names, cuts, strict=True)))
    for start in sorted(cut for cut in starts if len({name[:cut] for name in names}) == 1):
        for end in sorted(cut for cut in ends if len({name[::-1][:cut] for name in names}) == 1):
            stems = [name[start : len(name) - end] for name in names]
            if (start or end) and all(stems):
                yield stems
