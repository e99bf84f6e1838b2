"""Which of a frame's columns are the predictions, the id and the member."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from credaluq._interop.arrow_types import depth_of
from credaluq._interop.class_columns import UnclearColumns, choose_classes, choose_nested
from credaluq._interop.columns import Sample
from credaluq._interop.evidence import TOLERANCE
from credaluq._interop.frames.matching import keys_of, long_rows, member_rows
from credaluq._interop.frames.table import Table


class Roles(NamedTuple):
    """Names of columns. Without a member, each row of a frame is an instance."""

    columns: list[Hashable]
    id: list[Hashable]
    member: Hashable | None


def assign_roles(
    tables: Sequence[Table],
    columns: Any,
    id_: Any,
    member: Any,
    options: Mapping[str, Any],
    *,
    alone: bool,
    whole: bool = True,
) -> Roles:
    """Follow the arguments and choose the rest.

    `alone` is one frame that holds every member. Unless `whole`, the tables are first rows only.
    """
    first, where = tables[0], options.get("where")
    named = None if columns is None else _listed(columns, "columns", first)
    masks = [where] if isinstance(where, str) else []
    first.require(masks, "where")
    roles = key_roles(tables, named, id_, member, alone=alone)
    if named is None:
        roles = roles._replace(columns=_chosen(tables, roles, masks, options, whole))
    name, uses = Counter([*roles.columns, *roles.id, roles.member]).most_common(1)[0]
    if uses > 1:
        raise ValueError(f"The column {name!r} is named twice among columns=, id= and member=.")
    for table in tables:
        table.require(roles.columns, "columns")
    return roles


def key_roles(
    tables: Sequence[Table], named: list[Hashable] | None, id_: Any, member: Any, *, alone: bool
) -> Roles:
    """The id and the member, beside the columns that are `named` as predictions."""
    first = tables[0]
    if member is not None and not alone:
        raise ValueError("A list of frames holds one member each, so it takes no member=.")
    if member is None and alone and _has_members(first, named):
        member = "member"
    members = [] if member is None else _listed(member, "member", first)
    if len(members) > 1:
        raise TypeError(f"member= names one column; got {member!r}. Join them into one.")
    ids = _own_ids(tables, [*members, *(named or ())]) if id_ is None else _listed(id_, "id", first)
    if members and not ids:
        raise ValueError(
            f"The rows of each {members[0]!r} need an id to be matched by. Name it with id=; the "
            f"columns are {first.names!s:.300}."
        )
    for table in tables:
        table.require(ids, "id")
    return Roles(named or [], ids, members[0] if members else None)


def _listed(names: Any, argument: str, table: Table) -> list[Hashable]:
    several = isinstance(names, Iterable) and not isinstance(names, str | bytes)
    if isinstance(names, set | frozenset):
        raise TypeError(f"{argument}= must list columns in order; got a set.")
    if several and not (isinstance(names, tuple) and names in table.names):
        listed = list(names.tolist() if hasattr(names, "tolist") else names)
    else:
        listed = [names]
    if not listed:
        raise ValueError(f"{argument}= is empty. Name a column, or leave it out.")
    table.require(listed, argument)
    return listed


def _has_members(table: Table, named: list[Hashable] | None) -> bool:
    """Whether a column called "member" has that role. It may be a class or a feature too."""
    if "member" not in table.names or "member" in (named or ()):
        return False
    depths = [
        depth_of(table.head.type_of(n)) for n in named or table.names if n not in table.numeric
    ]
    return sum(depths) < 2 or (named is None and max(depths) < 2)


def _own_ids(tables: Sequence[Table], taken: list[Hashable]) -> list[Hashable]:
    if "id" not in taken and all("id" in table.names for table in tables):
        return ["id"]
    for table in tables:
        if table.index != tables[0].index:
            raise ValueError(
                f"{table.title} and {tables[0].title.lower()} are indexed differently. Match rows "
                "with id=, or by position after .reset_index(drop=True)."
            )
    return [name for name in tables[0].index if name not in taken]


def _chosen(
    tables: Sequence[Table],
    roles: Roles,
    masks: list[str],
    options: Mapping[str, Any],
    whole: bool,
) -> list[Hashable]:
    heads = _heads(tables, roles) if whole else [table.head for table in tables]
    samples = [_sample(head, roles, masks) for head in heads]
    chosen = _choose(heads[0], samples, options)
    for n, head in enumerate(heads):
        # A member with other columns may have a class that the first lacks.
        if set(head.names) != set(heads[0].names):
            own = _choose(head, [samples[n], *samples[:n], *samples[n + 1 :]], options)
            if set(own) != set(chosen):
                raise ValueError(
                    f"{head.title} seems to have the classes {own!s:.200}, but "
                    f"{heads[0].title.lower()} has {chosen!s:.200}. Rename them, or choose with "
                    "columns=."
                )
    return chosen


def _heads(tables: Sequence[Table], roles: Roles) -> list[Table]:
    """The rows of the same first instances from every member."""
    count = min(len(tables[0]), tables[0].sample_size)
    if roles.member is not None and count:
        rows = long_rows(tables[0], roles.id, roles.member)
        return [tables[0][rows[: max(10, count // rows.shape[1])].ravel()]]
    if len(tables) == 1:
        return [tables[0].head]
    pairs = zip(tables, member_rows(tables, roles.id), strict=True)
    return [table.head if rows is None else table[rows[:count]] for table, rows in pairs]


def _sample(head: Table, roles: Roles, masks: list[str]) -> Sample:
    columns = head.columns()
    skip = [n for n, name in enumerate(head.names) if name in (roles.member, *roles.id, *masks)]
    if not roles.id:
        return Sample(columns, None, skip)
    at = head.names.index(roles.id[0])
    columns[at] = replace(columns[at], cells=keys_of(head, roles.id).tolist())
    return Sample(columns, at, skip)


def _choose(head: Table, samples: list[Sample], options: Mapping[str, Any]) -> list[Hashable]:
    sample, *peers = samples
    logits, binary = options.get("logits", False), options.get("binary", False)
    tolerance = options.get("tolerance", TOLERANCE)
    try:
        if (nested := choose_nested(sample, logits=logits, binary=binary)) is not None:
            return [head.names[nested]]
        choice = choose_classes(sample, peers, logits=logits, tolerance=tolerance, binary=binary)
    except UnclearColumns as unclear:
        guess = [head.names[n] for n in unclear.guess]
        example = f", as in columns={guess!s:.2000}" if guess else " with columns="
        raise ValueError(
            f"It is not clear which columns to read: {unclear.cause(sample)}. Name them{example}."
        ) from None
    if len(choice.classes) < (1 if binary else 2):
        raise ValueError(
            f"{head.title} has too few columns of predictions among {head.names!s:.300}. Name "
            "them with columns=; for the probability or logit of class 1 alone, pass binary=True."
        )
    return [head.names[n] for n in choice.classes]
