"""From credal sets to decisions, and their distance from a distribution."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from credaluq import _core, _engine
from credaluq._arrays import Floats, as_floats, column_names
from credaluq._checks import one_of
from credaluq._class_names import check_column_order
from credaluq._diagnosis import position
from credaluq._errors import instance_name
from credaluq._losses import CostMatrix, checked_costs
from credaluq._set import CredalSet, Sets, as_sets


def predict(
    sets: Sets, rule: str = "mean", *, costs: CostMatrix | None = None
) -> NDArray[np.int64]:
    """One class for each instance, or under `costs` one action; −1 where masked.

    "mean" takes the top class of the members' mean, and "maximin" the class of highest lower
    probability. With costs, read negative expected cost for probability. A tie goes to the lowest
    index.

    >>> members = np.array([[[0.9, 0.1, 0.0], [0.0, 0.3, 0.7]]])
    >>> predict(members), predict(members, "maximin")
    (array([0]), array([1]))
    """
    rule, sets = one_of(rule, "rule", ("mean", "maximin")), as_sets(sets)
    matrix = None if costs is None else checked_costs(costs, sets)
    out = np.empty(sets.shape, np.int64)
    _engine.run(_core.predict, sets, rule, matrix, out, strict=True)
    return out


def predict_set(
    sets: Sets, rule: str = "e_admissibility", *, costs: CostMatrix | None = None
) -> NDArray[np.bool_]:
    """The classes that cannot be ruled out, as a mask (…, K), or under `costs` (…, actions).

    Each rule keeps all that the one before it keeps:

    - "e_admissibility": the class is on top somewhere in the set;
    - "maximality": no one class is above it under every member;
    - "interval_dominance": its upper probability reaches every class's lower probability.

    >>> members = np.array([[[0.6, 0.1, 0.3], [0.1, 0.6, 0.3]]])
    >>> predict_set(members), predict_set(members, "maximality")
    (array([[ True,  True, False]]), array([[ True,  True,  True]]))
    """
    rule = one_of(rule, "rule", ("e_admissibility", "maximality", "interval_dominance"))
    sets = as_sets(sets)
    matrix = None if costs is None else checked_costs(costs, sets)
    out = np.empty((*sets.shape, sets.n_classes if matrix is None else len(matrix)), np.bool_)
    _engine.run(_core.predict_set, sets, rule, matrix, out, strict=True).warn()
    return out


def distance(sets: Sets, distributions: Any) -> Floats:
    """The total variation ½ Σ |p − θ| from each distribution p to the nearest θ in its set.

    `distributions` holds probabilities of shape (…, K), or (K,) for every instance. The distance
    is 0 inside the set. With `convex=False` it is to the nearest member.

    >>> members = np.array([[[0.6, 0.4], [0.2, 0.8]]] * 2)
    >>> distance(members, [[0.5, 0.5], [0.9, 0.1]]).round(6)
    array([0. , 0.3])
    """
    sets = as_sets(sets)
    out = np.empty(sets.shape)
    targets = checked_distributions(sets, distributions)
    _engine.run(_core.distance, sets, targets, out, strict=True).warn()
    return out


def checked_distributions(sets: CredalSet, distributions: Any) -> Floats:
    """The distributions, normalised and in C order. Masked instances' may hold anything."""
    given = as_floats(distributions, "distributions")
    if given.shape not in ((*sets.shape, sets.n_classes), (sets.n_classes,)):
        raise ValueError(
            f"distributions has shape {given.shape}; it needs {(*sets.shape, sets.n_classes)}, or "
            f"({sets.n_classes},) for all instances. For labels, pass np.eye(K)[labels]."
        )
    check_column_order("distributions", column_names(distributions), sets.classes)
    with np.errstate(all="ignore"):
        sums = given.sum(-1)
        near_one = abs(sums - 1) <= max(sets._options.tolerance, 0.01) + 1e-6
        invalid = ~(near_one & (sums > 0) & np.isfinite(sums) & (given.min(-1) >= 0))
        if sets._where is not None and invalid.shape == sets.shape:
            invalid = invalid & sets._where
        if invalid.any():
            index = position(int(invalid.argmax()), invalid.shape)
            raise ValueError(
                f"distributions holds {given[index]} for {instance_name(index)}. Each must be "
                "probabilities, non-negative and summing to 1, even where the sets hold logits."
            )
        return np.asarray(np.divide(given, sums[..., None], order="C"))
