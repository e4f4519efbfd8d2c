"""Boxes as left, top, right and bottom, in shares of a picture's width and height."""

import math
from collections.abc import Iterable

import numpy as np

from toonfit.base.arrays import Floats, Ints, Pixels


def crop(image: Pixels, box: Iterable[float]) -> Pixels:
    """The pixels that a box touches: at least one."""
    (left, top, right, bottom), (height, width) = box, image.shape[:2]
    row, column = min(int(top * height), height - 1), min(int(left * width), width - 1)
    return image[row : max(math.ceil(bottom * height), row + 1), column : max(math.ceil(right * width), column + 1)]


def in_pixels(boxes: Floats, width: int, height: int) -> Floats:
    """The boxes as x, y, width and height in a picture of this size."""
    sized = np.concatenate([boxes[..., :2], boxes[..., 2:] - boxes[..., :2]], axis=-1, dtype=np.float64)
    return np.round(sized * (width, height, width, height), 1)


def overlaps(first: Floats, second: Floats) -> Floats:
    """Intersection over union of each pair of (left, top, right, bottom) boxes."""
    sides = np.minimum(first[:, None, 2:], second[:, 2:]) - np.maximum(first[:, None, :2], second[:, :2])
    shared = sides.clip(0).prod(axis=2)
    areas = [(boxes[:, 2:] - boxes[:, :2]).prod(axis=1) for boxes in (first, second)]
    shares: Floats = shared / (areas[0][:, None] + areas[1] - shared)
    return shares


def distinct(boxes: Floats, most_overlap: float, count: int) -> Ints:
    """The places of the first `count` boxes that overlap no earlier kept one by more than `most_overlap`."""
    left, kept = np.arange(len(boxes)), list[int]()
    while len(left) and len(kept) < count:
        kept.append(left[0])
        left = left[1:][overlaps(boxes[left[:1]], boxes[left[1:]])[0] <= most_overlap]
    return np.array(kept, int)
