"""The commands and their own flags."""

from __future__ import annotations

from types import ModuleType
from typing import Any

import click

from credaluq._cli.flags import input_flags, names_between_commas
from credaluq._engine import core
from credaluq._utils.extras import needs_extra


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(core.VERSION, message="%(prog)s %(version)s")
def app() -> None:
    """Epistemic and aleatoric uncertainty of classifier ensembles, from files of predictions."""


@app.command()
@click.option("-o", "--output", type=click.Path(), help="A .parquet, .csv or .npz file.")
@click.option("--output-dir", type=click.Path(), help="A folder with a result for each shard.")
@click.option(
    "--format",
    "format_",
    type=click.Choice(["parquet", "csv", "npz"]),
    help="The results' format in --output-dir.  [default: parquet]",
)
@click.option("--scheduler", metavar="ADDRESS", help="Spread shards over this Dask cluster.")
@click.option(
    "--keep", metavar="A,B", callback=names_between_commas, help="Columns to copy to the output."
)
@click.option("--raw-text", is_flag=True, help="CSV output without the guard for spreadsheets.")
@input_flags
def score(
    inputs: tuple[str, ...],
    output: str | None,
    output_dir: str | None,
    format_: str | None,
    scheduler: str | None,
    threads: int | None,
    **flags: Any,
) -> None:
    """Score each instance, in files of any size.

    An INPUT is a .npy, .npz, safetensors, Parquet, CSV, TSV or JSON Lines file, or a folder of
    them. An array is (instances, members, classes). A table has a column for each class or one of
    lists, and `id` and `member` columns or a file for each member. Without -o or --output-dir, CSV
    goes to standard output.

    \b
    credaluq score logits.npy --logits -o scores.parquet
    credaluq score a.csv b.csv c.csv --per-member --measures epistemic_log
    credaluq score shards/ --output-dir scores/
    """
    if flags["ignore_label"] is not None and flags["mask_key"] is None:
        raise click.UsageError("--ignore-label needs --mask-key, to name the labels.")
    flags["keep"] = tuple(dict.fromkeys(flags["keep"] or ()))
    if output_dir is None:
        if scheduler is not None or format_ is not None:
            raise click.UsageError("--scheduler and --format need --output-dir.")
        _run().score_to_file(inputs, output, threads, flags)
    elif output is not None:
        raise click.UsageError("Pass -o or --output-dir, not both.")
    elif flags["per_member"]:
        raise click.UsageError("--per-member makes one result, so pass -o and not --output-dir.")
    else:
        _run().score_to_folder(inputs, output_dir, format_ or "parquet", scheduler, threads, flags)


@app.command()
@click.option(
    "-o", "--output", type=click.Path(), help="The .html file.  [default: standard output]"
)
@click.option("--labels", type=click.Path(), help="True classes, for rejection curves.")
@click.option("--labels-key", metavar="NAME", help="The array or column of --labels.")
@click.option(
    "--labels-as",
    type=click.Choice(["names", "indices"]),
    help="Whether labels name the classes, or count them from 0.",
)
@click.option(
    "--ood",
    type=click.Path(),
    multiple=True,
    help="Predictions on out-of-distribution data. Repeat it for more shards or members.",
)
@click.option("--ood-key", metavar="NAME", help="As --key, for --ood.  [default: --key]")
@input_flags
def report(
    inputs: tuple[str, ...],
    output: str | None,
    labels: str | None,
    labels_key: str | None,
    labels_as: str | None,
    ood: tuple[str, ...],
    ood_key: str | None,
    threads: int | None,
    **flags: Any,
) -> None:
    """Write one self-contained HTML page about the predictions.

    It shows each measure's distribution and the most uncertain instances, rejection curves with
    --labels, and detection metrics with --ood. Inputs are read as by `credaluq score`.

    \b
    credaluq report test.npy --logits --labels y.npy --ood other.npy -o report.html
    """
    if (labels is None and (labels_key or labels_as)) or (ood_key is not None and not ood):
        raise click.UsageError("--labels-key and --labels-as need --labels; --ood-key needs --ood.")
    if flags["ignore_label"] is not None and labels is None and flags["mask_key"] is None:
        raise click.UsageError("--ignore-label needs --labels or --mask-key.")
    _run().report(inputs, output, labels, labels_key, labels_as, ood, ood_key, threads, flags)


@app.command()
def demo() -> None:
    """Score the bundled example and print what it shows."""
    from credaluq._cli import demo as _demo

    _demo.main()


def _run() -> ModuleType:
    try:
        with needs_extra("cli"):
            from credaluq._cli import run
    except ModuleNotFoundError as error:
        raise click.ClickException(str(error)) from error
    return run
