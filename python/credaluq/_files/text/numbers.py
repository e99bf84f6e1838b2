"""Numbers as people write them in tables: decimal commas, percentages, words for "missing"."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

_MISSING = ("", "na", "n/a", "#n/a", "<na>", "nan", "null", "none")
_LONGEST_NUMBER = 2000  # characters; the exact digits of a float64 are fewer
_SPELLINGS = (("\u2212", "-"), ("\u221e", "inf"))
_PLAIN = r"^[+-]?(([0-9]+\.?[0-9]*|\.[0-9]+)(e[+-]?[0-9]{1,9})?|inf|infinity|nan)$"
_ANY_STYLE = re.compile(
    r"[+\u2212-]?((\d+(\s\d{3})*([.,]\d*)*|[.,]\d+)(e[+\u2212-]?\d+)?\s?%?|inf|infinity|\u221e)",
    re.I,
)
_GROUPED = {
    ",": r"^[+-]?[1-9][0-9]{0,2}(,[0-9]{3})+(\.[0-9]*)?$",
    ".": r"^[+-]?[1-9][0-9]{0,2}(\.[0-9]{3})+(,[0-9]*)?$",
    " ": r"^[+-]?[1-9][0-9]{0,2}( [0-9]{3})+([.,][0-9]*)?$",
}


def is_number(cell: str) -> bool:
    """Whether a trimmed cell is a number in some style."""
    return len(cell) <= _LONGEST_NUMBER and _ANY_STYLE.fullmatch(cell) is not None


def is_integer(cell: str) -> bool:
    """Whether a trimmed cell is nothing but digits and a sign."""
    return re.fullmatch(r"[+-]?[0-9]{1,18}", cell) is not None


def is_missing(cell: str) -> bool:
    """Whether a trimmed cell says that there is no value."""
    return cell.lower() in _MISSING


def mostly_numbers(cells: Sequence[str]) -> bool:
    """Whether a column is one of numbers, although a few of its cells may be spoilt."""
    filled = [cell for cell in cells if not is_missing(cell)]
    return bool(filled) and 2 * sum(map(is_number, filled)) >= len(filled)


def rough_value(cell: str) -> float:
    """A cell's value, or NaN. Only for guessing what a column is, never for scoring."""
    text = cell.replace(",", ".").replace("\u2212", "-")
    try:
        return float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        return float("nan")


class BadNumber(Exception):
    """The cell at this position cannot be read."""

    def __init__(self, position: int, problem: str) -> None:
        self.position, self.problem = position, problem


class NumberParser:
    """Reads the numbers of one file, and holds it to one decimal mark."""

    def __init__(self, decimal: str | None, delimiter: str) -> None:
        self._given, self._delimiter = decimal, delimiter
        self._mark = decimal

    def takes_points(self) -> bool:
        """Whether a cell that Arrow reads as a number can mean nothing else."""
        return self._mark == "." or (self._mark is None and self._delimiter != ";")

    def saw_plain(self, lines: bytearray) -> None:
        """Learn from lines whose numbers Arrow has read."""
        if self._mark is None and b"." in lines:
            self._mark = "."

    def parse(self, cells: pa.Array) -> NDArray[np.float64]:
        """The value of each cell of text; NaN where it is missing."""
        if self._mark == ".":
            try:
                return _floats(cells)
            except pa.ArrowInvalid:
                pass
        cells = self._with_points(_tidied(cells))
        scaled, percent = None, pc.ends_with(cells, "%")
        if percent.true_count:
            # An exponent rounds once, so 12.3% is the very number that 0.123 is.
            cells = pc.replace_substring_regex(cells, r"^([^e]*?) ?%$", r"\1e-2")
            scaled = pc.ends_with(cells, "%").to_numpy(zero_copy_only=False)
            cells = pc.replace_substring_regex(cells, " ?%$", "")
        bad = _first(pc.invert(pc.match_substring_regex(cells, _PLAIN)))
        if bad >= 0:
            raise BadNumber(
                bad, "is not a number. If the column is no class, pass --class-columns."
            )
        values = _floats(pc.utf8_ltrim(cells, "+"))
        if scaled is None:
            return values
        if (bare := _first(pc.and_not(pa.array(values > 1), percent))) >= 0:
            raise BadNumber(bare, "has no % sign, but other cells do. Give all of them one.")
        return np.where(scaled, values / 100, values)

    def _with_points(self, cells: pa.Array) -> pa.Array:
        self._mark = self._mark or _decimal_mark(cells, self._delimiter)
        if self._mark is None:
            return cells
        other = "," if self._mark == "." else "."
        if _first(pc.match_substring(cells, other)) >= 0:
            # Unless the mark was given, only a number with both shows that one groups thousands.
            certain = pc.or_(pc.match_substring(cells, self._mark), self._given is not None)
            grouped = pc.and_(certain, pc.match_substring_regex(cells, _GROUPED[other]))
            cells = pc.if_else(grouped, pc.replace_substring(cells, other, ""), cells)
        stray = _first(pc.match_substring_regex(cells, rf"^[+-]?[0-9]*[{other}][0-9]"))
        if stray >= 0:
            raise BadNumber(
                stray,
                f"has {other!r}, but this file's decimal mark is {self._mark!r}. Use one mark "
                "throughout, or name it with --decimal if the other groups thousands.",
            )
        return pc.replace_substring(cells, ",", ".") if self._mark == "," else cells


def _tidied(cells: pa.Array) -> pa.Array:
    """Cells in lower-case ASCII without padding, and with one word for "missing"."""
    if not pc.all(pc.string_is_ascii(cells), min_count=0).as_py():
        # Only full-width forms and odd spaces: "10²" must not become 102.
        for code in range(0xFF05, 0xFF1A):
            cells = pc.replace_substring(cells, chr(code), chr(code - 0xFEE0))
        cells = pc.replace_substring_regex(cells, r"\p{Zs}", " ")
        for spelling, plain in _SPELLINGS:
            cells = pc.replace_substring(cells, spelling, plain)
    cells = pc.ascii_lower(pc.ascii_trim_whitespace(cells))
    if _first(pc.match_substring(cells, " ")) >= 0:
        spaced = pc.match_substring_regex(cells, _GROUPED[" "])
        cells = pc.if_else(spaced, pc.replace_substring(cells, " ", ""), cells)
    return pc.if_else(pc.is_in(cells, pa.array(_MISSING)), "nan", cells)


def _decimal_mark(cells: pa.Array, delimiter: str) -> str | None:
    """The mark that comes last in most cells, if any has one."""
    marked = {mark: pc.match_substring_regex(cells, f"[{mark}][^.,]*$") for mark in ".,"}
    mark = max(marked, key=lambda mark: marked[mark].true_count)
    if not marked[mark].true_count:
        return None
    # Points group thousands only in the countries that put semicolons between cells.
    if (mark == "," or delimiter == ";") and not pc.match_substring_regex(
        cells.filter(marked[mark]), _GROUPED[mark]
    ).false_count:
        raise BadNumber(
            _first(marked[mark]),
            "may have decimals or thousands. Name the decimal mark: --decimal ',' or --decimal '.'",
        )
    return mark


def _first(mask: pa.Array) -> int:
    return int(pc.index(mask, True).as_py())


def _floats(cells: pa.Array) -> NDArray[np.float64]:
    values: NDArray[np.float64] = cells.cast(pa.float64()).to_numpy(zero_copy_only=False)
    return values
