"""Promptable segmentation of a part of a photo: points or a box in, masks out."""

import threading
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from toonfit.base.arrays import Floats, Mask, Pixels, Points
from toonfit.base.morphology import pieces
from toonfit.features.crops import Crop
from toonfit.features.sam2 import TILE, ImageEmbedding, Sam2
from toonfit.features.sam2_decoder import BOX_END, BOX_START, INSIDE, OUTSIDE

ZOOM = 2.5  # the network's pixels to one of the photo's: its masks have a quarter of its resolution
TILES = (2, 20)  # the least, since it sees little in less, and the most, which is about the size it was trained at

SPECK = 0.01  # of a mask's largest piece
NO_POINTS = np.zeros((0, 2))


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
        inside: Points = NO_POINTS,
        outside: Points = NO_POINTS,
        box: Points = NO_POINTS,
        mask: Floats | None = None,
    ) -> tuple[Floats, Floats]:
        """Segment the object that a prompt points at. Returns four answers' logits and their predicted IoU.

        Points and the box's two corners are in the photo's pixels. `mask` is logits of `shape` to start from.
        """
        labels = [BOX_START, BOX_END][: len(box)] + [INSIDE] * len(inside) + [OUTSIDE] * len(outside)
        points = (np.vstack([box, inside, outside]) - self.crop.start) / self.crop.size
        return self.network.decode(self.embedding, points, np.array(labels), mask, stretched=False)

    def near(self, point: Floats, cells: int) -> "EncodedCrop":
        """Cut out the square of so many embedding cells round a point, in which a prompt costs less."""
        grid = np.array(self.embedding.stride_16.shape[1::-1])
        step, size = self.crop.size / grid, np.minimum(cells, grid)
        start = np.clip(np.round((point - self.crop.start) / step - size / 2), 0, grid - size).astype(int)
        (left, top), (right, bottom) = start, start + size
        maps = (
            np.ascontiguousarray(values[fine * top : fine * bottom, fine * left : fine * right])
            for values, fine in zip(vars(self.embedding).values(), (4, 2, 1), strict=True)
        )
        crop = Crop(self.crop.start + start * step, self.crop.start + (start + size) * step)
        return EncodedCrop(crop, self.network, ImageEmbedding(*maps))

    def improve(self, logits: Floats) -> Floats:
        """Segment again from a mask and its box, which clears speckle and steps. Returns four answers' logits."""
        return self.segment(box=self.box_of(logits > 0), mask=logits)[0]

    def box_of(self, mask: Mask) -> Points:
        """Box a mask's pieces, but for specks, in the photo's pixels."""
        labels, areas = pieces(mask)
        x, y, width, height = cv2.boundingRect((areas > SPECK * areas.max())[labels].astype(np.uint8))
        return self.crop.to_photo(np.array([[x, y], [x + width, y + height]], float), self.shape)


class EdgeTracer:
    """Threads may share one tracer."""

    def __init__(self, weights: Path | None = None) -> None:
        self._network = Sam2(weights)

    def encode(self, image: Pixels, crop: Crop, most: float = TILES[1]) -> EncodedCrop:
        """Encode a crop of an RGB photo, at a cost in proportion to its pixels, up to `most` tiles."""
        return EncodedCrop(crop, self._network, self._network.encode(_cut(image, crop, min(tiles_for(crop), most))))

    def encode_to_search(self, image: Pixels, crop: Crop, tiles: float) -> EncodedCrop:
        """Encode a crop at the cost of so many tiles. Phase II and the search after it see it again, so it is kept."""
        return EncodedCrop(crop, self._network, self._network.encode(_cut(image, crop, max(tiles, TILES[0])), True))


def _cut(image: Pixels, crop: Crop, tiles: float) -> Pixels:
    """Resample a crop to about so many whole tiles."""
    width, height = crop.size
    short = max(round(np.sqrt(tiles * min(width, height) / max(width, height))), 1)
    long = max(round(tiles / short), short)
    rows, columns = (short, long) if width > height else (long, short)
    return crop.cut(image, (rows * TILE, columns * TILE))


def open_tracer(weights: Path | None = None) -> EdgeTracer:
    """Open the tracer once in each process. `weights` is a folder with the network's file, in place of the hub."""
    with _opening:
        return _cached_tracer(weights)


_opening, _cached_tracer = threading.Lock(), cache(EdgeTracer)
