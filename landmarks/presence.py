"""Judging whether what was registered is the thing at all."""

from collections.abc import Sequence

import cv2
import numpy as np

from toonfit.features.arrays import Floats, Mask
from toonfit.features.maps import FeatureKind
from toonfit.features.views import View, unit
from toonfit.landmarks.figure import Figure
from toonfit.landmarks.model import Presence

# Evidence weighs three cues: the likeness of summaries, the likeness of the cells on the thing, and the MRF's score.
# Each midpoint lies between the classes and their strangers, measured over 14 classes.
DRAWING_WEIGHTS, DRAWING_MIDPOINT = (0.0, 1.0, 0.4), 0.68  # a drawing's summary says mostly "a drawing"
SKETCH_MIDPOINT = 0.42  # bare pen lines resemble no photo much
PHOTO_WEIGHTS, PHOTO_MIDPOINT = (0.5, 0.5, 0.2), 0.58
FEW_PHOTOS = 0.08  # the mean of n photos is rough, so true ones fall short of it by about this over n
EDGE_WEIGHTS, EDGE_MIDPOINT = (0.0, 0.0, 1.0), 0.15  # edges and colour do not say what kind of thing it is
SPREAD = 0.06  # the evidence that multiplies the odds by e
PAPER = 235  # a drawing's pixels lighter than this in every channel are blank


def look_of(view: View, cover: Mask | Floats) -> Floats:
    """The view's summary, and the mean of its cells under a mask of any resolution."""
    weights = cv2.resize(cover.astype(np.float32), view.seen.shape[::-1], interpolation=cv2.INTER_AREA)
    return np.array([view.features.summary, unit(np.tensordot(weights * view.seen, view.features.kinds, 2))])


def evidence(presence: Presence, look: Floats, fit: float) -> float:
    """The log odds that a close-up with this look, registered with this score, shows the thing."""
    cues = np.append((presence.look * look).sum(axis=1), fit)
    return float(cues @ presence.weights - presence.midpoint) / SPREAD


def presence_from_drawings(kind: FeatureKind, looks: Sequence[Floats], figures: Sequence[Figure]) -> Presence:
    blank = np.median([np.mean(figure.image[figure.mask].min(axis=1) > PAPER) for figure in figures])
    midpoint = float(np.interp(blank, (0.5, 0.8), (DRAWING_MIDPOINT, SKETCH_MIDPOINT)))
    return _presence(kind, looks, DRAWING_WEIGHTS, midpoint, 0.9)


def presence_from_photos(kind: FeatureKind, looks: Sequence[Floats], fit: float) -> Presence:
    return _presence(kind, looks, PHOTO_WEIGHTS, PHOTO_MIDPOINT - FEW_PHOTOS / len(looks), fit)


def _presence(
    kind: FeatureKind, looks: Sequence[Floats], weights: tuple[float, ...], midpoint: float, fit: float
) -> Presence:
    if kind == "classic":
        weights, midpoint = EDGE_WEIGHTS, EDGE_MIDPOINT
    return Presence(unit(np.mean(looks, axis=0)), np.array(weights), midpoint, fit)
