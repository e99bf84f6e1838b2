"""`cq.score_frame` against `cq.score` on the same array. The target for Arrow's layouts is 1.3."""

from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa

import credaluq as cq
from timing import THREADS, agree, race, show

# One measure is the harder test: there is the least work to hide the frame's cost behind.
CASES = [
    ((20_000, 5, 10), cq.DEFAULT_MEASURES),
    ((1_000_000, 5, 10), ["epistemic_log"]),
    ((200_000, 5, 10), ["epistemic_log"]),
    ((10_000, 10, 100), ["epistemic_log"]),
]
N_CHUNKS = 4
ROUNDS = 12


def lists(values):
    cells = pa.array(values.ravel())
    for size in values.shape[:0:-1]:
        cells = pa.ListArray.from_arrays(np.arange(0, len(cells) + 1, size, np.int32), cells)
    return cells


def forms(probs):
    """Each form's name, its frame and its arguments."""
    n, n_members, n_classes = probs.shape
    nested = pa.table({"id": np.arange(n), "p": lists(probs)})
    chunks = [lists(part.copy()) for part in np.array_split(probs, N_CHUNKS)]
    each = pa.table({f"model_{m}": lists(probs[:, m]) for m in range(n_members)})
    yield "Arrow, lists of lists", nested, {}
    yield "Arrow, tensors", pa.table({"p": pa.FixedShapeTensorArray.from_numpy_ndarray(probs)}), {}
    yield f"Arrow, {N_CHUNKS} chunks", pa.table({"p": pa.chunked_array(chunks)}), {}
    yield "Arrow, a list for each member", each, {"columns": each.column_names}
    yield "Polars, lists of lists", pl.from_arrow(nested), {}
    yield "Polars, arrays", pl.DataFrame({"p": probs}), {}
    yield "Polars, lazy", pl.from_arrow(nested).lazy(), {"columns": "p"}
    yield "pandas, Arrow lists", nested.to_pandas(types_mapper=pd.ArrowDtype), {}
    # These have no buffer to borrow, or rows to match.
    yield "pandas, an object in each cell", pd.DataFrame({"p": list(probs)}), {}
    long = pd.DataFrame(probs.reshape(-1, n_classes)).assign(
        id=np.arange(n).repeat(n_members), member=np.tile(np.arange(n_members), n)
    )
    yield "pandas, long", long, {}


def scored(frame, measures, arguments):
    result = cq.score_frame(frame, measures, **arguments)
    return result.collect(engine="streaming") if isinstance(result, pl.LazyFrame) else result


def main():
    for shape, measures in CASES:
        probs = np.random.default_rng(0).dirichlet(np.ones(shape[2]), shape[:2]).astype(np.float32)
        expected = cq.epistemic(probs)
        print(f"{shape} float32, {len(measures)} of the measures")
        show("", "ms", "× cq.score")
        for name, frame, arguments in forms(probs):
            call = partial(scored, frame, measures, arguments)
            agree(np.asarray(call()["epistemic_log"]), expected, rtol=0, atol=0)
            ours, plain = race(call, partial(cq.score, probs, measures), rounds=ROUNDS, pause=0)
            show(name, f"{1000 * ours:.1f}", f"{ours / plain:.2f}")


if __name__ == "__main__":
    with cq.threads(THREADS):
        main()
