"""An evaluation in words, tables and pictures."""

import heapq
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields
from functools import partial
from pathlib import Path

import msgspec
import numpy as np

from toonfit.base.arrays import Points
from toonfit.base.geometry import rings_of
from toonfit.evaluation.detection_report import detection_summary, write_precision_recall
from toonfit.evaluation.landmark_report import landmark_summary, write_landmark_report
from toonfit.evaluation.landmarks import Comparison
from toonfit.evaluation.records import Evaluation, PhotoScore
from toonfit.io.images import UnreadableError, read_photo
from toonfit.io.output_folder import published_folder
from toonfit.io.tables import write_table
from toonfit.io.truth import TrueObject
from toonfit.parallel import workers
from toonfit.progress import counted
from toonfit.store.result_lines import decode_head
from toonfit.store.results import PhotoResult, Results
from toonfit.viz.overlay import OUTLINE_COLOURS, THUMBNAIL_SIDE, Canvas
from toonfit.viz.pages import Card, Overlay, write_gallery
from toonfit.viz.report import MAX_POINTS

WORST_PHOTOS = 120
GALLERY_FILE = "worst.html"
_FOUND_COLOUR, _TRUE_COLOUR = OUTLINE_COLOURS[:2]
_DIAMOND = np.array([[-2, 0], [0, -2], [2, 0], [0, 2]])  # marks a true landmark, in pixels of the thumbnail
_LEGEND = "The truth is blue and the result yellow."

TruthReader = Callable[[PhotoResult], tuple[list[TrueObject], tuple[int, int]]]  # with the shape of their masks


def summary_of(evaluation: Evaluation) -> list[str]:
    """Describe each figure and what it was measured on, then all that was left out."""
    photos, lines = evaluation.photos, list[str]()
    for label, scores in evaluation.landmarks.items():
        lines += landmark_summary(label, scores)
    if evaluation.landmarks_left_out:
        lines.append(f"Landmarks were not scored. {evaluation.landmarks_left_out}")
    if evaluation.detection:
        lines += detection_summary(evaluation.detection, evaluation.detection_by_class)
    if evaluation.overlap is not None:
        outlined = [photo for photo in photos if photo.overlap is not None]
        missed = sum(photo.overlap == 0 for photo in outlined)
        lines.append(f"Overlap: {evaluation.overlap:.3f} on {counted(len(outlined), 'photo')}, {missed:,} with none.")
    elif not evaluation.landmarks:
        lines.append("Overlap: the truth has no outline for any of these photos.")
    if evaluation.boundary_distance is not None:
        lines.append(f"Boundary distance: {evaluation.boundary_distance:.1f} pixels where the object was found.")
    for kind, precision in {"Mask": evaluation.mask_ap, "Box": evaluation.box_ap}.items():
        if precision:
            lines.append(f"{kind} AP: {precision.mean:.3f} (AP50 {precision.at_50:.3f}, AP75 {precision.at_75:.3f}).")
    if roc := evaluation.recognition:
        lines.append(
            f"Recognition: ROC area {roc.area:.3f}, accuracy {roc.accuracy:.3f} at equal error "
            f"(near score {roc.threshold:.2f})."
        )
    elif evaluation.overlap is not None or not evaluation.landmarks:
        lines.append("Recognition: needs photos both with and without the thing.")
    lines += [
        f"Scored {label!r} against the class {name!r}." for name, label in evaluation.classes.items() if name != label
    ]
    omissions = {
        "photos that the truth does not mention (see --unmentioned-absent)": evaluation.unmentioned,
        "photos in the truth that have no result": evaluation.without_results,
        "photos that were unreadable": [photo.image for photo in photos if photo.error is not None],
    }
    lines += [f"Left out {what}: {len(names):,}, such as {names[0]}." for what, names in omissions.items() if names]
    return lines if evaluation.complete else [*lines, "The run that wrote these results did not finish."]


def as_json(evaluation: Evaluation) -> bytes:
    """Encode an evaluation as JSON. The ROC's first threshold, which is infinite, becomes null."""
    return msgspec.json.encode(evaluation, enc_hook=np.ndarray.tolist)


