"""Real predictions to try the library on."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray


def load_example() -> dict[str, NDArray[Any]]:
    """Logits of five LeNets that were trained on Fashion-MNIST.

    "test_logits" (1000, 5, 10) are for its first test images, whose classes are "test_labels".
    "mnist_logits" are for as many MNIST digits, which the networks have never seen the like of.
    Fashion-MNIST and its labels are by Xiao, Rasul and Vollgraf; MNIST is by LeCun, Cortes and
    Burges.

    >>> load_example()["test_logits"].shape
    (1000, 5, 10)
    """
    from importlib.resources import files

    with (
        files("credaluq._example").joinpath("lenets.npz").open("rb") as file,
        np.load(file) as arrays,
    ):
        return dict(arrays)
