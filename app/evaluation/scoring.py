"""Scoring a results folder against the truth."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from toonfit.base.errors import ToonfitError
from toonfit.evaluation.detection import detection_of, labels_in, mean_average_precision
from toonfit.evaluation.landmarks import Comparison, LandmarkScorer, compare_results, errors_by_photo
from toonfit.evaluation.photos import PhotoScorer, mean_of
from toonfit.evaluation.records import Evaluation
from toonfit.evaluation.report import write_report
from toonfit.evaluation.truths import PairedTruth, pair_truth
from toonfit.io.arguments import path_argument
from toonfit.io.paths import StrPath
from toonfit.parallel import workers
from toonfit.progress import Progress, silent, tracked
from toonfit.store.results import Results, open_results
from toonfit.transfer.experiments import metrics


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
    """Score the model's results, without any corrections, against true outlines, boxes or landmarks.

    Parameters
    ----------
    results : path
        The folder that `localize` or `run` wrote.
    truth : path
        COCO JSON; a folder of masks, LabelMe files, VOC XML or Caltech-101 outlines; or landmarks in any format that
        `learn` reads.
    output : path, optional
        A folder for the tables, the plots and the gallery of the worst photos.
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
        Overlap (IoU), boundary distance, COCO's mask or box AP, the ROC of recognition, and each photo's figures.
        Its `detection` holds precision, recall by size, count error and the precision-recall curve.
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
    labels, names = [model.label for model in run.manifest.models], [result.image for result in run.heads()]
    paired = pair_truth(truth, names, run.root)
    known, entries = paired.truth, paired.entries
    classes = known.classes_for(labels, category)
    compared, fault = _compare_landmarks(run, paired, classes)
    landmarks = {label: scorer.scores(own) for label, (scorer, own) in compared.items()}
    chosen = ((result, entries.get(result.image)) for result in run if unmentioned_absent or result.image in entries)
    scorer = PhotoScorer(classes, set(classes.values()) or set(labels))
    with workers(jobs) as map_fn:
        total = len(names if unmentioned_absent else entries)
        scored = list(tracked(map_fn(scorer, chosen), progress, "Scoring", total))

    errors = errors_by_photo(landmarks.values())
    photos = [replace(photo, landmark_error=errors.get(photo.image)) for photo, _ in scored]
    judged = [photo for photo in photos if photo.present is not None]
    matches = [own for _, own in scored]
    used = {id(entry) for entry in entries.values()}
    evaluation = Evaluation(
        overlap=mean_of([photo.overlap for photo in photos]),
        boundary_distance=mean_of([photo.boundary_distance for photo in photos]),
        mask_ap=mean_average_precision(matches, by_box=False),
        recognition=metrics.recognition(np.array([p.score for p in judged]), np.array([p.present for p in judged])),
        photos=photos,
        classes=classes,
        unmentioned=[] if unmentioned_absent else [name for name in names if name not in entries],
        without_results=[entry.name for entry in known.entries if id(entry) not in used],
        complete=run.manifest.complete,
        landmarks=landmarks,
        landmarks_left_out=fault,
        detection=detection_of(matches),
        detection_by_class={one: own for one in labels_in(matches) if one and (own := detection_of(matches, one))},
        box_ap=mean_average_precision(matches, by_box=True),
    )
    if folder is not None:
        points = {label: own for label, (_, own) in compared.items()}
        write_report(
            folder, evaluation, run, lambda one: scorer.true_objects(one, entries.get(one.image)), points, jobs
        )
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
