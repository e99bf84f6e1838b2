"""Reading and checking the headers of a shard's files."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from typing import NamedTuple

from credaluq._files.arrays.reader import ArrayReader
from credaluq._files.arrays.stored import NoSuchArray, Wanted
from credaluq._files.errors import FileProblem, NoRows, counted, listed, quoted
from credaluq._files.finding import UUID
from credaluq._files.inputs import ARRAY_FORMATS, format_of, open_table
from credaluq._files.match.parts import Parts
from credaluq._files.options import Flags
from credaluq._files.rows import Reader, Watcher
from credaluq._files.source import Source
from credaluq._files.tables.columns import first_text
from credaluq._files.tables.reader import TableReader
from credaluq._files.tables.roles import assign_roles, sample_of
from credaluq._files.tables.table import Table
from credaluq._interop.columns import Sample, is_truth
from credaluq._set.axes import MOST_CLASSES, MOST_MEMBERS

_PEERS = 4  # so many members' first rows are compared to tell the classes from other columns


class _Parted(NamedTuple):
    """A table whose first part is open."""

    first: Table
    sample: Sample
    rest: Iterator[Table]


def open_members(
    members: Sequence[Sequence[Source]], options: Flags, watcher: Watcher
) -> list[Reader]:
    """A reader for each member's files, or one for a file that has all members."""
    opened = (_open(sources, options, watcher) for sources in members)
    leading = list(islice(opened, _PEERS))
    samples = [member.sample for member in leading if isinstance(member, _Parted)]
    readers = []
    for member in chain(leading, opened):
        if isinstance(member, _Parted):
            peers = [sample for sample in samples if sample is not member.sample]
            member = _table_reader(member, peers, options, watcher)
        readers.append(_checked(member, options))
    for name in options.keep:
        if not any(name in reader.kept for reader in readers):
            raise FileProblem(f"{readers[0].path} has no column or array {quoted(name)} (--keep).")
    return readers


def share_ids(paths: Sequence[str], options: Flags, watcher: Watcher) -> bool:
    """Whether the first rows of two tables have an id in common, as one table's parts never do."""
    seen = []
    for table in islice(_filled_parts([*map(Source, paths)], options, watcher), 2):
        id_ = sample_of(table, options).id
        seen.append(set() if id_ is None else set(first_text(table, id_)))
    return len(seen) == 2 and not seen[0].isdisjoint(seen[1])


def _open(sources: Sequence[Source], options: Flags, watcher: Watcher) -> Reader | _Parted:
    if len(sources) == 1 and (format_ := format_of(sources[0])) in ARRAY_FORMATS:
        return _array_reader(sources[0], format_, options, watcher)
    tables = _filled_parts(sources, options, watcher)
    first = next(tables)
    return _Parted(first, sample_of(first, options), tables)


def _array_reader(source: Source, format_: str, options: Flags, watcher: Watcher) -> Reader:
    if options.id or options.member or options.class_columns:
        raise FileProblem(
            f"{source.path} is an array, but --id, --member and --class-columns name the "
            "columns of a table."
        )
    open_array, beside = ARRAY_FORMATS[format_], {}
    for name in (options.mask_key, *options.keep) if format_ != "npy" else ():
        with suppress(NoSuchArray):  # another member may have it
            if name is not None:
                beside[name] = open_array(source, Wanted(name, "--keep"))
    least = (2 if options.per_member or options.member_axis is not None else 3) - options.binary
    wanted = Wanted(options.key, "--key", lambda shape: len(shape) >= least, list(beside))
    return ArrayReader(source, open_array(source, wanted), beside, options, watcher)


def _filled_parts(sources: Sequence[Source], options: Flags, watcher: Watcher) -> Iterator[Table]:
    """The parts that have rows, or else one that has a header."""
    empty, has_rows = None, False
    for source in sources:
        try:
            if (format_ := format_of(source)) in ARRAY_FORMATS:
                raise FileProblem(f"{source.path} is an array, but lies among a table's parts.")
            table = open_table(source, format_, options, watcher)
        except NoRows:
            if source is sources[-1] and empty is None and not has_rows:
                raise
            continue
        if table.is_empty:
            empty = table
        else:
            has_rows = True
            yield table
    if empty is not None and not has_rows:
        yield empty


def _table_reader(
    parted: _Parted, peers: Sequence[Sample], options: Flags, watcher: Watcher
) -> Reader:
    first = parted.first
    try:
        roles = assign_roles(first, parted.sample, peers, options, watcher)
    except FileProblem as problem:
        # A header alone may not show what its columns hold.
        raise NoRows(*problem.args) if first.is_empty else problem from None
    second = list(islice(parted.rest, 1))
    if second and "index" in roles.landmarks:
        index = roles.landmarks["index"], roles.carried(first, second[0]).landmarks.get("index")
        if index[1] is None or first_text(first, index[0])[0] in first_text(second[0], index[1]):
            del roles.landmarks["index"]  # it starts again in each part
    parts = [
        _checked(TableReader(table, roles.carried(first, table), options), options)
        for table in chain([first], second, parted.rest)
    ]
    if second and roles.id is None and options.id is None and not roles.landmarks:
        _require_order([part.path for part in parts])
    return Parts(parts) if second else parts[0]


def _require_order(paths: Sequence[str]) -> None:
    """Each write to a folder gives its parts a random name, which sorts in no useful order."""
    writes: dict[str, str] = {}
    for folder, name in map(os.path.split, paths):
        if (found := re.search(UUID, name)) and writes.setdefault(folder, found[0]) != found[0]:
            raise FileProblem(
                f"{folder} has parts from several writes, whose names do not give their order, "
                "and no ids to match rows by. Name the ids with --id, or rename the parts."
            )


def _checked(reader: Reader, options: Flags) -> Reader:
    path, n_members = reader.path, 1 if reader.n_members is None else reader.n_members
    if options.binary and reader.n_classes != 1:
        raise FileProblem(
            f"{path} has {reader.n_classes:,} numbers for each member, but --binary takes one. If "
            "they are classes, drop --binary."
        )
    if not (
        1 <= n_members <= MOST_MEMBERS and 2 - options.binary <= reader.n_classes <= MOST_CLASSES
    ):
        mend = "Check --member-axis and --class-axis; members that come first need --member-axis 0."
        if reader.n_classes == 1 and not options.binary:
            mend = f"If that is the probability or logit of class 1 of two, pass --binary. {mend}"
        raise FileProblem(
            f"{path} has {counted(n_members, 'member')} and {counted(reader.n_classes, 'class')}, "
            f"but there must be 1 to {MOST_MEMBERS:,} members and 2 to {MOST_CLASSES:,} classes. "
            + mend
        )
    if options.per_member:
        if reader.n_members is not None:
            raise FileProblem(f"{path} holds several members in each row, so drop --per-member.")
    elif reader.n_members is None and not reader.has_member_column:
        raise FileProblem(
            f"{path} has no column 'member', so it holds one model's predictions. Give a file for "
            "each member and --per-member, or name the column with --member."
        )
    elif reader.n_members is None and reader.id_name is None:
        likely = [name for name in reader.landmarks if not is_truth(name)]
        guess = f", perhaps one of {listed(likely)}" if likely else ""
        raise FileProblem(
            f"{path} has a column of members but no column 'id' to say which rows belong "
            f"together. Name it with --id{guess}."
        )
    return reader
