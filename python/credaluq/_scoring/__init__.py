"""The measures and decisions: their names, their passes over the data, and their witnesses."""

from credaluq._scoring.decisions import distance, predict, predict_set
from credaluq._scoring.likelihood import log_likelihood, relative_likelihood
from credaluq._scoring.measures import aleatoric, epistemic, hartley, score, total
from credaluq._scoring.vocabulary import DEFAULT_MEASURES, MEASURES
from credaluq._scoring.witnesses import Witness, explain

__all__ = [
    "DEFAULT_MEASURES",
    "MEASURES",
    "Witness",
    "aleatoric",
    "distance",
    "epistemic",
    "explain",
    "hartley",
    "log_likelihood",
    "predict",
    "predict_set",
    "relative_likelihood",
    "score",
    "total",
]
