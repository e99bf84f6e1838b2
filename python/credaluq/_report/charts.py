"""The report's charts, as inline SVG that the page's style sheet colours."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from html import escape

import numpy as np
from numpy.typing import NDArray

from credaluq._report.markup import tag

_BINS = 40
Floats = NDArray[np.float64]


@dataclass(frozen=True)
class _Frame:
    """A chart's size, and the ranges of its axes."""

    width: int
    height: int
    x: tuple[float, float]
    y: tuple[float, float]
    left, right, top, bottom = 52, 16, 10, 40

    def across(self, x: Floats | float) -> Floats:
        share = (np.asarray(x) - self.x[0]) / (self.x[1] - self.x[0])
        return np.asarray(self.left + share * (self.width - self.left - self.right)).round(1)

    def up(self, y: Floats | float) -> Floats:
        share = (np.asarray(y) - self.y[0]) / (self.y[1] - self.y[0])
        floor = self.height - self.bottom
        return np.asarray(floor - share * (floor - self.top)).round(1)

    def points(self, x: Floats, y: Floats) -> str:
        return " ".join(f"{a},{b}" for a, b in zip(self.across(x), self.up(y), strict=True))

    def draw(
        self,
        marks: list[str],
        ticks: tuple[Mapping[float, str], Mapping[float, str]],
        labels: tuple[str, str],
        title: str,
    ) -> str:
        floor, end = self.height - self.bottom, self.width - self.right
        parts = [f'<svg viewBox="0 0 {self.width} {self.height}" role="img">', tag("title", title)]
        for value, text in ticks[1].items():
            y = self.up(value)
            parts.append(f'<path class="grid" d="M{self.left} {y}H{end}"/>')
            parts.append(
                f'<text x="{self.left - 5}" y="{y}" dy="4" text-anchor="end">{text}</text>'
            )
        for value, text in ticks[0].items():
            x = self.across(value)
            parts.append(f'<path class="axis" d="M{x} {floor}v4"/>')
            parts.append(f'<text x="{x}" y="{floor + 17}" text-anchor="middle">{text}</text>')
        parts += [
            *marks,
            f'<path class="axis" d="M{self.left} {floor}H{end}"/>',
            f'<text x="{(self.left + end) / 2}" y="{self.height - 5}" text-anchor="middle">',
            f"{escape(labels[0])}</text>",
            f'<text transform="translate(10 {(self.top + floor) / 2}) rotate(-90)" ',
            f'text-anchor="middle">{escape(labels[1])}</text></svg>',
        ]
        return "".join(parts)


def histogram(measure: str, samples: list[Floats]) -> str:
    """Each sample's share of instances in each bin. Infinite scores fall in no bin.

    Shares are on a log scale, since most instances sit near 0 and the tail is what matters.
    """
    finite = [sample[np.isfinite(sample)] for sample in samples]
    low = min(float(values.min(initial=0)) for values in finite)
    high = max(float(values.max(initial=0)) for values in finite)
    high = high if high - low > 1e-300 else low + 1
    edges = np.linspace(low, high, _BINS + 1)
    shares = [
        np.histogram(values, edges)[0] / len(sample)
        for values, sample in zip(finite, samples, strict=True)
    ]
    decades = min(4, math.floor(math.log10(max(map(len, samples)))) + 1)
    frame = _Frame(320, 190, (low, high), (-decades - 0.3, 0))
    marks = []
    for n, share in enumerate(shares):
        # However rare, an instance leaves a mark.
        heights = np.where(share > 0, np.log10(np.maximum(share, 10.0**-decades / 1.4)), frame.y[0])
        outline = frame.points(
            np.repeat(edges, 2), np.r_[frame.y[0], np.repeat(heights, 2), frame.y[0]]
        )
        marks.append(f'<polygon class="series{n}" points="{outline}"/>')
    ticks = (
        {value: f"{value:.3g}" for value in _round_ticks(low, high)},
        {float(-d): f"{100 / 10**d:g}%" for d in range(decades + 1)},
    )
    return frame.draw(marks, ticks, ("score", "instances"), f"Distribution of {measure}")


def rejection(curves: Mapping[str, tuple[Floats, Floats]], accuracy: float, title: str) -> str:
    """Accuracy against the share rejected, over the flat line of rejecting at random."""
    lowest = min(accuracy, *(float(y.min()) for _, y in curves.values()))
    frame = _Frame(500, 300, (0, 1), (max(0, lowest - max(0.1 * (1 - lowest), 0.002)), 1))
    flat = frame.points(np.array([0.0, 1.0]), np.full(2, accuracy))
    marks = [f'<polyline class="chance" points="{flat}"/>']
    marks += [
        f'<polyline class="series{n}" points="{frame.points(x, y)}">{tag("title", name)}</polyline>'
        for n, (name, (x, y)) in enumerate(curves.items())
    ]
    x_ticks, y_ticks = (
        {v: f"{100 * v:.4g}%" for v in _round_ticks(*side)} for side in (frame.x, frame.y)
    )
    labels = ("most uncertain instances rejected", "accuracy on the rest")
    return frame.draw(marks, (x_ticks, y_ticks), labels, title)


def _round_ticks(low: float, high: float) -> list[float]:
    """Up to seven round numbers in a range."""
    unit = 10.0 ** math.floor(math.log10((high - low) / 6))
    step = next(unit * n for n in (1, 2, 5, 10, 20) if (high - low) / (unit * n) <= 6)
    return [
        n * step for n in range(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)
    ]
