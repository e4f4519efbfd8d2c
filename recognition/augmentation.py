"""The augmentation of Razavian et al. (2014): crops, rotations, mirror images and a signed power transform."""

from collections.abc import Iterator

import cv2
import numpy as np

from toonfit.base.arrays import Floats, Pixels
from toonfit.base.geometry import unit

CROP_SIDE = 2 / 3  # theirs: four ninths of the area
ROTATION = 20  # degrees
POWER = 0.5


def augmented_views(image: Pixels) -> Iterator[Pixels]:
    """Yield the picture, its four corner crops, its centre crop and two rotations. Every other view is mirrored."""
    height, width = image.shape[:2]
    rows, columns = max(1, round(CROP_SIDE * height)), max(1, round(CROP_SIDE * width))
    positions = ((0, 0), (0, 1), (1, 1), (1, 0), (0.5, 0.5))
    corners = ((int(down * (height - rows)), int(across * (width - columns))) for down, across in positions)
    crops = (image[top : top + rows, left : left + columns] for top, left in corners)
    matrices = (cv2.getRotationMatrix2D((width / 2, height / 2), angle, 1) for angle in (-ROTATION, ROTATION))
    rotations = (cv2.warpAffine(image, matrix, (width, height), borderMode=cv2.BORDER_REFLECT) for matrix in matrices)
    for number, view in enumerate([image, *crops, *rotations]):
        yield np.ascontiguousarray(view[:, ::-1] if number % 2 else view, np.uint8)


def signed_power(vectors: Floats) -> Floats:
    """Apply power normalisation, and then L2 normalisation."""
    return unit(np.sign(vectors) * np.abs(vectors) ** POWER)
