"""Frames in memory."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import narwhals.stable.v2 as nw
import pyarrow as pa

from credaluq._frames.job import Arguments, Job
from credaluq._interop.arrays import Floats
from credaluq._interop.frames.table import Table
from credaluq._interop.naming import is_pandas
from credaluq._set.from_frame import tables_of


def score(frame: Any, arguments: Arguments) -> Any:
    tables, alone = tables_of(frame), not isinstance(frame, list | tuple)
    result = scored(arguments.job(tables, alone=alone), tables)
    if type(frame if alone else frame[0]) is not pa.RecordBatch:
        return result
    return as_batch(result)


def as_batch(table: pa.Table) -> pa.RecordBatch:
    columns = [c.chunk(0) if c.num_chunks == 1 else c.combine_chunks() for c in table.columns]
    return pa.RecordBatch.from_arrays(columns, schema=table.schema)


def scored(job: Job, tables: Sequence[Table], n_members: int | None = None) -> Any:
    """The first table's kind of frame, with the scores."""
    scores, firsts = job.score(tables, n_members)
    frame, roles = tables[0].frame, job.roles
    if roles.member is None:
        return _beside(frame if job.alone else frame.drop(roles.columns), scores)
    if not is_pandas(tables[0].native):
        return _beside(frame.select(roles.id)[firsts], scores)
    native = tables[0].native
    ids = native[[name for name in roles.id if name in native.columns]].iloc[firsts]
    for name in roles.id:
        if name not in native.columns:
            ids = ids.assign(**{str(name): tables[0].level(name)[firsts]})
    return _beside(nw.from_native(ids[roles.id].reset_index(drop=True)), scores)


def _beside(frame: Any, scores: dict[str, Floats]) -> Any:
    native = frame.to_native()
    if is_pandas(native):
        # Assigning would copy each column.
        pandas = frame.__native_namespace__()
        added = pandas.DataFrame(scores, index=native.index, copy=False)
        result = pandas.concat([native, added], axis=1)
        result.attrs, result.columns.name = native.attrs, native.columns.name
        return result
    if isinstance(native, pa.Table):
        for name, values in scores.items():
            native = native.append_column(name, pa.array(values))
        return native
    backend = frame.implementation
    return frame.with_columns(
        nw.new_series(name, values, backend=backend) for name, values in scores.items()
    ).to_native()
