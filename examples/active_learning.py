"""Active learning with ten small MLPs: which way of choosing picks the most useful labels?

    python examples/active_learning.py --mnist DIR --kmnist DIR --digits --cifar10 FILE

Each finished run is kept under --cache, so an interrupted experiment resumes.
"""

from __future__ import annotations

import argparse
import json
from dataclasses import astuple, dataclass
from functools import cache, partial
from itertools import islice
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from tqdm import tqdm

import credaluq as cq
import pools
from credaluq import plot
from image_data import DEBIAN_FASHION_MNIST
from mlp_ensemble import MLPEnsemble
from reporting import PAPER_MEASURES, positive, publish, save_picture, spread, table

# Each strategy's test accuracy, as (seeds, rounds).
Curves = dict[str, np.ndarray]


@dataclass(frozen=True)
class Strategy:
    measure: str
    diverse: bool = False
    temperature: float = 0.0
    convex: bool = False


EVERYWHERE = {
    "random": Strategy("random"),
    "Brier": Strategy("epistemic_brier"),
    "Brier, diverse": Strategy("epistemic_brier", diverse=True),
    "log, diverse": Strategy("epistemic_log", diverse=True),
    "max softmax": Strategy("least_confidence"),
    "margin": Strategy("margin"),
    "margin, diverse": Strategy("margin", diverse=True),
}
STRATEGIES = {
    **EVERYWHERE,
    **{title: Strategy(measure) for title, measure in PAPER_MEASURES.items()},
    # Of the paper's measures, only zero-one differs between the hull and its members.
    "zero-one, hull": Strategy("epistemic_zero_one", convex=True),
    "Brier, temperature 1": Strategy("epistemic_brier", temperature=1.0),
}
DRAWN = ("random", "Brier", "Brier, diverse", "margin")


def learning_curves(
    source: pools.Source, strategies: list[str], seed: int, options: argparse.Namespace
) -> list[list[float]]:
    """Test accuracy after each round. One seed gives every strategy the same pool and start."""
    split = cache(partial(source.split, seed, options.pool, options.components))
    batch = options.batch or source.batch
    curves = []
    for strategy in (STRATEGIES[name] for name in strategies):
        n_classes = int(source.rows.labels.max()) + 1
        learner = MLPEnsemble(n_classes, seed, strategy.convex, options.steps)
        budget = (options.pool, options.components, batch, options.rounds)
        settings = "-".join(map(str, (*astuple(strategy), *astuple(learner), *budget)))
        path = options.cache / source.fingerprint / f"{settings}.json"
        if not path.exists():
            curve = accuracies(learner, strategy, *split(), batch, options.rounds)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.with_suffix(".partial").write_text(json.dumps(curve))
            path.with_suffix(".partial").replace(path)
        curves.append(json.loads(path.read_text()))
    return curves


def accuracies(
    learner: MLPEnsemble,
    strategy: Strategy,
    pool: pools.Labelled,
    test: pools.Labelled,
    batch: int,
    n_rounds: int,
) -> list[float]:
    rounds = cq.active.run(
        learner,
        pool.features,
        pool.labels,
        measure=strategy.measure,
        initial=batch,
        batch=batch,
        diverse=strategy.diverse,
        temperature=strategy.temperature,
        seed=learner.seed,
    )
    return [
        float(np.mean(cq.predict(step.learner.predict_credal(test.features)) == test.labels))
        for step in islice(rounds, n_rounds)
    ]


def leads(results: dict[str, Curves]) -> str:
    """Runs that share a seed share their start, so the lead over random is taken seed by seed."""

    def cell(curves: Curves, name: str) -> str:
        if name not in curves:
            return ""
        lead = (curves[name] - curves["random"]).mean(axis=1)
        return f"{spread(100 * lead, 1, signed=True)} ({np.sum(lead > 0)})"

    rows = [
        [name, *(cell(curves, name) for curves in results.values())]
        for name in STRATEGIES
        if name != "random" and any(name in curves for curves in results.values())
    ]
    title = "Points of accuracy over random choice, as the mean of all rounds (seeds ahead)"
    return table(title, ["strategy", *results], rows)


