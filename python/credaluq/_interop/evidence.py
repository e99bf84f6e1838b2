"""What the numbers in a table's first rows say about its columns."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from credaluq._interop.arrays import Floats
from credaluq._interop.columns import Sample, are_whole, folded

TOLERANCE = 0.01  # the widest at which a sum still vouches for its columns
_RUNS_TO_TRY, _ROWS_TO_TRY, _ENDS = 20, 50, 2


class Evidence:
    """The free columns of numbers, over the rows of every member that has them all.

    Columns are counted among these alone; `positions` leads back to the sample's.
    """

    def __init__(self, sample: Sample, peers: Sequence[Sample]) -> None:
        self.positions = [n for n in sample.free() if sample.columns[n].numbers is not None]
        self.names = [sample.columns[n].name for n in self.positions]
        self.own = _matrix([sample.columns[n].numbers for n in self.positions])
        tables, self._keys = [self.own], _keys(sample, len(self.own))
        for peer in peers:
            numbers = {folded(column.name): column.numbers for column in peer.columns}
            numbers |= {column.name: column.numbers for column in peer.columns}
            found = [numbers.get(name, numbers.get(folded(name))) for name in self.names]
            if all(column is not None for column in found):
                tables.append(_matrix(found))
                self._keys += _keys(peer, len(tables[-1]))
        self.values = np.concatenate(tables)
        self.whole = are_whole(self.values)
        self.n_instances = len(set(self._keys))
        # Whether it changes within a member: a seed differs between members alone.
        self.varies = np.any([_differ(table, table[:1]) for table in tables], axis=0)

    @cached_property
    def shared(self) -> NDArray[np.bool_]:
        """For each column, whether members were compared and gave each instance the same value."""
        firsts: dict[object, int] = {}
        rows = [firsts.setdefault(key, row) for row, key in enumerate(self._keys)]
        compared = len(rows) - len(firsts) >= min(2, max(len(firsts), 1))
        return ~_differ(self.values, self.values[rows]) & compared

    def is_top_class(self, column: int, classes: Sequence[int], logits: bool) -> bool:
        """Whether it names each row's likeliest of `classes`, by any numbering."""
        values = self.values[:, [column, *classes]]
        values = values[~np.isnan(values).any(axis=1)]
        given, scores = values[:, 0], values[:, 1:]
        if len(classes) == 1:
            scores = np.column_stack([np.full(len(scores), 0 if logits else 0.5), scores])
        numberings = [np.arange(scores.shape[1]) + first for first in (0, 1)]
        digits = [re.findall(r"\d+", self.names[n]) for n in classes]
        if len(classes) > 1 and all(digits):
            numberings.append(np.array([float(found[-1]) for found in digits]))
        on_top = scores == scores.max(axis=1, keepdims=True)
        return len(given) > 0 and any(
            (on_top & (numbering == given[:, None])).any(axis=1).all() for numbering in numberings
        )

    def derived(self, columns: Sequence[int], logits: bool) -> int | None:
        """A column that holds the others' top class, top value, top probability or entropy."""
        values = self.values[np.isfinite(self.values[:, columns]).all(axis=1)][:_ROWS_TO_TRY]
        # Such a column is written before or after the classes.
        for n in dict.fromkeys([*columns[-_ENDS:], *columns[:_ENDS]]) if len(values) else ():
            rest = [other for other in columns if other != n]
            own, others = values[:, n], values[:, rest]
            if not self.varies[n] or not np.ptp(own):
                continue
            summaries = [others.max(axis=1)]
            if logits:
                logs = others - np.logaddexp.reduce(others, axis=1, keepdims=True)
                summaries += [np.exp(logs.max(axis=1)), -(np.exp(logs) * logs).sum(axis=1)]
            rounding = min(1e-3, np.ptp(own) / 100)
            if any(np.abs(own - summary).max() <= rounding for summary in summaries):
                return n
            if self.whole[n] and self.is_top_class(n, rest, logits):
                return n
        return None

    def share_summing(self, columns: Sequence[int]) -> float:
        """The share of rows in which these columns sum to 1, or else to 100."""
        return max(share_summing_to(total, self.values[:, columns]) for total in (1, 100))

    def families(self, columns: Sequence[int]) -> dict[str, list[int]]:
        """Columns by the part of their names that stands before a class: `p_` of `p_cat`."""
        found = defaultdict(list)
        for n in columns:
            name = folded(self.names[n])
            if start := re.match(r"(\D*)\d+$", name) or re.match(r"(\W?[^\W_]+[\W_])", name):
                found[start[1]].append(n)
        return {start: family for start, family in found.items() if len(family) > 1}

    def summing_part(
        self, columns: Sequence[int], tolerance: float, *, exponentiate: bool = False
    ) -> list[int] | None:
        """Some of these columns, but not all, whose rows sum to 1 or to 100."""
        values = self.values[~np.isnan(self.values[:, columns]).any(axis=1)]
        values = np.exp(values) if exponentiate else values
        for total in (1,) if exponentiate or not len(values) else (1, 100):
            fits = np.asarray(((values >= 0) & (values <= total * (1 + tolerance))).all(axis=0))
            possible = [n for n in columns if fits[n]]
            parts = [*self.families(possible).values(), possible]
            if len(values) and possible:
                parts += _likely_parts(possible, values[:, possible].mean(axis=0) / total)
            for part in parts:
                share = share_summing_to(total, values[:, part], tolerance)
                if len(part) < len(columns) and share >= 0.9:
                    return part
        return None

    def small_stray(self, columns: Sequence[int]) -> int | None:
        """A column that the tolerance hides: one that is itself the rows' excess over 1."""
        values = self.own[:, columns]
        if len(columns) < 3 or not (values := values[np.isfinite(values).all(axis=1)]).size:
            return None
        sums = values.sum(axis=1, keepdims=True)
        excess = sums - np.where(sums > 50, 100, 1)
        left = np.abs(excess - values).mean(axis=0)
        stands_out = np.abs(excess).mean() > max(10 * left.min(), 1e-6)
        return columns[left.argmin()] if stands_out else None


