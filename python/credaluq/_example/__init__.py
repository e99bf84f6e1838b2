"""Real predictions to try the library on."""

from __future__ import annotations

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from credaluq._utils.checks import one_of

_FILES = {"ensemble": "lenets.npz", "one_model": "one_lenet.npz"}


def load_example(name: Literal["ensemble", "one_model"] = "ensemble") -> dict[str, NDArray[Any]]:
    """Outputs of LeNets that were trained on Fashion-MNIST.

    "ensemble" has five. "test_logits" (1000, 5, 10) are for its first test images, whose classes
    are "test_labels". "mnist_logits" are for as many MNIST digits, which the networks have never
    seen the like of.

    "one_model" has one, so its logits are (1000, 10). It adds "test_features" and
    "mnist_features", which are 32 of the 500 inputs of its last layer, and "train_features" and
    "train_logits" for 2,000 training images.

    Fashion-MNIST and its labels are by Xiao, Rasul and Vollgraf; MNIST is by LeCun, Cortes and
    Burges.

    >>> load_example()["test_logits"].shape
    (1000, 5, 10)
    >>> load_example("one_model")["train_features"].shape
    (2000, 32)
    """
    from importlib.resources import files

    path = files("credaluq._example").joinpath(_FILES[one_of(name, "example", _FILES)])
    with path.open("rb") as file, np.load(file) as arrays:
        # Half precision keeps a file small, but is poor to compute in.
        return {
            key: values.astype(np.float32) if values.dtype == np.float16 else values
            for key, values in arrays.items()
        }
