"""Exporting a results folder, with its corrections."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from toonfit.base.errors import ToonfitError
from toonfit.exports import (
    DEFAULT_MAX_UNLABELLED,
    DEFAULT_VALIDATION,
    Format,
    coco,
    cutouts,
    labelme,
    masks,
    measurements,
    outlines,
    tps,
    voc,
    yolo,
)
from toonfit.exports.category import Category
from toonfit.exports.curves import CurveRequest
from toonfit.exports.dataset import Dataset
from toonfit.exports.scales import set_scales
from toonfit.io.arguments import one_or_many, path_argument, real_number, whole_number
from toonfit.io.output_folder import published_folder
from toonfit.io.paths import StrPath
from toonfit.io.tables import write_table
from toonfit.landmarks.model import Model
from toonfit.parallel import workers
from toonfit.progress import Progress, counted, silent
from toonfit.store.corrections import Corrections
from toonfit.store.results import Results, open_results

LEFT_OUT_FILE = "left-out.csv"
PARTLY_LABELLED_ADVICE = "Check them with toonfit review, or raise --max-unlabelled to have them as they are."

_Writer = Callable[[Dataset, Path], None]
# A network learns whatever is not labelled in these as background, so they leave out partly labelled photos.
_TRAINING_SETS: dict[str, _Writer] = {
    Format.coco: coco.write,
    Format.yolo_detect: yolo.write_detect,
    Format.yolo_segment: yolo.write_segment,
    Format.yolo_pose: yolo.write_pose,
    Format.voc: voc.write,
    Format.labelme: labelme.write,
    Format.masks: masks.write,
}
_MEASUREMENTS: dict[str, _Writer] = {Format.tps: tps.write, Format.csv: measurements.write}
_WRITERS = _TRAINING_SETS | _MEASUREMENTS | {Format.cutouts: cutouts.write, Format.svg: outlines.write}


@dataclass(frozen=True)
class Export:
    """What `export` wrote, and what it left out."""

    folder: Path
    photos: int
    objects: int
    left_out: dict[str, str]  # each photo that is not in it, and why
    unreadable: list[str]  # a message for each photo that the format needed and could not read
    outdated: list[str]  # photos whose corrections were not used, since the photo or the model is another now
    complete: bool  # False if the run that wrote the results did not finish
    unnamed: list[str]  # the models whose objects have no landmarks in it, since none was named
    scales: dict[str, float]  # the length of a pixel in each photo, if it has a scale
    unscaled: list[str]  # a message for each photo that was left out because its scale could not be measured
    partly_labelled: list[str]  # the photos that were left out because they may hold unlabelled objects
    empty: list[str]  # and those that were because nothing was found in them


def export(
    results: StrPath,
    format: str,
    output: StrPath | None = None,
    *,
    min_score: float | None = None,
    max_unlabelled: float = DEFAULT_MAX_UNLABELLED,
    named_only: bool = False,
    curves: str | Sequence[str] = (),
    scale: float | StrPath | None = None,
    scale_points: str | None = None,
    ruler: str | None = None,
    validation: float = DEFAULT_VALIDATION,
    seed: int = 0,
    jobs: int | None = None,
    progress: Progress = silent,
) -> Export:
    """Write a results folder, with its corrections, in another tool's format.

    Parameters
    ----------
    results : path
        A results folder, as `run` or `localize` wrote it.
    format : str
        "coco", "yolo-detect", "yolo-segment", "yolo-pose", "voc", "labelme", "tps", "csv", "masks", "cutouts" or "svg".
    output : path, optional
        The folder to write: new, empty, or an earlier export of this format. By default `results`/exports/`format`.
    min_score : float, optional
        Keep the objects that score at least this, and those that were reviewed. It cannot be below the run's own.
    max_unlabelled : float
        For training sets: leave out a photo if more than this share of its objects is expected to have no label,
        going by the scores of the candidates that are not exported. 1 also admits photos in which nothing was found.
    named_only : bool
        Keep only the landmarks that a person named. The objects of a model with none have no landmarks.
    curves : str or sequence of str
        For "tps" and "csv": each ``"FROM:TO:COUNT"`` or ``"FROM:VIA:TO:COUNT"`` adds that many evenly spaced
        semilandmarks along the outline, between two named landmarks.
    scale : float or path, optional
        For "tps" and "csv": a pixel's length in real units, or a TPS or CSV that gives one for each photo.
    scale_points : str, optional
        For "tps" and "csv": two named landmarks or two pixel positions, and the length between them, as in
        ``"L1:L2:10"`` or ``"40,900:540,905:10"``.
    ruler : str, optional
        For "tps" and "csv": read each photo's scale from a ruler whose smallest ticks are this far apart, as in
        ``"1mm"`` or ``"1/16in"``. A photo whose ruler is in doubt is left out, unless the file `scale` has it.
    validation : float
        For YOLO and VOC: the share of photos to hold out, from 0 to below 1.
    seed : int
        Chooses the photos that are held out.
    jobs : int, optional
        How many cores to use. By default all.
    progress : callable, optional
        Called with the stage's name, the steps done and the steps in all.

    Returns
    -------
    Export
        The folder, how many photos and objects it holds, and each photo that was left out, with the reason.

    Raises
    ------
    ToonfitError
        If an argument is wrong, every photo is left out, a photo has no scale, or the folder holds files that toonfit
        did not write or that were changed since. The last export then stays as it was.

    Examples
    --------
    >>> import toonfit
    >>> done = toonfit.export("out", "csv", "tables", scale=0.05)
    >>> sorted(path.name for path in done.folder.glob("*.csv"))
    ['components.csv', 'landmarks.csv', 'left-out.csv', 'measurements.csv']
    """
    if not isinstance(format, str) or format not in _WRITERS:
        raise ToonfitError(f"There is no format {format!r}. Choose from: {', '.join(Format)}.")
    requests = [CurveRequest.parse(text) for text in one_or_many(curves)]
    if format not in _MEASUREMENTS and (requests or any(one is not None for one in (scale, scale_points, ruler))):
        raise ToonfitError(f"Only {' and '.join(_MEASUREMENTS)} take a scale or curves. The format {format} does not.")
    seed, validation = whole_number(seed, "The seed"), real_number(validation, "The share for validation")
    if not 0 <= validation < 1:
        raise ToonfitError(f"The share for validation must be from 0 to below 1, not {validation}.")
    max_unlabelled = real_number(max_unlabelled, "max_unlabelled", 0, 1)
    run = open_results(path_argument(results, "The results"))
    min_score = _checked_min_score(min_score, run)
    corrections = Corrections(run)
    categories = _categories(list(corrections.models.values()), named_only, requests)
    unnamed = [category.label for category in categories if not category.names]
    if len(unnamed) == len(categories):
        raise ToonfitError(f"The model {unnamed[0]!r} has no named landmarks. Name some with learn --landmarks.")
    by_label = {category.label: category for category in categories}
    path = run.folder / "exports" / format if output is None else path_argument(output, "The output")

    with workers(jobs) as each:
        dataset = Dataset(
            corrections,
            by_label,
            min_score,
            training=format in _TRAINING_SETS,
            max_unlabelled=max_unlabelled,
            needs_landmarks=format == Format.tps,
            map_fn=each,
            progress=progress,
            seed=seed,
            validation=validation,
        )
        dataset.choose()
        _require_photos(dataset)
        set_scales(dataset, scale, scale_points, ruler)
        _require_photos(dataset)
        with published_folder(path, f"{format} export") as folder:
            _WRITERS[format](dataset, folder)
            _require_photos(dataset)
            write_table(folder / LEFT_OUT_FILE, ("image", "reason"), sorted(dataset.left_out.items()))
            if format.startswith("yolo"):
                yolo.remove_label_caches(path)
    return Export(
        folder=path,
        photos=len(dataset.counts),
        objects=sum(dataset.counts.values()),
        left_out=dataset.left_out,
        unreadable=dataset.unreadable,
        outdated=dataset.outdated,
        complete=run.manifest.complete,
        unnamed=unnamed,
        scales=dict(dataset.scales),
        unscaled=dataset.unscaled,
        partly_labelled=dataset.partly_labelled,
        empty=dataset.empty,
    )


def _categories(models: Sequence[Model], named_only: bool, requests: Sequence[CurveRequest]) -> list[Category]:
    for request in requests:
        if not any(set(request.through) <= set(model.named_order) for model in models):
            names = "; ".join(f"{model.label} has {', '.join(model.named_order) or 'none'}" for model in models)
            raise ToonfitError(f"No model has the named points of the curve {':'.join(request.through)}: {names}.")
    return [Category.of(index, model, named_only, requests) for index, model in enumerate(models)]


def _checked_min_score(min_score: float | None, results: Results) -> float:
    floor = results.manifest.settings.min_score
    if min_score is None:
        return 0  # not the floor: stored scores are rounded, and one may lie just under it
    min_score = real_number(min_score, "The minimum score", 0, 1)
    if min_score < floor:
        raise ToonfitError(
            f"These results hold no object below {floor:g}. Localize again with --min-score {min_score:g}."
        )
    return min_score


def _require_photos(dataset: Dataset) -> None:
    if dataset.unscaled and not dataset.counts:
        raise ToonfitError(f"There is nothing to export. {dataset.unscaled[0]}")
    if dataset.unreadable and not dataset.counts:
        raise ToonfitError(f"None of the photos can be read. {dataset.unreadable[0]}")
    if dataset.partly_labelled and not dataset.counts:
        raise ToonfitError(
            f"There is nothing to export: {counted(len(dataset.partly_labelled), 'photo')} may hold unlabelled "
            f"objects, which a network would learn as background. {PARTLY_LABELLED_ADVICE}"
        )
    if not dataset.counts:
        example = "".join(f" {name}: {reason}." for name, reason in list(dataset.left_out.items())[:1])
        raise ToonfitError(f"There is nothing to export: every photo is left out.{example}")
