"""Morphology on masks, with discs of any radius at one cost."""

import cv2
import numpy as np

from toonfit.base.arrays import Floats, Ints, Mask


def depth(mask: Mask) -> Floats:
    """Each pixel's distance to the nearest one outside the mask."""
    return np.asarray(cv2.distanceTransform(mask.astype(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5), np.float32)


def grow(mask: Mask, radius: float) -> Mask:
    return depth(~mask) <= radius


def shrink(mask: Mask, radius: float) -> Mask:
    return depth(mask) > radius


def close(mask: Mask, radius: float) -> Mask:
    """Fill whatever a disc of this radius cannot reach."""
    return shrink(grow(mask, radius), radius) | mask


def pieces(mask: Mask) -> tuple[Ints, Ints]:
    """A number from 1 for each connected piece, and the area that has each number. Number 0 is the rest, of no area."""
    _, labels, stats, _ = cv2.connectedComponentsWithStats(mask.astype(np.uint8), connectivity=4)
    return np.asarray(labels, np.int32), np.concatenate([[0], stats[1:, cv2.CC_STAT_AREA]])


def fill_holes(mask: Mask) -> Mask:
    flooded = np.pad(mask, 1).astype(np.uint8)
    cv2.floodFill(flooded, None, (0, 0), (2,))
    filled: Mask = flooded[1:-1, 1:-1] != 2
    return filled


def extent(mask: Mask) -> int:
    """The longer side of the mask's box."""
    return max(cv2.boundingRect(mask.astype(np.uint8))[2:])
