"""The image data sets of the experiments, read from folders that the user names."""

from __future__ import annotations

import gzip
import math
import struct
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import torch

DEBIAN_FASHION_MNIST = Path("/usr/share/datasets/fashion-mnist")
IDX_UNSIGNED_BYTES = b"\0\0\x08"
IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)

Batch = tuple[torch.Tensor, torch.Tensor]


class Images(Protocol):
    """Labelled images, served in batches."""

    @property
    def labels(self) -> torch.Tensor: ...

    def fingerprint(self) -> str:
        """Tells cached results for these images from those for others."""

    def batches(self, size: int, *, shuffle: bool = False) -> Iterator[Batch]: ...


@dataclass(frozen=True)
class GreyImages:
    """Small images held in memory: `pixels` is (n, 1, 28, 28), in [0, 1]."""

    pixels: torch.Tensor
    labels: torch.Tensor

    def fingerprint(self) -> str:
        return f"{zlib.crc32(self.pixels.numpy(), zlib.crc32(self.labels.numpy())):08x}"

    def batches(self, size: int, *, shuffle: bool = False) -> Iterator[Batch]:
        order = (torch.randperm if shuffle else torch.arange)(len(self.labels))
        for rows in order.split(size):
            yield self.pixels[rows], self.labels[rows]


@dataclass(frozen=True)
class Photographs:
    """A torchvision data set, decoded a batch at a time."""

    dataset: Any
    labels: torch.Tensor
    side: int
    workers: int

    def fingerprint(self) -> str:
        name = type(self.dataset).__name__.lower()
        return f"{name}-{self.side}px-{zlib.crc32(self.labels.numpy()):08x}"

    def batches(self, size: int, *, shuffle: bool = False) -> Iterator[Batch]:
        yield from torch.utils.data.DataLoader(
            self.dataset, size, shuffle=shuffle, num_workers=self.workers
        )


def read_idx(folder: Path, name: str) -> np.ndarray:
    """The array in an IDX file, gzipped or not. `name` may carry a prefix, as in `mnist-t10k-…`."""
    found = sorted(folder.glob(f"*{name}.gz")) or sorted(folder.glob(f"*{name}"))
    if len(found) != 1:
        raise SystemExit(
            f"{folder} must hold one file whose name ends in {name} or {name}.gz; "
            f"it holds {len(found)}"
        )
    content = found[0].read_bytes()
    try:
        if content.startswith(b"\x1f\x8b"):
            content = gzip.decompress(content)
        magic, n_axes = struct.unpack_from("3sB", content)
        shape = struct.unpack_from(f">{n_axes}I", content, 4)
    except (EOFError, OSError, struct.error, zlib.error) as error:
        raise SystemExit(f"{found[0]} is damaged ({error}); download it again") from error
    values = content[4 + 4 * n_axes :]
    if magic != IDX_UNSIGNED_BYTES or len(values) != math.prod(shape):
        raise SystemExit(f"{found[0]} is not a whole IDX file of bytes; download it again")
    return np.frombuffer(values, np.uint8).reshape(shape)


def grey_images(folder: Path, split: str) -> GreyImages:
    """The "train" or "t10k" split of MNIST, Fashion-MNIST or KMNIST, which share one format."""
    pixels = read_idx(folder, f"{split}-images-idx3-ubyte")
    labels = read_idx(folder, f"{split}-labels-idx1-ubyte")
    if labels.ndim != 1 or pixels.shape != (len(labels), 28, 28):
        raise SystemExit(
            f"{folder}: expected n images of 28×28 and n labels, "
            f"got shapes {pixels.shape} and {labels.shape}"
        )
    return GreyImages(torch.tensor(pixels).unsqueeze(1) / 255, torch.tensor(labels).long())


def photographs(
    name: str, folder: Path, split: str, *, augment: bool, side: int, workers: int, download: bool
) -> Photographs:
    """The "train" or "test" split of Food101, SVHN or CIFAR-100, in torchvision's layout."""
    from torchvision import datasets, transforms

    if augment:
        crop = [transforms.RandomResizedCrop(side), transforms.RandomHorizontalFlip()]
    else:
        crop = [transforms.Resize(side * 8 // 7), transforms.CenterCrop(side)]
    scale = [transforms.ToTensor(), transforms.Normalize(IMAGENET_MEAN, IMAGENET_STD)]
    options = {"root": folder, "transform": transforms.Compose(crop + scale), "download": download}
    try:
        if name == "Food101":
            dataset = datasets.Food101(split=split, **options)
            labels = dataset._labels  # The public way would decode every image.
        elif name == "SVHN":
            dataset = datasets.SVHN(split=split, **options)
            labels = dataset.labels
        else:
            dataset = datasets.CIFAR100(train=split == "train", **options)
            labels = dataset.targets
    except RuntimeError as error:
        raise SystemExit(
            f"{name} is missing or damaged in {folder}; add --download to fetch it"
        ) from error
    return Photographs(dataset, torch.tensor(labels).long(), side, workers)
