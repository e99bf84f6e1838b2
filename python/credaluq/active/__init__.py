"""Pool-based active learning: label the instances that the model knows least about."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from credaluq._scoring.measures import score_quietly
from credaluq._scoring.ranking import checked_scores
from credaluq._scoring.vocabulary import measure_names
from credaluq._set import CredalSet, as_sets
from credaluq._utils.checks import integer, number
from credaluq.active._pool import Indices, Pool

__all__ = ["Round", "run", "select"]

_Learner = TypeVar("_Learner")


@dataclass(frozen=True, eq=False)
class Round(Generic[_Learner]):
    """The state after one batch of labels. Later rounds leave it unchanged.

    Attributes
    ----------
    labelled
        Positions in `X` of all instances labelled so far, in the order chosen.
    labels
        Their labels.
    learner
        A copy of the learner, fitted on them.
    """

    labelled: Indices
    labels: NDArray[Any]
    learner: _Learner


def select(
    scores: ArrayLike, n: int, *, seed: int | np.random.Generator = 0, temperature: float = 0.0
) -> Indices:
    """The indices of the `n` highest scores, highest first.

    Parameters
    ----------
    scores
        (instances,). Only their order matters; `inf` is allowed and NaN is an error.
    n
        How many to take, at most `len(scores)`.
    seed
        Breaks ties, and drives the sampling.
    temperature
        Above 0, draw without replacement for a more varied batch: the instance of rank r = 1, 2, …
        has weight r^(−1/temperature). `inf` draws uniformly.

    Examples
    --------
    >>> select([0.2, np.inf, 0.1, 0.7], 3).tolist()
    [1, 3, 0]
    """
    values = checked_scores(scores, "scores")
    if values.ndim != 1:
        raise ValueError(
            f"scores must have one axis, got shape {values.shape}. Reduce them to one score per "
            "instance, or pass scores.ravel()."
        )
    n = integer(n, "n", least=0)
    if n > len(values):
        raise ValueError(f"Cannot select {n} of {len(values)} scores; pass min(n, len(scores)).")
    temperature = number(temperature, "temperature", least=0)
    rng = np.random.default_rng(seed)

    ranked = rng.permutation(len(values))
    if temperature == 0 and 0 < n < len(values):
        ranked = ranked[values[ranked] >= np.partition(values, -n)[-n]]
    ranked = ranked[np.argsort(values[ranked], kind="stable")[::-1]]
    if temperature == 0:
        return ranked[:n].copy()

    # The largest of log weight + Gumbel noise are a weighted draw without replacement.
    # Scaling down one term or the other gives the same order, and never overflows.
    log_rank = np.log(np.arange(1, len(ranked) + 1))
    noise = rng.gumbel(size=len(ranked))
    keys = log_rank / max(temperature, 1.0) - noise * min(temperature, 1.0)
    return ranked[np.argsort(keys)[:n]]


def run(
    learner: _Learner,
    X: Any,
    labels: ArrayLike | Callable[[Indices], ArrayLike],
    *,
    measure: str | Callable[[CredalSet], ArrayLike] = "epistemic_log",
    initial: int | ArrayLike = 50,
    batch: int = 50,
    temperature: float = 0.0,
    seed: int | np.random.Generator = 0,
) -> Iterator[Round[_Learner]]:
    """Label a batch, fit, yield a `Round`, and repeat until you stop or the pool is empty.

    Nothing is scored or labelled until you ask for the next round. While all labels are of one
    class, a learner may refuse to fit or predict with a `ValueError`: the next batch is then
    random, and a round that could not be fitted is not yielded.

    Parameters
    ----------
    learner
        Anything with `fit(X, y)` and `predict_credal(X)`. Each round fits a fresh copy.
    X
        The pool, a row per instance: an array, tensor, data frame, sparse matrix or list.
    labels
        One label per row, or a function from positions in `X` to their labels, which is asked for
        each instance at most once.
    measure
        A name in `cq.MEASURES`, `"random"`, or a function from the credal sets of the unlabelled
        instances to one score each.
    initial
        The size of the first batch, which is random and the same for every `measure`; or the
        positions to start from.
    batch
        How many instances each later round adds. The last may add fewer.
    temperature
        As in `select`.
    seed
        Decides the first batch, ties and sampling. The learner keeps its own seed.

    Examples
    --------
    Three thresholds on a line, which disagree only between the labelled 0s and 1s:

    >>> class Thresholds:
    ...     def fit(self, x, y):
    ...         self.cuts = np.linspace(x[y == 0].max(), x[y == 1].min(), 5)[1:-1]
    ...     def predict_credal(self, x):
    ...         return CredalSet.from_binary(x[:, None] - self.cuts, member_axis=1, logits=True)
    >>> x = np.arange(1000.0)
    >>> rounds = run(
    ...     Thresholds(), x, x > 617, measure="mutual_information", initial=[0, 999], batch=2
    ... )
    >>> for step in rounds:
    ...     if len(step.labelled) >= 30:
    ...         break
    >>> step.learner.cuts.tolist()
    [617.25, 617.5, 617.75]
    """
    # The loop is a generator of its own so that these errors come at the call.
    scorer = _scorer(measure)
    _check_learner(learner, ["fit"] if scorer is None else ["fit", "predict_credal"])
    temperature = number(temperature, "temperature", least=0)
    batch = integer(batch, "batch", least=1)
    pool = Pool(X, labels)
    rng = np.random.default_rng(seed)
    first = pool.first_batch(initial, rng)
    return _rounds(_fresh(learner), pool, first, scorer, batch, temperature, rng)


def _rounds(
    template: Any,
    pool: Pool,
    chosen: Indices,
    scorer: Callable[[CredalSet], ArrayLike] | None,
    batch: int,
    temperature: float,
    rng: np.random.Generator,
) -> Iterator[Round[Any]]:
    while True:
        pool.label(chosen)
        candidates = pool.unlabelled()
        fitted = _fit(template, pool, may_refuse=len(candidates) > 0 and pool.has_one_class())
        if fitted is not None:
            yield Round(pool.labelled.copy(), pool.labels.copy(), fitted)
        if len(candidates) == 0:
            return
        sets = None if scorer is None or fitted is None else _predict(fitted, pool, candidates)
        scores = np.zeros(len(candidates)) if scorer is None or sets is None else scorer(sets)
        scores = checked_scores(scores, "the measure's result")
        if scores.shape != candidates.shape:
            raise ValueError(
                f"The measure gave shape {scores.shape} for {len(candidates)} unlabelled "
                "instances. Pass as measure a function that gives one score for each."
            )
        size = min(batch, len(candidates))
        chosen = candidates[select(scores, size, seed=rng, temperature=temperature)]


def _fit(template: Any, pool: Pool, *, may_refuse: bool) -> Any:
    learner = _fresh(template)
    try:
        learner.fit(pool.rows(pool.labelled), pool.labels.copy())
    except ValueError:
        if may_refuse:
            return None
        raise
    return learner


def _predict(learner: Any, pool: Pool, candidates: Indices) -> CredalSet | None:
    try:
        return as_sets(learner.predict_credal(pool.rows(candidates)))
    except ValueError:
        if pool.has_one_class():
            return None
        raise


def _fresh(learner: Any) -> Any:
    """scikit-learn's clone also forgets an earlier fit, which a warm start would build on."""
    clone = getattr(learner, "__sklearn_clone__", None)
    return copy.deepcopy(learner) if clone is None else clone()


