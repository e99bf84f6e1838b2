"""Training members that differ: by their rows and by their seeds."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.utils import _safe_indexing  # Documented and public, despite its name.

__all__: list[str] = []

SEED_LIMIT = np.iinfo(np.int32).max

# Enough for a member's own five-fold calibration or early-stopping split.
_FEWEST_ROWS_OF_A_CLASS = 5


def fit_member(
    estimator: Any, X: Any, y: NDArray[Any], labels: NDArray[np.intp], bootstrap: bool, seed: int
) -> Any:
    """A fitted clone. All its randomness comes from `seed`, so `n_jobs` changes nothing."""
    rng = np.random.default_rng(seed)
    member = clone(estimator)
    seeded = sorted(name for name in member.get_params() if name.split("__")[-1] == "random_state")
    member.set_params(**{name: int(rng.integers(SEED_LIMIT)) for name in seeded})
    if bootstrap:
        rows = bootstrap_rows(labels, rng)
        X, y = _safe_indexing(X, rows), y[rows]
    member.fit(X, y)
    return member


def bootstrap_rows(labels: NDArray[np.intp], rng: np.random.Generator) -> NDArray[np.intp]:
    """N rows drawn with replacement, and a few more of any class that came out too rare.

    A member that missed a class would give it probability 0: no likelihood, and an infinite
    log divergence on every instance. Stratifying would prevent that too, but would hide the
    uncertainty about how common each class is.
    """
    rows = rng.integers(len(labels), size=len(labels), dtype=np.intp)
    wanted = np.minimum(np.bincount(labels), _FEWEST_ROWS_OF_A_CLASS)
    lacking = wanted - np.bincount(labels[rows], minlength=len(wanted))
    extra = [
        rng.choice(np.flatnonzero(labels == label), lacking[label], replace=False)
        for label in np.flatnonzero(lacking > 0)
    ]
    return rng.permutation(np.concatenate([rows, *extra]))
