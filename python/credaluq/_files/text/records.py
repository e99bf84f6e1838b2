"""Opening a text file whatever its encoding and compression, and splitting it into records."""

from __future__ import annotations

import bz2
import codecs
import csv
import gzip
import io
import lzma
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO, NamedTuple

from credaluq._files.errors import FileProblem, blaming

COMPRESSIONS: dict[str, Callable[[Any], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
}
_MAX_LINE = 1 << 26  # 2^20 classes at 64 characters each
_PEEK_BYTES = 1 << 16
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


class Record(NamedTuple):
    """One row of a table, with its cells trimmed."""

    line: int
    cells: list[str]


class Text:
    """An open text file. Every kind of line end reads as a line feed."""

    def __init__(self, path: str, raw: BinaryIO, encoding: str | None) -> None:
        self.path = path
        self.lines_read = 0
        self._raw = raw
        unpack = next((f for end, f in COMPRESSIONS.items() if path.lower().endswith(end)), None)
        data: Any = unpack(raw) if unpack else raw
        start = data.peek(_PEEK_BYTES)
        encoding = encoding or _wide_encoding(start[:64])
        self.guessed_windows = encoding is None and not _is_utf8(start)
        errors = "strict" if encoding else "surrogateescape"
        self._stream = io.TextIOWrapper(data, encoding or "utf-8", errors)

    def read(self, characters: int = 0) -> str:
        """Whole lines, at least one and about so many characters. Empty at the end."""
        text = self._stream.read(characters)
        rest = self._stream.readline(_MAX_LINE)
        if len(rest) == _MAX_LINE:
            raise FileProblem(f"{self.path} is not a table: it has a line that does not end.")
        text += rest
        if not text.isascii():
            text = self._repaired(text if self.lines_read else text.lstrip("\ufeff"))
        if text and not text.endswith("\n"):
            text += "\n"
        self.lines_read += text.count("\n")
        return text

    def position(self) -> int:
        """How many of the file's bytes have been taken in."""
        return self._raw.tell()

    def _repaired(self, text: str) -> str:
        """Some Windows text is valid UTF-8 by chance, so one invalid byte decides for the rest."""
        data = text.encode(errors="surrogateescape")
        self.guessed_windows = self.guessed_windows or not _is_utf8(data + b"\n")
        return data.decode("cp1252", "replace") if self.guessed_windows else text


def _is_utf8(start: bytes) -> bool:
    try:
        codecs.getincrementaldecoder("utf-8")().decode(start)
    except UnicodeDecodeError:
        return False
    return True


@contextmanager
def open_text(path: str, encoding: str | None) -> Iterator[Text]:
    """Open a text file. Without `encoding` it is UTF-8, -16 or -32, or else Windows-1252."""
    with blaming(path, EOFError, zlib.error, lzma.LZMAError), open(path, "rb", _PEEK_BYTES) as raw:
        try:
            yield Text(path, raw, encoding)
        except UnicodeError as error:
            raise FileProblem(
                f"{path} is truncated, or is not {getattr(error, 'encoding', encoding)} text. "
                "Name its encoding with --encoding."
            ) from error


def _wide_encoding(start: bytes) -> str | None:
    for mark, encoding in _MARKS:
        if start.startswith(mark):
            return encoding
    # Without a mark, UTF-16 shows in the zero half of each Latin letter or digit.
    for zeros, encoding in ((start[1::2], "utf-16-le"), (start[::2], "utf-16-be")):
        if zeros.count(0) > len(zeros) / 2 and start.count(0) == zeros.count(0):
            return encoding
    return None


def records(lines: Iterable[str], delimiter: str, first_line: int) -> Iterator[Record]:
    """Every record, blank ones too. Raises `UnclosedQuote` rather than swallow rows."""
    ended = False

    def watched() -> Iterator[str]:
        nonlocal ended
        yield from lines
        ended = True

    csv.field_size_limit(max(csv.field_size_limit(), _MAX_LINE))
    reader = csv.reader(watched(), delimiter=delimiter, skipinitialspace=True)
    line = first_line
    try:
        for cells in reader:
            # A record that needed a line after the last one was still inside quotes.
            if ended:
                raise UnclosedQuote(line)
            yield Record(line, [cell.strip() for cell in cells])
            line = first_line + reader.line_num
    except csv.Error as error:  # a cell beyond that limit
        raise UnclosedQuote(line) from error


class UnclosedQuote(Exception):
    """The record that starts on this line has a cell that does not end."""

    def __init__(self, line: int) -> None:
        self.line = line

    def problem(self, path: str) -> FileProblem:
        """The same, for the user."""
        return FileProblem(
            f"{path}, line {self.line}: a cell opens a quote and does not close it, or is too "
            "long. The file may be truncated."
        )
