"""Dask data frames."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import dask.dataframe as dd

from credaluq._frames.eager import scored
from credaluq._frames.job import Job
from credaluq._interop.columns import SAMPLE_ROWS
from credaluq._interop.frames.table import Table


def empty(frame: Any) -> Any:
    return frame._meta


def head(frame: Any) -> Any:
    for number in range(frame.npartitions):
        if len(rows := frame.partitions[number].head(SAMPLE_ROWS)):
            return rows
    return empty(frame)


def rows_with(frame: Any, name: str, values: list[Any]) -> Any:
    return frame[frame[name].isin(values)].compute()


def wide(frame: Any, job: Job, inputs: list[str]) -> Any:
    return frame.map_partitions(_score, job.on_one_thread(), meta=_score(empty(frame), job))


def long(frame: Any, job: Job, inputs: list[str]) -> Any:
    """Rows are shuffled so that each id's lie in one partition."""
    frame = (frame if set(inputs) <= set(frame.columns) else frame.reset_index())[inputs]
    return frame.shuffle(on=job.roles.id, ignore_index=True).map_partitions(
        _score,
        job.on_one_thread(),
        frame[job.roles.member].nunique(),
        meta=_score(empty(frame), job),
        clear_divisions=True,
    )


def stacked(frames: list[Any], constants: list[dict[str, Any]], names: list[str]) -> Any:
    parts = [f.assign(**own)[names] for f, own in zip(frames, constants, strict=True)]
    # Dask interleaves or warns if partitions' indexes overlap.
    return dd.concat([part.clear_divisions() for part in parts])


def joined(scores: Any, frame: Any, id_: list[str], kept: list[str], added: Sequence[str]) -> Any:
    return scores.merge(frame[kept], on=id_, how="left")[[*kept, *added]]


def _score(partition: Any, job: Job, n_members: int | None = None) -> Any:
    return scored(job, [Table(partition)], n_members)
