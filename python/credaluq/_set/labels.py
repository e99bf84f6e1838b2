"""True labels, and whatever else is given for each instance."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from credaluq._interop.arrays import as_array
from credaluq._interop.label_matching import match_labels
from credaluq._interop.naming import CLASSES, Dim, find_dim, in_order, is_pandas, is_xarray
from credaluq._set.batch import Batch
from credaluq._set.class_names import is_encoded
from credaluq._utils.errors import instance_name, position, warn


def per_instance(batch: Batch, value: Any, name: str) -> NDArray[Any]:
    """An array in the instances' order, aligned by name where both sides have names."""
    return as_array(in_order(value, batch.dims, name))


def per_instance_and_class(batch: Batch, value: Any, name: str) -> Any:
    """The same for (…, K) or (K,), where xarray and a pandas Series name the classes too."""
    ndim = getattr(value, "ndim", None)
    if is_xarray(value):
        at = find_dim(value.dims, CLASSES)
        classes = Dim(None if at is None else value.dims[at], batch.classes)
        # Aligning more classes than the sets have would drop some in silence.
        if batch.n_classes not in value.shape:
            return value
    elif is_pandas(value):
        classes = Dim(None, batch.classes if ndim == 1 and len(value) == batch.n_classes else None)
    else:
        return value
    instances = batch.dims or (Dim(),) * len(batch.shape)
    alone = ndim == 1 and classes.labels is not None
    return in_order(value, (classes,) if alone else (*instances, classes), name)


def checked_labels(batch: Batch, labels: Any) -> NDArray[np.int64]:
    """Class indices of shape `sets.shape` in C order, with 0 where masked."""
    given = per_instance(batch, labels, "labels")
    if given.shape != batch.shape:
        one_hot = given.shape == (*batch.shape, batch.n_classes)
        mend = "For one-hot labels, pass labels.argmax(-1)" if one_hot else "Give one per instance"
        raise ValueError(
            f"labels has shape {given.shape}, but the instances have shape {batch.shape}. {mend}."
        )
    if given.dtype.kind == "O" and all(type(label) is int for label in given.flat):
        given = given.astype(np.float64)
    if given.dtype.kind not in "iubf":
        raise TypeError(
            f"labels must be class indices; got values of type {given.dtype}. Turn names into "
            "indices with sets.encode(labels)."
        )
    if batch.where is not None:
        given = np.where(batch.where, given, given.dtype.type(0))
    whole = given.dtype.kind != "f" or bool((given == np.floor(given)).all())
    if given.size and not (whole and given.min() >= 0 and given.max() < batch.n_classes):
        valid = (given >= 0) & (given < batch.n_classes) & (given == np.floor(given))
        index = position(int(valid.argmin()), batch.shape)
        raise ValueError(
            f"The label of {instance_name(index)} is {given[index]}, but class indices run from 0 "
            f"to {batch.n_classes - 1}. Turn names into indices with sets.encode(labels), and "
            "leave out padding with where=."
        )
    indices = np.require(given, np.int64, ["C", "A"])
    if batch.classes is not None and not is_encoded(labels):
        _warn_if_names(batch.unmasked(indices), batch.classes.tolist())
    return indices


def _warn_if_names(indices: NDArray[np.int64], classes: list[Any]) -> None:
    used = np.flatnonzero(np.bincount(indices)).tolist()
    if used and classes != list(range(len(classes))):
        named = match_labels(used, classes, len(classes), "names").indices
        if None not in named and named != used:
            warn(
                f"The labels {used!s:.100} were taken as indices, but they also name other "
                f"classes among {classes!s:.200}. If they are names, pass sets.encode(labels); "
                "if not, sets.encode(sets.classes[labels]) says so."
            )
