"""Drawing outlines and landmarks on a small copy of a photo."""

import colorsys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import cv2
import numpy as np
from numpy.typing import ArrayLike

from toonfit.base.arrays import Ints, Pixels
from toonfit.io.images import Picture
from toonfit.store.results import InstanceResult

Colour: TypeAlias = tuple[int, int, int]

THUMBNAIL_SIDE = 400
SURE = 0.3  # a landmark of lower confidence is drawn hollow
SMALLEST_MARKED = 48  # pixels that an object spans in a picture, under which its landmarks would hide it
OUTLINE_COLOURS: tuple[Colour, ...] = ((255, 214, 0), (0, 229, 255), (255, 64, 200), (118, 255, 3), (255, 128, 32))
_QUALITY = 82
_SHADOW = (20, 20, 20)
_SHIFT = 4  # bits after the point in the coordinates that OpenCV draws at


@dataclass(frozen=True)
class Canvas:
    """Pixels to draw on, in the coordinates of the full-size photo."""

    pixels: Pixels
    zoom: tuple[float, float]

    @classmethod
    def of(cls, picture: Picture, side: int = THUMBNAIL_SIDE) -> "Canvas":
        zoom = side / max(picture.width, picture.height)
        size = max(1, round(picture.width * zoom)), max(1, round(picture.height * zoom))
        # Averaging areas is slow at uneven ratios, and shows only beyond a halving.
        steep = picture.pixels.shape[1] > 3 * size[0]
        pixels = cv2.resize(picture.pixels, size, interpolation=cv2.INTER_AREA if steep else cv2.INTER_LINEAR)
        return cls(np.asarray(pixels, np.uint8), (size[0] / picture.width, size[1] / picture.height))

    def rings(self, rings: Iterable[ArrayLike], colour: Colour) -> None:
        lines = [self._fixed(ring) for ring in rings]
        cv2.polylines(self.pixels, lines, True, colour, 2, cv2.LINE_AA, _SHIFT)

    def landmarks(self, points: ArrayLike, confidence: Sequence[float]) -> None:
        """Each landmark has a colour of its own, the same on every photo."""
        centres = self._fixed(points).tolist()
        radius = round(max(self.pixels.shape) / 150 * 2**_SHIFT)
        for index, (centre, colour) in enumerate(zip(centres, landmark_colours(len(centres)), strict=True)):
            if confidence[index] >= SURE:
                cv2.circle(self.pixels, centre, radius + 2**_SHIFT, _SHADOW, -1, cv2.LINE_8, _SHIFT)
                cv2.circle(self.pixels, centre, radius, colour, -1, cv2.LINE_AA, _SHIFT)
            else:
                cv2.circle(self.pixels, centre, radius, colour, 1, cv2.LINE_AA, _SHIFT)

    def instances(self, instances: Iterable[InstanceResult]) -> None:
        for index, instance in enumerate(instances):
            self.rings(instance.outline, OUTLINE_COLOURS[index % len(OUTLINE_COLOURS)])
            if max(instance.box[2:]) * max(self.zoom) >= SMALLEST_MARKED:
                marks = instance.landmarks
                self.landmarks([(mark.x, mark.y) for mark in marks], [mark.confidence for mark in marks])

    def jpeg(self) -> bytes:
        blue_first = cv2.cvtColor(self.pixels, cv2.COLOR_RGB2BGR)
        return cv2.imencode(".jpg", blue_first, [cv2.IMWRITE_JPEG_QUALITY, _QUALITY])[1].tobytes()

    def _fixed(self, points: ArrayLike) -> Ints:
        centred = np.asarray(points, np.float64).reshape(-1, 2) * self.zoom - 0.5
        fixed: Ints = np.round(np.clip(centred, -1e4, 1e4) * 2**_SHIFT).astype(np.int32)
        return fixed


def landmark_colours(count: int) -> list[Colour]:
    hues = (colorsys.hsv_to_rgb(0.85 * index / count, 0.85, 255) for index in range(count))
    return [(round(red), round(green), round(blue)) for red, green, blue in hues]
