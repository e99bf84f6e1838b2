"""What only a process that is nothing but the command may do."""

from __future__ import annotations

import sys


class _NoPandas:
    """Arrow imports pandas on its first use, if it can. That takes longer than most files do."""

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError("The command line does without pandas.", name=name)


def spare_imports() -> None:
    """Keep out what the command never uses. Dask may want it."""
    if not any(argument.startswith("--scheduler") for argument in sys.argv):
        sys.meta_path.insert(0, _NoPandas)
