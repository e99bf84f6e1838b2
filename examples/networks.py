"""Train one member of an ensemble, and keep its weights and logits on disk."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import nn
from tqdm import tqdm

from image_data import Images

PRETRAINED_RESNET = "timm/resnet18.a1_in1k"


@dataclass(frozen=True)
class Recipe:
    """How a member is trained: Adam with cosine decay by the epoch, from `build(n_classes)`."""

    name: str
    build: Callable[[int], nn.Module]
    epochs: int
    batch_size: int
    learning_rate: float

    def key(self) -> str:
        return f"{self.name}-e{self.epochs}-b{self.batch_size}-lr{self.learning_rate:g}-by-epoch"


def lenet(n_classes: int) -> nn.Module:
    # ReLU commutes with max-pooling, and has a quarter of the work after it.
    return nn.Sequential(
        *(nn.Conv2d(1, 20, 5), nn.MaxPool2d(2), nn.ReLU()),
        *(nn.Conv2d(20, 50, 5), nn.MaxPool2d(2), nn.ReLU()),
        *(nn.Flatten(), nn.Linear(800, 500), nn.ReLU(), nn.Linear(500, n_classes)),
    )


def resnet18(n_classes: int, *, weights: str) -> nn.Module:
    """ResNet-18 with a new last layer, from a safetensors file or a Hugging Face model's name."""
    from safetensors.torch import load_file
    from torchvision import models

    if not weights.endswith(".safetensors"):
        from huggingface_hub import hf_hub_download

        weights = hf_hub_download(weights, "model.safetensors")
    network = models.resnet18()
    network.load_state_dict(load_file(weights))
    network.fc = nn.Linear(network.fc.in_features, n_classes)
    return network


def train(network: nn.Module, recipe: Recipe, images: Images, device: str, title: str) -> None:
    steps = recipe.epochs * math.ceil(len(images.labels) / recipe.batch_size)
    optimiser = torch.optim.Adam(network.parameters(), recipe.learning_rate)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, recipe.epochs)
    network.train()
    with tqdm(total=steps, desc=title, unit="batch", leave=False) as bar:
        for _ in range(recipe.epochs):
            for pixels, labels in images.batches(recipe.batch_size, shuffle=True):
                loss = nn.functional.cross_entropy(network(pixels.to(device)), labels.to(device))
                optimiser.zero_grad()
                loss.backward()
                optimiser.step()
                bar.update()
            schedule.step()


@torch.inference_mode()
def logits_of(network: nn.Module, images: Images, device: str) -> torch.Tensor:
    network.eval()
    return torch.cat([network(pixels.to(device)).cpu() for pixels, _ in images.batches(256)])


def save(value: object, path: Path) -> None:
    """Write under another name first, so that an interrupted run leaves no half of a file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(".partial")
    torch.save(value, partial)
    partial.replace(path)


def _member_folder(recipe: Recipe, seed: int, training: Images, cache: Path) -> Path:
    """It names the recipe and the data, so that a change to either never meets a stale file."""
    return cache / f"{recipe.key()}-{training.fingerprint()}" / f"seed-{seed}"


def trained_member(
    recipe: Recipe, seed: int, training: Images, *, cache: Path, device: str = "cpu"
) -> nn.Module:
    """One member, from `cache` or else trained and put there."""
    torch.manual_seed(seed)
    network = recipe.build(int(training.labels.max()) + 1)
    network.to(device, memory_format=torch.channels_last)
    weights = _member_folder(recipe, seed, training, cache) / "weights.pt"
    if weights.exists():
        network.load_state_dict(torch.load(weights, device, weights_only=True))
    else:
        train(network, recipe, training, device, f"seed {seed}")
        save(network.state_dict(), weights)
    return network


def member_logits(
    recipe: Recipe,
    seed: int,
    training: Images,
    scored: Mapping[str, Images],
    *,
    cache: Path,
    device: str = "cpu",
) -> dict[str, np.ndarray]:
    """One member's (n, K) logits on each data set of `scored`, computed if `cache` lacks them."""
    folder = _member_folder(recipe, seed, training, cache)
    paths = {name: folder / f"logits-{images.fingerprint()}.pt" for name, images in scored.items()}
    if missing := [name for name, path in paths.items() if not path.exists()]:
        network = trained_member(recipe, seed, training, cache=cache, device=device)
        for name in missing:
            save(logits_of(network, scored[name], device), paths[name])
    return {name: torch.load(path, weights_only=True).numpy() for name, path in paths.items()}
