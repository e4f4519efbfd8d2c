"""Learning and localizing in one go, and again after a person has corrected the results."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from toonfit.features.errors import ToonfitError
from toonfit.features.maps import FeatureKind
from toonfit.inference.instance import DEFAULT_MIN_SCORE
from toonfit.inputs import by_subfolder, named
from toonfit.learning import learn, learn_from_photos
from toonfit.listing import PhotoList, StrPath, find_drawings, find_photos
from toonfit.localizing import localize
from toonfit.locator import Locator, check_settings
from toonfit.marks import Marks, read_marks
from toonfit.parallel import workers
from toonfit.pool import Advice, read_pool
from toonfit.progress import Note, Notify, Progress, log_note, silent
from toonfit.results import RESULTS_KIND, Results, open_results
from toonfit.storage import check_output_folder


def run(
    drawings: StrPath,
    photos: StrPath | Iterable[StrPath],
    output: StrPath,
    *,
    name: str | None = None,
    landmarks: StrPath | Marks | None = None,
    features: FeatureKind = "deep",
    upright: bool = False,
    mirror: bool = True,
    accepted: StrPath | Sequence[str] | None = None,
    outlines: StrPath | None = None,
    min_score: float = DEFAULT_MIN_SCORE,
    max_instances: int | None = None,
    weights: StrPath | None = None,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
    notify: Notify = log_note,
) -> Results:
    """`learn` from `drawings` and `photos`, then `localize` those photos. A subfolder of drawings is a class."""
    check_settings(min_score, max_instances)
    check_output_folder(output, RESULTS_KIND)
    listed = find_photos(photos, exclude=[drawings, output])
    sheets = find_drawings(drawings, exclude=[listed.root, output])
    classes = _classes(Path(drawings), sheets, notify) if name is None else {name: sheets}
    if len(classes) > 1 and accepted is not None:
        raise ToonfitError(f"{drawings} has {len(classes)} classes, and a list of accepted photos is for one.")
    points = {} if landmarks is None else read_marks(landmarks, named(sheets, find_drawings))
    models = [
        learn(
            own,
            listed,
            name=label,
            landmarks={drawing: points[drawing] for drawing in own.names if drawing in points} or None,
            features=features,
            upright=upright,
            mirror=mirror,
            accepted=accepted,
            outlines=outlines,
            weights=weights,
            seed=seed,
            jobs=jobs,
            progress=progress,
            notify=notify,
        )
        for label, own in classes.items()
    ]
    return localize(
        listed,
        models,
        output,
        min_score=min_score,
        max_instances=max_instances,
        weights=weights,
        jobs=jobs,
        scheduler=scheduler,
        progress=progress,
        notify=notify,
    )


def relearn(
    output: StrPath,
    advice: Mapping[str, Mapping[str, Advice]],
    *,
    weights: StrPath | None = None,
    seed: int = 0,
    jobs: int | None = None,
    progress: Progress = silent,
    notify: Notify = log_note,
) -> Results:
    """Relearn a results folder's models from `advice`, by label and then by photo, and localize its photos again."""
    results = open_results(output)
    models, settings = results.models(), results.manifest.settings
    listed = PhotoList(results.root, sorted({result.image for result in results}))
    if not results.manifest.complete:
        raise ToonfitError(f"The run that writes {output} has not finished. Finish it before relearning.")
    if not any(path.is_file() for _, path in listed):
        raise ToonfitError(f"The photos are no longer in {results.root}.")
    if unknown := advice.keys() - models.keys():
        raise ToonfitError(f"{output} has no model named {min(unknown)}.")
    extractor = Locator.of(list(models.values()), settings.min_score, settings.max_instances, weights).extractor()
    with workers(jobs) as spread:
        for label, own in advice.items():
            scenes, hints = read_pool(named(listed, find_photos), own, extractor, seed, spread, notify)
            models[label] = learn_from_photos(models[label], scenes, hints, True, spread, progress, notify)
    return localize(
        listed,
        list(models.values()),
        output,
        min_score=settings.min_score,
        max_instances=settings.max_instances,
        weights=weights,
        jobs=jobs,
        progress=progress,
        notify=notify,
    )


def _classes(given: Path, drawings: PhotoList, notify: Notify) -> dict[str, PhotoList]:
    """A class for each subfolder, or only one if some drawings lie outside every subfolder."""
    groups = by_subfolder(drawings.names)
    if "" not in groups:
        return {label: PhotoList(drawings.root, names) for label, names in groups.items()}
    if len(groups) > 1:
        notify(Note(f"{groups[''][0]} is in no subfolder, so all of {given} is read as drawings of one thing."))
    return {given.stem if given.is_file() else drawings.root.name: drawings}
