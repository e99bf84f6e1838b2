"""The features and logits of a network, read at its last layer in one forward pass."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from credaluq._interop.arrays import as_array
from credaluq.torch._batches import forward, running
from credaluq.torch._graphs import is_graph

_CONVOLUTIONS = (nn.Conv1d, nn.Conv2d, nn.Conv3d)
# Auxiliary heads may run after the one that makes the logits.
_CALLS_KEPT = 4
# Of the output's size. Half precision rounds this much.
_ROUNDING = 0.02
# Tight, so that one row of logits does not pass for probabilities by chance.
_ERROR_OF_A_SUM = 1e-5


class _Call(NamedTuple):
    layer: nn.Module
    taken: torch.Tensor
    given: torch.Tensor


class _Reading(NamedTuple):
    """A call and the model's output, with the same instance axes and their channels last."""

    features: NDArray[Any]
    given: NDArray[Any]
    scores: NDArray[Any]


def layered(model: Any) -> nn.Module:
    """The module that runs as Python layers, inside any compiled or parallel wrapper."""
    scripted = getattr(torch.jit, "ScriptModule", ())  # TorchScript is being removed from torch.
    if isinstance(model, (scripted, torch.export.ExportedProgram)) or (
        isinstance(model, nn.Module) and is_graph(model)
    ):
        raise TypeError(
            "A scripted, traced or exported model does not show the input of its last layer. Pass "
            "the module that it was made from, or have it return its features and logits, and "
            "give those to credaluq.learn.LikelihoodRegion."
        )
    if not isinstance(model, nn.Module):
        raise TypeError(f"model must be one torch.nn.Module; got {type(model).__name__}.")
    if isinstance(model, nn.DataParallel | nn.parallel.DistributedDataParallel):
        return layered(model.module)
    return layered(model._orig_mod) if hasattr(model, "_orig_mod") else model


def named_head(model: nn.Module, head: Any) -> nn.Module | None:
    """The layer that `head` is or names."""
    layers = dict(model.named_modules(remove_duplicate=False))
    if head is None or any(head is layer for layer in layers.values()):
        return head
    if isinstance(head, str) and head in layers:
        return layers[head]
    linear = [name for name, layer in layers.items() if _is_linear(layer)]
    raise ValueError(
        f"head must be a layer of the model, or its name in named_modules(); got {head!r:.200}. "
        f"The model's last linear layers are {linear[-3:]}."
    )


class HeadReader:
    """Runs a model on batches. The first settles which layer is the head, unless one is named."""

    def __init__(self, model: nn.Module, head: nn.Module | None) -> None:
        self._model, self.head = model, head
        self._thread = threading.get_ident()
        self._calls: deque[_Call] = deque(maxlen=_CALLS_KEPT)
        self._logits: Callable[[_Reading], NDArray[Any]] | None = None

    @contextmanager
    def running(
        self, inputs: Any, device: Any, progress: bool, *, ordered: bool
    ) -> Iterator[Iterator[tuple[Any, NDArray[Any], NDArray[Any]]]]:
        """Each batch, with its features and logits."""
        layers = filter(_is_linear, self._model.modules()) if self.head is None else [self.head]
        with ExitStack() as undo:
            for layer in layers:
                undo.callback(layer.register_forward_hook(self._note, with_kwargs=True).remove)
            batches = undo.enter_context(
                running([self._model], inputs, device=device, progress=progress, ordered=ordered)
            )
            yield ((batch, *self._read(batch, device)) for batch in batches)

    def _read(self, batch: Any, device: Any) -> tuple[NDArray[Any], NDArray[Any]]:
        """Features (batch, …, d) and logits (batch, …, K), where K is 1 for a binary model."""
        self._calls.clear()
        scores = forward(self._model, batch, device)
        found = [
            (call.layer, reading)
            for call in reversed(self._calls)
            if (reading := _aligned(call, scores)) is not None
            if self.head is not None or _makes_the_output(reading)
        ]
        if not found:
            raise ValueError(self._refusal(scores))
        layer, reading = max(found, key=lambda each: np.array_equal(each[1].given, each[1].scores))
        if len(scores) and self._logits is None:
            self.head, self._logits = layer, _way_to_logits(reading)
        return reading.features, self._logits(reading) if self._logits else reading.scores

    def _note(self, layer: nn.Module, *call: Any) -> None:
        # A server's other threads may be running the same model.
        if threading.get_ident() != self._thread:
            return
        args, kwargs, given = call
        taken = next(filter(torch.is_tensor, (*args, *kwargs.values())), None)
        wanted = self.head is None or layer is self.head
        if wanted and taken is not None and _is_plain(taken) and _is_plain(given):
            self._calls.append(_Call(layer, taken, given))

    def _refusal(self, scores: NDArray[Any]) -> str:
        output = f"the output of {type(self._model).__name__}, of shape {scores.shape}"
        if scores.ndim == 0:
            return "The model returned one number for a batch. Keep its axis: no squeeze()."
        if self.head is None:
            return (
                f"Found no linear layer that makes {output}. Name the layer whose input should be "
                "the features, with RegionModel(model, head=...)."
            )
        if not self._calls:
            return "The head did not take and return a dense tensor. Name another layer."
        return (
            f"The head takes shape {tuple(self._calls[-1].taken.shape)}, which is not one vector "
            f"of features for each instance in {output}. Name a layer after any pooling, and "
            "before any resizing."
        )


