"""The `credaluq` command."""

from __future__ import annotations

import sys

from credaluq._utils.extras import needs_extra

__all__ = ["main"]


def main() -> None:
    """Run the command line on `sys.argv`, and exit."""
    # The first thing that a new user tries needs no extra.
    if sys.argv[1:] == ["demo"]:
        from credaluq._cli import demo as _demo

        _demo.main()
        return
    if sys.argv[1:] == ["--version"]:
        from credaluq._engine.runtime import build_info

        print(f"credaluq {build_info()['version']}")
        return
    try:
        with needs_extra("cli"):
            from credaluq._cli.app import app
    except ModuleNotFoundError as error:
        sys.exit(f"Error: {error}")
    from credaluq._cli.startup import spare_imports

    spare_imports()
    app(prog_name="credaluq")


if __name__ == "__main__":
    main()