def share_summing_to(total: float, values: Floats, tolerance: float = TOLERANCE) -> float:
    if values.shape[1] < 2 or not len(values):
        return 0.0
    return float(np.mean(np.abs(values.sum(axis=1) / total - 1) <= tolerance + 1e-9))


def _likely_parts(columns: list[int], means: Floats) -> list[list[int]]:
    """The runs of neighbours whose means come nearest to summing to 1, and all columns but one."""
    ends = np.concatenate([[0], means.cumsum()])
    stops = np.concatenate(
        [ends.searchsorted(ends[:-1] + 1 + slack, "right") - 1 for slack in (1e-9, TOLERANCE)]
    )
    starts = np.tile(np.arange(len(columns)), 2)
    nearest = np.argsort(np.abs(ends[stops] - ends[starts] - 1).round(9), kind="stable")
    odd = int(np.abs(ends[-1] - 1 - means).argmin())
    runs = [columns[starts[n] : stops[n]] for n in nearest[:_RUNS_TO_TRY]]
    return [columns[:odd] + columns[odd + 1 :], *runs]


def _matrix(columns: Sequence[Floats | None]) -> Floats:
    return np.array(columns, np.float64).T if columns else np.empty((0, 0))


def _keys(sample: Sample, n_rows: int) -> list[object]:
    if sample.id is None:
        return list(range(n_rows))
    return [str(cell).strip() for cell in sample.columns[sample.id].cells[:n_rows]]


def _differ(first: Floats, second: Floats) -> NDArray[np.bool_]:
    return np.asarray(((first != second) & ~(np.isnan(first) & np.isnan(second))).any(axis=0))
