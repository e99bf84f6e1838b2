"""`evaluate.compare` against a loop over scikit-learn, and the memory of `LabelSets`."""

import tracemalloc

import numpy as np
from sklearn.metrics import roc_auc_score

import credaluq as cq
from timing import agree, race, show

ROWS, RESAMPLES = 20_000, 1000


def ensemble(rng, rows, confidence):
    shared = confidence * rng.normal(size=(rows, 1, 10))
    return cq.CredalSet(shared + rng.normal(size=(rows, 5, 10)), logits=True)


def sklearn_interval(familiar, unfamiliar):
    rng, sides = np.random.default_rng(0), (familiar, unfamiliar)
    truth = np.repeat([0, 1], [len(side) for side in sides])
    draws = [
        roc_auc_score(truth, np.concatenate([rng.choice(side, len(side)) for side in sides]))
        for _ in range(RESAMPLES)
    ]
    return np.quantile(draws, [0.025, 0.975])


def bootstrap():
    rng = np.random.default_rng(0)
    sets, ood = ensemble(rng, ROWS // 2, 4), ensemble(rng, ROWS // 2, 2)
    scores = [cq.score(each, "least_confidence")["least_confidence"] for each in (sets, ood)]

    def ours(measures="least_confidence"):
        return cq.evaluate.compare(sets, ood=ood, measures=measures, resamples=RESAMPLES).columns

    table = ours()
    agree([table["low"][0], table["high"][0]], sklearn_interval(*scores), rtol=1e-9, atol=0)
    calls = lambda: sklearn_interval(*scores), ours, lambda: ours(None)
    loop, one, default = race(*calls, rounds=1, repeats=1)
    count = len(ours(None)["measure"])
    print(f"{RESAMPLES:,} resamples of the AUROC on {ROWS:,} rows; compare includes the scoring")
    show("", "seconds", "of the loop", "target")
    show("a loop over roc_auc_score", f"{loop:.2f}", "1")
    show("compare, one measure", f"{one:.2f}", f"{one / loop:.3f}", "0.2")
    show(f"compare, for each of {count}", f"{default / count:.2f}", f"{default / count / loop:.3f}")


def peak_megabytes(call):
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def label_sets(rows=2000, classes=50_257):
    rng = np.random.default_rng(0)
    # Every row is a view of one, so that the input itself takes no room.
    logits = rng.normal(size=(2, classes)).astype(np.float32)
    sets = cq.CredalSet(np.broadcast_to(logits, (rows, 2, classes)), logits=True)
    rule, labels = cq.conformal.LabelSets(), rng.integers(classes, size=rows)
    print(f"LabelSets on {rows:,} x {classes:,}: the peak of Python's and NumPy's memory")
    show("", "MB", "result, MB")
    show("fit", f"{peak_megabytes(lambda: rule.fit(sets, labels)):.1f}")
    held = peak_megabytes(lambda: rule.predict(sets))
    show("predict", f"{held:.1f}", f"{rows * classes / 1e6:.1f}")
    agree(
        rule.threshold_, cq.conformal.threshold(1 - sets[0].bounds().upper[labels], 0.9), 1e-12, 0
    )


if __name__ == "__main__":
    bootstrap()
    label_sets()
