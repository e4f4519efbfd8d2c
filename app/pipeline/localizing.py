"""Finding models' objects in photos."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from toonfit.base.errors import ToonfitError
from toonfit.inference.instance import DEFAULT_MIN_SCORE
from toonfit.io.files import check_output_folder
from toonfit.io.images import Source, UnreadableError
from toonfit.io.listing import PhotoList, find_photos
from toonfit.io.paths import StrPath, as_text, path_of
from toonfit.io.staging import Lock, held_folder
from toonfit.parallel import workers
from toonfit.pipeline.locator import Locator, Models, Outcome, Search, Task, search_settings, thumbnail_for
from toonfit.pipeline.resources import Resources
from toonfit.progress import Note, Notify, Progress, counted, log_note, silent, tracked
from toonfit.store.corrections import Corrections
from toonfit.store.inventory import Inventory, take_inventory
from toonfit.store.provenance import Provenance, read_provenance
from toonfit.store.recording import Recording, checksums_of
from toonfit.store.replacement import PREVIOUS
from toonfit.store.results import RESULTS_KIND, PhotoResult, Results
from toonfit.viz.report import write_report

Photos = StrPath | Iterable[StrPath] | PhotoList


def localize(
    photos: Photos,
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
    """Outline the objects of one or more models in photos, with landmarks, and write a results folder.

    A second call on the folder searches only the photos that it has no result for, and keeps the photos of earlier
    inputs. The folder's results stand until the new ones are whole; what they replace moves to ``previous/``.

    Parameters
    ----------
    photos : path or list of paths
        Files, and folders that are searched at any depth. For an array, use `localize_photo`.
    models : Model, path, or a list of them
        They need different labels and the same kind of features. One of an earlier release is carried over.
    output : path
        The results folder: new, empty, or from an earlier run.
    min_score : float
        Keep objects that score at least this, from 0 to 1.
    max_instances : int, optional
        Keep at most this many objects in a photo.
    fast : bool
        Skip the edge network and the refinement: quicker and rougher.
    weights : path, optional
        A folder with the networks' weights, in place of a download.
    jobs : int, optional
        Cores to use; all by default.
    scheduler : str, optional
        The address of a dask.distributed cluster to search on.
    progress : callable
        Called as ``progress(stage, done, total)``.
    notify : callable
        Called with each `Note`, such as a photo that is unreadable.

    Returns
    -------
    Results
        The finished folder. An unreadable photo's result has an `error`.

    Raises
    ------
    ToonfitError
        If an argument is invalid, or `output` is not toonfit's, is in use by another run, or cannot be written.

    Examples
    --------
    >>> import toonfit
    >>> results = toonfit.localize("photos/coffee.png", "cup.toonfit", "found")
    >>> [(photo.image, photo.width, photo.height) for photo in results]
    [('coffee.png', 600, 400)]
    """
    resources = Resources(weights, 0, jobs, scheduler, progress, notify)
    check_output_folder(output, RESULTS_KIND)
    listed, inputs = list_inputs(photos, [output], notify)
    locator = Locator.of(models, search_settings(min_score, max_instances, fast), weights)
    with held_folder(output, RESULTS_KIND) as folder:
        inventory = inventory_of(folder, listed, inputs, resources)
        return write_results(inventory, locator, _provenance_for(locator, inventory.earlier), resources)


def localize_photo(
    photo: Source,
    models: Models,
    *,
    min_score: float = DEFAULT_MIN_SCORE,
    max_instances: int | None = None,
    fast: bool = False,
    weights: StrPath | None = None,
    jobs: int | None = None,
) -> PhotoResult:
    """Search one photo, and write nothing.

    Parameters
    ----------
    photo : path, array or PIL image
        An array has the shape (height, width), or 3 (RGB) or 4 (RGBA) channels last.
    models : Model, path, or a list of them
        As for `localize`. When searching many photos, load the models once.
    min_score : float
        Keep objects that score at least this, from 0 to 1.
    max_instances : int, optional
        Keep at most this many objects.
    fast : bool
        Skip the edge network and the refinement: quicker and rougher.
    weights : path, optional
        A folder with the networks' weights, in place of a download.
    jobs : int, optional
        Cores to use; all by default. Give 1 if your own threads or processes keep them busy.

    Returns
    -------
    PhotoResult
        The objects, best first, in pixels of the full-size upright photo.

    Raises
    ------
    ToonfitError
        If an argument is invalid or the photo is unreadable.

    Examples
    --------
    >>> import toonfit
    >>> result = toonfit.localize_photo("photos/coffee.png", "cup.toonfit", min_score=0)
    >>> result.instances[0].label
    'cup'
    """
    locator = Locator.of(models, search_settings(min_score, max_instances, fast), weights)
    name = as_text(Path(photo).name) if isinstance(photo, str | os.PathLike) else ""
    with workers(jobs) as map_fn:
        [(result, _)] = map_fn(partial(locator.prepared(Resources(weights, jobs=jobs)).search, name), [photo])
    return result


def list_inputs(photos: Photos, exclude: Iterable[StrPath], notify: Notify) -> tuple[PhotoList, list[StrPath]]:
    """List the photos, and the files and folders that they were given as."""
    if isinstance(photos, PhotoList):
        return photos, []
    inputs = list(photos) if isinstance(photos, Iterable) and not isinstance(photos, str) else [photos]
    return find_photos(inputs, exclude, notify=notify), inputs


def inventory_of(
    folder: Path, listed: PhotoList, inputs: list[StrPath], resources: Resources, *, identify_all: bool = False
) -> Inventory:
    with workers(resources.jobs) as map_fn:
        return take_inventory(folder, listed, inputs, map_fn, resources.progress, identify_all=identify_all)


def write_results(
    inventory: Inventory,
    locator: Locator,
    provenance: Provenance,
    resources: Resources,
    *,
    compared: Callable[[Results], Provenance] | None = None,
    lock: Lock = None,
    first: Sequence[str] = (),
    arrived: Callable[[Outcome], None] = lambda _: None,
) -> Results:
    """Search the photos that have no stored result, and put the finished results in place while holding `lock`.

    Relearning passes `compared`, which gets the new results before they replace the old and gives the final
    provenance. Then every photo is searched, those named `first` before the others, and `arrived` gets each at once.
    """
    progress, notify, root = resources.progress, resources.notify, inventory.photos.root
    with _searching(locator, inventory, resources) as (locator, search):
        recording = Recording(inventory, locator.models, locator.settings, anew=compared is not None)
        recording.start(provenance)
        total = len(recording.names)
        if missing := len(inventory.photos) - total:
            notify(Note(f"{counted(missing, 'earlier photo')} cannot be read, so the new results lack them."))
        if recording.reused:
            notify(Note(f"Keeping the results of {recording.reused:,} of {total:,} photos from an earlier run."))
        tasks = (Task(*pending, recording.manifest.searched) for pending in recording.pending(first))
        for result, thumbnail in tracked(search(tasks), progress, "Localizing", total, recording.reused):
            recording.add(result, thumbnail)
            arrived(Outcome(result, thumbnail))
            if result.error:
                notify(Note(str(UnreadableError(str(path_of(root, result.image)), result.error)), unreadable=True))
    with workers(resources.jobs) as map_fn:
        for result, thumbnail in map_fn(partial(thumbnail_for, root), recording.lacking_thumbnails()):
            recording.add_thumbnail(result, thumbnail)
    results = recording.finish(compared or (lambda _: provenance), lock)
    write_report(results)
    if recording.replaces_all and not compared:
        _note_replacement(results, locator, notify)
    return results


@contextmanager
def _searching(locator: Locator, inventory: Inventory, resources: Resources) -> Iterator[tuple[Locator, Search]]:
    """Start the threads or the cluster. Whatever would fail for every photo fails here."""
    if resources.scheduler:
        from toonfit.pipeline.cluster import cluster_search

        with cluster_search(resources.scheduler, locator, inventory.photos, resources.notify) as started:
            yield started
    else:
        locator = locator.prepared(resources)
        with workers(resources.jobs) as map_fn:
            yield locator, partial(map_fn, locator)


def _provenance_for(locator: Locator, earlier: Results | None) -> Provenance:
    """Keep the folder's provenance if the models are its own, and otherwise only the advice."""
    if earlier is None:
        return Provenance()
    provenance, own = read_provenance(earlier), earlier.manifest.checksums
    if provenance.run.digest or provenance.review:
        if earlier.manifest.version == 1:  # its model files are not written the same way any more
            with suppress(ToonfitError):
                own = checksums_of(earlier.models().values())
        if own == checksums_of(locator.models):
            return provenance
    return Provenance(advice=provenance.advice)


def _note_replacement(results: Results, locator: Locator, notify: Notify) -> None:
    with suppress(ToonfitError):  # a damaged file is reported to whoever uses it
        if count := Corrections(results, {model.label: model for model in locator.models}).displaced_landmarks():
            where = results.folder / PREVIOUS / "models"
            notify(
                Note(
                    f"These models number their landmarks differently, which sets aside {counted(count, 'landmark')} "
                    f"that you placed. Localizing with the earlier models, in {where}, brings that back."
                )
            )
