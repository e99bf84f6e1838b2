"""Credal sets from PyTorch: deep ensembles and Monte Carlo dropout."""

from credaluq._utils.extras import needs_extra
from credaluq._utils.public import publish

with needs_extra("torch"):
    from credaluq.torch._predict import predict_credal

__all__ = ["predict_credal"]

publish(__name__, __all__)
