"""Views on some of a set's members."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from credaluq._arrays import as_array, as_floats
from credaluq._checks import number
from credaluq._errors import warn


def member_indices(members: Any, count: int) -> list[int]:
    """Indices, a slice or a mask, as a list of members."""
    key = members if isinstance(members, slice) else np.atleast_1d(as_array(members))
    if isinstance(key, np.ndarray) and key.size:
        if key.ndim != 1 or key.dtype.kind not in "iub":
            raise TypeError(f"Select members by indices or by a boolean mask; got {members!r}.")
        if key.dtype.kind == "b" and len(key) != count:
            raise ValueError(f"The mask has {len(key)} entries, but there are {count} members.")
        if key.dtype.kind != "b" and not -count <= int(key.min()) <= int(key.max()) < count:
            raise ValueError(f"Cannot select members {key.tolist()!s:.200}: there are {count}.")
    elif isinstance(key, np.ndarray):
        key = slice(0)
    indices: list[int] = np.arange(count)[key].tolist()
    if not indices:
        raise ValueError("The selection leaves no members; a credal set needs at least one.")
    return indices


def select_blocks(blocks: Sequence[NDArray[Any]], indices: list[int]) -> tuple[NDArray[Any], ...]:
    """One view for each run of members that lie side by side."""
    places = [(at, member) for at, block in enumerate(blocks) for member in range(block.shape[-2])]
    runs: list[list[int]] = []
    for index in indices:
        at, member = places[index]
        if runs and runs[-1][0] == at and runs[-1][2] == member:
            runs[-1][2] += 1
        else:
            runs.append([at, member, member + 1])
    return tuple(blocks[at][..., start:stop, :] for at, start, stop in runs)


def plausible_members(relative_likelihood: Any, alpha: float, count: int) -> NDArray[np.bool_]:
    """The α-cut, as a mask."""
    alpha = number(alpha, "alpha", least=0, most=1)
    ratios = as_floats(relative_likelihood, "relative_likelihood")
    if ratios.shape != (count,):
        raise ValueError(
            f"relative_likelihood has shape {ratios.shape}, but there are {count} members."
        )
    if not ((ratios >= 0) & (ratios <= 1)).all():
        raise ValueError(
            f"Relative likelihoods lie between 0 and 1; got {ratios.min()} to {ratios.max()}. Pass "
            "the result of credaluq.relative_likelihood, not log-likelihoods."
        )
    kept = ratios >= alpha
    if not kept.any():
        raise ValueError(
            f"No member reaches alpha={alpha}: the best has {ratios.max()}. Divide the relative "
            "likelihoods by their largest."
        )
    if alpha < 1 and count > 1 and kept.sum() == 1:
        warn(
            f"alpha={alpha} leaves one of {count} members, so epistemic uncertainty is 0. A "
            "likelihood over many instances is very sharp: use relative_likelihood(..., "
            "per_sample=True), or lower alpha."
        )
    return kept
