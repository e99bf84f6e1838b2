"""What a pass over the data noticed, and the warnings that report it."""

from __future__ import annotations

from dataclasses import dataclass

from credaluq._utils.errors import warn


@dataclass(frozen=True)
class Findings:
    """Counts of instances. They add up, so that a run over many blocks warns once."""

    invalid: int = 0
    infinite: int = 0
    unclosed: int = 0
    widest_gap: float = 0.0

    def __add__(self, other: Findings) -> Findings:
        return Findings(
            self.invalid + other.invalid,
            self.infinite + other.infinite,
            self.unclosed + other.unclosed,
            max(self.widest_gap, other.widest_gap),
        )

    def messages(self) -> list[str]:
        """One sentence for each kind of finding."""
        messages = []
        if self.invalid:
            messages.append(
                f"{_instances(self.invalid)} had an invalid prediction and got NaN. "
                'Pass on_invalid="raise" to see the first.'
            )
        if self.infinite:
            messages.append(
                f"Log epistemic uncertainty is +inf for {_instances(self.infinite)}: one member "
                "gives probability 0 to a class that another allows. For finite scores pass "
                "smoothing=1e-6 or so; if the zeros come from a softmax, pass its logits with "
                "logits=True."
            )
        if self.unclosed:
            messages.append(
                f"A solver could not close its gap for {_instances(self.unclosed)}: those "
                f"results may lie up to {self.widest_gap:.3g} from the optimum."
            )
        return messages

    def warn(self) -> None:
        """Issue each message as a `CredalWarning`."""
        if self.invalid or self.infinite or self.unclosed:
            for message in self.messages():
                warn(message)


def _instances(count: int) -> str:
    return f"{count:,} instance{'' if count == 1 else 's'}"
