"""The kinds of Arrow column that hold predictions."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any, Literal

import pyarrow as pa

from credaluq._interop.columns import folded

_LISTS = (
    pa.ListType | pa.LargeListType | pa.FixedSizeListType | pa.ListViewType | pa.LargeListViewType
)
_CLASS_NAMES = re.compile(r"(.*_)?(labels?|class(es)?|categories|intents)(_.*)?")


def is_list(type_: pa.DataType) -> bool:
    return isinstance(type_, _LISTS) and not pa.types.is_map(type_)


def is_number(type_: pa.DataType) -> bool:
    kinds = (pa.types.is_floating, pa.types.is_integer, pa.types.is_decimal, pa.types.is_boolean)
    return any(is_kind(type_) for is_kind in kinds)


def is_text(type_: pa.DataType) -> bool:
    type_ = type_.value_type if pa.types.is_dictionary(type_) else type_
    return type_ in (pa.string(), pa.large_string(), pa.string_view())


def is_spark_vector(type_: pa.DataType) -> bool:
    """Whether it is the struct in which Spark ML stores dense and sparse vectors."""
    fields = {field.name for field in type_} if pa.types.is_struct(type_) else None
    return fields == {"type", "size", "indices", "values"}


def is_pairs(type_: pa.DataType) -> bool:
    """Whether a cell pairs labels with numbers: a map, or a list of {label, score}."""
    if pa.types.is_map(type_):
        return bool(pa.types.is_floating(type_.item_type))
    if not (is_list(type_) and pa.types.is_struct(type_.value_type)):
        return False
    fields = sorted(type_.value_type, key=lambda field: pa.types.is_floating(field.type))
    return (
        len(fields) == 2
        and (is_text(fields[0].type) or pa.types.is_integer(fields[0].type))
        and pa.types.is_floating(fields[1].type)
    )


def tensor_shape(type_: pa.BaseExtensionType) -> tuple[int, ...] | None:
    """The shape of each cell, if the type declares one, as Ray's tensors do."""
    shape = getattr(type_, "shape", None)
    return tuple(shape) if shape and None not in shape else None


def _levels(type_: pa.DataType) -> tuple[int, pa.DataType]:
    if isinstance(type_, pa.FixedShapeTensorType):
        return len(type_.shape), type_.value_type
    if isinstance(type_, pa.BaseExtensionType):
        depth, leaf = _levels(type_.storage_type)
        return len(tensor_shape(type_) or range(depth)), leaf
    if is_spark_vector(type_):
        return _levels(type_.field("values").type)
    if is_pairs(type_):
        fields = [type_.item_field] if pa.types.is_map(type_) else type_.value_type
        return 1, next(field.type for field in fields if pa.types.is_floating(field.type))
    if pa.types.is_struct(type_):
        types = {field.type for field in type_}
        if all(map(is_number, types)) and any(map(pa.types.is_floating, types)):
            return 1, types.pop() if len(types) == 1 else pa.float64()
    if is_list(type_):
        depth, leaf = _levels(type_.value_type)
        return depth + 1, leaf
    return 0, type_


def depth_of(type_: pa.DataType) -> int:
    """How many axes a cell has."""
    return _levels(type_)[0]


def leaf_of(type_: pa.DataType) -> pa.DataType:
    """The type of the values in a cell."""
    return _levels(type_)[1]


def nested_kind(type_: pa.DataType) -> Literal["vector", "record"] | None:
    """`Column.nested` for a column of this type."""
    depth, leaf = _levels(type_)
    if depth == 0 or not is_number(leaf):
        return None
    return "record" if pa.types.is_struct(type_) and not is_spark_vector(type_) else "vector"


def declared_index(schema: pa.Schema) -> set[str]:
    """The columns that pandas' metadata calls the index."""
    match schema.pandas_metadata:
        case {"index_columns": list(columns)}:
            return {name for name in columns if isinstance(name, str)}
    return set()


def labels_beside(first_rows: Mapping[str, pa.Array], scores: str) -> str | None:
    """The column whose lists name the numbers in the lists of `scores`, if there is one.

    It is known by its name, or by listing the same words in every row.
    """
    type_ = first_rows[scores].type
    if not is_list(type_) or is_pairs(type_):
        return None
    rows = [row for row in first_rows[scores][:20].to_pylist() if row]
    found = []
    for name, cells in first_rows.items():
        if name == scores or not is_list(cells.type) or depth_of(cells.type) != depth_of(type_):
            continue
        named, leaf = _CLASS_NAMES.fullmatch(folded(name)), leaf_of(cells.type)
        if not rows or not (is_text(leaf) or (named and pa.types.is_integer(leaf))):
            continue
        lists = cells[:20].flatten() if depth_of(type_) == 2 else cells[:20]
        words = [row for row in lists.to_pylist() if row]
        size = len(rows[0][0] or ()) if depth_of(type_) == 2 else len(rows[0])
        if not words or any(len(row) != size or len(set(row)) != size for row in words):
            continue
        # Of two classes, [1, 0] is also a one-hot truth. Rankings come with falling scores.
        if not is_text(leaf) and size == 2 and not all(map(_is_falling, rows)):
            continue
        repeated = len(words) > 1 or _is_falling(rows[0])
        if named or (repeated and len(set(map(frozenset, words))) == 1):
            found.append((not named, name))
    return _nearest(found, scores, first_rows)


def _nearest(
    found: list[tuple[bool, str]], scores: str, first_rows: Mapping[str, pa.Array]
) -> str | None:
    """Of several, `labels_a` goes with `scores_a`."""
    words = set(folded(scores).split("_"))
    ranks = {name: (not vague, len(words & set(folded(name).split("_")))) for vague, name in found}
    best = [name for name, rank in ranks.items() if rank == max(ranks.values())]
    if any(not first_rows[name].equals(first_rows[best[0]]) for name in best[1:]):
        raise ValueError(f"Each of {best} could name the numbers in {scores!r}. Keep only one.")
    return best[0] if best else None


def _is_falling(row: list[Any]) -> bool:
    return all(isinstance(value, float) for value in row) and row == sorted(row, reverse=True)
