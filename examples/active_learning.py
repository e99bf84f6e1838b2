"""Active learning with ten small MLPs: which epistemic measure picks the most useful labels?

    python examples/active_learning.py

Each finished run is kept under --cache, so an interrupted experiment resumes.
"""

from __future__ import annotations

import argparse
import json
import math
from dataclasses import astuple, dataclass
from itertools import islice, product
from pathlib import Path

import numpy as np
import torch
from torch import nn
from tqdm import tqdm

import credaluq as cq
from credaluq import plot
from image_data import DEBIAN_FASHION_MNIST, GreyImages, grey_images
from reporting import PAPER_MEASURES, positive, publish, save_picture, spread, table


@dataclass(frozen=True)
class Strategy:
    measure: str
    convex: bool = False
    temperature: float = 0.0


PAPER_STRATEGIES = {title: Strategy(measure) for title, measure in PAPER_MEASURES.items()}
# Of the paper's measures, only zero-one differs between the hull and its members.
VARIATIONS = {
    "zero-one, hull": Strategy("epistemic_zero_one", convex=True),
    "log, temperature 1": Strategy("epistemic_log", temperature=1.0),
    "Brier, temperature 1": Strategy("epistemic_brier", temperature=1.0),
}
STRATEGIES = {**PAPER_STRATEGIES, **VARIATIONS, "random": Strategy("random")}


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
    learning_rate: float = 3e-3

    def fit(self, pixels: torch.Tensor, labels: np.ndarray) -> None:
        rng = torch.Generator().manual_seed(self.seed)
        targets = torch.from_numpy(labels)
        self.weights = [
            *self._layer(pixels.shape[1], self.hidden, rng),
            *self._layer(self.hidden, self.n_classes, rng),
        ]
        optimiser = torch.optim.Adam(self.weights, self.learning_rate, fused=True)
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, self.steps)
        for _ in range(self.steps):
            rows = torch.randint(len(pixels), (self.n_members, self.batch_size), generator=rng)
            logits = self._logits(nn.functional.embedding(rows, pixels))
            mean_loss = nn.functional.cross_entropy(logits.flatten(0, 1), targets[rows].flatten())
            optimiser.zero_grad()
            (mean_loss * self.n_members).backward()
            optimiser.step()
            schedule.step()

    @torch.no_grad()
    def predict_credal(self, pixels: torch.Tensor) -> cq.CredalSet:
        blocks = [self._logits(x.expand(self.n_members, -1, -1)) for x in pixels.split(512)]
        return cq.CredalSet(torch.cat(blocks, 1), logits=True, member_axis=0, convex=self.convex)

    def _layer(self, inputs: int, outputs: int, rng: torch.Generator) -> list[torch.Tensor]:
        """A weight and a bias per member, drawn as `nn.Linear` draws them."""
        bound = 1 / math.sqrt(inputs)
        empty = [torch.empty(self.n_members, rows, outputs) for rows in (inputs, 1)]
        return [part.uniform_(-bound, bound, generator=rng).requires_grad_() for part in empty]

    def _logits(self, pixels: torch.Tensor) -> torch.Tensor:
        """(members, n, pixels) to (members, n, classes)."""
        first, first_bias, second, second_bias = self.weights
        return torch.baddbmm(second_bias, torch.baddbmm(first_bias, pixels, first).relu(), second)


def learning_curve(
    strategy: str, seed: int, training: GreyImages, test: GreyImages, options: argparse.Namespace
) -> list[float]:
    """Test accuracy after each round. One seed gives every strategy the same pool and start."""
    measure, convex, temperature = astuple(STRATEGIES[strategy])
    learner = MLPEnsemble(int(training.labels.max()) + 1, seed, convex, options.steps)
    budget = (options.pool, options.batch, options.rounds)
    settings = (measure, *astuple(learner), *budget, temperature)
    data = f"{training.fingerprint()}-{test.fingerprint()}"
    path = options.cache / data / f"{'-'.join(map(str, settings))}.json"
    if path.exists():
        return json.loads(path.read_text())

    pool = np.random.default_rng(seed).permutation(len(training.labels))[: options.pool]
    pixels = training.pixels[pool].flatten(1)
    centre = pixels.mean(0)
    test_pixels = test.pixels.flatten(1) - centre
    rounds = cq.active.run(
        learner,
        pixels - centre,
        training.labels[pool],
        measure=measure,
        initial=options.batch,
        batch=options.batch,
        temperature=temperature,
        seed=seed,
    )
    accuracies = [
        float(np.mean(cq.predict(step.learner.predict_credal(test_pixels)) == test.labels.numpy()))
        for step in tqdm(islice(rounds, options.rounds), strategy, options.rounds, leave=False)
    ]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.with_suffix(".partial").write_text(json.dumps(accuracies))
    path.with_suffix(".partial").replace(path)
    return accuracies


def summary(sizes: np.ndarray, curves: dict[str, np.ndarray]) -> str:
    """Runs that share a seed share their start, so the lead over random is taken seed by seed."""
    shown = sorted({len(sizes) * quarters // 4 - 1 for quarters in (1, 2, 4)} - {-1})
    header = ["strategy", *(f"{sizes[i]:,} labels" for i in shown)]
    header += ["mean of all rounds", "that mean minus random's", "seeds ahead of random"]
    rows = []
    for name, runs in curves.items():
        lead = (runs - curves["random"]).mean(axis=1)
        cells = [spread(100 * values, 1) for values in (*runs[:, shown].T, runs.mean(axis=1))]
        against = [spread(100 * lead, 1), f"{np.sum(lead > 0)} of {len(lead)}"]
        rows.append([name, *cells, *(["", ""] if name == "random" else against)])
    return table("Test accuracy in percent", header, rows)


def parse(arguments: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__.splitlines()[0], formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add = parser.add_argument
    add("--data", type=Path, default=DEBIAN_FASHION_MNIST, help="a folder of MNIST-like IDX files")
    add("--seeds", type=positive, default=5, help="independent runs of each strategy")
    add("--pool", type=positive, default=20_000, help="training images to choose from")
    add("--batch", type=positive, default=50, help="labels at the start, and added each round")
    add("--rounds", type=positive, default=20, help="fits in each run")
    add("--steps", type=positive, default=200, help="gradient steps in each fit")
    add("--cache", type=Path, default=Path("runs/curves"), help="where finished runs are kept")
    add("--out", type=Path, default=Path("runs/active"), help="where the results go")
    return parser.parse_args(arguments)


def main(arguments: list[str] | None = None) -> None:
    options = parse(arguments)
    training, test = (grey_images(options.data, split) for split in ("train", "t10k"))
    sizes = options.batch * np.arange(1, options.rounds + 1)
    if sizes[-1] > (pool := min(options.pool, len(training.labels))):
        raise SystemExit(f"{sizes[-1]} labels are more than the pool of {pool}; lower --rounds")

    runs: dict[str, list[list[float]]] = {strategy: [] for strategy in STRATEGIES}
    for seed, strategy in tqdm(list(product(range(options.seeds), STRATEGIES)), unit="run"):
        runs[strategy].append(learning_curve(strategy, seed, training, test, options))
    curves = {strategy: np.array(accuracies) for strategy, accuracies in runs.items()}

    ax = plot.learning_curves(
        sizes, {name: c for name, c in curves.items() if name not in VARIATIONS}
    )
    save_picture(ax.figure, options.out / "active-learning.png")
    publish([summary(sizes, curves)], options.out)


if __name__ == "__main__":
    main()
