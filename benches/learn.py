"""Fitting a likelihood region: time against the plain linear algebra, and memory as rows grow.

`--full` fits a memory map of 1,000,000 × 2,048, which takes minutes and 8.2 GB in the temporary
folder. Memory is NumPy's and Python's peak allocation. LAPACK adds about 3d² doubles, briefly.
"""

import argparse
import tempfile
import time
import tracemalloc
from pathlib import Path

import numpy as np

import credaluq as cq
from timing import agree, race, show

CLASSES = 10
BLOCK = 10_000


def network(rows, width, seed=0):
    """Correlated ReLU features in float32, and the logits of a linear layer on them."""
    layers = np.random.default_rng(width)
    first = layers.standard_normal((64, width), np.float32) / 8
    last = layers.standard_normal((width, CLASSES), np.float32) * np.float32(4 / width**0.5)
    features = np.maximum(np.random.default_rng(seed).standard_normal((rows, 64), "f") @ first, 0)
    return features, features @ last


def check(features, logits):
    """The shifts are a multiple of the spread that the plain eigendecomposition gives."""
    centred = features - features.mean(axis=0, dtype=float)
    scatter, axes = np.linalg.eigh(centred.T @ centred)
    floored = scatter + scatter.mean() / len(features)
    spread = np.sqrt(1 / len(features) + ((centred[:100] @ axes) ** 2 / floored).sum(axis=1))
    shifts = cq.learn.LikelihoodRegion().fit(features, logits).shifts(features[:100]).upper[:, 0]
    agree(shifts / shifts[0], spread / spread[0])


def speed():
    show("Fitting 60,000 x 500", "seconds", "X.T @ X, eigh", "ratio")
    features, logits = network(60_000, 500)
    check(features, logits)
    for X in (features, features.astype(np.float64)):
        ours, plain = race(
            lambda X=X: cq.learn.LikelihoodRegion().fit(X, logits),
            lambda X=X: np.linalg.eigh(X.T @ X),
            rounds=2,
            repeats=1,
        )
        show(str(X.dtype), f"{ours:.2f}", f"{plain:.2f}", f"{ours / plain:.1f}")


def memory(sizes, width):
    show(f"A memory map of {width:,} features", "its MB", "MB beyond it", "seconds")
    with tempfile.TemporaryDirectory() as folder:
        features = np.memmap(Path(folder, "f"), np.float32, "w+", shape=(max(sizes), width))
        logits = np.memmap(Path(folder, "z"), np.float32, "w+", shape=(max(sizes), CLASSES))
        for start in range(0, max(sizes), BLOCK):
            rows = slice(start, start + BLOCK)
            features[rows], logits[rows] = network(BLOCK, width, seed=start)
        for size in sizes:
            tracemalloc.start()
            start = time.perf_counter()
            cq.learn.LikelihoodRegion().fit(features[:size], logits[:size])
            seconds, peak = time.perf_counter() - start, tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            megabytes = (f"{count / 1e6:,.0f}" for count in (features[:size].nbytes, peak))
            show(f"{size:,} rows", *megabytes, f"{seconds:.1f}")
        del features, logits


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full", action="store_true", help="1,000,000 x 2,048, and nothing else")
    if parser.parse_args().full:
        memory([1_000_000], 2048)
    else:
        speed()
        memory([150_000, 400_000, 1_000_000], 128)
        memory([10_000], 2048)


if __name__ == "__main__":
    main()
