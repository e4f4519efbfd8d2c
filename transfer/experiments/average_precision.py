"""COCO's mask average precision by pycocotools, one photo at a time, so that no masks are kept."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import FunctionType
from typing import Any

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval, Params

from toonfit.base.arrays import Floats, Mask
from toonfit.transfer.experiments.metrics import run_length_encoded

IOU_THRESHOLDS: Floats = Params().iouThrs


@dataclass(frozen=True)
class DetectionMatches:
    """One photo's part in the average precision of one class."""

    objects: int  # in the truth, crowds apart
    scores: Floats  # (instances,)
    matched: Mask  # (IOU_THRESHOLDS, instances)
    ignored: Mask  # likewise: matched to a crowd


def match_detections(
    found: Sequence[Mask], scores: Sequence[float], true: Sequence[Mask], crowds: Sequence[Mask] = ()
) -> DetectionMatches:
    """Match a photo's instances to its true objects at each of `IOU_THRESHOLDS`."""
    truth = _dataset([*true, *crowds], [{"iscrowd": 0}] * len(true) + [{"iscrowd": 1}] * len(crowds))
    evaluation = _evaluation(truth, _dataset(found, [{"score": score} for score in scores]))
    _silent(COCOeval.evaluate)(evaluation)
    if (image := evaluation.evalImgs[0]) is None:
        return DetectionMatches(0, np.zeros(0), *np.zeros((2, len(IOU_THRESHOLDS), 0), bool))
    return DetectionMatches(len(true), np.array(image["dtScores"]), image["dtMatches"] > 0, image["dtIgnore"])


def average_precision(photos: Sequence[DetectionMatches]) -> Floats | None:
    """Compute one class's average precision at each of `IOU_THRESHOLDS`, or None if it has no true object."""
    if not (objects := sum(photo.objects for photo in photos)):
        return None
    evaluation = _evaluation(_dataset([], []), _dataset([], []))
    scores = np.concatenate([photo.scores for photo in photos])
    evaluation.params.maxDets = [len(scores)]  # the photos go in as one image, each already cut to COCO's limit
    _silent(COCOeval.evaluate)(evaluation)
    evaluation.evalImgs = [
        {
            "dtScores": scores,
            "dtMatches": np.hstack([photo.matched for photo in photos]),
            "dtIgnore": np.hstack([photo.ignored for photo in photos]),
            "gtIgnore": np.zeros(objects, bool),
        }
    ]
    _silent(COCOeval.accumulate)(evaluation, None)
    precision: Floats = evaluation.eval["precision"].mean(axis=(1, 2, 3, 4))
    return precision.round(12)  # pycocotools divides by a count plus epsilon, which would keep a perfect score under 1


def _dataset(masks: Sequence[Mask], fields: Sequence[dict[str, Any]]) -> COCO:
    """Make a COCO data set of one image and one category."""
    height, width = masks[0].shape if masks else (0, 0)
    annotations = [
        {"id": number, "image_id": 1, "category_id": 1, "segmentation": code, "area": np.count_nonzero(mask), **more}
        for number, (mask, code, more) in enumerate(zip(masks, run_length_encoded(masks), fields, strict=True), 1)
    ]
    dataset = COCO()
    dataset.dataset = {
        "images": [{"id": 1, "height": height, "width": width}],
        "categories": [{"id": 1}],
        "annotations": annotations,
    }
    _silent(COCO.createIndex)(dataset)
    return dataset


def _evaluation(truth: COCO, found: COCO) -> COCOeval:
    evaluation = COCOeval(truth, found, "segm")
    evaluation.params.areaRng = evaluation.params.areaRng[:1]  # objects of all sizes
    return evaluation


def _silent(method: Any) -> Callable[..., Any]:
    """Copy a function with a `print` that does nothing. Redirecting stdout would silence other threads too."""
    return FunctionType(method.__code__, method.__globals__ | {"print": lambda *_, **__: None})
