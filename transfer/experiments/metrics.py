"""Metrics of found masks and scores against the truth: IoU, boundary distance and ROC."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from pycocotools import mask as coco_mask
from scipy import ndimage
from scipy.optimize import linear_sum_assignment
from scipy.spatial import KDTree

from toonfit.base.arrays import Floats, Mask, Points

SPARE_INSTANCES = 1  # considered beyond the number of true objects, since a neighbour is often left unlabelled
ACCIDENTAL_HOLES = 0.01  # the share of an object that a traced outline loses where it crosses itself


@dataclass(frozen=True)
class ObjectMatch:
    """How one true object was found."""

    found: int | None  # the instance's index in the list, or None if the object was missed
    overlap: float  # IoU


@dataclass(frozen=True)
class Recognition:
    """How well a score tells photos with the thing from photos without it."""

    area: float  # under the ROC
    accuracy: float  # at the equal error rate
    threshold: float  # the lowest accepted score at the nearest point of the curve to that
    false_positive_rates: Floats
    true_positive_rates: Floats
    thresholds: Floats


def run_length_encoded(masks: Sequence[Mask]) -> list[Any]:
    """Encode masks as COCO does, in which form comparing every pair on a sheet of many objects stays quick."""
    return [coco_mask.encode(np.asfortranarray(mask, np.uint8)) for mask in masks]


def match_objects(found: Sequence[Mask], true: Sequence[Mask]) -> list[ObjectMatch]:
    """Pair each true object with one of the instances, which come best first, for the greatest total IoU.

    People seldom cut holes out of an outline, so holes count only against a true object that has some.
    """
    found = found[: len(true) + SPARE_INSTANCES]
    as_found, filled = run_length_encoded(found), [run_length_encoded([_filled(mask)])[0] for mask in found]
    table = np.zeros((len(true), len(found)))
    for row, mask in enumerate(true if found else ()):
        solid = _filled(mask)
        has_holes = np.count_nonzero(mask) < (1 - ACCIDENTAL_HOLES) * np.count_nonzero(solid)
        wanted, offered = (mask, as_found) if has_holes else (solid, filled)
        table[row] = coco_mask.iou(offered, run_length_encoded([wanted]), [0])[:, 0]
    matches = [ObjectMatch(None, 0.0)] * len(true)
    for row, column in zip(*linear_sum_assignment(table, maximize=True), strict=True):
        if table[row, column] > 0:
            matches[row] = ObjectMatch(int(column), float(table[row, column]))
    return matches


def overlap(found: Sequence[Mask], true: Sequence[Mask]) -> float:
    """A photo's mean intersection over union over its true objects, of which there is at least one. A miss counts 0.

    >>> true = np.array([[True, True, True, True]])
    >>> overlap([np.array([[True, True, True, False]])], [true])
    0.75
    """
    return float(np.mean([match.overlap for match in match_objects(found, true)]))


def boundary_distance(one: Mask, other: Mask) -> float:
    """Compute the mean symmetric distance in pixels between the outer borders of two masks, neither empty."""
    these, those = _outer_border(one), _outer_border(other)
    return float(KDTree(those).query(these)[0].mean() + KDTree(these).query(those)[0].mean()) / 2


def recognition(scores: Floats, present: Mask) -> Recognition | None:
    """The ROC of photos' scores, or None unless there are photos both with and without the thing."""
    if present.all() or not present.any():
        return None
    from sklearn.metrics import auc, roc_curve

    false, true, thresholds = roc_curve(present, scores, drop_intermediate=False)
    imbalance = false - (1 - true)  # rises from -1 to 1 along the curve
    nearest = 1 + int(np.argmin(np.abs(imbalance[1:])))
    accuracy = float(np.interp(0, imbalance, true))
    return Recognition(float(auc(false, true)), accuracy, float(thresholds[nearest]), false, true, thresholds)


def _filled(mask: Mask) -> Mask:
    """Fill a mask's holes. Only its bounding box is searched, since an object may be a small part of a sheet."""
    x, y, width, height = cv2.boundingRect(mask.astype(np.uint8))
    box = np.s_[y : y + height, x : x + width]
    regions, _ = ndimage.label(np.pad(~mask[box], 1, constant_values=True))
    solid = np.zeros_like(mask)
    solid[box] = (regions != regions[0, 0])[1:-1, 1:-1]
    return solid


def _outer_border(mask: Mask) -> Points:
    x, y, width, height = cv2.boundingRect(mask.astype(np.uint8))
    solid = _filled(mask[y : y + height, x : x + width])
    return np.add(np.argwhere(solid & ~ndimage.binary_erosion(solid)), (y, x), dtype=np.float64)
