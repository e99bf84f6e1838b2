"""Which of the input files are shards, which are members, and which are parts of one member."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace

from credaluq._files.errors import FileProblem, counted, listed, quoted
from credaluq._files.finding import Found, is_part, is_table
from credaluq._files.match.parts import name_of
from credaluq._files.opening import share_ids
from credaluq._files.options import Flags
from credaluq._files.rows import Watcher

_LIKE_MEMBER = ("model", "seed", "fold", "run")


@dataclass(frozen=True)
class Shard:
    """Some instances with all their members: one file, or each member's files."""

    members: Sequence[Sequence[str]]
    name: str  # what the output's `source` column says
    may_lack_mask: bool = False


def shards_of(
    files: Sequence[Found], options: Flags, watcher: Watcher
) -> tuple[list[Shard], Flags]:
    """The shards that the files make, and the options to read them with."""
    key = (options.member or "member").casefold()
    values = {_partitions(file.path).get(key) for file in files}
    if None not in values and (options.per_member or len(values) > 1):
        # The folders stand for a column of members, and may repeat it.
        members = _grouped(files, key)
        options = replace(options, per_member=True)
    elif not options.per_member:
        return [Shard([[file.path]], file.path) for file in files], options
    elif options.member is not None:
        raise FileProblem(
            f"With --per-member, --member names folders such as {quoted(key + '=1')}, but not all "
            "of the input is in such folders. For a column of members, drop --per-member."
        )
    else:
        members = _guess_members(files, options, watcher)
    return [Shard(members, name_of(members[0]))], options


def _partitions(path: str) -> dict[str, str]:
    """The `key=value` folders right above a table."""
    found: dict[str, str] = {}
    folder = os.path.dirname(path) if is_table(path) else ""
    while "=" in (name := os.path.basename(folder)):
        key, _, value = name.partition("=")
        found[key.casefold()], folder = value, os.path.dirname(folder)
    return found


def _grouped(files: Sequence[Found], key: str) -> list[list[str]]:
    """A member for each value of the key in each table."""
    members: dict[object, list[str]] = {}
    for file in files:
        root = os.path.dirname(file.path)
        while "=" in os.path.basename(root):
            root = os.path.dirname(root)
        members.setdefault((root, _partitions(file.path)[key]), []).append(file.path)
    return list(members.values())


def _guess_members(files: Sequence[Found], options: Flags, watcher: Watcher) -> list[list[str]]:
    members = _tables(files, by_every_key=False)
    # Nobody means an ensemble of one, so the partitions of a lone table are its members.
    if len(members) == 1:
        members = _tables(files, by_every_key=True)
    if len(members) == 1 < len(files) and share_ids(members[0], options, watcher):
        watcher.note(f"Took {counted(len(files), 'file')} as a member each, since they share ids.")
        return [[path] for path in members[0]]
    if note := _remark(files, members):
        watcher.note(note)
    return members


def _tables(files: Sequence[Found], *, by_every_key: bool) -> list[list[str]]:
    """Each table's files, split by the partitions that are named like members, or by all."""
    members: dict[object, list[str]] = {}
    for file in files:
        found = _partitions(file.path)
        named = ["member"] if "member" in found else [k for k in _LIKE_MEMBER if k in found]
        values = tuple(found[key] for key in (found if by_every_key else named))
        members.setdefault((file.dataset or file.path, values), []).append(file.path)
    return list(members.values())


def _remark(files: Sequence[Found], members: Sequence[Sequence[str]]) -> str | None:
    """How many members there are, unless the user listed them one by one."""
    took = f"Took {counted(len(files), 'file')} as {counted(len(members), 'member')}"
    for paths in members:
        pairs = {pair for path in paths for pair in _partitions(path).items()}
        if split := pairs - set(_partitions(paths[0]).items()):
            key = min(split)[0]
            return (
                f"{took}, joining the folders {key}=... If they are members, pass --member {key}."
            )
    if len(members) == 1 < len(files):
        return f"{took}. If each is a member, list the files instead of their folder."
    loose = [file for file in files if file.dataset is None]
    folders = [os.path.dirname(file.path) for file in loose if is_part(file.path)]
    is_listed = len({file.given for file in files}) == len(members)
    if is_listed and len(set(folders)) == len(folders):
        return None
    mend = (
        " The parts of one member need a folder of their own, given whole, with names like part-0 "
        "or a file _SUCCESS."
    )
    return f"{took}: {listed(map(name_of, members), 6)}.{mend if loose else ''}"
