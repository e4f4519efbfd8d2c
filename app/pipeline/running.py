"""Learning and localizing in one go."""

import hashlib
from collections.abc import Iterable, Sequence
from pathlib import Path

import msgspec

from toonfit.base.errors import ToonfitError
from toonfit.features.maps import Extractor, FeatureKind
from toonfit.inference.instance import DEFAULT_MIN_SCORE
from toonfit.io.files import check_output_folder
from toonfit.io.inputs import by_subfolder, named
from toonfit.io.landmark_files import Marks, read_marks
from toonfit.io.listing import PhotoList, find_drawings, find_photos
from toonfit.io.paths import StrPath
from toonfit.landmarks.model import Freedom, Model
from toonfit.parallel import workers
from toonfit.pipeline.feedback import Feedback, Resources
from toonfit.pipeline.learning import as_label, extractor_for, learn_from_drawings, learn_from_photos
from toonfit.pipeline.localizing import write_results
from toonfit.pipeline.locator import Locator, search_settings
from toonfit.pipeline.pool import advice_in, read_pool
from toonfit.pipeline.recording import checksums_of
from toonfit.progress import Note, Notify, Progress, log_note, silent
from toonfit.store.provenance import Provenance, Review, RunInputs, read_provenance, relearned_in, tell
from toonfit.store.replacement import recover
from toonfit.store.results import RESULTS_KIND, Results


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
    fast: bool = False,
    weights: StrPath | None = None,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
    notify: Notify = log_note,
) -> Results:
    """`learn` from `drawings` and `photos`, then `localize` those photos. A subfolder of drawings is a class.

    If `output` holds relearned models, they are kept, or learned anew with the review if drawings or options changed.
    """
    settings = search_settings(min_score, max_instances, fast)
    check_output_folder(output, RESULTS_KIND)
    listed = find_photos(photos, exclude=[drawings, output])
    sheets = find_drawings(drawings, exclude=[listed.root, output])
    classes = _classes(Path(drawings), sheets, notify) if name is None else {name: sheets}
    if len(classes) > 1 and accepted is not None:
        raise ToonfitError(f"{drawings} has {len(classes)} classes, and a list of accepted photos is for one.")
    points = {} if landmarks is None else read_marks(landmarks, named(sheets, find_drawings))
    pool, labels = named(listed, find_photos), {as_label(label): own for label, own in classes.items()}
    if len(labels) < len(classes):
        raise ToonfitError(f"Two subfolders of {drawings} have names that differ only in spaces. Rename one.")
    told = {label: tell(advice_in(accepted, outlines, label, pool, seed, notify, labels), listed) for label in labels}
    extractor, freedom = extractor_for(features, weights), Freedom(turns=not upright, mirrors=mirror)
    with workers(jobs) as spread:
        drawn = {
            label: learn_from_drawings(
                label, named(own, find_drawings), points, freedom, extractor, spread, progress, notify
            )
            for label, own in labels.items()
        }
    asked = msgspec.json.encode([checksums_of(drawn.values()), told, accepted is None, seed])
    brief = RunInputs(hashlib.sha256(asked).hexdigest(), told, automatic=accepted is None)
    models, provenance = _phase_two(
        drawn, extractor, brief, listed, Path(output), Resources(weights, seed, jobs), progress, notify
    )
    locator = Locator.of(models, settings, weights)
    return write_results(listed, locator, output, provenance, jobs, scheduler, progress, notify)


def _phase_two(
    drawn: dict[str, Model],
    extractor: Extractor,
    brief: RunInputs,
    photos: PhotoList,
    folder: Path,
    resources: Resources,
    progress: Progress,
    notify: Notify,
) -> tuple[list[Model], Provenance]:
    """Once a folder has been relearned, what was said in its review goes on counting."""
    recover(folder)
    if manifest := relearned_in(folder):
        results = Results(folder, manifest, photos.root)
        earlier = read_provenance(results)
        if earlier.brief.digest == brief.digest:
            notify(Note("The drawings and options are the same, so the models that you relearned are kept."))
            return list(results.models().values()), earlier
        notify(Note("The drawings or options have changed. Learning from them and from all that you said in review."))
        review = Review(told=(earlier.review or Review()).told)
        return Feedback(results, drawn, Provenance(brief, review)).learn(photos, resources, progress, notify)

    models, pool = [], named(photos, find_photos)
    with workers(resources.jobs) as spread:
        for label, model in drawn.items():
            advice = {image: one.advice for image, one in brief.told[label].items()}
            scenes, hints = read_pool(pool, advice, extractor, resources.seed, spread, notify)
            models.append(learn_from_photos(model, scenes, hints, brief.automatic, spread, progress, notify))
    return models, Provenance(brief)


def _classes(given: Path, drawings: PhotoList, notify: Notify) -> dict[str, PhotoList]:
    """A class for each subfolder, or only one if some drawings lie outside every subfolder."""
    groups = by_subfolder(drawings.names)
    if "" not in groups:
        return {label: PhotoList(drawings.root, names) for label, names in groups.items()}
    if len(groups) > 1:
        notify(Note(f"{groups[''][0]} is in no subfolder, so all of {given} is read as drawings of one thing."))
    return {given.stem if given.is_file() else drawings.root.name: drawings}
