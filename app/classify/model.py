"""A trained classifier."""

from dataclasses import dataclass

from toonfit.recognition.classifiers import Layer
from toonfit.recognition.networks.encoders import NetworkSpec
from toonfit.recognition.shapes import ShapeSpace


@dataclass(frozen=True)
class Classifier:
    """A trained classifier: the network that it needs, its labels and its weights."""

    network: NetworkSpec
    labels: tuple[str, ...]
    multilabel: bool  # a picture may have any number of the labels
    augmented: bool
    shapes: tuple[ShapeSpace, ...]  # their features follow the network's, in this order
    layers: tuple[Layer, ...]
    examples: int
