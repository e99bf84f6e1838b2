"""RegionModel around published networks.

    python examples/one_model_pretrained.py text data_full.json
    python examples/one_model_pretrained.py images MNIST_DIR

The text classifier is used as it is. Its training set is not at hand, so the region is fitted on
the input that it is to serve, CLINC150's banking queries; out-of-scope ones are unfamiliar. The
ResNet gets a new last layer for Fashion-MNIST, and digits are unfamiliar.
"""

from __future__ import annotations

import argparse
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import torch
from sklearn.linear_model import LogisticRegression

import credaluq as cq
from credaluq.torch import RegionModel
from image_data import DEBIAN_FASHION_MNIST, IMAGENET_MEAN, IMAGENET_STD, grey_images
from networks import PRETRAINED_RESNET
from one_model_clinc import read_queries
from reporting import positive, publish, table

SENTIMENT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
BANKING = (
    *("transfer", "transactions", "balance", "freeze_account", "pay_bill", "bill_balance"),
    *("bill_due", "interest_rate", "routing", "min_payment", "order_checks", "pin_change"),
    *("report_fraud", "account_blocked", "spending_history"),
)
BATCH = 64
SIDE = 64
PENALTY = 10.0

# The model, and batches to fit on, familiar ones and unfamiliar ones.
Setup = tuple[RegionModel, list[Iterable[Any]]]


def text(options: argparse.Namespace) -> Setup:
    from transformers import AutoModelForSequenceClassification, AutoTokenizer

    tokenizer, queries = AutoTokenizer.from_pretrained(SENTIMENT), read_queries(options.data)

    def batches(split: str, count: int) -> Iterator[Any]:
        pairs = zip(*queries[split], strict=True)
        texts = [query for query, intent in pairs if intent in (*BANKING, "oos")][:count]
        for start in range(0, len(texts), BATCH):
            yield tokenizer(texts[start : start + BATCH], padding=True, return_tensors="pt")

    counts = {"train": options.rows, "test": options.scored, "oos_test": options.scored}
    network = AutoModelForSequenceClassification.from_pretrained(SENTIMENT)
    return RegionModel(network), [batches(*split) for split in counts.items()]


def images(options: argparse.Namespace) -> Setup:
    import timm

    mean, std = (torch.tensor(values)[:, None, None] for values in (IMAGENET_MEAN, IMAGENET_STD))

    def batches(folder: Path, split: str, count: int) -> Iterator[torch.Tensor]:
        for pixels in grey_images(folder, split).pixels[:count].split(BATCH):
            yield (torch.nn.functional.interpolate(pixels, SIDE, mode="bilinear") - mean) / std

    network = timm.create_model(
        f"hf_hub:{PRETRAINED_RESNET}", pretrained=True, num_classes=0
    ).eval()
    with torch.no_grad():
        features = torch.cat([*map(network, batches(options.fashion_mnist, "train", options.rows))])
        labels = grey_images(options.fashion_mnist, "train").labels[: options.rows]
        linear = LogisticRegression(C=1 / PENALTY, max_iter=1000).fit(features.numpy(), labels)
        network.reset_classifier(len(linear.classes_))
        network.fc.weight.copy_(torch.tensor(linear.coef_))
        network.fc.bias.copy_(torch.tensor(linear.intercept_))
    return RegionModel(network, penalty=PENALTY), [
        batches(options.fashion_mnist, "train", options.rows),
        batches(options.fashion_mnist, "t10k", options.scored),
        batches(options.data, "t10k", options.scored),
    ]


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    setups, add = {"text": text, "images": images}, parser.add_argument
    add("kind", choices=setups)
    add("data", type=Path, help="CLINC150's data_full.json, or a folder with MNIST's t10k files")
    add("--fashion-mnist", type=Path, default=DEBIAN_FASHION_MNIST, help="its four IDX files")
    add("--rows", type=positive, default=2000, help="the most inputs to fit on")
    add("--scored", type=positive, default=450, help="familiar inputs, and as many others")
    add("--out", type=Path, default=Path("runs/pretrained"), help="where the results go")
    options = parser.parse_args(arguments)
    model, (training, *scored) = setups[options.kind](options)

    model.fit(training, progress=True)
    familiar, unfamiliar = (model.predict_credal(batches) for batches in scored)

    print(f"{familiar}, whose classes are {familiar.classes}")
    first, second = (
        cq.score(sets, ["least_confidence", "epistemic_log"]) for sets in (familiar, unfamiliar)
    )
    rows = [
        [name, f"{cq.evaluate.ood_metrics(first[name], second[name]).auroc:.3f}"] for name in first
    ]
    publish(
        [table(type(model.model).__name__, ["score", "AUROC"], rows)], options.out / options.kind
    )


if __name__ == "__main__":
    main()
