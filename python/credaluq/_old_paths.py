"""The private modules that pickles of format 1 name, and where their contents are now.

`_set`, `_losses`, `_scoring` and `_example` are folders that export the same names.
"""

from __future__ import annotations

import sys
from importlib import import_module

_MOVED = {
    "_bounds": "_set.bounds",
    "_decisions": "_scoring.decisions",
    "_errors": "_utils.errors",
    "_explain": "_scoring.witnesses",
    "_likelihood": "_scoring.likelihood",
    "_runtime": "_engine.runtime",
}


def register() -> None:
    """Let `import` find each of them."""
    for old, new in _MOVED.items():
        sys.modules[f"credaluq.{old}"] = import_module(f"credaluq.{new}")
