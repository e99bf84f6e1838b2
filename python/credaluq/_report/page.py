"""The report's page: no script, and nothing that it must fetch."""

from __future__ import annotations

from collections.abc import Sequence
from importlib import resources

import numpy as np
from numpy.typing import NDArray

from credaluq._engine import core
from credaluq._files.errors import FileProblem, with_flags
from credaluq._files.options import Flags
from credaluq._files.tables.columns import class_order
from credaluq._report import charts
from credaluq._report.markup import Markup, joined, legend, table, tag, text_cell
from credaluq._report.summary import Summary
from credaluq.evaluate import ood_metrics, rejection_curve

MEASURES = tuple(
    f"{kind}_{loss}"
    for kind in ("epistemic", "aleatoric_upper")
    for loss in ("log", "brier", "spherical", "zero_one")
)
_MOST_UNCERTAIN = 20
_CURVES_PER_CHART = 4
_CURVE_POINTS = 400
_HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
"""


def render(
    data: Summary,
    truth: NDArray[np.int64] | None,
    ood: Summary | None,
    options: Flags,
    notes: Sequence[str],
) -> str:
    """The whole page."""
    if ood is not None:
        _check_same_ensemble(data, ood)
    findings = data.findings if ood is None else data.findings + ood.findings
    style = resources.files("credaluq._report").joinpath("style.css").read_text("utf-8")
    sections = [
        _overview(data, truth, ood, [*notes, *map(with_flags, findings.messages())]),
        _distributions(data, ood),
        _most_uncertain(data, truth),
        "" if truth is None else _rejection(data, truth),
        "" if ood is None else _detection(data, ood),
        _footer(options),
    ]
    title = tag("title", f"Uncertainty report: {data.paths[0]}")
    return f"{_HEAD}{title}\n<style>\n{style}</style>\n{tag('body', *sections)}\n</html>\n"


def _check_same_ensemble(data: Summary, ood: Summary) -> None:
    if (data.n_members, data.n_classes) != (ood.n_members, ood.n_classes):
        raise FileProblem(
            f"--ood has {ood.n_members:,} members and {ood.n_classes:,} classes, but the input has "
            f"{data.n_members:,} and {data.n_classes:,}. Both must come from one ensemble; with "
            "--per-member, repeat --ood for each member or give a folder."
        )
    if data.classes and ood.classes:
        class_order(ood.paths[0], ood.classes, data.paths[0], data.classes)


def _overview(
    data: Summary, truth: NDArray[np.int64] | None, ood: Summary | None, notes: list[str]
) -> Markup:
    facts = {
        "Instances": f"{len(data.predicted):,}",
        "Members": f"{data.n_members:,}",
        "Classes": f"{data.n_classes:,}",
    }
    if truth is not None:
        facts["Accuracy"] = f"{np.mean((data.predicted == truth)[data.valid]):.2%}"
    if ood is not None:
        facts["Out-of-distribution instances"] = f"{len(ood.predicted):,}"
    return tag(
        "header",
        tag("h1", "Uncertainty report"),
        tag("p", _files(data), "" if ood is None else f" against {_files(ood)}"),
        tag(
            "dl",
            *(tag("div", tag("dt", k), tag("dd", v)) for k, v in facts.items()),
            class_="facts",
        ),
        tag("ul", *(tag("li", note) for note in notes), class_="notes") if notes else "",
    )


def _files(data: Summary) -> str:
    more = len(data.paths) - 3
    files = ", ".join(data.paths[:3]) + (f" and {more:,} more" if more > 0 else "")
    return f"{files} ({data.key})" if data.key else files


def _distributions(data: Summary, ood: Summary | None) -> Markup:
    figures = []
    for measure in data.scores:
        samples = [part.scores[measure][part.valid] for part in (data, ood) if part is not None]
        medians = " against ".join(f"{np.median(sample):.3g}" for sample in samples)
        infinite = sum(int(np.isinf(sample).sum()) for sample in samples)
        remark = f"median {medians}" + (f"; {infinite:,} infinite" if infinite else "")
        caption = tag("figcaption", tag("code", measure), tag("small", remark))
        figures.append(tag("figure", caption, Markup(charts.histogram(measure, samples))))
    return tag(
        "section",
        tag("h2", "Score distributions"),
        tag(
            "p",
            "Higher means more uncertain. Epistemic scores measure how far the members disagree; "
            "aleatoric scores, how unsure a plausible model is. Shares are on a log scale.",
        ),
        "" if ood is None else legend({"input": "series0", "out-of-distribution": "series1"}),
        tag("div", *figures, class_="charts"),
    )


def _most_uncertain(data: Summary, truth: NDArray[np.int64] | None) -> Markup:
    measures = list(data.scores)
    ranking = data.scores[measures[0]]
    # The later measures order ties, which infinite scores often are. NaN sorts last.
    count = min(_MOST_UNCERTAIN, int(data.valid.sum()))
    contenders = np.flatnonzero(-ranking <= np.partition(-ranking, count - 1)[count - 1])
    top = contenders[np.lexsort([-data.scores[m][contenders] for m in measures[::-1]])[:count]]

    keys = data.keys
    if data.id_name is None and len(keys["source"].unique()) == 1:
        keys = keys.drop_columns("source")
    rows = []
    for row, key in zip(top, keys.take(top).to_pylist(), strict=True):
        cells = [*map(text_cell, key.values()), text_cell(data.class_name(data.predicted[row]))]
        if truth is not None:
            wrong = bool(truth[row] != data.predicted[row])
            cells.append(text_cell(data.class_name(truth[row]) + " ✗" * wrong, "wrong" * wrong))
        cells.append(tag("td", f"{data.lower[row]:.2f} – {data.upper[row]:.2f}"))
        rows.append(cells + [tag("td", f"{data.scores[name][row]:.3f}") for name in measures])
    texts = [*keys.column_names, "predicted", *([] if truth is None else ["label"])]
    return tag(
        "section",
        tag("h2", "Most uncertain instances"),
        tag(
            "p",
            "Ranked by ",
            tag("code", measures[0]),
            ". The probability is the predicted class's, from the lowest member to the highest.",
        ),
        table([*texts, "probability", *measures], rows, len(texts)),
    )


def _rejection(data: Summary, truth: NDArray[np.int64]) -> Markup:
    correct = (data.predicted == truth)[data.valid]
    drawn = np.unique(np.linspace(0, len(correct) - 1, _CURVE_POINTS).astype(int))
    shares = np.array([0.1, 0.25, 0.5])
    curves, results = {}, {}
    for measure, scores in data.scores.items():
        curve = rejection_curve(scores[data.valid], correct)
        curves[measure] = (curve.rejected[drawn], curve.accuracy[drawn])
        results[measure] = [curve.area, *curve.accuracy[(shares * len(correct)).astype(int)]]

    figures, names = [], list(curves)
    for start in range(0, len(names), _CURVES_PER_CHART):
        group = names[start : start + _CURVES_PER_CHART]
        title = f"Accuracy-rejection curves of {', '.join(group)}"
        chart = charts.rejection(
            {name: curves[name] for name in group}, float(correct.mean()), title
        )
        colours = {name: f"series{n}" for n, name in enumerate(group)}
        figures.append(tag("figure", Markup(chart), legend(colours)))
    return tag(
        "section",
        tag("h2", "Rejection curves"),
        tag(
            "p",
            "The accuracy of the members' mean as the most uncertain instances are set aside. "
            "The dashed line sets them aside at random.",
        ),
        tag("div", *figures, class_="charts wide"),
        _comparison(["area", *(f"accuracy, {s:.0%} rejected" for s in shares)], results, [1] * 4),
    )


def _detection(data: Summary, ood: Summary) -> Markup:
    results = {}
    for measure, scores in data.scores.items():
        metrics = ood_metrics(scores[data.valid], ood.scores[measure][ood.valid])
        results[measure] = [metrics.auroc, metrics.aupr, metrics.fpr95]
    return tag(
        "section",
        tag("h2", "Out-of-distribution detection"),
        tag(
            "p",
            "Out-of-distribution is the positive class. FPR95 is the share of the input that is "
            "flagged when 95% of the out-of-distribution data is, so lower is better.",
        ),
        _comparison(["AUROC", "AUPR", "FPR95"], results, [1, 1, -1]),
    )


def _comparison(header: list[str], results: dict[str, list[float]], signs: list[int]) -> Markup:
    """A row for each measure, with each column's best in bold. A sign of -1 prefers the lowest."""
    best = np.max(np.array(list(results.values())) * signs, axis=0) * signs
    rows = [
        [tag("td", tag("code", measure), class_="text")]
        + [
            tag("td", f"{value:.4f}", class_="best" if value == top else "")
            for value, top in zip(values, best, strict=True)
        ]
        for measure, values in results.items()
    ]
    return table(["measure", *header], rows, 1)


def _footer(options: Flags) -> Markup:
    parts = [
        f"Made by credaluq {core.VERSION} from ",
        "logits. " if options.logits else "probabilities. ",
        "Each credal set is the members" + ("' convex hull. " if options.convex else " alone. "),
        f"Smoothing is {options.smoothing:g}. " if options.smoothing else "",
        f"Logarithms are {'natural' if options.base is None else f'to base {options.base:g}'}.",
    ]
    return tag("footer", tag("p", joined(parts)))