def _scorer(
    measure: str | Callable[[CredalSet], ArrayLike],
) -> Callable[[CredalSet], ArrayLike] | None:
    """`measure` as a function that warns only of what is new; None for random choice."""
    if callable(measure):
        return measure
    if not isinstance(measure, str):
        raise TypeError(f'measure must be one name, "random" or a function, got {measure!r}.')
    if measure == "random":
        return None
    try:
        (name,) = measure_names(measure)
    except ValueError as error:
        raise ValueError(f'{error} Here "random" is allowed too.') from None
    warned: set[str] = set()

    def scorer(sets: CredalSet) -> ArrayLike:
        columns, findings = score_quietly(sets, name)
        kinds = {kind for kind, count in vars(findings).items() if count}
        if kinds - warned:
            findings.warn()
            warned.update(kinds)
        return columns[name]

    return scorer


def _check_learner(learner: object, methods: list[str]) -> None:
    if isinstance(learner, type):
        raise TypeError(f"learner is a class; pass an instance, {learner.__name__}().")
    for method in methods:
        if not callable(getattr(learner, method, None)):
            raise TypeError(
                f"learner ({type(learner).__name__}) has no {method} method. Wrap a scikit-learn "
                "classifier in credaluq.sklearn.CredalClassifier."
            )
