"""Masks that store only their bounding box, so that a thousand small objects cost no more than one large one."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import ArrayLike

from toonfit.base.arrays import Floats, Mask
from toonfit.base.geometry import fill


@dataclass(frozen=True, eq=False)
class CroppedMask:
    """A mask's pixels within its bounding box. An empty mask has none."""

    pixels: Mask
    left: int
    top: int
    shape: tuple[int, ...]  # of the whole mask

    @classmethod
    def of(cls, mask: Mask, left: int = 0, top: int = 0, shape: tuple[int, ...] | None = None) -> "CroppedMask":
        """Crop a whole mask, or the part at `left` and `top` of one of `shape`."""
        x, y, width, height = cv2.boundingRect(mask.astype(np.uint8)) if mask.size else (0, 0, 0, 0)
        return cls(mask[y : y + height, x : x + width].copy(), left + x, top + y, shape or mask.shape)

    @classmethod
    def of_rings(cls, rings: Sequence[ArrayLike], shape: tuple[int, ...]) -> "CroppedMask":
        """Rasterise polygons as `fill` does."""
        polygons = [np.asarray(ring, np.float64).reshape(-1, 2) for ring in rings]
        rows, columns = window_round(np.concatenate(polygons), shape)
        corner, size = (columns.start, rows.start), (rows.stop - rows.start, columns.stop - columns.start)
        return cls.of(fill([ring - corner for ring in polygons], size), *corner, shape)

    @classmethod
    def union(cls, parts: Sequence["CroppedMask"]) -> "CroppedMask":
        """Join one mask or more of the same shape."""
        if len(parts) == 1:
            return parts[0]
        left, top = min(one.left for one in parts), min(one.top for one in parts)
        right, bottom = np.max([one.corners[2:] for one in parts], axis=0)
        pixels = np.zeros((bottom - top, right - left), bool)
        for one in parts:
            pixels[one.window(left, top)] |= one.pixels
        return cls.of(pixels, left, top, parts[0].shape)

    @cached_property
    def area(self) -> int:
        return int(np.count_nonzero(self.pixels))

    @property
    def corners(self) -> tuple[int, int, int, int]:
        """Left, top, right and bottom."""
        return self.left, self.top, self.left + self.pixels.shape[1], self.top + self.pixels.shape[0]

    def window(self, left: int = 0, top: int = 0) -> tuple[slice, slice]:
        """Its rows and columns in an array whose corner is at `left` and `top` of the whole mask."""
        x, y, right, bottom = self.corners
        return slice(y - top, bottom - top), slice(x - left, right - left)

    def whole(self) -> Mask:
        mask = np.zeros(self.shape, bool)
        mask[self.window()] = self.pixels
        return mask

    def without(self, mask: Mask) -> "CroppedMask":
        """Remove the pixels of a whole mask."""
        return self.of(self.pixels & ~mask[self.window()], self.left, self.top, self.shape)


def window_round(points: Floats, shape: tuple[int, ...]) -> tuple[slice, slice]:
    """The rows and columns of an array that hold some (x, y) points."""
    ends = [np.floor(points.min(axis=0)), np.ceil(points.max(axis=0))] if len(points) else np.zeros((2, 2))
    (left, top), (right, bottom) = np.clip(ends, 0, (shape[1], shape[0])).astype(int).tolist()
    return slice(top, bottom), slice(left, right)


def shared_areas(first: Sequence[CroppedMask], second: Sequence[CroppedMask]) -> Floats:
    """The area that each of n masks shares with each of m, as (n, m). Only those whose boxes meet are compared."""
    table = np.zeros((len(first), len(second)))
    boxes = np.array([one.corners for one in second], int).reshape(-1, 4)
    for row, one in enumerate(first):
        low, high = np.maximum(boxes[:, :2], one.corners[:2]), np.minimum(boxes[:, 2:], one.corners[2:])
        for column in np.flatnonzero((low < high).all(axis=1)).tolist():
            (left, top), (right, bottom) = low[column], high[column]
            these, those = (
                own.pixels[top - own.top : bottom - own.top, left - own.left : right - own.left]
                for own in (one, second[column])
            )
            table[row, column] = np.count_nonzero(these & those)
    return table
