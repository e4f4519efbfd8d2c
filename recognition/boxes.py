"""Boxes as left, top, right and bottom, in shares of a picture's width and height."""

import math
from collections.abc import Iterable

import numpy as np

from toonfit.base.arrays import Floats, Ints, Pixels
from toonfit.base.geometry import box_iou


def crop(image: Pixels, box: Iterable[float]) -> Pixels:
    """Crop the pixels that a box touches: at least one."""
    (left, top, right, bottom), (height, width) = box, image.shape[:2]
    row, column = min(int(top * height), height - 1), min(int(left * width), width - 1)
    return image[row : max(math.ceil(bottom * height), row + 1), column : max(math.ceil(right * width), column + 1)]


def in_pixels(boxes: Floats, width: int, height: int) -> Floats:
    """Convert relative boxes to x, y, width and height in a picture of this size."""
    sized = np.concatenate([boxes[..., :2], boxes[..., 2:] - boxes[..., :2]], axis=-1, dtype=np.float64)
    return np.round(sized * (width, height, width, height), 1)


def non_max_suppression(boxes: Floats, max_iou: float, count: int) -> Ints:
    """Give the indices of the first `count` boxes whose IoU with each earlier kept one is at most `max_iou`."""
    left, kept = np.arange(len(boxes)), list[int]()
    while len(left) and len(kept) < count:
        kept.append(left[0])
        left = left[1:][box_iou(boxes[left[:1]], boxes[left[1:]])[0] <= max_iou]
    return np.array(kept, int)
