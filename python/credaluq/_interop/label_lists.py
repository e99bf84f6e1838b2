"""Which column lists, row by row, the classes that a column of scores belongs to."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

import pyarrow as pa

from credaluq._interop.arrow_types import depth_of, is_list, is_pairs, is_text, leaf_of
from credaluq._interop.columns import folded

_CLASS_NAMES = re.compile(r"labels?|class(es)?|categories|intents")
_RANKED = re.compile(r"pred(icted|ictions?)?|top(k|\d+)?|rank(ed|ing|s)?|sorted|indices|idx")
_FEWEST_ROWS, _NUMBERS = 20, 4000
_BY_CHANCE = 8  # so few rows may agree with a ranking without being one

Lists = list[list[Any]]


def labels_beside(first_rows: Mapping[str, pa.Array], scores: str) -> str | None:
    """The column whose lists name the numbers in the lists of `scores`, if there is one.

    It is known by its name, or by listing the same words in every row.
    """
    type_ = first_rows[scores].type
    if not is_list(type_) or is_pairs(type_):
        return None
    ranks = {
        name: (names_classes(name), len(_words(name) & _words(scores)))
        for name, cells in first_rows.items()
        if name != scores
        and is_list(cells.type)
        and depth_of(cells.type) == depth_of(type_)
        and _are_labels(name, cells, first_rows[scores])
    }
    # Of several, `labels_a` goes with `scores_a`.
    best = [name for name, rank in ranks.items() if rank == max(ranks.values())]
    if any(not first_rows[name].equals(first_rows[best[0]]) for name in best[1:]):
        raise ValueError(f"Each of {best} could name the numbers in {scores!r}. Keep only one.")
    return best[0] if best else None


def names_classes(name: str) -> bool:
    """Whether a column of lists with this name usually holds the names of classes."""
    return _has_word(name, _CLASS_NAMES)


def _words(name: str) -> set[str]:
    return set(re.split(r"[\W_]+", folded(name)))


def _has_word(name: str, pattern: re.Pattern[str]) -> bool:
    return any(map(pattern.fullmatch, _words(name)))


def _are_labels(name: str, cells: pa.Array, scores: pa.Array) -> bool:
    leaf = leaf_of(cells.type)
    if not (is_text(leaf) or pa.types.is_integer(leaf)):
        return False
    count = max(_FEWEST_ROWS, _NUMBERS // max(sum(map(len, _lists(scores[:1]))), 1))
    words, rows = _lists(cells[:count]), _lists(scores[:count])
    if not words or not rows:
        return False
    size, named, ranked = len(rows[0]), names_classes(name), _has_word(name, _RANKED)
    if any(len(row) != size or len(set(row)) != size for row in words[:_FEWEST_ROWS]):
        return False
    falling, varying = all(map(_is_falling, rows)), any(row != words[0] for row in words)
    telling = varying and size > 2 and len(rows) > _BY_CHANCE
    if not falling and (ranked or telling) and _is_ranking(words, rows):
        return False
    alike = len(set(map(frozenset, words))) == 1
    if is_text(leaf):
        return named or (alike and (len(words) > 1 or falling))
    # Of two classes, [1, 0] is also a one-hot truth. Indices come with falling scores.
    if named:
        return size > 2 or falling
    return falling and alike and set(words[0]) == set(range(size)) and (ranked or telling)


def _lists(cells: pa.Array) -> Lists:
    """The innermost lists, without the null and empty ones."""
    while is_list(cells.type.value_type):
        cells = cells.flatten()
    return [row for row in cells.to_pylist() if isinstance(row, list) and row]


def _is_falling(row: list[Any]) -> bool:
    return all(isinstance(value, float) for value in row) and row == sorted(row, reverse=True)


def _is_ranking(words: Lists, rows: Lists) -> bool:
    """Whether each row lists the classes from best to worst, beside scores in one fixed order."""
    if list(map(len, words)) != list(map(len, rows)) or any(None in row for row in rows):
        return False
    # If so, each word's scores over the rows are those of one place in the lists.
    by_word: dict[Any, list[Any]] = {}
    for names, row in zip(words, rows, strict=True):
        for word, score in zip(names, sorted(row, reverse=True), strict=True):
            by_word.setdefault(word, []).append(score)
    return sorted(map(tuple, by_word.values())) == sorted(zip(*rows, strict=False))
