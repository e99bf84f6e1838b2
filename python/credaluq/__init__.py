"""How uncertain a classifier ensemble is, and why.

The members' predictions for one instance span a credal set. Its largest divergence is the
epistemic uncertainty; its lowest and highest entropy bound the aleatoric uncertainty.

>>> import numpy as np
>>> import credaluq as cq
>>> probs = np.array([[[0.9, 0.1], [0.1, 0.9]]])  # (instances, members, classes)
>>> cq.epistemic(probs, "brier").round(2)
array([1.28])
"""

from credaluq import _core
from credaluq._bounds import Bounds
from credaluq._decisions import distance, predict, predict_set
from credaluq._errors import CredalWarning
from credaluq._example import load_example
from credaluq._explain import Witness, explain
from credaluq._likelihood import log_likelihood, relative_likelihood
from credaluq._losses import CostMatrix
from credaluq._measures import DEFAULT_MEASURES, MEASURES
from credaluq._runtime import build_info, threads
from credaluq._scoring import aleatoric, epistemic, hartley, score, total
from credaluq._set import CredalSet

# isort: split
# These build on the names above.
from credaluq import active, conformal, evaluate

__version__: str = _core.VERSION

__all__ = [
    "DEFAULT_MEASURES",
    "MEASURES",
    "Bounds",
    "CostMatrix",
    "CredalSet",
    "CredalWarning",
    "Witness",
    "active",
    "aleatoric",
    "build_info",
    "conformal",
    "distance",
    "epistemic",
    "evaluate",
    "explain",
    "hartley",
    "load_example",
    "log_likelihood",
    "predict",
    "predict_set",
    "relative_likelihood",
    "score",
    "threads",
    "total",
]