def _is_linear(layer: nn.Module) -> bool:
    if isinstance(layer, _CONVOLUTIONS):
        return set(layer.kernel_size) == {1}
    # By its attributes, to reach quantised layers and adapters as well.
    return hasattr(layer, "in_features") and hasattr(layer, "out_features")


def _is_plain(value: Any) -> bool:
    """Not so the nested tensors inside a padded transformer, nor sparse or complex ones."""
    dense = torch.is_tensor(value) and value.layout == torch.strided
    return bool(dense and not value.is_nested and not value.is_complex())


def _aligned(call: _Call, scores: NDArray[Any]) -> _Reading | None:
    """None if the call has no vector of features for each instance."""
    features, given = (
        as_array(t.dequantize() if t.is_quantized else t) for t in (call.taken, call.given)
    )
    if scores.ndim == 0 or features.ndim < 2 or len(features) != len(scores):
        return None
    scores, given = (each[:, None] if each.ndim == 1 else each for each in (scores, given))
    if any(isinstance(part, _CONVOLUTIONS) for part in call.layer.modules()):
        features, given, scores = (np.moveaxis(each, 1, -1) for each in (features, given, scores))
    if features.shape[:-1] == scores.shape[:-1]:
        return _Reading(features, given, scores)
    if scores.ndim != 2 or not len(scores):
        return None
    if given.ndim == 2 and sum(length > 1 for length in features.shape[1:]) <= 1:
        return _Reading(features.reshape(len(scores), -1), given, scores)
    if given.shape != (*features.shape[:-1], scores.shape[-1]):
        return None
    return _pooled(features, given, scores)


def _pooled(features: NDArray[Any], given: NDArray[Any], scores: NDArray[Any]) -> _Reading:
    """For a head that runs at every place, of which the model takes one (as GPT does) or a mean."""
    features, given = (each.reshape(len(each), -1, each.shape[-1]) for each in (features, given))
    gaps = abs(given - scores[:, None]).max(axis=-1)
    if (gaps.min(axis=1) > 0).any():
        return _Reading(features.mean(axis=1), given.mean(axis=1), scores)
    taken = np.arange(len(scores)), gaps.argmin(axis=1)
    return _Reading(features[taken], given[taken], scores)


def _way_to_logits(reading: _Reading) -> Callable[[_Reading], NDArray[Any]]:
    if _is_squashed(reading):  # The head's own output keeps what tiny probabilities lose.
        return lambda each: each.given
    if _are_distributions(reading.scores):
        return _logarithms
    if _is_squashed(reading, one_by_one=True):
        raise ValueError(
            "The model ends in a sigmoid on each output, so these are no classes that exclude each "
            "other. If they should be, return the scores from before it. For many labels, fit a "
            "credaluq.learn.LikelihoodRegion on each logit."
        )
    return lambda each: each.scores


def _makes_the_output(reading: _Reading) -> bool:
    """Whether the output is the layer's, up to a temperature and a softmax or log-softmax."""
    if reading.given.shape != reading.scores.shape:
        return False
    if _is_squashed(reading) or _is_squashed(reading, one_by_one=True):
        return True
    if _are_distributions(reading.scores):
        reading = reading._replace(scores=_logarithms(reading))
    given, scores = _comparable(reading)
    if given.shape[1] > 1:
        given, scores = (each - each.mean(axis=1, keepdims=True) for each in (given, scores))
    scale = (given * scores).sum() / (np.square(given).sum() or 1)
    return scale >= 0 and _are_close(scale * given, scores)


def _is_squashed(reading: _Reading, *, one_by_one: bool = False) -> bool:
    """Whether the output is the softmax of the layer's, or the sigmoid of its one number."""
    if reading.given.shape != reading.scores.shape:
        return False
    given, scores = _comparable(reading)
    logits = torch.as_tensor(given)
    squashed = logits.sigmoid() if one_by_one or given.shape[1] == 1 else logits.softmax(1)
    return not np.array_equal(given, scores) and _are_close(squashed.numpy(), scores)


def _are_distributions(scores: NDArray[Any]) -> bool:
    rows = scores[np.isfinite(scores).all(axis=-1)]
    if rows.shape[1] == 1 or not rows.size or rows.min() < 0:
        return False
    return bool((abs(rows.sum(axis=1) - 1) <= _ERROR_OF_A_SUM).all())


def _logarithms(reading: _Reading) -> NDArray[Any]:
    """No shift could move a probability that has underflowed to 0."""
    return np.asarray(np.log(np.maximum(reading.scores, np.finfo(reading.scores.dtype).tiny)))


def _comparable(reading: _Reading) -> tuple[NDArray[Any], NDArray[Any]]:
    """The layer's and the model's outputs, as rows, without those that are not finite."""
    finite = np.isfinite(reading.given).all(axis=-1) & np.isfinite(reading.scores).all(axis=-1)
    return reading.given[finite].astype(np.float64), reading.scores[finite].astype(np.float64)


def _are_close(ours: NDArray[Any], theirs: NDArray[Any]) -> bool:
    return bool((abs(ours - theirs) <= _ROUNDING * abs(theirs).max(initial=0)).all())
