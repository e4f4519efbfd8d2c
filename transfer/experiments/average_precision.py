"""COCO's matching of instances to true objects, and its average precision.

pycocotools is the tests' oracle. It is not used here since it keeps 100 instances of a photo, and with more its
Python loops take time in proportion to their square.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from toonfit.base.arrays import Floats, Mask
from toonfit.base.cropped_mask import CroppedMask, shared_areas

IOU_THRESHOLDS: Floats = np.linspace(0.5, 0.95, 10)
_RECALLS = np.linspace(0, 1, 101)


@dataclass(frozen=True)
class Overlaps:
    """How a photo's instances, best first, lie on its true objects and crowds."""

    iou: Floats  # (instances, objects)
    in_crowd: Floats  # (instances,): the greatest share of each that one crowd covers

    @classmethod
    def of_masks(
        cls, found: Sequence[CroppedMask], true: Sequence[CroppedMask], crowds: Sequence[CroppedMask] = ()
    ) -> "Overlaps":
        areas = (np.array([one.area for one in masks], float) for masks in (found, true))
        return cls._of(shared_areas(found, [*true, *crowds]), *areas)

    @classmethod
    def of_boxes(cls, found: Floats, true: Floats, crowds: Floats) -> "Overlaps":
        """Compare (n, 4) boxes, each left, top, right and bottom."""
        others = np.vstack([true, crowds])
        sides = np.minimum(found[:, None, 2:], others[:, 2:]) - np.maximum(found[:, None, :2], others[:, :2])
        areas = ((boxes[:, 2:] - boxes[:, :2]).prod(axis=1) for boxes in (found, true))
        return cls._of(sides.clip(0).prod(axis=2), *areas)

    @classmethod
    def _of(cls, shared: Floats, found: Floats, true: Floats) -> "Overlaps":
        with_true, with_crowds = shared[:, : len(true)], shared[:, len(true) :]
        iou = with_true / np.maximum(found[:, None] + true - with_true, 1e-12)
        return cls(iou, with_crowds.max(axis=1, initial=0) / np.maximum(found, 1e-12))


@dataclass(frozen=True)
class DetectionMatches:
    """One photo's part in the precision and recall of one class."""

    scores: Floats  # (instances,)
    matched: Mask  # (IOU_THRESHOLDS, instances): to a true object
    ignored: Mask  # likewise: matched to none, but within a crowd
    recalled: Mask  # (IOU_THRESHOLDS, objects)


def match_detections(overlaps: Overlaps, scores: Sequence[float]) -> DetectionMatches:
    """At each of `IOU_THRESHOLDS`, give each instance in turn the free true object that it overlaps most.

    Only the first `len(scores)` instances take part.
    """
    iou, levels = overlaps.iou[: len(scores)], np.arange(len(IOU_THRESHOLDS))
    matched, recalled = (np.zeros((len(levels), count), bool) for count in iou.shape)
    for index, row in enumerate(iou):
        if len(near := np.flatnonzero(row >= IOU_THRESHOLDS[0])[::-1]):  # of two equal ones, COCO takes the later
            offered = row[near] * ~recalled[:, near]
            matched[:, index] = hit = offered.max(axis=1) >= IOU_THRESHOLDS
            recalled[levels, near[offered.argmax(axis=1)]] |= hit
    ignored = ~matched & (overlaps.in_crowd[: len(scores)] >= IOU_THRESHOLDS[:, None])
    return DetectionMatches(np.array(scores, float), matched, ignored, recalled)


def average_precision(photos: Sequence[DetectionMatches]) -> Floats | None:
    """Compute one class's average precision at each of `IOU_THRESHOLDS`, or None if it has no true object."""
    if not any(photo.recalled.size for photo in photos):
        return None
    means = []
    for _, precision, recall in (ranked_precision(photos, level) for level in range(len(IOU_THRESHOLDS))):
        envelope = np.append(np.maximum.accumulate(precision[::-1])[::-1], 0)
        means.append(envelope[np.searchsorted(recall, _RECALLS)].mean())
    return np.array(means)


def ranked_precision(photos: Sequence[DetectionMatches], level: int = 0) -> tuple[Floats, Floats, Floats]:
    """Give every instance's score, best first, with the precision and recall of all up to it.

    `level` indexes `IOU_THRESHOLDS`. The photos hold at least one true object.
    """
    counted = ~np.concatenate([photo.ignored[level] for photo in photos])
    scores = np.concatenate([photo.scores for photo in photos])[counted]
    order = np.argsort(-scores, kind="stable")
    right = np.cumsum(np.concatenate([photo.matched[level] for photo in photos])[counted][order])
    return scores[order], right / np.arange(1, len(right) + 1), right / sum(one.recalled.shape[1] for one in photos)
