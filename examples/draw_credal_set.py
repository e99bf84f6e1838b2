"""Draw the pictures that explain a credal set, for the README and the manual."""

from __future__ import annotations

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure

import credaluq as cq
from credaluq import plot
from reporting import save_picture

# Five members' percentages. The last two instances share their mean, (42, 33, 25).
INSTANCES = {
    "Sure\nthe members agree on one class": [
        [90, 5, 5], [84, 12, 4], [78, 14, 8], [79, 8, 13], [85, 4, 11],
    ],
    "Ambiguous\nthey agree that it could be any": [
        [50, 29, 21], [43, 39, 18], [35, 39, 26], [37, 30, 33], [45, 28, 27],
    ],
    "Unfamiliar\nthe same mean, but they disagree": [
        [85, 9, 6], [47, 48, 5], [10, 78, 12], [14, 22, 64], [54, 8, 38],
    ],
}  # fmt: skip


def three_instances(sets: cq.CredalSet) -> Figure:
    epistemic = cq.epistemic(sets, "log")
    lower, upper = cq.aleatoric(sets, "log")
    figure = plt.figure(figsize=(10, 4.3))
    for i, title in enumerate(INSTANCES):
        centre = (i + 0.5) / 3
        ax = figure.add_axes((centre - 0.115, 0.27, 0.23, 0.5), projection="ternary")
        plot.simplex(sets[i], ax=ax).get_legend().remove()
        for axis in (ax.taxis, ax.laxis, ax.raxis):
            axis.set_ticks([])
        name, meaning = title.split("\n")
        scores = f"aleatoric {lower[i]:.2f} to {upper[i]:.2f},  epistemic {epistemic[i]:.2f} nats"
        figure.text(centre, 0.93, name, ha="center", size=13, weight="bold")
        figure.text(centre, 0.875, meaning, ha="center", size=11)
        figure.text(centre, 0.14, scores, ha="center", size=10)
    handles = dict(zip(*ax.get_legend_handles_labels()[::-1], strict=True))
    names = {
        "members": "one member's prediction",
        "credal set": "their hull: the credal set",
        "mean": "their mean",
        "top class changes": "top class changes",
    }
    figure.legend(
        [handles[key] for key in names], names.values(), loc="lower center", ncols=4, frameon=False
    )
    return figure


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("docs/images"), help="where they go")
    folder = parser.parse_args(arguments).out

    probabilities = np.array(list(INSTANCES.values())) / 100
    sets = cq.CredalSet(probabilities, classes=["cat", "dog", "fox"])
    save_picture(three_instances(sets), folder / "credal-set.png", dpi=130)

    example = cq.CredalSet(cq.load_example()["mnist_logits"], logits=True)
    widest = int(cq.epistemic(example, "log").argmax())
    save_picture(plot.intervals(example[widest]).figure, folder / "intervals.png")


if __name__ == "__main__":
    main()
