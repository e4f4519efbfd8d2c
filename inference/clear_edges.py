"""Edges that colours alone can settle, as on a specimen's plain background. They need little of the tracer."""

from collections.abc import Sequence

import cv2
import numpy as np

from toonfit.base.arrays import Floats, Pixels, Points
from toonfit.base.morphology import signed_distance
from toonfit.features.crops import Crop
from toonfit.inference.outlining import to_pixels
from toonfit.inference.thin_parts import BLUR, colour_ratio
from toonfit.landmarks.settings import DEEP

JUDGED_PIXELS = 256 * 256  # about the resolution of a registered mask
CONFUSED = 0.02  # of the pixels beside the edge. Specimens have a tenth of that, and animals in a scene several times
CUT_PIXELS = 900 * 900
LIGHTNESS = 0.15  # its weight against hue: low, so that a shadow goes with the background
REACH = 3.3  # cells of the tracer's mask over which its say fades, so that the cut can leave out a shadow


def is_clear(image: Pixels, crop: Crop, outline: Sequence[Points]) -> bool:
    """Whether their colours tell the pixels just inside an outline from those just outside."""
    shape = crop.grid(JUDGED_PIXELS)
    distance = signed_distance(crop.fill(outline, shape))
    inside, outside = ((side * distance > BLUR) & (side * distance < 4 * BLUR) for side in (1, -1))
    if not (inside.any() and outside.any()):
        return False
    own = colour_ratio(crop.cut(image, shape), inside, outside) > 1
    return bool((~own[inside]).mean() + own[outside].mean() < 2 * CONFUSED)


def cut_finer(image: Pixels, crop: Crop, logits: Floats) -> Floats:
    """Move a coarse mask's border to the photo's edge by a graph cut. Returns finer logits over the crop."""
    shape = crop.grid(CUT_PIXELS)
    distance = signed_distance(cv2.resize(logits, shape[::-1], interpolation=cv2.INTER_CUBIC) > 0)
    prior = np.clip(distance * len(logits) / (REACH * shape[0]), -2, 2)
    return signed_distance(to_pixels(crop.cut(image, shape), prior, np.ones(shape, bool), DEEP, LIGHTNESS))
