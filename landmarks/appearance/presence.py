"""The presence classifier, which verifies that what was registered is the object at all."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from toonfit.base.arrays import Floats, Mask
from toonfit.base.geometry import unit
from toonfit.features.views import View
from toonfit.landmarks.appearance.training import TrainingSample
from toonfit.landmarks.figure import Figure, sketchiness
from toonfit.landmarks.model import Presence
from toonfit.landmarks.settings import MethodSettings

PHOTO_MIDPOINT = 0.57  # between true photos and negatives, as measured over 14 classes
SPREAD = 0.06  # the evidence that adds 1 to the logit
DRAWING_FIT, PHOTO_FIT = 0.95, 1.1  # typical scores of the MRF
DRAWINGS_SHARE = 0.5  # their weight in a prototype, against 1 for the photos
MIDPOINT_RISE = 0.7  # the share of the chosen photos' similarity to the drawings that the midpoint rises by
FEW_PHOTOS = 0.08  # the mean of n photos is rough, so true ones fall short of it by about this over n


def embed(view: View, cover: Mask | Floats) -> Floats:
    """Embed a view as (2, depth): its global embedding, and its cells' mean under a mask of any resolution."""
    weights = cv2.resize(cover.astype(np.float32), view.seen.shape[::-1], interpolation=cv2.INTER_AREA)
    return np.array([view.features.summary, unit(np.tensordot(weights * view.seen, view.features.semantic, 2))])


def evidence(presence: Presence, embedding: Floats, fit: float) -> float:
    """The logit that a close-up shows the object, from its similarity to the prototypes and the MRF's score."""
    cues = np.append((presence.prototypes * embedding).sum(axis=1), fit)
    return float(cues @ presence.weights - presence.midpoint) / SPREAD


def presence_from_drawings(
    settings: MethodSettings, drawings: Sequence[TrainingSample], figures: Sequence[Figure]
) -> Presence:
    """Build the presence classifier, with the drawings' mean embeddings as its prototypes."""
    embedding, coarse_prototype = _mean_embedding(drawings, coarse=False), _mean_embedding(drawings, coarse=True)[1]
    midpoint = settings.drawing_midpoint + sketchiness(figures) * (settings.sketch_midpoint - settings.drawing_midpoint)
    return Presence(embedding, coarse_prototype, np.array(settings.drawing_cues), midpoint, DRAWING_FIT)


def presence_from_photos(
    settings: MethodSettings, drawn: Presence, photos: Sequence[TrainingSample], embeddings: Sequence[Floats]
) -> Presence:
    """Move the drawings' presence classifier towards the photos.

    `embeddings` are those of all the photos that show the object, of which `photos` are the best.
    """
    coarse_prototype = unit(_mean_embedding(photos, coarse=True)[1] + DRAWINGS_SHARE * drawn.coarse_prototype)
    if settings.photo_cues is None:
        return replace(drawn, coarse_prototype=coarse_prototype)
    # A few photos may all show one variety. The drawings keep the others in, as far as they resemble photos.
    summary, cells = unit(np.mean(embeddings, axis=0))
    both = cells + DRAWINGS_SHARE * drawn.prototypes[1]
    weights = np.array(settings.photo_cues) * (1, np.linalg.norm(both), 1)
    from_drawings = settings.photo_cues[1] * DRAWINGS_SHARE * float(cells @ drawn.prototypes[1])
    midpoint = PHOTO_MIDPOINT + MIDPOINT_RISE * from_drawings - FEW_PHOTOS / len(embeddings)
    return Presence(np.array([summary, unit(both)]), coarse_prototype, weights, midpoint, PHOTO_FIT)


def _mean_embedding(samples: Sequence[TrainingSample], coarse: bool) -> Floats:
    """Average the embeddings of the samples' close-ups and, with `coarse`, of their coarse views too."""
    views = [(one.mask, view) for one in samples for view in one.views.fine + one.views.coarse * coarse]
    return unit(np.mean([embed(view, view.window.share(mask, 2)) for mask, view in views], axis=0))
