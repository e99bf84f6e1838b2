"""How plausible each member is, given labelled data."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from credaluq._engine import core
from credaluq._interop.arrays import Floats
from credaluq._set import Sets, as_sets, batch_of
from credaluq._set.labels import checked_labels
from credaluq._set.members import members_of
from credaluq._utils.checks import flag


def log_likelihood(sets: Sets, labels: Any) -> Floats:
    """Each member's Σ ln θ(label) over the instances, in nats: shape (M,).

    `labels` are class indices of shape `sets.shape`. A member that gives some label probability 0
    gets −inf. The sums are in float64 and do not depend on the number of threads.

    >>> members = np.array([[[0.5, 0.5], [0.25, 0.75]]] * 2)
    >>> np.exp(log_likelihood(members, [0, 1])).round(4)
    array([0.25  , 0.1875])
    """
    batch = members_of(batch_of(sets), "A likelihood")
    out = np.empty(batch.n_members)
    batch.run(core.log_likelihood, checked_labels(batch, labels), out, strict=True)
    return out


def relative_likelihood(sets: Sets, labels: Any, *, per_sample: bool = False) -> Floats:
    """Each member's likelihood over the best member's, between 0 and 1: shape (M,).

    Over many instances the ratio is so sharp that all but the best member get nearly 0.
    `per_sample=True` takes its N-th root, for N instances. Pass the result to `CredalSet.cut`.

    >>> members = np.array([[[0.5, 0.5], [0.25, 0.75]]] * 2)
    >>> relative_likelihood(members, [0, 1]).round(4)
    array([1.  , 0.75])
    """
    per_sample, sets = flag(per_sample, "per_sample"), as_sets(sets)
    logs, batch = log_likelihood(sets, labels), batch_of(sets)
    if logs.max() == -math.inf:
        raise ValueError(
            "The labels are impossible under every member: each gives probability 0 to at least "
            "one, so none is the most likely. Check that the labels index the classes, or pass "
            "smoothing=1e-6 or so, or the models' logits with logits=True."
        )
    count = batch.size if batch.where is None else int(np.count_nonzero(batch.where))
    with np.errstate(under="ignore"):
        ratios: Floats = np.exp((logs - logs.max()) / (max(count, 1) if per_sample else 1))
    return ratios
