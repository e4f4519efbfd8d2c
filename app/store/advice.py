"""What a person says of a photo that is to be learned from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np

from toonfit.base.arrays import Points
from toonfit.base.geometry import fill
from toonfit.io.coordinates import Coordinate
from toonfit.io.images import Picture
from toonfit.transfer.hints import Hint

Outline: TypeAlias = Sequence[Sequence[tuple[Coordinate, Coordinate]]]  # rings, filled by the even-odd rule
Placed: TypeAlias = Mapping[str, tuple[Coordinate, Coordinate]]


@dataclass(frozen=True)
class Advice:
    """A person's annotation of a photo, for `relearn`. With nothing more said, the photo is accepted.

    Parameters
    ----------
    present : bool or None
        Whether the photo shows the object. None leaves that open, for a photo in which only `mistakes` are known.
    outline : sequence of rings of (x, y)
        The object's true outline in pixels of the full-size upright photo, filled by the even-odd rule.
    landmarks : mapping of str to (x, y)
        The true positions of some landmarks, by name, in the same pixels.
    others : sequence of outlines
        Further instances in the photo. They need not be all.
    mistakes : sequence of outlines
        Objects in the photo that are not of the class.
    other_landmarks : sequence of mappings
        The `landmarks` of each of the `others`, in their order.

    Examples
    --------
    >>> import toonfit
    >>> toonfit.Advice(outline=[[(10, 10), (90, 10), (50, 80)]]).present
    True
    """

    present: bool | None = True
    outline: Outline = ()
    landmarks: Placed = field(default_factory=dict)
    others: Sequence[Outline] = ()
    mistakes: Sequence[Outline] = ()
    other_landmarks: Sequence[Placed] = ()

    def hint(self, picture: Picture) -> Hint:
        """Scale the annotation to the pixels of a reduced picture."""
        across, down = picture.scale

        def rings(outline: Outline) -> list[Points]:
            return [np.divide(ring, picture.scale) for ring in outline]

        def points(placed: Placed) -> dict[str, tuple[float, float]]:
            return {name: (x / across, y / down) for name, (x, y) in placed.items()}

        mask = fill(rings(self.outline), picture.pixels.shape)
        return Hint(
            self.present,
            mask if mask.any() else None,
            points(self.landmarks),
            others=list(map(rings, self.others)),
            mistakes=list(map(rings, self.mistakes)),
            other_landmarks=list(map(points, self.other_landmarks)),
        )
