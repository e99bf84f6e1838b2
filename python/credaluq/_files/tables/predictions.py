"""Where a table has its predictions. The rules are shared with frames; the flags are ours."""

from __future__ import annotations

import csv
import io
import shlex
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from credaluq._files.errors import FileProblem, counted, listed, quoted
from credaluq._files.options import Flags
from credaluq._files.rows import Watcher
from credaluq._files.tables.columns import require_column
from credaluq._files.tables.nesting import choose_vectors, holds_vectors, with_nesting
from credaluq._files.tables.table import Table
from credaluq._interop.class_columns import Choice, UnclearColumns, choose_classes
from credaluq._interop.columns import Sample, are_whole
from credaluq._interop.evidence import Evidence, share_summing_to

_LONGEST_OFFER = 20_000  # characters


class Predictions(NamedTuple):
    """A column for each class, or else one of vectors."""

    classes: list[int]
    vectors: int | None = None
    percent: bool = False  # rows sum to 100


def find_predictions(
    table: Table,
    sample: Sample,
    peers: Sequence[Sample],
    kept: Collection[int],
    options: Flags,
    watcher: Watcher,
) -> Predictions:
    """The columns that the flags name, or else those that the first rows leave no doubt about."""
    if options.key is not None:
        return _named(table, sample, [options.key], "--key", options, watcher)
    if options.class_columns:
        return _named(table, sample, options.class_columns, "--class-columns", options, watcher)
    try:
        sample = with_nesting(table, sample)
        if (vectors := choose_vectors(table, sample, options)) is not None:
            return Predictions([], vectors)
        choice = _choose(table, sample, peers, kept, options)
    except UnclearColumns as unclear:
        raise FileProblem(
            f"{table.path}: {unclear.cause(sample)}. {_offer(sample, unclear)}"
        ) from None
    _explain(sample, choice, options, watcher)
    return _checked(table, choice.classes, choice.percent, options, watcher)


def _named(
    table: Table, sample: Sample, names: Sequence[str], flag: str, options: Flags, watcher: Watcher
) -> Predictions:
    counts = Counter(table.names)
    exact = {name: n for n, name in enumerate(table.names) if counts[name] == 1}
    taken = [exact[name] if name in exact else require_column(table, name, flag) for name in names]
    if {sample.id, *sample.skip}.intersection(taken):
        raise FileProblem(f"{table.path}: {flag} names the column of ids, members or the mask.")
    if len(taken) == 1 and holds_vectors(table, taken[0]):
        return Predictions([], taken[0])
    if flag == "--key" and not options.binary:
        if table.is_empty and table.types[taken[0]] == pa.string():
            return Predictions([], taken[0])
        raise FileProblem(
            f"{table.path}: --key takes a column of lists of numbers, but {quoted(names[0])} holds "
            f"{table.types[taken[0]] if table.has_types else 'none'}. For a binary model's one "
            "number, pass --binary."
        )
    numbers = [values for n in taken if (values := sample.columns[n].numbers) is not None]
    with np.errstate(all="ignore"):
        percent = len(numbers) > 1 and share_summing_to(100, np.array(numbers).T) > 0.5
    return _checked(table, taken, percent and not options.logits, options, watcher)


def _choose(
    table: Table, sample: Sample, peers: Sequence[Sample], kept: Collection[int], options: Flags
) -> Choice:
    """What --keep names is seldom a class. But it may be one, so that alone leaves nothing out."""
    if kept:
        with np.errstate(all="ignore"):
            evidence = Evidence(sample, peers)
            bystanders = evidence.shared | (evidence.whole & evidence.values.any(axis=0))
        plain = {n for n, is_one in zip(evidence.positions, bystanders, strict=True) if is_one}
        if len(plain) < len(evidence.positions):
            sample = sample._replace(skip={*sample.skip, *plain.intersection(kept)})
    choice = choose_classes(
        sample, peers, logits=options.logits, tolerance=options.tolerance, binary=options.binary
    )
    rest = [n for n in choice.classes if n not in kept]
    if not options.has_sum and 1 < len(rest) < len(choice.classes):
        names = listed(table.names[n] for n in choice.classes if n in kept)
        raise FileProblem(
            f"{table.path}: --keep names {names}, which may be among the classes. Pass "
            f"{_flag(sample, rest)} if not, or else name all the classes."
        )
    return choice


