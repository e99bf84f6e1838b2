"""The kinds of set, and the format in which they are stored."""

from __future__ import annotations

from credaluq._set.batch import Batch
from credaluq._set.intervals import Intervals
from credaluq._set.members import Members
from credaluq._set.shifts import Shifts
from credaluq._utils.stored import Format, State

_KINDS: tuple[type[Batch], ...] = (Members, Shifts, Intervals)


def _with_kind(state: State) -> State:
    return state | {"kind": "members", "arrays": state["blocks"], "ids": None, "dims": None}


FORMAT = Format("CredalSet", _with_kind)


def restored(state: State) -> Batch:
    """The batch that a pickle of any released format holds."""
    state = FORMAT.read(state)
    for kind in _KINDS:
        if kind.kind == state["kind"]:
            return kind.from_state(state)
    raise ValueError(
        f"This CredalSet is of the kind {state['kind']!r}, which this release of credaluq does "
        "not know. Upgrade credaluq to load it."
    )
