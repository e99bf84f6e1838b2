"""The library's warning and its error for a bad prediction."""

from __future__ import annotations

import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import FrameType

_PACKAGE = os.path.dirname(__file__) + os.sep
_collected: ContextVar[list[str] | None] = ContextVar("credaluq.warnings", default=None)


class CredalWarning(UserWarning):
    """A result was computed, but something about it or its input deserves a look."""

    __module__ = "credaluq"


class InvalidPrediction(ValueError):
    """One member's prediction for one instance is not a distribution.

    The parts stay apart so that code which scores a block can restate the position.
    """

    def __init__(self, index: tuple[int, ...], member: int, problem: str) -> None:
        super().__init__(index, member, problem)
        self.index = index
        self.member = member
        self.problem = problem

    def __str__(self) -> str:
        return f"{instance_name(self.index)}, member {self.member}: {self.problem}"


def instance_name(index: tuple[int, ...]) -> str:
    """An instance's position as a message gives it."""
    if not index:
        return "the instance"
    return f"instance {index[0] if len(index) == 1 else index}"


@contextmanager
def collected_warnings() -> Iterator[list[str]]:
    """Gather this thread's warnings and issue none. `warnings.catch_warnings` is process-wide."""
    messages: list[str] = []
    token = _collected.set(messages)
    try:
        yield messages
    finally:
        _collected.reset(token)


def warn(message: str) -> None:
    """Issue a `CredalWarning` that points at the first caller outside this package."""
    if (messages := _collected.get()) is not None:
        messages.append(message)
        return
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        frame = frame.f_back
        level += 1
    warnings.warn(message, CredalWarning, stacklevel=level)
