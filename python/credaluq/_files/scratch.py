"""A temporary file, for work that needs disk so as not to need memory."""

from __future__ import annotations

import tempfile
from contextlib import ExitStack, suppress
from functools import cached_property
from io import BufferedRandom
from typing import Any, Self

from credaluq._files.errors import blaming


class Scratch:
    """A file without a name, which the system removes however the process ends."""

    def __init__(self) -> None:
        self.size = 0
        self._cleanup = ExitStack()

    @cached_property
    def file(self) -> BufferedRandom:
        """It is made on first use."""
        return self._cleanup.enter_context(tempfile.TemporaryFile())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        # Closing fails only to store what a failed write left behind, which has been reported.
        with suppress(OSError):
            self._cleanup.close()

    def append(self, data: Any) -> None:
        """Add a buffer's bytes. All writing comes before any reading."""
        with blaming(tempfile.gettempdir()):
            self.size += self.file.write(data)
            self.file.flush()

    def read(self, offset: int, length: int) -> bytes:
        """Bytes that were added."""
        self.file.seek(offset)
        return self.file.read(length)

    def read_into(self, offset: int, buffer: Any) -> None:
        """The same, without a copy."""
        self.file.seek(offset)
        self.file.readinto(buffer)
