"""The colours, line styles and axes that all the pictures share."""

from __future__ import annotations

from typing import Any

import matplotlib.pyplot as plt
from matplotlib.axes import Axes

# Okabe and Ito's palette, which stays distinct under the common kinds of colour blindness.
BLUE, VERMILION, GREEN, PURPLE = "#0072B2", "#D55E00", "#009E73", "#CC79A7"
ORANGE, SKY, BLACK = "#E69F00", "#56B4E9", "#000000"
GREY = "#666666"

# Matplotlib's own arithmetic overflows near the end of float64, so larger scores are set aside.
LARGEST = 1e300

_COLOURS = (BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY, BLACK)
_DASHES = ("-", "--", "-.", (0, (3, 1, 1, 1, 1, 1)))


def line_style(position: int) -> dict[str, Any]:
    """Colour and dashes both vary, so that 28 lines differ and neighbours differ in grey too."""
    return {
        "color": _COLOURS[position % len(_COLOURS)],
        "linestyle": _DASHES[position % len(_DASHES)],
    }


def plain_axes(ax: Axes | None, *, height: float = 4.0) -> Axes:
    """The caller's axes untouched, or new ones."""
    if ax is None:
        ax = plt.figure(figsize=(6.4, height), layout="constrained").add_subplot()
        ax.spines[["top", "right"]].set_visible(False)
    return ax


def literal(name: object) -> str:
    """A user's name as text. Matplotlib reads "$1-$2" as a formula, and hides "_a" in legends."""
    text = str(name).replace("$", r"\$")
    return f" {text}" if text.startswith("_") else text
