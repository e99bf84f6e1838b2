"""What the experiments share: the paper's measures, command-line types, tables and pictures."""

from __future__ import annotations

from argparse import ArgumentTypeError
from collections.abc import Iterable, Sequence
from io import BytesIO
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure
from numpy.typing import ArrayLike
from PIL import Image

LOSSES = {"log": "log", "Brier": "brier", "spherical": "spherical", "zero-one": "zero_one"}

# The columns of the paper's table. Its code computes "entropy" as mutual information.
PAPER_MEASURES = {
    **{title: f"epistemic_{loss}" for title, loss in LOSSES.items()},
    "Hartley": "hartley",
    "entropy": "mutual_information",
}


def positive(text: str) -> int:
    if int(text) < 1:
        raise ArgumentTypeError(f"must be at least 1, got {text}")
    return int(text)


def spread(values: ArrayLike, digits: int = 3, *, signed: bool = False) -> str:
    """The mean and sample standard deviation over independent runs."""
    runs = np.asarray(values, float)
    mean = f"{runs.mean():{'+' if signed else ''}.{digits}f}"
    return f"{mean} ± {runs.std(ddof=1):.{digits}f}" if runs.size > 1 else mean


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """A Markdown table under a heading."""
    lines = [header, ["---"] * len(header), *rows]
    return f"## {title}\n\n" + "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


def publish(tables: Iterable[str], folder: Path) -> None:
    text = "\n".join(tables)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "results.md").write_text(text, encoding="utf-8")
    print(f"{text}\nThese tables and the pictures are in {folder}")


def save_picture(figure: Figure, path: Path, *, dpi: int = 100) -> None:
    """Write a PNG with a palette, which is about a third of the size."""
    full_colour = BytesIO()
    figure.savefig(full_colour, format="png", dpi=dpi)
    plt.close(figure)
    path.parent.mkdir(parents=True, exist_ok=True)
    picture = Image.open(full_colour).convert("RGB")
    picture.quantize(256, Image.Quantize.MEDIANCUT, kmeans=1).save(path, optimize=True)
