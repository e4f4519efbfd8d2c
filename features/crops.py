"""Upright boxes of whole pixels within a photo, and grids of any resolution laid over them."""

from collections.abc import Iterable
from dataclasses import dataclass

import cv2
import numpy as np

from toonfit.base.arrays import Affine, Ints, Mask, Pixels, Points
from toonfit.base.geometry import fill


@dataclass(frozen=True)
class Crop:
    start: Ints  # x and y of the top-left corner
    stop: Ints

    @classmethod
    def whole(cls, image: Pixels) -> "Crop":
        """Box all of a picture."""
        return cls(np.zeros(2, int), np.array(image.shape[1::-1]))

    @classmethod
    def around(cls, points: Points, margin: float, shape: tuple[int, ...]) -> "Crop":
        """Box some points within a photo of this shape. `margin` is a share of their size."""
        extent, size = np.ptp(points, axis=0), np.array(shape[1::-1])
        padding = margin * (extent + np.sqrt(extent.prod())) / 2 + 1
        start = np.clip(np.floor(points.min(axis=0) - padding), 0, size - 1).astype(int)
        return cls(start, np.clip(np.ceil(points.max(axis=0) + padding), start + 1, size).astype(int))

    @property
    def size(self) -> Ints:
        """The width and height."""
        return self.stop - self.start

    def __or__(self, other: "Crop") -> "Crop":
        return Crop(np.minimum(self.start, other.start), np.maximum(self.stop, other.stop))

    def grid(self, most_cells: int) -> tuple[int, int]:
        """Choose the rows and columns of a grid of about square cells, no finer than the photo's pixels."""
        columns, rows = np.maximum(np.round(self.size * min(np.sqrt(most_cells / self.size.prod()), 1)), 1)
        return int(rows), int(columns)

    def cut(self, image: Pixels, shape: tuple[int, ...]) -> Pixels:
        """Resample the crop's pixels to a grid of this shape. At the photo's own resolution nothing is copied."""
        pixels = image[self.start[1] : self.stop[1], self.start[0] : self.stop[0]]
        if pixels.shape[:2] == shape[:2]:
            return pixels
        while pixels.shape[0] >= 2 * shape[0] and pixels.shape[1] >= 2 * shape[1]:
            pixels = halved(pixels)
        how = cv2.INTER_AREA if len(pixels) > shape[0] else cv2.INTER_CUBIC
        return np.asarray(cv2.resize(pixels, shape[1::-1], interpolation=how), np.uint8)

    def to_grid(self, points: Points, shape: tuple[int, ...]) -> Points:
        """Convert the photo's coordinates to those of a grid of this shape."""
        moved: Points = (points - self.start) * (shape[1::-1] / self.size)
        return moved

    def to_photo(self, points: Points, shape: tuple[int, ...]) -> Points:
        """Undo `to_grid`."""
        moved: Points = points * (self.size / shape[1::-1]) + self.start
        return moved

    def affine(self, shape: tuple[int, ...]) -> Affine:
        """Give `to_photo` as a matrix."""
        return np.column_stack([np.diag(self.size / shape[1::-1]), self.start])

    def fill(self, rings: Iterable[Points], shape: tuple[int, ...]) -> Mask:
        """Rasterize rings in the photo's coordinates on a grid of this shape."""
        return fill([self.to_grid(ring, shape) for ring in rings], shape)


def halved(image: Pixels) -> Pixels:
    """Halve a picture. At this ratio linear interpolation averages too, and is several times quicker than by area."""
    return np.asarray(cv2.resize(image, [max(side // 2, 1) for side in image.shape[1::-1]]), np.uint8)
