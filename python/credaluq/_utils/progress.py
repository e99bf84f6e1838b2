"""A progress bar on request."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from credaluq._utils.extras import needs_extra


@contextmanager
def progress_bar(
    total: int | None, enabled: bool, unit: str = " instances"
) -> Iterator[Callable[[int], object]]:
    """Yield `advance(count)`. tqdm is imported only if `enabled`."""
    if not enabled:
        yield lambda count: None
        return
    with needs_extra("progress"):
        from tqdm.auto import tqdm
    with tqdm(total=total, unit=unit, unit_scale=total is None or total >= 1000) as bar:
        yield bar.update
