"""Exported and frozen models, whose mode and shapes were fixed when they were recorded."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import fx, nn

from credaluq._utils.errors import warn


def as_module(model: Any) -> Any:
    """The module of an exported program; anything else as it is."""
    return model.module() if isinstance(model, torch.export.ExportedProgram) else model


def is_graph(model: nn.Module) -> bool:
    """Whether it was exported or frozen, and so no longer runs as layers."""
    return not hasattr(model, "training") or next(_operations(model), None) is not None


def check_recorded_mode(model: nn.Module, *, dropout: bool) -> None:
    """A model that was exported in training mode stays in it."""
    training = [
        name
        for part in model.modules()
        for name, arguments in _operations(part)
        if arguments.get("train") is True or arguments.get("training") is True
        # Without dropout or running statistics, the two modes are the same.
        if arguments.get("p", 0) or arguments.get("running_mean") is not None
    ]
    subject = f"This {type(model).__name__} was exported in training mode"
    mend = "Call eval() on the model, then export it again."
    if any("batch_norm" in name for name in training):
        raise ValueError(
            f"{subject}, so its batch norm would mix the instances of a batch and change its "
            f"running statistics. {mend}"
        )
    if training and not dropout:
        warn(f"{subject}, so its dropout is on and its predictions are random. {mend}")


@contextmanager
def explaining_fixed_shapes(model: nn.Module) -> Iterator[None]:
    """An exported model refuses a shorter last batch in words that name no mend."""
    try:
        yield
    except (AssertionError, RuntimeError) as error:
        if next(_operations(model), None) is not None:
            error.add_note(
                "An exported model takes only the shapes of its example input. For batches of any "
                "length, export it with dynamic_shapes=({0: torch.export.Dim('batch')},)."
            )
        raise


def _operations(module: nn.Module) -> Iterator[tuple[str, dict[str, Any]]]:
    """The name and arguments of each operator in an exported graph."""
    graph = getattr(module, "graph", None) if isinstance(module, fx.GraphModule) else None
    for node in () if graph is None else graph.nodes:
        if (schema := getattr(node.target, "_schema", None)) is not None:
            names = (argument.name for argument in schema.arguments)
            yield schema.name, dict(zip(names, node.args, strict=False)) | dict(node.kwargs)
