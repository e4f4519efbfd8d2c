"""Classifiers on frozen features: a linear SVM, or a freshly initialised fully connected head."""

import warnings
from dataclasses import dataclass
from typing import Literal

import numpy as np

from toonfit.base.arrays import Floats, Mask

Method = Literal["svm", "head"]

SVM_COST = 1.0  # for vectors of unit length; from 0.3 to 10 it matters little
SHARPNESS = 5.0  # of the logistic that turns an SVM's margins into scores: on the margin, 0.99
HIDDEN_UNITS = 256
HEAD_STEPS = 200  # at least; a head on frozen features has fitted its examples by then
HEAD_EPOCHS = 15
HEAD_BATCH = 64


@dataclass(frozen=True)
class Layer:
    weight: Floats  # (inputs, outputs)
    bias: Floats


def fit(vectors: Floats, truth: Mask, method: Method, multilabel: bool, seed: int) -> tuple[Layer, ...]:
    """Fit to (examples, depth) unit vectors and (examples, classes) labels: one each, unless `multilabel`."""
    from sklearn.exceptions import ConvergenceWarning

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # both stop after a set effort, by design
        layers = (_fit_svm if method == "svm" else _fit_head)(vectors, truth, multilabel, seed)
    return tuple(Layer(weight.astype(np.float32), bias.astype(np.float32)) for weight, bias in layers)


def scores(layers: tuple[Layer, ...], views: Floats, multilabel: bool) -> Floats:
    """Score each class from one picture's (views, depth) embeddings: by a softmax, or by sigmoids if `multilabel`."""
    for layer in layers[:-1]:
        views = np.maximum(views @ layer.weight + layer.bias, 0)
    responses = (views @ layers[-1].weight + layers[-1].bias).mean(axis=0).astype(np.float64)
    whole = np.logaddexp(0, responses) if multilabel else np.logaddexp.reduce(responses)
    probabilities: Floats = np.exp(responses - whole)
    return probabilities


def _fit_svm(vectors: Floats, truth: Mask, multilabel: bool, seed: int) -> list[tuple[Floats, Floats]]:
    from sklearn.svm import LinearSVC

    svm = LinearSVC(C=SVM_COST, dual=True, tol=1e-3, class_weight="balanced", random_state=seed)
    weight: Floats
    bias: Floats
    if multilabel:
        # A label that every example has gets no weights, and a margin of 1.
        weight, bias = np.zeros((vectors.shape[1], truth.shape[1])), np.ones(truth.shape[1])
        for column in np.flatnonzero(~truth.all(axis=0)):
            svm.fit(vectors, truth[:, column])
            weight[:, column], bias[column] = svm.coef_[0], svm.intercept_[0]
    else:
        svm.fit(vectors, truth.argmax(axis=1))
        weight, bias = _for_each_class(svm.coef_.T, svm.intercept_, truth)
    return [(SHARPNESS * weight, SHARPNESS * bias)]


def _fit_head(vectors: Floats, truth: Mask, multilabel: bool, seed: int) -> list[tuple[Floats, Floats]]:
    from sklearn.neural_network import MLPClassifier

    batch = min(HEAD_BATCH, len(vectors))
    epochs = max(HEAD_EPOCHS, HEAD_STEPS * batch // len(vectors))
    head = MLPClassifier((HIDDEN_UNITS,), batch_size=batch, max_iter=epochs, random_state=seed)
    head.fit(vectors, truth.squeeze() if multilabel else truth.argmax(axis=1))
    return [(head.coefs_[0], head.intercepts_[0]), _for_each_class(head.coefs_[1], head.intercepts_[1], truth)]


def _for_each_class(weight: Floats, bias: Floats, truth: Mask) -> tuple[Floats, Floats]:
    """Give each class a column of weights: of two classes, scikit-learn scores only the second."""
    return (weight, bias) if len(bias) == truth.shape[1] else (weight * (0, 1), bias * (0, 1))
