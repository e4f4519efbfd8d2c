"""Classifying pictures, or the instances that `localize` found, on frozen network features."""

from toonfit.classify.evaluation import ClassifierEvaluation, StyleMatrix, evaluate, styles
from toonfit.classify.model import Classifier
from toonfit.classify.model_file import load
from toonfit.classify.prediction import Prediction, predict
from toonfit.classify.training import train

__all__ = [
    "Classifier",
    "ClassifierEvaluation",
    "Prediction",
    "StyleMatrix",
    "evaluate",
    "load",
    "predict",
    "styles",
    "train",
]
