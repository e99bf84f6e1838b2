"""Time and peak memory of `credaluq score`, against pyarrow's readers and `cq.score` in memory.

    python benches/files.py [--tables] [--small GB] [--large GB] [--repeats N] [--folder PATH]

The folder needs room for 1.9 times both files. Needs the `cli` extra, and Linux or macOS.
The rows about tables come first; `--tables` runs them alone.
"""

import argparse
import os
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np

import credaluq as cq
import table_files
from processes import apart, run_command, show_targets


def write_input(path, gigabytes):
    """The example's predictions as float32 probabilities, repeated. Returns the number of rows."""
    example = cq.load_example()
    logits = np.concatenate([example["test_logits"], example["mnist_logits"]])
    probs = cq.CredalSet(logits, logits=True).probabilities().astype("<f4")
    n_rows = max(1, round(gigabytes * 1e9 / probs[0].nbytes))
    header = {"descr": "<f4", "fortran_order": False, "shape": (n_rows, *probs.shape[1:])}
    with open(path, "wb") as file:
        np.lib.format.write_array_header_1_0(file, header)
        for start in range(0, n_rows, len(probs)):
            file.write(probs[: n_rows - start].data)
        file.flush()
        os.fsync(file.fileno())
    return n_rows


def score_file(path):
    output = path.with_suffix(".parquet")
    output.unlink(missing_ok=True)
    return run_command("score", path, "-o", output)


def score_in_memory(path):
    """Seconds of `cq.score`, after checking that the command wrote the same bits."""
    import pyarrow.parquet as pq

    probs = np.load(path)
    cq.score(probs[:100_000])
    start = time.perf_counter()
    scores = cq.score(probs)
    seconds = time.perf_counter() - start
    for name, values in scores.items():
        written = pq.read_table(path.with_suffix(".parquet"), columns=[name])[name]
        np.testing.assert_array_equal(written, values)
    return seconds


def write_plainly(path, size):
    """Seconds to write so many bytes and have them on disk: the limit of any writer."""
    block = os.urandom(1 << 24)
    start = time.perf_counter()
    with open(path, "wb") as file:
        for done in range(0, size, len(block)):
            file.write(memoryview(block)[: size - done])
        file.flush()
        os.fsync(file.fileno())
    seconds = time.perf_counter() - start
    path.unlink()
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--small", type=float, default=1, metavar="GB")
    parser.add_argument("--large", type=float, default=10, metavar="GB")
    parser.add_argument("--repeats", type=int, default=3, metavar="N")
    parser.add_argument("--folder", help="where the files go (default: the temporary folder)")
    parser.add_argument("--tables", action="store_true", help="only the rows about tables")
    options = parser.parse_args()
    repeats, median = range(options.repeats), statistics.median

    with tempfile.TemporaryDirectory(dir=options.folder) as folder:
        show_targets(table_files.targets(Path(folder), repeats))
        if options.tables:
            return
        tiny, small, large = (Path(folder, f"{name}.npy") for name in ("tiny", "small", "large"))
        write_input(tiny, 0)
        score_file(tiny)
        start_up = median(score_file(tiny).seconds for _ in range(5))
        helping = median(run_command("--help").seconds for _ in range(9))

        n_small = write_input(small, options.small)
        small_runs, memory_runs = [], []
        for _ in repeats:
            small_runs.append(score_file(small))
            memory_runs.append(apart(score_in_memory, small))
        written = small.with_suffix(".parquet").stat().st_size
        disk = write_plainly(Path(folder, "plain"), written)

        n_large = write_input(large, options.large)
        large_runs = [score_file(large) for _ in repeats]

    in_memory = median(memory_runs)
    small_time, large_time = (
        median(run.seconds for run in runs) for runs in (small_runs, large_runs)
    )
    small_peak, large_peak = (max(run.peak for run in runs) for runs in (small_runs, large_runs))
    print(f"\n{cq.build_info()}; median time and highest peak of {options.repeats} runs\n")
    print("| work | rows | seconds | peak MB |\n| --- | --- | --- | --- |")
    print(
        f"| {options.small:g} GB to Parquet | {n_small:,} | {small_time:.2f} | {small_peak:.0f} |"
    )
    print(
        f"| {options.large:g} GB to Parquet | {n_large:,} | {large_time:.2f} | {large_peak:.0f} |"
    )
    print(f"| `cq.score` on {options.small:g} GB in memory | {n_small:,} | {in_memory:.2f} | |")
    print(f"| writing that result's {written / 1e6:.0f} MB to disk | | {disk:.2f} | |")
    print(f"| start-up | 1 | {start_up:.2f} | |\n")
    targets = [
        ("peak MB on the large file", large_peak, 500),
        ("large time / small time", large_time / small_time, 1.2 * options.large / options.small),
        ("small time less start-up / in memory", (small_time - start_up) / in_memory, 2),
        ("seconds for `--help`", helping, 0.3),
    ]
    show_targets(targets)


if __name__ == "__main__":
    main()
