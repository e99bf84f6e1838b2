"""Frames that are computed later, a partition at a time: Polars', Dask's and Spark's."""

from __future__ import annotations

from dataclasses import replace
from importlib import import_module
from typing import Any

import narwhals.stable.v2 as nw

from credaluq._frames.job import Job, Arguments
from credaluq._interop.frames.table import Table

# Each has `empty(frame)`, `head(frame)`, `wide(frame, job)` and `long(frame, job)`.
_ENGINES = {"POLARS": "polars", "DASK": "dask", "PYSPARK": "spark", "PYSPARK_CONNECT": "spark"}
_MEMBER = "credaluq_member"


def is_lazy(frame: Any) -> bool:
    return any(_is_lazy(part) for part in (frame if isinstance(frame, list | tuple) else [frame]))


def _is_lazy(frame: Any) -> bool:
    in_memory = type(frame).__module__.startswith(("pandas", "pyarrow"))
    return not in_memory and isinstance(nw.from_native(frame, pass_through=True), nw.LazyFrame)


def score(frame: Any, arguments: Arguments) -> Any:
    alone = not isinstance(frame, list | tuple)
    frames = [frame] if alone else list(frame)
    engine, where = _engine_of(frames), arguments.scorer.options.get("where")
    if not (where is None or isinstance(where, str)):
        raise TypeError("For a lazy frame, where= must be the name of a boolean column.")
    tables = _tables(engine.empty, frames, alone)
    if arguments.columns is None or (arguments.member is None and "member" in tables[0].names):
        tables = _tables(engine.head, frames, alone)
    job = arguments.job(tables, alone=alone, whole=False)
    if not alone:
        return _of_members(engine, frames, job)
    return engine.wide(frame, job) if job.roles.member is None else engine.long(frame, job)


def _engine_of(frames: list[Any]) -> Any:
    kinds = {nw.from_native(f).implementation.name if _is_lazy(f) else None for f in frames}
    if len(kinds) > 1:
        raise TypeError("Got frames of several kinds, some of them lazy. Convert them to one kind.")
    if (engine := _ENGINES.get(kinds.pop() or "")) is None:
        raise TypeError(
            f"Got a {type(frames[0]).__name__}. Of lazy frames, those of Polars, Dask and Spark "
            "can be scored; convert others to Arrow, whole or a batch at a time."
        )
    return import_module(f"credaluq._frames.in_{engine}")


def _tables(rows_of: Any, frames: list[Any], alone: bool) -> list[Table]:
    return [Table(rows_of(f), "The frame" if alone else f"Frame {n}") for n, f in enumerate(frames)]


def _of_members(engine: Any, natives: list[Any], job: Job) -> Any:
    """Members in frames of their own are stacked into the long form."""
    frames = [nw.from_native(native) for native in natives]
    columns, id_, _ = job.roles
    if not id_ or not set(id_) <= set(frames[0].columns):
        raise ValueError(
            "The rows of lazy frames have no order to match them by. Name a column with id=."
        )
    where = job.scorer.options.get("where")
    schema = frames[0].collect_schema()
    lists = [name for name, dtype in schema.items() if dtype in (nw.List, nw.Array, nw.Object)]
    wanted = list(dict.fromkeys([*id_, *columns, *(lists if columns[0] in lists else ())]))
    wanted = [name for name in wanted if all(name in f.collect_schema() for f in frames)]
    parts = []
    for n, part in enumerate(frames):
        # As in memory, the first frame holds the mask.
        mask = [] if where is None else [(nw.lit(True) if n else nw.col(where)).alias(where)]
        part = part.with_columns(nw.lit(n).alias(_MEMBER), *(m.cast(nw.Boolean) for m in mask))
        parts.append(part.select(*wanted, _MEMBER, *([where] if mask else [])))
    long = replace(job, roles=job.roles._replace(member=_MEMBER), alone=True)
    scores = nw.from_native(engine.long(nw.concat(parts).to_native(), long))
    # A right join, in effect: an id that the first frame lacks must reach the scorer's check.
    others = frames[0].drop(columns)
    joined = scores.join(others, on=id_, how="left")
    return joined.select(*others.collect_schema(), *job.scorer.measures).to_native()
