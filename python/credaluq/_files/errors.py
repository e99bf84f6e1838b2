"""The error that the command line prints in place of a traceback, and the wording of its parts."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class FileProblem(ValueError):
    """Something that the user can mend. The message names the file, the place and the mend."""


class NoRows(FileProblem):
    """A file that has not even a header. As a part of a table, it does no harm."""


@contextmanager
def blaming(path: object, *damage: type[Exception]) -> Iterator[None]:
    """Restate the system's errors, and a library's errors of the given types, with the file."""
    caught: tuple[type[Exception], ...] = (OSError, *damage)
    try:
        yield
    except (FileProblem, BrokenPipeError):
        raise
    except caught as error:
        if isinstance(error, OSError) and error.strerror:
            raise FileProblem(f"{path}: {error.strerror}.") from error
        detail = " ".join(str(error).split())[:200] or type(error).__name__
        raise FileProblem(f"{path} is truncated or damaged ({detail}).") from error


def quoted(value: object) -> str:
    """A value from a file, short and safe to print on a terminal."""
    text = str(value)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def listed(values: Iterable[object], limit: int = 12) -> str:
    """Quoted values. A long list keeps both ends, since a stray column is usually at one."""
    names = [quoted(value) for value in values]
    if len(names) > limit:
        half = limit // 2
        names[half:-half] = [f"({len(names) - 2 * half:,} more)"]
    return ", ".join(names) or "none"


def counted(count: int, noun: str) -> str:
    """`1 row`, `2 rows`, `3 classes`."""
    return f"{count:,} {noun}{'' if count == 1 else 'es' if noun.endswith('s') else 's'}"


_KEYWORD = re.compile(
    r"\b(logits|member_axis|class_axis|smoothing|tolerance|on_invalid|base|convex)"
    r"""=(?:float\()?["']?(?:np\.|math\.)?([\w+-]+(?:\.\d[\w+-]*)?)(?:["']\)?)?"""
)


def with_flags(message: str) -> str:
    """A message of the library, with its keywords spelt as the command line spells them.

    >>> with_flags('Pass CredalSet(..., logits=True), member_axis=0 or on_invalid="nan".')
    'Pass --logits, --member-axis 0 or --on-invalid nan.'
    """

    def flag(match: re.Match[str]) -> str:
        name, value = match[1].replace("_", "-"), match[2]
        switches = {"True": f"--{name}", "False": f"--no-{name}"}
        return switches.get(value, f"--{name} {value}")

    message = re.sub(r"CredalSet\(\.\.\., ([^)]*)\)", r"\1", message)
    message = _KEYWORD.sub(flag, message)
    return re.sub(r"\b(member|class)_axis\b", r"--\1-axis", message)
