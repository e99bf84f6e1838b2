"""How uncertain a classifier is, and why.

The plausible predictions for one instance span a credal set. Its largest divergence is the
epistemic uncertainty; its lowest and highest entropy bound the aleatoric uncertainty.

>>> import numpy as np
>>> import credaluq as cq
>>> probs = np.array([[[0.9, 0.1], [0.1, 0.9]]])  # (instances, members, classes)
>>> cq.epistemic(probs, "brier").round(2)
array([1.28])
"""

from credaluq import _old_paths, active, conformal, evaluate, learn
from credaluq._engine import core as _core
from credaluq._engine.runtime import build_info, threads
from credaluq._example import load_example
from credaluq._frames import score_frame
from credaluq._loading import load
from credaluq._losses import CostMatrix
from credaluq._report import Report, report
from credaluq._scoring import (
    DEFAULT_MEASURES,
    MEASURES,
    Witness,
    aleatoric,
    distance,
    epistemic,
    explain,
    hartley,
    log_likelihood,
    predict,
    predict_set,
    relative_likelihood,
    score,
    total,
)
from credaluq._set import Bounds, CredalSet
from credaluq._utils.errors import CredalWarning, InvalidPrediction
from credaluq._utils.public import publish as _publish

__version__: str = _core.VERSION

__all__ = [
    "DEFAULT_MEASURES",
    "MEASURES",
    "Bounds",
    "CostMatrix",
    "CredalSet",
    "CredalWarning",
    "InvalidPrediction",
    "Report",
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
    "learn",
    "load",
    "load_example",
    "log_likelihood",
    "predict",
    "predict_set",
    "relative_likelihood",
    "report",
    "score",
    "score_frame",
    "threads",
    "total",
]

_publish(__name__, __all__)
_old_paths.register()
