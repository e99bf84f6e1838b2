"""Peak memory beyond the input and the results, when scoring a large array in each layout.

Linux with glibc only: it reads the kernel's high-water mark of resident memory.
"""

import argparse
import ctypes
import re
from pathlib import Path

import numpy as np

import credaluq as cq
from baselines import SHAPES, ensemble_logits, softmax


def resident_megabytes(field):
    return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1000


def overhead(sets):
    # Freed memory that stayed resident could be used again without being counted.
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before = resident_megabytes("VmRSS")
    results = sum(column.nbytes for column in cq.score(sets).values()) / 1024 / 1000
    return resident_megabytes("VmHWM") - before - results


def copied(p, axes):
    return np.ascontiguousarray(p.transpose(axes))


LAYOUTS = {
    "C order": lambda p: p,
    "Fortran": np.asfortranarray,
    "reversed": lambda p: p[::-1, ::-1, ::-1],
    "(M, N, K)": lambda p: cq.CredalSet(copied(p, (1, 0, 2)), member_axis=0),
    "(N, K, M)": lambda p: cq.CredalSet(copied(p, (0, 2, 1)), class_axis=1),
    "list": lambda p: list(copied(p, (1, 0, 2))),
    "big-endian": lambda p: p.astype(">f4"),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gigabytes", type=float, default=2.0)
    size = parser.parse_args().gigabytes * 1e9
    print(f"MB beyond the results of all 20 measures, for {size / 1e9:g} GB of float32")
    print(" " * 12 + "".join(f"{layout:>12}" for layout in LAYOUTS))
    for _, members, classes in SHAPES:
        count = int(size / (4 * members * classes))
        p = np.resize(softmax(ensemble_logits(1000, members, classes)), (count, members, classes))
        cells = "".join(f"{overhead(arrange(p)):>12.1f}" for arrange in LAYOUTS.values())
        print(f"{members:>4} x {classes:<5}{cells}", flush=True)


if __name__ == "__main__":
    main()
