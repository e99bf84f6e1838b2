"""Which rows belong to one instance."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from credaluq._interop.arrow import joined
from credaluq._interop.arrow_types import is_text
from credaluq._interop.columns import is_id, is_label, is_truth
from credaluq._interop.frames.table import Table

Rows = NDArray[np.intp]


def keys_of(table: Table, names: Sequence[Hashable]) -> NDArray[Any]:
    """The values of these columns: a tuple for each row, if there are several."""
    cells = table.cells(names[0])
    if len(names) == 1 and isinstance(cells.type, pa.BaseExtensionType):
        return np.fromiter(cells.to_pylist(), object, len(table))  # UUIDs, and not their bytes
    if len(names) == 1:
        return np.asarray(_plain(cells).to_numpy(zero_copy_only=False))
    columns = (table.cells(name).to_pylist() for name in names)
    return np.fromiter(zip(*columns, strict=True), object, len(table))


def key_at(table: Table, names: Sequence[Hashable], row: int | np.integer[Any]) -> str:
    """One row's key, as a message gives it."""
    values = tuple(table.cells(name)[int(row)].as_py() for name in names)
    return repr(values[0] if len(values) == 1 else values)


def long_rows(
    table: Table, id_: Sequence[Hashable], member: Hashable, n_members: int | None = None
) -> Rows:
    """The row of each instance and member, (instances, members).

    Instances come in the order of their first rows, and so do members unless they are numbers.
    A partition is told `n_members`, since it could lack a member altogether.
    """
    key = (*id_, member, n_members)
    if key not in table.matches:
        table.matches[key] = _long_rows(table, id_, member, n_members)
    return table.matches[key]


def _long_rows(
    table: Table, id_: Sequence[Hashable], member: Hashable, n_members: int | None
) -> Rows:
    ids, n_ids = _codes([table], id_)
    members, count = _codes([table], [member])
    if len(table) and pa.types.is_integer(table.cells(member).type):
        numbers = np.empty(count, keys_of(table[:1], [member]).dtype)
        numbers[members] = keys_of(table, [member])
        members = numbers.argsort().argsort()[members]
    n_members = max(count, n_members or 0)
    if len(table) == n_ids * n_members:
        rows = np.full((n_ids, n_members), -1)
        rows[ids, members] = np.arange(len(table))
        if (rows >= 0).all():
            return rows
    if (row := _first_repeat(ids * n_members + members)) is not None:
        raise ValueError(
            f"{table.title} has several rows for the id {key_at(table, id_, row)} and the member "
            f"{key_at(table, [member], row)}. Drop the repeats, or name more columns in id=."
        )
    counts = np.bincount(ids)
    own = np.flatnonzero(ids == (counts < n_members).argmax())
    absent = ~np.isin(members, members[own])
    lacking = f"the member {key_at(table, [member], absent.argmax())}" if absent.any() else "some"
    raise ValueError(
        f"The id {key_at(table, id_, own[0])} has rows for {len(own)} of {n_members} members, and "
        f"lacks {lacking}. Every instance needs every member: drop it, or add the rows."
    )


def member_rows(tables: Sequence[Table], id_: Sequence[Hashable]) -> list[Rows | None]:
    """Where each table has the first one's instances; None if in the same places."""
    first = tables[0]
    for table in tables if not id_ else ():
        if len(table) != len(first):
            raise ValueError(
                f"{table.title} has {len(table):,} rows, but {first.title.lower()} has "
                f"{len(first):,}. Every member must predict the same instances."
            )
    return [None if _same(first, table, id_) else _by_id(first, table, id_) for table in tables]


def _same(first: Table, table: Table, names: Sequence[Hashable]) -> bool:
    return all(_plain(first.cells(name)).equals(_plain(table.cells(name))) for name in names)


