"""One boosted model on 100 pixels of Fashion-MNIST, and two classes that it never saw.

    python examples/one_model_boosted.py

Each of five runs holds out another pair of classes, so that each class is unfamiliar once.
"""

from __future__ import annotations

import argparse
from pathlib import Path

import numpy as np
from scipy import special
from sklearn.ensemble import HistGradientBoostingClassifier

from credaluq.sklearn import CredalClassifier, RegionClassifier
from image_data import DEBIAN_FASHION_MNIST, read_idx
from one_model_tables import Scores, aurocs, comparison, ensemble_scores, scores_of
from reporting import positive, publish, table

PIXELS = 100
PAIRS = {
    "T-shirt, trouser": (0, 1),
    "pullover, dress": (2, 3),
    "coat, sandal": (4, 5),
    "shirt, sneaker": (6, 7),
    "bag, boot": (8, 9),
}


def some_pixels(folder: Path, split: str, count: int) -> tuple[np.ndarray, np.ndarray]:
    images = read_idx(folder, f"{split}-images-idx3-ubyte")[:count]
    chosen = np.random.default_rng(0).choice(images[0].size, PIXELS, replace=False)
    labels = read_idx(folder, f"{split}-labels-idx1-ubyte")[:count]
    return images.reshape(len(images), -1)[:, chosen] / 255, labels


def one_model_scores(model: RegionClassifier, X: np.ndarray) -> Scores:
    sets = model.predict_credal(X)
    # The last K members each raise one class, and their log-odds say by how much.
    raised = sets.probabilities()[:, sets.n_classes :].diagonal(axis1=1, axis2=2)
    up = special.logit(raised) - special.logit(sets.mean())
    return scores_of(sets, model.estimator_.decision_function(X), up)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--fashion-mnist", type=Path, default=DEBIAN_FASHION_MNIST, help="its four IDX files")
    add("--rows", type=positive, default=10_000, help="training images, before two classes leave")
    add("--rounds", type=positive, default=30, help="of boosting")
    add("--out", type=Path, default=Path("runs/one-boosted"), help="where the results go")
    options = parser.parse_args(arguments)
    X, y = some_pixels(options.fashion_mnist, "train", options.rows)
    X_test, y_test = some_pixels(options.fashion_mnist, "t10k", 10_000)
    boosted = HistGradientBoostingClassifier(
        max_iter=options.rounds, max_leaf_nodes=15, max_bins=32, learning_rate=0.2, random_state=0
    )

    runs = []
    for pair in PAIRS.values():
        known, new = ~np.isin(y, pair), np.isin(y_test, pair)
        rows = {"test": X_test[~new], "held out": X_test[new]}
        one = RegionClassifier(boosted).fit(X[known], y[known])
        five = CredalClassifier(boosted, n_members=5, random_state=0).fit(X[known], y[known])
        ours = {name: one_model_scores(one, each) for name, each in rows.items()}
        theirs = {name: ensemble_scores(five.predict_credal(each)) for name, each in rows.items()}
        right = [model.predict(rows["test"]) == y_test[~new] for model in (one, five)]
        runs.append(aurocs(ours, right[0]) | aurocs(theirs, right[1]))

    by_pair = [[name, *(f"{run[name][0]:.3f}" for run in runs)] for name in runs[0]]
    tables = [
        comparison("One boosted model", ["held-out classes"], runs),
        table("Each held-out pair: AUROC", ["score", *PAIRS], by_pair),
    ]
    publish(tables, options.out)


if __name__ == "__main__":
    main()
