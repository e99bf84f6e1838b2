"""Which columns hold many numbers in a cell, and whether the predictions are in one of them."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from typing import Literal

import numpy as np
import pyarrow as pa

from credaluq._files.errors import FileProblem
from credaluq._files.options import Flags
from credaluq._files.tables.columns import first_text
from credaluq._files.tables.table import Table
from credaluq._files.tables.vector_text import is_vector
from credaluq._interop.arrow import BadCell, read_vectors
from credaluq._interop.arrow_types import is_pairs, nested_kind
from credaluq._interop.class_columns import UnclearColumns, choose_nested
from credaluq._interop.columns import Sample, is_score
from credaluq._interop.evidence import TOLERANCE, Evidence


def holds_vectors(table: Table, position: int) -> bool:
    """Whether a column's cells hold several numbers each, be it as text."""
    if table.types[position] != pa.string():
        return nested_kind(table.types[position]) is not None
    return is_vector(next(filter(None, first_text(table, position)), ""))


def with_nesting(table: Table, sample: Sample) -> Sample:
    """The sample, with `nested` set. Text is looked into only where it could matter."""
    columns = list(sample.columns)
    free = [n for n, c in enumerate(columns) if c.numbers is None and n != sample.id]
    kinds: dict[int, Literal["vector", "record"] | None]
    kinds = {n: nested_kind(table.types[n]) for n in free}
    if "vector" not in kinds.values():
        fractions = (c for c in columns if c.numbers is not None and not c.is_whole)
        has_classes = next(fractions, None) and next(fractions, None)
        for n in free:
            if (not has_classes or is_score(columns[n].name)) and not kinds[n]:
                kinds[n] = "vector" if holds_vectors(table, n) else None
    for n, kind in kinds.items():
        columns[n] = replace(columns[n], nested=kind)
    return sample._replace(columns=columns)


def choose_vectors(table: Table, sample: Sample, options: Flags) -> int | None:
    """The column of vectors to read; None if each class has its own column.

    Among several places, a plain one is taken over structs and text if a sum or the names agree.
    """
    try:
        return choose_nested(sample, logits=options.logits, binary=options.binary)
    except UnclearColumns as unclear:
        if unclear.reason != "several_places":
            raise
        places = [n for n in unclear.suspects if sample.columns[n].nested]
        lists = [n for n in places if _is_plain_list(table.types[n])]
        if not lists and options.has_sum and _columns_sum_to_one(sample):
            return None
        named = [n for n in places if is_score(table.names[n])]
        if len(lists) != 1 or lists[0] not in named or places != unclear.suspects:
            raise
        if named == lists or (options.has_sum and _lists_sum_to_one(table, lists[0])):
            return lists[0]
        raise


def _is_plain_list(type_: pa.DataType) -> bool:
    return not (type_ == pa.string() or pa.types.is_struct(type_) or is_pairs(type_))


def _columns_sum_to_one(sample: Sample) -> bool:
    with np.errstate(all="ignore"):
        evidence = Evidence(sample, ())
        return evidence.share_summing(np.flatnonzero(~evidence.whole).tolist()) > 0.5


def _lists_sum_to_one(table: Table, position: int) -> bool:
    with suppress(BadCell, FileProblem), np.errstate(all="ignore"):
        sums = read_vectors(table.first_cells(position)).values.sum(axis=-1)
        return bool((np.abs(sums - 1) <= TOLERANCE).all())
    return False
