"""From batches of input to arrays of output."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.utils import data

from credaluq._set.options import checked_mask
from credaluq._utils.errors import warn
from credaluq._utils.progress import progress_bar
from credaluq.torch._graphs import explaining_fixed_shapes
from credaluq.torch._loaders import check_row_order
from credaluq.torch._modes import input_device, predicting


@contextmanager
def running(
    models: Sequence[torch.nn.Module],
    inputs: Any,
    *,
    device: Any,
    progress: bool,
    dropout: bool = False,
    ordered: bool = True,
) -> Iterator[Iterator[Any]]:
    """Ready the models for prediction, and give each batch of `inputs` for `forward`.

    If `ordered`, a loader that would reorder or drop rows draws a warning.
    """
    batches = _as_batches(inputs)
    loader = getattr(batches, "iterable", batches)  # Inside a tqdm bar.
    if ordered and isinstance(loader, data.DataLoader):
        check_row_order(loader)
    with (
        predicting(models, dropout=dropout, device=device),
        progress_bar(_length(batches), progress, unit=" batches") as advance,
    ):
        yield _model_inputs(batches, advance)


def _as_batches(inputs: Any) -> Iterable[Any]:
    """The batches in `inputs`. Refuses what iterates over something other than batches."""
    if isinstance(inputs, torch.Tensor | Mapping):
        return [inputs]
    if isinstance(inputs, data.Dataset):
        mend = "Wrap it in a DataLoader."
    elif isinstance(inputs, tuple):
        mend = "Pass the input tensor alone, or several inputs as a dict of keyword arguments."
    elif hasattr(inputs, "__array__"):
        mend = "Convert it with torch.as_tensor."
    elif isinstance(inputs, Iterable) and not isinstance(inputs, str | bytes):
        return inputs
    else:
        mend = "Pass what the models take."
    raise TypeError(
        "inputs must be a tensor, a dict of tensors, a DataLoader or another iterable of batches; "
        f"got {type(inputs).__name__}. {mend}"
    )


def _length(batches: Iterable[Any]) -> int | None:
    try:
        return len(batches)  # type: ignore[arg-type]
    except TypeError:  # A generator, or a DataLoader over a stream.
        return None


def _model_inputs(batches: Iterable[Any], advance: Callable[[int], object]) -> Iterator[Any]:
    """Each batch without its targets: a tensor, or a mapping of keyword arguments."""
    index = None
    for index, batch in enumerate(batches):
        if isinstance(batch, list | tuple) and batch:
            if index == 0 and len(batch) > 2:
                warn(
                    f"Each batch has {len(batch)} parts, and only the first goes to the models. "
                    "Yield a dict to pass several by keyword, or (input, target) to pass one."
                )
            batch = batch[0]
        if not isinstance(batch, torch.Tensor | Mapping):
            raise TypeError(
                f"Batch {index} holds a {type(batch).__name__}. A batch is a tensor, a dict of "
                "keyword arguments, or a pair of one of these and its targets."
            )
        yield batch
        advance(1)
    if index is None:
        raise ValueError("inputs held no batches. If it is a generator, it may be used up.")


def forward(model: torch.nn.Module, batch: Any, device: Any) -> NDArray[Any]:
    """The model's scores for one batch, as float32 or float64 in main memory.

    Without a `device`, the batch goes to where the model is.
    """
    batch = _copied(batch, input_device(model) if device is None else device)
    with explaining_fixed_shapes(model):
        output = model(**batch) if isinstance(batch, Mapping) else model(batch)
    scores = getattr(output, "logits", output)
    if isinstance(scores, Mapping):
        # torchvision's segmentation models call theirs "out".
        scores = scores.get("logits", scores.get("out"))
    if not isinstance(scores, torch.Tensor):
        raise TypeError(
            f"{type(model).__name__} returned a {type(output).__name__}. Expected a tensor, an "
            'object with .logits, or a dict with "logits" or "out". Wrap the model in a module '
            "that returns its class scores."
        )
    if not scores.is_floating_point():
        raise TypeError(
            f"{type(model).__name__} returned {scores.dtype} values. Expected logits or "
            "probabilities; return the scores from before any argmax."
        )
    _refuse_lost_batch_axis(model, batch, scores)
    dtype = torch.promote_types(scores.dtype, torch.float32)
    # A copy, since a model may write its next output to the same buffer.
    return np.asarray(scores.detach().to("cpu", dtype, copy=True).numpy())


def _refuse_lost_batch_axis(model: torch.nn.Module, batch: Any, scores: torch.Tensor) -> None:
    """One instance's K class scores would pass for K instances of a binary task."""
    parts = batch.values() if isinstance(batch, Mapping) else [batch]
    shapes = [tuple(part.shape) for part in parts if isinstance(part, torch.Tensor) and part.ndim]
    if scores.ndim == 1 and shapes and all(len(scores) != shape[0] for shape in shapes):
        raise ValueError(
            f"{type(model).__name__} returned shape {tuple(scores.shape)} for a batch of shape "
            f"{shapes[0]}, which is not a score for each instance. Keep the batch axis: pass "
            "batches and not single instances, and do not squeeze() the output. One score for "
            "each of something else needs the shape (n, 1)."
        )


def _copied(value: Any, device: Any) -> Any:
    """A copy on the device: an in-place layer must not change the next member's input."""
    if isinstance(value, torch.Tensor):
        return value.to(device=device, copy=True)
    if isinstance(value, Mapping):
        return {key: _copied(item, device) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(_copied(item, device) for item in value)
    return value


def joined(blocks: list[NDArray[Any]]) -> tuple[NDArray[Any], NDArray[np.bool_] | None]:
    """Blocks of (batch, …, members, classes) as one array; the list is emptied.

    Blocks whose middle axes differ (each batch of text has its own length) are padded at the end
    of those axes. The second result then says which instances are real.
    """
    first = blocks[0]
    for index, block in enumerate(blocks):
        if block.ndim != first.ndim or block.shape[-1] != first.shape[-1]:
            raise ValueError(
                f"Batch {index} gave {block.ndim - 1} axes and {block.shape[-1]} classes, but "
                f"batch 0 gave {first.ndim - 1} and {first.shape[-1]}. Check class_axis, and that "
                "the models do not squeeze away a batch of one."
            )
    shapes = {block.shape[1:] for block in blocks}
    shape = (sum(map(len, blocks)), *map(max, zip(*shapes, strict=True)))
    whole = np.empty(shape, np.result_type(*{block.dtype for block in blocks}))
    real = np.zeros(shape[:-2], dtype=bool) if len(shapes) > 1 else None
    stop = len(whole)
    while blocks:  # Freed as they are copied, so that the outputs are never held twice.
        block = blocks.pop()
        place = (slice(stop - len(block), stop), *map(slice, block.shape[1:-2]))
        if real is not None:
            whole[place[0]] = np.nan
            real[place] = True
        whole[place] = block
        stop -= len(block)
    return whole, real


def without_padding(where: Any, real: NDArray[np.bool_] | None) -> Any:
    """The caller's mask, less the padding."""
    if real is None:
        return where
    mask = checked_mask(where, real.shape)
    return real if mask is None else mask & real
