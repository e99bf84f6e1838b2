"""The learner of `active_learning.py`."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import nn

import credaluq as cq


@dataclass
class MLPEnsemble:
    """MLPs with one hidden layer, trained side by side as one batched product.

    Each member has its own initial weights and its own mini-batches. Adam treats every weight
    alone, so this is the same as training them one after another.
    """

    n_classes: int
    seed: int
    convex: bool
    steps: int
    n_members: int = 10
    hidden: int = 64
    batch_size: int = 50
    learning_rate: float = 1e-2

    def fit(self, features: torch.Tensor, labels: np.ndarray) -> None:
        rng = torch.Generator().manual_seed(self.seed)
        targets = torch.from_numpy(labels)
        self.weights = [
            *self._layer(features.shape[1], self.hidden, rng),
            *self._layer(self.hidden, self.n_classes, rng),
        ]
        fused = torch.__version__ >= "2.4"  # Earlier ones fuse on GPUs alone.
        optimiser = torch.optim.Adam(self.weights, self.learning_rate, fused=fused)
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, self.steps)
        for _ in range(self.steps):
            rows = torch.randint(len(features), (self.n_members, self.batch_size), generator=rng)
            logits = self._logits(nn.functional.embedding(rows, features))
            mean_loss = nn.functional.cross_entropy(logits.flatten(0, 1), targets[rows].flatten())
            optimiser.zero_grad()
            (mean_loss * self.n_members).backward()
            optimiser.step()
            schedule.step()

    @torch.no_grad()
    def predict_credal(self, features: torch.Tensor) -> cq.CredalSet:
        logits = self._logits(features.expand(self.n_members, -1, -1))
        return cq.CredalSet(logits, logits=True, member_axis=0, convex=self.convex)

    def _layer(self, inputs: int, outputs: int, rng: torch.Generator) -> list[torch.Tensor]:
        """A weight and a bias per member, drawn as `nn.Linear` draws them."""
        bound = 1 / math.sqrt(inputs)
        empty = [torch.empty(self.n_members, rows, outputs) for rows in (inputs, 1)]
        return [part.uniform_(-bound, bound, generator=rng).requires_grad_() for part in empty]

    def _logits(self, features: torch.Tensor) -> torch.Tensor:
        """(members, n, features) to (members, n, classes)."""
        first, first_bias, second, second_bias = self.weights
        return torch.baddbmm(second_bias, torch.baddbmm(first_bias, features, first).relu(), second)
