"""What the experiments on one model share: the scores that are compared, and their tables."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

import credaluq as cq
from reporting import spread, table

OURS = ("epistemic_log", "total_upper_log", "aleatoric_upper_zero_one")
ROWS_FOR_THE_LIKELIHOOD = 100

# For each score's title, its values on one data set.
Scores = dict[str, np.ndarray]


class Outputs(NamedTuple):
    """One model on one data set."""

    features: np.ndarray
    logits: np.ndarray


def scores_of(
    sets: cq.CredalSet, logits: np.ndarray, up: np.ndarray, measures: Sequence[str] = OURS
) -> Scores:
    """The plain baselines, and our measures. The shifts `up` are a multiple of the spread."""
    ours = cq.score(sets, ["least_confidence", *measures])
    return {
        "max softmax": ours.pop("least_confidence"),
        "energy": -special.logsumexp(logits, axis=1),
        "the spread alone": up.mean(axis=1),
        **{f"`{name}`": values for name, values in ours.items()},
    }


def region_scores(
    region: cq.learn.LikelihoodRegion, outputs: Outputs, measures: Sequence[str] = OURS
) -> Scores:
    up = region.shifts(outputs.features).upper
    return scores_of(region.predict_credal(*outputs), outputs.logits, up, measures)


def ensemble_scores(sets: cq.CredalSet) -> Scores:
    scores = cq.score(sets, ["least_confidence", "epistemic_log"])
    return {
        "ensemble of five, max softmax": scores["least_confidence"],
        "ensemble of five, `epistemic_log`": scores["epistemic_log"],
    }


def aurocs(scores: Mapping[str, Scores], right: np.ndarray) -> dict[str, list[float]]:
    """For each score: against each data set but "test", and then for the errors on "test"."""
    figures = {}
    for title, familiar in scores["test"].items():
        pairs = [(familiar, other[title]) for name, other in scores.items() if name != "test"]
        pairs.append((familiar[right], familiar[~right]))
        figures[title] = [cq.evaluate.ood_metrics(*pair).auroc for pair in pairs]
    return figures


def comparison(
    title: str, unfamiliar: Sequence[str], runs: Sequence[dict[str, list[float]]]
) -> str:
    """A table of `aurocs`, over the runs that have each score, and each column's winner."""
    titles = dict.fromkeys(name for run in runs for name in run)
    figures = {name: np.array([run[name] for run in runs if name in run]).T for name in titles}
    rows = [[name, *map(spread, columns)] for name, columns in figures.items()]
    best = np.argmax([columns.mean(axis=1) for columns in figures.values()], axis=0)
    rows.append(["**best**", *(list(titles)[index] for index in best)])
    return table(f"{title}: AUROC", ["score", *unfamiliar, "finding errors"], rows)


def lost_likelihood(
    region: cq.learn.LikelihoodRegion, train: Outputs, labels: np.ndarray, test: Outputs
) -> list[float]:
    """The median log-likelihood that the training rows lose to the members of test rows.

    A member is the cheapest linear correction that moves the top logit by its shift. It is built
    here from the definition, with nothing from the region but the shifts. The figures are for down
    and up with the model taken as the optimum, and then for both against the true labels.
    """
    rows = np.random.default_rng(0).permutation(len(test.logits))[:ROWS_FOR_THE_LIKELIHOOD]
    top, count = test.logits[rows].argmax(axis=1), len(labels)
    p = special.softmax(train.logits.astype(float), axis=1)[:, top]
    curvature = (p * (1 - p)).mean(axis=0)
    mean = train.features.mean(axis=0, dtype=float)
    centred, new = train.features - mean, test.features[rows] - mean
    scatter, axes = np.linalg.eigh(centred.T @ centred)
    stiffness = np.outer(curvature, scatter + scatter.mean() / count) + region.penalty
    weights, bias = new @ axes / stiffness @ axes.T, 1 / (count * curvature)
    moves, own_move = centred @ weights.T + bias, (new * weights).sum(axis=1) + bias

    as_optimum, against_labels = [], []
    for shifts in region.shifts(test.features[rows]):
        scale = shifts[np.arange(len(rows)), top] / own_move
        c, penalty = moves * scale, region.penalty * scale**2 * (weights**2).sum(axis=1) / 2
        normaliser = np.log1p(p * np.expm1(c))
        as_optimum.append(np.median((normaliser - p * c).sum(axis=0) + penalty))
        against_labels.append(np.median((normaliser - (labels[:, None] == top) * c).sum(axis=0)))
    return [*as_optimum, *against_labels]


def likelihood_table(title: str, alpha: float, runs: Sequence[list[float]]) -> str:
    header = ["−ln α", "down", "up", "down, with the labels", "up, with the labels"]
    cells = [f"{-np.log(alpha):.2f}", *(spread(column, 2) for column in np.transpose(runs))]
    return table(f"{title}: the median log-likelihood lost", header, [cells])
