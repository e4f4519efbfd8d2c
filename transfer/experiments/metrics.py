"""Metrics of found masks and scores against the truth: IoU, boundary distance and ROC."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress

import cv2
import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial import KDTree

from toonfit.base.arrays import Floats, Mask, Points
from toonfit.base.cropped_mask import CroppedMask, shared_areas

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


def match_objects(found: Sequence[CroppedMask], true: Sequence[CroppedMask]) -> list[ObjectMatch]:
    """Pair each true object with one of the instances, which come best first, for the greatest total IoU.

    People seldom cut holes out of an outline, so holes count only against a true object that has some.
    """
    found = found[: len(true) + SPARE_INSTANCES]
    solid = [_filled(mask) for mask in true]
    has_holes = [mask.area < (1 - ACCIDENTAL_HOLES) * whole.area for mask, whole in zip(true, solid, strict=True)]
    table = _iou_table(solid, [_filled(mask) for mask in found])
    if any(has_holes):
        table[has_holes] = _iou_table(list(compress(true, has_holes)), found)
    matches = [ObjectMatch(None, 0.0)] * len(true)
    for row, column in zip(*linear_sum_assignment(table, maximize=True), strict=True):
        if table[row, column] > 0:
            matches[row] = ObjectMatch(int(column), float(table[row, column]))
    return matches


def overlap(found: Sequence[Mask], true: Sequence[Mask], ignored: Mask | None = None) -> float:
    """A photo's mean intersection over union over its true objects, of which there is at least one. A miss counts 0.

    The `ignored` pixels count neither for nor against an instance.

    >>> true = np.array([[True, True, True, True]])
    >>> overlap([np.array([[True, True, True, False]])], [true])
    0.75
    """
    offered = [CroppedMask.of(mask if ignored is None else mask & ~ignored) for mask in found]
    return float(np.mean([match.overlap for match in match_objects(offered, list(map(CroppedMask.of, true)))]))


def boundary_distance(one: CroppedMask, other: CroppedMask) -> float:
    """Compute the mean symmetric distance in pixels between the outer borders of two masks, neither empty."""
    these, those = _outer_border(one), _outer_border(other)
    return float(KDTree(those).query(these)[0].mean() + KDTree(these).query(those)[0].mean()) / 2


def recognition(scores: Floats, present: Mask) -> Recognition | None:
    """The ROC of photos' scores, or None unless there are photos both with and without the thing."""
    if present.all() or not present.any():
        return None
    # Not by scikit-learn, whose import takes longer than scoring hundreds of photos.
    thresholds = np.append(np.inf, np.unique(scores)[::-1])
    false, true = (1 - np.sort(own).searchsorted(thresholds) / len(own) for own in (scores[~present], scores[present]))
    imbalance = false - (1 - true)  # rises from -1 to 1 along the curve
    nearest = 1 + int(np.argmin(np.abs(imbalance[1:])))
    accuracy = float(np.interp(0, imbalance, true))
    return Recognition(float(np.trapezoid(true, false)), accuracy, float(thresholds[nearest]), false, true, thresholds)


def _iou_table(first: Sequence[CroppedMask], second: Sequence[CroppedMask]) -> Floats:
    shared = shared_areas(first, second)
    summed = np.add.outer([one.area for one in first], [one.area for one in second])
    table: Floats = shared / np.maximum(summed - shared, 1)
    return table


def _filled(mask: CroppedMask) -> CroppedMask:
    """Fill a mask's holes: all that a flood from outside does not reach."""
    flooded = np.zeros(np.add(mask.pixels.shape, 2), np.uint8)
    flooded[1:-1, 1:-1] = mask.pixels
    cv2.floodFill(flooded, None, (0, 0), [2])
    return replace(mask, pixels=flooded[1:-1, 1:-1] != 2)


def _outer_border(mask: CroppedMask) -> Points:
    solid = _filled(mask).pixels
    inner = np.zeros_like(solid)
    inner[1:-1, 1:-1] = solid[:-2, 1:-1] & solid[2:, 1:-1] & solid[1:-1, :-2] & solid[1:-1, 2:]
    return np.add(np.argwhere(solid & ~inner), (mask.top, mask.left), dtype=np.float64)
