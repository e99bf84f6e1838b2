"""Scores the example data, from one model and from five, and prints the results."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from credaluq import _scoring, evaluate, learn
from credaluq._cli.pipes import reader_may_leave
from credaluq._example import load_example
from credaluq._set import CredalSet

_CLASSES = (
    *("T-shirt", "trouser", "pullover", "dress", "coat"),
    *("sandal", "shirt", "sneaker", "bag", "boot"),
)
_SHOWN = 4
_ONE_MODEL = {
    "epistemic_log": "how far the plausible models differ",
    "aleatoric_upper_zero_one": "the most that one of them expects to err",
    "least_confidence": "the plain baseline: 1 - the top probability",
}


def _print_table(rows: Sequence[Sequence[str]], alignments: str) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in [rows[0], ["-" * width for width in widths], *rows[1:]]:
        cells = zip(row, alignments, widths, strict=True)
        print(" ", "  ".join(f"{cell:{side}{width}}" for cell, side, width in cells).rstrip())
    print()


def _print_instances(title: str, sets: CredalSet, images: list[int], labels: list[int]) -> None:
    print(title)
    chosen = sets[images]
    epistemic, (lower, upper) = _scoring.epistemic(chosen), _scoring.aleatoric(chosen)
    kept = _scoring.predict_set(chosen)
    rows = [["image", "truth", "epistemic", "aleatoric", "classes not ruled out"]]
    for row, image in enumerate(images):
        names = ", ".join(_CLASSES[index] for index in np.flatnonzero(kept[row]))
        scores = [f"{epistemic[row]:.3f}", f"{lower[row]:.3f} to {upper[row]:.3f}"]
        rows.append([str(image), _CLASSES[labels[image]], *scores, names])
    _print_table(rows, "><>><")


def _print_one_model() -> None:
    data = load_example("one_model")
    region = learn.LikelihoodRegion().fit(data["train_features"], data["train_logits"])
    clothes, digits = (
        region.predict_credal(data[f"{name}_features"], data[f"{name}_logits"])
        for name in ("test", "mnist")
    )
    print(
        "ONE MODEL: cq.learn.LikelihoodRegion().fit(features, logits)\n\n"
        f"One LeNet trained on Fashion-MNIST scores {len(clothes):,} of its test images and "
        f"{len(digits):,} MNIST digits.\nIts region is fitted on "
        f"{len(data['train_logits']):,} training images, without their labels.\n"
    )
    print(
        "How well each measure finds the digits, and the errors on clothes (AUROC; 0.5 is chance)"
    )
    familiar, unfamiliar = (_scoring.score(sets, list(_ONE_MODEL)) for sets in (clothes, digits))
    right = _scoring.predict(clothes) == data["test_labels"]
    rows = [["measure", "digits", "errors", "what it is"]]
    for name, scores in familiar.items():
        pairs = (scores, unfamiliar[name]), (scores[right], scores[~right])
        aurocs = (f"{evaluate.ood_metrics(*pair).auroc:.3f}" for pair in pairs)
        rows.append([name, *aurocs, _ONE_MODEL[name]])
    _print_table(rows, "<>><")


def _print_ensemble() -> None:
    data = load_example()
    clothes = CredalSet(data["test_logits"], logits=True)
    digits = CredalSet(data["mnist_logits"], logits=True)
    familiar, unfamiliar = _scoring.score(clothes), _scoring.score(digits)
    print(
        "AN ENSEMBLE: cq.CredalSet(logits, logits=True)\n\n"
        f"{clothes.n_members} such LeNets score the same images.\n"
    )

    order = np.argsort(familiar["total_upper_log"]).tolist()
    labels = data["test_labels"].tolist()
    _print_instances("Least uncertain clothes (log loss, nats)", clothes, order[:_SHOWN], labels)
    _print_instances("Most uncertain clothes", clothes, order[: -_SHOWN - 1 : -1], labels)

    print("Mean scores, and how well each tells digits from clothes (0.5 is chance)")
    rows = [["measure", "Fashion-MNIST", "MNIST", "AUROC"]]
    for name, scores in familiar.items():
        auroc = evaluate.ood_metrics(scores, unfamiliar[name]).auroc
        rows.append([name, *(f"{x:.3f}" for x in (scores.mean(), unfamiliar[name].mean(), auroc))])
    _print_table(rows, "<>>>")


def main() -> None:
    with reader_may_leave(exit_code=0):
        _print_one_model()
        _print_ensemble()


if __name__ == "__main__":
    main()
