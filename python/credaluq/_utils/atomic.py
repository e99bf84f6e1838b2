"""Writing a file so that it appears whole or not at all."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO


@contextmanager
def replacing(path: str | os.PathLike[str], *, exclusive: bool = False) -> Iterator[BinaryIO]:
    """A new file that takes `path`'s place if the block ends well, and vanishes otherwise.

    If `exclusive`, a file that is there by then stays, and `FileExistsError` is raised.
    """
    target = os.path.realpath(path)
    if os.path.exists(target) and not os.path.isfile(target):
        raise OSError(f"{os.fspath(path)} is not a regular file, so it cannot be replaced.")
    folder = os.path.dirname(target)
    draft = os.path.join(folder, f".credaluq-{os.urandom(8).hex()}.partial")
    try:
        nameless = _open_nameless(folder)
        with nameless or _open_draft(draft, path) as file:
            yield file
            file.flush()
            # Else a power cut could leave the new name on an empty file.
            os.fsync(file.fileno())
            if nameless:
                _link(file, f"/proc/self/fd/{file.fileno()}", draft)
        if exclusive:
            with open(draft, "rb") as file:
                _link(file, draft, target)
            return
        if os.path.exists(target):
            shutil.copymode(target, draft)
        os.replace(draft, target)
    finally:
        with suppress(OSError):
            os.remove(draft)


def _open_draft(draft: str, path: str | os.PathLike[str]) -> BinaryIO:
    try:
        return open(draft, "xb")
    except OSError as error:
        error.filename = os.fspath(path)  # the draft's name would mean nothing to the user
        raise


def _open_nameless(folder: str) -> BinaryIO | None:
    """On Linux, a file without a name, of which even `kill -9` leaves nothing."""
    if hasattr(os, "O_TMPFILE") and os.path.isdir("/proc/self/fd"):
        with suppress(OSError):
            return open(os.open(folder, os.O_TMPFILE | os.O_RDWR, 0o666), "r+b")
    return None


def _link(file: BinaryIO, source: str, name: str) -> None:
    """Give the open file a further name, which must be free. Without hard links, copy it."""
    # Any src_dir_fd makes Python call linkat, which alone follows /proc's link to the file.
    anchor = file.fileno() if os.link in os.supports_dir_fd else None
    try:
        os.link(source, name, src_dir_fd=anchor)
    except OSError:
        file.seek(0)
        with open(name, "xb") as copy:
            shutil.copyfileobj(file, copy)
            copy.flush()
            os.fsync(copy.fileno())
