"""Weighted k-means. scikit-learn's would make an extra necessary for choosing a batch."""

from __future__ import annotations

import math

import numpy as np

from credaluq._interop.arrays import Floats
from credaluq.active._rows import Indices

_MOST_STEPS = 50
_DISTANCES_IN_A_CHUNK = 2**20


def representatives(points: Floats, weights: Floats, n: int, rng: np.random.Generator) -> Indices:
    """`n` distinct rows: of each cluster, the one nearest its centre. Weights are above 0.

    Where there are fewer clusters, as when points coincide, the first rows left make up the rest.
    """
    norms = np.einsum("ij,ij->i", points, points)
    clusters, excess = _nearest(points, points[_first_centres(points, norms, weights, n, rng)])
    for _ in range(_MOST_STEPS):
        before = clusters
        clusters, excess = _nearest(points, _centres(points, weights, clusters))
        if np.array_equal(clusters, before):
            break
    order = np.lexsort((norms + excess, clusters))
    chosen = order[_starts(clusters[order])]
    spare = np.delete(np.arange(len(points)), chosen)
    return np.concatenate([chosen, spare[: n - len(chosen)]])


def _first_centres(
    points: Floats, norms: Floats, weights: Floats, n: int, rng: np.random.Generator
) -> list[int]:
    """Greedy k-means++: draw a few points by weighted squared distance, and keep the best."""
    centres: list[int] = []
    distances, odds = np.full(len(points), np.inf), weights
    while len(centres) < n and odds.any():
        trials = rng.choice(len(points), 2 + int(math.log(n)), p=odds / odds.sum())
        after = norms[trials, None] - 2 * points[trials] @ points.T + norms
        after = np.clip(after, 0, distances)
        best = (after @ weights).argmin()
        centres.append(int(trials[best]))
        distances = after[best]
        distances[trials[best]] = 0  # Not what rounding left.
        odds = weights * distances
    return centres


def _nearest(points: Floats, centres: Floats) -> tuple[Indices, Floats]:
    """Each point's nearest centre, and its squared distance less the point's squared norm."""
    norms = np.einsum("ij,ij->i", centres, centres)
    nearest, excess = np.empty(len(points), np.intp), np.empty(len(points))
    step = max(_DISTANCES_IN_A_CHUNK // len(centres), 1)
    for start in range(0, len(points), step):
        rows = slice(start, start + step)
        distances = norms - 2 * (points[rows] @ centres.T)
        nearest[rows], excess[rows] = distances.argmin(axis=1), distances.min(axis=1)
    return nearest, excess


def _centres(points: Floats, weights: Floats, clusters: Indices) -> Floats:
    """The weighted mean of each cluster that has a point."""
    order = np.argsort(clusters, kind="stable")
    groups = np.split(order, _starts(clusters[order])[1:])
    return np.array([(weights[rows] / weights[rows].sum()) @ points[rows] for rows in groups])


def _starts(ascending: Indices) -> Indices:
    """Where each run of equal numbers begins."""
    return np.flatnonzero(np.diff(ascending, prepend=-1))
