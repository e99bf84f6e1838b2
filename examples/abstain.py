"""How much `Abstain` accepts over many calibration sets, and how often it passes its limit.

    python examples/abstain.py --predictions FILE

FILE is an .npz with an ensemble's `test_logits` (instances, members, classes) and `test_labels`.
Without it, the 1,000 rows of `cq.load_example()` are used. The rows stand for the whole population,
so each rule's true error rate is known.
"""

from __future__ import annotations

import argparse
import warnings
from pathlib import Path

import numpy as np

import credaluq as cq
from reporting import positive, publish, table

MEASURES = ("least_confidence", "margin", "aleatoric_upper_zero_one", "epistemic_log")


def outcomes(
    rule: cq.conformal.Abstain, scores: np.ndarray, correct: np.ndarray, draws: np.ndarray
) -> list[str]:
    """The mean share accepted, the most that the limit allows, and the rules over it."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "No threshold keeps", cq.CredalWarning)
        accepted = np.array(
            [rule.fit(scores[rows], correct[rows]).accept(scores) for rows in draws]
        )
    over = (accepted & ~correct).sum(axis=1) > rule.max_error * accepted.sum(axis=1)
    curve = cq.evaluate.rejection_curve(scores, correct)
    _, whole_ties = np.unique(curve.thresholds, return_index=True)
    within = whole_ties[1 - curve.accuracy[whole_ties] <= rule.max_error]
    most = 1 - curve.rejected[within].min(initial=1)
    return [f"{share:.1%}" for share in (accepted.mean(), most, over.mean())]


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--predictions", type=Path, help="an .npz with test_logits and test_labels")
    add("--max-error", type=float, default=0.02, help="the limit, at a confidence of 0.9")
    add("--rows", type=positive, default=1000, help="the size of a calibration set")
    add("--rules", type=positive, default=2000, help="the number of calibration sets")
    add("--out", type=Path, default=Path("runs/abstain"), help="where the table goes")
    options = parser.parse_args(arguments)

    data = np.load(options.predictions) if options.predictions else cq.load_example()
    sets = cq.CredalSet(data["test_logits"], logits=True)
    correct = cq.predict(sets) == data["test_labels"]
    draws = np.random.default_rng(0).integers(len(sets), size=(options.rules, options.rows))
    rule = cq.conformal.Abstain(options.max_error)
    rows = [
        [f"`{name}`", *outcomes(rule, scores, correct, draws)]
        for name, scores in cq.score(sets, MEASURES).items()
    ]
    header = ["score", "mean share accepted", "best threshold's share", "rules over the limit"]
    publish([table(str(rule), header, rows)], options.out)


if __name__ == "__main__":
    main()
