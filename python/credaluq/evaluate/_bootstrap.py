"""Paired resamples of the rejection area and the AUROC.

Each score is sorted once. A resample is a weight for each row, the same for every score, and both
statistics follow from the weight in each stretch of the sorted rows.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from credaluq._interop.arrays import Floats
from credaluq.evaluate._detection import comparable

# For each resample and stretch, the weight of the unmarked rows and that of the marked.
_Statistic: TypeAlias = Callable[[NDArray[Any], NDArray[Any]], Floats]
_Weigher: TypeAlias = Callable[[NDArray[Any]], NDArray[Any]]

# Past this many rows, random bundles of rows are resampled, over fewer and longer stretches. The
# spread is the same, and its cost no longer grows with the rows.
MOST_ROWS = 100_000
_BUNDLES = _STRETCHES = 1024
_WEIGHTS_AT_ONCE = 1 << 17


@dataclass(frozen=True)
class Resampled:
    """One task's statistic for each score, (scores,), and in each resample, (resamples, scores)."""

    names: list[str]
    values: Floats
    draws: Floats

    def less(self, name: str) -> Resampled:
        """The paired differences from one of the scores."""
        at = self.names.index(name)
        return Resampled(
            self.names, self.values - self.values[at], self.draws - self.draws[:, [at]]
        )

    def interval(self, confidence: float) -> tuple[Floats, Floats]:
        """The percentile interval of each score, taken by itself."""
        low, high = np.quantile(self.draws, [(1 - confidence) / 2, (1 + confidence) / 2], axis=0)
        return low, high


def rejection_areas(
    scores: Mapping[str, NDArray[Any]], correct: NDArray[np.bool_], resamples: int, seed: int
) -> Resampled:
    """`rejection_curve`'s area for each score, of shape (n,)."""
    # Bundles differ in size by a row, so a resample may be a little larger than the data.
    harmonic = np.r_[0, np.cumsum(1 / np.arange(1, len(correct) + _BUNDLES + 1))]

    def area(wrong: NDArray[Any], right: NDArray[Any]) -> Floats:
        # Within a stretch the expected errors among the k lowest are linear in k, so the sum of
        # errors / k over it is a difference of harmonic numbers.
        weights = wrong + right
        ends = weights.cumsum(axis=1, dtype=np.intp)
        intercepts = wrong.cumsum(axis=1) - ends * (wrong / np.maximum(weights, 1))
        steps = np.diff(harmonic[ends], axis=1, prepend=0)
        return np.asarray(1 - (wrong + intercepts * steps).sum(axis=1) / ends[:, -1])

    return _resample(area, scores.items(), correct, [len(correct)], resamples, seed)


def aurocs(
    pairs: Mapping[str, tuple[NDArray[Any], NDArray[Any]]], resamples: int, seed: int
) -> Resampled:
    """`ood_metrics`' AUROC for each pair of familiar and unfamiliar scores, resampled apart."""

    def auroc(inside: NDArray[Any], outside: NDArray[Any]) -> Floats:
        through = inside.cumsum(axis=1, dtype=np.float64)
        wins = (outside * (through - inside / 2)).sum(axis=1)
        return np.asarray(wins / (through[:, -1] * outside.sum(axis=1)))

    sizes = [len(side) for side in next(iter(pairs.values()))]
    columns = ((name, np.concatenate(comparable(*pair))) for name, pair in pairs.items())
    return _resample(auroc, columns, np.repeat([False, True], sizes), sizes, resamples, seed)


def _resample(
    statistic: _Statistic,
    columns: Iterable[tuple[str, NDArray[Any]]],
    marked: NDArray[np.bool_],
    sizes: Sequence[int],
    resamples: int,
    seed: int,
) -> Resampled:
    """The rows lie in samples of these `sizes`, and each sample keeps its size."""
    rng, bundle_of = np.random.default_rng(seed), None
    if len(marked) > MOST_ROWS:
        bundles = [min(size, _BUNDLES) for size in sizes]
        layout = zip(sizes, bundles, np.cumsum([0, *bundles[:-1]]), strict=True)
        bundle_of = np.concatenate([rng.permutation(n) % count + at for n, count, at in layout])
        sizes = bundles

    def of(cells: NDArray[Any]) -> Floats:
        return statistic(cells[:, ::2], cells[:, 1::2])

    names, values, weighers = [], [], []
    for name, scores in columns:
        stretch = _stretches(scores, marked)
        count = int(stretch.max()) + 1
        names.append(name)
        values.append(of(np.bincount(2 * stretch + marked, minlength=2 * count)[None])[0])
        if bundle_of is None:
            weighers.append(_by_row(2 * stretch + marked, 2 * count))
        else:
            fewer = min(count, _STRETCHES)
            cell_of = 2 * (stretch * fewer // count) + marked
            weighers.append(_by_bundle(cell_of, 2 * fewer, bundle_of))

    def of_each(weights: NDArray[np.int32]) -> Floats:
        return np.column_stack([of(weigh(weights)) for weigh in weighers])

    draws = np.concatenate([of_each(weights) for weights in _weights(rng, sizes, resamples)])
    # Longer stretches move the statistic a little, and its resamples with it.
    shift = values - of_each(np.ones((1, sum(sizes)), np.int32))[0]
    return Resampled(names, np.array(values), np.clip(draws + shift, 0, 1))


def _stretches(scores: NDArray[Any], marked: NDArray[np.bool_]) -> NDArray[np.intp]:
    """Each row's stretch: a tie of marked and unmarked rows, or else a run of rows of one sort."""
    _, level = np.unique(scores, return_inverse=True)
    share = np.bincount(level, marked) / np.bincount(level)
    mixed = (share > 0) & (share < 1)
    begins = np.r_[False, (share[1:] != share[:-1]) | mixed[1:]]
    return np.asarray(begins.cumsum()[level])


def _by_row(cell_of: NDArray[np.intp], n_cells: int) -> _Weigher:
    order = np.argsort(cell_of)
    edges = np.r_[0, np.bincount(cell_of, minlength=n_cells).cumsum()]

    def weigh(weights: NDArray[Any]) -> NDArray[Any]:
        through = np.zeros((len(weights), len(order) + 1), np.int32)
        np.cumsum(weights.take(order, axis=1), axis=1, dtype=np.int32, out=through[:, 1:])
        return np.diff(through.take(edges, axis=1), axis=1)

    return weigh


def _by_bundle(cell_of: NDArray[np.intp], n_cells: int, bundle_of: NDArray[np.intp]) -> _Weigher:
    size = (int(bundle_of.max()) + 1) * n_cells
    rows = np.bincount(bundle_of * n_cells + cell_of, minlength=size).reshape(-1, n_cells)
    rows = rows.astype(np.min_scalar_type(rows.max()))
    return lambda weights: np.asarray(weights.astype(np.float64) @ rows)


def _weights(
    rng: np.random.Generator, sizes: Sequence[int], resamples: int
) -> Iterator[NDArray[np.int32]]:
    """How often each row is drawn, a few resamples at a time."""
    step = max(1, _WEIGHTS_AT_ONCE // sum(sizes))
    for done in range(0, resamples, step):
        weights = [
            np.concatenate([np.bincount(rng.integers(n, size=n), minlength=n) for n in sizes])
            for _ in range(min(step, resamples - done))
        ]
        yield np.array(weights, np.int32)
