"""What a batch of credal sets is.

Users hold a `CredalSet`. The package works on the `Batch` inside it, of which each kind of set is
a subclass in a file of its own, listed in `kinds.py`.
"""

from credaluq._set.batch import Batch
from credaluq._set.bounds import Bounds
from credaluq._set.credal_set import CredalSet, Sets, as_sets, batch_of, sets_of

__all__ = ["Batch", "Bounds", "CredalSet", "Sets", "as_sets", "batch_of", "sets_of"]
