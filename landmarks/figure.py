"""A picture of one object with its outline: what a model is learned from."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from toonfit.base.arrays import Affine, Mask, Pixels, Points

# By its given outline, in a given box, round its points, as their hull for want of a border, or in the middle.
Taken = Literal["", "outline", "box", "points", "hull", "middle"]

FIGURE_SIDE = 448  # pixels on a figure's longer side at most: above what any feature set uses
PAPER = 235  # a drawing's pixels lighter than this in every channel are blank
SKETCHY = (0.5, 0.8)  # the blank share of the object over which a drawing turns into a sketch


@dataclass(frozen=True)
class Figure:
    name: str  # the file that it came from
    image: Pixels  # RGB, cut to the object and a margin; a drawing's background is white
    mask: Mask  # the object's pixels in `image`
    outline: Points  # one closed ring in `image`, clockwise on screen, without a repeated point
    to_source: Affine  # from `image` to the full-size upright file
    drawn: bool  # a drawing, not a photo
    note: str = ""  # anything that the user should know about how it was read
    content: str = ""  # the content id of its file, if that is known
    taken: Taken = ""  # how the object was found in a photo among the examples
    insisted: bool = False  # a person wants it used, even if it looks unlike the others


def sketchiness(figures: Sequence[Figure]) -> float:
    """Measure how blank the figures are inside: from 0 for filled drawings or photos to 1 for bare pen lines."""
    blank = np.median([figure.drawn * np.mean(figure.image[figure.mask].min(axis=1) > PAPER) for figure in figures])
    return float(np.interp(blank, SKETCHY, (0, 1)))