def _offer(sample: Sample, unclear: UnclearColumns) -> str:
    if unclear.guess:
        return f"Pass {_flag(sample, unclear.guess)} if that guess is right, or name others."
    if any(sample.columns[n].nested for n in unclear.suspects):
        return "Name a column of lists with --key, or a column for each class with --class-columns."
    return "Name the columns to score with --class-columns."


def _flag(sample: Sample, positions: Sequence[int]) -> str:
    """The flag that takes these columns, as it is typed in a shell."""
    names = [sample.columns[n].name for n in positions]
    if sample.columns[positions[0]].nested:
        return f"--key {shlex.quote(names[0])}"
    return class_columns_flag(names)


def class_columns_flag(names: Sequence[str]) -> str:
    """The flag that takes these classes, as it is typed in a shell."""
    line = io.StringIO()
    csv.writer(line, lineterminator="").writerow(names)
    typed = shlex.quote(line.getvalue())
    is_usable = len(typed) <= _LONGEST_OFFER and typed.isprintable()
    return f"--class-columns {typed if is_usable else f'with {listed(names)}'}"


def _explain(sample: Sample, choice: Choice, options: Flags, watcher: Watcher) -> None:
    columns, taken = sample.columns, choice.classes
    if choice.small is not None:
        watcher.note(
            f"The column {quoted(columns[choice.small].name)} was taken as a class, but the rows "
            "sum to 1 without it. If it is none, name the classes with --class-columns."
        )
    # NaN would hide the sum.
    if (choice.vouched and options.on_invalid == "raise") or len(taken) < 2 - options.binary:
        return
    others = set(range(len(columns))) - {sample.id, *sample.skip, *taken}
    whole = np.flatnonzero(are_whole(np.array([columns[n].numbers for n in taken]).T))
    doubt = f" Whole numbers only: {listed(columns[taken[n]].name for n in whole)}."
    doubt = doubt if 0 < len(whole) < len(taken) else ""
    doubt += f" Left out: {listed(columns[n].name for n in sorted(others))}." if others else ""
    if doubt or not options.binary:
        watcher.note(
            f"Took {counted(len(taken), 'column')} as {'class 1' if options.binary else 'classes'}"
            f": {listed((columns[n].name for n in taken), 120)}.{doubt} "
            "To take others, pass --class-columns."
        )


def _checked(
    table: Table, taken: list[int], percent: bool, options: Flags, watcher: Watcher
) -> Predictions:
    names = [table.names[n] for n in taken]
    how = "" if table.has_types else " Or say how to read the file: --delimiter, --header-line."
    if options.binary and len(taken) != 1:
        raise FileProblem(
            f"{table.path}: --binary takes one column of numbers, but there are {len(taken):,} "
            f"among {listed(table.names)}. Name the one for class 1 with --class-columns.{how}"
        )
    if len(taken) < 2 - options.binary:
        binary = " If it is the probability or logit of class 1 of two, pass --binary."
        raise FileProblem(
            f"{table.path} needs a column of numbers for each class, so two or more, but gives "
            f"{len(taken)} among {listed(table.names)}.{binary if taken else ''} Name the classes "
            f"with --class-columns, or a column of lists with --key.{how}"
        )
    if "" in names:
        raise FileProblem(
            f"{table.path} has a column of numbers without a name. Name it, or leave it out with "
            "--class-columns."
        )
    name, count = Counter(unicodedata.normalize("NFC", n.strip()) for n in names).most_common(1)[0]
    if count > 1:
        raise FileProblem(
            f"{table.path}: the class {quoted(name)} is a duplicate. Rename one column."
        )
    if percent:
        watcher.note("Rows sum to 100, so they were read as percentages.")
    return Predictions(taken, percent=percent)
