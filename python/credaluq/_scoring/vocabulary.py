"""The one vocabulary of measures."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from credaluq._losses import LOSSES, Loss
from credaluq._utils.checks import one_of

CREDAL = ("epistemic", "aleatoric_lower", "aleatoric_upper", "total_lower", "total_upper")
BAYES = ("bayes_total", "bayes_aleatoric", "bayes_epistemic")

Vocabulary = dict[str, tuple[str, Loss]]


def _of_losses(families: tuple[str, ...], losses: Mapping[str, Loss]) -> Vocabulary:
    return {
        f"{family}_{name}": (family, loss) for family in families for name, loss in losses.items()
    }


_NAMED: dict[str, Loss] = {name: name for name in LOSSES}

# Each name's family of measure and loss.
_BUILT_IN: Vocabulary = {
    **_of_losses(CREDAL, _NAMED),
    "hartley": ("hartley", "log"),
    "entropy_gap": ("entropy_gap", "log"),
    "entropy_minus_hartley": ("entropy_minus_hartley", "log"),
    **_of_losses(BAYES, _NAMED),
    "mutual_information": ("bayes_epistemic", "log"),
    "least_confidence": ("bayes_total", "zero_one"),
    "margin": ("margin", "zero_one"),
    "predictive_entropy": ("bayes_total", "log"),
}

# Fixed for good, whatever losses are added.
DEFAULT_MEASURES = tuple(
    f"{family}_{loss}" for family in CREDAL for loss in ("log", "brier", "spherical", "zero_one")
)
MEASURES = tuple(_BUILT_IN)
_DEFAULT = {name: _BUILT_IN[name] for name in DEFAULT_MEASURES}


def look_up(measures: str | Iterable[str] | None, losses: Mapping[str, Loss] | None) -> Vocabulary:
    """The family and loss of each measure asked for. None asks for every loss's credal measures."""
    if losses is None:
        losses = {}
    if not isinstance(losses, Mapping):
        raise TypeError(
            f'losses must name each loss, as in {{"cost": loss}}; got {type(losses).__name__}.'
        )
    for name in losses:
        if not isinstance(name, str) or not name or name in LOSSES:
            raise ValueError(
                f"{name!r} cannot name a loss. Choose a text other than {', '.join(LOSSES)}."
            )
    if measures is None:
        return _DEFAULT | _of_losses(CREDAL, losses)
    if isinstance(measures, str) or not isinstance(measures, Iterable):
        measures = (measures,)
    known = _BUILT_IN | _of_losses(CREDAL + BAYES, losses) if losses else _BUILT_IN
    found = {name: known[name] for name in (one_of(name, "measure", known) for name in measures)}
    if not found:
        raise ValueError("measures is empty. Name at least one, or pass None for the defaults.")
    return found


def measure_names(measures: str | Iterable[str] | None) -> tuple[str, ...]:
    """The names, checked and each once."""
    return tuple(look_up(measures, None))
