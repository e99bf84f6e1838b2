"""`CredalSet`: everything that is said about the input."""

from __future__ import annotations

import math
from typing import Any, Literal, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from credaluq import _class_names, _core, _engine, _members, _options
from credaluq._arrays import Floats
from credaluq._bounds import Bounds
from credaluq._diagnosis import warn_if_probabilities
from credaluq._layout import MOST_MEMBERS, arrange
from credaluq._pickling import FORMAT, check_format

# A `CredalSet`, or anything that it takes as predictions.
Sets: TypeAlias = Any

_REPLACEABLE = ("convex", "smoothing", "where", "tolerance", "on_invalid")


class CredalSet:
    """A batch of credal sets: a picklable view of an ensemble's predictions.

    Arrays and CPU tensors are borrowed. Their values are checked in the pass that scores them.

    Parameters
    ----------
    predictions
        An array of shape (instances, members, classes), or a list or tuple with one array or data
        frame per member. Nested lists of numbers need `member_axis`.
    logits
        The numbers are logits or log-probabilities. This is never guessed.
    member_axis, class_axis
        In a 3-D array the classes are on the last axis and the members on the last other one.
        Above 3-D both must be given, as must `class_axis` for a list of members above 2-D. All
        other axes index instances and shape the results.
    classes
        The classes' names; by default the data frames' columns. Labels and predictions are
        always indices: see `encode`.
    where
        A boolean mask over the instances. The others are not read: they get NaN scores, class −1
        and an empty set, and take no part in likelihoods or calibration.
    convex
        The set is the members' convex hull. If false it is the members alone.
    smoothing
        ε, where each prediction θ becomes (1 − ε)θ + ε/K.
    tolerance
        A row of probabilities whose sum is this near 1 is divided by its sum; any other is
        invalid. `inf` admits counts.
    on_invalid
        With "nan", an invalid instance gets NaN in every measure and one warning counts them.
        Decisions, likelihoods and calibration still raise.

    Examples
    --------
    >>> first = np.array([[0.5, 0.5], [0.9, 0.1]])
    >>> second = np.array([[0.7, 0.3], [0.9, 0.1]])
    >>> sets = CredalSet([first, second], classes=["cat", "dog"])
    >>> sets
    CredalSet(shape=(2,), n_members=2, n_classes=2)
    >>> sets[0].mean()
    array([0.6, 0.4])
    """

    __slots__ = ("_axes", "_blocks", "_classes", "_options", "_where")

    _blocks: tuple[NDArray[Any], ...]
    _axes: tuple[int | None, ...] | None
    _classes: NDArray[Any] | None
    _options: _options.Options
    _where: NDArray[np.bool_] | None

    def __init__(
        self,
        predictions: Any,
        *,
        logits: bool = False,
        member_axis: int | None = None,
        class_axis: int | None = None,
        classes: Any = None,
        where: Any = None,
        convex: bool = True,
        smoothing: float = 0.0,
        tolerance: float = 0.01,
        on_invalid: Literal["raise", "nan"] = "raise",
    ) -> None:
        binary = type(predictions) is _Binary
        if binary:
            predictions = predictions.positive
        elif isinstance(predictions, CredalSet):
            raise TypeError("These are credal sets already; change options with .replace().")
        self._options = _options.checked((logits, binary, convex, smoothing, tolerance, on_invalid))
        self._blocks, self._axes, columns = arrange(predictions, member_axis, class_axis, binary)
        self._classes = self._where = None
        if classes is not None or columns is not None:
            self._classes = _class_names.checked_names(classes, columns, self.n_classes)
        if where is not None:
            self._where = _options.checked_mask(where, self.shape)
        if logits and not binary:
            warn_if_probabilities(self)

    @classmethod
    def from_binary(cls, positive: Any, **options: Any) -> Self:
        """Two classes, from the probability of class 1 or, with `logits=True`, its logit.

        Takes a list with one array per member, or an array and its `member_axis`.

        >>> CredalSet.from_binary([[0.25, 0.5]], member_axis=1).probabilities()
        array([[[0.75, 0.25],
                [0.5 , 0.5 ]]])
        """
        return cls(_Binary(positive), **options)

    @property
    def shape(self) -> tuple[int, ...]:
        """The instance axes, which is also the shape of each score."""
        return self._blocks[0].shape[:-2]

    @property
    def n_members(self) -> int:
        """M, the number of members."""
        return sum(block.shape[-2] for block in self._blocks)

    @property
    def n_classes(self) -> int:
        """K, the number of classes."""
        return 2 if self._options.binary else int(self._blocks[0].shape[-1])

    @property
    def classes(self) -> NDArray[Any] | None:
        """The classes' names if known, so that `sets.classes[indices]` names predictions."""
        return self._classes

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("A single credal set has no len().")
        return self.shape[0]

    def __getitem__(self, rows: Any) -> Self:
        """Some instances. As in NumPy, a slice is a view and a fancy index copies."""
        key = rows if isinstance(rows, tuple) else (rows,)
        if not any(part is Ellipsis for part in key):
            key = (*key, Ellipsis)
        # Indexing the mask first makes NumPy's errors count the instance axes alone.
        mask = (np.broadcast_to(True, self.shape) if self._where is None else self._where)[key]
        sets = self._with(tuple(block[(*key, slice(None), slice(None))] for block in self._blocks))
        if self._where is not None:
            sets._where = np.asarray(mask, order="C")
        if len(sets.shape) != len(self.shape):
            sets._axes = None
        return sets

    def __repr__(self) -> str:
        pairs = zip(self._options._fields, self._options, _options.DEFAULTS, strict=True)
        changed = "".join(f", {name}={value!r}" for name, value, usual in pairs if value != usual)
        sizes = f"shape={self.shape}, n_members={self.n_members}, n_classes={self.n_classes}"
        return f"CredalSet({sizes}{changed}{'' if self._where is None else ', where=...'})"

    def replace(self, **options: Any) -> Self:
        """The same data with another convex, smoothing, where, tolerance or on_invalid."""
        for name in options:
            if name not in _REPLACEABLE:
                raise TypeError(
                    f"replace() cannot change {name!r}, only {', '.join(_REPLACEABLE)}. Make a "
                    "new CredalSet from the predictions."
                )
        sets = self._with(self._blocks)
        if "where" in options:
            sets._where = _options.checked_mask(options.pop("where"), self.shape)
        sets._options = _options.checked(self._options._replace(**options))
        return sets

    def select(self, members: Any) -> Self:
        """A view on some members, given by indices or by a boolean mask."""
        indices = _members.member_indices(members, self.n_members)
        if len(indices) > MOST_MEMBERS:
            raise ValueError(f"Selected {len(indices):,} members; the limit is {MOST_MEMBERS:,}.")
        return self._with(_members.select_blocks(self._blocks, indices))

    def cut(self, relative_likelihood: Any, alpha: float) -> Self:
        """A view on the members whose relative likelihood is at least `alpha`.

        0 keeps every member and 1 the best. See `credaluq.relative_likelihood`.
        """
        return self.select(_members.plausible_members(relative_likelihood, alpha, self.n_members))

    def encode(self, labels: Any) -> NDArray[np.int64]:
        """Class names as indices. Padding that `where` masks may have any name; it gets −1.

        >>> CredalSet(np.eye(2)[None], classes=["cat", "dog"]).encode(["dog", "cat"])
        array([1, 0])
        """
        return _class_names.encode(labels, self._classes, self._where)

    def probabilities(self) -> Floats:
        """The predictions as they are scored, normalised and smoothed: (…, M, K)."""
        return self._describe("probabilities", self.n_members, self.n_classes)

    def mean(self) -> Floats:
        """The members' mean prediction: (…, K)."""
        return self._describe("mean", self.n_classes)

    def bounds(self) -> Bounds:
        """Each class's lower and upper probability: (…, K) each."""
        both = self._describe("bounds", 2, self.n_classes)
        return Bounds(both[..., 0, :], both[..., 1, :])

    def _describe(self, summary: str, *widths: int) -> Floats:
        out = np.empty((*self.shape, *widths))
        _engine.run(_core.describe, self, summary, 0, math.prod(self.shape), out).warn()
        return out

    def _with(self, blocks: tuple[NDArray[Any], ...]) -> Self:
        sets = object.__new__(type(self))
        sets._blocks, sets._axes, sets._classes = blocks, self._axes, self._classes
        sets._options, sets._where = self._options, self._where
        return sets

    def __getstate__(self) -> dict[str, Any]:
        return {
            "format": FORMAT,
            "blocks": self._blocks,
            "axes": self._axes,
            "classes": self._classes,
            "where": self._where,
            "options": self._options._asdict(),
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        check_format(self, state)
        self._blocks, self._axes, self._classes = state["blocks"], state["axes"], state["classes"]
        self._options, self._where = _options.Options(**state["options"]), state["where"]


class _Binary:
    """Marks predictions that `from_binary` hands to the constructor."""

    def __init__(self, positive: Any) -> None:
        self.positive = positive


def as_sets(sets: Sets) -> CredalSet:
    return sets if isinstance(sets, CredalSet) else CredalSet(sets)
