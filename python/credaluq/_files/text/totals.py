"""Noticing the row of totals or averages that a spreadsheet puts below its table."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from credaluq._files.cells import as_arrow, may_start_with
from credaluq._files.errors import FileProblem, quoted
from credaluq._files.rows import Watcher

_CAPTION = (
    r"^\s*((grand |sub-?)?totals?|sum|summe|gesamt|ergebnis|somme|totale|totaal|suma"
    r"|average|avg|mean|mittelwert|moyenne|media|promedio)\s*:?\s*$"
)
_INITIALS = b"aegmpstAEGMPST"
# Against the size of the row, since a spreadsheet saves its numbers as rounded as it shows them.
_ROUNDING = 0.02


class Totals:
    """Follows a table's rows. Scoring would accept a total of logits, and any average.

    A row is refused if its caption and its numbers both give it away. Either alone may be chance
    ("total" is a fine id for a word), so it earns a note, and only in the last row. Ordinary rows
    often lie near the mean, so an average must also be the last row, and its caption unique.
    """

    def __init__(self, path: str, n_classes: int) -> None:
        self._path = path
        self._last = np.zeros(n_classes)
        self._last_line, self._last_caption = 0, ""
        self._above = np.zeros(n_classes)  # the sums of the rows above the last
        self._count = 0
        self._captions: Counter[str] = Counter()

    def add(
        self, values: NDArray[np.float64], others: Iterable[pa.Array], lines: NDArray[np.int64]
    ) -> None:
        """Take the next rows. `others` holds their cells that are no class."""
        captions = _captions(others)
        start = 0
        for row, caption in captions:
            self._captions[caption] += 1
            if self._captions[caption] == 1:
                self._advance(values[start : row + 1], lines[row], caption)
                start = row + 1
                if self._is_sum():
                    raise self._refusal("sums")
        if start < len(lines):
            self._advance(values[start:], lines[-1], "")

    def finish(self, watcher: Watcher) -> None:
        """Judge the last row."""
        if self._last_caption:
            if self._count > 2 and _is_near(self._last, self._above / (self._count - 1)):
                raise self._refusal("means")
            doubt = f"is called {quoted(self._last_caption)}"
        elif self._is_sum():
            doubt = "holds the sums of the rows above it"
        else:
            return
        watcher.note(
            f"{self._path}, line {self._last_line}, the last row, {doubt}. It was read as an "
            "instance; remove it if it is a summary."
        )

    def _advance(self, values: NDArray[np.float64], line: int, caption: str) -> None:
        with np.errstate(all="ignore"):
            self._above += np.nan_to_num(self._last) + _sums(values[:-1])
        self._last, self._last_line, self._last_caption = values[-1].copy(), line, caption
        self._count += len(values)

    def _is_sum(self) -> bool:
        return self._count > 2 and _is_near(self._last, self._above)

    def _refusal(self, what: str) -> FileProblem:
        return FileProblem(
            f"{self._path}, line {self._last_line}: {quoted(self._last_caption)} holds the {what} "
            "of the rows above it, so it is no instance. Remove the line."
        )


def _sums(values: NDArray[np.float64]) -> NDArray[np.float64]:
    sums: NDArray[np.float64] = np.einsum("ij->j", values)
    return np.nansum(values, axis=0) if np.isnan(sums).any() else sums


def _captions(columns: Iterable[pa.Array]) -> list[tuple[int, str]]:
    """The rows that have a summary's caption, in order."""
    captions: dict[int, str] = {}
    for column in columns:
        rows = np.flatnonzero(may_start_with(column, _INITIALS))
        cells = column if len(rows) == len(column) else column.take(as_arrow(rows))
        found = pc.indices_nonzero(pc.match_substring_regex(cells, _CAPTION, ignore_case=True))
        texts = map(str.strip, cells.take(found).to_pylist())
        captions.update(zip(rows[found.to_pylist()].tolist(), texts, strict=True))
    return sorted(captions.items())


def _is_near(row: NDArray[np.float64], summary: NDArray[np.float64]) -> bool:
    with np.errstate(all="ignore"):
        return bool(np.abs(row - summary).max() < _ROUNDING * np.abs(row).max() < np.inf)