def write_report(
    path: Path,
    evaluation: Evaluation,
    results: Results,
    read_truth: TruthReader,
    compared: Mapping[str, Sequence[Comparison]],
    jobs: int | None,
) -> None:
    measure, merit = _ranking(evaluation)
    # A photo without the thing is wholly wrong if anything was found on it, and otherwise not worth a look.
    faulty = (p for p in evaluation.photos if merit(p) is not None or (p.present is False and p.instances))
    worst = {p.image: p for p in heapq.nsmallest(WORST_PHOTOS, faulty, key=lambda p: (merit(p) or 0, -p.score))}
    drawn = [one for own in compared.values() for one in own if one.image in worst]
    with published_folder(path, "evaluation") as folder, workers(jobs) as map_fn:
        (folder / "evaluation.json").write_bytes(as_json(evaluation))
        write_table(folder / "photos.csv", [f.name for f in fields(PhotoScore)], map(_row, evaluation.photos))
        if roc := evaluation.recognition:
            points = zip(roc.thresholds, roc.false_positive_rates, roc.true_positive_rates, strict=True)
            write_table(folder / "roc.csv", ["threshold", "false_positive_rate", "true_positive_rate"], points)
        if evaluation.detection:
            write_precision_recall(folder, evaluation.detection, evaluation, results.manifest.settings.min_score)
        if compared:
            write_landmark_report(folder, evaluation.landmarks, compared)
        (folder / "worst").mkdir()
        offsets = {head.image: at for at, head in results.with_offsets(decode_head) if head.image in worst}
        shown = (results.at(offsets[image]) for image in worst)
        cards, overlays, room = [], {}, MAX_POINTS
        for number, (result, jpeg, truth) in enumerate(map_fn(partial(_picture, results, read_truth, drawn), shown)):
            image = result.image
            if room > 0:  # full trays would make a page too large to open
                overlays[image] = Overlay.of(result, results.photo_path(image), path, truth)
                room -= overlays[image].points + sum(len(ring) for rings in truth for ring in rings)
            picture = f"worst/{number}.jpg" if jpeg else ""
            if jpeg:
                (folder / picture).write_bytes(jpeg)
            photo = worst[image]
            caption = f"{photo.objects} true, {photo.instances} found, score {photo.score:.2f}"
            caption += f", {photo.missed} missed, {photo.false} false" if photo.missed or photo.false else ""
            caption += "" if photo.landmark_error is None else f", landmarks {photo.landmark_error:.2%} off"
            cards.append(
                Card(image, merit(photo) or 0, caption if jpeg else f"{caption}; cannot read the photo", picture)
            )
        summary = "\n".join([*summary_of(evaluation), _LEGEND])
        write_gallery(
            folder / GALLERY_FILE, "The worst photos", summary, cards, overlays, measure=measure, worst_first=True
        )


def _ranking(evaluation: Evaluation) -> tuple[str, Callable[[PhotoScore], float | None]]:
    """Choose the figure that the worst photos are ranked by: its name, and each photo's value from 0 to 1."""
    if evaluation.overlap is not None:
        return "overlap", lambda photo: photo.overlap
    if evaluation.landmarks:
        return "landmark accuracy (1 - error)", _landmark_accuracy
    return "F1 score", _f1_score


def _landmark_accuracy(photo: PhotoScore) -> float | None:
    return None if photo.landmark_error is None else max(1 - photo.landmark_error, 0)


def _f1_score(photo: PhotoScore) -> float | None:
    if photo.missed is None or photo.false is None or not photo.objects:
        return None
    right = photo.objects - photo.missed
    return 2 * right / (2 * right + photo.missed + photo.false)


def _row(photo: PhotoScore) -> list[object]:
    return [round(cell, 4) if isinstance(cell, float) else cell for cell in vars(photo).values()]


def _picture(
    results: Results, read_truth: TruthReader, compared: Sequence[Comparison], result: PhotoResult
) -> tuple[PhotoResult, bytes | None, list[list[Points]]]:
    """Draw a thumbnail with the truth and the result. Also returns the truth's rings, in the photo's pixels."""
    try:
        canvas = Canvas.of(read_photo(results.photo_path(result.image), THUMBNAIL_SIDE))
    except UnreadableError:
        return result, None, []
    objects, shape = read_truth(result)
    scale = np.divide((result.width, result.height), shape[::-1])
    truth = [[ring * scale for ring in _rings(one)] for one in objects if one.corners and not one.crowd]
    for rings in truth:
        canvas.rings(rings, _TRUE_COLOUR)
    for instance in result.instances:
        canvas.rings(instance.outline, _FOUND_COLOUR)
    for one in (one for one in compared if one.image == result.image):
        marked = np.isfinite(one.true[:, 0])
        pairs = np.stack([one.true, one.found], axis=1)
        canvas.rings(pairs[np.isfinite(pairs).all(axis=(1, 2))], _FOUND_COLOUR)  # a line from each true point
        truth.append(list(one.true[marked, None] + _DIAMOND / canvas.zoom))
        canvas.rings(truth[-1], _TRUE_COLOUR)
    return result, canvas.jpeg(), truth


def _rings(one: TrueObject) -> list[Points]:
    """The borders of a true object's outline, or else of its box."""
    left, top, right, bottom = one.corners or (0, 0, 0, 0)
    if one.outline:
        return [np.add(ring, (left, top)) for ring in rings_of(one.outline.pixels)]
    return [np.array([(left, top), (right, top), (right, bottom), (left, bottom)])]
