"""The other calls as multiples of log epistemic, and their growth with the classes.

These are the sections `calls` and `growth` of `speed.py`.
"""

import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np

import credaluq as cq
from baselines import diffuse_logits, ensemble_logits, numpy_log, softmax
from timing import THREADS, agree, race, show

# By members and classes: the targets for `score` on near and on diffuse members.
TARGETS = {
    (5, 2): (8, 8),
    (5, 10): (18, 50),
    (50, 100): (7, 25),
    (10, 1000): (10, 20),
    (8, 50_257): (10, 20),
    # The hardest shapes for the solvers, which have no target.
    (1000, 10): ("", ""),
    (30, 600): ("", ""),
}
SPREADS = {"near": ensemble_logits, "diffuse": diffuse_logits}
VALUES = 4_000_000


def logits_of(spread, members, classes):
    return SPREADS[spread](max(16, VALUES // (members * classes)), members, classes)


def sets_of(logits):
    return cq.CredalSet(logits, logits=True, member_axis=1)


def earlier_seconds(python, spread, members, classes):
    """Log epistemic's time in another Python, which runs this file."""
    command = [python, "-E", Path(__file__), spread, str(members), str(classes)]
    return float(subprocess.check_output(command))


def against_log_epistemic(earlier=None):
    columns = ("score", "target", "predict_set", "maximality", "distance", "of the mean")
    show("Time over log epistemic", "its rows/s", *columns, *["earlier log"] * bool(earlier))
    for (members, classes), targets in TARGETS.items():
        for spread, target in zip(SPREADS, targets, strict=True):
            logits = logits_of(spread, members, classes)
            sets, means = sets_of(logits), sets_of(logits).mean()
            agree(cq.score(sets[:8])["epistemic_log"], numpy_log(softmax(logits[:8].astype(float))))
            unit, *times = race(
                partial(cq.epistemic, sets),
                partial(cq.score, sets),
                partial(cq.predict_set, sets),
                partial(cq.predict_set, sets, "maximality"),
                # To another instance's mean, and to its own: inside, where every class binds.
                partial(cq.distance, sets, np.roll(means, 1, axis=0)),
                partial(cq.distance, sets, means),
                rounds=5,
                pause=0,
            )
            cells = [f"{time / unit:.1f}" for time in times]
            cells.insert(1, target)
            if earlier:
                cells.append(f"{earlier_seconds(earlier, spread, members, classes) / unit:.2f}")
            show(f"{members} x {classes}, {spread}", f"{len(logits) / unit:,.0f}", *cells)


def growth_with_classes():
    show("Nearly uniform rows, ms", "8 x 5,000", "8 x 50,257", "ratio")
    hartley = partial(cq.hartley, samples=256)
    for label, rows, call in [
        ("predict_set", 1, cq.predict_set),
        ("maximality", 1, partial(cq.predict_set, rule="maximality")),
        ("distance", 1, lambda sets: cq.distance(sets, np.ones(sets.n_classes) / sets.n_classes)),
        ("score", 1, cq.score),
        ("Hartley, 256 orders", 1, hartley),
        ("Hartley, 256 orders", 8, hartley),
    ]:
        sizes = (sets_of(0.01 * diffuse_logits(rows, 8, classes)) for classes in (5000, 50_257))
        few, many = race(*(partial(call, sets) for sets in sizes), pause=0)
        cells = (f"{1e3 * few:.1f}", f"{1e3 * many:.1f}", f"{many / few:.1f}")
        show(f"{label}, {rows} row{'s' * (rows > 1)}", *cells)


if __name__ == "__main__":
    given = sets_of(logits_of(sys.argv[1], *map(int, sys.argv[2:])))
    with cq.threads(THREADS):
        print(*race(partial(cq.epistemic, given), pause=0))
