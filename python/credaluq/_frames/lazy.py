"""Frames that are computed later, a partition at a time: Polars', Dask's and Spark's."""

from __future__ import annotations

from dataclasses import replace
from importlib import import_module
from typing import Any

from credaluq._frames.job import Arguments, Job
from credaluq._interop.frames.roles import key_roles
from credaluq._interop.frames.table import Table, lazy_kind
from credaluq._interop.label_lists import names_classes

_MEMBER = "credaluq_member"
_INSTANCES = 20


def is_lazy(frame: Any) -> bool:
    return any(map(lazy_kind, frame if isinstance(frame, list | tuple) else [frame]))


def score(frame: Any, arguments: Arguments) -> Any:
    alone = not isinstance(frame, list | tuple)
    frames, where = [frame] if alone else list(frame), arguments.scorer.options.get("where")
    if len(set(map(lazy_kind, frames))) > 1:
        raise TypeError("Got frames of several kinds, some of them lazy. Convert them to one kind.")
    if not (where is None or isinstance(where, str)):
        raise TypeError("For a lazy frame, where= must be the name of a boolean column.")
    # Each of these modules has the same functions.
    engine = import_module(f"credaluq._frames.in_{lazy_kind(frames[0])}")
    tables = _tables(engine.empty, frames, alone)
    if arguments.columns is None or (arguments.member is None and "member" in tables[0].names):
        tables = _tables(engine.head, frames, alone)
    if alone and arguments.columns is None and not arguments.has_sum:
        tables = [_with_all_members(engine, frame, tables[0], arguments)]
    job = arguments.job(tables, alone=alone, whole=False)
    if not alone:
        return _of_members(engine, frames, tables, job)
    score_with = engine.wide if job.roles.member is None else engine.long
    return score_with(frame, job, job.inputs(tables[0]))


def _tables(rows_of: Any, frames: list[Any], alone: bool) -> list[Table]:
    return [Table(rows_of(f), "The frame" if alone else f"Frame {n}") for n, f in enumerate(frames)]


def _with_all_members(engine: Any, frame: Any, head: Table, arguments: Arguments) -> Table:
    """A long frame's first rows may all be one member's, and then a feature passes for a class."""
    _, id_, member = key_roles([head], None, arguments.id, arguments.member, alone=True)
    if member is None or not len(head) or id_[0] not in head.frame.columns:
        return head
    firsts = list(dict.fromkeys(head.cells(id_[0]).to_pylist()))[:_INSTANCES]
    return Table(engine.rows_with(frame, id_[0], firsts))


def _of_members(engine: Any, frames: list[Any], tables: list[Table], job: Job) -> Any:
    """Members in frames of their own are stacked into the long form."""
    (columns, id_, _), own = job.roles, tables[0].frame.columns
    if not id_ or not set(id_) <= set(own):
        raise ValueError(
            "The rows of lazy frames have no order to match them by. Name a column with id=."
        )
    where = job.scorer.options.get("where")
    names = [n for n in job.inputs(tables[0]) if n == where or all(n in t.names for t in tables)]
    for table in tables:
        if lost := [n for n in job.inputs(table) if n not in names and names_classes(str(n))]:
            raise ValueError(
                f"{table.title} has a column {lost[0]!r}, which may name its classes, but "
                "another frame lacks it. Give each frame the same one, or drop it."
            )
    # As in memory, the first frame holds the mask.
    masks = [{}, *[{} if where is None else {where: True}] * (len(frames) - 1)]
    constants = [mask | {_MEMBER: n} for n, mask in enumerate(masks)]
    names.append(_MEMBER)
    long = replace(job, roles=job.roles._replace(member=_MEMBER), alone=True)
    scores = engine.long(engine.stacked(frames, constants, names), long, names)
    others = [name for name in own if name not in columns]
    return engine.joined(scores, frames[0], id_, others, job.scorer.measures)
