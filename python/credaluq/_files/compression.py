"""The compressions that Python unpacks. It can be built without bz2 and lzma."""

from __future__ import annotations

import zlib
from contextlib import suppress
from importlib import import_module
from types import ModuleType

from credaluq._files.errors import FileProblem

COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma"}


def unpacker(path: str, module: str) -> ModuleType:
    """The module that the file needs."""
    try:
        return import_module(module)
    except ImportError:
        raise FileProblem(
            f"{path} needs the module {module}, which this Python was built without. Unpack the "
            "file first, or use another Python."
        ) from None


def unpacking_errors() -> list[type[Exception]]:
    """What a damaged stream raises, besides `OSError`."""
    errors: list[type[Exception]] = [EOFError, zlib.error]
    with suppress(ImportError):
        errors.append(import_module("lzma").LZMAError)
    return errors
