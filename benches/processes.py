"""Running a command in a process of its own, to learn its time and peak memory."""

import multiprocessing
import os
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple


class Cost(NamedTuple):
    seconds: float
    cpu: float
    peak: float  # resident megabytes


def run_python(*arguments, status=0):
    """The cost of one run, which must end with this status."""
    start = time.perf_counter()
    command = [sys.executable, *map(str, arguments)]
    errors = subprocess.DEVNULL if status else None
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=errors)
    _, ended, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    process.returncode = os.waitstatus_to_exitcode(ended)
    if process.returncode != status:
        sys.exit(f"{' '.join(command)} ended with {process.returncode}")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    return Cost(seconds, usage.ru_utime + usage.ru_stime, peak)


def run_command(*arguments, status=0):
    return run_python("-m", "credaluq", *arguments, status=status)


def apart(function, *arguments):
    """Call in another process. A child's peak memory starts at its parent's, so ours stays low."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def show_targets(rows):
    print("| target | measured | limit |\n| --- | --- | --- |")
    for name, value, limit in rows:
        missed = "" if value <= limit else " (missed)"
        print(f"| {name} | {value:.3g}{missed} | {limit:g} |", flush=True)
