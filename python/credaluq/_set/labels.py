"""True labels."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from credaluq._interop.arrays import as_array
from credaluq._set.batch import Batch
from credaluq._utils.errors import instance_name, position


def checked_labels(batch: Batch, labels: Any) -> NDArray[np.int64]:
    """Class indices of shape `sets.shape` in C order, with 0 where masked."""
    given = as_array(labels)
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
    return np.require(given, np.int64, ["C", "A"])
