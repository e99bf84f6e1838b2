"""Credal sets from scikit-learn: read a fitted ensemble, or train one."""

from credaluq._utils.extras import needs_extra
from credaluq._utils.public import publish

with needs_extra("sklearn"):
    from credaluq.sklearn._classifier import CredalClassifier
    from credaluq.sklearn._predict import predict_credal

__all__ = ["CredalClassifier", "predict_credal"]

publish(__name__, __all__)
