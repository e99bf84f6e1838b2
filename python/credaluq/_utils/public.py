"""Where public names say that they live."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from typing import get_type_hints


def publish(module: str, names: Iterable[str]) -> None:
    """Make these classes and functions report `module`.

    Pickles record that path, so it must outlast the package's private layout.
    """
    for name in names:
        value = getattr(sys.modules[module], name)
        if callable(value) and value.__module__ != module:
            if hasattr(value, "__dataclass_fields__") or hasattr(value, "_fields"):
                # A field's type is looked up in the class's module, which is about to change.
                value.__annotations__ = get_type_hints(value)
            # The tests look for a name's examples where it is defined.
            value._defined_in, value.__module__ = value.__module__, module
