"""Whether a DataLoader gives every row, and in the order of its dataset."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from torch.utils import data

from credaluq._utils.errors import warn

_RANDOM_SAMPLERS = (data.RandomSampler, data.SubsetRandomSampler, data.WeightedRandomSampler)
_REORDERED = "so the credal sets will not be in the order of its dataset or its labels."


def check_row_order(loader: data.DataLoader) -> None:
    """Warn of what its settings show. Its samplers are not run: that would move their seeds."""
    samplers = [*_nested(loader.sampler), *_nested(loader.batch_sampler)]
    if any(map(_shuffles, samplers)):
        warn(
            f"This DataLoader shuffles, {_REORDERED} Build it with shuffle=False, or on a "
            "SequentialSampler."
        )
    # One worker has nobody to overtake.
    if loader.num_workers > 1 and not getattr(loader, "in_order", True):
        warn(
            f"This DataLoader gives batches as its workers finish them, {_REORDERED} Build it "
            "with in_order=True."
        )
    if loader.num_workers > 1 and isinstance(loader.dataset, data.IterableDataset):
        warn(
            f"This DataLoader's workers each repeat or interleave its stream, {_REORDERED} Build "
            "it with num_workers=1."
        )
    if any(getattr(sampler, "drop_last", False) for sampler in samplers):
        warn(
            "This DataLoader drops an incomplete last batch, whose instances would get no credal "
            "sets. Build it with drop_last=False."
        )


def _nested(sampler: Any) -> Iterator[Any]:
    """A sampler and those that it draws from."""
    if sampler is not None:
        yield sampler
        for name in ("sampler", "batch_sampler"):
            yield from _nested(getattr(sampler, name, None))


def _shuffles(sampler: Any) -> bool:
    return isinstance(sampler, _RANDOM_SAMPLERS) or getattr(sampler, "shuffle", False) is True
