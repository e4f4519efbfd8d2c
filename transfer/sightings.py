"""The objects that phase II has seen in the pool, and their names."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import cv2
import numpy as np

from toonfit.base.arrays import Floats
from toonfit.base.mapping import MapFn
from toonfit.features.nouns import NounClassifier
from toonfit.inference.pyramid import overview_step
from toonfit.inference.scene import Scene
from toonfit.inference.segment import SURE, Segment

BLUR = 1 / 14  # of the patch's size, round the segment: sharp, a toilet would name the wall behind it
FEATHER = 1.5  # pixels
TWINS = 0.85  # objects more alike than this have one name


@dataclass(eq=False)
class Sighting:
    scene: Scene
    segment: Segment
    embedding: Floats
    cells_across: float  # its size, in cells of the scene's overview
    nouns: Floats = field(default_factory=lambda: np.zeros(0))  # their probabilities, once it has been named
    registered: bool = False  # the MRF outlined it, and the tracer may never do so

    @classmethod
    def of(cls, scene: Scene, segment: Segment) -> "Sighting":
        """Embed a segment, and keep it without the views that this took."""
        kept = replace(segment, patch=segment.patch.fork(), wider=segment.wider if segment.quality < SURE else None)
        return cls(scene, kept, segment.embedding, segment.size / overview_step(scene))


class Namer:
    """Names objects with the noun classifier, which is opened when first needed. It is slow, so twins share a pass."""

    def __init__(self, open_classifier: Callable[[], NounClassifier], map_fn: MapFn) -> None:
        self.open, self._map_fn = open_classifier, map_fn
        self.named: list[Sighting] = []  # those that had a pass of their own

    def name(self, sightings: Sequence[Sighting]) -> None:
        """Give each its nouns."""
        start, twins = len(self.named), dict[Sighting, Sighting]()
        for one in sightings:
            if not one.nouns.size:
                similarity = np.array([other.embedding @ one.embedding for other in self.named])
                if similarity.max(initial=0) > TWINS:
                    twins[one] = self.named[similarity.argmax()]
                else:
                    self.named.append(one)
        asked = self.named[start:]
        for one, nouns in zip(asked, self._map_fn(self.nouns_of, [one.segment for one in asked]), strict=True):
            one.nouns = nouns
        for one, twin in twins.items():
            one.nouns = twin.nouns

    def nouns_of(self, segment: Segment) -> Floats:
        """Each noun's probability for a segment."""
        image, inside = segment.patch.image, cv2.GaussianBlur(segment.mask.astype(np.float32), (0, 0), FEATHER)
        blurred = cv2.GaussianBlur(image, (0, 0), BLUR * np.sqrt(inside.size))
        return self.open()(np.asarray(cv2.blendLinear(image, blurred, inside, 1 - inside), np.uint8))
