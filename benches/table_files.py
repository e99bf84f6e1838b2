"""The rows of files.py about tables: a long CSV, wide Parquet, and files that must be refused.

Times are CPU seconds, less those of the same program on a tiny file.
"""

import gzip
import time
from pathlib import Path

import numpy as np

import credaluq as cq
from processes import apart, run_command, run_python

READ_CSV = "import sys, pyarrow.csv as c; c.read_csv(sys.argv[1])"
READ_PARQUET = "import sys, pyarrow.parquet as p; p.ParquetFile(sys.argv[1]).read()"


def predictions(n_instances, n_members, n_classes):
    rng = np.random.default_rng(0)
    return rng.dirichlet(np.ones(n_classes), (n_instances, n_members))


def write_long(path, n_instances, shuffled):
    """A row for each of 5 members of each instance, with float32's digits for 10 classes."""
    import pyarrow as pa
    import pyarrow.csv

    probs = predictions(n_instances, 5, 10).astype(np.float32)
    rows = np.arange(n_instances * 5)
    rows = np.random.default_rng(0).permutation(rows) if shuffled else rows
    members, ids = np.divmod(rows, n_instances)
    columns = {f"class_{k}": probs[ids, members, k] for k in range(10)}
    table = pa.table({"id": np.char.add("image_", ids.astype(str)), "member": members} | columns)
    pyarrow.csv.write_csv(table, path, pyarrow.csv.WriteOptions(quoting_style="none"))


def score_long(path):
    """CPU seconds of `cq.score` on the file's numbers, after checking the command's result."""
    import pyarrow.csv
    import pyarrow.parquet as pq

    order = [("id", "ascending"), ("member", "ascending")]
    table = pyarrow.csv.read_csv(path).sort_by(order)
    probs = np.stack([column.to_numpy() for column in table.columns[2:]], 1).reshape(-1, 5, 10)
    start = time.process_time()
    scores = cq.score(probs)
    seconds = time.process_time() - start
    written = pq.read_table(Path(path).with_suffix(".out.parquet")).sort_by("id")
    for name, values in scores.items():
        np.testing.assert_allclose(written[name], values, atol=1e-8)
    return seconds


def write_wide(path, n_rows, n_classes):
    """Two members of each instance and a column for each class, with pyarrow's defaults."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    by_class = np.random.default_rng(0).random((n_classes, n_rows))
    by_class /= by_class.sum(axis=0)
    ids, members = np.divmod(np.arange(n_rows), 2)
    columns = {f"class_{k}": cells for k, cells in enumerate(by_class)}
    pq.write_table(pa.table({"id": ids, "member": members} | columns), path)


def write_huge(folder):
    """Small files that would unpack to gigabytes, and a table of one class too many."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    paths = [folder / name for name in ("classes.csv", "lines.csv.gz", "list.parquet")]
    width = 2**20 + 1
    paths[0].write_text(",".join(f"c{k}" for k in range(width)) + f"\n{'0,' * (width - 1)}1" * 4)
    paths[1].write_bytes(gzip.compress(b"0," * 30_000_000 + b"1\n") * 10)
    numbers = pa.ListArray.from_arrays([0, 10**8], np.zeros(10**8, np.float32))
    pq.write_table(pa.table({"p": numbers}), paths[2])
    return paths


def score(path, *flags):
    return run_command("score", path, "-o", path.with_suffix(".out.parquet"), *flags)


def least_cpu(run, path, tiny, repeats):
    return min(run(path).cpu for _ in repeats) - min(run(tiny).cpu for _ in repeats)


def targets(folder, repeats):
    """Each target's name, its measured value and its limit."""
    tiny, path = folder / "tiny.csv", folder / "long.csv"
    apart(write_long, tiny, 2, False)
    for order in ("by member", "shuffled"):
        apart(write_long, path, 400_000, order == "shuffled")
        ours = least_cpu(score, path, tiny, repeats)
        read = least_cpu(lambda file: run_python("-c", READ_CSV, file), path, tiny, repeats)
        ratio = (ours - apart(score_long, path)) / read
        yield f"long CSV of 2M rows, {order}: time less scoring / pyarrow's read", ratio, 1.5

    tiny, path = folder / "tiny.parquet", folder / "wide.parquet"
    apart(write_wide, tiny, 2, 2)
    apart(write_wide, path, 4, 50_257)
    ours = least_cpu(score, path, tiny, repeats)
    read = least_cpu(lambda file: run_python("-c", READ_PARQUET, file), path, tiny, repeats)
    yield "Parquet of 4 rows and 50,257 columns: time / pyarrow's read", ours / read, 3
    for n_rows in (88_000, 176_000):
        apart(write_wide, path, n_rows, 1000)
        peak = score(path, "--measures", "epistemic_log").peak
        yield f"Parquet of 1,000 columns, {path.stat().st_size / 1e6:,.0f} MB: peak MB", peak, 800
    path.unlink()

    for path in apart(write_huge, folder):
        cost = run_command("score", path, "--per-member", status=1)
        yield f"refusing {path.name}: seconds", cost.cpu, 3
        yield f"refusing {path.name}: peak MB", cost.peak, 500
