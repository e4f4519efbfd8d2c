"""How well found masks and scores agree with the truth."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from scipy import ndimage
from scipy.optimize import linear_sum_assignment
from scipy.spatial import KDTree

from toonfit.base.arrays import Floats, Mask, Points

SPARE_INSTANCES = 1  # considered beyond the number of true objects, since a neighbour is often left unlabelled
STRAY_HOLES = 0.01  # the share of an object that a traced outline loses where it crosses itself

# COCO's definition of average precision.
COCO_OVERLAPS = np.linspace(0.5, 0.95, 10)
COCO_RECALLS = np.linspace(0, 1, 101)
COCO_MOST_INSTANCES = 100


@dataclass(frozen=True)
class ObjectMatch:
    """How one true object was found."""

    found: int | None  # the instance's place in the list, or None if the object was missed
    overlap: float


@dataclass(frozen=True)
class Recognition:
    """How well a score tells photos with the thing from photos without it."""

    area: float  # under the ROC
    accuracy: float  # where the two kinds of error are equally common
    threshold: float  # the lowest accepted score at the nearest point of the curve to that
    false_positive_rates: Floats
    true_positive_rates: Floats
    thresholds: Floats


@dataclass(frozen=True)
class Tally:
    """One photo's part in the average precision of one class."""

    objects: int
    scores: Floats  # (instances,)
    hits: Mask  # (instances, COCO_OVERLAPS)
    excused: Mask  # likewise: not a hit, but it lies on a crowd


def intersection_over_union(one: Mask, other: Mask) -> float:
    return _Patch.of(one).overlap(_Patch.of(other))


def match_objects(found: Sequence[Mask], true: Sequence[Mask]) -> list[ObjectMatch]:
    """Pair each true object with one of the instances, which come best first, for the greatest total overlap.

    People seldom cut holes out of an outline, so holes count only against a true object that has some.
    """
    patches = [_Patch.of(mask) for mask in found[: len(true) + SPARE_INSTANCES]]
    solids = [patch.solid() for patch in patches]
    table = np.zeros((len(true), len(patches)))
    for row, patch in enumerate(map(_Patch.of, true)):
        solid = patch.solid()
        wanted, offered = (patch, patches) if patch.area < (1 - STRAY_HOLES) * solid.area else (solid, solids)
        table[row] = [wanted.overlap(one) for one in offered]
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
    """Pixels from a point on one mask's outer border to the other's, on average both ways. Neither is empty."""
    these, those = _Patch.of(one).border(), _Patch.of(other).border()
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


def tally(found: Sequence[Mask], scores: Sequence[float], true: Sequence[Mask], crowds: Sequence[Mask] = ()) -> Tally:
    """Match instances, which come best first, as COCO does: each takes the free object that it overlaps most."""
    found = found[:COCO_MOST_INSTANCES]
    hits = np.zeros((len(found), len(COCO_OVERLAPS)), bool)
    excused = np.zeros_like(hits)
    free = np.ones((len(COCO_OVERLAPS), len(true)), bool)
    objects, regions = list(map(_Patch.of, true)), list(map(_Patch.of, crowds))
    for index, patch in enumerate(map(_Patch.of, found)):
        if objects:
            offers = free * [patch.overlap(one) for one in objects]
            hits[index] = offers.max(axis=1) >= COCO_OVERLAPS
            free[hits[index], offers.argmax(axis=1)[hits[index]]] = False
        on_crowd = max(map(patch.shared, regions), default=0)
        excused[index] = ~hits[index] & (on_crowd / max(patch.area, 1) >= COCO_OVERLAPS)
    return Tally(len(true), np.array(scores[: len(found)], np.float64), hits, excused)


def average_precision(tallies: Sequence[Tally]) -> Floats | None:
    """One class's average precision at each of COCO_OVERLAPS, or None if it has no true object."""
    objects = sum(one.objects for one in tallies)
    if not objects:
        return None
    order = np.argsort(-np.concatenate([one.scores for one in tallies]), kind="stable")
    hits = np.concatenate([one.hits for one in tallies])[order]
    excused = np.concatenate([one.excused for one in tallies])[order]
    averages = []
    for hit, left_out in zip(hits.T, excused.T, strict=True):
        right = np.cumsum(hit[~left_out])
        precision = np.append(right / np.arange(1, len(right) + 1), 0)
        best_from_here = np.maximum.accumulate(precision[::-1])[::-1]
        averages.append(best_from_here[np.searchsorted(right / objects, COCO_RECALLS)].mean())
    return np.array(averages)


@dataclass(frozen=True)
class _Patch:
    """A mask cut to its box, so that comparing every pair on a sheet of many objects stays quick."""

    pixels: Mask
    top: int
    left: int
    area: int

    @classmethod
    def of(cls, mask: Mask, top: int = 0, left: int = 0) -> "_Patch":
        x, y, width, height = cv2.boundingRect(mask.astype(np.uint8))
        pixels = mask[y : y + height, x : x + width]
        return cls(pixels, top + y, left + x, int(np.count_nonzero(pixels)))

    def solid(self) -> "_Patch":
        regions, _ = ndimage.label(np.pad(~self.pixels, 1, constant_values=True))
        return _Patch.of(regions != regions[0, 0], self.top - 1, self.left - 1)

    def shared(self, other: "_Patch") -> int:
        top, left = max(self.top, other.top), max(self.left, other.left)
        mine, theirs = (one.pixels[top - one.top :, left - one.left :] for one in (self, other))
        rows, columns = map(min, mine.shape, theirs.shape)
        return int(np.count_nonzero(mine[:rows, :columns] & theirs[:rows, :columns]))

    def overlap(self, other: "_Patch") -> float:
        shared = self.shared(other)
        return shared / max(self.area + other.area - shared, 1)

    def border(self) -> Points:
        solid = self.solid().pixels
        return np.add(np.argwhere(solid & ~ndimage.binary_erosion(solid)), (self.top, self.left), dtype=np.float64)
