"""Finding models' objects in photos."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np

from toonfit.images import Source, UnreadableError, read_photo
from toonfit.inference.instance import DEFAULT_MIN_SCORE
from toonfit.inference.scene import SCENE_SIDE
from toonfit.listing import PhotoList, StrPath, as_text, find_photos, path_of
from toonfit.locator import Locator, Models, Outcome, Search
from toonfit.parallel import one_core_each, workers
from toonfit.progress import Note, Notify, Progress, log_note, silent, tracked
from toonfit.provenance import Provenance, relearned_in
from toonfit.recording import Recording, checksums_of
from toonfit.report import write_report
from toonfit.results import RESULTS_KIND, PhotoResult, Results, open_results
from toonfit.storage import check_output_folder, owned_folder
from toonfit.swapping import PREVIOUS, recover, staging_in, take_place


def localize(
    photos: StrPath | Iterable[StrPath] | PhotoList,
    models: Models,
    output: StrPath,
    *,
    min_score: float = DEFAULT_MIN_SCORE,
    max_instances: int | None = None,
    weights: StrPath | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
    notify: Notify = log_note,
) -> Results:
    """Outline the objects of one or more `models` in files and folders of `photos`, and write the folder `output`.

    A second call continues the first: it searches only the photos that are new or changed, unless the models or
    settings changed. For one array or file and no folder, use `localize_photo`.
    """
    check_output_folder(output, RESULTS_KIND)
    listed = photos if isinstance(photos, PhotoList) else find_photos(photos, exclude=[output])
    locator = Locator.of(models, min_score, max_instances, weights)
    return write_results(listed, locator, output, None, jobs, scheduler, progress, notify)


def write_results(
    listed: PhotoList,
    locator: Locator,
    output: StrPath,
    provenance: Provenance | None,
    jobs: int | None,
    scheduler: str | None,
    progress: Progress,
    notify: Notify,
) -> Results:
    recover(Path(output))
    with _searching(locator, listed.root, jobs, scheduler) as search, owned_folder(output, RESULTS_KIND) as folder:
        if (relearned := relearned_in(folder)) and relearned.checksums != checksums_of(locator.models):
            with staging_in(folder) as staging:
                Recording(staging, listed, locator, provenance)
                take_place(folder, staging)
            notify(Note(f"The relearned models and their results are now in {folder / PREVIOUS}."))
        recording = Recording(folder, listed, locator, provenance)
        if recording.done:
            notify(Note(f"Keeping the results of {recording.done:,} of {len(listed):,} photos from an earlier run."))
        outcomes = tracked(search(recording.tasks()), progress, "Localizing", len(listed), recording.done)
        recording.record(_telling_errors(outcomes, listed.root, notify))
        results = open_results(folder)
        write_report(results)
    return results


def localize_photo(
    photo: Source,
    models: Models,
    *,
    min_score: float = DEFAULT_MIN_SCORE,
    max_instances: int | None = None,
    weights: StrPath | None = None,
) -> PhotoResult:
    """Search one file, or one grey, RGB or RGBA array, on one core. It writes nothing."""
    locator = Locator.of(models, min_score, max_instances, weights)
    name = "" if isinstance(photo, np.ndarray) else as_text(Path(photo).name)
    with one_core_each:
        return locator.search(name, read_photo(photo, SCENE_SIDE))


@contextmanager
def _searching(locator: Locator, root: Path, jobs: int | None, scheduler: str | None) -> Iterator[Search]:
    """Whatever would fail for every photo fails here, before earlier results are touched."""
    if scheduler:
        from toonfit.cluster import cluster_search

        with cluster_search(scheduler, locator, root) as search:
            yield search
    else:
        locator.extractor()
        with workers(jobs) as run:
            yield partial(run, locator)


def _telling_errors(outcomes: Iterable[Outcome], root: Path, notify: Notify) -> Iterator[Outcome]:
    for outcome in outcomes:
        if error := outcome.result.error:
            path = path_of(root, outcome.result.image)
            notify(Note(str(UnreadableError(str(path), error)), unreadable=True))
        yield outcome
