"""Taking cast shadows off small objects, whose outlines the networks draw round both."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from toonfit.base.arrays import Floats, Mask, Pixels, Points
from toonfit.base.geometry import rings_of, unit
from toonfit.base.morphology import fill_holes, grow, pieces
from toonfit.features.crops import Crop
from toonfit.landmarks.model import Model

JUDGED_EXAMPLES = 8
SIDE = 160  # pixels on which an object is judged
GROUND = 0.15  # of the object's size: the ring round it that shows the ground
DARK = 0.8  # of the ground's brightness
TINT = 30.0  # levels by which a shadow may differ from a darker ground: the sky lights it blue
SHARES = (0.05, 0.7)  # of an outline, that a shadow may take
ONE_SUN = 0.7  # the length of the mean of the shadows' directions, if one light casts them all
SPECK = 0.05  # of the largest piece that is left


class _Shadowed(NamedTuple):
    lit: list[Points]  # the outline without the shadow
    direction: Floats  # in which the shadow falls


def is_light(model: Model) -> bool:
    """Whether a model's examples are photos of objects that are mostly lighter than their ground."""
    figures = [one.figure for one in model.drawings if one.used and not one.figure.drawn][:JUDGED_EXAMPLES]
    lighter = [np.median(one.image[one.mask].sum(axis=1)) > _ground(one.image, one.mask).sum() for one in figures]
    return bool(figures) and all(lighter)


def without_shadows(image: Pixels, outlines: Sequence[Sequence[Points]]) -> list[Sequence[Points]]:
    """Cut from some light objects' outlines what looks like darker ground, if it lies on the same side of several.

    A dark part, such as a head, turns with its object instead.
    """
    found = [_shadowed(image, outline) for outline in outlines]
    directions = [one.direction for one in found if one]
    if len(directions) < 2 or np.linalg.norm(np.mean(directions, axis=0)) < ONE_SUN:
        return list(outlines)
    return [one.lit if one else outline for one, outline in zip(found, outlines, strict=True)]


def _shadowed(image: Pixels, outline: Sequence[Points]) -> _Shadowed | None:
    crop = Crop.around(np.vstack(outline), 2 * GROUND, image.shape)
    shape = tuple(np.maximum(np.round(crop.size[::-1] * SIDE / np.sqrt(crop.size.prod())), 1).astype(int))
    pixels, mask = crop.cut(image, shape), crop.fill(outline, shape)
    ground = _ground(pixels, mask) + 1
    dimming = pixels @ ground / (ground @ ground)
    dark = (dimming < DARK) & (np.linalg.norm(pixels - dimming[..., None] * ground, axis=2) < TINT)
    lit = mask & fill_holes(mask & ~dark)
    if not SHARES[0] * mask.sum() < (shadow := mask & ~lit).sum() < SHARES[1] * mask.sum():
        return None
    labels, areas = pieces(lit)
    rings = [crop.to_photo(ring, shape) for ring in rings_of((areas > SPECK * areas.max())[labels])]
    return _Shadowed(rings, unit(np.argwhere(shadow).mean(axis=0) - np.argwhere(lit).mean(axis=0)))


def _ground(pixels: Pixels, mask: Mask) -> Floats:
    """The median colour round a mask, or of the whole picture if the mask fills it."""
    ring = grow(mask, GROUND * np.sqrt(mask.sum())) & ~mask
    colour: Floats = np.median(pixels[ring if ring.any() else np.ones_like(mask)], axis=0)
    return colour
