"""Focus stacking: one sharp picture from the planes of a Z-stack."""

from collections.abc import Iterator
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

WINDOW = 15  # pixels over which sharpness is averaged, so that noise does not choose the plane


def focus_stacked(planes: Iterator[NDArray[Any]]) -> NDArray[Any]:
    """Take each pixel from the (height, width, samples) plane that is sharpest round it, one plane at a time.

    Unlike a maximum projection, this suits dark objects on a bright field as well as bright ones on a dark field.
    """
    fused = next(planes).copy()
    best = _sharpness(fused)
    for plane in planes:
        sharpness = _sharpness(plane)
        np.copyto(fused, plane, where=(sharpness > best)[..., None])
        np.maximum(best, sharpness, out=best)
    return fused


def _sharpness(plane: NDArray[Any]) -> NDArray[Any]:
    grey = np.nan_to_num(plane[..., :3].mean(axis=2, dtype=np.float32), posinf=0, neginf=0)
    return np.asarray(cv2.blur(np.abs(cv2.Laplacian(grey, cv2.CV_32F, ksize=5)), (WINDOW, WINDOW)))
