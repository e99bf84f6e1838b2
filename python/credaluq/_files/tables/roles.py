"""What each of a table's columns is for: the id, the member, the predictions, the mask."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from credaluq._files.cells import is_plain
from credaluq._files.errors import FileProblem, listed, quoted
from credaluq._files.options import Flags
from credaluq._files.rows import Watcher
from credaluq._files.tables.columns import (
    find_column,
    find_id,
    find_landmarks,
    first_text,
    require_column,
)
from credaluq._files.tables.predictions import Predictions, find_predictions
from credaluq._files.tables.table import Table
from credaluq._interop.columns import SAMPLE_ROWS, Column, Sample, folded


@dataclass(frozen=True)
class Roles:
    """Positions of columns."""

    predictions: Predictions
    id: int | None
    member: int | None
    mask: int | None
    kept: dict[str, int]
    landmarks: dict[str, int]

    def carried(self, first: Table, part: Table) -> Roles:
        """The same roles in another part of the table, whose columns may be in another order."""
        if part.names == first.names:
            return self
        places = {name: n for n, name in enumerate(part.names)}
        predictions = self.predictions

        def refuse(names: Sequence[str], has: Table, lacks: Table) -> FileProblem:
            return FileProblem(
                f"{has.path} has {listed(names)}, but {lacks.path} does not. The parts of a "
                "table need the same columns."
            )

        def moved(position: int) -> int:
            if first.names[position] not in places:
                raise refuse([first.names[position]], first, part)
            return places[first.names[position]]

        if predictions.classes and (extra := sorted(set(part.names) - set(first.names))):
            raise refuse(extra, part, first)
        vectors, id_, member, mask = (
            None if n is None else moved(n)
            for n in (predictions.vectors, self.id, self.member, self.mask)
        )
        return Roles(
            Predictions([*map(moved, predictions.classes)], vectors, predictions.percent),
            id_,
            member,
            mask,
            {name: moved(n) for name, n in self.kept.items()},
            {name: moved(n) for name, n in self.landmarks.items() if first.names[n] in places},
        )


def sample_of(table: Table, options: Flags) -> Sample:
    """The table's first rows, with the ids found."""
    only = None
    named = (options.key,) if options.key else options.class_columns
    # Without ids, any column may tell the rows apart.
    if named and (options.id is not None or "id" in table.folded_names):
        wanted = {folded(name) for name in (*named, options.member or "member")}
        only = {n for n, name in enumerate(table.folded_names) if name in wanted}
    columns = table.sample(only)
    id_ = find_id(table, columns, options.id)
    if id_ is not None:
        _require_plain(table, id_, "--id or --no-id")
        ids = first_text(table, id_)  # few, if they are long; then rows go by position
        columns[id_] = replace(columns[id_], cells=[*ids, *range(len(ids), SAMPLE_ROWS)])
    return Sample(columns, id_)


def assign_roles(
    table: Table, sample: Sample, peers: Sequence[Sample], options: Flags, watcher: Watcher
) -> Roles:
    """Follow the flags and guess the rest. `peers` are other members' tables."""
    member = _find_member(table, sample.columns, sample.id, options)
    mask = None if options.mask_key is None else find_column(table, options.mask_key)
    for position, flag in ((member, "--member"), (mask, "--mask-key")):
        if position is not None:
            _require_plain(table, position, flag)
    kept = {name: n for name in options.keep if (n := find_column(table, name)) is not None}

    sample = sample._replace(skip={n for n in (member, mask) if n is not None})
    predictions = find_predictions(table, sample, peers, set(kept.values()), options, watcher)
    landmarks: dict[str, int] = {}
    # They serve to compare members' files, or to suggest the ids of a long table.
    if sample.id is None and options.id is None and (peers or member is not None):
        used = {member, mask, predictions.vectors, *predictions.classes}
        unused = [n for n in range(len(table.names)) if n not in used]
        classes = [table.names[n] for n in predictions.classes]
        landmarks = find_landmarks(table, sample.columns, unused, classes)
    return Roles(predictions, sample.id, member, mask, kept, landmarks)


def _find_member(
    table: Table, columns: Sequence[Column], id_: int | None, options: Flags
) -> int | None:
    if options.member is not None and not options.per_member:
        return require_column(table, options.member, "--member")
    member = find_column(table, options.member or "member")
    if member is None or folded(table.names[member]) in map(folded, options.class_columns or ()):
        return None
    # A class may be called "member" too.
    is_fraction = columns[member].numbers is not None and not columns[member].is_whole
    return None if is_fraction and id_ is None else member


def _require_plain(table: Table, position: int, flags: str) -> None:
    if not is_plain(table.types[position]):
        raise FileProblem(
            f"{table.path}: the column {quoted(table.names[position])} holds "
            f"{table.types[position]}, not text, numbers or dates. Check {flags}."
        )
