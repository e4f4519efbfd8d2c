"""What a person says of a photo that is to be learned from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from toonfit.base.geometry import fill
from toonfit.io.coordinates import Coordinate
from toonfit.io.images import Picture
from toonfit.transfer.hints import Hint


@dataclass(frozen=True)
class Advice:
    """A person's annotation of a photo, for `relearn`. With nothing more said, the photo is accepted.

    Parameters
    ----------
    present : bool
        Whether the photo shows the object.
    outline : sequence of rings of (x, y)
        The object's true outline in pixels of the full-size upright photo, filled by the even-odd rule.
    landmarks : mapping of str to (x, y)
        The true positions of some landmarks, by name, in the same pixels.

    Examples
    --------
    >>> import toonfit
    >>> toonfit.Advice(outline=[[(10, 10), (90, 10), (50, 80)]]).present
    True
    """

    present: bool = True
    outline: Sequence[Sequence[tuple[Coordinate, Coordinate]]] = ()  # the true rings, filled by the even-odd rule
    landmarks: Mapping[str, tuple[Coordinate, Coordinate]] = field(default_factory=dict)

    def hint(self, picture: Picture) -> Hint:
        """Scale the annotation to the pixels of a reduced picture."""
        across, down = picture.scale
        mask = fill([np.divide(ring, picture.scale) for ring in self.outline], picture.pixels.shape)
        landmarks = {name: (x / across, y / down) for name, (x, y) in self.landmarks.items()}
        return Hint(self.present, mask if mask.any() else None, landmarks)