def _by_id(first: Table, table: Table, id_: Sequence[Hashable]) -> Rows:
    codes, count = _codes([first, table], id_)
    ours, theirs = codes[: len(first)], codes[len(first) :]
    for owner, own, other in ((first, ours, table), (table, theirs, first)):
        uses = np.bincount(own, minlength=count)
        if (uses > 1).any():
            raise ValueError(
                f"{owner.title} has several rows for the id "
                f"{key_at(owner, id_, (uses[own] > 1).argmax())}, so rows cannot be matched. Drop "
                "the repeats, or name more columns in id=."
            )
        if not uses.all():
            row = (uses[theirs if owner is first else ours] == 0).argmax()
            raise ValueError(
                f"{owner.title} has no row for the id {key_at(other, id_, row)} of "
                f"{other.title.lower()}. Every member must predict the same instances."
            )
    rows = np.empty(count, np.intp)
    rows[theirs] = np.arange(count)
    return rows


def check_positions(tables: Sequence[Table], classes: Collection[Hashable]) -> None:
    """Without ids, a column that could be them still reveals rows in another order."""
    first, taken = tables[0], set(classes)
    landmarks = [name for name in first.names if name not in taken and _is_landmark(first, name)]
    for table in tables[1:]:
        for name in landmarks:
            if name in table.names and _is_shuffled(first, table, name):
                mend = "Add ids" if is_truth(str(name)) else f"Match rows with id={name!r}"
                raise ValueError(
                    f"{table.title} has the values of {name!r} in another order than "
                    f"{first.title.lower()}. {mend}, or drop that column to match rows by position."
                )


def _is_landmark(table: Table, name: Hashable) -> bool:
    if name in table.index or is_id(str(name)) or is_truth(str(name)):
        return True
    type_ = table.head.type_of(name)
    return not is_label(str(name)) and (is_text(type_) or pa.types.is_integer(type_))


def _is_shuffled(first: Table, table: Table, name: Hashable) -> bool:
    type_ = first.type_of(name)
    if pa.types.is_nested(type_) or pa.types.is_null(type_) or _same(first, table, [name]):
        return False
    ours, theirs = _plain(first.cells(name)), _plain(table.cells(name))
    if ours.type != theirs.type:
        return False
    if is_truth(str(name)):
        return bool(ours.sort().equals(theirs.sort()))
    distinct = len(ours.unique()) >= 0.9 * len(ours)  # a list of file names often has repeats
    return bool(distinct and pc.all(pc.is_in(ours, theirs)).as_py())


def _codes(tables: Sequence[Table], names: Sequence[Hashable]) -> tuple[Rows, int]:
    """A number for each row of the tables in turn, counting keys as they first appear."""
    codes = None
    for name in names:
        columns = [_plain(table.cells(name)) for table in tables]
        for table, cells in zip(tables, columns, strict=True):
            if pa.types.is_nested(cells.type):
                raise TypeError(f"The column {name!r} holds {cells.type}, which cannot name rows.")
            gaps = cells.null_count or pa.types.is_floating(cells.type)
            if gaps and (gap := pc.index(cells.is_null(nan_is_null=True), True).as_py()) >= 0:
                raise ValueError(f"{table.title} has no {name!r} in row {gap}. Drop or fill it.")
        encoded = _one_type(columns, name).dictionary_encode()
        if codes is not None:
            pairs = codes * len(encoded.dictionary) + encoded.indices.to_numpy()
            encoded = pa.array(pairs).dictionary_encode()
        codes = encoded.indices.to_numpy().astype(np.intp)
    assert codes is not None
    return codes, len(encoded.dictionary)


def _one_type(columns: list[pa.Array], name: Hashable) -> pa.Array:
    if len(columns) == 1:
        return columns[0]
    try:
        tables = [pa.table([cells], ["key"]) for cells in columns]
        return joined(pa.concat_tables(tables, promote_options="permissive")["key"])
    except pa.ArrowException:
        raise TypeError(
            f"The ids in {name!r} are {columns[0].type} in one frame and {columns[1].type} in "
            "another. Cast them to one type."
        ) from None


def _plain(cells: Any) -> pa.Array:
    cells = joined(cells)
    if isinstance(cells.type, pa.BaseExtensionType):
        cells = cells.storage
    if pa.types.is_dictionary(cells.type):
        return _plain(cells.dictionary).take(cells.indices)
    return cells.cast(pa.large_string()) if is_text(cells.type) else cells


def _first_repeat(codes: Rows) -> int | None:
    repeats = np.ones(len(codes), bool)
    repeats[np.unique(codes, return_index=True)[1]] = False
    return int(repeats.argmax()) if repeats.any() else None
