"""A picture of one object with its outline: what a model is learned from."""

from dataclasses import dataclass

from toonfit.features.arrays import Affine, Mask, Pixels, Points

FIGURE_SIDE = 448  # pixels on a figure's longer side at most: above what any feature set looks at


@dataclass(frozen=True)
class Figure:
    name: str  # the file that it came from
    image: Pixels  # RGB, cut to the object and a margin; a drawing's background is white
    mask: Mask  # the object's pixels in `image`
    outline: Points  # one closed ring in `image`, clockwise on screen, without a repeated point
    to_source: Affine  # from `image` to the full-size upright file
    drawn: bool  # a drawing, not a photo
    note: str = ""  # anything that the user should know about how it was read
