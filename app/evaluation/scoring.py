"""Scoring a results folder against the truth."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain

import numpy as np

from toonfit.base.arrays import Mask
from toonfit.base.errors import ToonfitError
from toonfit.base.geometry import fill
from toonfit.evaluation.landmarks import Comparison, LandmarkScorer, compare_results, errors_by_photo
from toonfit.evaluation.records import Evaluation, MaskAP, PhotoScore
from toonfit.evaluation.report import write_report
from toonfit.evaluation.truths import PairedTruth, pair_truth
from toonfit.io.arguments import path_argument
from toonfit.io.paths import StrPath
from toonfit.io.truth import Entry, ignored_in, masks_of
from toonfit.parallel import workers
from toonfit.progress import Progress, silent, tracked
from toonfit.store.results import PhotoResult, Results, open_results
from toonfit.transfer.experiments import metrics
from toonfit.transfer.experiments.average_precision import (
    IOU_THRESHOLDS,
    DetectionMatches,
    average_precision,
    match_detections,
)

MEASURING_SIDE = 1024  # outlines are traced no finer, and a hundred masks of a huge photo would fill the memory


def evaluate(
    results: StrPath,
    truth: StrPath,
    output: StrPath | None = None,
    *,
    category: str | None = None,
    unmentioned_absent: bool = False,
    jobs: int | None = None,
    progress: Progress = silent,
) -> Evaluation:
    """Score the model's results, without any corrections, against true outlines or landmarks.

    Parameters
    ----------
    results : path
        The folder that `localize` or `run` wrote.
    truth : path
        COCO JSON; a folder of masks, LabelMe files, VOC XML or Caltech-101 outlines; or landmarks in any format that
        `learn` reads.
    output : path, optional
        A folder for the tables, the gallery of the worst photos and the picture of the landmarks' errors.
    category : str, optional
        The class of the truth that the model stands for.
    unmentioned_absent : bool
        Count photos that the truth does not mention as showing nothing, instead of leaving them out.
    jobs : int, optional
        The number of threads. The default is one for each core.
    progress : callable, optional
        Called as ``progress(stage, done, total)``.

    Returns
    -------
    Evaluation
        Overlap (IoU), boundary distance, COCO's mask AP, the ROC of recognition, and each photo's figures.
        Its `landmarks` hold each model's landmark errors, PCK and Procrustes repeatability.

    Raises
    ------
    ToonfitError
        If the results or the truth cannot be read, or their photos, classes or landmarks cannot be paired.

    Examples
    --------
    >>> from pathlib import Path
    >>> import numpy as np, toonfit
    >>> from PIL import Image
    >>> Path("truth").mkdir()
    >>> y, x = np.indices((400, 600))
    >>> Image.fromarray(np.hypot(x - 290, y - 150) < 130).save("truth/coffee.png")  # a rough mask of the cup
    >>> [(photo.image, photo.objects) for photo in toonfit.evaluate("out", "truth").photos]
    [('coffee.png', 1)]
    """
    folder = None if output is None else path_argument(output, "output")
    run = open_results(results)
    labels, names = [model.label for model in run.manifest.models], [result.image for result in run]
    paired = pair_truth(truth, names, run.root)
    known, entries = paired.truth, paired.entries
    classes = known.classes_for(labels, category)
    compared, fault = _compare_landmarks(run, paired, classes)
    landmarks = {label: scorer.scores(own) for label, (scorer, own) in compared.items()}
    chosen = ((result, entries.get(result.image)) for result in run if unmentioned_absent or result.image in entries)
    scorer = _Scorer(classes, set(classes.values()) or set(labels))
    with workers(jobs) as map_fn:
        total = len(names if unmentioned_absent else entries)
        scored = list(tracked(map_fn(scorer, chosen), progress, "Scoring", total))

    errors = errors_by_photo(landmarks.values())
    photos = [replace(photo, landmark_error=errors.get(photo.image)) for photo, _ in scored]
    judged = [photo for photo in photos if photo.present is not None]
    used = {id(entry) for entry in entries.values()}
    evaluation = Evaluation(
        overlap=_mean([photo.overlap for photo in photos]),
        boundary_distance=_mean([photo.boundary_distance for photo in photos]),
        mask_ap=_mask_ap([detections for _, detections in scored]),
        recognition=metrics.recognition(np.array([p.score for p in judged]), np.array([p.present for p in judged])),
        photos=photos,
        classes=classes,
        unmentioned=[] if unmentioned_absent else [name for name in names if name not in entries],
        without_results=[entry.name for entry in known.entries if id(entry) not in used],
        complete=run.manifest.complete,
        landmarks=landmarks,
        landmarks_left_out=fault,
    )
    if folder is not None:
        points = {label: own for label, (_, own) in compared.items()}
        write_report(folder, evaluation, run, partial(_true_masks, entries, classes), points, jobs)
    return evaluation


def _compare_landmarks(
    run: Results, paired: PairedTruth, classes: Mapping[str, str]
) -> tuple[dict[str, tuple[LandmarkScorer, list[Comparison]]], str | None]:
    """Compare the landmarks, or give the reason why not. That is an error only if the truth has nothing else."""
    try:
        return compare_results(run, paired.marks, classes) if paired.marks else {}, paired.fault
    except ToonfitError as error:
        if paired.only_landmarks:
            raise
        return {}, str(error)


@dataclass(frozen=True)
class _Scorer:
    classes: Mapping[str, str]  # empty where the truth has none, and then any instance may be any object
    labels: set[str]  # of the models that the truth can judge

    def __call__(self, pair: tuple[PhotoResult, Entry | None]) -> tuple[PhotoScore, dict[str, DetectionMatches]]:
        result, entry = pair
        if result.error is not None:
            return PhotoScore(result.image, result.score, 0, 0, None, None, None, result.error), {}
        size = result.width, result.height
        zoom = min(1, MEASURING_SIDE / max(*size, 1))
        shape = max(round(result.height * zoom), 1), max(round(result.width * zoom), 1)
        objects = entry.objects(size, shape, self.classes) if entry else []
        instances = sorted((one for one in result.instances if one.label in self.labels), key=lambda one: -one.score)

        overlaps, distances, detections = [], [], {}
        for group in sorted(self.labels) if self.classes else [None]:
            mine = [one for one in instances if group in (None, one.label)]
            theirs = [one for one in objects if one.label is None or self.classes[one.label] == group]
            found = [fill([np.array(ring) * zoom for ring in one.outline], shape) for one in mine]
            if (ignored := ignored_in(objects)) is not None:
                found = [mask & ~ignored for mask in found]
            true = masks_of(theirs)
            for wanted, match in zip(true, metrics.match_objects(found, true), strict=True):
                overlaps.append(match.overlap)
                if match.found is not None:
                    distances.append(metrics.boundary_distance(found[match.found], wanted) / zoom)
            if all(one.mask is not None for one in theirs):  # or else a right instance would count as false
                detections[group or ""] = match_detections(
                    found, [one.score for one in mine], true, masks_of(theirs, crowd=True)
                )

        count = sum(not one.crowd for one in objects)
        present = bool(count) if count or not objects else None
        overlap, distance = _mean(overlaps), _mean(distances)
        return PhotoScore(
            result.image, result.score, count, len(instances), present, overlap, distance, None
        ), detections


def _true_masks(
    entries: Mapping[str, Entry], classes: Mapping[str, str], result: PhotoResult, shape: tuple[int, ...]
) -> list[Mask]:
    entry = entries.get(result.image)
    return masks_of(entry.objects((result.width, result.height), shape, classes) if entry else [])


def _mask_ap(photos: Sequence[Mapping[str, DetectionMatches]]) -> MaskAP | None:
    groups = sorted(set(chain.from_iterable(photos)))
    each = (average_precision([photo[group] for photo in photos if group in photo]) for group in groups)
    if not (known := [precision for precision in each if precision is not None]):
        return None
    precision = np.mean(known, axis=0)
    at_50, at_75 = np.interp((0.5, 0.75), IOU_THRESHOLDS, precision).tolist()
    return MaskAP(float(precision.mean()), at_50, at_75)


def _mean(values: Sequence[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return float(np.mean(known)) if known else None
