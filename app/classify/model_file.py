"""A classifier's file. The stored field names are the format, whatever the working classes call them."""

from itertools import pairwise

import numpy as np
from msgspec import Struct

from toonfit.base.arrays import Floats, Points
from toonfit.classify.model import Classifier
from toonfit.io.paths import StrPath
from toonfit.recognition.classifiers import Layer
from toonfit.recognition.networks.encoders import NetworkSpec
from toonfit.recognition.shapes import ShapeSpace
from toonfit.store.archive import Archive
from toonfit.store.network_schema import StoredNetwork


class StoredShapeSpace(Struct):
    layout: str
    mean: Points
    spread: float


class StoredLayer(Struct):
    weight: Floats
    bias: Floats


class StoredClassifier(Struct):
    network: StoredNetwork
    labels: tuple[str, ...]
    several: bool
    augmented: bool
    shapes: tuple[StoredShapeSpace, ...]
    layers: tuple[StoredLayer, ...]
    examples: int


def _to_stored(model: Classifier) -> StoredClassifier:
    return StoredClassifier(
        network=StoredNetwork(model.network.name, model.network.revision),
        labels=model.labels,
        several=model.multilabel,
        augmented=model.augmented,
        shapes=tuple(StoredShapeSpace(space.layout, space.mean, space.spread) for space in model.shapes),
        layers=tuple(StoredLayer(layer.weight, layer.bias) for layer in model.layers),
        examples=model.examples,
    )


def _from_stored(stored: StoredClassifier) -> Classifier:
    return Classifier(
        network=NetworkSpec(stored.network.name, stored.network.revision),
        labels=stored.labels,
        multilabel=stored.several,
        augmented=stored.augmented,
        shapes=tuple(ShapeSpace(space.layout, space.mean, space.spread) for space in stored.shapes),
        layers=tuple(Layer(layer.weight, layer.bias) for layer in stored.layers),
        examples=stored.examples,
    )


def _check(model: Classifier) -> None:
    layers = model.layers
    arrays = [part for layer in layers for part in (layer.weight, layer.bias)] + [one.mean for one in model.shapes]
    fitting = (
        all(layer.weight.ndim == 2 and layer.bias.shape == layer.weight.shape[1:] for layer in layers)
        and all(len(first.bias) == len(second.weight) for first, second in pairwise(layers))
        and len(layers[-1].bias) == len(model.labels) > 0
        and all(space.mean.shape[1:] == (2,) and space.spread > 0 for space in model.shapes)
        and all(np.isfinite(array).all() for array in arrays)
    )
    if not fitting:
        raise ValueError("the classifier's parts do not fit together")


CLASSIFIER_FILE: Archive[Classifier] = Archive(
    "classifier", 1, StoredClassifier, _to_stored, _from_stored, check=_check
)


def load(path: StrPath) -> Classifier:
    """Open a classifier's file.

    Parameters
    ----------
    path : path
        The file that `train` wrote.

    Returns
    -------
    Classifier
        The classifier, for `predict` and `evaluate`.

    Raises
    ------
    ToonfitError
        If the file is missing, damaged, of another kind or from a newer release.

    Examples
    --------
    >>> from toonfit import classify
    >>> _ = classify.train("drawings", "things.classifier", network="dinov2-small")
    >>> classify.load("things.classifier").examples
    6
    """
    return CLASSIFIER_FILE.load(path)
