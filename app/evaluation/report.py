"""An evaluation in words, tables and pictures."""

import heapq
from collections.abc import Callable, Mapping, Sequence
from dataclasses import astuple, fields
from functools import partial
from pathlib import Path

import msgspec
import numpy as np

from toonfit.base.arrays import Mask, Points
from toonfit.base.geometry import rings_of
from toonfit.evaluation.landmark_report import landmark_summary, write_landmark_report
from toonfit.evaluation.landmarks import Comparison
from toonfit.evaluation.records import Evaluation, PhotoScore
from toonfit.io.images import UnreadableError, read_photo
from toonfit.io.output_folder import published_folder
from toonfit.io.tables import write_table
from toonfit.parallel import workers
from toonfit.progress import counted
from toonfit.store.results import PhotoResult, Results
from toonfit.viz.overlay import OUTLINE_COLOURS, THUMBNAIL_SIDE, Canvas
from toonfit.viz.pages import Card, Overlay, write_gallery

WORST_PHOTOS = 120
TRUTH_SIDE = 1024  # pixels along the masks whose borders the viewer shows
GALLERY_FILE = "worst.html"
_FOUND_COLOUR, _TRUE_COLOUR = OUTLINE_COLOURS[:2]
_DIAMOND = np.array([[-2, 0], [0, -2], [2, 0], [0, 2]])  # marks a true landmark, in pixels of the thumbnail
_LEGEND = "The truth is blue and the result yellow."

TrueMasks = Callable[[PhotoResult, tuple[int, ...]], list[Mask]]


def summary_of(evaluation: Evaluation) -> list[str]:
    """Describe each figure and what it was measured on, then all that was left out."""
    photos, lines = evaluation.photos, list[str]()
    for label, scores in evaluation.landmarks.items():
        lines += landmark_summary(label, scores)
    if evaluation.landmarks_left_out:
        lines.append(f"Landmarks were not scored. {evaluation.landmarks_left_out}")
    if evaluation.overlap is not None:
        outlined = [photo for photo in photos if photo.overlap is not None]
        missed = sum(photo.overlap == 0 for photo in outlined)
        lines.append(f"Overlap: {evaluation.overlap:.3f} on {counted(len(outlined), 'photo')}, {missed:,} missed.")
    elif not evaluation.landmarks:
        lines.append("Overlap: the truth has no outline for any of these photos.")
    if evaluation.boundary_distance is not None:
        lines.append(f"Boundary distance: {evaluation.boundary_distance:.1f} pixels where the object was found.")
    if precision := evaluation.mask_ap:
        lines.append(f"Mask AP: {precision.mean:.3f} (AP50 {precision.at_50:.3f}, AP75 {precision.at_75:.3f}).")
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
    true_masks: TrueMasks,
    compared: Mapping[str, Sequence[Comparison]],
    jobs: int | None,
) -> None:
    by_landmarks = evaluation.overlap is None and bool(compared)

    def merit(photo: PhotoScore) -> float | None:
        if not by_landmarks:
            return photo.overlap
        return None if photo.landmark_error is None else max(1 - photo.landmark_error, 0)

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
        if compared:
            write_landmark_report(folder, evaluation.landmarks, compared)
        (folder / "worst").mkdir()
        shown, cards, overlays = (result for result in results if result.image in worst), [], {}
        for number, (result, jpeg, truth) in enumerate(map_fn(partial(_picture, results, true_masks, drawn), shown)):
            image = result.image
            overlays[image] = Overlay.of(result, results.photo_path(image), path, truth)
            picture = f"worst/{number}.jpg" if jpeg else ""
            if jpeg:
                (folder / picture).write_bytes(jpeg)
            photo = worst[image]
            caption = f"{photo.objects} true, {photo.instances} found, score {photo.score:.2f}"
            caption += "" if photo.landmark_error is None else f", landmarks {photo.landmark_error:.2%} off"
            cards.append(
                Card(image, merit(photo) or 0, caption if jpeg else f"{caption}; cannot read the photo", picture)
            )
        summary = " ".join([*summary_of(evaluation), _LEGEND])
        measure = "landmark accuracy (1 - error)" if by_landmarks else "overlap"
        write_gallery(
            folder / GALLERY_FILE, "The worst photos", summary, cards, overlays, measure=measure, worst_first=True
        )


def _row(photo: PhotoScore) -> list[object]:
    return [round(cell, 4) if isinstance(cell, float) else cell for cell in astuple(photo)]


def _picture(
    results: Results, true_masks: TrueMasks, compared: Sequence[Comparison], result: PhotoResult
) -> tuple[PhotoResult, bytes | None, list[list[Points]]]:
    """Draw a thumbnail with the truth and the result. Also returns the truth's rings, in the photo's pixels."""
    try:
        canvas = Canvas.of(read_photo(results.photo_path(result.image), THUMBNAIL_SIDE))
    except UnreadableError:
        return result, None, []
    zoom = min(TRUTH_SIDE / max(result.width, result.height, 1), 1)
    masks = true_masks(result, (max(round(result.height * zoom), 1), max(round(result.width * zoom), 1)))
    truth = [[ring / zoom for ring in rings_of(mask)] for mask in masks]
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
