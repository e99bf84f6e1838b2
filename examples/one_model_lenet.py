"""One LeNet with its likelihood region, beside the plain scores and an ensemble of five.

    python examples/one_model_lenet.py --mnist DIR --kmnist DIR

The networks are those of ood_and_rejection.py, and are trained only if --cache lacks them.
"""

from __future__ import annotations

import argparse
from pathlib import Path

import numpy as np
import torch

import credaluq as cq
from image_data import DEBIAN_FASHION_MNIST, Images, grey_images
from networks import Recipe, lenet, logits_of, trained_member
from one_model_tables import (
    Outputs,
    aurocs,
    comparison,
    ensemble_scores,
    likelihood_table,
    lost_likelihood,
    region_scores,
)
from reporting import positive, publish

NETWORKS = 5
EXAMPLE_UNITS = 32
EXAMPLE_ROWS = {"train": 2000, "test": 1000, "MNIST": 1000}


@torch.no_grad()
def outputs_of(network: torch.nn.Sequential, images: Images) -> Outputs:
    features = logits_of(network[:-1], images, "cpu")
    return Outputs(features.numpy(), network[-1](features).numpy())


def write_example(path: Path, outputs: dict[str, Outputs], labels: np.ndarray) -> None:
    """The package's small example: the first hidden units that are in use, coarsely rounded."""
    units = np.flatnonzero(outputs["train"].features.var(axis=0) > 1e-3)[:EXAMPLE_UNITS]
    arrays = {"test_labels": labels[: EXAMPLE_ROWS["test"]].astype(np.uint8)}
    for name, count in EXAMPLE_ROWS.items():
        features, logits = outputs[name]
        for kind, values in {"features": features[:count, units], "logits": logits[:count]}.items():
            arrays[f"{name.lower()}_{kind}"] = (np.round(values * 32) / 32).astype(np.float16)
    np.savez_compressed(path, **arrays)


def parse(arguments: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--fashion-mnist", type=Path, default=DEBIAN_FASHION_MNIST, help="its four IDX files")
    add("--mnist", type=Path, required=True, help="a folder with MNIST's two t10k IDX files")
    add("--kmnist", type=Path, help="a folder with KMNIST's two t10k IDX files")
    add("--epochs", type=positive, default=5, help="passes over the training set")
    add("--cache", type=Path, default=Path("runs/members"), help="where networks are kept")
    add("--out", type=Path, default=Path("runs/one-lenet"), help="where the results go")
    add("--example", type=Path, help='also write the data of load_example("one_model") here')
    return parser.parse_args(arguments)


def main(arguments: list[str] | None = None) -> None:
    options = parse(arguments)
    folders = {"test": options.fashion_mnist, "MNIST": options.mnist, "KMNIST": options.kmnist}
    scored = {name: grey_images(folder, "t10k") for name, folder in folders.items() if folder}
    training, labels = grey_images(options.fashion_mnist, "train"), scored["test"].labels.numpy()
    recipe = Recipe("lenet", lenet, options.epochs, 256, 1e-3)

    runs, losses, members = [], [], {name: [] for name in scored}
    for seed in range(NETWORKS):
        network = trained_member(recipe, seed, training, cache=options.cache)
        train = outputs_of(network, training)
        outputs = {name: outputs_of(network, images) for name, images in scored.items()}
        region = cq.learn.LikelihoodRegion().fit(*train)
        scores = {name: region_scores(region, each) for name, each in outputs.items()}
        runs.append(aurocs(scores, outputs["test"].logits.argmax(axis=1) == labels))
        losses.append(lost_likelihood(region, train, training.labels.numpy(), outputs["test"]))
        for name, each in outputs.items():
            members[name].append(each.logits)
        if seed == 0 and options.example:
            write_example(options.example, {"train": train, **outputs}, labels)

    sets = {name: cq.CredalSet(logits, logits=True) for name, logits in members.items()}
    scores = {name: ensemble_scores(each) for name, each in sets.items()}
    runs.append(aurocs(scores, cq.predict(sets["test"]) == labels))
    tables = [
        comparison("One LeNet", list(scored)[1:], runs),
        likelihood_table("One LeNet", region.alpha, losses),
    ]
    publish(tables, options.out)


if __name__ == "__main__":
    main()
