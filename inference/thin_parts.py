"""Finding legs, antennae and stalks that are too thin for a network's mask, by their colour."""

from collections.abc import Sequence

import cv2
import numpy as np

from toonfit.base.arrays import Floats, Mask, Pixels, Points
from toonfit.base.morphology import depth, grow, signed_distance
from toonfit.features.crops import Crop

REACH = 0.5  # of the object's size: how far round it is searched
MOST_PIXELS = 1600 * 1600  # in the searched picture: a part about a five-hundredth as wide as the object still shows
BINS = 16  # for each channel
DISTINCT = 8.0  # times commoner that a part's colour must be on the object than round it
THIN = 1.25  # cells of the mask that missed it: half the width of the widest part
SHORTEST = 0.08  # of the root of the object's area: a shorter part is a ragged edge or a shadow
BLUR = 2  # pixels round the outline whose colours are mixed


def with_thin_parts(image: Pixels, outline: Sequence[Points], cell: float) -> tuple[Crop, Floats] | None:
    """Add the thin parts that join an outline, as a crop and a mask's logits over it. None if there are none.

    `cell` is the resolution of the mask that the outline came from, in pixels of the photo.
    A part has colours that only the object has, and it ends near the object, which a wire or a ruled line does not.
    """
    crop = Crop.around(np.vstack(outline), REACH, image.shape)
    shape = crop.grid(MOST_PIXELS)
    pixels, mask = crop.cut(image, shape), crop.fill(outline, shape)
    away, size = depth(~mask), np.sqrt(mask.sum())
    near = away <= BLUR
    if near.all() or not mask.any():
        return None
    distinct = colour_ratio(pixels, mask, ~near) > DISTINCT
    count, labels = cv2.connectedComponents((distinct & ~near).astype(np.uint8))
    numbers = np.asarray(labels, np.int32)

    def reaching(region: Mask) -> Mask:
        return np.bincount(numbers[region], minlength=count) > 0

    frame = np.ones_like(mask)
    frame[1:-1, 1:-1] = False
    kept = reaching(away <= BLUR + 2) & reaching(away > SHORTEST * size)
    kept &= ~reaching(frame) & ~reaching(depth(numbers > 0) > max(THIN * cell * shape[0] / crop.size[1], 1))
    kept[0] = False
    if not kept.any():
        return None
    parts = kept[numbers]
    return crop, signed_distance(mask | parts | (grow(parts, BLUR + 2) & near & distinct))


def colour_ratio(pixels: Pixels, inside: Mask, outside: Mask) -> Floats:
    """Divide each pixel's colour's share inside by its share outside."""
    red, green, blue = np.moveaxis(pixels // (256 // BINS), 2, 0).astype(np.int32)
    bins = (red * BINS + green) * BINS + blue
    own, other = (np.bincount(bins[part], minlength=BINS**3) / part.sum() for part in (inside, outside))
    ratio: Floats = (own / (other + 1 / outside.sum())).astype(np.float32)[bins]
    return ratio
