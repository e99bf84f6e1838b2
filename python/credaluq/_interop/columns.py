"""A table's first rows, and what its columns' names suggest."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

SAMPLE_ROWS = 1000

_INDEX = re.compile(r"|unnamed:_0(\.\d+)?|__index_level_\d+__|__null_dask_index__")
_ID = re.compile(r"id|index|idx|row|row_(nr|num|number)|.*_(id|index|idx)")
_CAMEL_ID = re.compile(r".*[a-z](Id|ID|Idx|Index)")
_LABEL = re.compile(
    r"((true|actual|gold|\.?pred|predicted|prediction)_?)?(labels?|class|target|y)"
    r"|y_?(true|pred|hat)|truth|ground_truth|pred|predict|predicted|prediction|fold|split"
)
_SCORE = re.compile(r"logit|prob|score|pred|softmax")


@dataclass(frozen=True)
class Column:
    """A column's name and its first cells."""

    name: str
    cells: Sequence[object]
    numbers: NDArray[np.float64] | None  # None unless it is a column of numbers
    is_index: bool = False  # the format says so, as pandas' metadata does
    # A cell holds many numbers: a record has a field for each, and a vector is any other form.
    nested: Literal["vector", "record"] | None = None

    @property
    def is_whole(self) -> bool:
        """Whether it holds whole numbers only, as labels and ids do."""
        return self.numbers is not None and bool(are_whole(self.numbers))


class Sample(NamedTuple):
    """The first rows of one table."""

    columns: Sequence[Column]
    id: int | None = None  # the position of the ids, without which rows match by position
    skip: Collection[int] = ()  # positions of columns with another role, such as the member

    def free(self) -> list[int]:
        """The positions of the columns that may hold predictions."""
        return [
            n
            for n, column in enumerate(self.columns)
            if not (n == self.id or n in self.skip or column.is_index or is_index(n, column.name))
        ]


def are_whole(numbers: NDArray[np.float64]) -> NDArray[np.bool_]:
    """For each column, whether all that is known of it is whole numbers."""
    whole = np.isfinite(numbers) & (numbers == np.floor(numbers))
    return np.asarray((whole | np.isnan(numbers)).all(axis=0))


def folded(name: str) -> str:
    """A name without the differences that nobody means: case, spacing, form of accents."""
    return unicodedata.normalize("NFC", "_".join(name.casefold().split()))


def is_index(position: int, name: str) -> bool:
    """Whether this is the column that pandas writes for a frame's unnamed index."""
    return _INDEX.fullmatch(folded(name)) is not None and (position == 0 or bool(name.strip()))


def is_id(name: str) -> bool:
    """Whether a column of this name usually holds ids."""
    return bool(_ID.fullmatch(folded(name)) or _CAMEL_ID.fullmatch(name.strip()))


def is_label(name: str) -> bool:
    """Whether a column of this name usually holds labels."""
    return _LABEL.fullmatch(folded(name)) is not None


def is_truth(name: str) -> bool:
    """Whether a column of this name usually holds true labels, and not a model's own."""
    return is_label(name) and not re.search("pred|hat|fold|split", folded(name))


def is_score(name: str) -> bool:
    """Whether this name speaks of a model's output."""
    return folded(name) == "p" or _SCORE.search(folded(name)) is not None
