"""Logistic regression on MiniLM's embeddings of CLINC150, against its out-of-scope queries.

    python examples/one_model_clinc.py data_full.json

The data are by Larson and others. The embeddings are kept under --cache. Every choice is made on
the validation split.
"""

from __future__ import annotations

import argparse
import gzip
import json
import zlib
from itertools import product
from pathlib import Path

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression

import credaluq as cq
from credaluq.sklearn import CredalClassifier
from networks import save
from one_model_tables import (
    Outputs,
    aurocs,
    comparison,
    ensemble_scores,
    likelihood_table,
    lost_likelihood,
    region_scores,
)
from reporting import publish, table

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
SPLITS = ("train", "val", "oos_val", "test", "oos_test")
CS = (1, 10, 100)
ALPHAS = (0.6, 0.15, 0.01)


def read_queries(path: Path) -> dict[str, tuple[list[str], list[str]]]:
    """Each split's queries and their intents. The file may be gzipped."""
    content = path.read_bytes()
    splits = json.loads(gzip.decompress(content) if content.startswith(b"\x1f\x8b") else content)
    return {name: tuple(map(list, zip(*splits[name], strict=True))) for name in SPLITS}


@torch.no_grad()
def embedded(texts: list[str], cache: Path) -> np.ndarray:
    """The mean over each text's tokens, at unit length."""
    path = cache / f"{zlib.crc32(json.dumps([ENCODER, texts]).encode()):08x}.pt"
    if not path.exists():
        from transformers import AutoModel, AutoTokenizer

        tokenizer, encoder = (kind.from_pretrained(ENCODER) for kind in (AutoTokenizer, AutoModel))
        vectors = torch.empty(len(texts), encoder.config.hidden_size)
        # Texts of like length need little padding.
        for rows in torch.tensor(list(map(len, texts))).argsort(stable=True).split(128):
            batch = tokenizer([texts[row] for row in rows], padding=True, return_tensors="pt")
            tokens = encoder(**batch).last_hidden_state * batch["attention_mask"][..., None]
            vectors[rows] = torch.nn.functional.normalize(tokens.sum(dim=1))
        save(vectors, path)
    return torch.load(path, weights_only=True).numpy()


class Experiment:
    """A model for each C, and a region for each C and α."""

    def __init__(self, features: dict[str, np.ndarray], labels: np.ndarray) -> None:
        self.features = features
        self.models = {
            C: LogisticRegression(C=C, max_iter=1000).fit(features["train"], labels) for C in CS
        }
        self.regions = {
            (C, alpha): cq.learn.LikelihoodRegion(alpha, penalty=1 / C).fit(*self.on("train", C))
            for C, alpha in product(CS, ALPHAS)
        }

    def on(self, split: str, C: float) -> Outputs:
        return Outputs(self.features[split], self.models[C].decision_function(self.features[split]))

    def detection(self, split: str, C: float, alpha: float) -> dict[str, float]:
        """Each score's AUROC, for this split against its out-of-scope queries."""
        known, other = (
            region_scores(self.regions[C, alpha], self.on(name, C), cq.DEFAULT_MEASURES)
            for name in (split, f"oos_{split}")
        )
        return {name: cq.evaluate.ood_metrics(known[name], other[name]).auroc for name in known}

    def tuned(self) -> str:
        """Each score at its best settings on the validation split.

        Ours are `epistemic_log`, the best of all measures, and `epistemic_log` at the default α.
        """
        trials = {settings: self.detection("val", *settings) for settings in self.regions}
        names = list(next(iter(trials.values())))
        best = {name: max(trials, key=lambda each: trials[each][name]) for name in names}
        ours = max(
            (f"`{name}`" for name in cq.DEFAULT_MEASURES), key=lambda name: trials[best[name]][name]
        )
        usual = max(((C, 0.15) for C in CS), key=lambda each: trials[each]["`epistemic_log`"])
        chosen = [(name, best[name]) for name in (*names[:3], "`epistemic_log`", ours)]
        rows = []
        for name, (C, alpha) in dict.fromkeys([*chosen, ("`epistemic_log`", usual)]):
            figures = trials[C, alpha][name], self.detection("test", C, alpha)[name]
            level = str(alpha) if name.startswith("`") else ""
            rows.append([name, str(C), level, *(f"{figure:.3f}" for figure in figures)])
        header = ["score", "C", "α", "validation", "test"]
        return table("CLINC150, each score tuned on the validation split: AUROC", header, rows)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("file", type=Path, help="CLINC150's data_full.json")
    add("--cache", type=Path, default=Path("runs/embeddings"), help="where embeddings are kept")
    add("--out", type=Path, default=Path("runs/clinc"), help="where the results go")
    options = parser.parse_args(arguments)
    queries = read_queries(options.file)
    X = {split: embedded(texts, options.cache) for split, (texts, _) in queries.items()}
    intents = np.unique(queries["train"][1])
    y = {split: np.searchsorted(intents, queries[split][1]) for split in ("train", "val", "test")}

    experiment = Experiment(X, y["train"])
    C = max(CS, key=lambda C: experiment.models[C].score(X["val"], y["val"]))
    model, region = experiment.models[C], experiment.regions[C, 0.15]
    five = CredalClassifier(model, n_members=5, random_state=0).fit(X["train"], y["train"])
    outputs = {split: experiment.on(split, C) for split in ("test", "oos_test")}
    ours = {split: region_scores(region, each) for split, each in outputs.items()}
    theirs = {split: ensemble_scores(five.predict_credal(X[split])) for split in outputs}
    right = [each.predict(X["test"]) == y["test"] for each in (model, five)]
    lost = lost_likelihood(region, experiment.on("train", C), y["train"], outputs["test"])
    tables = [
        comparison(
            f"CLINC150 at the most accurate C, {C}",
            ["out of scope"],
            [aurocs(ours, right[0]) | aurocs(theirs, right[1])],
        ),
        experiment.tuned(),
        likelihood_table("CLINC150", region.alpha, [lost]),
    ]
    publish(tables, options.out)


if __name__ == "__main__":
    main()
