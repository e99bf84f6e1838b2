from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

_Floats: TypeAlias = NDArray[np.float64]
# A loss's name, or its costs as (actions, classes).
_Loss: TypeAlias = str | _Floats
# Blocks of shape (instances..., members, classes); the mask; logits, binary, convex, smoothing,
# tolerance and skip_invalid; threads; a callback for the instances done.
_Call: TypeAlias = tuple[
    Sequence[NDArray[Any]],
    NDArray[np.uint8] | None,
    tuple[bool, bool, bool, float, float, bool],
    int | None,
    Callable[[int], object] | None,
]
# Invalid, infinite and unclosed instances, and the widest open gap.
_Counts: TypeAlias = tuple[int, int, int, float]

VERSION: str
LOSSES: list[str]

class InvalidInstance(Exception): ...

def score(
    call: _Call,
    columns: Sequence[tuple[str, _Loss, float]],
    sampling: tuple[int, int] | None,
    outputs: Sequence[_Floats],
) -> _Counts: ...
def describe(call: _Call, summary: str, start: int, stop: int, out: _Floats) -> _Counts: ...
def explain(call: _Call, measure: str, loss: _Loss, out: _Floats) -> _Counts: ...
def predict(call: _Call, rule: str, costs: _Floats | None, out: NDArray[np.int64]) -> _Counts: ...
def predict_set(
    call: _Call, rule: str, costs: _Floats | None, out: NDArray[np.bool_]
) -> _Counts: ...
def distance(call: _Call, distributions: _Floats, out: _Floats) -> _Counts: ...
def log_likelihood(call: _Call, labels: NDArray[np.int64], out: _Floats) -> _Counts: ...
def default_threads() -> int: ...
def simd_level() -> str: ...
