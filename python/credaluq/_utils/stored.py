"""The format versions of stored objects, and the steps between them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias

State: TypeAlias = dict[str, Any]


class Format:
    """One class's stored format. Each migration turns a state into the next version's.

    The version is 1 plus the number of migrations, so it cannot rise without one.

    >>> points = Format("Point", lambda state: state | {"z": 0})
    >>> points.read({"format": 1, "x": 3})
    {'format': 2, 'x': 3, 'z': 0}
    """

    def __init__(self, name: str, *migrations: Callable[[State], State]) -> None:
        self.name, self._migrations = name, migrations
        self.version = len(migrations) + 1

    def stamp(self, state: State) -> State:
        """The state with today's version, ready to be stored."""
        return {"format": self.version} | state

    def read(self, state: State) -> State:
        """The state in today's version. A later release's is refused rather than misread."""
        version = state.get("format")
        if type(version) is not int or not 1 <= version <= self.version:
            known = "format 1" if self.version == 1 else f"formats 1 to {self.version}"
            raise ValueError(
                f"This {self.name} was saved in format {version!r}, and this release of credaluq "
                f"reads {known}. Upgrade credaluq to load it."
            )
        for migrate in self._migrations[version - 1 :]:
            state = migrate(state)
        return state | {"format": self.version}
