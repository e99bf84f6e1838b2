"""The data sets of `active_learning.py`, each as a pool to label and a test set."""

from __future__ import annotations

import zlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import torch

from image_data import grey_images


@dataclass(frozen=True)
class Labelled:
    """(n, d) features and their n class indices."""

    features: torch.Tensor
    labels: np.ndarray

    def __getitem__(self, rows: np.ndarray) -> Labelled:
        return Labelled(self.features[rows], self.labels[rows])


@dataclass(frozen=True)
class Source:
    """A data set. Without a `test` set of its own, each seed splits it anew."""

    rows: Labelled
    test: Labelled | None = None
    #: Labels at the start, and added each round.
    batch: int = 50

    @cached_property
    def fingerprint(self) -> str:
        checksum = 0
        for part in filter(None, (self.rows, self.test)):
            checksum = zlib.crc32(part.features.numpy(), zlib.crc32(part.labels, checksum))
        return f"{checksum:08x}"

    def pool_size(self, most: int) -> int:
        count = len(self.rows.labels)
        return min(most, count if self.test else count * 2 // 3)

    def split(self, seed: int, most: int, components: int) -> tuple[Labelled, Labelled]:
        """The pool and the test set, on the pool's first principal components."""
        order = np.random.default_rng(seed).permutation(len(self.rows.labels))
        inside, outside = np.split(order, [self.pool_size(most)])
        pool, test = self.rows[inside], self.test or self.rows[outside]
        centre = pool.features.mean(0)
        variances, axes = torch.linalg.eigh(pool.features.T.cov())
        # One factor for all gives a mean variance of 1, and leaves minor components minor.
        axes = axes[:, -components:] / variances[-components:].mean().sqrt()
        pool, test = (Labelled((x.features - centre) @ axes, x.labels) for x in (pool, test))
        return pool, test


def _pixels(folder: Path, split: str) -> Labelled:
    images = grey_images(folder, split)
    return Labelled(images.pixels.flatten(1), images.labels.numpy())


def training_and_test_images(folder: Path) -> Source:
    return Source(_pixels(folder, "train"), _pixels(folder, "t10k"))


def test_images_alone(folder: Path) -> Source:
    return Source(_pixels(folder, "t10k"))


def digits() -> Source:
    """scikit-learn's 1,797 digits of 8×8 pixels. A pool so small gets small batches."""
    from sklearn.datasets import load_digits

    pixels, labels = load_digits(return_X_y=True)
    return Source(_labelled(pixels, labels), batch=10)


def logits_as_features(path: Path) -> Source:
    """The arrays `logits` and `labels` of an .npz file."""
    with np.load(path) as stored:
        return Source(_labelled(stored["logits"], stored["labels"]))


def _labelled(features: np.ndarray, labels: np.ndarray) -> Labelled:
    return Labelled(torch.tensor(features).float().contiguous(), labels.astype(np.int64))
