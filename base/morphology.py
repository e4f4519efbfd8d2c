"""Morphology on masks, with discs of any radius at one cost."""

import cv2
import numpy as np

from toonfit.base.arrays import Floats, Ints, Mask


def depth(mask: Mask) -> Floats:
    """The distance transform: each pixel's distance to the nearest one outside the mask."""
    return np.asarray(cv2.distanceTransform(mask.astype(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5), np.float32)


def signed_distance(mask: Mask) -> Floats:
    """Each pixel centre's distance to the mask's border: positive inside."""
    far = sum(mask.shape)  # a mask with no border is infinitely deep, which overflows in interpolation
    return np.where(mask, depth(mask) - 0.5, 0.5 - depth(~mask)).clip(-far, far).astype(np.float32)


def grow(mask: Mask, radius: float) -> Mask:
    """Dilate by a disc."""
    return depth(~mask) <= radius


def shrink(mask: Mask, radius: float) -> Mask:
    """Erode by a disc."""
    return depth(mask) > radius


def close(mask: Mask, radius: float) -> Mask:
    """Close by a disc: fill whatever a disc of this radius cannot reach."""
    return shrink(grow(mask, radius), radius) | mask


def pieces(mask: Mask) -> tuple[Ints, Ints]:
    """Label the 4-connected components from 1, and give each label's area. The background, 0, has area 0."""
    _, labels, stats, _ = cv2.connectedComponentsWithStats(mask.astype(np.uint8), connectivity=4)
    return np.asarray(labels, np.int32), np.concatenate([[0], stats[1:, cv2.CC_STAT_AREA]])


def fill_holes(mask: Mask) -> Mask:
    """Add the background regions that do not reach the image's border."""
    flooded = np.pad(mask, 1).astype(np.uint8, order="C")
    cv2.floodFill(flooded, None, (0, 0), (2,))
    filled: Mask = flooded[1:-1, 1:-1] != 2
    return filled


def extent(mask: Mask) -> int:
    """The longer side of the mask's box."""
    return max(cv2.boundingRect(mask.astype(np.uint8))[2:])
