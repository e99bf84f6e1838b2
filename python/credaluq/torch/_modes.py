"""Putting modules in the mode and on the device for prediction, and back."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import chain
from typing import Any

import torch
from torch import nn
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from credaluq.torch._graphs import check_recorded_mode

# By name, to reach scripted modules and other libraries' layers as well.
_DROPOUT_LAYER = re.compile(r"Dropout(\dd)?$")
# These drop values themselves, or skip their dropout layers, according to their own flag.
_LAYER_WITH_DROPOUT = re.compile(r"Attention$|^(RNN|LSTM|GRU|TransformerEncoderLayer)$")
_DROPOUT_FUNCTIONS = (
    functional.dropout,
    functional.dropout1d,
    functional.dropout2d,
    functional.dropout3d,
    functional.alpha_dropout,
    functional.feature_alpha_dropout,
)


class _FunctionalDropout(TorchFunctionMode):  # type: ignore[misc]
    """Turns on ``F.dropout(x, training=self.training)`` without changing ``self.training``.

    That flag also selects auxiliary outputs, losses and augmentation, which must stay off.
    """

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: Any,
        args: Sequence[Any] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        kwargs = kwargs or {}
        if func in _DROPOUT_FUNCTIONS:
            kwargs = kwargs | {"training": True}
        return func(*args, **kwargs)


@contextmanager
def predicting(models: Sequence[nn.Module], *, dropout: bool, device: Any) -> Iterator[None]:
    """Evaluation mode without gradients, with dropout on if asked. Undone on any exit."""
    if device is not None and torch.device(device).type == "meta":
        raise ValueError('Moving the models to device "meta" would discard their weights.')
    with ExitStack() as undo:
        # Models may share layers, so note every state before changing any.
        for model in models:
            check_recorded_mode(model, dropout=dropout)
            # Freezing removes the flag.
            modes = [(part, part.training) for part in model.modules() if hasattr(part, "training")]
            undo.callback(_restore_modes, model, modes)
            if device is not None and (home := _only_device(model)) is not None:
                undo.callback(model.to, home)
        for model in models:
            _set_mode(model, False)
            if device is not None:
                model.to(device)
        if dropout:
            for module in chain.from_iterable(model.modules() for model in models):
                if _is_named(module, _DROPOUT_LAYER) or _is_named(module, _LAYER_WITH_DROPOUT):
                    module.training = True  # Not train(), which would reach batch norm inside.
            undo.enter_context(_FunctionalDropout())
        undo.enter_context(torch.no_grad())
        yield


def has_dropout_layer(model: nn.Module) -> bool:
    return any(_is_named(module, _DROPOUT_LAYER) for module in model.modules())


def input_device(model: nn.Module) -> torch.device | None:
    """Where the model's first tensor lives; None for a model without any."""
    return next((tensor.device for tensor in chain(model.parameters(), model.buffers())), None)


def _only_device(model: nn.Module) -> torch.device | None:
    devices = {tensor.device for tensor in chain(model.parameters(), model.buffers())}
    if len(devices) > 1:
        raise ValueError(
            f"This {type(model).__name__} is spread over {sorted(map(str, devices))}, so it could "
            "not be moved back. Leave device out to run it where it is."
        )
    return input_device(model)


def _set_mode(model: nn.Module, training: bool) -> None:
    if not hasattr(model, "training"):
        return
    try:
        model.train() if training else model.eval()
    except NotImplementedError:  # An exported graph, or a module that holds one.
        model.training = training
        for child in model.children():
            _set_mode(child, training)


def _restore_modes(model: nn.Module, modes: list[tuple[nn.Module, bool]]) -> None:
    # train() first: some layers override it to undo what eval() did to their weights.
    _set_mode(model, bool(modes) and modes[0][1])
    for module, training in modes:
        module.training = training


def _is_named(module: nn.Module, pattern: re.Pattern[str]) -> bool:
    names = [base.__name__ for base in type(module).__mro__]
    return any(map(pattern.search, [*names, getattr(module, "original_name", "")]))
