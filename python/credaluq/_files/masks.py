"""The array or column that says which instances to score."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from credaluq._files.cells import as_text
from credaluq._files.errors import FileProblem, quoted
from credaluq._files.options import Flags
from credaluq._interop.label_matching import spelling


def as_mask(cells: pa.Array, options: Flags, place: Callable[[int], str]) -> NDArray[np.bool_]:
    """True and false, or 1 and 0. With --ignore-label, labels may stand for a mask too."""
    encoded = as_text(cells).fill_null("").dictionary_encode()
    words = [spelling(word) for word in encoded.dictionary.to_pylist()]
    if options.ignore_label is not None:
        kept = [word != spelling(options.ignore_label) for word in words]
    elif odd := [n for n, word in enumerate(words) if word not in ("0", "1")]:
        raise FileProblem(
            f"{place(pc.index(encoded.indices, odd[0]).as_py())}: the mask "
            f"{quoted(options.mask_key)} holds {quoted(words[odd[0]])}, not true or false, 1 or 0. "
            "If these are labels, name the one that is padding with --ignore-label."
        )
    else:
        kept = [word == "1" for word in words]
    return np.asarray(np.take(kept, encoded.indices), np.bool_)
