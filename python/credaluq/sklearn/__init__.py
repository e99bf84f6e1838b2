"""Credal sets from scikit-learn: read a fitted ensemble, train one, or use one model."""

from credaluq._utils.extras import needs_extra
from credaluq._utils.public import publish

with needs_extra("sklearn"):
    from credaluq.sklearn._classifier import CredalClassifier
    from credaluq.sklearn._predict import predict_credal
    from credaluq.sklearn._region import RegionClassifier

__all__ = ["CredalClassifier", "RegionClassifier", "predict_credal"]

publish(__name__, __all__)
