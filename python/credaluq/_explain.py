"""Where in a credal set a measure is attained."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from credaluq import _core, _engine
from credaluq._arrays import Floats
from credaluq._loss_functions import witnesses
from credaluq._losses import Loss, checked_loss
from credaluq._measures import look_up
from credaluq._set import Sets, as_sets


@dataclass(frozen=True, eq=False, kw_only=True)
class Witness:
    """The mixtures of members that attain a measure. A field that does not apply is None.

    Attributes
    ----------
    value
        The measure, of shape `sets.shape`.
    truth
        Weights (…, M) of the θ in D(θ, q) or H(θ).
    prediction
        Weights (…, M) of the q in D(θ, q).
    action
        Under zero-one or costs, the class or action that is charged; −1 where there is no value.
    gap
        The optimum lies within this of `value`.
    """

    value: Floats
    truth: Floats
    prediction: Floats | None
    action: NDArray[np.int64] | None
    gap: Floats


def explain(sets: Sets, measure: str, *, losses: Mapping[str, Loss] | None = None) -> Witness:
    """The mixture weights that attain an epistemic or aleatoric measure, computed in float64.

    `losses` names further losses, as in `score`.

    >>> witness = explain(np.array([[[0.9, 0.1], [0.3, 0.7]]]), "aleatoric_upper_log")
    >>> witness.truth.round(3)  # this mixture is (0.5, 0.5)
    array([[0.333, 0.667]])
    """
    if not isinstance(measure, str):
        raise TypeError(f"explain takes one measure's name; got {measure!r}.")
    kind, given = look_up(measure, losses)[measure]
    if kind not in ("epistemic", "aleatoric_lower", "aleatoric_upper"):
        raise ValueError(
            f"No one point of a set attains {measure!r}. explain serves the epistemic and "
            "aleatoric measures, such as 'epistemic_log' and 'aleatoric_upper_log'."
        )
    sets = as_sets(sets)
    loss, members, paired = checked_loss(given, sets), sets.n_members, kind == "epistemic"
    # The value, the gap, the action, and then the weights.
    out = np.empty((*sets.shape, 3 + members * (2 if paired else 1)))
    if callable(loss):
        witnesses(sets, loss, kind, out).warn()
    else:
        _engine.run(_core.explain, sets, kind, loss, out).warn()
    charges_action = isinstance(loss, np.ndarray) or loss == "zero_one"
    return Witness(
        value=out[..., 0].copy(),
        truth=out[..., 3 : 3 + members],
        prediction=out[..., 3 + members :] if paired else None,
        action=_actions(out[..., 2]) if charges_action else None,
        gap=out[..., 1].copy(),
    )


def _actions(numbers: Floats) -> NDArray[np.int64]:
    return np.where(np.isnan(numbers), -1, numbers).astype(np.int64)
