"""Scoring one photo's result against its true objects."""

import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from toonfit.base.arrays import Floats
from toonfit.base.cropped_mask import CroppedMask
from toonfit.evaluation.detection import ClassMatches
from toonfit.evaluation.records import PhotoScore
from toonfit.io.truth import Entry, TrueObject, ignored_in
from toonfit.store.results import InstanceResult, PhotoResult
from toonfit.transfer.experiments import metrics
from toonfit.transfer.experiments.average_precision import Overlaps, match_detections

MEASURING_SIDE = 1024  # pixels along the copy of a larger photo that is measured, which is quick
FINE_SIDE = 4096  # in its place, if an object would be shorter than SHORTEST
SHORTEST = 32  # pixels: on fewer, rounding to pixels moves an IoU by several hundredths

_one_fine_truth = threading.Lock()  # reading a picture of masks at that size takes much memory


@dataclass(frozen=True)
class PhotoScorer:
    classes: Mapping[str, str]  # empty where the truth has none, and then any instance may be any object
    labels: set[str]  # of the models that the truth can judge

    def __call__(self, pair: tuple[PhotoResult, Entry | None]) -> tuple[PhotoScore, dict[str, ClassMatches]]:
        """Give a photo's figures, and its matches for each class whose true objects all have an outline or a box."""
        result, entry = pair
        if result.error is not None:
            return PhotoScore(result.image, result.score, 0, 0, None, None, None, result.error), {}
        objects, shape = self.true_objects(result, entry)
        scale = np.divide(shape[::-1], np.maximum((result.width, result.height), 1))
        instances = sorted((one for one in result.instances if one.label in self.labels), key=lambda one: -one.score)
        unreported, ignored = [one for one in result.unreported if one.label in self.labels], ignored_in(objects)

        overlaps, distances, matches = [], [], {}
        for group in sorted(self.labels) if self.classes else [None]:
            shown = [one for one in instances if group in (None, one.label)]
            mine = shown + [one for one in unreported if group in (None, one.label)]
            theirs = [one for one in objects if one.label is None or self.classes[one.label] == group]
            outlined = mine if any(one.outline for one in theirs) else []
            found = [CroppedMask.of_rings([ring * scale for ring in one.outline], shape) for one in outlined]
            found = found if ignored is None else [mask.without(ignored) for mask in found]
            true = [one.outline for one in theirs if one.outline and not one.crowd]
            for wanted, match in zip(true, metrics.match_objects(found[: len(shown)], true), strict=True):
                overlaps.append(match.overlap)
                if match.found is not None:
                    distances.append(metrics.boundary_distance(found[match.found], wanted) / scale.max())
            if all(one.corners or one.crowd for one in theirs):  # or else a right instance would count as false
                matches[group or ""] = _match(mine, len(shown), found, theirs, scale)

        count = sum(not one.crowd for one in objects)
        present = bool(count) if count or not objects else None
        missed = sum(own.objects - own.right for own in matches.values()) if matches else None
        false = sum(own.found - own.right for own in matches.values()) if matches else None
        figures = count, len(instances), present, mean_of(overlaps), mean_of(distances)
        return PhotoScore(result.image, self._score(result), *figures, None, missed=missed, false=false), matches

    def _score(self, result: PhotoResult) -> float:
        """The photo's best score, among the models that the truth can judge."""
        candidates = [*result.instances, *result.unreported]
        judged = [one.score for one in candidates if one.label in self.labels]
        return result.score if len(judged) == len(candidates) else max(judged, default=0.0)

    def true_objects(self, result: PhotoResult, entry: Entry | None) -> tuple[list[TrueObject], tuple[int, int]]:
        """Read a photo's truth at a size that shows its smallest object. Also returns that size's rows and columns."""
        size = result.width, result.height
        coarse, fine = (min(1, side / max(*size, 1)) for side in (MEASURING_SIDE, FINE_SIDE))

        def read(zoom: float) -> tuple[list[TrueObject], tuple[int, int]]:
            shape = max(round(result.height * zoom), 1), max(round(result.width * zoom), 1)
            return entry.objects(size, shape, self.classes) if entry else [], shape

        if coarse == fine:
            return read(coarse)
        if all(max(one.box[2:]) * coarse >= SHORTEST for one in result.instances):
            objects, shape = read(coarse)
            if all(_length(one) >= SHORTEST for one in objects):
                return objects, shape
        with _one_fine_truth:
            return read(fine)


def _length(one: TrueObject) -> float:
    return float(np.ptp(np.reshape(one.corners, (2, 2)), axis=0).max()) if one.corners else np.inf


def _match(
    mine: Sequence[InstanceResult],
    shown: int,
    masks: Sequence[CroppedMask],
    theirs: Sequence[TrueObject],
    scale: Floats,
) -> ClassMatches:
    """Match a class's candidates, of which the first were `shown`, by outline, or by box if the truth lacks one."""
    singles, crowds = ([one for one in theirs if one.crowd == crowd] for crowd in (False, True))
    by_box = any(one.outline is None for one in singles)
    if not by_box and any(one.outline for one in theirs):
        regions = [_region(one, masks[0].shape) for one in crowds] if masks else []
        overlaps = Overlaps.of_masks(masks, [one.outline for one in singles if one.outline], regions)
    else:
        boxes = np.reshape([one.box for one in mine], (-1, 2, 2)).cumsum(axis=1) * scale
        everywhere = (-np.inf, -np.inf, np.inf, np.inf)
        true, crowded = (np.reshape([one.corners or everywhere for one in own], (-1, 4)) for own in (singles, crowds))
        overlaps = Overlaps.of_boxes(boxes.reshape(-1, 4), true, crowded)
    scores = [one.score for one in mine]
    reported = match_detections(overlaps, scores[:shown])
    every = reported if shown == len(mine) else match_detections(overlaps, scores)
    return ClassMatches(reported, every, np.array([one.area for one in singles]) / scale.prod(), by_box)


def _region(crowd: TrueObject, shape: tuple[int, ...]) -> CroppedMask:
    """A crowd's outline, or else its box, or else the whole photo."""
    left, top, right, bottom = crowd.corners or (0, 0, shape[1], shape[0])
    return crowd.outline or CroppedMask.of_rings([[(left, top), (right, top), (right, bottom), (left, bottom)]], shape)


def mean_of(values: Sequence[float | None]) -> float | None:
    """The mean of the values that are known, if any is."""
    known = [value for value in values if value is not None]
    return float(np.mean(known)) if known else None
