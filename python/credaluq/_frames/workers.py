"""Warnings from code that may run on a cluster's worker."""

from __future__ import annotations

import sys

from credaluq._utils.errors import CredalWarning, warn


def warn_user(message: str) -> None:
    """Warn where the user is: a Dask worker's own warnings go only to its log."""
    distributed = sys.modules.get("distributed")
    try:
        worker = distributed and distributed.get_worker()
    except ValueError:
        worker = None
    if distributed and worker:
        distributed.warn(message, CredalWarning)
    else:
        warn(message)
