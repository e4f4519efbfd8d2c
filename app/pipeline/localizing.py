"""Finding models' objects in photos."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from toonfit.inference.instance import DEFAULT_MIN_SCORE
from toonfit.io.files import check_output_folder, owned_folder
from toonfit.io.images import Source, UnreadableError
from toonfit.io.listing import PhotoList, find_photos
from toonfit.io.paths import StrPath, as_text, path_of
from toonfit.parallel import one_core_each, workers
from toonfit.pipeline.locator import Locator, Models, Outcome, Search, search_settings
from toonfit.pipeline.recording import Recording, checksums_of
from toonfit.progress import Note, Notify, Progress, log_note, silent, tracked
from toonfit.store.provenance import Provenance, relearned_in
from toonfit.store.replacement import PREVIOUS, recover, staging_in, take_place
from toonfit.store.results import RESULTS_KIND, PhotoResult, Results, open_results
from toonfit.viz.report import write_report


def localize(
    photos: StrPath | Iterable[StrPath] | PhotoList,
    models: Models,
    output: StrPath,
    *,
    min_score: float = DEFAULT_MIN_SCORE,
    max_instances: int | None = None,
    fast: bool = False,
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
    locator = Locator.of(models, search_settings(min_score, max_instances, fast), weights)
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
    with (
        _searching(locator, listed.root, jobs, scheduler, notify) as search,
        owned_folder(output, RESULTS_KIND) as folder,
    ):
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
    fast: bool = False,
    weights: StrPath | None = None,
) -> PhotoResult:
    """Search one file, or one grey, RGB or RGBA array, on one core. It writes nothing."""
    locator = Locator.of(models, search_settings(min_score, max_instances, fast), weights)
    name = as_text(Path(photo).name) if isinstance(photo, str | os.PathLike) else ""
    with one_core_each:
        locator.prepare(log_note)
        return locator.search(name, photo)[0]


@contextmanager
def _searching(
    locator: Locator, root: Path, jobs: int | None, scheduler: str | None, notify: Notify
) -> Iterator[Search]:
    """Whatever would fail for every photo fails here, before earlier results are touched."""
    if scheduler:
        from toonfit.pipeline.cluster import cluster_search

        with cluster_search(scheduler, locator, root) as search:
            yield search
    else:
        locator.prepare(notify)
        with workers(jobs) as map_fn:
            yield partial(map_fn, locator)


def _telling_errors(outcomes: Iterable[Outcome], root: Path, notify: Notify) -> Iterator[Outcome]:
    for outcome in outcomes:
        if error := outcome.result.error:
            path = path_of(root, outcome.result.image)
            notify(Note(str(UnreadableError(str(path), error)), unreadable=True))
        yield outcome
