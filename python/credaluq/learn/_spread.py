"""How loosely the training rows pin down a linear correction of each logit."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from credaluq._interop.arrays import Floats
from credaluq._utils.errors import instance_name
from credaluq.learn._inputs import Rows, Table, fitting_logits
from credaluq.learn._likelihood import Shares

# The scatter of this many takes 0.5 GB, and its eigendecomposition four times that.
MOST_FEATURES = 8192
# Keeps the spread finite where every prediction is exactly 0 or 1.
_LEAST_CURVATURE = 1e-30


@dataclass(frozen=True)
class Spread:
    """σ_k(x) = √(1/(N·b_k) + Σ_j h_j² / (b_k·e_j + λ)), where h = Uᵀ(φ(x) − μ)."""

    count: int  # N
    penalty: float  # λ
    mean: Floats  # μ
    axes: Floats  # U
    scatter: Floats  # e
    curvature: Floats  # b

    def of(self, features: NDArray[Any]) -> Floats:
        """σ: (rows, classes)."""
        squares = np.square((features - self.mean) @ self.axes)
        if self.penalty:
            along = squares @ (1 / (np.outer(self.scatter, self.curvature) + self.penalty))
        else:
            along = np.outer(squares @ (1 / self.scatter), 1 / self.curvature)
        return np.asarray(np.sqrt(1 / (self.count * self.curvature) + along))

    def corrections(self, features: NDArray[Any], classes: Any) -> tuple[Floats, Floats]:
        """For each row, the cheapest correction that moves its class's logit there by σ.

        Returns the weights (rows, features) on φ − μ, and the biases (rows,).
        """
        spread = self.of(features)[np.arange(len(features)), classes]
        curvature = self.curvature[classes]
        stiffness = np.outer(curvature, self.scatter) + self.penalty
        weights = (features - self.mean) @ self.axes / stiffness @ self.axes.T
        return weights / spread[:, None], 1 / (self.count * curvature * spread)


def fitted_spread(features: Table, logits: Table, chunks: Iterable[Rows], penalty: float) -> Spread:
    """One pass over the rows."""
    check_width(features.width)
    count, origin = 0, np.zeros(features.width)
    total, scatter = np.zeros(features.width), np.zeros((features.width, features.width))
    curvature, predicted = np.zeros(logits.width), np.zeros(logits.width, dtype=bool)
    for rows in chunks:
        values = features.read(rows)
        with np.errstate(all="ignore"):
            if not count:
                # Near the mean, so that nothing cancels, and exactly on a constant feature.
                origin = values[0] + np.subtract(values, values[0], dtype=np.float64).mean(axis=0)
            moved = values - origin
            total += moved.sum(axis=0)
            scatter += moved.T @ moved
        if not np.isfinite(scatter.trace()):
            raise bad_feature(features, rows, values, "leave the instance out with where=")
        shares = Shares.of(fitting_logits(logits, rows))
        curvature += np.einsum("rk,rk->k", *shares)
        predicted[shares.own.argmax(axis=1)] = True
        count += len(values)

    scatter -= np.outer(total, total / count)
    lengths, axes = np.linalg.eigh(scatter)
    lengths = np.maximum(lengths, 0)
    # Directions that the data never took stay finite. With no direction at all, there is no scale.
    lengths += lengths.mean() / count or 1.0
    # A class that the model rules out on every row says nothing about any. Its own curvature, near
    # 0, would put it on top in some member of every set.
    unused = ~predicted & (curvature < 1)
    curvature[unused] = np.maximum(curvature[unused], curvature[predicted].min())
    curvature = np.maximum(curvature / count, _LEAST_CURVATURE)
    return Spread(count, penalty, origin + total / count, axes, lengths, curvature)


def check_width(width: int) -> None:
    if width > MOST_FEATURES:
        raise ValueError(
            f"Got {width:,} features; the limit is {MOST_FEATURES:,}, since their scatter matrix "
            "grows with the square. Reduce them first, as with TruncatedSVD or a random projection."
        )


def bad_feature(features: Table, rows: Rows, values: NDArray[Any], other_mend: str) -> ValueError:
    """The error for the first NaN among these rows, or else for their largest number."""
    row, column = divmod(int(abs(values.astype(np.float64)).argmax()), features.width)
    name = column if features.names is None else features.names[column]
    return ValueError(
        f"Feature {name!r} of {instance_name(features.instance(rows, row))} is "
        f"{values[row, column]}. Features must be finite, and so must their squares: fill in or "
        f"rescale it, or {other_mend}."
    )
