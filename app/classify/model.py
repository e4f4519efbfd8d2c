"""A trained classifier and its file."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from toonfit.io.paths import StrPath
from toonfit.recognition.classifiers import Layer
from toonfit.recognition.networks.encoders import NetworkSpec
from toonfit.recognition.shapes import ShapeSpace
from toonfit.store.archive import Archive


@dataclass(frozen=True)
class Classifier:
    network: NetworkSpec
    labels: tuple[str, ...]
    several: bool  # a picture may have any number of the labels
    augmented: bool
    shapes: tuple[ShapeSpace, ...]  # their features follow the network's, in this order
    layers: tuple[Layer, ...]
    examples: int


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


CLASSIFIER_FILE: Archive[Classifier] = Archive("classifier", 1, Classifier, check=_check)


def load(path: StrPath) -> Classifier:
    """Open the file that `train` wrote."""
    return CLASSIFIER_FILE.load(path)
