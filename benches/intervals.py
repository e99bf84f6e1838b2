"""Interval sets: rows per second, and ratios to the plain ways, from one run.

Contenders must agree before they are timed. Run `python benches/intervals.py`.
"""

import argparse
import itertools
from functools import partial

import numpy as np

import credaluq as cq
from baselines import ensemble_logits, numpy_log
from speed import real_predictions
from timing import THREADS, agree, race, show


def entropy(p):
    return -(p * np.log(np.maximum(p, 1e-300))).sum(-1)


def numpy_highest(lower, upper):
    """Bisection on the level t of clip(t, lower, upper)."""
    least, most = np.zeros((len(lower), 1)), np.ones((len(lower), 1))
    for _ in range(45):
        level = (least + most) / 2
        over = np.clip(level, lower, upper).sum(1, keepdims=True) > 1
        least, most = np.where(over, least, level), np.where(over, level, most)
    return entropy(np.clip((least + most) / 2, lower, upper))


def numpy_lowest(lower, upper):
    """The usual greedy fill, from the class of highest upper bound. It is not exact."""
    order = np.argsort(-upper, axis=1)
    lower, widths = (np.take_along_axis(x, order, 1) for x in (lower, upper - lower))
    room = 1 - lower.sum(1, keepdims=True) - (widths.cumsum(1) - widths)
    return entropy(lower + room.clip(0, widths))


def numpy_gap(lower, upper):
    return numpy_highest(lower, upper) - numpy_lowest(lower, upper)


def vertices(lower, upper):
    """One set's vertices: every class but one at an end."""
    ends = np.array(list(itertools.product([False, True], repeat=len(lower))))
    corners, found = np.where(ends, upper, lower), []
    for inside in range(len(lower)):
        points = corners[~ends[:, inside]]
        points[:, inside] += 1 - points.sum(1)
        value = points[:, inside]
        found.append(points[(value > lower[inside] - 1e-15) & (value < upper[inside] + 1e-15)])
    return np.concatenate(found).clip(lower, upper)


def entropy_gap(sets):
    return cq.score(sets, "entropy_gap")["entropy_gap"]


def on_real_envelopes(p):
    sets = cq.CredalSet(p).envelope()
    few = sets[:20_000]
    lower, upper = map(np.ascontiguousarray, few.bounds())
    lowest, highest = cq.aleatoric(few)
    agree(highest, numpy_highest(lower, upper), 0, 1e-9)
    exact = [
        entropy(vertices(*bounds)).min() for bounds in zip(lower[:200], upper[:200], strict=True)
    ]
    agree(lowest[:200], exact, 0, 1e-9)

    show("The LeNets' envelopes, 10 classes", "rows/s", "x numpy_log", "rows wrong", "worst, nats")
    yardstick, ours, whole, theirs = race(
        partial(numpy_log, p),
        partial(entropy_gap, sets),
        lambda: entropy_gap(cq.CredalSet(p).envelope()),
        partial(numpy_gap, lower, upper),
    )
    errors = abs(numpy_gap(lower, upper) - entropy_gap(few))
    theirs *= len(p) / len(few)
    for name, time, *more in [
        ("entropy_gap", ours),
        ("envelope() and entropy_gap", whole),
        (
            "NumPy bisection and greedy fill",
            theirs,
            f"{(errors > 1e-9).mean():.0%}",
            f"{errors.max():.3f}",
        ),
    ]:
        show(name, f"{len(p) / time:,.0f}", f"{yardstick / time:.3g}", *more)


def other_measures(p):
    sets = cq.CredalSet(p[:10_000]).envelope()
    costs = cq.CostMatrix(action_by_class=abs(np.arange(10)[:, None] - np.arange(10)))
    calls = {
        "epistemic_zero_one": partial(cq.epistemic, sets, "zero_one"),
        "hartley": partial(cq.hartley, sets),
        "aleatoric under 10 x 10 costs": partial(cq.aleatoric, sets, costs),
        "epistemic under 10 x 10 costs": partial(cq.epistemic, sets, costs),
        "all 20": partial(cq.score, sets),
    }
    show("Other measures on them", "rows/s", "x vertices")
    for name, time in zip(calls, race(*calls.values()), strict=True):
        show(name, f"{len(sets) / time:,.0f}")

    # The members' kernels get their vertices for free, and one thread each.
    few = sets[:40]
    listed = [vertices(*bounds)[None] for bounds in zip(*few.bounds(), strict=True)]
    listed = [cq.CredalSet(points, member_axis=1) for points in listed]
    for loss in ("log", "brier"):

        def written_out(loss=loss):
            return [cq.epistemic(points, loss)[0] for points in listed]

        agree(cq.epistemic(few, loss), written_out(), 1e-9, 1e-9)
        (time,) = race(partial(cq.epistemic, sets, loss))
        with cq.threads(1):
            ours, theirs = race(partial(cq.epistemic, few, loss), written_out)
        show(f"epistemic_{loss}", f"{len(sets) / time:,.0f}", f"{theirs / ours:.0f}")


def by_classes():
    show("entropy_gap by classes, 5 members", "rows/s", "growth", "x NumPy")
    for name, scale in (("ensemble", 1), ("nearly uniform", 0.05)):
        before = None
        for classes in (10, 100, 1000, 10_000):
            logits = scale * ensemble_logits(300_000 // classes, 5, classes)
            sets = cq.CredalSet(logits, logits=True).envelope()
            bounds = [np.ascontiguousarray(side) for side in sets.bounds()]
            agree(cq.aleatoric(sets).upper, numpy_highest(*bounds), 0, 1e-8)
            ours, theirs = race(partial(entropy_gap, sets), partial(numpy_gap, *bounds))
            each = ours / len(sets)
            growth = "" if before is None else f"{each / before:.1f}"
            show(f"{name}, {classes:,}", f"{1 / each:,.0f}", growth, f"{theirs / ours:.1f}")
            before = each


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--real", help="an .npz with test_logits and mnist_logits")
    p = real_predictions(parser.parse_args().real)[:400_000]
    with cq.threads(THREADS):
        on_real_envelopes(p)
        other_measures(p)
        by_classes()


if __name__ == "__main__":
    main()
