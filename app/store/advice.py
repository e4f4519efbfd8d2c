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
    """What a person says of a photo, in its full-size upright pixels. With nothing more said, it is accepted."""

    present: bool = True
    outline: Sequence[Sequence[tuple[Coordinate, Coordinate]]] = ()  # the true rings, filled by the even-odd rule
    landmarks: Mapping[str, tuple[Coordinate, Coordinate]] = field(default_factory=dict)

    def hint(self, picture: Picture) -> Hint:
        across, down = picture.scale
        mask = fill([np.divide(ring, picture.scale) for ring in self.outline], picture.pixels.shape)
        landmarks = {name: (x / across, y / down) for name, (x, y) in self.landmarks.items()}
        return Hint(self.present, mask if mask.any() else None, landmarks)
