"""Fitted objects as files of plain data: JSON, or JSON with its arrays beside it in an `.npz`."""

from __future__ import annotations

import hashlib
import json
import math
import os
import zipfile
import zlib
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, BinaryIO, ClassVar, TypeAlias

import numpy as np
from numpy.typing import NDArray

from credaluq._utils.atomic import replacing
from credaluq._utils.stored import Format, State

Path: TypeAlias = str | os.PathLike[str]
_Arrays: TypeAlias = dict[str, NDArray[Any]]

_DOCUMENT = "credaluq"
# What json, zipfile and NumPy raise for bytes that are not what they should be.
_DAMAGE = (
    *(ValueError, TypeError, LookupError, EOFError, OSError, OverflowError, MemoryError),
    *(RuntimeError, SyntaxError, zipfile.BadZipFile, zlib.error),
)


class Savable(ABC):
    """Gives `save` to a class whose pickled state is plain data.

    `__getstate__` returns `_format.stamp(state)`. The state holds None, booleans, numbers, text,
    numeric arrays, and lists and dicts of those, with text for keys.
    """

    _format: ClassVar[Format]

    @abstractmethod
    def _require_fitted(self) -> object:
        """Raise a ValueError unless `fit` has been called."""

    @abstractmethod
    def __getstate__(self) -> State: ...

    @abstractmethod
    def __setstate__(self, state: State) -> None: ...

    def save(self, path: Path) -> None:
        """Write this fitted object to `path`, whole or not at all. `credaluq.load` reads it.

        A name that ends in ".json" or ".npz" gets that format. Any other gets JSON, or `.npz` if
        the object holds arrays. No suffix is added.
        """
        self._require_fitted()
        path, state = os.fsdecode(path), self.__getstate__()
        arrays: _Arrays = {}
        as_json = path.lower().endswith(".json")
        plain = {"class": self._format.name} | _encoded(state, None if as_json else arrays)
        document = plain | {"sha256": _checksum(plain, arrays)}
        text = (json.dumps(document, indent=1, allow_nan=False) + "\n").encode()
        with replacing(path) as file:
            if arrays or path.lower().endswith(".npz"):
                np.savez(file, **{_DOCUMENT: np.frombuffer(text, np.uint8)}, **arrays)  # type: ignore[arg-type]
            else:
                file.write(text)


def restored(path: Path, classes: Mapping[str, type[Savable]]) -> Savable:
    """The object that `save` wrote, which is of one of these classes."""
    path = os.fsdecode(path)
    with open(path, "rb") as file:
        try:
            plain, arrays = _read(file)
        except _DAMAGE as error:
            raise _damaged(path, str(error)) from error
    name, checksum = plain["class"], plain.pop("sha256", None)
    if name not in classes:
        raise ValueError(
            f"{path} holds a {name!r:.60}, and this release of credaluq loads "
            f"{', '.join(classes)}. If a later release saved it, upgrade credaluq; if not, it is "
            "damaged."
        )
    # A later format may have another checksum, so it is refused first, by `read`.
    if plain["format"] > classes[name]._format.version:
        classes[name]._format.read(plain)
    try:
        if checksum != _checksum(plain, arrays):
            raise ValueError("its contents do not match their checksum")
        del plain["class"]
        fitted = object.__new__(classes[name])
        fitted.__setstate__(_decoded(plain, arrays))
    except _DAMAGE as error:
        raise _damaged(path, str(error)) from error
    return fitted


def _damaged(path: str, cause: str) -> ValueError:
    return ValueError(
        f"{path} is damaged, or was not written by a credaluq object's save(): {cause:.200}. "
        "Restore it from a copy, or fit and save again."
    )


def _read(file: BinaryIO) -> tuple[State, _Arrays]:
    start = file.read(1024)
    file.seek(0)
    arrays: _Arrays = {}
    if start.startswith(b"PK"):
        with np.load(file, allow_pickle=False) as archive:
            if _DOCUMENT not in archive:
                raise ValueError("it holds other arrays")
            arrays = {name: np.asarray(archive[name]) for name in archive}
        text = arrays.pop(_DOCUMENT).tobytes()
    elif start.startswith(b"\x80"):
        raise ValueError("it looks like a pickle, and those are never loaded")
    elif b"{" in start:
        text = file.read()
    else:
        raise ValueError("it is neither JSON nor .npz" if start else "it is empty")
    plain = json.loads(text)
    if not isinstance(plain, dict) or not isinstance(plain.get("class"), str):
        raise ValueError("it names no class")
    if type(plain.get("format")) is not int:
        raise ValueError("it has no format version")
    return plain, arrays


def _encoded(value: Any, arrays: _Arrays | None) -> Any:
    """In the types of strict JSON. Arrays move to `arrays`, or without it are written out."""
    if isinstance(value, dict) and all(type(key) is str for key in value):
        return {key: _encoded(part, arrays) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return [_encoded(part, arrays) for part in value]
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        if arrays is None:
            values = _encoded(value.ravel().tolist(), None)
            return {"$values": values, "dtype": value.dtype.name, "shape": list(value.shape)}
        name = f"array_{len(arrays)}"
        arrays[name] = value
        return {"$array": name}
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"$float": str(value)}
    if value is None or isinstance(value, str | int | float):
        return value
    raise TypeError(f"Cannot save {value!r:.60}, which is not plain data.")


def _decoded(value: Any, arrays: _Arrays) -> Any:
    match value:
        case {"$float": text}:
            return float(text)
        case {"$array": name}:
            return arrays[name]
        case {"$values": values, "dtype": dtype, "shape": shape}:
            return np.array(_decoded(values, arrays), dtype).reshape(shape)
        case dict():
            return {key: _decoded(part, arrays) for key, part in value.items()}
        case list():
            return [_decoded(part, arrays) for part in value]
    return value


def _checksum(plain: State, arrays: _Arrays) -> str:
    """Of the values, so that the JSON's spacing, line ends and order of keys may change."""
    digest = hashlib.sha256(json.dumps(plain, sort_keys=True).encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name}{array.dtype.str}{array.shape}".encode())
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()
