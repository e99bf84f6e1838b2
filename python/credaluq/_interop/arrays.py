"""Tensors, data frames and other array-likes as NumPy arrays, borrowed where possible."""

from __future__ import annotations

import sys
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]

# NumPy has no bfloat16. Under this type the bytes can be sliced and pickled, and the core reads
# them where they lie.
BFLOAT16 = np.dtype([("bfloat16", np.uint16)])


def is_array(value: object) -> bool:
    """Whether it is an array, tensor or data frame with at least one axis."""
    speaks_arrays = hasattr(value, "__array__") or hasattr(value, "__dlpack__")
    return speaks_arrays and getattr(value, "ndim", 1) != 0


def as_array(value: Any) -> NDArray[Any]:
    """Any tensor or array-like as a NumPy array that NumPy can compute with."""
    array = _borrow(value)
    if array.dtype == BFLOAT16:
        return (array["bfloat16"].astype(np.uint32) << np.uint32(16)).view(np.float32)
    return array


def as_numbers(value: Any, name: str) -> NDArray[Any]:
    """An array of a type that the core can read, which may be `BFLOAT16`."""
    array = value if type(value) is np.ndarray else _borrow(value)
    dtype = array.dtype
    if (dtype.kind in "fiub" and dtype.itemsize <= 8) or dtype == BFLOAT16:
        return array
    if dtype.kind == "f" or dtype.name.startswith("float8"):
        return array.astype(np.float64)
    found, mend = f"values of type {dtype}", "Drop any id or label column, and fill in gaps"
    if dtype.kind == "O":
        for item in array.flat:
            # Text is refused even where it would parse: it is more often an id than a probability.
            if isinstance(item, str | bytes) or not hasattr(item, "__float__") or is_array(item):
                found = f"{item!r:.60}"
                break
        else:
            return array.astype(np.float64)
        if is_array(item) or isinstance(item, list):
            mend = "Join the elements into one array with np.stack"
    raise TypeError(f"{name} must hold real numbers; got {found}. {mend}.")


def as_floats(value: Any, name: str) -> Floats:
    """Numbers as float64."""
    return as_array(as_numbers(value, name)).astype(np.float64, copy=False)


def column_names(value: Any) -> list[Any] | None:
    """A data frame's column names; None for anything else."""
    names = getattr(value, "column_names", None) or getattr(value, "columns", None)
    return None if names is None else list(names)


def _borrow(value: Any) -> NDArray[Any]:
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(value, torch.Tensor):
        return _from_torch(torch, value)
    _refuse_what_would_be_misread(value)
    if isinstance(value, list | tuple) and _holds_arrays(value):
        if any(column_names(part) is not None for part in value):
            raise TypeError("Got data frames in nested lists. Pass a flat list, one per member.")
        value = [as_array(part) for part in value]
    if hasattr(value, "__dlpack__") and not hasattr(value, "__array__"):
        return np.from_dlpack(value)
    try:
        array = np.asarray(value)
    except TypeError:
        if not hasattr(value, "__dlpack__"):
            raise
        # Arrays on a device refuse an implicit copy.
        return np.from_dlpack(value, device="cpu")
    except ValueError as error:
        if not isinstance(value, list | tuple):
            raise
        raise ValueError(
            "Got nested lists of unequal lengths. Every instance needs the same members, and "
            "every member the same classes."
        ) from error
    return array.view(BFLOAT16) if array.dtype.name == "bfloat16" else array


def _holds_arrays(nested: Any) -> bool:
    """Judged by the first element. NumPy would read such arrays past the checks here."""
    while isinstance(nested, list | tuple) and nested:
        nested = nested[0]
    return is_array(nested)


def _from_torch(torch: Any, tensor: Any) -> NDArray[Any]:
    tensor = tensor.detach().to_dense().cpu()
    if tensor.dtype == torch.bfloat16:
        return np.asarray(tensor.resolve_neg().view(torch.int16).numpy()).view(BFLOAT16)
    if tensor.is_floating_point() and tensor.element_size() == 1:
        tensor = tensor.float()
    return np.asarray(tensor.numpy(force=True))


def _refuse_what_would_be_misread(value: Any) -> None:
    if hasattr(value, "__dask_graph__") and value.__dask_graph__() is not None:
        raise TypeError(
            "Got a Dask collection, which would have to be loaded whole. Score it lazily with "
            "credaluq.dask.score, or call .compute() first."
        )
    if hasattr(value, "toarray") and hasattr(value, "nnz"):
        raise TypeError("Got a sparse matrix. Make it dense with .toarray().")
    masked = sys.modules.get("numpy.ma")
    if masked is not None and isinstance(value, masked.MaskedArray) and masked.is_masked(value):
        raise ValueError(
            "Got a masked array, whose hidden values would be read. Pass its .data, and leave "
            "instances out with CredalSet(..., where=mask)."
        )
