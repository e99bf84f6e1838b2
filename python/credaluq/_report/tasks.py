"""The report's sections on rejection and on detection."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from credaluq._interop.arrays import Floats
from credaluq._report import charts
from credaluq._report.evidence import CONFIDENCE, Standing
from credaluq._report.markup import Markup, code, joined, legend, table, tag
from credaluq.evaluate import ood_metrics, rejection_curve
from credaluq.evaluate._comparison import STATISTICS, cells
from credaluq.evaluate._inputs import BASELINE

_CURVES_PER_CHART = 4
_CURVE_POINTS = 400
_REJECTED = np.array([0.1, 0.25, 0.5])


def rejection(
    standing: Standing, scores: Mapping[str, Floats], correct: NDArray[np.bool_]
) -> Markup:
    drawn = np.unique(np.linspace(0, len(correct) - 1, _CURVE_POINTS).astype(int))
    errors, columns = {}, {}
    for measure, values in scores.items():
        error = 1 - rejection_curve(values, correct).accuracy
        errors[measure] = error[drawn]
        columns[measure] = [f"{e:z.2%}" for e in error[(_REJECTED * len(correct)).astype(int)]]

    chart = charts.ErrorChart(drawn / len(correct), errors)
    figures, names = [], [name for name in errors if name != BASELINE]
    for start in range(0, max(len(names), 1), _CURVES_PER_CHART):
        group = names[start : start + _CURVES_PER_CHART]
        styles = {name: f"series{n}" for n, name in enumerate(group)} | {BASELINE: "baseline"}
        figures.append(tag("figure", Markup(chart.draw(styles)), legend(styles)))
    return tag(
        "section",
        tag("h2", "Rejection"),
        tag(
            "p",
            "The error rate of the mean prediction as the most uncertain instances are set aside. "
            "The dashed line sets them aside at random. ",
            "The scale is logarithmic, and lower errors lie on its floor. " * chart.logarithmic,
            "The area is the mean accuracy along a curve.",
        ),
        tag("div", *figures, class_="charts wide"),
        _comparison(standing, [f"error, {share:.0%} rejected" for share in _REJECTED], columns),
    )


def detection(standing: Standing, pairs: Mapping[str, tuple[Floats, Floats]]) -> Markup:
    metrics = {measure: ood_metrics(*pair) for measure, pair in pairs.items()}
    columns = {name: [f"{each.aupr:.4f}", f"{each.fpr95:.4f}"] for name, each in metrics.items()}
    return tag(
        "section",
        tag("h2", "Out-of-distribution detection"),
        tag(
            "p",
            "Out-of-distribution is the positive class. FPR95 is the share of the input that is "
            "flagged when 95% of the out-of-distribution data is, so lower is better.",
        ),
        _comparison(standing, ["AUPR", "FPR95"], columns),
    )


def _comparison(standing: Standing, header: list[str], columns: Mapping[str, list[str]]) -> Markup:
    """A row for each measure, the highest first, with further `columns` under `header`."""
    rows = []
    for name, *numbers in cells(standing.table, standing.task):
        mark = "best" * (name in standing.winners)
        styles = [mark, "faint", mark, "faint", *[""] * len(header)]
        texts = zip([*numbers, *columns[name]], styles, strict=True)
        first = tag("td", code(name), class_=f"text {mark}".strip())
        rows.append([first, *(tag("td", text, class_=style) for text, style in texts)])
    interval = f"{CONFIDENCE:.0%} interval"
    header = ["measure", STATISTICS[standing.task], interval, "gain", interval, *header]
    note = "Gains are over max softmax, with paired bootstrap intervals that each stand alone."
    bold = " Bold measures clearly beat it, and no other clearly beats them."
    return joined([table(header, rows, 1), tag("p", note, bold * bool(standing.winners))])
