"""Arrow's types for the fields of JSON Lines, from their first values."""

from __future__ import annotations

from typing import Any

import pyarrow as pa

from credaluq._files.cells import decoded
from credaluq._interop.arrow_types import is_number, leaf_of

MIXED = pa.large_binary()  # stands for a field whose values are of several types
_SPARK_VECTOR = pa.struct(
    {
        "type": pa.int8(),
        "size": pa.int64(),
        "indices": pa.list_(pa.int64()),
        "values": pa.list_(pa.float64()),
    }
)


def typed(values: list[Any]) -> pa.Array:
    """A field's first values. Where most are numbers or vectors, the rest are null for now."""
    first = values[0] if isinstance(values[0], dict) else {}
    is_spark = {"type", "values"} <= set(first) <= {field.name for field in _SPARK_VECTOR}
    if (cells := _as_array(values, _SPARK_VECTOR if is_spark else None)) is not None:
        return decoded(cells)
    alone = [_as_array([value]) for value in values]
    sound = [
        value if cells is not None and is_numeric(leaf_of(cells.type)) else None
        for value, cells in zip(values, alone, strict=True)
    ]
    cells = _as_array(sound) if 2 * sound.count(None) < len(sound) else None
    return pa.nulls(len(values), MIXED) if cells is None else cells


def _as_array(values: list[Any], type_: pa.DataType | None = None) -> pa.Array | None:
    try:
        return pa.array(values, type_)
    except (pa.ArrowException, OverflowError, ValueError, TypeError):
        return None


def widened(type_: pa.DataType) -> pa.DataType:
    """The same with floats for integers, since the first numbers may be whole by chance."""
    if pa.types.is_list(type_):
        is_pairs = pa.types.is_struct(type_.value_type) and type_.value_type.num_fields == 2
        return type_ if is_pairs else pa.list_(widened(type_.value_type))
    if pa.types.is_struct(type_) and type_ != _SPARK_VECTOR:
        return pa.struct({field.name: widened(field.type) for field in type_})
    return pa.float64() if pa.types.is_integer(type_) else type_


def is_numeric(type_: pa.DataType) -> bool:
    """Whether these are numbers, and not true and false."""
    return is_number(type_) and type_ != pa.bool_()
