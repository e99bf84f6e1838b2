"""A text file's lines as UTF-8, whatever its encoding, compression and line ends."""

from __future__ import annotations

import codecs
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

import numpy as np

from credaluq._files.compression import COMPRESSIONS, unpacker, unpacking_errors
from credaluq._files.errors import FileProblem
from credaluq._files.limits import LONGEST_LINE
from credaluq._files.source import Source

_PEEK_BYTES = 1 << 16
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
WINDOWS_NOTE = (
    "Text that is not UTF-8 was read as Windows-1252. If ids look wrong, pass --encoding."
)


class Text:
    """An open text file. Every kind of line end reads as a line feed."""

    def __init__(self, path: str, raw: BinaryIO, encoding: str | None) -> None:
        self.path = path
        self.lines_read = 0
        self._raw = raw
        module = next((m for end, m in COMPRESSIONS.items() if path.lower().endswith(end)), None)
        self._stream: Any = unpacker(path, module).open(raw) if module else raw
        start = self._stream.read(_PEEK_BYTES)
        encoding = encoding or _wide_encoding(start[:64])
        self.guessed_windows = encoding is None and not _is_utf8(start)
        self._decoder = codecs.getincrementaldecoder(encoding)() if encoding else None
        self._held = bytearray()
        self._ended = self._after_return = False
        self._hold(start)

    def read(self, size: int = 1) -> bytearray:
        """Whole lines, at least one and about so many bytes. Empty at the end."""
        held = self._held
        while not (end := held.find(b"\n", size - 1) + 1) and not self._ended:
            if len(held) > size + LONGEST_LINE:
                break
            missing = max(size - len(held), 0)
            self._hold(self._stream.read(missing + max(_PEEK_BYTES, (len(held) - size) // 4)))
        end = end or len(held)
        if end - (start := held.rfind(b"\n", 0, max(end - 1, 0)) + 1) > LONGEST_LINE:
            line = self.lines_read + held.count(b"\n", 0, start) + 1
            raise FileProblem(
                f"{self.path}, line {line} is longer than the limit of {LONGEST_LINE >> 20} MiB. "
                "If it does hold predictions, save them as .npy or safetensors."
            )
        if 2 * end < len(held):
            data = held[:end]
            del held[:end]
        else:  # the smaller part is the one to copy
            data, self._held = held, held[end:]
            del data[end:]
        if not data.isascii():
            data = bytearray(self._repaired(bytes(data)))
        if data and not data.endswith(b"\n"):
            data += b"\n"
        is_line = size == 1 and bool(data)
        self.lines_read += is_line or int(np.count_nonzero(np.frombuffer(data, np.uint8) == 10))
        return data

    def line(self) -> str:
        """The next line. Empty at the end."""
        return self.read().decode()

    def position(self) -> int:
        """How many of the file's bytes have been taken in."""
        return self._raw.tell()

    def _hold(self, data: bytes) -> None:
        self._ended = not data
        if self._decoder is not None:
            data = self._decoder.decode(data, self._ended).encode()
        if self._after_return:
            data = data.removeprefix(b"\n")
        self._after_return = data.endswith(b"\r")
        if b"\r" in data:
            data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        self._held += data

    def _repaired(self, data: bytes) -> bytes:
        """Some Windows text is valid UTF-8 by chance, so one invalid byte decides for the rest."""
        while not self.lines_read and data.startswith(codecs.BOM_UTF8):
            data = data[len(codecs.BOM_UTF8) :]
        self.guessed_windows = self.guessed_windows or not _is_utf8(data + b"\n")
        return data.decode("cp1252", "replace").encode() if self.guessed_windows else data


@contextmanager
def open_text(source: Source, encoding: str | None) -> Iterator[Text]:
    """Open a text file. Without `encoding` it is UTF-8, -16 or -32, or else Windows-1252."""
    with source.open(*unpacking_errors()) as raw:
        try:
            yield Text(source.path, raw, encoding)
        except UnicodeError as error:
            raise FileProblem(
                f"{source.path} is truncated, or is not {getattr(error, 'encoding', encoding)} "
                "text. Name its encoding with --encoding."
            ) from error


def _is_utf8(start: bytes) -> bool:
    try:
        codecs.getincrementaldecoder("utf-8")().decode(start)
    except UnicodeDecodeError:
        return False
    return True


def _wide_encoding(start: bytes) -> str | None:
    for mark, encoding in _MARKS:
        if start.startswith(mark):
            return encoding
    # Without a mark, UTF-16 shows in the zero half of each Latin letter or digit.
    for zeros, encoding in ((start[1::2], "utf-16-le"), (start[::2], "utf-16-be")):
        if zeros.count(0) > len(zeros) / 2 and start.count(0) == zeros.count(0):
            return encoding
    return None
