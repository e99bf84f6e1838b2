"""Finding the input files, and the reader for each."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator, Sequence

from credaluq._files.arrays import npy
from credaluq._files.arrays.reader import ArrayReader
from credaluq._files.arrays.safetensors import open_safetensors
from credaluq._files.arrays.stored import StoredArray, Wanted
from credaluq._files.errors import FileProblem, blaming
from credaluq._files.options import Flags
from credaluq._files.rows import Reader, Watcher
from credaluq._files.tables.parquet import ParquetReader
from credaluq._files.text.delimited import DelimitedReader
from credaluq._files.text.records import COMPRESSIONS

ARRAY_FORMATS: dict[str, Callable[[str, Wanted], StoredArray]] = {
    "npy": npy.open_npy,
    "npz": npy.open_npz,
    "safetensors": open_safetensors,
}
_EXTENSIONS = {
    **{f".{name}": name for name in (*ARRAY_FORMATS, "parquet")},
    ".pq": "parquet",
    **{ext + end: "text" for ext in (".csv", ".tsv", ".tab") for end in ("", *COMPRESSIONS)},
}
_SIGNATURES = {npy.MAGIC: "npy", b"PK\x03\x04": "npz", b"PAR1": "parquet"}
_FOREIGN = {
    **dict.fromkeys(
        (".pt", ".pth", ".pkl", ".pickle", ".joblib"), "a pickle, which is never loaded"
    ),
    **dict.fromkeys((".xlsx", ".xls", ".ods"), "a workbook"),
    **dict.fromkeys((".json", ".jsonl"), "JSON"),
}


def known_extension(path: str) -> str:
    """The end of a file's name that says its format, in lower case, or an empty string."""
    return next((ext for ext in _EXTENSIONS if path.lower().endswith(ext)), "")


def format_of(path: str) -> str:
    """A file's format, from its first bytes or else its extension."""
    if os.path.exists(path) and not os.path.isfile(path):
        raise FileProblem(f"{path} is not a regular file. Save what a pipe gives to a file first.")
    if kind := _FOREIGN.get(os.path.splitext(path)[1].lower()):
        raise FileProblem(f"{path} is {kind}. Save it as .npy, safetensors, Parquet or CSV.")
    with blaming(path), open(path, "rb") as file:
        start = file.read(9)
    if not start:
        raise FileProblem(f"{path} is empty.")
    by_name = _EXTENSIONS.get(known_extension(path))
    if by_name == "safetensors" or start[4:] == b"\0\0\0\0{":
        return "safetensors"
    by_content = next(
        (name for magic, name in _SIGNATURES.items() if start.startswith(magic)), None
    )
    return by_content or by_name or "text"


def open_reader(path: str, options: Flags, watcher: Watcher) -> Reader:
    """Read and check a file's header."""
    format_ = format_of(path)
    if format_ in ARRAY_FORMATS:
        least = 2 if options.per_member or options.member_axis is not None else 3
        wanted = Wanted(options.key, "--key", lambda shape: len(shape) >= least)
        return ArrayReader(ARRAY_FORMATS[format_](path, wanted), options, watcher)
    reader = (ParquetReader if format_ == "parquet" else DelimitedReader)(path, options, watcher)
    if reader.n_members is None and (
        options.member_axis is not None or options.class_axis not in (None, 1, -1)
    ):
        raise FileProblem(f"{path} is a table, so --member-axis and --class-axis do not apply.")
    return reader


def find_files(paths: Sequence[str], *, skip: str | None = None) -> list[str]:
    """The given files, and the prediction files under the given folders but outside `skip`."""
    found: dict[str, str] = {}
    skipped = set() if skip is None else {os.path.realpath(skip)}
    for path in paths:
        files = list(_files_under(path, skipped)) if os.path.isdir(path) else [path]
        if not files:
            raise FileProblem(f"{path} holds no .npy, .npz, safetensors, Parquet, CSV or TSV file.")
        for file in files:
            with blaming(file):
                os.stat(file)
            if (name := os.path.abspath(file)) in found:
                raise FileProblem(f"{file} is given twice.")
            found[name] = file
    return list(found.values())


def _files_under(folder: str, skip: set[str]) -> Iterator[str]:
    skip = skip | {os.path.realpath(folder)}  # a link may lead back to it
    with blaming(folder):
        names = sorted(os.listdir(folder), key=_natural)
    for name in names:
        path = os.path.join(folder, name)
        if name.startswith((".", "_")):  # hidden files, and markers such as _SUCCESS
            continue
        if not os.path.isdir(path):
            if known_extension(name) or re.fullmatch(r"part[-_.]?\d[\w-]*", name):
                yield path
        elif os.path.realpath(path) not in skip:
            yield from _files_under(path, skip)


def _natural(name: str) -> list[str | int]:
    """A sort key that puts part-2 before part-10."""
    return [int(p) if n % 2 else p for n, p in enumerate(re.split(r"([0-9]+)", name))] + [name]
