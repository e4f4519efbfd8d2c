"""Promptable segmentation of a part of a photo: points or a box in, masks out."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from toonfit.base.arrays import Floats, Pixels, Points
from toonfit.features.crops import Crop
from toonfit.features.sam2 import TILE, ImageEmbedding, Sam2
from toonfit.features.sam2_decoder import BOX_END, BOX_START, INSIDE, OUTSIDE

ZOOM = 2.5  # the network's pixels to one of the photo's: its masks have a quarter of its resolution
TILES = (2, 20)  # the least, since it sees little in less, and the most, which is about the size it was trained at

_NO_POINTS = np.zeros((0, 2))


def tiles_for(crop: Crop) -> float:
    """The cost of encoding a crop at full zoom, in tiles. Past the most, the crop is encoded at a lower zoom."""
    return max(float(crop.size.prod()) * (ZOOM / TILE) ** 2, TILES[0])


@dataclass(frozen=True)
class EncodedCrop:
    """A crop that the network has seen. Each prompt then costs a few hundredths of that."""

    crop: Crop
    network: Sam2
    embedding: ImageEmbedding

    @property
    def shape(self) -> tuple[int, ...]:
        """The rows and columns of its masks, which cover the crop."""
        return self.embedding.stride_4.shape[:2]

    def segment(
        self,
        *,
        inside: Points = _NO_POINTS,
        outside: Points = _NO_POINTS,
        box: Points = _NO_POINTS,
        mask: Floats | None = None,
    ) -> tuple[Floats, Floats]:
        """Segment the object that a prompt points at. Returns four answers' logits and their predicted IoU.

        Points and the box's two corners are in the photo's pixels. `mask` is logits of `shape` to start from.
        """
        labels = [BOX_START, BOX_END][: len(box)] + [INSIDE] * len(inside) + [OUTSIDE] * len(outside)
        points = (np.vstack([box, inside, outside]) - self.crop.start) / self.crop.size
        return self.network.decode(self.embedding, points, np.array(labels), mask)


class EdgeTracer:
    """Threads may share one tracer. Each call uses one core."""

    def __init__(self, weights: Path | None = None) -> None:
        self._network = Sam2(weights)

    def encode(self, image: Pixels, crop: Crop) -> EncodedCrop:
        """Run the image encoder on a crop of an RGB photo, at a cost in proportion to the crop's pixels."""
        tiles, (width, height) = min(tiles_for(crop), TILES[1]), crop.size
        short = max(round(np.sqrt(tiles * min(width, height) / max(width, height))), 1)
        long = max(round(tiles / short), short)
        rows, columns = (short, long) if width > height else (long, short)
        return EncodedCrop(crop, self._network, self._network.encode(crop.cut(image, (rows * TILE, columns * TILE))))


@cache
def open_tracer(weights: Path | None = None) -> EdgeTracer:
    """Open the tracer once in each process. `weights` is a folder with the network's file, in place of the hub."""
    return EdgeTracer(weights)
