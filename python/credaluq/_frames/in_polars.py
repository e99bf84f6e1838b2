"""Lazy Polars frames. The scorer is an expression, so the query around it is still optimised."""

from __future__ import annotations

from functools import partial
from typing import Any

import polars as pl

from credaluq._frames.job import Job
from credaluq._interop.columns import SAMPLE_ROWS
from credaluq._interop.frames.table import Table

_SCORES, _COUNT = "credaluq_scores", "credaluq_members"


def empty(frame: pl.LazyFrame) -> pl.DataFrame:
    return pl.DataFrame(schema=frame.collect_schema())


def head(frame: pl.LazyFrame) -> pl.DataFrame:
    return frame.head(SAMPLE_ROWS).collect()


def wide(frame: pl.LazyFrame, job: Job) -> pl.LazyFrame:
    return frame.with_columns(_scores(job, _inputs(frame, job), _score_rows)).unnest(_SCORES)


def long(frame: pl.LazyFrame, job: Job) -> pl.LazyFrame:
    """Each id's rows become one row of lists, so that no batch ends within an instance."""
    id_, names = job.roles.id, _inputs(frame, job)
    count = frame.select(pl.col(str(job.roles.member)).n_unique().alias(_COUNT))
    grouped = frame.select(names).group_by(id_, maintain_order=True).agg(pl.all())
    grouped = grouped.join(count, how="cross", maintain_order="left")
    return grouped.select(*id_, _scores(job, [*names, _COUNT], _score_groups)).unnest(_SCORES)


def _inputs(frame: pl.LazyFrame, job: Job) -> list[Any]:
    schema = frame.collect_schema()
    lists = [name for name, dtype in schema.items() if dtype.is_nested()]
    return job.inputs([name for name in lists if not _leaf(schema[name]).is_float()], lists)


def _leaf(dtype: Any) -> Any:
    return _leaf(dtype.inner) if hasattr(dtype, "inner") else dtype


def _scores(job: Job, names: list[Any], function: Any) -> pl.Expr:
    dtype = pl.Struct(dict.fromkeys(job.scorer.measures, pl.Float64))
    rows = pl.struct(names)
    return rows.map_batches(partial(function, job), dtype, is_elementwise=True).alias(_SCORES)


def _score_rows(job: Job, rows: pl.Series) -> pl.Series:
    scores, _ = job.score([Table(rows.struct.unnest())])
    return pl.DataFrame(scores).to_struct()


def _score_groups(job: Job, rows: pl.Series) -> pl.Series:
    groups = rows.struct.unnest()
    lists = [name for name in groups.columns if name not in (*job.roles.id, _COUNT)]
    table = Table(groups.explode(lists) if len(groups) else groups)
    scores, _ = job.score([table], groups[_COUNT][0] if len(groups) else None)
    return pl.DataFrame(scores).to_struct()
