"""Writing a file so that it appears whole or not at all."""

from __future__ import annotations

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

from credaluq._files.errors import FileProblem, blaming


def protect_inputs(outputs: Iterable[str], inputs: Iterable[str]) -> None:
    """Refuse to write over an input, under any of its names."""
    by_identity = {_identity(path): path for path in inputs}
    for output in outputs:
        # As `replacing` resolves it: "new/../input.csv" exists once its folder has been made.
        target = os.path.realpath(output)
        if os.path.exists(target) and (input_ := by_identity.get(_identity(target))):
            raise FileProblem(f"{output} would overwrite the input {input_}. Write elsewhere.")


def _identity(path: str) -> object:
    with blaming(path):
        status = os.stat(path)
    # Some network file systems number every file 0.
    return (status.st_dev, status.st_ino) if status.st_ino else os.path.realpath(path)


@contextmanager
def replacing(path: str) -> Iterator[BinaryIO]:
    """A new file that takes `path`'s place if the block ends well, and vanishes otherwise."""
    target = os.path.realpath(path)
    if os.path.exists(target) and not os.path.isfile(target):
        raise FileProblem(f"{path} is not a regular file, so it cannot be replaced.")
    folder = os.path.dirname(target)
    draft = os.path.join(folder, f".credaluq-{secrets.token_hex(8)}.partial")
    try:
        with blaming(f"Cannot write {path}"):
            nameless = _open_nameless(folder)
            with nameless or open(draft, "xb") as file:
                yield file
                file.flush()
                # Else a power cut could leave the new name on an empty file.
                os.fsync(file.fileno())
                if nameless:
                    _give_name(file, draft)
            if os.path.exists(target):
                shutil.copymode(target, draft)
            os.replace(draft, target)
    finally:
        with suppress(OSError):
            os.remove(draft)


def start_writeback(file: BinaryIO, start: int) -> int:
    """Have the system store what follows `start` now, so that the last fsync has little to do."""
    file.flush()
    if hasattr(os, "posix_fadvise"):
        with suppress(OSError):
            os.posix_fadvise(file.fileno(), start, 0, os.POSIX_FADV_DONTNEED)
    return file.tell()


def _open_nameless(folder: str) -> BinaryIO | None:
    """On Linux, a file without a name, of which even `kill -9` leaves nothing."""
    if hasattr(os, "O_TMPFILE") and os.path.isdir("/proc/self/fd"):
        with suppress(OSError):
            return open(os.open(folder, os.O_TMPFILE | os.O_RDWR, 0o666), "r+b")
    return None


def _give_name(file: BinaryIO, name: str) -> None:
    try:
        # Any src_dir_fd makes Python call linkat, which alone follows this link to the file.
        os.link(f"/proc/self/fd/{file.fileno()}", name, src_dir_fd=file.fileno())
    except OSError:
        file.seek(0)
        with open(name, "xb") as copy:
            shutil.copyfileobj(file, copy)
            copy.flush()
            os.fsync(copy.fileno())
