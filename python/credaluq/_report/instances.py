"""The report's sections on the instances: how their scores spread, and the most uncertain."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from credaluq._report import charts
from credaluq._report.markup import Markup, code, legend, table, tag, text_cell
from credaluq._report.sample import Sample

# From some rows' positions to the columns that name them.
Identify: TypeAlias = Callable[[NDArray[np.intp]], Mapping[str, Sequence[Any]]]

_MOST_UNCERTAIN = 20


def distributions(data: Sample, ood: Sample | None) -> Markup:
    figures = []
    for measure in data.scores:
        samples = [part.scores[measure][part.valid] for part in (data, ood) if part is not None]
        medians = " against ".join(f"{np.median(sample):.3g}" for sample in samples)
        infinite = sum(int(np.isinf(sample).sum()) for sample in samples)
        remark = f"median {medians}" + (f"; {infinite:,} infinite" if infinite else "")
        caption = tag("figcaption", code(measure), tag("small", remark))
        figures.append(tag("figure", caption, Markup(charts.histogram(measure, samples))))
    return tag(
        "section",
        tag("h2", "Score distributions"),
        tag(
            "p",
            "Higher means more uncertain. Epistemic scores measure how far the plausible "
            "predictions disagree; aleatoric scores, how unsure one of them is. Shares are on a "
            "log scale.",
        ),
        "" if ood is None else legend({"input": "series0", "out-of-distribution": "series1"}),
        tag("div", *figures, class_="charts"),
    )


def most_uncertain(data: Sample, truth: NDArray[np.int64] | None, identify: Identify) -> Markup:
    measures = list(data.scores)
    ranking = data.scores[measures[0]]
    # The later measures order ties, which infinite scores often are. NaN sorts last.
    count = min(_MOST_UNCERTAIN, int(data.valid.sum()))
    contenders = np.flatnonzero(-ranking <= np.partition(-ranking, count - 1)[count - 1])
    top = contenders[np.lexsort([-data.scores[m][contenders] for m in measures[::-1]])[:count]]

    keys, rows = identify(top), []
    for row, *key in zip(top, *keys.values(), strict=True):
        cells = [*map(text_cell, key), text_cell(data.class_name(data.predicted[row]))]
        if truth is not None:
            label = data.class_name(truth[row]) if truth[row] >= 0 else ""
            wrong = bool(truth[row] not in (data.predicted[row], -1))
            cells.append(text_cell(label + " ✗" * wrong, "wrong" * wrong))
        cells.append(tag("td", f"{data.lower[row]:.2f} – {data.upper[row]:.2f}"))
        rows.append(cells + [tag("td", f"{data.scores[name][row]:.3f}") for name in measures])
    texts = [*keys, "predicted", *([] if truth is None else ["label"])]
    return tag(
        "section",
        tag("h2", "Most uncertain instances"),
        tag(
            "p",
            "Ranked by ",
            code(measures[0]),
            ". The probability is the predicted class's, from lowest to highest over the set.",
        ),
        table([*texts, "probability", *measures], rows, len(texts)),
    )
