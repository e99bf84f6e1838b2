"""Scores on familiar and unfamiliar data, with those that no axis can hold set beside it."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter
from numpy.typing import ArrayLike

from credaluq._interop.arrays import Floats
from credaluq._scoring.ranking import checked_sample
from credaluq._utils.checks import integer
from credaluq.evaluate import ood_metrics
from credaluq.plot._style import BLUE, GREY, LARGEST, VERMILION, plain_axes

# Matplotlib's own arithmetic underflows on a narrower range, which is drawn as one value.
_NARROWEST = 1e-280


def ood(
    scores_in: ArrayLike,
    scores_out: ArrayLike,
    *,
    bins: int = 40,
    log: bool = False,
    ax: Axes | None = None,
) -> Axes:
    """Histograms of in- and out-of-distribution scores, with `cq.evaluate.ood_metrics` above.

    Each histogram sums to 100%. Infinite scores get bars of their own beside the axis.

    Parameters
    ----------
    scores_in
        The uncertainty of in-distribution instances.
    scores_out
        That of out-of-distribution instances.
    bins
        The number of bins for the finite scores.
    log
        Bin by log₁₀ of the score, which suits epistemic scores: they span many decades. Scores of 0
        or less then get their own bars too.
    ax
        Where to draw; a new figure by default.

    Examples
    --------
    >>> ax = ood([0.1, 0.2, 0.3], [0.3, np.inf])
    >>> ax.get_xticklabels()[-1].get_text()
    '∞'
    """
    metrics = ood_metrics(scores_in, scores_out)
    bins = integer(bins, "bins", least=1)
    samples = [_positions(scores, log) for scores in (scores_in, scores_out)]
    everything = np.concatenate(samples)
    edges = _edges(everything[np.abs(everything) <= LARGEST], bins, log)

    ax = plain_axes(ax)
    styles: list[dict[str, Any]] = [
        {"facecolor": (BLUE, 0.45), "edgecolor": BLUE, "linewidth": 1},
        {"facecolor": (VERMILION, 0.15), "edgecolor": VERMILION, "linewidth": 1, "hatch": "///"},
    ]
    for values, style, side in zip(samples, styles, ("in", "out of"), strict=True):
        shares = np.histogram(values, edges)[0] / len(values)
        ax.stairs(shares, edges, fill=True, label=f"{side} distribution", **style)

    ticks = _ticks(edges, log) if np.any(np.abs(everything) <= LARGEST) else {}
    span = edges[-1] - edges[0]
    for sign, end in ((-1, edges[0]), (1, edges[-1])):
        beyond = everything[sign * everything > LARGEST]
        if beyond.size:
            centre = end + sign * 0.12 * span
            ticks[centre] = _name_beyond(beyond, log)
            ax.axvline(end + sign * 0.04 * span, color=GREY, linestyle=":", linewidth=1)
            for values, style, shift in zip(samples, styles, (-0.02, 0.02), strict=True):
                share = np.mean(sign * values > LARGEST)
                ax.bar(centre + shift * span, share, 0.04 * span, **style)
    ax.set_xticks(sorted(ticks), [ticks[tick] for tick in sorted(ticks)])

    ax.set(xlabel="Uncertainty", ylabel="Share of instances")
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.legend(frameon=False, fontsize="small")
    ax.set_title(
        f"AUROC {metrics.auroc:.3f}, AUPR {metrics.aupr:.3f}, FPR95 {metrics.fpr95:.3f}\n"
        "Out of distribution is positive: FPR95 is the share of\n"
        "in-distribution data flagged when 95% of the rest is.",
        loc="left",
        fontsize="small",
    )
    return ax


def _positions(scores: ArrayLike, log: bool) -> Floats:
    """Where each score lies along the axis."""
    values = checked_sample(scores, "scores").astype(np.float64).ravel()
    if not log:
        return values
    positions: Floats = np.log10(values, out=np.full_like(values, -np.inf), where=values > 0)
    return positions


def _edges(positions: Floats, bins: int, log: bool) -> Floats:
    low, high = (positions.min(), positions.max()) if positions.size else (0.0, 1.0)
    if log:
        low, high = np.floor(low), np.floor(high) + 1
    size = max(abs(low), abs(high))
    if high - low <= max(1e-9 * size, _NARROWEST):
        margin = size / 2 if size > _NARROWEST else 0.5
        low, high = low - margin, high + margin
    return np.linspace(low, high, bins + 1, dtype=np.float64)


def _ticks(edges: Floats, log: bool) -> dict[float, str]:
    """Round values within the bins: none may stray under the bars beside them."""
    locator = MaxNLocator(6, steps=[1, 2, 5, 10], integer=log)
    ticks = [
        tick for tick in locator.tick_values(edges[0], edges[-1]) if edges[0] <= tick <= edges[-1]
    ]
    return {tick: f"$10^{{{round(tick)}}}$" if log else f"{tick + 0:.12g}" for tick in ticks}


def _name_beyond(positions: Floats, log: bool) -> str:
    infinite = np.isinf(positions).all()
    if positions[0] > 0:
        return "∞" if infinite else f"> {LARGEST:g}"
    if log:
        return "≤ 0"
    return "−∞" if infinite else f"< −{LARGEST:g}"
