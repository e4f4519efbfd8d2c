"""Zero-shot naming: which of some hundred common nouns a picture shows, whether it is a drawing or a photo."""

import threading
from functools import cache
from importlib.resources import files
from pathlib import Path

import numpy as np
from scipy.special import softmax

from toonfit.base.arrays import Floats, Pixels
from toonfit.base.geometry import unit
from toonfit.features.crops import Crop
from toonfit.features.siglip import SIDE, Siglip

LOGIT_SCALE = 117.3  # the publisher's


def read_nouns() -> list[str]:
    """The nouns, in the order of the classifier's probabilities."""
    lines = (files("toonfit.data") / "nouns.txt").read_text(encoding="utf-8").splitlines()
    return [noun for line in lines if not line.startswith("#") for noun in line.split(", ")]


class NounClassifier:
    """SigLIP's image encoder, against its text encoder's embeddings of the nouns. Threads may share one."""

    def __init__(self, weights: Path | None = None) -> None:
        self._network = Siglip(weights)
        with (files("toonfit.data") / "nouns.npy").open("rb") as file:
            self._embeddings = np.load(file).astype(np.float32)

    def __call__(self, image: Pixels) -> Floats:
        """Give each noun's probability for an RGB picture of one object."""
        square = Crop.whole(image).cut(image, (SIDE, SIDE))
        probabilities: Floats = softmax(LOGIT_SCALE * self._embeddings @ unit(self._network(square)))
        return probabilities


def open_nouns(weights: Path | None = None) -> NounClassifier:
    """Open the classifier once in each process. `weights` is a folder with the network's file, in place of the hub."""
    with _opening:
        return _cached_classifier(weights)


_opening, _cached_classifier = threading.Lock(), cache(NounClassifier)
