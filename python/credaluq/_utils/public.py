"""Where public names say that they live."""

from __future__ import annotations

import sys
from collections.abc import Iterable


def publish(module: str, names: Iterable[str]) -> None:
    """Make these classes and functions report `module`.

    Pickles record that path, so it must outlast the package's private layout.
    """
    for name in names:
        value = getattr(sys.modules[module], name)
        if callable(value) and value.__module__ != module:
            # The tests look for a name's examples where it is defined.
            value._defined_in, value.__module__ = value.__module__, module
