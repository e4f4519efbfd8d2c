"""How well found masks and scores agree with the truth."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.optimize import linear_sum_assignment
from scipy.spatial import KDTree

from toonfit.features.arrays import Floats, Mask, Points

SPARE_INSTANCES = 1  # considered beyond the number of true objects, since a neighbour is often left unlabelled
STRAY_HOLES = 0.01  # the share of an object that a traced outline loses where it crosses itself

# COCO's definition of average precision.
COCO_OVERLAPS = np.linspace(0.5, 0.95, 10)
COCO_RECALLS = np.linspace(0, 1, 101)
COCO_MOST_INSTANCES = 100


@dataclass(frozen=True)
class Match:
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
    return int(np.count_nonzero(one & other)) / max(int(np.count_nonzero(one | other)), 1)


def match_objects(found: Sequence[Mask], true: Sequence[Mask]) -> list[Match]:
    """Pair each true object with one of the instances, which come best first, for the greatest total overlap.

    People seldom cut holes out of an outline, so holes count only against a true object that has some.
    """
    found = found[: len(true) + SPARE_INSTANCES]
    found_solid = [_solid(mask) for mask in found]
    table = np.zeros((len(true), len(found)))
    for row, mask in enumerate(true):
        solid = _solid(mask)
        has_holes = np.count_nonzero(mask) < (1 - STRAY_HOLES) * np.count_nonzero(solid)
        wanted, offered = (mask, found) if has_holes else (solid, found_solid)
        table[row] = [intersection_over_union(wanted, one) for one in offered]
    matches = [Match(None, 0.0)] * len(true)
    for row, column in zip(*linear_sum_assignment(table, maximize=True), strict=True):
        if table[row, column] > 0:
            matches[row] = Match(int(column), float(table[row, column]))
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
    these, those = _border(one), _border(other)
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
    for index, mask in enumerate(found):
        if len(true):
            offers = free * [intersection_over_union(mask, one) for one in true]
            hits[index] = offers.max(axis=1) >= COCO_OVERLAPS
            free[hits[index], offers.argmax(axis=1)[hits[index]]] = False
        on_crowd = max((int(np.count_nonzero(mask & crowd)) for crowd in crowds), default=0)
        excused[index] = ~hits[index] & (on_crowd / max(int(np.count_nonzero(mask)), 1) >= COCO_OVERLAPS)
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


def _solid(mask: Mask) -> Mask:
    regions, _ = ndimage.label(np.pad(~mask, 1, constant_values=True))
    solid: Mask = regions[1:-1, 1:-1] != regions[0, 0]
    return solid


def _border(mask: Mask) -> Points:
    solid = _solid(mask)
    return np.argwhere(solid & ~ndimage.binary_erosion(solid)).astype(np.float64)