def last_rounds(results: dict[str, Curves], sizes: dict[str, np.ndarray]) -> str:
    header = ["strategy", *(f"{data}, {sizes[data][-1]:,} labels" for data in results)]
    rows = [
        [name, *(spread(100 * curves[name][:, -1], 1) for curves in results.values())]
        for name in EVERYWHERE
        if all(name in curves for curves in results.values())
    ]
    return table("Test accuracy in percent after the last round", header, rows)


def draw(results: dict[str, Curves], sizes: dict[str, np.ndarray], path: Path) -> None:
    shown = list(results)[:2]
    figure, axes = plt.subplots(
        1, len(shown), figsize=(5 * len(shown), 3.8), squeeze=False, layout="constrained"
    )
    for ax, data in zip(axes.flat, shown, strict=True):
        drawn = {name: runs for name, runs in results[data].items() if name in DRAWN}
        plot.learning_curves(sizes[data], drawn, ax=ax).set_title(data)
    save_picture(figure, path)


def sources(options: argparse.Namespace) -> dict[str, pools.Source]:
    found = {"Fashion-MNIST": pools.training_and_test_images(options.fashion_mnist)}
    for name, folder in {"MNIST": options.mnist, "KMNIST": options.kmnist}.items():
        if folder is not None:
            found[name] = pools.test_images_alone(folder)
    if options.digits:
        found["digits"] = pools.digits()
    if options.cifar10 is not None:
        found["CIFAR-10 features"] = pools.logits_as_features(options.cifar10)
    return found


def parse(arguments: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__.splitlines()[0], formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add = parser.add_argument
    add("--fashion-mnist", "--data", type=Path, default=DEBIAN_FASHION_MNIST, help="four IDX files")
    add("--mnist", type=Path, help="a folder with MNIST's two t10k IDX files")
    add("--kmnist", type=Path, help="a folder with KMNIST's two t10k IDX files")
    add("--digits", action="store_true", help="add scikit-learn's digits")
    add("--cifar10", type=Path, help="an .npz file with a model's logits, and labels")
    add("--only", nargs="+", choices=STRATEGIES, help="run only these strategies, and random")
    add("--seeds", type=positive, default=5, help="independent runs of each strategy")
    add("--first-seed", type=int, default=0, help="try out settings on other seeds than you report")
    add("--pool", type=positive, default=5000, help="instances to choose from, at most")
    add("--components", type=positive, default=50, help="principal components that the MLPs see")
    add("--batch", type=positive, help="labels in each round, if not 50, or 10 for the digits")
    add("--rounds", type=positive, default=20, help="fits in each run")
    add("--steps", type=positive, default=100, help="gradient steps in each fit")
    add("--cache", type=Path, default=Path("runs/curves"), help="where finished runs are kept")
    add("--out", type=Path, default=Path("runs/active"), help="where the results go")
    return parser.parse_args(arguments)


def main(arguments: list[str] | None = None) -> None:
    options = parse(arguments)
    data_sets, sizes, results = sources(options), {}, {}
    for data, source in data_sets.items():
        sizes[data] = (options.batch or source.batch) * np.arange(1, options.rounds + 1)
        if (labels := sizes[data][-1]) > (pool := source.pool_size(options.pool)):
            raise SystemExit(
                f"{labels} labels are more than {data}'s pool of {pool}; lower --rounds"
            )

    for data, source in data_sets.items():
        usual = STRATEGIES if data == "MNIST" else EVERYWHERE  # The paper's code runs on MNIST.
        names = [name for name in STRATEGIES if name in ("random", *(options.only or usual))]
        seeds = tqdm(range(options.first_seed, options.first_seed + options.seeds), data)
        runs = np.array([learning_curves(source, names, seed, options) for seed in seeds])
        results[data] = dict(zip(names, runs.swapaxes(0, 1), strict=True))

    draw(results, sizes, options.out / "active-learning.png")
    publish([leads(results), last_rounds(results, sizes)], options.out)


if __name__ == "__main__":
    main()
