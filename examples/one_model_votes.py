"""How often decalibrated CLIP's bounds hold the shares of CIFAR-10H's human votes.

    python examples/one_model_votes.py cifar10h_clip.npz

The file has `logits` (n, 10), `labels` (n,) and `human_counts` (n, 10) for CIFAR-10's test set.
The votes are by Peterson and others; the logits were published with *Efficient Credal Prediction
through Decalibration*.
"""

from __future__ import annotations

import argparse
from pathlib import Path

import numpy as np
from scipy.optimize import brentq

import credaluq as cq
from reporting import publish, table

ALPHAS = (0.6, 0.8, 0.95)
# A share of exactly 0 lies below every softmax.
TOLERANCE = 0.0005


def plain_bounds(p: np.ndarray, width: float) -> cq.CredalSet:
    """The baseline: the model's probabilities ± one margin, at this mean width."""

    def sets(margin: float) -> cq.CredalSet:
        return cq.CredalSet.from_intervals((p - margin).clip(0, 1), (p + margin).clip(0, 1))

    return sets(brentq(lambda m: np.diff(sets(m).bounds(), axis=0).mean() - width, 0, 1))


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--out", type=Path, default=Path("runs/votes"), help="where results go")
    options = parser.parse_args(arguments)
    with np.load(options.file) as data:
        logits, labels, counts = data["logits"], data["labels"], data["human_counts"]
    votes = counts / counts.sum(axis=1, keepdims=True)

    rows = []
    for alpha in ALPHAS:
        sets = cq.learn.Decalibration(alpha).fit(logits, labels).predict_credal(logits)
        ours = cq.evaluate.coverage(sets, votes, tolerance=TOLERANCE)
        baseline = plain_bounds(sets.mean(), ours.width)
        plain = cq.evaluate.coverage(baseline, votes, tolerance=TOLERANCE)
        figures = (ours.within_bounds, ours.width, ours.inside, plain.within_bounds)
        rows.append([str(alpha), *(f"{figure:.4f}" for figure in figures)])
    header = ["α", "within bounds", "mean width", "inside the set", "within p ± a fixed margin"]
    publish([table("Decalibration on CIFAR-10H", header, rows)], options.out)


if __name__ == "__main__":
    main()
