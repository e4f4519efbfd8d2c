"""Precision, recall, count error and average precision, from each photo's matches."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from toonfit.base.arrays import Floats
from toonfit.evaluation.records import Detection, MaskAP, PrecisionRecall, SizeRecall
from toonfit.transfer.experiments.average_precision import (
    IOU_THRESHOLDS,
    DetectionMatches,
    average_precision,
    ranked_precision,
)

SIZES = ("small", "medium", "large")
SIZE_LIMITS = (32, 96)  # COCO's, as the side in pixels of a square of the object's area


@dataclass(frozen=True)
class ClassMatches:
    """One class in one photo. Its counts are at the lowest threshold, an IoU of 0.5."""

    reported: DetectionMatches  # of the instances
    every: DetectionMatches  # of those and then the unreported candidates
    areas: Floats  # of the true objects, in the photo's pixels
    by_box: bool  # some true object has no outline

    @property
    def objects(self) -> int:
        return len(self.areas)

    @property
    def found(self) -> int:
        return int(np.count_nonzero(~self.reported.ignored[0]))

    @property
    def right(self) -> int:
        return int(np.count_nonzero(self.reported.matched[0]))


PhotoMatches = Mapping[str, ClassMatches]  # by the model's label


def labels_in(photos: Sequence[PhotoMatches]) -> list[str]:
    return sorted({label for photo in photos for label in photo})


def detection_of(photos: Sequence[PhotoMatches], label: str | None = None) -> Detection | None:
    """Sum up one class, or all together. None if the truth has no outline or box of it."""
    by_photo = [chosen for photo in photos if (chosen := [own for key, own in photo.items() if label in (None, key)])]
    each = [own for photo in by_photo for own in photo]
    if not (objects := sum(own.objects for own in each)):
        return None
    found, right = sum(own.found for own in each), sum(own.right for own in each)
    recalled = np.concatenate([own.reported.recalled[0] for own in each])
    sizes = np.digitize(np.concatenate([own.areas for own in each]), np.square(SIZE_LIMITS))
    by_size = {name: recalled[sizes == index] for index, name in enumerate(SIZES)}
    scores, precisions, recalls = ranked_precision([own.every for own in each])
    last = np.diff(scores, append=-1) != 0  # no threshold parts equal scores
    return Detection(
        objects=objects,
        instances=found,
        right=right,
        precision=right / found if found else None,
        recall=right / objects,
        recall_by_size={name: SizeRecall(len(own), float(own.mean())) for name, own in by_size.items() if len(own)},
        count_error=sum(abs(own.found - own.objects) for own in each) / len(by_photo),
        count_bias=(found - objects) / len(by_photo),
        by_box=any(own.by_box for own in each),
        curve=PrecisionRecall(scores[last], precisions[last], recalls[last]),
    )


def mean_average_precision(photos: Sequence[PhotoMatches], *, by_box: bool) -> MaskAP | None:
    """COCO's AP over the photos that were matched by box, or by outline. Those without the thing count in both."""
    known = []
    for label in labels_in(photos):
        each = (photo[label] for photo in photos if label in photo)
        precision = average_precision([own.reported for own in each if own.by_box == by_box or not own.objects])
        known += [] if precision is None else [precision]
    if not known:
        return None
    precision = np.mean(known, axis=0)
    at_50, at_75 = np.interp((0.5, 0.75), IOU_THRESHOLDS, precision).tolist()
    return MaskAP(float(precision.mean()), at_50, at_75)
