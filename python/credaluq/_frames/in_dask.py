"""Dask data frames."""

from __future__ import annotations

from typing import Any

from credaluq._frames.eager import scored
from credaluq._frames.job import Job
from credaluq._interop.columns import SAMPLE_ROWS
from credaluq._interop.frames.table import Table


def empty(frame: Any) -> Any:
    return frame._meta


def head(frame: Any) -> Any:
    for number in range(frame.npartitions):
        if len(rows := frame.partitions[number].head(SAMPLE_ROWS, compute=False).compute()):
            return rows
    return empty(frame)


def wide(frame: Any, job: Job) -> Any:
    job = job.on_one_thread()
    return frame.map_partitions(_score, job, meta=_score(empty(frame), job))


def long(frame: Any, job: Job) -> Any:
    """Rows are shuffled so that each id's lie in one partition."""
    job = job.on_one_thread()
    if not {*job.roles.id, job.roles.member} <= set(frame.columns):
        frame = frame.reset_index()
    others = [name for name, dtype in frame.dtypes.items() if _may_be_lists(dtype)]
    frame = frame[job.inputs(others, others)]
    count = frame[job.roles.member].nunique()
    together = frame.shuffle(on=job.roles.id, ignore_index=True)
    return together.map_partitions(
        _score, job, count, meta=_score(empty(frame), job), clear_divisions=True
    )


def _may_be_lists(dtype: Any) -> bool:
    return bool(dtype == "object" or getattr(getattr(dtype, "pyarrow_dtype", 0), "num_fields", 0))


def _score(partition: Any, job: Job, n_members: int | None = None) -> Any:
    return scored(job, [Table(partition)], n_members)
