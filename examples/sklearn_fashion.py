"""How well a forest trained on Fashion-MNIST detects MNIST: raw trees against the defaults.

Usage: python examples/sklearn_fashion.py FASHION_DIR MNIST_IMAGES [N_SEEDS]

FASHION_DIR holds Fashion-MNIST's four gzipped IDX files, and MNIST_IMAGES is MNIST's
t10k-images-idx3-ubyte.gz.
"""

import gzip
import sys
import warnings
from pathlib import Path

import numpy as np
from sklearn.ensemble import RandomForestClassifier

import credaluq as cq
from credaluq.sklearn import predict_credal

SETTINGS = {
    "raw trees": {"n_members": None, "pseudo_count": 0},
    "pseudo-count alone": {"n_members": None},
    "groups alone": {"pseudo_count": 0},
    "defaults": {},
}


def read_idx(path):
    content = gzip.decompress(Path(path).read_bytes())
    shape = np.frombuffer(content, ">u4", count=content[3], offset=4)
    values = np.frombuffer(content, np.uint8, offset=4 + shape.nbytes)
    return values.reshape(shape[0], -1) if len(shape) > 1 else values


def main(fashion, mnist, n_seeds=5):
    X = read_idx(Path(fashion, "train-images-idx3-ubyte.gz"))[:5000]
    y = read_idx(Path(fashion, "train-labels-idx1-ubyte.gz"))[:5000]
    X_test = read_idx(Path(fashion, "t10k-images-idx3-ubyte.gz"))
    y_test = read_idx(Path(fashion, "t10k-labels-idx1-ubyte.gz"))
    X_other = read_idx(mnist)

    figures = {name: [] for name in [*SETTINGS, "max softmax"]}
    for seed in range(int(n_seeds)):
        forest = RandomForestClassifier(random_state=seed).fit(X, y)
        for name, arguments in SETTINGS.items():
            known, other = (predict_credal(forest, rows, **arguments) for rows in (X_test, X_other))
            # Without a pseudo-count, infinite scores are expected.
            with warnings.catch_warnings(action="ignore", category=cq.CredalWarning):
                auroc = cq.evaluate.ood_metrics(cq.epistemic(known), cq.epistemic(other)).auroc
            accuracy = np.mean(forest.classes_[cq.predict(known)] == y_test)
            shift = np.abs(known.mean() - forest.predict_proba(X_test)).max(axis=1).mean()
            figures[name].append((auroc, accuracy, shift))
        doubt = (1 - forest.predict_proba(rows).max(axis=1) for rows in (X_test, X_other))
        auroc = cq.evaluate.ood_metrics(*doubt).auroc
        figures["max softmax"].append((auroc, forest.score(X_test, y_test), 0))

    print(f"{'':20}{'AUROC':>15}{'accuracy':>15}{'shift of mean':>15}")
    for name, runs in figures.items():
        cells = (f"{column.mean():.3f} ± {column.std():.3f}" for column in np.transpose(runs))
        print(f"{name:20}" + "".join(f"{cell:>15}" for cell in cells))


if __name__ == "__main__":
    if len(sys.argv) not in (3, 4):
        sys.exit(__doc__)
    main(*sys.argv[1:])
